"""From conflict graphs to a solution, for any number of classes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from advrisk.optimal.duplicates import Merged
from advrisk.optimal.graphs import conflict_graph
from advrisk.optimal.many_classes import ManyClasses, solve_many
from advrisk.optimal.resources import Resources
from advrisk.optimal.two_classes import TwoClasses
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.solvers.flow import NO_ARCS, max_flow
from advrisk.solvers.graph import Graph

Solution = TwoClasses | ManyClasses


def class_graph(
    problem: Problem, rows: list[Array], a: int, b: int, resources: Resources, factor: float = 1.0
) -> Graph:
    """The conflicts from `rows[a]` to `rows[b]`, under `factor` times the threat."""
    if a >= len(rows):  # one class is two, of which the positive one has no rows
        rows, a, b = [np.zeros(0, np.int64)], 0, 0
    window = problem.geometry.window(a, b, factor)
    return conflict_graph(problem.geometry, rows[a], rows[b], window, resources)


def solve_at(
    problem: Problem,
    merged: Merged,
    resources: Resources,
    factor: float = 1.0,
    smaller: Solution | None = None,
) -> Solution:
    """Search and solve under `factor` times the threat."""
    graph_of = partial(class_graph, problem, merged.class_rows, resources=resources, factor=factor)
    return solve_graphs(problem, merged, graph_of, resources, smaller)


def solve_graphs(
    problem: Problem,
    merged: Merged,
    graph_of: Callable[[int, int], Graph],
    resources: Resources,
    smaller: Solution | None = None,
) -> Solution:
    """`smaller`, the solution under a smaller threat, gives the flow a start."""
    if len(problem.classes) > 2:
        return solve_many(problem, merged, graph_of, resources)
    graph, start = graph_of(1, 0), smaller.flow.arcs if isinstance(smaller, TwoClasses) else NO_ARCS
    return TwoClasses(problem, merged, graph, max_flow(graph, merged.units, start))
