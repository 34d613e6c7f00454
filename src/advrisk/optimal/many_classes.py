"""The floor for three or more classes: a least cover of the conflicts, which is NP-hard."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from advrisk.certificate import Packing
from advrisk.optimal.duplicates import Merged
from advrisk.optimal.graphs import stored_edges, too_many_conflicts
from advrisk.optimal.resources import Resources
from advrisk.problem import Problem, Sides
from advrisk.runtime.arrays import Array
from advrisk.runtime.progress import progress
from advrisk.search import sampled_density
from advrisk.solvers.cover import bound_cover
from advrisk.solvers.flow import any_neighbours, max_flow
from advrisk.solvers.graph import Graph
from advrisk.solvers.lists import ListGraph
from advrisk.solvers.undirected import Undirected

_BYTES_PER_EDGE = 80  # both directions of the graph, its transpose and its core


@dataclass(frozen=True, eq=False)
class ManyClasses:
    """Bounds on the least cover of `graph`, whose vertices are the rows.

    Attributes:
        lean: By leader: +1 if every optimum keeps it, -1 if none does, 0 if that is not known.
        pairwise_units: The optimum of the pairwise linear program.
        cliques, prices: The proof of the lower bound, among leaders.
    """

    problem: Problem
    merged: Merged
    graph: Undirected
    lean: Array
    kept: Array
    pairwise_units: Fraction
    lower_units: int
    cliques: Array
    prices: Array

    @cached_property
    def side(self) -> Array:
        return np.asarray(self.lean[self.merged.leader])

    @cached_property
    def cover(self) -> Array:
        return np.asarray(~self.kept[self.merged.leader])

    @cached_property
    def partner(self) -> Array:
        """By row, one that it conflicts with; a kept one if there is any."""
        n_rows = self.problem.n_rows
        partner = any_neighbours(self.graph.double_cover(), np.tile(~self.kept, 2))[:n_rows]
        return np.where(partner < 0, -1, partner - n_rows)[self.merged.leader]

    @cached_property
    def packing(self) -> Packing:
        scale = max(2, 2 ** (60 - int(self.problem.units.sum()).bit_length()))
        amounts = (self.prices * scale).astype(np.int64)
        sets = self.cliques[amounts > 0], amounts[amounts > 0]
        return Packing(*self.merged.share_out(*sets, self.problem.units * scale), scale)

    def pair_floors(self) -> Array:
        """For each pair of classes, the floor on their rows alone."""
        y, size = self.problem.y, len(self.problem.classes)
        one, other = self.graph.double_cover().edges()
        ends = one[y[one] < y[other]], other[y[one] < y[other]]
        # One flow serves all pairs, with a copy of each row for each class that it meets.
        (left, sources), (right, targets) = (
            np.unique(np.int64(size) * own + y[far], return_inverse=True)
            for own, far in (ends, ends[::-1])
        )
        copies = np.concatenate([left, right])
        sides = np.split(np.arange(len(copies)), [len(left)])
        arcs = max_flow(
            ListGraph.from_edges(sides[0], sides[1], sources, targets),
            self.graph.units[copies // size],
        ).arcs
        lost = np.zeros((size, size))
        np.add.at(lost, (y[left[arcs.left] // size], left[arcs.left] % size), arcs.amount)
        totals = self.problem.class_units()
        return np.asarray((lost + lost.T) / np.maximum(totals + totals[:, None], 1))


def solve_many(
    problem: Problem, merged: Merged, graph_of: Callable[[Sides], Graph], resources: Resources
) -> ManyClasses:
    graph = _all_conflicts(problem, merged, graph_of, resources)
    n_rows, flow = problem.n_rows, graph.pairwise_flow()
    # Where the pairwise program is sure of a row, so is every least cover (Nemhauser and Trotter).
    lean = np.where(graph.degrees > 0, flow.lean[:n_rows], 1)
    pairs = np.column_stack([flow.arcs.left, flow.arcs.right - n_rows])
    prices, core, kept = flow.arcs.amount / 2, lean == 0, lean > 0
    lower = int(graph.units[lean < 0].sum())
    if core.any():
        inner, number = core[pairs[:, 0]], np.cumsum(core) - 1
        start = number[pairs[inner]], prices[inner]
        bounds = bound_cover(graph.induced(core), problem.y[core], *start, resources.seconds)
        kept[core], lower = bounds.kept, lower + bounds.lower
        outer = np.pad(
            pairs[~inner], ((0, 0), (0, bounds.cliques.shape[1] - 2)), constant_values=-1
        )
        pairs = np.concatenate([outer, np.append(np.flatnonzero(core), -1)[bounds.cliques]])
        prices = np.concatenate([prices[~inner], bounds.prices])
    pairwise = Fraction(int(flow.arcs.amount.sum()), 2)
    return ManyClasses(problem, merged, graph, lean, kept, pairwise, lower, pairs, prices)


def refuse_dense_classes(
    problem: Problem, merged: Merged, resources: Resources, factor: float
) -> None:
    """Refuse at once if a sample shows far more conflicts among many classes than can be stored."""
    if len(problem.classes) > 2 and problem.n_rows**2 * _BYTES_PER_EDGE > resources.memory:
        geometry, edges = problem.geometry, 0.0
        for sides in geometry.all_sides:
            left, right = sides.rows(merged.class_rows)
            if pairs := len(left) * len(right):
                edges += pairs * sampled_density(
                    geometry, left, right, geometry.window(sides, factor)
                )
        if edges * _BYTES_PER_EDGE > 2 * resources.memory:
            raise too_many_conflicts(edges, edges * _BYTES_PER_EDGE, resources)


def _all_conflicts(
    problem: Problem, merged: Merged, graph_of: Callable[[Sides], Graph], resources: Resources
) -> Undirected:
    ends, count = [], 0
    with progress("Pairing classes", len(problem.geometry.all_sides)) as advance:
        for sides in problem.geometry.all_sides:
            lists = stored_edges(graph_of(sides), resources, _BYTES_PER_EDGE, already=count)
            left, right = lists.edges()
            ends.append(np.stack([lists.left[left], lists.right[right]], dtype=np.int32))
            count += len(left)
            advance(1)
    one, other = np.concatenate(ends, axis=1)
    return Undirected.from_edges(one, other, merged.units)
