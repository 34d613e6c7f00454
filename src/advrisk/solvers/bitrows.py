"""A dense graph, as one row of bits for each vertex: 64 neighbours to an operation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.bits import lowest_bit, words_for
from advrisk.runtime.jit import kernel
from advrisk.solvers.graph import DEAD, Graph, Side
from advrisk.solvers.lists import ListGraph

SPARSE_DENSITY = 1 / 160
"""Below this share of all pairs, lists are faster and smaller than bits."""

_LEVELS = 64  # labels with a bit set of their own; the last set holds all higher ones too
_ONE = np.uint64(1)


class BitSide(NamedTuple):
    rows: Array
    spans: Array  # by source: its first word that is not 0, and the end of its last
    levels: Array  # by label: the targets that have it
    resume: Array  # by source: the words before this hold no target at its label

    def index_labels(self, labels: Array) -> None:
        for level in range(_LEVELS):
            for word in range(self.levels.shape[1]):
                self.levels[level, word] = 0
        for target in range(len(labels)):
            if labels[target] != DEAD:
                level = min(labels[target], _LEVELS - 1)
                self.levels[level, target >> 6] |= _ONE << np.uint64(target & 63)
        for source in range(len(self.resume)):
            self.resume[source] = self.spans[source, 0]

    def lowest(self, source: int, at_least: int, labels: Array) -> int:
        first, end = self.spans[source, 0], self.spans[source, 1]
        for level in range(at_least, _LEVELS - 1):
            for word in range(self.resume[source] if level == at_least else first, end):
                found = self.rows[source, word] & self.levels[level, word]
                if found:
                    self.resume[source] = word
                    return 64 * word + lowest_bit(found)  # type: ignore[no-any-return]
        best, least = -1, DEAD
        for word in range(first, end):
            found = self.rows[source, word] & self.levels[_LEVELS - 1, word]
            while found and least > at_least:
                target = 64 * word + lowest_bit(found)
                found &= found - _ONE
                if labels[target] < least:
                    best, least = target, labels[target]
        return best

    def raised(self, target: int, old: int, labels: Array) -> None:
        bit = _ONE << np.uint64(target & 63)
        self.levels[min(old, _LEVELS - 1), target >> 6] &= ~bit
        if labels[target] != DEAD:
            self.levels[min(labels[target], _LEVELS - 1), target >> 6] |= bit

    def take(self, source: int, labels: Array, queue: Array, tail: int) -> int:
        for word in range(self.spans[source, 0], self.spans[source, 1]):
            found = self.rows[source, word] & self.levels[0, word]
            while found:
                self.levels[0, word] &= ~found
                queue[tail] = 64 * word + lowest_bit(found)
                labels[queue[tail]] = DEAD
                tail += 1
                found &= found - _ONE
        return tail


@dataclass(frozen=True, eq=False)
class BitGraph(Graph):
    """Bit `j` of `rows[i]` joins left vertex `i` to right vertex `j`."""

    rows: Array

    @cached_property
    def _directions(self) -> list[tuple[Array, Array]]:
        return [
            (rows, _spans(rows)) for rows in (self.rows, _transpose(self.rows, len(self.right)))
        ]

    def sides(self) -> tuple[Side, Side]:
        forward, backward = (
            BitSide(rows, spans, np.empty((_LEVELS, rows.shape[1]), np.uint64), spans[:, 0].copy())
            for rows, spans in self._directions
        )
        return forward, backward

    @cached_property
    def degrees(self) -> Array:
        """The number of edges at each left vertex."""
        chunks = row_chunks(len(self.rows), self.rows.shape[1])
        return np.concatenate(
            [np.bitwise_count(self.rows[rows]).sum(axis=1, dtype=np.int64) for rows in chunks]
        )

    def count(self) -> int:
        return int(self.degrees.sum())

    def as_lists(self) -> ListGraph:
        starts = np.concatenate([[0], np.cumsum(self.degrees)])
        return ListGraph(self.left, self.right, starts, set_bits(self.rows, self.count()))

    def select(self, chosen: Array) -> "BitGraph":
        """The edges in a mask, which is ordered by left vertex and then by right."""
        return BitGraph(self.left, self.right, _select(self.rows, chosen))

    def within(self, block: Array) -> Graph:
        left, right = block[self.left], block[self.right]
        kept = np.flatnonzero(left >= 0)
        kept = kept[np.argsort(left[kept], kind="stable")]
        order = np.argsort(right, kind="stable")
        rows = _within(self.rows, kept, left, order, right[order])
        graph = BitGraph(self.left[kept], self.right, rows)
        if graph.count() <= SPARSE_DENSITY * 64 * rows.size:
            return graph.as_lists().within(block)
        return graph


@kernel
def set_bits(rows: Array, count: int) -> Array:
    """The column of each of the `count` set bits, row by row."""
    columns, at = np.empty(count, np.int32), 0
    for row in range(len(rows)):
        for word in range(rows.shape[1]):
            found = rows[row, word]
            while found:
                columns[at] = 64 * word + lowest_bit(found)
                at += 1
                found &= found - _ONE
    return columns


@kernel
def _select(rows: Array, chosen: Array) -> Array:
    selected, edge = np.empty(rows.shape, np.uint64), 0
    for row in range(len(rows)):
        for word in range(rows.shape[1]):
            found, kept = rows[row, word], np.uint64(0)
            while found:
                rest = found & (found - _ONE)
                kept |= (found ^ rest) * np.uint64(chosen[edge])
                edge += 1
                found = rest
            selected[row, word] = kept
    return selected


@kernel
def _within(rows: Array, kept: Array, left: Array, order: Array, sorted_right: Array) -> Array:
    masked, mask = np.empty((len(kept), rows.shape[1]), np.uint64), np.empty_like(rows[0])
    at, current = 0, -1
    for row in range(len(kept)):
        if left[kept[row]] != current:
            current = left[kept[row]]
            mask[:] = 0
            while at < len(order) and sorted_right[at] <= current:
                if sorted_right[at] == current:
                    mask[order[at] >> 6] |= _ONE << np.uint64(order[at] & 63)
                at += 1
        for word in range(len(mask)):
            masked[row, word] = rows[kept[row], word] & mask[word]
    return masked


@kernel
def _spans(rows: Array) -> Array:
    spans = np.empty((len(rows), 2), np.int64)
    for row in range(len(rows)):
        first, end = 0, rows.shape[1]
        while first < end and rows[row, first] == 0:
            first += 1
        while first < end and rows[row, end - 1] == 0:
            end -= 1
        spans[row, 0], spans[row, 1] = first, end
    return spans


def _transpose(rows: Array, n_columns: int) -> Array:
    transposed = np.zeros((64 * rows.shape[1], words_for(len(rows))), np.uint64)
    _transpose_squares(rows, transposed)
    return transposed[:n_columns]


@kernel
def _transpose_squares(rows: Array, transposed: Array) -> None:
    """Transpose each 64 x 64 square by swapping ever smaller quarters."""
    square = np.empty(64, np.uint64)
    for band in range(transposed.shape[1]):
        for word in range(rows.shape[1]):
            anything = np.uint64(0)
            for at in range(64):
                row = 64 * band + at
                square[at] = rows[row, word] if row < len(rows) else np.uint64(0)
                anything |= square[at]
            if not anything:
                continue
            width, mask = 32, np.uint64(0xFFFFFFFF)
            while width:
                for pair in range(32):
                    at = ((pair & -width) << 1) | (pair & (width - 1))
                    swap = ((square[at] >> np.uint64(width)) ^ square[at + width]) & mask
                    square[at] ^= swap << np.uint64(width)
                    square[at + width] ^= swap
                width >>= 1
                mask ^= mask << np.uint64(width)
            for at in range(64):
                transposed[64 * word + at, band] = square[at]
