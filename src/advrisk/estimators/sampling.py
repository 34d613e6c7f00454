"""The rows that a learner sees, and their folds.

Neither depends on the order of the data, or on whether a row is repeated or carries a weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import ndtr, ndtri

from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import thread_imap

Model = TypeVar("Model")

ENOUGH_HELD_OUT = 6000
"""Validation stops adding folds once it has held out this many rows."""

HEAVY = 1 / 30
"""A point with this share of the weight is in every fold, since none could stand in for it."""

JITTER = 0.2
"""How far a smoothed copy strays from its row, in normal scores."""


class Fold(NamedTuple):
    """Each row's weight in fitting and in scoring."""

    train: Array
    held_out: Array


def distinct_rows(problem: Problem, rng: np.random.RandomState) -> Problem:
    """The rows that have weight, merged where equal and shuffled. Equal points stay adjacent."""
    kept = np.flatnonzero(problem.units)
    values = np.asarray(problem.X[kept], float, order="C")
    low, high = problem.features.low, problem.features.high
    if len(kept) < problem.n_rows:
        low, high = values.min(axis=0), values.max(axis=0)
    # A random projection sorts equal rows together. BLAS would round them differently.
    direction = rng.uniform(1, 2, len(low)) / np.where(high > low, high - low, 1)
    keys = np.concatenate(
        [((values[rows] - low) * direction).sum(axis=1) for rows in row_chunks(*values.shape)]
    )
    order = np.argsort(keys)
    point = np.cumsum(_starts(values[order])) - 1
    place = 2 * rng.permutation(point[-1] + 1)[point] + problem.y[kept[order]]
    shuffled = np.argsort(place)
    order, firsts = order[shuffled], np.flatnonzero(_starts(place[shuffled, None]))
    units = np.add.reduceat(problem.units[kept[order]], firsts)
    units //= np.gcd.reduce(units)
    return replace(
        problem,
        features=replace(problem.features, values=values[order[firsts]], low=low, high=high),
        y=problem.y[kept[order[firsts]]],
        weights=units / units.sum(),
        units=units,
    )


def make_folds(sample: Problem, n_folds: int = 5) -> list[Fold]:
    """Stratified folds of `distinct_rows`, fewer of them on large data."""
    starts = _starts(sample.X)
    point = np.cumsum(starts) - 1
    fold = np.empty(point[-1] + 1, int)
    fold[np.argsort(sample.y[starts], kind="stable")] = np.arange(len(fold)) % n_folds
    heavy = (np.bincount(point, sample.weights) >= HEAVY)[point]
    # The rarer class decides how much a fold can tell.
    informative = 4 * np.bincount(sample.y).min()
    wanted = np.ceil(n_folds * ENOUGH_HELD_OUT / min(sample.n_rows, informative))
    return [
        Fold(
            sample.weights * (heavy | (fold[point] != k)),
            sample.weights * np.where(heavy, 1 / n_folds, fold[point] == k),
        )
        for k in range(int(np.clip(wanted, 2, n_folds)))
    ]


def validate(
    fit: Callable[[Array], Sequence[Model]],
    lost_weight: Callable[[Model, Array], float | Array],
    folds: list[Fold],
) -> Array:
    """The held-out error of each model that `fit(weights)` returns, fitted in parallel."""
    lost = []
    with progress("Validating", len(folds)) as advance:
        for fold, models in zip(folds, thread_imap(fit, [f.train for f in folds]), strict=True):
            lost.append([float(lost_weight(model, fold.held_out)) for model in models])
            advance(1)
    errors = np.sum(lost, axis=0) / sum(fold.held_out.sum() for fold in folds)
    return np.asarray(errors.round(12))  # so that equal errors are equal


def noise(error: float, sample: Problem) -> float:
    """Roughly the standard error of a held-out error."""
    return float(np.sqrt(error * (1 - error) * max(row_weight(sample), 0.5 / ENOUGH_HELD_OUT)))


def reweighted(sample: Problem, weights: Array, most: int | None = None) -> Problem:
    """The rows with weight, negatives first. With `most`, only so many stand for each class."""
    members = [np.flatnonzero((sample.y == k) & (weights > 0)) for k in (0, 1)]
    shares = [weights[r[:most]] * weights[r].sum() / weights[r[:most]].sum() for r in members]
    rows = np.concatenate([rows[:most] for rows in members])
    return _with_rows(sample, sample.X[rows], rows, np.concatenate(shares))


def smoothed(sample: Problem, copies: int, rng: np.random.RandomState) -> Problem:
    """Each row, followed by copies whose values are swapped for others of nearby rank.

    On few rows, thresholds hug the boxes that happened to be drawn. The copies blur those edges,
    and keep each column's distribution, so a column of whole numbers stays one.
    """
    n_rows, n_columns = sample.X.shape
    order = np.argsort(sample.X, axis=0, kind="stable")
    normal_scores = ndtri((np.argsort(order, axis=0) + 0.5) / n_rows)
    noise = JITTER * rng.standard_normal((n_rows, copies, n_columns))
    ranks = n_rows * ndtr((normal_scores[:, None] + noise) / np.hypot(1, JITTER))
    by_rank = np.take_along_axis(sample.X, order, axis=0)
    values = by_rank[np.minimum(ranks.astype(int), n_rows - 1), np.arange(n_columns)]
    values[:, 0] = sample.X
    rows = np.arange(n_rows).repeat(copies)
    return _with_rows(sample, values.reshape(-1, n_columns), rows, sample.weights[rows] / copies)


def row_weight(sample: Problem) -> float:
    """The unit of penalties: each class's mean row weight, averaged by weight. At most 1%."""
    return min(float((sample.class_weights**2 / np.bincount(sample.y)).sum()), 0.01)


def _with_rows(sample: Problem, values: Array, rows: Array, weights: Array) -> Problem:
    features = replace(sample.features, values=values)
    return replace(
        sample, features=features, y=sample.y[rows], weights=weights, units=sample.units[rows]
    )


def _starts(rows: Array) -> Array:
    return np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)])
