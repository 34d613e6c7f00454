"""What the tree and the boosted trees share: boxes, smoothed copies, rules and export."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from advrisk.estimators.base import RobustClassifier
from advrisk.estimators.growing.grid import Boxes, Grid
from advrisk.estimators.rules import leaf_rules
from advrisk.estimators.sampling import smoothed
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats import Ball, Box, Threat, as_threat

MAX_DEPTH = 15

MAX_COPIES, MAX_SMOOTHED_VALUES = 20, 1_000_000


class Version(NamedTuple):
    """A sample's boxes, with each row repeated as `copies` smoothed rows. The first is itself."""

    boxes: Boxes
    copies: int

    def spread(self, weights: Array) -> Array:
        return np.repeat(weights / (self.copies * weights.sum()), self.copies)


def versions(sample: Problem, grid: Grid, rows: int, rng: np.random.RandomState) -> list[Version]:
    """What validation chooses from: the sample smoothed to fill `rows` if it can, and itself."""
    plain = Version(grid.locate(sample), 1)
    copies = min(rows // sample.n_rows, MAX_SMOOTHED_VALUES // sample.X.size, MAX_COPIES)
    if copies < 2:
        return [plain]
    return [Version(grid.locate(smoothed(sample, copies, rng)), copies), plain]


class TreeClassifier(RobustClassifier):
    """A classifier made of trees, under an l-inf ball or boxes."""

    eps: Any
    threat: Any

    def stated_threat(self) -> Threat:
        if self.eps is None and self.threat is None:
            raise InputError("Give eps, an l-inf budget, or threat=Ball(...) or threat=Box(...).")
        threat = as_threat(self.eps, "inf" if self.threat is None else None, self.threat)
        for shape in [threat] if isinstance(threat, Ball | Box) else threat.values():
            if isinstance(shape, Ball) and shape.norm != np.inf:
                raise InputError(
                    f"Trees train under l-inf balls and boxes, not l{shape.norm:g}. Use the l-inf "
                    "ball of the same eps, which contains this one, or the linear classifier."
                )
        return threat

    def to_treelite(self) -> Any:
        """A `treelite.Model` whose raw prediction is `decision_function`, on encoded columns."""
        check_is_fitted(self)
        return self.model_.to_treelite()

    def _leaf_rules(self) -> list[list[tuple[str, float]]]:
        check_is_fitted(self)
        names = self.numeric_names()
        if names is None:
            names = [f"x[{column}]" for column in range(self.n_features_in_)]
        return [leaf_rules(self.model_, root, names, self.levels_) for root in self.model_.roots]
