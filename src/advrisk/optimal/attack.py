"""The optimal attack of Theorems 1 and 2."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advrisk.certificate import LevelProof
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, row_chunks


@dataclass(frozen=True, eq=False, repr=False)
class Attack:
    """The attacked sample P* = P0* + P1*, which maximises the dual objective of every loss.

    Rows split their weight among points that they share with rows of the other class. A row
    without conflicts stays where it is. `negative, positive = attack` gives P0* and P1*.

    Attributes:
        source: The position of the row that each point comes from.
        partner: The row that it meets there, or -1.
        weights: Each point's weight; those of P* sum to 1.
        eta: The positive class's share of the weight at each point.
    """

    problem: Problem
    source: Array
    partner: Array
    weights: Array
    eta: Array

    @cached_property
    def values(self) -> Array:
        """The points' numeric columns, of shape (points, columns), in float64."""
        return meeting_points(self.problem, self.source, self.partner)

    @property
    def points(self) -> Any:
        """The points, in the form of X."""
        return self.problem.features.like_source(self.values, self.source)

    @property
    def y(self) -> Array:
        """Each point's class, as 0 or 1."""
        return np.asarray(self.problem.y[self.source])

    @property
    def labels(self) -> Array:
        """Each point's class, in the user's labels."""
        return np.asarray(self.problem.classes[self.y])

    def __iter__(self) -> Iterator["Attack"]:
        for code in (0, 1):
            parts = (self.source, self.partner, self.weights, self.eta)
            yield Attack(self.problem, *(part[self.y == code] for part in parts))

    def __repr__(self) -> str:
        moved = self.weights[self.partner >= 0].sum()
        return (
            f"Attack: {len(self.source):,} points; {moved:.2%} of the weight meets the other class"
        )


def optimal_attack(problem: Problem, levels: LevelProof) -> Attack:
    moving = levels.pairs.ravel()
    sent = np.repeat(levels.sent, 2)
    totals = np.bincount(moving, sent, problem.n_rows)
    staying = np.flatnonzero((totals == 0) & (problem.units > 0))
    source = np.concatenate([moving, staying])
    partner = np.concatenate([levels.pairs[:, ::-1].ravel(), np.full(len(staying), -1)])
    shares = np.concatenate([sent / totals[moving], np.ones(len(staying))])
    return Attack(problem, source, partner, problem.weights[source] * shares, levels.eta[source])


def meeting_points(problem: Problem, rows: Array, partners: Array) -> Array:
    """Where each row meets its partner, the same bits from either end; itself if that is -1."""
    partners = np.where(partners < 0, rows, partners)
    first, second = np.minimum(rows, partners), np.maximum(rows, partners)
    points, X, y = np.empty((len(rows), problem.X.shape[1])), problem.X, problem.y
    for chunk in row_chunks(len(rows), X.shape[1], 1 << 16):
        a, b = first[chunk], second[chunk]
        points[chunk] = problem.reach.meeting_point(y[a], X[a], y[b], X[b])
    return points
