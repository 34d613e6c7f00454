"""From conflict graphs to a solution, for any number of classes."""

from collections.abc import Callable
from functools import partial

from advrisk.optimal.duplicates import Merged
from advrisk.optimal.graphs import conflict_graph
from advrisk.optimal.many_classes import ManyClasses, refuse_dense_classes, solve_many
from advrisk.optimal.resources import Resources
from advrisk.optimal.two_classes import TwoClasses
from advrisk.problem import Problem, Sides
from advrisk.runtime.arrays import Array
from advrisk.solvers.flow import max_flow
from advrisk.solvers.graph import Graph

Solution = TwoClasses | ManyClasses


def class_graph(
    problem: Problem, rows: list[Array], sides: Sides, resources: Resources, factor: float = 1.0
) -> Graph:
    """The conflicts between two sides, among `rows` by class, under `factor` times the threat."""
    window = problem.geometry.window(sides, factor)
    return conflict_graph(problem.geometry, *sides.rows(rows), window, resources)


def solve_at(
    problem: Problem, merged: Merged, resources: Resources, factor: float = 1.0
) -> Solution:
    """Search and solve under `factor` times the threat."""
    refuse_dense_classes(problem, merged, resources, factor)
    graph_of = partial(class_graph, problem, merged.class_rows, resources=resources, factor=factor)
    return solve_graphs(problem, merged, graph_of, resources)


def solve_graphs(
    problem: Problem, merged: Merged, graph_of: Callable[[Sides], Graph], resources: Resources
) -> Solution:
    if len(problem.classes) > 2:
        return solve_many(problem, merged, graph_of, resources)
    graph = graph_of(problem.geometry.all_sides[0])
    return TwoClasses(problem, merged, graph, max_flow(graph, merged.units))
