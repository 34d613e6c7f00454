"""Candidate thresholds, and each row's box in terms of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from advrisk.models.trees import TreeEnsemble
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.jit import kernel
from advrisk.runtime.threads import thread_map

ROWS_EXAMINED = 2048
"""Thresholds come from this many rows of each class."""


class Boxes(NamedTuple):
    """At cut `k` of column `j`, row `i` can go left if `low[j, i] <= k`, right if `high[j, i] > k`.

    Column `j` has `n_cuts[j]` cuts, at most 255. `y` holds 0 or 1.
    """

    low: Array
    high: Array
    n_cuts: Array
    y: Array


class Tree(NamedTuple):
    """Nodes, parents first. `left + 1` is the right child, and a leaf has `feature` -1."""

    feature: Array
    cut: Array
    left: Array
    value: Array


class Grid:
    """Thresholds between the very boxes that an audit uses, from a shuffled sample.

    `thresholds[j, k]` is the value of cut `k` of column `j`; unused places are infinite.
    """

    def __init__(self, sample: Problem, max_cuts: int) -> None:
        rows = np.concatenate([np.flatnonzero(sample.y == k)[:ROWS_EXAMINED] for k in (0, 1)])
        lows, highs = (np.sort(np.ascontiguousarray(ends.T)) for ends in sample.box(rows))
        self.thresholds = np.full((len(lows), 1 << max_cuts.bit_length()), np.inf)
        for column, places in enumerate(self.thresholds):
            found = _between(lows[column], highs[column], max_cuts)
            places[: len(found)] = found

    def locate(self, sample: Problem) -> Boxes:
        """The boxes of these rows, in cuts."""
        cells = np.empty((2, len(self.thresholds), sample.n_rows), np.uint8)

        def of_chunk(rows: slice) -> None:
            for side, ends in enumerate(sample.box(rows)):
                cells[side, :, rows] = _count_below(self.thresholds, np.ascontiguousarray(ends.T))

        thread_map(of_chunk, row_chunks(sample.n_rows, len(self.thresholds), 1 << 16))
        n_cuts = np.isfinite(self.thresholds).sum(axis=1)
        return Boxes(cells[0], cells[1], n_cuts, sample.y.astype(np.uint8))

    def ensemble(self, trees: Sequence[Tree], base: float = 0.0) -> TreeEnsemble:
        """The trees in the units of the data."""
        nodes = [
            (
                feature,
                np.where(feature < 0, 0, self.thresholds[feature, cut]),
                left,
                left + 1,
                value,
            )
            for feature, cut, left, value in trees
        ]
        return TreeEnsemble.from_trees(nodes, len(self.thresholds), base=base)


def _between(lows: Array, highs: Array, most: int) -> Array:
    """Short decimals in the gaps that run from the end of a box to the start of another.

    Any other threshold could slide into such a gap and only free rows from straddling it.
    """
    following = np.searchsorted(lows, highs, side="right")
    gaps = np.flatnonzero(np.diff(following, append=len(lows)))
    if len(gaps) > most:
        gaps = gaps[np.linspace(0, len(gaps) - 1, most).round().astype(int)]
    start, end = highs[gaps], lows[following[gaps]]
    with np.errstate(all="ignore"):
        middle, digits = (start + end) / 2, -np.floor(np.log10((end - start) / 4))
        up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
        short = np.rint(middle * up / down) * down / up
    return np.where((start <= short) & (short < end), short, start)


@kernel
def _count_below(thresholds: Array, values: Array) -> Array:
    counts = np.zeros(values.shape, np.uint8)
    for column in range(len(values)):
        # Binary search with the steps outermost, so that the rows' lookups overlap.
        step = thresholds.shape[1] // 2
        while step:
            for row in range(values.shape[1]):
                below = thresholds[column, np.uint64(counts[column, row] + step - 1)]
                counts[column, row] += step * (below < values[column, row])
            step //= 2
    return counts
