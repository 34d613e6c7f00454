"""The l1 filter: distances between sums of correlated columns, which never exceed the true ones."""

from dataclasses import dataclass

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel
from advrisk.search.filters import Filter, pack
from advrisk.search.projection import ROUNDOFF, Frame, principal_directions

_POOLS = 64


@dataclass(frozen=True, eq=False)
class PooledFilter(Filter):
    """Pairs farther apart in l1 than the frame's unit are out. `pools` is a matrix of 0 and 1."""

    frame: Frame
    pools: Array

    def summarise(self, points: Array, left: bool) -> tuple[Array, ...]:
        centred = self.frame.apply(points)
        with np.errstate(over="ignore", invalid="ignore"):
            error = 2 * (sum(self.pools.shape) + 8) * ROUNDOFF * (np.abs(centred).sum(axis=1) + 1)
            return centred @ self.pools, error + 0.5

    def sift(
        self, left: tuple[Array, ...], right: tuple[Array, ...], sure: Array, doubtful: Array
    ) -> None:
        _compare(left[0], left[1], np.ascontiguousarray(right[0].T), right[1], doubtful)


def pool_columns(centred: Array) -> Array:
    """Assign each column to one pool, with columns that vary alike. Pools come in fours."""
    n_columns = centred.shape[1]
    if n_columns <= _POOLS:
        return np.eye(n_columns, -(-n_columns // 4) * 4, dtype=np.float32)
    loadings = centred.T @ (centred @ principal_directions(centred, 16))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-30
    spread = np.abs(centred).mean(axis=0) + 1e-6
    # k-means on the sphere, started from columns spaced evenly by their share of the spread.
    seeds = np.searchsorted(spread.cumsum(), (np.arange(_POOLS) + 0.5) / _POOLS * spread.sum())
    centres = loadings[seeds]
    for _ in range(6):
        pools = np.eye(_POOLS, dtype=np.float32)[(loadings @ centres.T).argmax(axis=1)]
        centres = pools.T @ (loadings * spread[:, None])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-30
    return np.asarray(pools)


@kernel
def _compare(
    left: Array, left_room: Array, right: Array, right_room: Array, doubtful: Array
) -> None:
    words = np.zeros(8 * doubtful.shape[1], np.uint64)
    flags, totals = words.view(np.uint8), np.empty(right.shape[1], np.float32)
    for row in range(len(left)):
        room = left_room[row]
        for at in range(len(totals)):
            totals[at] = -room - right_room[at]
        for pool in range(0, len(right), 4):
            a, b, c, d = (
                left[row, pool],
                left[row, pool + 1],
                left[row, pool + 2],
                left[row, pool + 3],
            )
            aa, bb, cc, dd = right[pool], right[pool + 1], right[pool + 2], right[pool + 3]
            for at in range(len(totals)):
                totals[at] += (abs(aa[at] - a) + abs(bb[at] - b)) + (
                    abs(cc[at] - c) + abs(dd[at] - d)
                )
        for at in range(len(totals)):
            flags[at] = not totals[at] > 0  # an overflow gives NaN, and leaves the pair open
        for word in range(doubtful.shape[1]):
            doubtful[row, word] = pack(words, word, 0)
