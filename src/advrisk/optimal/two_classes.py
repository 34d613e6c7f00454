"""Theorems 1 and 2 on a sample: one maximum flow, refined on demand into eta."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advrisk.certificate import LevelProof, Packing
from advrisk.optimal.duplicates import Merged
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.solvers.flow import MaxFlow, any_neighbours
from advrisk.solvers.graph import Graph
from advrisk.solvers.isotonic import isotonic


@dataclass(frozen=True, eq=False)
class TwoClasses:
    """A maximum flow from the positive leaders (left) to the negative ones."""

    problem: Problem
    merged: Merged
    graph: Graph
    flow: MaxFlow

    @property
    def lower_units(self) -> int:
        return int(self.flow.arcs.amount.sum())

    @cached_property
    def side(self) -> Array:
        """By row: +1 if every optimum keeps it, -1 if none does, else 0."""
        lean = self.flow.lean[self.merged.leader] * (2 * self.problem.y - 1)
        return np.where(self.problem.units > 0, lean, 1)

    @cached_property
    def cover(self) -> Array:
        """Where optima differ, this one predicts the negative class, as a score of 0 does."""
        return np.asarray(self.side < self.problem.y)

    @cached_property
    def partner(self) -> Array:
        partner = any_neighbours(self.graph, np.zeros(self.problem.n_rows, np.int32))
        rows = self.packing.rows
        partner = partner[self.merged.leader]
        partner[rows[:, 0]], partner[rows[:, 1]] = rows[:, 1], rows[:, 0]
        return partner

    @cached_property
    def packing(self) -> Packing:
        arcs = self.flow.arcs
        pairs = np.column_stack([arcs.left, arcs.right])
        return Packing(*self.merged.share_out(pairs, arcs.amount, self.problem.units), 1)

    @cached_property
    def levels(self) -> LevelProof:
        problem, merged = self.problem, self.merged
        positive, conflicted = problem.y == 1, (self.partner >= 0) & (merged.units > 0)
        levels = isotonic(self.graph, merged.units, positive, conflicted, self.flow)
        eta, arcs = levels.eta[merged.leader], levels.arcs
        with np.errstate(divide="ignore"):
            room = problem.units * np.where(positive, 1.0, eta / (1 - eta))
        pairs, sent = merged.share_out(np.column_stack([arcs.left, arcs.right]), arcs.amount, room)
        eta.flags.writeable = False
        return LevelProof(eta, pairs, sent)
