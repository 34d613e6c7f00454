"""Text columns as locked columns of 0 and 1, and budgets fixed to the training data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from advrisk.problem import Features, Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats import Ball, Box, Threat

MAX_LEVELS = 100

Levels = Mapping[str, list[str]]
"""For each text column, the values that get an indicator."""


def common_levels(problem: Problem) -> Levels:
    """The heaviest values of each text column, in alphabetical order."""
    levels = {}
    for name, column in problem.features.text.items():
        weights = np.bincount(column.codes, problem.weights, len(column.levels)).round(15)
        heaviest = np.lexsort((column.levels, -weights))[:MAX_LEVELS]
        levels[name] = sorted(set(column.levels[heaviest[weights[heaviest] > 0]].tolist()))
    return levels


def encode(features: Features, levels: Levels) -> Features:
    """The numeric columns and then the indicators. A value that has none sets none."""
    for name in sorted(features.text.keys() ^ levels.keys()):
        then, now = ("text", "numbers") if name in levels else ("numbers", "text")
        if features.columns is None:
            raise InputError(f"Column {name!r} held text in training, so X must be a data frame.")
        raise InputError(f"Column {name!r} held {then} in training, but holds {now} now.")
    if not levels:
        return features
    indicators = [
        (features.text[name].levels[:, None] == np.array(known))[features.text[name].codes]
        for name, known in levels.items()
    ]
    values = np.hstack([features.values, *indicators], dtype=float)
    added = (0, values.shape[1] - len(features.low))
    low, high = np.pad(features.low, added), np.pad(features.high, added, constant_values=1)
    return Features(values, low, high, np.pad(features.precision, added), values.shape[1:], values)


def encode_problem(problem: Problem, levels: Levels) -> Problem:
    """The same problem on encoded columns, of which the indicators cannot move."""
    features = encode(problem.features, levels)
    added = (0, len(features.low) - problem.X.shape[1])
    reach, bounds = problem.stated_reach, problem.bounds
    down, up = (np.pad(budget, ((0, 0), added)) for budget in (reach.down, reach.up))
    if bounds is not None:
        bounds = np.pad(bounds[0], added), np.pad(bounds[1], added, constant_values=1)
    reach = replace(reach, down=down, up=up)
    return replace(problem, features=features, stated_reach=reach, bounds=bounds)


def with_ranges(threat: Threat, ranges: Array, names: list[str] | None) -> Threat:
    """The threat with `scale="minmax"` replaced by these ranges of the numeric columns."""
    scale = ranges if names is None else dict(zip(names, ranges, strict=True))

    def fixed(shape: Ball | Box) -> Ball | Box:
        return replace(shape, scale=scale) if shape.scale == "minmax" else shape  # type: ignore[arg-type]

    if isinstance(threat, Ball | Box):
        return fixed(threat)
    return {label: fixed(shape) for label, shape in threat.items()}
