"""All that an audit knows of a model: two-sided bounds on each row's worst margin."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from advrisk.problem import Problem
from advrisk.runtime.arrays import Array

TIE = float(np.finfo(float).tiny)
"""The margin that stands for a tie which the row's own class wins."""


@dataclass(frozen=True, eq=False)
class MarginBounds:
    """For each row, bounds on the least margin over its reachable set.

    A margin is the score times -1 or +1, or with many classes the row's own score less the best
    other. A side that is not proved is infinite, so a failed attack never counts as proof.

    Attributes:
        lower: Proved for every reachable point.
        upper: The margin at `points`.
        points: The worst reachable point found for each row, of shape (rows, numeric columns).
    """

    lower: Array
    upper: Array
    points: Array


@runtime_checkable
class Bounded(Protocol):
    """A model that bounds its own worst margins."""

    def margin_bounds(self, problem: Problem) -> MarginBounds: ...


def margins_of(scores: Array, y: Array) -> Array:
    """Each row's margin, from scores of shape (rows,) or (rows, classes)."""
    if scores.ndim == 1:
        return np.asarray((2.0 * y - 1.0) * scores)
    own = np.arange(scores.shape[1]) == y[:, None]
    return np.asarray(scores[own] - np.where(own, -np.inf, scores).max(axis=1))


def is_right(margins: Array, y: Array) -> Array:
    """Whether a margin shows a right prediction. A margin of 0 goes to the first class."""
    return np.asarray((margins > 0) | ((margins == 0) & (y == 0)))


def pull_inside(problem: Problem, rows: Array | slice, points: Array) -> Array:
    """Move points that rounding or a search left outside their row's reach back into it."""
    rows = np.arange(problem.n_rows)[rows]
    points = np.clip(points, *problem.box(rows))
    outside, shrink = np.arange(0 if problem.reach.is_box else len(rows)), 2.0**-52
    while len(outside):
        origin = problem.X[rows[outside]].astype(float)
        move = points[outside] - origin
        used = problem.reach.gauge(problem.y[rows[outside]], move)
        over = used > 1
        outside, origin, move, used = outside[over], origin[over], move[over], used[over]
        points[outside] = origin + move * ((1 - shrink) / used[:, None])
        shrink = min(1.0, 16 * shrink)
    return points
