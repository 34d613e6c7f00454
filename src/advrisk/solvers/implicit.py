"""A graph whose edges are never stored: k-d trees answer for them."""

import sys
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array, spans
from advrisk.runtime.jit import helper, lean_kernel
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import thread_imap, thread_map
from advrisk.solvers.graph import DEAD, Graph, Side
from advrisk.solvers.kdtree import CHILD, END, PARENT, START, Forest, build_forest
from advrisk.solvers.lists import ListGraph
from advrisk.solvers.rules import Rule, column_rule
from advrisk.threats.reach import lp_norm


class TreeSide(NamedTuple):
    sources: Array
    roots: Array  # by source: the tree of its block
    points: Array
    nodes: Array
    boxes: Array
    leaf_of: Array
    rule: Rule
    leads: Array  # by block: the move from a source to the neighbour that it should try first
    least: Array  # by node: the least label of its points
    stack: Array

    def index_labels(self, labels: Array) -> None:
        for node in range(len(self.nodes) - 1, -1, -1):
            self.least[node] = _least_label(self, node, labels)

    def lowest(self, source: int, at_least: int, labels: Array) -> int:
        best, least = -1, DEAD
        self.stack[0], depth = self.roots[source], 1
        while depth:
            depth -= 1
            node = self.stack[depth]
            if self.least[node] >= least or not _meets(self, source, node):
                continue
            child = self.nodes[node, CHILD]
            if child:
                second_first = self.least[child + 1] < self.least[child]
                if self.least[child + 1] == self.least[child]:
                    second_first = _off_aim(self, source, child + 1) < _off_aim(self, source, child)
                self.stack[depth] = child + 1 - second_first
                self.stack[depth + 1] = child + second_first
                depth += 2
                continue
            for target in range(self.nodes[node, START], self.nodes[node, END]):
                if labels[target] < least and _conflict(self, source, target):
                    best, least = target, labels[target]
                    if least <= at_least:
                        return best
        return best

    def raised(self, target: int, old: int, labels: Array) -> None:
        if self.least[self.leaf_of[target]] == old:
            _refresh(self, self.leaf_of[target], labels)

    def take(self, source: int, labels: Array, queue: Array, tail: int) -> int:
        self.stack[0], depth = self.roots[source], 1
        while depth:
            depth -= 1
            node = self.stack[depth]
            if self.least[node] or not _meets(self, source, node):
                continue
            child = self.nodes[node, CHILD]
            if child:
                self.stack[depth], self.stack[depth + 1] = child + 1, child
                depth += 2
                continue
            before = tail
            for target in range(self.nodes[node, START], self.nodes[node, END]):
                if labels[target] == 0 and _conflict(self, source, target):
                    labels[target] = DEAD
                    queue[tail] = target
                    tail += 1
            if tail > before:
                _refresh(self, node, labels)
        return tail


@helper
def _least_label(side: TreeSide, node: int, labels: Array) -> int:
    child, least = side.nodes[node, CHILD], DEAD
    if child:
        least = min(side.least[child], side.least[child + 1])
    else:
        for target in range(side.nodes[node, START], side.nodes[node, END]):
            least = min(least, labels[target])
    return least


@helper
def _refresh(side: TreeSide, node: int, labels: Array) -> None:
    while node >= 0:
        least = _least_label(side, node, labels)
        if least == side.least[node]:
            break
        side.least[node] = least
        node = side.nodes[node, PARENT]


@helper
def _off_aim(side: TreeSide, source: int, node: int) -> float:
    total = 0.0
    for column in range(len(side.rule.limits)):
        aim = side.sources[source, column] + side.leads[side.roots[source], column]
        total += max(aim - side.boxes[node, 1, column], side.boxes[node, 0, column] - aim, 0.0)
    return total


@helper
def _conflict(side: TreeSide, source: int, target: int) -> bool:
    total = 0.0
    for column in range(len(side.rule.limits)):
        rise = side.points[target, column] - side.sources[source, column]
        total += side.rule.cost(column, -rise, rise)
    return total <= 1


@helper
def _meets(side: TreeSide, source: int, node: int) -> bool:
    total = 0.0
    for column in range(len(side.rule.limits)):
        x = side.sources[source, column]
        total += side.rule.cost(
            column, x - side.boxes[node, 1, column], side.boxes[node, 0, column] - x
        )
    return total <= 1


@helper
def _nodes_near(side: TreeSide, root: int, box: Array, stack: Array, near: Array) -> int:
    """List what a box of sources may meet: leaves, and ~node where all pairs conflict."""
    stack[0], depth, count = root, 1, 0
    while depth:
        depth -= 1
        node, least, most = stack[depth], 0.0, 0.0
        for column in range(len(side.rule.limits)):
            low, high = side.boxes[node, 0, column], side.boxes[node, 1, column]
            least += side.rule.cost(column, box[0, column] - high, low - box[1, column])
            most += side.rule.cost(column, box[1, column] - low, high - box[0, column])
        child = side.nodes[node, CHILD]
        if least <= 1 and child and most > 1:
            stack[depth], stack[depth + 1] = child + 1, child
            depth += 2
        elif least <= 1:
            near[count] = node if most > 1 else ~node
            count += 1
    return count


@lean_kernel
def _neighbours(
    side: TreeSide, own: Forest, first: int, degrees: Array, found: Array, scratch: Array
) -> int:
    """Count the neighbours of consecutive sources, and list them while `found` has room."""
    total, leaf, n_near, near = 0, -1, 0, scratch[1]
    for source in range(first, first + len(degrees)):
        if own.leaf_of[source] != leaf:  # the sources of one leaf share a walk down the tree
            leaf = own.leaf_of[source]
            n_near = _nodes_near(side, side.roots[source], own.boxes[leaf], scratch[0], near)
        before = total
        for at in range(n_near):
            node = max(near[at], ~near[at])
            start, end = side.nodes[node, START], side.nodes[node, END]
            if near[at] < 0 and total >= len(found):
                total += end - start
            elif near[at] < 0 or _meets(side, source, node):
                for target in range(np.uint32(start), np.uint32(end)):
                    if total < len(found):
                        found[total] = target
                    total += _conflict(side, source, target)
        degrees[source - first] = total - before
    return total


@dataclass(frozen=True, eq=False)
class ImplicitGraph(Graph):
    """Rows conflict if they share a block and their points are within `window`."""

    forests: tuple[Forest, Forest]
    blocks: tuple[Array, Array]
    window: Window

    @classmethod
    def build(
        cls,
        rows: tuple[Array, Array],
        points: tuple[Array, Array],
        block: Array | None,
        window: Window,
    ) -> "ImplicitGraph":
        """`rows` and `points` hold the left and the right side; `block` is by row."""
        blocks = [np.zeros(len(side), np.int64) if block is None else block[side] for side in rows]
        n_blocks = 1 + max(int(side.max(initial=0)) for side in blocks)
        widths = window.below + window.above
        (left, left_order), (right, right_order) = thread_map(
            lambda side: build_forest(points[side], blocks[side], n_blocks, widths), range(2)
        )
        roots = blocks[0][left_order], blocks[1][right_order]
        return cls(rows[0][left_order], rows[1][right_order], (left, right), roots, window)

    @cached_property
    def _leads(self) -> Array:
        """By block, a full step from the left points towards the right ones.

        An optimal attack mostly moves rows that way, so a greedy flow that does is nearly maximal.
        """
        n_blocks = 1 + max(int(block.max(initial=0)) for block in self.blocks)
        left, right = (
            np.stack([np.bincount(block, column, n_blocks) for column in forest.points.T], axis=1)
            / np.maximum(np.bincount(block, minlength=n_blocks), 1)[:, None]
            for block, forest in zip(self.blocks, self.forests, strict=True)
        )
        heading = (right - left) / (lp_norm(right - left, self.window.p)[:, None] + 1e-300)
        return np.asarray(heading * np.where(heading > 0, self.window.above, self.window.below))

    def hardest_first(self) -> Array:
        points, block = self.forests[0].points, self.blocks[0]
        headings = self._leads / (np.abs(self._leads).max() or 1)
        # Coarse steps keep neighbours together, for the cache, and sort by radix.
        steps = np.vecdot(points, headings[block]) / (np.abs(self._leads).max() / 12 or 1)
        steps = np.nan_to_num(steps - np.median(steps[:: 1 + len(steps) // 64]))
        return np.argsort(steps.clip(-30_000, 30_000).astype(np.int16), kind="stable")

    def sides(self) -> tuple[Side, Side]:
        return self._side(0, self.window), self._side(1, self.window.reversed())

    def _side(self, origin: int, window: Window) -> TreeSide:
        forest = self.forests[1 - origin]
        least, stack = np.empty((2, len(forest.nodes) + 1), np.int32)
        sources = self.forests[origin].points, self.blocks[origin]
        return TreeSide(
            *sources, *forest, column_rule(window), self._leads * (1 - 2 * origin), least, stack
        )

    def count(self) -> int:
        return int(self._list(room=0)[0].sum())

    def as_lists(self) -> ListGraph:
        return self._stored(*self._list(room=sys.maxsize))

    def listed_if_sparse(self, most_edges: int) -> Graph:
        """The graph with its edges stored, unless there prove to be more than `most_edges`."""
        degrees, parts = self._list(most_edges)
        return self if degrees.sum() > most_edges else self._stored(degrees, parts)

    def _stored(self, degrees: Array, parts: list[Array]) -> ListGraph:
        starts = np.concatenate([[0], np.cumsum(degrees)])
        return ListGraph(self.left, self.right, starts, np.concatenate(parts))

    def _list(self, room: int) -> tuple[Array, list[Array]]:
        side, degrees = self._side(0, self.window), np.zeros(len(self.left), np.int64)

        def of_chunk(chunk: slice) -> Array:
            found = np.empty(min(room, 1 << 17), np.int32)
            scratch = np.empty((2, len(side.stack)), np.int32)
            walk = partial(_neighbours, side, self.forests[0], chunk.start, degrees[chunk])
            total = walk(found, scratch)
            if len(found) < total and degrees.sum() <= room:
                found = np.empty(total, np.int32)
                walk(found, scratch)
            return found[:total].copy()

        chunks, parts, total = spans(len(degrees), 2048), [], 0
        with progress("Finding conflicts", len(chunks)) as advance:
            for chunk, part in zip(chunks, thread_imap(of_chunk, chunks), strict=True):
                parts.append(part)
                total += int(degrees[chunk].sum())
                advance(1)
                if 0 < room < total:
                    break
        return degrees, parts

    def within(self, block: Array) -> "ImplicitGraph":
        kept = block[self.left] >= 0, block[self.right] >= 0
        rows = self.left[kept[0]], self.right[kept[1]]
        points = self.forests[0].points[kept[0]], self.forests[1].points[kept[1]]
        # Rows of different trees stay apart, whatever their new block.
        trees = np.concatenate([self.blocks[0][kept[0]], self.blocks[1][kept[1]]])
        both, refined = np.concatenate(rows), np.empty_like(block)
        refined[both] = np.unique(trees * len(block) + block[both], return_inverse=True)[1]
        return ImplicitGraph.build(rows, points, refined, self.window)
