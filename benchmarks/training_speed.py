"""Fit times on diamonds (53,940 rows), beside GROOT's, and at ten times the size.

python -m benchmarks.training_speed --groot /path/to/groot-env/bin/python
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import advrisk as ar
from advrisk.runtime.threads import cores
from benchmarks.harness import best_time, print_header, print_row
from benchmarks.tables import load
from benchmarks.training import ESTIMATORS, Groot

FIXED = {
    "tree, depth 4": partial(ar.RobustTreeClassifier, max_depth=4, split_cost=1),
    "tree, depth 8": partial(ar.RobustTreeClassifier, max_depth=8, split_cost=1),
    "boosting, 100 rounds of depth 4": partial(
        ar.RobustBoostingClassifier, max_depth=4, n_estimators=100
    ),
}
PEERS = [(4, False), (8, False), (4, True)]
DEFAULTS = {
    "linear": partial(ar.RobustLinearClassifier, norm="inf"),
    "tree": ar.RobustTreeClassifier,
    "boosting": ar.RobustBoostingClassifier,
}


def seconds_to_fit(make, eps, X, y, repeats=3):
    make(eps).fit(np.arange(40.0)[:, None], np.arange(40) // 20)  # loads the kernels
    return best_time(lambda: make(eps).fit(X, y), repeats, budget=2)[0]


def against_groot(options):
    groot, (X, y) = Groot(options.groot), load("diamonds")
    print_header("Model", "eps", "advrisk, s", "GROOT, s", "Ratio")
    for eps in 0.02, 0.005:
        for (name, make), (depth, forest) in zip(FIXED.items(), PEERS, strict=True):
            job = {"eps": eps, "depth": depth, "forest": forest}
            # The forest gets the better of one process and one for each core.
            theirs = min(
                groot.fit(X, y, n_jobs=n_jobs, **job)["seconds"]
                for n_jobs in (None, cores(), cores())
            )
            ours = seconds_to_fit(make, eps, X, y)
            print_row(name, eps, ours, theirs, theirs / ours)


def every_method(options):
    groot, tables = Groot(options.groot), (load("diabetes"), load("wine"))
    print_header("Seconds at eps 0.01", "diabetes, 768 rows", "wine, 6,497 rows")
    for name, make in ESTIMATORS.items():
        print_row(name, *(seconds_to_fit(make, 0.01, *table, repeats=1) for table in tables))
    for name, forest in ("groot tree, depth 8", False), ("groot forest, depth 8", True):
        job = {"eps": 0.01, "depth": 8, "forest": forest}
        print_row(name, *(groot.fit(*table, **job)["seconds"] for table in tables))


def sizes(options):
    X, y = load("diamonds")
    noise = np.random.default_rng(0).normal(0, 0.001, (10 * len(X), X.shape[1]))
    tables = (X[::54], y[::54]), (X, y), (X.repeat(10, axis=0) + noise, y.repeat(10))
    print_header("Seconds at eps 0.005", *(f"{len(rows):,} rows" for rows, _ in tables))
    for name, make in (
        FIXED | {f"{name}, default": make for name, make in DEFAULTS.items()}
    ).items():
        print_row(name, *(seconds_to_fit(make, 0.005, *table, repeats=1) for table in tables))


def command(options):
    X, y = load("diamonds")
    print_header("advrisk train, eps 0.005", "First run, s", "Later runs, s")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/rows.npz", X=X, y=y)
        for model in DEFAULTS:
            arguments = [sys.executable, "-m", "advrisk", "train", f"{folder}/rows.npz"]
            arguments += ["--eps", "0.005", "--norm", "inf", "--model", model, "-o", f"{folder}/m"]
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{model}"}
            run = partial(
                subprocess.run, arguments, env=environment, check=True, capture_output=True
            )
            print_row(model, best_time(run, 1)[0], best_time(run, 1)[0])


def main():
    parts = {part.__name__: part for part in (against_groot, every_method, sizes, command)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groot", required=True, help="a Python that has groot-trees")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
