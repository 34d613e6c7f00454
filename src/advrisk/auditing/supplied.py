"""Adversarial examples made elsewhere, checked against the threat."""

from typing import Any

import numpy as np

from advrisk.models.margins import pull_inside
from advrisk.problem import Problem, read_features
from advrisk.problem.containers import is_instance, row_name
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats.reach import MAX_ALLOWANCE


def read_examples(examples: Any, problem: Problem) -> Array:
    """One reachable point for each row of X. Only their own dtype's rounding is forgiven."""
    features, rows = problem.features, np.arange(problem.n_rows)
    try:
        given = read_features(examples, features.columns)
    except InputError as error:
        raise InputError(f"adversarial must be shaped like X, but as such: {error}") from error
    if given.values.shape != problem.X.shape:
        raise InputError(
            f"adversarial must hold one example for each row of X, so numbers of shape "
            f"{problem.X.shape}, not {given.values.shape}."
        )
    if is_instance(examples, "pandas", "DataFrame") and features.index is not None:
        shuffled = not given.index.equals(features.index) and given.index.isin(features.index).all()
        if shuffled and given.index.is_unique and features.index.is_unique:
            given = read_features(examples.loc[features.index], features.columns)
    for name, text in given.text.items():
        own = features.text[name]
        for row in np.flatnonzero(text.levels[text.codes] != own.levels[own.codes])[:1]:
            raise InputError(
                f"The adversarial example for {row_name(features.index, int(row))} changes the "
                f"text column {name!r}, which is locked."
            )
    values = given.values.astype(float)
    points = pull_inside(problem, rows, values)
    # An attack's own projection onto a ball rounds by about as much as the tie rule allows.
    noise = given.rounding + MAX_ALLOWANCE * np.abs(values - problem.X) * given.precision.any()
    outside = np.flatnonzero((np.abs(points - values) > noise).any(axis=1))
    for row in outside[:1]:
        used = problem.reach.gauge(problem.y[row], values[row] - problem.X[row])
        how = f"uses {used:.6g} times its budget" if used > 1 else "leaves the bounds"
        raise InputError(
            f"{len(outside):,} of the adversarial examples lie outside the threat "
            f"({problem.threat}): the one for {row_name(features.index, int(row))} "
            f"{'changes a locked column' if np.isinf(used) else how}."
        )
    return points
