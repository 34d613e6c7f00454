"""Placing new points among the rows: whose reachable sets hold them, and which row is nearest."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from advrisk.optimal.graphs import conflict_graph
from advrisk.optimal.resources import Resources
from advrisk.problem import Features, Geometry, Problem, Sides, read_features
from advrisk.problem.geometry import make_geometry
from advrisk.problem.locks import group_codes
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.solvers.flow import any_neighbours
from advrisk.threats import Reach


@dataclass(frozen=True, eq=False)
class Locator:
    """`values` holds the problem's rows and then the new points, as a class that cannot move."""

    problem: Problem
    resources: Resources
    values: Array
    groups: Array | None

    @classmethod
    def of(cls, problem: Problem, resources: Resources, new: Features) -> "Locator":
        known = problem.features
        if new.values.shape[1] != known.values.shape[1] or new.text.keys() != known.text.keys():
            raise InputError(
                f"X has {new.values.shape[1]} numeric and {len(new.text)} text columns; the "
                f"classifier has {known.values.shape[1]} and {len(known.text)}."
            )
        groups = group_codes(
            np.concatenate([side.text[name].levels[side.text[name].codes] for side in (known, new)])
            for name in known.text
        )
        values = np.concatenate([known.values, new.values])
        return cls(problem, resources, values, groups)

    @property
    def new(self) -> Array:
        return np.arange(self.problem.n_rows, len(self.values))

    @cached_property
    def _geometry(self) -> Geometry:
        reach, features = self.problem.reach, self.problem.features
        down, up = (np.pad(side, ((0, 1), (0, 0))) for side in (reach.down, reach.up))
        if self.values.size:
            features = read_features(self.values)
        else:
            features = replace(features, values=self.values)
        return make_geometry(features, Reach(reach.p, down, up), self.groups)

    def holder(self, code: int, rows: Array, rank: Array) -> Array:
        """By new point, the row of least rank that reaches it, if `rows` move as a class does."""
        window = self._geometry.window(Sides((len(self.problem.classes),), (code,)))
        graph = conflict_graph(self._geometry, self.new, rows, window, self.resources)
        ranks = np.zeros(len(self.values), np.int32)
        ranks[rows] = np.unique(rank, return_inverse=True)[1]
        return np.asarray(any_neighbours(graph, ranks)[self.new])

    def nearest(self, asking: Array, rows: Array) -> Array:
        """For the new points in a mask, the nearest of `rows`, by preference with the same text.

        Distance is Euclidean, with each column in units of its budget.
        """
        from sklearn.neighbors import NearestNeighbors

        new, reach, features = self.new[asking], self.problem.reach, self.problem.features
        found = np.full(len(new), rows[0])
        widths, spans = (reach.down + reach.up).max(axis=0), features.high - features.low
        unit = np.where(widths > 0, widths, np.where(spans > 0, spans / 100, 1))
        groups = np.zeros(len(self.values), int) if self.groups is None else self.groups
        method = "kd_tree" if len(unit) <= 6 else "brute"  # its own choice keeps the tree to 15
        for group in np.unique(groups[new]):
            alike, asked = rows[groups[rows] == group], groups[new] == group
            alike = alike if len(alike) else rows
            if len(unit):
                known, queries = (
                    (self.values[at] - features.low) / unit for at in (alike, new[asked])
                )
                search = NearestNeighbors(n_neighbors=1, algorithm=method).fit(known)
                alike = alike[search.kneighbors(queries, return_distance=False)[:, 0]]
            found[asked] = alike if len(unit) else alike[0]
        return found
