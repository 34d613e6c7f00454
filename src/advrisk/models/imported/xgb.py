"""XGBoost models, from the JSON or UBJSON that the library writes."""

import itertools
import json
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from advrisk.models.imported.base import NoExactFormError
from advrisk.models.imported.boosters import (
    Booster,
    converted_by_treelite,
    steepness_of,
    treelite_scores,
)
from advrisk.models.imported.treelites import from_treelite, header
from advrisk.models.imported.ubjson import read_ubjson


def read_xgboost(data: bytes, own: Any = None, is_classifier: bool = False) -> Booster:
    """A saved model, with the `xgboost.Booster` that wrote it, if any."""
    from treelite import frontend

    is_binary = data[1:2] == b"L"
    document = read_ubjson(data, until="trees") if is_binary else json.loads(data)
    attributes = document["learner"].get("attributes", {})
    # XGBClassifier predicts with the rounds up to the best one, and a Booster with all.
    stops_early = is_classifier or (own is None and "scikit_learn" in attributes)
    rounds = int(attributes.get("best_iteration", -1)) + 1 if stops_early else 0
    encoders = [
        column for column in _body(document).get("cats", {}).get("enc", []) if column["values"]
    ]
    load = partial(frontend.from_xgboost_ubjson if is_binary else frontend.from_xgboost_json, data)
    if rounds or encoders:
        document = read_ubjson(data) if is_binary else document
        load = partial(frontend.from_xgboost_json, _trimmed(document, rounds))
    converted = converted_by_treelite(partial(load, allow_unknown_field=True))
    trees, steepness = from_treelite(converted, float32_inputs=True), steepness_of(converted)
    if steepness is not None:  # XGBoost takes the log-odds of its base score in float32
        share = (1 / (1 + np.exp(-header(converted, "base_scores")))).astype(np.float32)
        trees = replace(trees, base=-np.log((1 / share - 1).astype(float)).astype(np.float32))
    if own is None and find_spec("xgboost"):
        own = import_module("xgboost").Booster(model_file=bytearray(data))
    raw = partial(treelite_scores, converted)
    if own is not None:
        options = {"iteration_range": (0, rounds), "validate_features": False}
        raw = partial(own.inplace_predict, predict_type="margin", **options)
    names, levels = document["learner"].get("feature_names") or None, list(map(_levels, encoders))
    return Booster("XGBoost", trees, raw, steepness, names, levels, has_library=own is not None)


def _body(document: Any) -> Any:
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _trimmed(document: Any, rounds: int) -> str:
    """The model without its category names, which treelite refuses, or the unused rounds."""
    body, booster = _body(document), document["learner"]["gradient_booster"]
    body.pop("cats", None)
    if rounds:
        n_trees = body["iteration_indptr"][rounds]
        body["gbtree_model_param"]["num_trees"] = str(n_trees)
        del body["trees"][n_trees:], body["tree_info"][n_trees:]
        del body["iteration_indptr"][rounds + 1 :], booster.get("weight_drop", [])[n_trees:]
    return json.dumps(document)


def _levels(encoder: dict[str, Any]) -> list[Any]:
    if "offsets" not in encoder:
        return list(encoder["values"])
    letters = bytes(letter % 256 for letter in encoder["values"])
    try:
        return [
            letters[start:end].decode() for start, end in itertools.pairwise(encoder["offsets"])
        ]
    except UnicodeDecodeError as error:
        raise NoExactFormError("XGBoost has stored its non-ASCII categories cut up") from error
