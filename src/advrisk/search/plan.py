"""Planning a search from a sample: which filter to use, and which pairs need no look at all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.problem import Geometry, Window
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.bits import words_for
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import serial_blas, thread_map
from advrisk.search.blocks import Block, Words, cut_into_tiles, search_block
from advrisk.search.cluster import map_on_cluster
from advrisk.search.device import DeviceFilter
from advrisk.search.distances import make_rule, settle
from advrisk.search.filters import Filter
from advrisk.search.pooled import PooledFilter, pool_columns
from advrisk.search.product import ProductFilter
from advrisk.search.projection import Frame, principal_directions, standardised
from advrisk.search.windows import WindowFilter

_MAX_DIRECTIONS = 128
_WORTH_PROJECTING = 2e9  # multiplications in the plain product


@dataclass(frozen=True, eq=False)
class PairSearch:
    """Rows `left[i]` can conflict only with `right[first[i]:end[i]]`."""

    geometry: Geometry
    window: Window
    filter: Filter
    left: Array
    right: Array
    first: Array
    end: Array

    @property
    def n_pairs(self) -> int:
        """How many pairs the filter will see."""
        return int((self.end - self.first).sum())

    def run(self, memory: int, client: Any = None) -> Iterator[list[Words]]:
        """Yield the conflicts a block at a time, using about `memory` bytes for each."""
        row_bytes = 2 * self.geometry.dimension * (np.dtype(self.geometry.dtype).itemsize + 8)
        side = min(memory / 2 / row_bytes, math.sqrt(4 * memory), 16384)
        # A block is at most a few seconds' work, and a cluster needs many of them.
        side = 512 * max(1, int(min(side, 4096 if client else side) // 512))
        tiles = cut_into_tiles(self.first, self.end, len(self.right), side, side)
        blocks = (self._block(rows, columns) for rows, columns in tiles)
        results = (
            map_on_cluster(client, search_block, blocks) if client else map(search_block, blocks)
        )
        with progress("Finding conflicts", len(tiles)) as advance:
            for words in results:
                yield words
                advance(1)

    def _block(self, rows: slice, columns: slice) -> Block:
        left, right = thread_map(self.geometry.take, (self.left[rows], self.right[columns]))
        first, end = self.first[rows] - columns.start, self.end[rows] - columns.start
        return Block(self.filter, self.window, left, right, first, end, rows.start, columns.start)


def plan_search(
    geometry: Geometry, left: Array, right: Array, window: Window, device: str | None = None
) -> PairSearch:
    """Fit a filter, and sort both sets of rows along a direction that separates most pairs."""
    samples = [geometry.take(_sample(rows, 512)) for rows in (left, right)]
    work = len(left) * len(right) * geometry.dimension
    with serial_blas():
        sample = np.concatenate(samples)
        sieve: Filter
        if window.p == math.inf:
            sieve = WindowFilter.fit(sample, window, geometry.extremes)
            direction = 1.0 * (np.arange(geometry.dimension) == sieve.order[0])
        else:
            sieve, direction = _ball_filter(samples, window, work), _direction(sample, window)
        sieve = DeviceFilter.fit(sample, window, device) if device else sieve
        keys = [_keys(geometry, rows, direction) for rows in (left, right)]
    slack = max(error for _, error in keys)
    # Along a direction of dual norm 1 (for a box, one column) a conflict keeps within the window.
    column = int(np.abs(direction).argmax())
    below, above = (side[column] * (1 + 1e-6) + 2 * slack for side in window[1:])
    # Complex numbers sort by real part first, which keeps each group together.
    left_keys, right_keys = (
        key if geometry.groups is None else geometry.groups[rows] + 1j * key
        for (key, _), rows in zip(keys, (left, right), strict=True)
    )
    left_order, right_order = thread_map(np.argsort, (left_keys, right_keys))
    left_keys, right_keys = left_keys[left_order], right_keys[right_order]
    step = 1 if geometry.groups is None else 1j
    first = np.searchsorted(right_keys, left_keys - step * below, side="left")
    end = np.searchsorted(right_keys, left_keys + step * above, side="right")
    return PairSearch(geometry, window, sieve, left[left_order], right[right_order], first, end)


def sampled_density(geometry: Geometry, left: Array, right: Array, window: Window) -> float:
    """An estimate of the share of pairs that conflict."""
    size = 64 * int(np.clip((len(left) * len(right)) ** 0.5 // 8192, 1, 16))
    rows = _sample(left, size), _sample(right, size)
    possible = np.zeros((len(rows[0]), 64 * words_for(len(rows[1]))), bool)
    groups = geometry.groups
    possible[:, : len(rows[1])] = groups is None or groups[rows[0], None] == groups[rows[1]]
    doubtful = np.packbits(possible, axis=1, bitorder="little").view(np.uint64)
    sure = np.zeros_like(doubtful)
    rule = make_rule(window, geometry.dtype)
    settle(sure, doubtful, geometry.take(rows[0]), geometry.take(rows[1]), rule)
    return float(np.bitwise_count(sure).sum() / (len(rows[0]) * len(rows[1])))


def _sample(rows: Array, size: int) -> Array:
    return np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)


def _ball_filter(samples: list[Array], window: Window, work: float) -> Filter:
    sample, p = np.concatenate(samples), window.p
    n_columns = sample.shape[1]
    # Any other ball lies inside an l1 or l2 ball, which is searched in its place.
    outer = 1 if p < 1.3 else 2
    frame = Frame.around(sample, window.radius * n_columns ** max(0, 1 / outer - 1 / p))
    if outer == 1:
        return PooledFilter(frame, pool_columns(standardised(sample)))
    if n_columns < 64 or work < _WORTH_PROJECTING or p != 2:
        return ProductFilter(frame, None, decides=p == 2)
    held_out = [side[:128] for side in samples]
    fitted = standardised(np.concatenate([side[len(side) // 4 :] for side in samples]))
    basis = principal_directions(fitted, min(_MAX_DIRECTIONS, n_columns // 2))
    recheck_cost = 400 + n_columns * (1.5 + sample.itemsize)
    return ProductFilter(frame, basis, decides=True).cheapest(
        held_out[0], held_out[1], recheck_cost
    )


def _direction(sample: Array, window: Window) -> Array:
    leading: Array = principal_directions(standardised(sample[::4]), 1, rounds=6)[:, 0].astype(
        float
    )
    # The gradient of the p-norm has dual norm 1.
    sizes = np.abs(leading) / np.abs(leading).max()
    return np.asarray(
        np.sign(leading) * sizes ** (window.p - 1) / (sizes**window.p).sum() ** (1 - 1 / window.p)
    )


def _keys(geometry: Geometry, rows: Array, direction: Array) -> tuple[Array, float]:
    """Each row's position along the direction, and a bound on the rounding of any of them."""
    fast: Any = np.float64 if geometry.dtype is np.float64 else np.float32
    used = np.flatnonzero(direction)
    columns = used if len(used) == 1 else slice(None)
    weights = direction[columns].astype(fast)

    def of_chunk(chunk: slice) -> tuple[Array, float]:
        points = geometry.take(rows[chunk])[:, columns]
        return points.astype(fast, copy=False) @ weights, max(
            float(points.max()), -float(points.min())
        )

    keys, sizes = zip(*thread_map(of_chunk, row_chunks(len(rows), len(direction))), strict=True)
    error = (len(used) + 4) * float(np.finfo(fast).eps) * np.abs(direction).sum() * max(sizes)
    return np.concatenate(keys, dtype=float), float(error)
