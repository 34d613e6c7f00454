"""Exact robust test error of the classifiers, beside convex training, GROOT and the floor.

python -m benchmarks.training --groot /path/to/groot-env/bin/python
"""

import argparse
import atexit
import json
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import advrisk as ar
from advrisk.estimators import ConstantModelWarning
from advrisk.estimators.descent.cuts import best_single_feature, constant_model
from advrisk.models import TreeEnsemble
from advrisk.models.margins import is_right
from advrisk.problem import make_problem
from benchmarks.harness import print_header, print_row
from benchmarks.tables import load
from benchmarks.training_cases import CASES, RADII, folds

LINEAR = partial(ar.RobustLinearClassifier, norm="inf")
ESTIMATORS = {
    "logistic": partial(LINEAR, loss="logistic"),
    "hinge": partial(LINEAR, loss="hinge"),
    "rho-margin": partial(LINEAR, loss="rho-margin"),
    "linear": LINEAR,
    "tree": ar.RobustTreeClassifier,
    "logistic boosting": partial(ar.RobustBoostingClassifier, loss="logistic"),
    "boosting": ar.RobustBoostingClassifier,
}
SIMPLE = {"constant": constant_model, "one feature": best_single_feature}
GROOT_DEPTHS = {"groot tree": (1, 2, 3, 4, 6, 8, 12), "groot forest": (4, 8, 12)}
TABLES = (
    ("constant", "one feature", "logistic", "hinge", "rho-margin", "linear"),
    ("groot tree", "groot forest", "tree", "logistic boosting", "boosting", "floor"),
)


class Groot:
    """GROOT in its own interpreter, which is started on first use."""

    def __init__(self, python):
        self.python, self.process = python, None

    def fit(self, X, y, **job):
        if self.process is None:
            command = [self.python, Path(__file__).with_name("training_groot.py")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen(command, text=True, **pipes)
            atexit.register(self.process.communicate)  # ends its input, and waits for it
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/rows.npz", X=X, y=y)
            job["path"] = f"{folder}/rows.npz"
            print(json.dumps(job), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())


def groot_model(nested_trees, n_features):
    def flatten(node, nodes):
        at = len(nodes)
        nodes.append((-1, 0.0, -1, -1, node))
        if isinstance(node, list):
            nodes[at] = (*node[:2], flatten(node[2], nodes), flatten(node[3], nodes), 0.0)
        return at

    trees = [[] for _ in nested_trees]
    for root, nodes in zip(nested_trees, trees, strict=True):
        flatten(root, nodes)
    return TreeEnsemble.from_trees([list(zip(*nodes, strict=True)) for nodes in trees], n_features)


class Runner:
    """Fits and scores each method on each fold once, and keeps the results in `cache`."""

    def __init__(self, groot, cache):
        self.groot, self.cache = Groot(groot), Path(cache)
        self.cache.mkdir(parents=True, exist_ok=True)

    def cached(self, name, compute):
        path = self.cache / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    def results(self, case, method):
        """For each fold: test error, rows left unknown, training error and seconds."""
        X, y = load(case.table)
        found = []
        for fold, rows in enumerate(folds(X, y)):
            name = f"{case} fold {fold} {method}"
            score = partial(self._score, name, method, case.eps, X, y, rows)
            found.append(self.cached(f"{name} scored", score))
        return np.array(found, float)

    def _score(self, name, method, eps, X, y, rows):
        train, test = (make_problem(X[part], y[part], eps=eps, norm="inf") for part in rows)
        if method == "floor":
            return ar.optimal_risk(test.X, test.y, eps=eps, norm="inf").risk, 0, None, None
        started = time.process_time()
        if method.startswith("groot"):
            job = {"eps": eps, "depth": int(method.split()[2]), "forest": "forest" in method}
            fitted = self.cached(name, partial(self.groot.fit, train.X, train.y, **job))
            model, seconds = groot_model(fitted["trees"], X.shape[1]), fitted["seconds"]
        else:
            simple = SIMPLE.get(method)
            model = simple(train) if simple else ESTIMATORS[method](eps).fit(train.X, train.y)
            seconds = time.process_time() - started
        bounds = model.margin_bounds(test)
        robust, unbroken = is_right(bounds.lower, test.y), is_right(bounds.upper, test.y)
        training_error = None
        if method in TABLES[0]:
            training_error = train.share(~is_right(model.margin_bounds(train).lower, train.y))
        return test.share(~robust), int((unbroken & ~robust).sum()), training_error, seconds

    def by_depth(self, case, method):
        return [self.results(case, f"{method} {depth}") for depth in GROOT_DEPTHS[method]]

    def best(self, case, method):
        """GROOT gets whichever depth turns out best on this case's test rows."""
        if method not in GROOT_DEPTHS:
            return self.results(case, method)
        return min(self.by_depth(case, method), key=lambda found: found[:, 0].mean())


def print_errors(runner, methods):
    errors = np.array([[100 * runner.best(c, m)[:, 0].mean() for m in methods] for c in CASES])
    print_header("Table, eps", *methods)
    groups = np.array([case.group for case in CASES])
    for group in RADII:
        for at in np.flatnonzero(groups == group):
            print_row(str(CASES[at]), *(f"{error:.1f}" for error in errors[at]))
        print_row(f"**Mean: {group}**", *(f"**{e:.2f}**" for e in errors[groups == group].mean(0)))
    print_row("**Mean: all**", *(f"**{error:.2f}**" for error in errors.mean(axis=0)))


def print_summary(runner):
    methods = [method for table in TABLES for method in table if method != "floor"]
    print_header("Method", "Median fit, CPU s", "Longest fit, CPU s", "Test rows left unknown")
    for method in methods:
        found = [runner.best(case, method) for case in CASES]
        seconds = [float(each[:, 3].mean()) for each in found]
        unknown = sum(each[:, 1].sum() for each in found)
        print_row(method, float(np.median(seconds)), max(seconds), int(unknown))
    print()
    for method, depths in GROOT_DEPTHS.items():
        errors = [[found[:, 0].mean() for found in runner.by_depth(case, method)] for case in CASES]
        means = 100 * np.mean(errors, axis=0)
        print(f"{method} at one depth for all cases: {means.min():.2f} ({depths[means.argmin()]})")
    above = np.concatenate(
        [runner.best(c, "linear")[:, 2] > runner.best(c, "one feature")[:, 2] for c in CASES]
    )
    print(f"Linear training error above the best feature's: {above.sum()} of {len(above)} fits")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groot", required=True, help="a Python that has groot-trees")
    parser.add_argument("--cache", help="a folder that keeps results, so that a run can resume")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConstantModelWarning)
    for make in ESTIMATORS.values():  # compiles, so that no fit is charged for it
        make(0.1).fit(np.arange(40.0)[:, None], np.arange(40) // 20)
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(options.groot, options.cache or scratch)
        for methods in TABLES:
            print_errors(runner, methods)
        print_summary(runner)


if __name__ == "__main__":
    main()
