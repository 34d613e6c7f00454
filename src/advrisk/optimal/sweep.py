"""Solving at many multiples of one threat, with the pair search done once."""

from dataclasses import dataclass, replace

import numpy as np

from advrisk.optimal.duplicates import Merged
from advrisk.optimal.many_classes import refuse_dense_classes
from advrisk.optimal.resources import Resources
from advrisk.optimal.solving import Solution, class_graph, solve_graphs
from advrisk.problem import Geometry, Problem, Sides, Window
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.search import edge_gauges, pairs_conflict
from advrisk.solvers.bitrows import BitGraph
from advrisk.solvers.graph import Graph
from advrisk.solvers.implicit import ImplicitGraph
from advrisk.solvers.lists import ListGraph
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

    def at(self, share: float, geometry: Geometry, window: Window) -> Graph:
        # The tie rule's allowance does not shrink in proportion, so the rule itself decides
        # every edge that is near the limit.
        doubt, lists = self.error + 2.5 * MAX_ALLOWANCE, self.lists
        chosen = self.gauges <= share * (1 + doubt) + 1e-15
        near = np.flatnonzero(chosen & (self.gauges >= share * (1 - doubt) - 1e-15))
        left = lists.left[np.searchsorted(lists.starts, near, side="right") - 1]
        right = lists.right[lists.targets[near]]
        for chunk in row_chunks(len(near), geometry.dimension):
            points = geometry.take(left[chunk]), geometry.take(right[chunk])
            chosen[near[chunk]] = pairs_conflict(*points, window)
        return self.graph.select(chosen)


class Sweep:
    """The conflicts under `top` times a problem's threat, from which smaller ones are read off.

    Class pairs whose edges do not fit in memory are searched again at each factor.
    """

    def __init__(self, problem: Problem, merged: Merged, resources: Resources, top: float) -> None:
        self.problem, self.merged, self.resources, self.top = problem, merged, resources, top
        self._shared: dict[Sides, _Gauged | ImplicitGraph] = {}
        geometry, room = problem.geometry, resources.memory // 2
        refuse_dense_classes(problem, merged, resources, top)
        for sides in geometry.all_sides:
            graph = class_graph(problem, merged.class_rows, sides, resources, top)
            if not (len(graph.left) and len(graph.right)):
                continue
            if isinstance(graph, ImplicitGraph):
                self._shared[sides] = graph
            elif isinstance(graph, BitGraph | ListGraph):
                size = _BYTES_PER_EDGE * graph.count()
                size += graph.rows.nbytes if isinstance(graph, BitGraph) else 0
                points = (len(graph.left) + len(graph.right)) * geometry.dimension
                if size + points * np.dtype(geometry.dtype).itemsize <= room:
                    self._shared[sides] = _Gauged.of(graph, geometry, geometry.window(sides, top))
                    room -= size

    def solve(self, factor: float, smaller: Solution | None = None) -> Solution:
        geometry = self.problem.geometry

        def graph_of(sides: Sides) -> Graph:
            shared = self._shared.get(sides)
            if shared is None:
                return class_graph(
                    self.problem, self.merged.class_rows, sides, self.resources, factor
                )
            if isinstance(shared, ImplicitGraph):
                return replace(shared, window=geometry.window(sides, factor))
            return shared.at(factor / (self.top or 1), geometry, geometry.window(sides, factor))

        return solve_graphs(self.problem, self.merged, graph_of, self.resources, smaller)
