"""XGBoost and LightGBM models as users hand them over: as objects, or as saved files."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

from advrisk.models.imported.base import NoExactFormError
from advrisk.models.imported.boosters import Booster
from advrisk.models.imported.lgbm import read_lightgbm
from advrisk.models.imported.xgb import read_xgboost
from advrisk.problem.containers import is_instance
from advrisk.runtime.errors import InputError
from advrisk.runtime.storage import PathLike

FORMATS = "XGBoost's JSON or UBJSON, LightGBM's text format, or a model from `advrisk train`"

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav", ".pt", ".pth", ".ckpt")


def read_booster(model: Any) -> Booster | None:
    """An XGBoost or LightGBM object; None for anything else."""
    if is_instance(model, "xgboost", "Booster"):
        return read_xgboost(bytes(model.save_raw("ubj")), model)
    if is_instance(model, "xgboost", "XGBClassifier") and model.booster != "gblinear":
        own = model.get_booster()
        booster = read_xgboost(bytes(own.save_raw("ubj")), own, is_classifier=True)
        return replace(booster, classifier=model, missing=float(model.missing))
    if is_instance(model, "lightgbm", "Booster"):
        return read_lightgbm(model.model_to_string(), model)
    if is_instance(model, "lightgbm", "LGBMClassifier"):
        own = model.booster_
        return replace(read_lightgbm(own.model_to_string(), own), classifier=model)
    return None


def is_pickle(path: Path, head: bytes) -> bool:
    return head.startswith(b"\x80") or path.suffix.lower() in _PICKLE_SUFFIXES


def read_model_file(path: PathLike) -> Booster:
    """Read a saved booster. Pickles are refused unopened, since loading one runs its code."""
    path = Path(path)
    data = path.read_bytes()
    try:
        if data.startswith((b"tree\n", b"tree\r\n")):
            return read_lightgbm(data.decode().replace("\r\n", "\n"))
        if data.lstrip()[:1] == b"{":
            return read_xgboost(data)
    except NoExactFormError as error:
        raise InputError(f"Cannot audit the model in {path}: {error}.") from error
    except (KeyError, IndexError, TypeError, ValueError, struct.error) as error:
        raise InputError(f"{path} is damaged, or is not a model ({error!r}).") from error
    if is_pickle(path, data):
        raise InputError(
            f"{path} is a pickle or joblib file. Loading one runs the code in it, so advrisk "
            "never does. If you trust it, load it in Python and call advrisk.audit(model, X, y, "
            "...). Or save it as data: model.save_model('model.json') for XGBoost, "
            "model.booster_.save_model('model.txt') for LightGBM."
        )
    raise InputError(f"{path} is not a model file that advrisk reads. Those are {FORMATS}.")
