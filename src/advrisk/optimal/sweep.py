"""Solving at many multiples of one threat, with the pair search done once."""

from dataclasses import dataclass, replace

import numpy as np

from advrisk.optimal.duplicates import Merged
from advrisk.optimal.graphs import conflict_graph, tree_is_faster
from advrisk.optimal.many_classes import refuse_dense_classes
from advrisk.optimal.resources import Resources
from advrisk.optimal.solving import Solution, solve_graphs
from advrisk.problem import Geometry, Problem, Sides, Window
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.threads import cores
from advrisk.search import edge_gauges, pairs_conflict, sampled_density
from advrisk.solvers.bitrows import BitGraph
from advrisk.solvers.graph import Graph
from advrisk.solvers.implicit import ImplicitGraph
from advrisk.solvers.lists import BYTES_PER_EDGE, ListGraph
from advrisk.threats.reach import MAX_ALLOWANCE

_BYTES_PER_EDGE = 16


@dataclass(frozen=True, eq=False)
class _Gauged:
    """A stored graph, with the share of its window that each edge needs."""

    graph: BitGraph | ListGraph
    lists: ListGraph
    gauges: Array
    error: float

    @classmethod
    def of(cls, graph: BitGraph | ListGraph, geometry: Geometry, window: Window) -> "_Gauged":
        lists, points = graph.as_lists(), (geometry.take(graph.left), geometry.take(graph.right))
        return cls(graph, lists, *edge_gauges(*points, lists.starts, lists.targets, window))

    def at(self, share: float, geometry: Geometry, window: Window) -> Graph | None:
        """The edges within a smaller window, or None if a fresh search would be faster."""
        # The tie rule's allowance does not shrink in proportion, so the rule itself decides
        # every edge that is near the limit.
        doubt, lists = self.error + 2.5 * MAX_ALLOWANCE, self.lists
        chosen = self.gauges <= share * (1 + doubt) + 1e-15
        near = self.gauges >= share * (1 - doubt) - 1e-15
        near &= chosen
        if np.count_nonzero(near) > max(10_000, len(lists.left) * len(lists.right) // 256):
            return None
        edges = np.flatnonzero(near)
        left = lists.left[np.searchsorted(lists.starts, edges, side="right") - 1]
        right = lists.right[lists.targets[edges]]
        for chunk in row_chunks(len(edges), geometry.dimension):
            points = geometry.take(left[chunk]), geometry.take(right[chunk])
            chosen[edges[chunk]] = pairs_conflict(*points, window)
        return self.graph.select(chosen)


class Sweep:
    """The conflicts under `top` times a problem's threat, from which smaller ones are read off.

    Edges that do not fit in memory, or are too many to sift quickly, are searched for each time.
    """

    def __init__(self, problem: Problem, merged: Merged, resources: Resources, top: float) -> None:
        self.problem, self.merged, self.resources, self.top = problem, merged, resources, top
        self._shared: dict[Sides, _Gauged | ImplicitGraph] = {}
        geometry, room = problem.geometry, resources.memory // 2
        refuse_dense_classes(problem, merged, resources, top)
        # Sifting an edge costs the same in any dimension, and searching a pair does not.
        densest = 0.05 + geometry.dimension / (2000 if geometry.reach.is_box else 500)
        for sides in geometry.all_sides:
            (left, right), window = sides.rows(merged.class_rows), geometry.window(sides, top)
            if not (pairs := len(left) * len(right)):
                continue
            edges = pairs * sampled_density(geometry, left, right, window)
            size: float = (
                (len(left) + len(right)) * geometry.dimension * np.dtype(geometry.dtype).itemsize
            )
            size += min(pairs / 8, 4 * edges) + _BYTES_PER_EDGE * edges
            worth_it = size <= room and edges <= max(densest * pairs, 1e5)
            if worth_it or tree_is_faster(pairs, window):
                graph = conflict_graph(geometry, left, right, window, resources)
                if isinstance(graph, ImplicitGraph):
                    self._shared[sides] = graph
                elif worth_it and isinstance(graph, BitGraph | ListGraph):
                    self._shared[sides] = _Gauged.of(graph, geometry, window)
                    room -= int(size)

    @property
    def can_solve_side_by_side(self) -> bool:
        """Whether one solve for each core fits in memory, with no search left to use the cores."""
        shared = self._shared.get(self.problem.geometry.all_sides[0])
        if shared is None or len(self.problem.classes) > 2:
            return False
        size = 256 * self.problem.n_rows
        if isinstance(shared, _Gauged):
            graph = shared.graph
            size += graph.count() * (2 if isinstance(graph, BitGraph) else BYTES_PER_EDGE)
            size += 4 * graph.rows.nbytes if isinstance(graph, BitGraph) else 0
        return cores() * size <= self.resources.memory // 2

    def solve(self, factor: float) -> Solution:
        geometry = self.problem.geometry

        def graph_of(sides: Sides) -> Graph:
            shared, window = self._shared.get(sides), geometry.window(sides, factor)
            if isinstance(shared, ImplicitGraph):
                return replace(shared, window=window)
            sifted = shared and shared.at(factor / (self.top or 1), geometry, window)
            rows = sides.rows(self.merged.class_rows)
            return sifted or conflict_graph(geometry, *rows, window, self.resources)

        return solve_graphs(self.problem, self.merged, graph_of, self.resources)
