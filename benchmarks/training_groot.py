"""Fits GROOT for the training benchmark. It runs in GROOT's own interpreter, without advrisk.

Each line of input is a JSON job; each line of output holds the fit time and the trees.
"""

import json
import sys
import time

import numpy as np
from groot.model import GrootRandomForestClassifier, GrootTreeClassifier


def nested(node):
    """A leaf as its vote for class 1, less a half; a split as [feature, threshold, left, right]."""
    if node.is_leaf():
        return float(node.value[1]) - 0.5
    children = nested(node.left_child), nested(node.right_child)
    return [int(node.feature), float(node.threshold), *children]


def fit(X, y, eps, depth, forest, n_jobs=None):
    # GROOT's boxes are open. A hair more keeps it from splitting exactly where ours touch.
    options = {"attack_model": [eps * (1 + 1e-5)] * X.shape[1], "max_depth": depth}
    options |= {"min_samples_split": 10, "min_samples_leaf": 5, "random_state": 0}
    if forest:
        model = GrootRandomForestClassifier(n_estimators=30, n_jobs=n_jobs, **options)
    else:
        model = GrootTreeClassifier(**options)
    started = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - started
    trees = model.estimators_ if forest else [model]
    return {"seconds": seconds, "trees": [nested(tree.root_) for tree in trees]}


def main():
    fit(np.arange(40.0).reshape(20, 2), np.arange(20) // 10, 0.1, 2, False)  # compiles
    for line in sys.stdin:
        job = json.loads(line)
        with np.load(job.pop("path")) as data:
            print(json.dumps(fit(data["X"], data["y"], **job)), flush=True)


if __name__ == "__main__":
    main()
