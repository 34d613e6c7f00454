"""Any loss as a table of line segments, which compiled code can read."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from advrisk.losses import Logistic, Loss
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.runtime.jit import helper, kernel

HALF = 2048
"""Segments on each side of 0. They are evenly spaced in `t / (1 + |t|)`."""

FARTHEST = 40.0
"""Past this margin the table is a straight line, so that an exponential cannot overflow."""


@dataclass(frozen=True, eq=False)
class LossTable:
    """`phi(width * t)`, shifted and scaled to be 1 at 0, 1/2 at 1, and 0 in the limit.

    So one set of starting points and step sizes serves `RhoMargin(0.01)` and `RhoMargin(100)`.
    On segment `k` the value is `lines[k, 0] + lines[k, 1] * t`, and `falls[k]` is twice its
    drop from `t - 1/2` to `t + 1/2`.
    """

    lines: Array
    falls: Array
    width: float
    convex: bool

    @classmethod
    def of(cls, loss: Loss) -> Self:
        height = loss.at_zero - loss.limit
        trials = np.geomspace(1e-9, 1e9, 4001)
        halved = loss(trials) - loss.limit <= height / 2
        if not (height > 0 and halved.any()):
            raise InputError(f"The loss {loss} does not fall as the margin rises from 0.")
        width = float(trials[halved.argmax()])
        even = np.arange(1 - HALF, HALF) / HALF
        knots = even / (1 - np.abs(even))
        knots = knots[np.abs(knots) <= FARTHEST]
        values = (loss(width * knots) - loss.limit) / height
        slopes = np.diff(values) / np.diff(knots)
        lines = np.column_stack([values[:-1] - slopes * knots[:-1], slopes])
        lines[-1] = values[-2], 0
        middles = width * (knots[:-1] + knots[1:]) / 2
        falls = 2 * (loss(middles - width / 2) - loss(middles + width / 2)) / height
        outer = (HALF - len(lines) // 2, HALF - len(lines) // 2 + 1)
        lines, falls = np.pad(lines, (outer, (0, 0)), "edge"), np.pad(falls, outer, "edge")
        return cls(lines, falls, width, loss.convex)

    def mean_and_pull(self, margins: Array, weights: Array) -> tuple[float, Array]:
        """The weighted loss, and how hard each row pulls: its weight times a secant's fall.

        Unlike the slope, the secant lets a row that is just past a kink of the loss pull.
        """
        return _mean_and_pull(self.lines, self.falls, margins, weights)


@cache
def logistic_table() -> LossTable:
    """The convex loss that gives the others their start."""
    return LossTable.of(Logistic())


@helper
def segment(margin: float) -> np.uint32:
    return np.uint32(HALF + HALF * margin / (1 + abs(margin)))


@kernel
def _mean_and_pull(
    lines: Array, falls: Array, margins: Array, weights: Array
) -> tuple[float, Array]:
    total, pull = 0.0, np.empty(len(margins))
    for i, margin in enumerate(margins):
        k = segment(margin)
        total += weights[i] * (lines[k, 0] + lines[k, 1] * margin)
        pull[i] = weights[i] * falls[k]
    return total, pull
