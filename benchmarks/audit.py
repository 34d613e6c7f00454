"""Whole audits of tree ensembles against Veritas: `python -m benchmarks.audit [PART ...]`.

PART is `tables`, `trees`, `rows`, `wide` or `command`; by default all.
"""

import contextlib
import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import advrisk as ar
from advrisk.runtime.threads import cores
from benchmarks.harness import best_time, geometric_mean, print_header, print_row
from benchmarks.tables import load

ROW_SECONDS = 0.5
"""What Veritas may spend on one row. An audit has its default of 60 s for all of them."""

# A radius at which the models lose a good share of the rows, but not all.
TABLES = {"wine": 0.01, "spam": 0.03, "diamonds": 0.005, "cells": 0.02, "churn": 0.05}


def fitted(library, X, y, n_trees=100):
    options = {"n_estimators": n_trees, "max_depth": 6, "random_state": 0}
    if library == "XGBoost":
        from xgboost import XGBClassifier

        return XGBClassifier(learning_rate=0.1, n_jobs=1, **options).fit(X, y)
    if library == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(num_leaves=64, n_jobs=1, verbose=-1, **options).fit(X, y)
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(**options).fit(X, y)


def veritas_trees(model):
    """The trees that Veritas maximises to break a row of class 0, and of class 1."""
    import veritas

    with contextlib.redirect_stdout(io.StringIO()):
        trees = veritas.get_addtree(model)
    return trees, trees.negate_leaf_values()


def veritas_statuses(trees, X, y, eps):
    """Decide each row. Pruning first, and a wide focal list, were the fastest settings tried."""
    import veritas

    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = 0.0
    config.stop_when_num_solutions_exceeds = 1
    config.max_focal_size, config.focal_eps = 1000, 0.01
    statuses = np.full(len(y), "broken", "U7")
    scores = trees[0].eval(X)[:, 0]
    for row in np.flatnonzero((scores > 0) == y):
        box = [veritas.Interval(value - eps, value + eps) for value in X[row].tolist()]
        search = config.get_search(trees[y[row]].prune(box), box)
        reason = search.step_for(ROW_SECONDS, 100)
        if not search.num_solutions():
            statuses[row] = "robust" if reason == veritas.StopReason.NO_MORE_OPEN else "unknown"
    return statuses


_shared = {}


def _veritas_part(part):
    trees, X, y, eps, parts = _shared["job"]
    return veritas_statuses(trees, X[part::parts], y[part::parts], eps)


def veritas_on_all_cores(trees, X, y, eps):
    """Veritas has no threads, so its rows are shared among forked processes."""
    parts = 8 * cores()
    _shared["job"] = trees, X, y, eps, parts
    statuses = np.empty(len(y), "U7")
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("fork")) as pool:
        for part, found in enumerate(pool.map(_veritas_part, range(parts))):
            statuses[part::parts] = found
    return statuses


def case(table, library, n_trees=100, n_rows=1000):
    """A model fitted on up to 10,000 rows, and other rows to audit, with noise if repeated."""
    X, y = load(table)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(y))
    n_held = min(n_rows, max(1000, len(y) - 10_000))
    train, held = order[n_held:][:10_000], np.resize(order[:n_held], n_rows)
    noise = rng.normal(0, 0.002, X[held].shape) * (np.arange(n_rows) >= n_held)[:, None]
    return fitted(library, X[train], y[train], n_trees), X[held] + noise, y[held]


def compare(table, library, eps, **sizes):
    model, X, y = case(table, library, **sizes)
    eps *= 1.0001  # off the grid of the data, where the two tools' tie rules differ
    ar.audit(model, X[:50], y[:50], eps=eps, norm="inf")
    ours, report = best_time(partial(ar.audit, model, X, y, eps=eps, norm="inf"), 5, 2)
    floor, _ = best_time(partial(ar.optimal_risk, X, y, eps=eps, norm="inf"), 3, 1)
    converting, trees = best_time(partial(veritas_trees, model), 1)
    serial, statuses = best_time(partial(veritas_statuses, trees, X, y, eps), 3, 1)
    parallel, _ = best_time(partial(veritas_on_all_cores, trees, X, y, eps), 3, 1)
    decided = (statuses != "unknown") & (report.status != "unknown")
    print_row(
        *(table, library, f"{eps:.3g}", f"{report.lower:.1%}", ours, floor),
        *(converting, serial, parallel),
        f"{serial / ours:.1f}x",
        f"{(converting + min(serial, parallel)) / ours:.1f}x",
        f"{report.counts['unknown']} / {(statuses == 'unknown').sum()}",
        int((statuses != report.status)[decided].sum()),
    )
    return serial / ours


def start(title):
    print(f"\n{title}")
    print_header(
        *("table", "model", "eps", "robust error", "audit (s)", "floor in it (s)"),
        *("Veritas: import (s)", "search (s)", "on all cores (s)"),
        *("against search", "against import and all cores"),
        *("unknown: ours / Veritas", "rows that differ"),
    )


def tables():
    start("100 trees of depth 6, 1,000 rows")
    ratios = [
        compare(table, library, eps)
        for table, eps in TABLES.items()
        for library in ("XGBoost", "LightGBM", "forest")
    ]
    print(
        f"\nAgainst the search alone: least {min(ratios):.1f}x, mean {geometric_mean(ratios):.1f}x"
    )


def trees():
    start("1,000 trees of depth 6, 1,000 rows")
    for table in ("wine", "spam", "diamonds"):
        compare(table, "XGBoost", TABLES[table], n_trees=1000)


def rows():
    start("100 trees of depth 6, 100,000 rows")
    compare("diamonds", "XGBoost", TABLES["diamonds"], n_rows=100_000)


def wide():
    start("Many columns, 100 rows: 1,000 trees on cells, and 100 on images")
    compare("cells", "XGBoost", TABLES["cells"], n_trees=1000, n_rows=100)
    compare("fashion_2v4", "forest", 0.05, n_rows=100)


def command():
    model, X, y = case("wine", "XGBoost")
    print_header("command on wine, XGBoost, 1,000 rows", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(Path(folder, "model.ubj"))
        np.savez(Path(folder, "data.npz"), X=X, y=y)
        words = ["advrisk", "audit", "model.ubj", "data.npz", "--eps", "0.01", "--norm", "inf"]
        run = partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
        empty = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
        print_row("first ever, compiling the kernels", best_time(partial(run, env=empty), 1)[0])
        print_row("later", best_time(partial(run, env=empty))[0])


def main():
    parts = {part.__name__: part for part in (tables, trees, rows, wide, command)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
