"""The box filter: for each column, a bit set of the rows in each window of values, ANDed."""

from dataclasses import dataclass

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel
from advrisk.search.filters import Filter

_WORDS = 8
_WORTH_A_SECOND_PASS = 0.03  # the share of doubtful pairs whose direct checks cost as much
_ONE = np.uint64(1)


@dataclass(frozen=True, eq=False)
class WindowFilter(Filter):
    """Values are coded as bytes by a monotone map, so a window of values is one of codes.

    Bytes are their own codes, and are decided here. Floats are sure only if their codes lie
    strictly inside; codes 0 and 255 are kept for window ends beyond all the data.
    """

    window: Window
    origin: Array
    steps: Array  # codes in one unit of each column
    extremes: tuple[Array, Array]
    order: Array  # the columns, those that rule out most pairs first
    decides: bool

    tile_shape = (4096, 64 * _WORDS)

    @classmethod
    def fit(cls, sample: Array, window: Window, extremes: tuple[Array, Array]) -> "WindowFilter":
        ranked = np.sort(sample[:: -(-len(sample) // 256)].T.astype(float), axis=1)
        outliers = ranked.shape[1] // 128
        low, high = ranked[:, outliers], ranked[:, -1 - outliers]
        widths = window.below + window.above
        spread = np.abs(ranked - ranked.mean(axis=1, keepdims=True)).mean(axis=1)
        rulings = spread / np.maximum(widths, 1e-9 * spread + 1e-300)
        steps = 254 / np.maximum(high - low, np.maximum(widths, 1e-300))
        return cls(window, low, steps, extremes, np.argsort(-rulings), sample.dtype == np.uint8)

    def summarise(self, points: Array, left: bool) -> tuple[Array, ...]:
        return tuple(map(np.asfortranarray, self._codes(points, left)))

    def _codes(self, points: Array, left: bool) -> tuple[Array, ...]:
        """For left rows, the ends of their windows; for right rows, their values."""
        if self.decides:
            if not left:
                return (points,)
            below, above = (np.minimum(side, 255).astype(np.uint8) for side in self.window[1:])
            return np.maximum(points, below) - below, np.minimum(points, 255 - above) + above
        # The rule rounds z - x, so the outer window is a hair wider and the inner one narrower.
        ends = -self.window.below, self.window.above
        shifts = [end * (1 + hair) for hair in (2.0**-50, -(2.0**-50)) for end in ends]
        coding = self.origin, self.steps, *self.extremes
        return tuple(_code(points, shift, coding) for shift in (shifts if left else [0 * ends[1]]))

    def sift(
        self, left: tuple[Array, ...], right: tuple[Array, ...], sure: Array, doubtful: Array
    ) -> None:
        codes = np.ascontiguousarray(right[0].T)

        def passing(ends: tuple[Array, ...], inset: int) -> Array:
            lows, highs = (np.ascontiguousarray(end.T) for end in ends)
            return _intersect(lows, highs, np.uint64(inset), codes, self.order)[:, : sure.shape[1]]

        (sure if self.decides else doubtful)[:] = passing(left[:2], 0)
        if np.bitwise_count(doubtful).sum() > _WORTH_A_SECOND_PASS * 64 * doubtful.size:
            sure[:] = passing(left[2:], 1)
            doubtful &= ~sure


@kernel
def _code(points: Array, shift: Array, coding: tuple[Array, ...]) -> Array:
    origin, steps, least, greatest = coding
    codes = np.empty(points.shape, np.uint8)
    for row in range(len(points)):
        values, line = points[row], codes[row]
        for at in range(len(values)):
            value = values[at] + shift[at]
            code = np.int32(min(max((value - origin[at]) * steps[at], 1.0), 254.0))
            line[at] = code - (value < least[at]) + (value > greatest[at])
    return codes


@kernel
def _intersect(lows: Array, highs: Array, inset: np.uint64, codes: Array, order: Array) -> Array:
    """Bit rows of the pairs whose codes all fit. The arguments have a row for each column."""
    passed = np.full((lows.shape[1], _WORDS), ~np.uint64(0))
    alive, n_alive = np.arange(lows.shape[1]).astype(np.uint32), lows.shape[1]
    below = np.empty((257, _WORDS), np.uint64)  # the right rows whose code is below each number
    for column in order:
        below[:] = 0
        for at in range(codes.shape[1]):
            below[codes[column, at] + _ONE, at >> 6] |= _ONE << np.uint64(at & 63)
        for code in range(256):
            for word in range(_WORDS):
                below[code + 1, word] |= below[code, word]
        survivors = np.uint64(0)
        for at in range(n_alive):
            row, anything = alive[at], np.uint64(0)
            low, high = lows[column, row] + inset, highs[column, row] + _ONE - inset
            for word in range(_WORDS):
                kept = passed[row, word] & below[high, word] & ~below[low, word]
                passed[row, word] = kept
                anything |= kept
            alive[survivors] = row
            survivors += np.uint64(anything != 0)
        n_alive = np.int64(survivors)
        if not n_alive:
            break
    return passed
