"""Seeing through scikit-learn's wrappers, to the classifier and the affine steps before it."""

from typing import Any

import numpy as np

from advrisk.models.imported.base import NoExactFormError
from advrisk.problem.containers import is_instance

_SCALERS = ("StandardScaler", "RobustScaler", "MaxAbsScaler", "MinMaxScaler")
_THRESHOLDED = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def unwrap(model: Any, threshold: float | None) -> tuple[list[Any], Any, float | None]:
    """The transformers, the final classifier, and the threshold that a wrapper applies."""
    steps: list[Any] = []
    while True:
        if is_instance(model, "sklearn.pipeline", "Pipeline"):
            steps += _active(model.steps[:-1])
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif is_instance(model, "sklearn.frozen", "FrozenEstimator"):
            model = model.estimator
        elif is_instance(model, "sklearn.model_selection", *_THRESHOLDED):
            inner = getattr(model, "estimator_", model.estimator)
            flipped = getattr(model, "pos_label", None) not in (None, inner.classes_[-1])
            unusual = model.response_method == "decision_function"
            if flipped or (unusual and hasattr(inner, "predict_proba")):
                raise NoExactFormError("its threshold is not on the larger label's probability")
            own = getattr(model, "best_threshold_", None) or getattr(model, "threshold", 0.0)
            if threshold is None and own == "auto":
                own = 0.5 if hasattr(inner, "predict_proba") else 0.0
            if threshold is None:  # these wrappers predict positive on the threshold too
                threshold = float(np.nextafter(own, -np.inf))
            model = inner
        else:
            return steps, model, threshold


def through(step: Any, slopes: Any) -> Any:
    """Carry `slopes`, sparse of shape (columns of X, the step's inputs), to the step's outputs."""
    from scipy import sparse

    if isinstance(step, str) or is_instance(step, "sklearn.impute", "SimpleImputer"):
        if isinstance(step, str) or _changes_nothing(step):
            return slopes
    elif is_instance(step, "sklearn.preprocessing", "FunctionTransformer") and step.func is None:
        return slopes
    elif is_instance(step, "sklearn.preprocessing", *_SCALERS) and not getattr(step, "clip", False):
        if step.scale_ is None:
            return slopes
        return slopes @ sparse.diags_array(
            step.scale_ if hasattr(step, "min_") else 1 / step.scale_
        )
    elif is_instance(step, "sklearn.feature_selection", "SelectorMixin"):
        return slopes.tocsc()[:, step.get_support(indices=True)]
    elif is_instance(step, "sklearn.decomposition", "PCA", "TruncatedSVD"):
        spread = np.sqrt(step.explained_variance_) if getattr(step, "whiten", False) else 1.0
        return sparse.csc_array(slopes @ (step.components_.T / spread))
    elif is_instance(step, "sklearn.pipeline", "Pipeline"):
        for inner in _active(step.steps):
            slopes = through(inner, slopes)
        return slopes
    elif is_instance(step, "sklearn.compose", "ColumnTransformer"):
        return sparse.hstack([_block(step, slopes.tocsc(), *part) for part in step.transformers_])
    raise NoExactFormError(f"its step {type(step).__name__} is not affine in the columns that move")


def _active(steps: list[tuple[str, Any]]) -> list[Any]:
    """The steps that act when predicting: not "passthrough", and not a resampler."""
    return [step for _, step in steps if hasattr(step, "transform")]


def _changes_nothing(imputer: Any) -> bool:
    marker = imputer.missing_values  # X has no NaN, so nothing is filled in
    return bool(marker != marker and not imputer.add_indicator)


def _block(step: Any, slopes: Any, name: str, inner: Any, columns: Any) -> Any:
    """One part of a ColumnTransformer. Any transformer may act on columns that cannot move."""
    from scipy import sparse

    width = step.output_indices_[name].stop - step.output_indices_[name].start
    names = list(getattr(step, "feature_names_in_", []))
    if isinstance(columns, slice) and str in (type(columns.start), type(columns.stop)):
        start, stop = columns.start or names[0], columns.stop or names[-1]
        columns = names[names.index(start) : names.index(stop) + 1]
    if not isinstance(columns, slice):
        columns = [names.index(c) if isinstance(c, str) else c for c in np.ravel(columns).tolist()]
    chosen = slopes[:, np.arange(slopes.shape[1])[columns]]
    if not (width and chosen.count_nonzero()):
        return sparse.csc_array((slopes.shape[0], width))
    return through(inner, chosen) * (step.transformer_weights or {}).get(name, 1.0)
