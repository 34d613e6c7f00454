"""From whatever the user passes as a model, to its classes and then to a `Subject`."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from advrisk.auditing.blackbox import BlackBoxSubject
from advrisk.auditing.bounded import BoundedSubject, FloorSubject, NetworkSubject
from advrisk.auditing.exact import ExactSubject
from advrisk.auditing.subject import Subject
from advrisk.models import Bounded, LinearModel, TreeEnsemble
from advrisk.models.imported.base import NoExactFormError
from advrisk.models.imported.boosters import Booster
from advrisk.models.imported.sources import FORMATS, is_pickle, read_booster, read_model_file
from advrisk.optimal import OptimalClassifier
from advrisk.problem import Problem
from advrisk.problem.containers import is_instance
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, listing

SUPPORTED = (
    "Audits take linear classifiers, trees, forests and boosted trees from scikit-learn, XGBoost, "
    "LightGBM and advrisk (exactly); PyTorch modules (with certified bounds); and any other "
    "classifier or function from rows to scores (with a lower bound only). "
    f"Files may be {FORMATS}."
)


def open_model(model: Any) -> Any:
    """Read a file or a bare booster, and refuse what cannot be a fitted classifier."""
    if isinstance(model, str | os.PathLike):
        with Path(model).open("rb") as file:
            head = file.read(2)
        if head == b"PK" and not is_pickle(Path(model), head):
            return import_module("advrisk").load_model(model)
        return read_model_file(model)
    if is_instance(model, "xgboost", "Booster") or is_instance(model, "lightgbm", "Booster"):
        try:
            return read_booster(model)
        except NoExactFormError as error:
            raise InputError(f"Cannot audit this booster: {error}. {SUPPORTED}") from error
    kind = model.__name__ if isinstance(model, type) else type(model).__name__
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        if not import_module("sklearn.base").is_classifier(model):
            raise InputError(f"{kind} is not a classifier. {SUPPORTED}")
        if not hasattr(model, "classes_"):
            raise InputError(f"This {kind} is not fitted. Call its fit method first.")
        if isinstance(model.classes_, list):
            raise InputError(f"This {kind} predicts several labels for each row. {SUPPORTED}")
    methods = ("__call__", "predict", "predict_proba", "decision_function", "scores")
    known = isinstance(model, Booster) or any(hasattr(model, name) for name in methods)
    if isinstance(model, type) or not known:
        raise InputError(f"Cannot audit a model of type {kind}. {SUPPORTED}")
    return model


def model_name(model: Any) -> str:
    if isinstance(model, Booster):
        return f"{model.library} model"
    if is_instance(model, "sklearn.pipeline", "Pipeline"):
        return f"{model_name(model.steps[-1][1])} in a Pipeline"
    return str(getattr(model, "__name__", type(model).__name__)).replace("<lambda>", "function")


def model_classes(model: Any) -> Array | None:
    """The labels that the model predicts, if it knows them. XGBoost knows only their codes."""
    final = model.steps[-1][1] if is_instance(model, "sklearn.pipeline", "Pipeline") else model
    if is_instance(final, "xgboost", "XGBClassifier") or not hasattr(model, "classes_"):
        return None
    return np.asarray(model.classes_)


def classes_by_code(found: Array, count: int) -> Array:
    """The labels of a model that knows only its `count` codes: those, or the sorted labels."""
    if len(found) == count:
        return found
    if found.dtype.kind in "biuf" and np.isin(found, np.arange(count)).all():
        return np.arange(count).astype(found.dtype)
    raise InputError(
        f"The model scores {count} classes, but y holds {len(found)}: {listing(found.tolist())}. "
        f"Give y as the model's codes, 0 to {count - 1}."
    )


def bind(
    model: Any,
    problem: Problem,
    threshold: float | None,
    time_limit: float,
    options: dict[str, Any],
) -> Subject:
    """The best way to audit this model."""
    if is_instance(model, "torch.nn", "Module"):
        return NetworkSubject(problem, model, threshold, options)
    if unknown := options.keys() - {"queries", "seed"}:
        raise TypeError(f"audit() got the unexpected keyword {listing(sorted(unknown))}")
    has_form = isinstance(getattr(model, "model_", model), LinearModel | TreeEnsemble)
    if isinstance(model, Bounded) and not has_form:
        return BoundedSubject(problem, model, threshold)
    if not (has_form or isinstance(model, Booster) or hasattr(model, "classes_")):
        return BlackBoxSubject(problem, model, threshold, time_limit, **options)
    try:
        if isinstance(model, OptimalClassifier):
            return FloorSubject(problem, model, threshold)
        return ExactSubject(problem, model, threshold, time_limit)
    except NoExactFormError as error:
        if isinstance(model, Booster):
            raise InputError(f"Cannot audit this {model_name(model)}: {error}.") from error
        subject = BlackBoxSubject(problem, model, threshold, time_limit, **options)
        subject.notes = (f"The model cannot be audited exactly: {error}.",)
        return subject
