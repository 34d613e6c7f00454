"""The floor for three or more classes: a least cover of the conflicts, which is NP-hard."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from advrisk.certificate import Packing
from advrisk.optimal.duplicates import Merged
from advrisk.optimal.graphs import stored_edges
from advrisk.optimal.resources import Resources
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.progress import progress
from advrisk.solvers.cover import bound_cover
from advrisk.solvers.flow import any_neighbours, max_flow
from advrisk.solvers.graph import Graph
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
        y, units = self.problem.y, self.merged.units
        totals = [int(units[rows].sum()) for rows in self.merged.class_rows]
        floors = np.zeros((len(totals),) * 2)
        for a in range(len(totals)):
            from_class = self.graph.between(y == a, y > a)
            for b in np.unique(y[from_class.right[np.unique(from_class.targets)]]):
                flow = max_flow(from_class.within(np.where((y == a) | (y == b), 0, -1)), units)
                floors[a, b] = floors[b, a] = int(flow.arcs.amount.sum()) / (totals[a] + totals[b])
        return floors


def solve_many(
    problem: Problem, merged: Merged, graph_of: Callable[[int, int], Graph], resources: Resources
) -> ManyClasses:
    graph = _all_conflicts(merged, graph_of, resources)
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


def _all_conflicts(
    merged: Merged, graph_of: Callable[[int, int], Graph], resources: Resources
) -> Undirected:
    class_pairs = list(itertools.combinations(range(len(merged.class_rows)), 2))
    ends, count = [], 0
    with progress("Finding conflicts between classes", len(class_pairs)) as advance:
        for a, b in class_pairs:
            lists = stored_edges(graph_of(b, a), resources, _BYTES_PER_EDGE, already=count)
            left, right = lists.edges()
            ends.append(np.stack([lists.left[left], lists.right[right]], dtype=np.int32))
            count += len(left)
            advance(1)
    one, other = np.concatenate(ends, axis=1)
    return Undirected.from_edges(one, other, merged.units)
