"""A sparse graph, as a list of neighbours for each vertex."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel
from advrisk.solvers.graph import DEAD, Graph, Side

BYTES_PER_EDGE = 28
"""Both directions, and the copies made while they are built or split."""


class ListSide(NamedTuple):
    starts: Array
    targets: Array
    resume: Array  # by source: the neighbours before this lie above its label

    def index_labels(self, labels: Array) -> None:
        for source in range(len(self.resume)):
            self.resume[source] = self.starts[source]

    def lowest(self, source: int, at_least: int, labels: Array) -> int:
        end = self.starts[source + 1]
        for at in range(self.resume[source], end):
            if labels[self.targets[at]] <= at_least:
                self.resume[source] = at
                return np.int64(self.targets[at])  # type: ignore[return-value]
        best, least = -1, DEAD
        for at in range(self.starts[source], end):
            if labels[self.targets[at]] < least:
                best, least = self.targets[at], labels[self.targets[at]]
                self.resume[source] = at
                if least == at_least + 1:
                    break
        return best

    def raised(self, target: int, old: int, labels: Array) -> None:
        pass

    def take(self, source: int, labels: Array, queue: Array, tail: int) -> int:
        for at in range(self.starts[source], self.starts[source + 1]):
            target = self.targets[at]
            if labels[target] == 0:
                labels[target] = DEAD
                queue[tail] = target
                tail += 1
        return tail


@dataclass(frozen=True, eq=False)
class ListGraph(Graph):
    """Left vertex `i` meets the right vertices `targets[starts[i]:starts[i + 1]]`."""

    starts: Array
    targets: Array

    @classmethod
    def from_edges(cls, left: Array, right: Array, sources: Array, targets: Array) -> "ListGraph":
        ends = sources.astype(np.int32, copy=False), targets.astype(np.int32, copy=False)
        return cls(left, right, *_group(*ends, len(left)))

    def edges(self) -> tuple[Array, Array]:
        """Each edge's left and right vertex, ordered by the left one."""
        sources = np.arange(len(self.left), dtype=np.int32)
        return np.repeat(sources, np.diff(self.starts)), self.targets

    @cached_property
    def transposed(self) -> tuple[Array, Array]:
        """`starts` and `targets` from the right side."""
        return _group(self.targets, self.edges()[0], len(self.right))

    def sides(self) -> tuple[Side, Side]:
        starts, sources = self.transposed
        return (
            ListSide(self.starts, self.targets, self.starts[:-1].copy()),
            ListSide(starts, sources, starts[:-1].copy()),
        )

    def count(self) -> int:
        return len(self.targets)

    def as_lists(self) -> "ListGraph":
        return self

    def select(self, chosen: Array) -> "ListGraph":
        """The edges in a mask, which is in the order of `edges`."""
        sources, targets = self.edges()
        return ListGraph.from_edges(self.left, self.right, sources[chosen], targets[chosen])

    def within(self, block: Array) -> "ListGraph":
        left, right = block[self.left], block[self.right]
        lists = _within(self.starts, self.targets, left, right, np.cumsum(right >= 0) - 1)
        return ListGraph(self.left[left >= 0], self.right[right >= 0], *lists)


@kernel
def _group(sources: Array, targets: Array, n_sources: int) -> tuple[Array, Array]:
    starts = np.zeros(n_sources + 2, np.int64)
    for source in sources:
        starts[source + 2] += 1
    for source in range(n_sources):
        starts[source + 2] += starts[source + 1]
    grouped = np.empty(len(targets), np.int32)
    for edge in range(len(sources)):
        grouped[starts[sources[edge] + 1]] = targets[edge]
        starts[sources[edge] + 1] += 1
    return starts[:-1], grouped


@kernel
def _within(
    starts: Array, targets: Array, left: Array, right: Array, renumbered: Array
) -> tuple[Array, Array]:
    new_starts, kept = np.zeros(len(starts), np.int64), np.empty(len(targets) + 1, np.int32)
    sources = edges = 0
    for source in range(len(left)):
        if left[source] >= 0:
            for at in range(starts[source], starts[source + 1]):
                kept[edges] = renumbered[targets[at]]
                edges += right[targets[at]] == left[source]
            sources += 1
            new_starts[sources] = edges
    return new_starts[: sources + 1], kept[:edges]
