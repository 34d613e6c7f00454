"""A fitted classifier as JSON values and arrays. `loading` is the inverse."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from advrisk.losses import Custom, as_loss, loss_to_json
from advrisk.models.linear import LinearModel
from advrisk.runtime.storage import PathLike, save_archive
from advrisk.threats import parse_budget, threat_to_json

KIND, VERSION = "model", 1


def save(estimator: Any, path: PathLike) -> None:
    model = estimator.model_
    header = {
        "estimator": type(estimator).__name__,
        "parameters": {
            name: _parameter(name, value) for name, value in estimator.get_params(False).items()
        },
        "fitted": {name: getattr(estimator, name) for name in estimator.saved_attributes()},
        "columns": list(getattr(estimator, "feature_names_in_", ())),
        "threat": threat_to_json(estimator.threat_),
    }
    arrays = vars(model) if isinstance(model, LinearModel) else model.to_arrays()
    arrays = {"classes": estimator.classes_, "ranges": estimator.ranges_, **arrays}
    save_archive(path, KIND, VERSION, header, arrays)


def _parameter(name: str, value: Any) -> Any:
    if value is None or isinstance(value, np.random.RandomState):
        return None
    if name == "threat":
        return threat_to_json(value)
    if name == "eps":
        return parse_budget(value)
    if name == "loss" and not isinstance(value, str):
        loss = as_loss(value)
        return str(loss) if isinstance(loss, Custom) else loss_to_json(loss)  # code is not stored
    if isinstance(value, Mapping):
        return [[_plain(label), _plain(weight)] for label, weight in value.items()]
    return "inf" if value == np.inf else _plain(value)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
