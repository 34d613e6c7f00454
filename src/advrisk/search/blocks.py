"""Searching one block of pairs: the unit of work for this machine or a cluster's worker."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array, row_chunks, spans
from advrisk.runtime.bits import words_for
from advrisk.runtime.jit import kernel
from advrisk.runtime.threads import serial_blas, thread_map
from advrisk.search.distances import make_rule, settle
from advrisk.search.filters import Filter


class Words(NamedTuple):
    """Conflicts as bit rows. Bit j of `bits[i]` joins left `row + i` to right `64 * word + j`."""

    row: int
    word: int
    bits: Array


@dataclass(frozen=True, eq=False)
class Block:
    """Left point i can conflict only with the right points `first[i]` to `end[i]`, both sorted.

    `row` and `column` place the block in the whole search; the column is a multiple of 64.
    """

    filter: Filter
    window: Window
    left: Array
    right: Array
    first: Array
    end: Array
    row: int
    column: int


def search_block(block: Block) -> list[Words]:
    """The conflicts of each tile that has any."""
    rule = make_rule(block.window, block.left.dtype.type)

    def of_tile(tile: tuple[slice, slice]) -> Words | None:
        rows, columns = tile
        width = columns.stop - columns.start
        sure, doubtful = np.zeros((2, rows.stop - rows.start, words_for(width)), np.uint64)
        summaries = tuple(part[rows] for part in left), tuple(part[columns] for part in right)
        block.filter.sift(*summaries, sure, doubtful)
        first, end = block.first[rows] - columns.start, block.end[rows] - columns.start
        _keep_ranges(sure, doubtful, first, np.minimum(end, width))
        settle(sure, doubtful, block.left[rows], block.right[columns], rule)
        if not sure.any():
            return None
        return Words(block.row + rows.start, (block.column + columns.start) // 64, sure)

    with serial_blas():
        left = _summarise(block.filter, block.left, left=True)
        right = _summarise(block.filter, block.right, left=False)
        tiles = cut_into_tiles(block.first, block.end, len(block.right), *block.filter.tile_shape)
        return [words for words in thread_map(of_tile, tiles) if words is not None]


def cut_into_tiles(
    first: Array, end: Array, n_right: int, height: int, width: int
) -> list[tuple[slice, slice]]:
    """Tiles, no larger than given, that cover each left row's range of right rows."""
    tiles = []
    for columns in spans(n_right, width):
        top = int(np.searchsorted(end, columns.start, side="right"))
        bottom = int(np.searchsorted(first, columns.stop, side="left"))
        if top < bottom:
            pieces = -(-(bottom - top) // height)
            tiles += [(rows, columns) for rows in spans(bottom, -(-(bottom - top) // pieces), top)]
    return tiles


def _summarise(sieve: Filter, points: Array, left: bool) -> tuple[Array, ...]:
    chunks = row_chunks(len(points), points.shape[1])
    parts = thread_map(lambda rows: sieve.summarise(points[rows], left), chunks)
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _keep_ranges(sure: Array, doubtful: Array, first: Array, end: Array) -> None:
    everything = ~np.uint64(0)
    for row in range(len(sure)):
        if first[row] <= 0 and end[row] >= 64 * sure.shape[1]:
            continue
        for word in range(sure.shape[1]):
            low, high = max(first[row] - 64 * word, 0), min(end[row] - 64 * word, 64)
            mask = np.uint64(0)
            if low < high:
                mask = everything >> np.uint64(64 - high + low) << np.uint64(low)
            sure[row, word] &= mask
            doubtful[row, word] &= mask
