"""What the robust classifiers share: reading data, predicting, scoring and saving."""

import math
import numbers
import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from advrisk.estimators.encoding import common_levels, encode, encode_problem, with_ranges
from advrisk.estimators.sampling import distinct_rows
from advrisk.estimators.saving import save
from advrisk.models.margins import MarginBounds, is_right
from advrisk.problem import Features, Problem, make_problem, read_features
from advrisk.problem.containers import is_instance
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, listing
from advrisk.runtime.storage import PathLike
from advrisk.runtime.threads import serial_blas
from advrisk.threats import Threat, describe_threat


class ConstantModelWarning(UserWarning):
    """The fitted model predicts one class for every training row."""


class RobustClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier of two classes that is trained on each row's worst case.

    Attributes:
        model_: A `LinearModel` or `TreeEnsemble`. It takes the numeric columns, and then a 0 or 1
            for each of `levels_`.
        threat_: The threat of the fit, with `scale="minmax"` fixed to `ranges_`.
        ranges_: The range of each numeric column in training.
        levels_: For each text column, the values that the model can tell apart.
        is_constant_: Whether it predicts one class for every training row.
        validation_error_: The held-out robust error of the settings that validation chose, or
            None. As the least of several estimates it is a little low.
    """

    chosen: ClassVar[tuple[str, ...]]
    """The attributes in which a fit records the settings that it used."""

    class_weight: Any
    random_state: Any
    model_: Any
    validation_error_: float | None

    @abstractmethod
    def stated_threat(self) -> Threat:
        """The threat that the parameters describe."""

    @abstractmethod
    def _learn(self, sample: Problem, rng: np.random.RandomState) -> Any:
        """The model for these distinct, shuffled rows. Sets the `chosen` attributes too."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, of shape (rows, ...) or a data frame, and two classes of label."""
        features = _read(X, None)
        problem = make_problem(
            features,
            _checked_labels(y),
            threat=self.stated_threat(),
            sample_weight=sample_weight,
            class_weight=self.class_weight,
        )
        if len(problem.classes) > 2:
            raise InputError(
                f"Only binary classification is supported, but y has {len(problem.classes)} "
                f"classes: {listing(problem.classes.tolist())}."
            )
        if np.count_nonzero(problem.class_weights) < 2:
            only = problem.classes.tolist()[problem.class_weights.argmax()]
            raise InputError(
                f"Training needs two classes, but only one class, {only!r}, has weight."
            )
        levels, rng = common_levels(problem), check_random_state(self.random_state)
        sample = distinct_rows(encode_problem(problem, levels), rng)
        self.validation_error_ = None
        with serial_blas():
            self.model_ = self._learn(sample, rng)

        self.classes_, self.levels_ = problem.classes, levels
        self.n_features_in_ = math.prod(features.row_shape)
        self.__dict__.pop("feature_names_in_", None)
        if features.columns is not None:
            self.feature_names_in_ = np.array(features.columns, object)
        self.ranges_ = features.high - features.low
        self.threat_ = with_ranges(problem.threat, self.ranges_, self.numeric_names())
        # Most models show both classes at once, which saves scoring every row.
        self.is_constant_ = all(
            np.ptp((self.model_.scores(values) > 0).astype(int)) == 0
            for values in (sample.X[:256], sample.X)
        )
        if self.is_constant_:
            label = self.classes_.tolist()[int(self.model_.scores(sample.X[:1])[0] > 0)]
            warnings.warn(
                f"The fitted model is constant: it predicts {label!r} for every training row. "
                f"Training found nothing better under the threat ({describe_threat(problem.threat)}"
                "). optimal_risk shows whether any model could do better; class_weight='balanced' "
                "helps a rare class.",
                ConstantModelWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Array:
        """One score a row. Above 0 predicts `classes_[1]`; it is not a probability."""
        features = encode(self.read(X), self.levels_)
        return np.asarray(self.model_.scores(features.values))

    def predict(self, X: Any) -> Array:
        """One label a row."""
        positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[positive.astype(int)])

    def robust_score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that no attack within `threat_` can get misclassified."""
        features = self.read(X)
        return self.robust_accuracy(
            make_problem(
                features, y, threat=self.threat_, sample_weight=sample_weight, classes=self.classes_
            )
        )

    def robust_accuracy(self, problem: Problem) -> float:
        """The weight of the rows that are proved robust."""
        return problem.share(is_right(self.margin_bounds(problem).lower, problem.y))

    def margin_bounds(self, problem: Problem, **options: Any) -> MarginBounds:
        """Each row's worst margin, as `audit` reads it. `options` go to `model_`."""
        self._check_columns(problem.features)
        found = self.model_.margin_bounds(encode_problem(problem, self.levels_), **options)
        bounds: MarginBounds = replace(found, points=found.points[:, : problem.X.shape[1]])
        return bounds

    def read(self, X: Any) -> Features:
        """X checked against the training columns; those of a frame are matched by name."""
        check_is_fitted(self)
        features = _read(X, getattr(self, "feature_names_in_", None))
        self._check_columns(features)
        return features

    def encode(self, features: Features) -> Features:
        """The columns that `model_` takes."""
        return encode(features, self.levels_)

    def numeric_names(self) -> list[str] | None:
        """The names of the numeric columns, if training was on a frame."""
        if not hasattr(self, "feature_names_in_"):
            return None
        return [name for name in self.feature_names_in_ if name not in self.levels_]

    def save(self, path: PathLike) -> None:
        """Write the fitted model atomically and without pickle, for `advrisk.load_model`."""
        check_is_fitted(self)
        save(self, path)

    def saved_attributes(self) -> tuple[str, ...]:
        """The fitted attributes that are plain JSON values."""
        return ("n_features_in_", "levels_", "is_constant_", "validation_error_", *self.chosen)

    def _check_columns(self, features: Features) -> None:
        found = math.prod(features.row_shape)
        if found != self.n_features_in_:
            raise InputError(
                f"X has {found} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = tuple(getattr(self, "feature_names_in_", ()))
        if names and features.columns not in (None, names):
            raise InputError(f"X must have the training columns in order: {listing(names)}.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "is_constant_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags


def checked_number(name: str, value: Any, least: float, most: float) -> Any:
    """A parameter that must lie in a range, and be whole if the range's ends are."""
    whole = isinstance(least, int)
    accepted: Any = numbers.Integral if whole else numbers.Real
    if not (isinstance(value, accepted) and least <= value <= most):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {least:g} to {most:g}, not {value!r}.")
    return int(value) if whole else float(value)


def _read(X: Any, columns: Any) -> Features:
    if not hasattr(X, "columns") and not is_instance(X, "torch", "Tensor"):
        # scikit-learn's callers expect its own errors for flat, empty and complex arrays.
        dtype = "numeric" if getattr(X, "dtype", None) == np.dtype(object) else None
        if not np.ma.is_masked(X):
            X = check_array(X, True, dtype=dtype, ensure_all_finite=False, allow_nd=True)
    return read_features(X, None if columns is None else list(columns))


def _checked_labels(y: Any) -> Any:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    labels = y if hasattr(y, "shape") else np.asarray(y)
    if labels.shape[1:] == (1,):
        column_or_1d(y, warn=True)
    is_real = getattr(getattr(labels, "dtype", None), "kind", "") == "f"
    has_many = is_real and np.isfinite(labels).all() and len(np.unique(labels)) > 2
    if has_many and type_of_target(labels) == "continuous":
        raise InputError("Unknown label type: y is continuous, and must hold two classes.")
    return y
