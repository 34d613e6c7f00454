"""Robust accuracy as a scikit-learn scorer."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from advrisk.estimators.base import RobustClassifier
from advrisk.estimators.encoding import with_ranges
from advrisk.problem import make_problem, read_features
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats import as_threat, describe_threat


class RobustScorer:
    """Robust accuracy under one threat, for `scoring=` in `GridSearchCV` and `cross_val_score`.

    The threat is the scorer's own, so candidates trained for different budgets meet one attacker.
    A row counts only if it is proved robust. `scale="minmax"` means the training ranges.

    Args:
        eps, norm, threat: As for `optimal_risk`.
        units: Needed for a Pipeline that transforms X. With `"raw"` the attacker moves X itself,
            and the steps must be per-column scalers. With `"transformed"` it moves what the
            classifier receives, which is what the classifier's own `eps` refers to.

    >>> from advrisk import RobustTreeClassifier
    >>> X, y = [[0], [1], [5], [6]], [0, 0, 1, 1]
    >>> RobustScorer(2.5, "inf")(RobustTreeClassifier(eps=1).fit(X, y), X, y)
    0.5
    """

    def __init__(
        self,
        eps: Any = None,
        norm: Any = None,
        *,
        threat: Any = None,
        units: Literal["raw", "transformed"] | None = None,
    ) -> None:
        if units not in (None, "raw", "transformed"):
            raise InputError(f"units must be 'raw' or 'transformed', not {units!r}.")
        self.threat, self.units = as_threat(eps, norm, threat), units

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        *steps, classifier = _steps(estimator)
        if not isinstance(classifier, RobustClassifier):
            raise InputError(
                f"RobustScorer takes advrisk's classifiers, not {type(classifier).__name__}. "
                "advrisk.audit takes other models."
            )
        if steps and self.units is None:
            raise InputError(
                "The Pipeline transforms X, so say what eps refers to: "
                "RobustScorer(..., units='raw') or units='transformed'."
            )
        received = X
        for step in steps:
            received = step.transform(received)
        attacked = features = classifier.read(received)
        stretch = np.ones(len(classifier.ranges_))
        if steps and self.units == "raw":
            stretch = np.prod([stretch * _stretch(step) for step in steps], axis=0)
            attacked = read_features(X)
        names = None if attacked.columns is None else list(attacked.names)
        problem = make_problem(
            attacked,
            y,
            threat=with_ranges(self.threat, classifier.ranges_ / stretch, names),
            sample_weight=sample_weight,
            classes=classifier.classes_,
        )
        reach = problem.stated_reach.scaled(stretch)
        return classifier.robust_accuracy(replace(problem, features=features, stated_reach=reach))

    def __repr__(self) -> str:
        return f"RobustScorer({describe_threat(self.threat)})"


def _steps(estimator: Any) -> list[Any]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [step for _, part in estimator.steps for step in _steps(part)]


def _stretch(step: Any) -> Array | float:
    """By how much a scaler multiplies each column."""
    scalers = MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
    if type(step) not in scalers or getattr(step, "clip", False):
        raise InputError(
            f"units='raw' needs steps that only shift and scale each column, and {step!r} is not "
            "known to. Use units='transformed'."
        )
    if step.scale_ is None:
        return 1.0
    return np.asarray(step.scale_ if isinstance(step, MinMaxScaler) else 1 / step.scale_)
