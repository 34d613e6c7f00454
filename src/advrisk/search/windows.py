"""The box filter: for each column, a bit set of the rows in each window of values, ANDed."""

from dataclasses import dataclass

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel
from advrisk.search.filters import Filter

_WORDS = 8
_ONE = np.uint64(1)


@dataclass(frozen=True, eq=False)
class WindowFilter(Filter):
    """Values are coded as bytes by a monotone map, so a window of values is one of codes.

    Bytes are their own codes, and are decided here. For floats, what passes is doubtful.
    """

    window: Window
    origin: Array
    steps: Array  # codes in one unit of each column
    order: Array  # the columns, those that rule out most pairs first
    decides: bool

    tile_shape = (4096, 64 * _WORDS)

    @classmethod
    def fit(cls, sample: Array, window: Window) -> "WindowFilter":
        ranked = np.sort(sample[:: -(-len(sample) // 256)].T.astype(float), axis=1)
        outliers = ranked.shape[1] // 128
        low, high = ranked[:, outliers], ranked[:, -1 - outliers]
        widths = window.below + window.above
        spread = np.abs(ranked - ranked.mean(axis=1, keepdims=True)).mean(axis=1)
        rulings = spread / np.maximum(widths, 1e-9 * spread + 1e-300)
        steps = 255 / np.maximum(high - low, np.maximum(widths, 1e-300))
        return cls(window, low, steps, np.argsort(-rulings), sample.dtype == np.uint8)

    def summarise(self, points: Array, left: bool) -> tuple[Array, ...]:
        return tuple(map(np.asfortranarray, self._codes(points, left)))

    def _codes(self, points: Array, left: bool) -> tuple[Array, ...]:
        """For left rows, the ends of their windows; for right rows, their values."""
        if self.decides:
            if not left:
                return (points,)
            below, above = (np.minimum(side, 255).astype(np.uint8) for side in self.window[1:])
            return np.maximum(points, below) - below, np.minimum(points, 255 - above) + above
        # The rule rounds z - x; widening by a few units in the last place covers that.
        shifts = [-self.window.below, self.window.above] if left else [np.zeros_like(self.origin)]
        return tuple(_code(points, s * (1 + 2.0**-50), self.origin, self.steps) for s in shifts)

    def sift(
        self, left: tuple[Array, ...], right: tuple[Array, ...], sure: Array, doubtful: Array
    ) -> None:
        lows, highs, codes = (np.ascontiguousarray(part.T) for part in (*left, *right))
        passed = _intersect(lows, highs, codes, self.order)
        (sure if self.decides else doubtful)[:] = passed[:, : sure.shape[1]]


@kernel
def _code(points: Array, shift: Array, origin: Array, steps: Array) -> Array:
    codes = np.empty(points.shape, np.uint8)
    for row in range(len(points)):
        values, line = points[row], codes[row]
        for at in range(len(values)):
            code = (values[at] + shift[at] - origin[at]) * steps[at]
            line[at] = np.int32(min(max(code, 0.0), 255.0))
    return codes


@kernel
def _intersect(lows: Array, highs: Array, codes: Array, order: Array) -> Array:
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
            low, high = lows[column, row], highs[column, row] + _ONE
            for word in range(_WORDS):
                kept = passed[row, word] & (below[high, word] ^ below[low, word])
                passed[row, word] = kept
                anything |= kept
            alive[survivors] = row
            survivors += np.uint64(anything != 0)
        n_alive = np.int64(survivors)
        if not n_alive:
            break
    return passed
