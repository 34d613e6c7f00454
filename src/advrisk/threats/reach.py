"""A threat resolved against data: how far the rows of each class can move, as arrays."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from advrisk.runtime.arrays import Array

MAX_ALLOWANCE = 0.5e-4
"""The most that rounding adds to one row's budget, as a share of it: 1e-4 for a pair."""

MAX_BUDGET = 1e305
"""Past any distance that data may hold, yet safe to add up."""


@dataclass(frozen=True, eq=False)
class Reach:
    """A row of class `k` may move by `delta` where `gauge(k, delta) <= 1`.

    `down` and `up`, of shape (classes, columns), are how far one column alone may fall or rise.
    For `p = inf` they span a box. For finite `p` they are equal, they are the semi-axes of an l-p
    ball, and the classes' balls differ in size only. A column with 0 in both is locked.
    """

    p: float
    down: Array
    up: Array

    @property
    def is_box(self) -> bool:
        return self.p == math.inf

    @property
    def dual_p(self) -> float:
        """The exponent of the dual norm."""
        return math.inf if self.p == 1 else 1.0 if self.is_box else self.p / (self.p - 1)

    def scaled(self, factor: float | Array) -> Self:
        """The same shapes, `factor` times as large."""
        return replace(self, down=self.down * factor, up=self.up * factor)

    def with_allowance(self, rounding: Array) -> Self:
        """The tie rule: widen each set by the `rounding` of each column's stored values."""

        def widened(budget: Array) -> Array:
            with np.errstate(over="ignore"):
                share = np.divide(rounding, budget, out=np.zeros_like(budget), where=budget > 0)
            share = np.minimum(share, MAX_ALLOWANCE)
            if not self.is_box:
                share = lp_norm(share, self.p)[:, None]
            arithmetic = (4 if self.is_box else 8 * (4 + budget.shape[1])) * np.finfo(float).eps
            return np.asarray(
                np.minimum(budget, MAX_BUDGET) * (1 + np.minimum(share + arithmetic, MAX_ALLOWANCE))
            )

        return replace(self, down=widened(self.down), up=widened(self.up))

    def gauge(self, codes: Array | int | slice, delta: Array) -> Array:
        """The share of its class's budget that each move uses; infinite if it breaks a lock."""
        budget = np.where(delta < 0, self.down[codes], self.up[codes])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return lp_norm(np.where(delta == 0, 0.0, np.abs(delta) / budget), self.p)

    def meeting_point(self, code: Array, points: Array, other_code: Array, others: Array) -> Array:
        """For each conflicting pair of rows, a point between them that both can reach."""
        start, end = points.astype(float), others.astype(float)
        rising = end > start
        mine = np.where(rising, self.up[code], self.down[code])
        theirs = np.where(rising, self.down[other_code], self.up[other_code])
        share = np.divide(mine, mine + theirs, out=np.zeros_like(mine), where=mine > 0)
        return np.where(theirs == 0, end, start + share * (end - start))


def lp_norm(values: Array, p: float) -> Array:
    """The l-p norm along the last axis, without overflow."""
    sizes = np.abs(values)
    largest = sizes.max(axis=-1, initial=0.0)
    if p == math.inf:
        return np.asarray(largest)
    unit = np.where((largest > 0) & np.isfinite(largest), largest, 1.0)
    return np.asarray(unit * ((sizes / unit[..., None]) ** p).sum(axis=-1) ** (1 / p))
