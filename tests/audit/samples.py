"""Small data and models of every library."""

from functools import partial

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier


def blobs(n=120, columns=3, classes=2, seed=0):
    """Overlapping classes on a grid of tenths, so that rows land on thresholds."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    centres = rng.permuted(np.tile(np.arange(classes), (columns, 1)), axis=1).T
    return np.round(centres[y] + 0.7 * rng.normal(size=(n, columns)), 1), y


def xgboost(kind="XGBClassifier", **options):
    options = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1} | options
    return getattr(pytest.importorskip("xgboost"), kind)(**options)


def lightgbm(**options):
    options = {"n_estimators": 8, "num_leaves": 6, "min_child_samples": 4} | options
    return pytest.importorskip("lightgbm").LGBMClassifier(n_jobs=1, verbose=-1, **options)


TREES = {
    "tree": partial(DecisionTreeClassifier, random_state=0),
    "forest": partial(ensemble.RandomForestClassifier, 6, random_state=0),
    "shallow forest": partial(ensemble.RandomForestClassifier, 6, max_depth=3, random_state=0),
    "extra trees": partial(ensemble.ExtraTreesClassifier, 4, max_depth=4, random_state=0),
    "bagging": partial(ensemble.BaggingClassifier, n_estimators=4, max_features=2, random_state=0),
    "adaboost": partial(ensemble.AdaBoostClassifier, n_estimators=8, random_state=0),
    "boosting": partial(ensemble.GradientBoostingClassifier, n_estimators=8),
    "boosting from 0": partial(ensemble.GradientBoostingClassifier, n_estimators=4, init="zero"),
    "histogram": partial(ensemble.HistGradientBoostingClassifier, max_iter=6, min_samples_leaf=5),
    "xgboost": xgboost,
    "xgboost dart": partial(xgboost, booster="dart", rate_drop=0.3),
    "xgboost forest": partial(xgboost, "XGBRFClassifier"),
    "xgboost pruned": partial(xgboost, tree_method="exact", gamma=2, base_score=0.3),
    "xgboost vectors": partial(xgboost, multi_strategy="multi_output_tree"),
    "lightgbm": lightgbm,
    "lightgbm forest": partial(lightgbm, boosting_type="rf", subsample=0.7, subsample_freq=1),
    "lightgbm steep": partial(lightgbm, sigmoid=2.5),
}
