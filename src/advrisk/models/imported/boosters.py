"""What XGBoost and LightGBM models share: thresholds, categories and the way through treelite."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advrisk.models.imported.base import (
    Imported,
    NoExactFormError,
    as_matrix,
    class_codes,
    log_odds,
    predicted,
)
from advrisk.models.imported.treelites import header
from advrisk.models.trees import TreeEnsemble
from advrisk.problem import read_features
from advrisk.problem.containers import is_instance
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Booster:
    """A boosted model, read but not yet given a decision threshold.

    Attributes:
        library: "XGBoost" or "LightGBM".
        raw: The library's raw scores for a matrix, or without the library treelite's.
        steepness: The probability is the sigmoid of this times the score; None without one.
        feature_names_in_: Its columns' names, if it was fitted on a frame.
        categories: For each categorical column in order, its levels in the order of their codes.
        classifier: The scikit-learn style object, if the user gave one.
    """

    library: str
    trees: TreeEnsemble
    raw: Callable[[Array], Array]
    steepness: float | None
    feature_names_in_: list[str] | None
    categories: list[list[Any]]
    missing: float = np.nan
    classifier: Any = None
    has_library: bool = True

    def at(self, threshold: float | None) -> Imported:
        """The model that predicts positive above this probability, by default 1/2."""
        own, cut = self.classifier, threshold or 0.0
        if len(self.trees.base) == 2:  # a softmax of two is the sigmoid of their difference
            cut = 0.0 if threshold is None else log_odds(threshold)
        elif self.steepness is not None:
            level = 0.5 if threshold is None else threshold
            cut = log_odds(level) / self.steepness
            cut = _float32_cut(cut, level) if self.trees.single else cut
        elif threshold is None and getattr(own, "objective", None) == "binary:logitraw":
            cut = 0.5  # XGBClassifier takes these scores for probabilities

        def scores(matrix: Array) -> Array:
            raw = self.raw(matrix).astype(float)
            return np.asarray((raw[:, 1] - raw[:, 0] if raw.shape[1:] == (2,) else raw) - cut)

        def predict(table: Any) -> Array:
            if own is None or (threshold is not None and self.steepness is None):
                return predicted(scores(self.encode(table)))
            if not (is_instance(table, "pandas", "DataFrame") and self._has_categories(table)):
                table = self.encode(table)
            if threshold is None:
                return class_codes(own.predict(table, validate_features=False), own.classes_)
            return np.asarray(
                own.predict_proba(table, validate_features=False)[:, 1] > threshold, int
            )

        form = replace(self.trees, cut=cut)
        unchecked = (
            f"{self.library} is not installed, so the imported scores and the evading inputs were "
            "checked with treelite's predictor, not with the library's own."
        )
        notes = () if self.has_library else (unchecked,)
        return Imported(form, predict, scores, self.encode, self.missing, notes)

    def encode(self, table: Any) -> Array:
        """A frame's text as the model's category codes, with -1 for a level that it never saw."""
        if not hasattr(table, "columns"):
            return as_matrix(table)
        features = read_features(table)
        if len(features.text) != len(self.categories):
            raise InputError(
                f"X has {len(features.text)} text or categorical columns, but the model stores "
                f"the levels of {len(self.categories)}. Give the columns the types that they had "
                "in training, or pass an array of the category codes."
            )
        columns = dict(zip(features.names, features.values.T, strict=True))
        for (name, text), levels in zip(features.text.items(), self.categories, strict=True):
            code = {str(level): at for at, level in enumerate(levels)}
            columns[name] = np.array([code.get(level, -1) for level in text.levels])[text.codes]
        return np.stack([columns[name] for name in features.columns or ()], axis=1, dtype=float)

    def _has_categories(self, frame: Any) -> bool:
        return 0 < sum(dtype == "category" for dtype in frame.dtypes) == len(self.categories)


def converted_by_treelite(load: Callable[[], Any]) -> Any:
    """The treelite model that `load` gives, if it is a classifier."""
    from treelite import TreeliteError

    try:
        model = load()
    except TreeliteError as error:
        reason = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error)).partition("\n")[0][:200]
        raise NoExactFormError(f"treelite cannot read it ({reason})") from error
    is_classifier = header(model, "task_type")[0] in (0, 2)  # binary, or many classes
    if not (is_classifier or steepness_of(model)):
        raise NoExactFormError("its objective is not one of classification")
    return model


def steepness_of(converted: Any) -> float | None:
    is_logistic = header(converted, "postprocessor") == "sigmoid"
    return float(header(converted, "sigmoid_alpha")[0]) if is_logistic else None


def treelite_scores(converted: Any, matrix: Array) -> Array:
    """Raw scores by treelite's predictor, which stands in for a library that is not installed."""
    from treelite import gtil

    scores = gtil.predict(converted, matrix, pred_margin=True)[:, 0]
    return np.asarray(scores[:, 0] if scores.shape[1] == 1 else scores)


def _float32_cut(cut: float, level: float) -> float:
    """The last score whose probability, computed in float32, is not above `level`."""
    reach = 1e-6 * (1 + abs(cut)) / (1 - level)
    scores = np.linspace(cut - reach, cut + reach, 1025).astype(np.float32)
    shares = 1 / (1 + np.exp(-scores.astype(float)).astype(np.float32))
    return float(scores[shares <= np.float32(level)].max())
