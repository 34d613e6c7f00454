"""XGBoost and LightGBM models, as objects or as the files that they save."""

import itertools
import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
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
from advrisk.models.imported.treelites import from_treelite, header
from advrisk.models.imported.ubjson import read_until
from advrisk.models.trees import TreeEnsemble
from advrisk.problem import read_features
from advrisk.problem.containers import is_instance
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError

_LIGHTGBM_ZERO = float(np.float32(1e-35))
"""LightGBM reads anything up to this size as 0."""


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
    notes: tuple[str, ...] = ()

    def at(self, threshold: float | None) -> Imported:
        """The model that predicts positive above this probability, by default 1/2."""
        own, cut = self.classifier, threshold or 0.0
        if self.steepness is not None:
            level = 0.5 if threshold is None else threshold
            cut = log_odds(level) / self.steepness
            cut = _float32_cut(cut, level) if self.trees.single else cut
        elif threshold is None and getattr(own, "objective", None) == "binary:logitraw":
            cut = 0.5  # XGBClassifier takes these scores for probabilities

        def scores(matrix: Array) -> Array:
            return np.asarray(self.raw(matrix), float) - cut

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
        return Imported(form, predict, scores, self.encode, self.missing, self.notes)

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


def read_booster(model: Any) -> Booster | None:
    """An XGBoost or LightGBM object; None for anything else."""
    if is_instance(model, "xgboost", "Booster"):
        return read_xgboost(bytes(model.save_raw("ubj")), model)
    if is_instance(model, "xgboost", "XGBClassifier"):
        own = model.get_booster()
        booster = read_xgboost(bytes(own.save_raw("ubj")), own, stops_early=True)
        return replace(booster, classifier=model, missing=float(model.missing))
    if is_instance(model, "lightgbm", "Booster"):
        return read_lightgbm(model.model_to_string(), model)
    if is_instance(model, "lightgbm", "LGBMClassifier"):
        own = model.booster_
        return replace(read_lightgbm(own.model_to_string(), own), classifier=model)
    return None


def read_xgboost(data: bytes, own: Any = None, stops_early: bool = False) -> Booster:
    """A model in XGBoost's JSON or UBJSON, with the `xgboost.Booster` that wrote it, if any."""
    from treelite import frontend

    binary = data[1:2] == b"L"
    load = frontend.from_xgboost_ubjson if binary else frontend.from_xgboost_json
    converted = _converted(partial(load, data, allow_unknown_field=True))
    learner = (read_until(data, "trees") if binary else json.loads(data))["learner"]
    body = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]
    attributes, rounds, notes = learner.get("attributes", {}), 0, ()
    # XGBClassifier predicts with the rounds up to the best one, and a Booster with all.
    if "best_iteration" in attributes and (
        stops_early or (not own and "scikit_learn" in attributes)
    ):
        rounds = int(attributes["best_iteration"]) + 1
    n_trees = body["iteration_indptr"][rounds] if rounds else None
    trees = from_treelite(converted, float32_inputs=True, n_trees=n_trees)
    steepness = _steepness(converted)
    if steepness is not None:  # XGBoost takes the log-odds of its base score in float32
        share = (1 / (1 + np.exp(-header(converted, "base_scores")))).astype(np.float32)
        trees = replace(trees, base=-np.log((1 / share - 1).astype(float)).astype(np.float32))
    if own is None and find_spec("xgboost"):
        own = import_module("xgboost").Booster(model_file=bytearray(data))
    if own is None:
        raw, notes = _treelite_scores(converted, n_trees), _unchecked("XGBoost")
    else:
        options = {"iteration_range": (0, rounds), "validate_features": False}
        raw = partial(own.inplace_predict, predict_type="margin", **options)
    encoders = [column for column in body.get("cats", {}).get("enc", []) if column["values"]]
    names, categories = learner.get("feature_names") or None, list(map(_levels, encoders))
    return Booster("XGBoost", trees, raw, steepness, names, categories, notes=notes)


def read_lightgbm(text: str, own: Any = None) -> Booster:
    """A model in LightGBM's text format, with the `lightgbm.Booster` that wrote it, if any."""
    import treelite

    if "\nis_linear=1" in text:
        raise NoExactFormError("its leaves hold linear models")
    converted = _converted(partial(_lightgbm_from_text, treelite, text))
    trees = from_treelite(converted, float32_inputs=False)
    edges = np.where(trees.threshold < 0, np.nextafter(-_LIGHTGBM_ZERO, -1), _LIGHTGBM_ZERO)
    tiny = np.abs(trees.threshold) <= _LIGHTGBM_ZERO
    trees = replace(trees, threshold=np.where(tiny, edges, trees.threshold))
    if own is None and find_spec("lightgbm"):
        own = import_module("lightgbm").Booster(model_str=text)

    def raw(matrix: Array) -> Array:
        return np.asarray(own.predict(matrix, raw_score=True) / trees.divisor)

    names = text.partition("\nfeature_names=")[2].partition("\n")[0].split(" ")
    levels = text.rpartition("\npandas_categorical:")
    zero_is_missing = "\n[zero_as_missing: 1]" in text
    return Booster(
        "LightGBM",
        trees,
        _treelite_scores(converted, None) if own is None else raw,
        _steepness(converted),
        None if names[0] == "Column_0" else names,
        (levels[1] and json.loads(levels[2])) or [],
        0.0 if zero_is_missing else np.nan,
        notes=_unchecked("LightGBM") if own is None else (),
    )


def _lightgbm_from_text(treelite: Any, text: str) -> Any:
    # treelite takes the text only from a file, or from an object of the installed library.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.txt")
        path.write_bytes(text.encode())
        return treelite.frontend.load_lightgbm_model(path)


def _converted(load: Callable[[], Any]) -> Any:
    from treelite import TreeliteError

    try:
        model = load()
    except TreeliteError as error:
        reason = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error)).partition("\n")[0][:200]
        raise NoExactFormError(f"treelite cannot read it ({reason})") from error
    is_classifier = header(model, "task_type")[0] in (0, 2)  # binary, or many classes
    if not (is_classifier or header(model, "postprocessor") == "sigmoid"):
        raise NoExactFormError("its objective is not one of classification")
    return model


def _steepness(converted: Any) -> float | None:
    is_logistic = header(converted, "postprocessor") == "sigmoid"
    return float(header(converted, "sigmoid_alpha")[0]) if is_logistic else None


def _float32_cut(cut: float, level: float) -> float:
    """The last score whose probability, computed in float32, is not above `level`."""
    reach = 1e-6 * (1 + abs(cut)) / (1 - level)
    scores = np.linspace(cut - reach, cut + reach, 1025).astype(np.float32)
    shares = 1 / (1 + np.exp(-scores.astype(float)).astype(np.float32))
    return float(scores[shares <= np.float32(level)].max())


def _levels(encoder: dict[str, Any]) -> list[Any]:
    if "offsets" not in encoder:
        return list(encoder["values"])
    letters = bytes(letter % 256 for letter in encoder["values"])
    return [
        letters[a:b].decode(errors="replace") for a, b in itertools.pairwise(encoder["offsets"])
    ]


def _treelite_scores(converted: Any, n_trees: int | None) -> Callable[[Array], Array]:
    from treelite import gtil

    def raw(matrix: Array) -> Array:
        scores = gtil.predict(converted, matrix, pred_margin=True)[:, 0]
        if n_trees is not None:  # take off the rounds after the best one
            leaves = gtil.predict_per_tree(converted, matrix)[:, n_trees:]
            scores = (
                scores - leaves.sum(axis=1)
                if leaves.shape[2] > 1
                else scores
                - leaves[:, :, 0] @ np.eye(scores.shape[1])[header(converted, "class_id")[n_trees:]]
            )
        return np.asarray(scores[:, 0] if scores.shape[1] == 1 else scores)

    return raw


def _unchecked(library: str) -> tuple[str, ...]:
    return (
        f"{library} is not installed, so the imported scores and the evading inputs were checked "
        f"with treelite's predictor, not with {library}'s own. Install it to check them with that.",
    )
