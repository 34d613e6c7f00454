"""Reading a saved classifier."""

from typing import Any

import numpy as np

from advrisk.estimators.base import RobustClassifier
from advrisk.estimators.boosting import RobustBoostingClassifier
from advrisk.estimators.linear import RobustLinearClassifier
from advrisk.estimators.saving import KIND, VERSION
from advrisk.estimators.tree import RobustTreeClassifier
from advrisk.losses import loss_from_json
from advrisk.models.linear import LinearModel
from advrisk.models.trees import TreeEnsemble
from advrisk.runtime.arrays import Array
from advrisk.runtime.storage import DamagedFileError, PathLike, load_archive
from advrisk.threats import threat_from_json

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (RobustLinearClassifier, RobustTreeClassifier, RobustBoostingClassifier)
}


def load_model(path: PathLike) -> RobustClassifier:
    """The classifier that `save` or `advrisk train` wrote. Nothing in the file is executed."""
    header, arrays = load_archive(path, KIND, VERSION)
    try:
        return _rebuilt(header, arrays)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged ({error}).") from error


load = load_model


def _rebuilt(header: dict[str, Any], arrays: dict[str, Array]) -> RobustClassifier:
    parameters = header["parameters"]
    for name, stored_as, read in (
        ("threat", dict, threat_from_json),
        ("loss", dict, loss_from_json),
        ("class_weight", list, dict),
    ):
        if isinstance(parameters.get(name), stored_as):
            parameters[name] = read(parameters[name])
    estimator: RobustClassifier = _ESTIMATORS[header["estimator"]](**parameters)
    for name in estimator.saved_attributes():
        setattr(estimator, name, header["fitted"][name])
    if header["columns"]:
        estimator.feature_names_in_ = np.array(header["columns"], object)
    estimator.threat_ = threat_from_json(header["threat"])
    estimator.classes_, estimator.ranges_ = arrays["classes"], arrays["ranges"]

    width = len(estimator.ranges_) + sum(map(len, estimator.levels_.values()))
    if isinstance(estimator, RobustLinearClassifier):
        model = estimator.model_ = LinearModel(arrays["coef"], arrays["intercept"])
        sound = model.coef.shape == (width,) and all(np.isfinite([*model.coef, model.intercept]))
    else:
        trees = estimator.model_ = TreeEnsemble.from_arrays(arrays)
        sound = trees.n_features == width and len(trees.base) == 1
    n_columns = len(estimator.ranges_) + len(estimator.levels_)
    if not sound or estimator.classes_.shape != (2,) or n_columns != estimator.n_features_in_:
        raise ValueError("its model does not fit its columns and classes")
    return estimator
