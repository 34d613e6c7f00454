"""The least cover of a many-class graph, bounded from both sides until they meet or time is up."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import thread_map
from advrisk.solvers.cliques import CliqueProgram
from advrisk.solvers.keep import anneal, best_of_both
from advrisk.solvers.programs import keep_most
from advrisk.solvers.undirected import Undirected

_EXACT_EDGES = 60_000  # beyond this, branch and bound seldom gets past its first relaxation
_SLICE_SECONDS = 0.5
_PATIENCE = 12  # slices without progress
_CLASSES_TRIED = 16


@dataclass(frozen=True, eq=False)
class CoverBounds:
    """`kept` has no conflicts, and every cover weighs `lower` units or more.

    The priced `cliques` prove that bound, except for what branch and bound added to it.
    """

    kept: Array
    lower: int
    cliques: Array
    prices: Array


def bound_cover(
    graph: Undirected, classes: Array, pairs: Array, prices: Array, seconds: float
) -> CoverBounds:
    """Start from priced `pairs`, the optimum of the pairwise program."""
    deadline = time.monotonic() + seconds
    search = _Search(graph, classes, CliqueProgram(graph, pairs, prices, classes.max() + 1))
    small = np.bincount(search.part, graph.degrees) <= 2 * _EXACT_EDGES
    with progress("Closing the bounds", seconds) as advance:
        for step in range(1 << 30):
            started = time.monotonic()
            if started >= deadline or not search.open_parts.any():
                break
            gap = search.gap
            upper = partial(search.lower_upper, search.program.shares > 0.5)
            thread_map(lambda work: work(), [partial(search.raise_lower), upper])
            search.idle = 0 if search.gap < gap else search.idle + 1
            if step >= 3 and (search.open_parts & small).any():
                search.finish_exactly(np.flatnonzero(search.open_parts & small), deadline)
                small[:] = False
            if search.idle >= _PATIENCE:
                break
            advance(time.monotonic() - started)
    kept = search.kept
    # A swap can leave some row free to return, so sweep until none is.
    while not np.array_equal(kept, fuller := anneal(graph, kept, np.zeros(1), 0)):
        kept = fuller
    return CoverBounds(kept, int(search.lower.sum()), *search.proof)


class _Search:
    """Both bounds for each connected part of the graph."""

    def __init__(self, graph: Undirected, classes: Array, program: CliqueProgram) -> None:
        self.graph, self.classes, self.program = graph, classes, program
        self.part = graph.components()
        self.idle = self.runs = 0
        self.proof = program.cliques, program.prices.copy()
        self.proved = self._proved(*self.proof)
        self.searched = np.zeros(len(self.proved), np.int64)
        self.kept = np.zeros(len(classes), bool)
        self._try_each_class()

    @property
    def lower(self) -> Array:
        rounded = np.ceil(self.proved * (1 - 1e-12) - 1e-4).astype(np.int64)
        return np.minimum(np.maximum(rounded, self.searched), self.upper)

    @property
    def upper(self) -> Array:
        return self._by_part(self.graph.units * ~self.kept)

    @property
    def open_parts(self) -> Array:
        return np.asarray(self.lower < self.upper)

    @property
    def gap(self) -> int:
        return int((self.upper - self.lower).sum())

    def raise_lower(self) -> None:
        stop = time.monotonic() + _SLICE_SECONDS
        for _ in range(30):
            self.program.improve()
            if time.monotonic() > stop:
                break
        latest = self.program.cliques, self.program.prices
        proved = self._proved(*latest)
        better = proved > self.proved
        old, new = ~better[self.part[self.proof[0][:, 0]]], better[self.part[latest[0][:, 0]]]
        cliques, prices = (
            np.concatenate([a[old], b[new]]) for a, b in zip(self.proof, latest, strict=True)
        )
        self.proof, self.proved = (cliques, prices), np.maximum(proved, self.proved)

    def lower_upper(self, favoured: Array) -> None:
        """Anneal from the best set or, by turns, from the rows that the linear program favours."""
        self.runs += 1
        start, heat = self.kept, 0.12 + 0.12 * np.random.default_rng(self.runs).random()
        if self.runs % 2 == 0:
            start, heat = favoured.copy(), 0.1
            start[favoured] = self.graph.induced(favoured).degrees == 0
        sweeps = min(200 * self.runs, max(20, int(4e9 // (len(self.graph.targets) + 1000))))
        found = anneal(self.graph, start, np.linspace(heat, 0.08, sweeps), self.runs)
        self.kept = best_of_both(self.graph, self.kept, found)
        self._try_each_class()

    def finish_exactly(self, parts: Array, deadline: float) -> None:
        sizes, totals = np.bincount(self.part), self._by_part(self.graph.units)
        for part in parts[np.argsort(sizes[parts])]:
            if (seconds := deadline - time.monotonic()) <= 0:
                break
            inside = self.part == part
            graph, number = self.graph.induced(inside), np.append(np.cumsum(inside) - 1, -1)
            edges = np.column_stack(graph.double_cover().edges())
            cliques = number[self.proof[0][inside[self.proof[0][:, 0]]]]
            found = keep_most(
                [edges[edges[:, 0] < edges[:, 1]], cliques], graph.units, True, seconds * 0.7
            )
            if found.shares is not None:
                candidate = np.zeros_like(inside)
                candidate[inside] = found.shares > 0.5
                self.kept = best_of_both(self.graph, self.kept, candidate)
            if found.optimal:
                self.searched[part] = graph.units[~self.kept[inside]].sum()
            elif found.most < totals[part]:
                self.searched[part] = totals[part] - int(found.most * (1 + 1e-6) + 1e-3)

    def _try_each_class(self) -> None:
        for code in np.argsort(-np.bincount(self.classes, self.graph.units))[:_CLASSES_TRIED]:
            self.kept = best_of_both(self.graph, self.kept, self.classes == code)

    def _proved(self, cliques: Array, prices: Array) -> Array:
        lines, places = np.nonzero(cliques >= 0)
        load = np.bincount(cliques[lines, places], prices[lines], len(self.part))
        gain = np.minimum(load, self.graph.units) - np.bincount(cliques[:, 0], prices, len(load))
        return np.bincount(self.part, gain)

    def _by_part(self, units: Array) -> Array:
        totals = np.zeros(self.part.max() + 1, np.int64)
        np.add.at(totals, self.part, units)
        return totals
