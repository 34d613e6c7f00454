"""What samples of a black-box loss prove: a breach of Assumption 1, or bounds on its gap."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from advrisk.runtime.arrays import Array

TOLERANCE = 1e-6
"""The width, as a share of phi(0), to which the gap is narrowed by default."""

MAX_SAMPLES = 1 << 21
_ULPS = 32
_OVERFLOW_FROM = 20.0
_SMALLEST_JUMP = 1e-6


@dataclass(frozen=True)
class GapBounds:
    """`low <= gap <= high`; `witness` is the margin that proves a positive `low`."""

    low: float
    high: float
    witness: float | None


class Samples:
    """A loss at margins `+-sizes` from 0 to infinity, with an allowance for its rounding errors.

    Far from 0 a formula may overflow to NaN or cancel to noise; such values prove nothing.
    """

    def __init__(self, phi: Callable[[Array], Array]):
        self.phi = phi
        coarse = np.geomspace(1e-300, 1e300, 2401)
        self.at_zero = float(phi(np.zeros(1))[0])
        change = np.fmax(abs(phi(coarse) - self.at_zero), abs(phi(-coarse) - self.at_zero))
        moved = change > abs(self.at_zero) / 4
        self.scale = float(coarse[moved.argmax()]) if moved.any() and self.at_zero else 1.0
        fine = np.geomspace(1e-3, 1e4, 2801) * min(self.scale, 1e300)
        self.sizes = np.unique(np.r_[0.0, coarse, fine, math.inf])
        self.right, self.wrong = phi(self.sizes), phi(-self.sizes)
        values = np.r_[self.right, self.wrong]
        with np.errstate(over="ignore"):
            single = np.array_equal(values, values.astype(np.float32), equal_nan=True)
        self.precision = _ULPS * float(np.finfo(np.float32 if single else float).eps)
        # A value at infinity counts as the limit only if the finite samples agree with it.
        if not 0 <= self.right[-1] <= self.enclose(self.sizes, self.right)[1].min():
            self.right[-1] = math.nan
        if self.wrong[-1] < self.enclose(self.sizes, self.wrong)[0].max():
            self.wrong[-1] = math.nan

    def noise(self, sizes: Array, values: Array) -> Array:
        """How far rounding may have moved each value, terms that grow with the margin included."""
        with np.errstate(over="ignore", invalid="ignore"):
            terms = abs(self.at_zero) * (1 + np.where(np.isinf(sizes), 0, abs(sizes)) / self.scale)
            return np.asarray(self.precision * (terms + np.where(np.isinf(values), 0, abs(values))))

    def enclose(self, sizes: Array, values: Array) -> tuple[Array, Array]:
        """The least and the greatest that each true value can be."""
        noise = self.noise(sizes, values)
        with np.errstate(invalid="ignore"):
            return np.fmax(values - noise, -math.inf), np.fmin(values + noise, math.inf)

    @property
    def limit(self) -> float:
        """The value at infinity; if that is unknown, the 0 of Assumption 1."""
        return float(np.nan_to_num(self.right[-1]))

    def violation(self) -> str | None:
        """How the samples refute Assumption 1, if they do."""
        t = np.r_[-self.sizes[-2:0:-1], self.sizes[:-1]]
        values = np.r_[self.wrong[-2:0:-1], self.right[:-1]]
        low, high = self.enclose(t, values)

        def plainest(breach: Array) -> float:
            return float(t[breach][np.argmin(abs(abs(t[breach]) - 1))])

        if (undefined := np.isnan(values) & (abs(t) < _OVERFLOW_FROM)).any():
            return f"it is not a number at the margin {plainest(undefined):.6g}"
        if not math.isfinite(self.at_zero):
            return "it is infinite at the margin 0"
        if (negative := high < 0).any():
            return f"it is negative at the margin {plainest(negative):.6g}"
        if (rising := low > np.minimum.accumulate(high)).any():
            return f"it rises on the way to the margin {plainest(rising):.6g}"
        jump = self._jump(t, values)
        return None if jump is None else f"it jumps at the margin {jump:.6g}"

    def concave_bend(self) -> float | None:
        """A margin at which the loss lies above a chord, if the samples show one."""
        t = np.r_[-self.sizes[-2:0:-1], self.sizes[:-1]]
        starts, ends = np.r_[t[:-8], t, t], np.r_[t[8:], -t, -t / 3]
        chords = sum(self.enclose(end, self.phi(end))[1] / 2 for end in (starts, ends))
        middles = (starts + ends) / 2
        values = self.phi(middles)
        above = middles[(self.enclose(middles, values)[0] > chords) & np.isfinite(values)]
        return float(above[abs(above).argmin()]) if len(above) else None

    def _jump(self, t: Array, values: Array) -> float | None:
        """Follow the steeper half of each cell until its ends are neighbouring floats."""
        cells = np.array([t[:-1], t[1:], values[:-1], values[1:]])
        cells = cells[:, np.isfinite(cells).all(axis=0)]
        for _ in range(54):
            start, end, before, after = cells
            least = _SMALLEST_JUMP * abs(before) + _SMALLEST_JUMP * abs(self.at_zero)
            least += self.noise(start, before) + (self.at_zero == 0) * _SMALLEST_JUMP
            start, end, before, after = cells[:, before - after > least]
            if not len(start):
                return None
            middle = (start + end) / 2
            value = self.phi(middle)
            first = before - value > value - after
            cells = np.where(first, [start, middle, before, value], [middle, end, value, after])
        return round(float(cells[0, 0]), 200) + 0.0

    def gap(self, tolerance: float) -> GapBounds:
        """Bound the gap by bisection, given Assumption 1.

        For t in [l, u], `phi(t) + phi(-t) >= phi(u) + phi(-l)`. Cells in which that leaves room
        for a deeper dip are halved, until none is left or the budget of samples is spent.
        """
        right_low, right_high = self.enclose(self.sizes, self.right)
        wrong_low, wrong_high = self.enclose(self.sizes, self.wrong)
        wrong_low = np.maximum.accumulate(wrong_low)
        right_low = np.maximum.accumulate(np.maximum(right_low, 0)[::-1])[::-1]
        sums = right_high + wrong_high
        # The nearest margin that does about as well as any makes the plainest witness.
        plainest = np.argmax(sums <= sums.min() + 1e-9 * max(2 * self.at_zero - sums.min(), 0))
        least, witness = float(sums[plainest]), float(self.sizes[plainest])

        # The cell that reaches infinity cannot be halved.
        proved = float(right_low[-1] + wrong_low[-2])
        cells = np.array([self.sizes[:-2], self.sizes[1:-1], wrong_low[:-2], right_low[1:-1]])
        slack, budget = 2 * tolerance * self.at_zero, MAX_SAMPLES
        while True:
            floors = cells[2] + cells[3]
            open_ = floors < least - slack
            # Halving cannot close a cell whose values are lost in rounding.
            open_ &= least - floors > 4 * self.noise(cells[0], cells[2])
            budget -= int(open_.sum())
            open_ &= budget >= 0
            proved = min(proved, float(floors.min(where=~open_, initial=math.inf)))
            if not open_.any():
                break
            start, end, wrong, right = cells[:, open_]
            middle = (start + end) / 2
            right_low, right_high = self.enclose(middle, self.phi(middle))
            wrong_low, wrong_high = self.enclose(middle, self.phi(-middle))
            sums = right_high + wrong_high
            if sums.min() < least:
                least, witness = float(sums.min()), float(middle[sums.argmin()])
            cells = np.block(
                [
                    [start, middle],
                    [middle, end],
                    [wrong, np.maximum(wrong, wrong_low)],
                    [np.maximum(right, right_low), right],
                ]
            )
        doubt = 2 * self.precision * self.at_zero
        low = max(0.0, self.at_zero - doubt - least / 2)
        high = min(self.at_zero + doubt - min(proved, least) / 2, self.at_zero / 2)
        return GapBounds(low, max(low, high), witness if low > 0 else None)
