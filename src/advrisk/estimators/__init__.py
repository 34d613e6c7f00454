"""scikit-learn classifiers that are trained on their worst case, with consistent losses."""

from advrisk.estimators.base import ConstantModelWarning, RobustClassifier
from advrisk.estimators.boosting import RobustBoostingClassifier
from advrisk.estimators.linear import RobustLinearClassifier
from advrisk.estimators.loading import load, load_model
from advrisk.estimators.scoring import RobustScorer
from advrisk.estimators.tree import RobustTreeClassifier

__all__ = [
    "ConstantModelWarning",
    "RobustBoostingClassifier",
    "RobustClassifier",
    "RobustLinearClassifier",
    "RobustScorer",
    "RobustTreeClassifier",
    "load",
    "load_model",
]
