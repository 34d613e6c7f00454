"""A linear classifier trained on its exact worst case."""

from typing import Any

import numpy as np

from advrisk.estimators.base import RobustClassifier, checked_number
from advrisk.estimators.descent.search import Search, lost_rows
from advrisk.estimators.descent.table import LossTable
from advrisk.estimators.sampling import make_folds, noise, validate
from advrisk.losses import as_loss
from advrisk.models.linear import LinearModel
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.threats import Threat, as_threat

ALPHAS = (0.1, 1.0, 0.01)
CONVEX_ALPHAS = (*ALPHAS, 10.0)


class RobustLinearClassifier(RobustClassifier):
    """Minimises the mean of `loss(y f(x) - eps * dual_norm(coef))`, plus a ridge.

    With a loss that is not convex, it keeps the best of several local minima, and never loses
    more training weight than the best threshold on a single column. X needs no scaling.

    Args:
        eps, norm, threat: The attacker, as for `optimal_risk`, in the units of the X that this
            classifier receives.
        loss: A name, a `Loss` or a function of margins. The default is adversarially consistent.
        alpha: The ridge on standardised coefficients, in rows of loss. None validates it.
        class_weight: `"balanced"`, or a dict by label.
        random_state: Seeds the folds.

    Attributes:
        coef_, intercept_: Of shapes (1, columns) and (1,), in the units of X.
        alpha_: The ridge that was used.

    >>> X, y = [[0], [1], [5], [6]], ["ham", "ham", "spam", "spam"]
    >>> RobustLinearClassifier(eps=1, norm=2).fit(X, y).robust_score(X, y)
    1.0
    """

    chosen = ("alpha_",)

    def __init__(
        self,
        eps: Any = None,
        norm: Any = None,
        *,
        threat: Any = None,
        loss: Any = "shifted-sigmoid",
        alpha: float | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.eps, self.norm, self.threat = eps, norm, threat
        self.loss, self.alpha = loss, alpha
        self.class_weight, self.random_state = class_weight, random_state

    @property
    def coef_(self) -> Array:
        return np.asarray(self.model_.coef[None])

    @property
    def intercept_(self) -> Array:
        return np.asarray(self.model_.intercept[None])

    def stated_threat(self) -> Threat:
        return as_threat(self.eps, self.norm, self.threat)

    def _learn(self, sample: Problem, rng: np.random.RandomState) -> LinearModel:
        table = LossTable.of(as_loss(self.loss))
        if self.alpha is None:
            alphas = CONVEX_ALPHAS if table.convex else ALPHAS
            errors = validate(
                lambda weights: Search(sample, weights, table).fit(alphas),
                lambda model, weights: weights @ lost_rows(sample, model),
                make_folds(sample),
            )
            # Held-out errors are noisy, so another ridge must clearly beat the first.
            best = errors.argmin() if errors.min() < errors[0] - noise(errors[0], sample) / 2 else 0
            self.alpha_, self.validation_error_ = alphas[best], float(errors[best])
        else:
            self.alpha_ = checked_number("alpha", self.alpha, 1e-9, 1e9)
        return Search(sample, sample.weights, table).fit([self.alpha_])[0]
