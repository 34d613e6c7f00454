"""The floor of randomised classifiers, after Dai et al. (2023).

A randomised classifier gives each row a chance of being right. Over rows of different classes that
can all reach one point, those chances sum to at most 1, and nothing else limits them.
"""

from typing import NamedTuple

import numpy as np

from advrisk.optimal.many_classes import ManyClasses
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.solvers.programs import keep_most
from advrisk.solvers.undirected import Undirected
from advrisk.threats.reach import lp_norm

MAX_SETS = 500_000


class RandomisedFloor(NamedTuple):
    """Bounds on the least expected error against an attacker who knows the odds, not the draw."""

    lower: float
    upper: float

    @property
    def exact(self) -> bool:
        return self.lower == self.upper


def randomised_floor(solution: ManyClasses, seconds: float) -> RandomisedFloor:
    problem, core = solution.problem, solution.lean == 0
    total, settled = int(problem.units.sum()), int(solution.graph.units[solution.lean < 0].sum())
    lower, upper = float(solution.pairwise_units / total), problem.share(solution.cover)
    if lower == upper or solution.graph.degrees[core].sum() > 2 * MAX_SETS:
        return RandomisedFloor(lower, upper)
    graph, rows = solution.graph.induced(core), np.flatnonzero(core)
    edges = np.column_stack(graph.double_cover().edges())
    sets, sure, possible = edges[edges[:, 0] < edges[:, 1]], [], []
    meet, room = np.ones(len(sets), bool), MAX_SETS
    while len(sets):
        sure.append(sets[meet])
        possible.append(sets)
        room -= len(sets)
        sets, complete = _one_larger(graph, sets, room)
        meet, apart = _common_point(problem, rows[sets])
        sets, meet = sets[~apart], meet[~apart]
        if not complete:
            sure.append(sets[meet])
            possible = []
            break

    def floor_with(constraints: list[Array]) -> float | None:
        kept = keep_most(constraints, graph.units, False, seconds / 2)
        return (settled + int(graph.units.sum()) - kept.most) / total if kept.optimal else None

    proved = floor_with(sure)
    lower = min(max(lower, proved or 0), upper)
    if possible and proved is not None:
        decided = sum(map(len, sure)) == sum(map(len, possible))
        upper = lower if decided else min(upper, floor_with(possible) or upper)
    return RandomisedFloor(lower, upper if upper > lower + 1e-9 else lower)


def _one_larger(graph: Undirected, cliques: Array, room: int) -> tuple[Array, bool]:
    """Up to `room` cliques that add a later vertex to one of these, and whether that is all."""
    sources, targets = graph.double_cover().edges()
    n, larger = len(graph.units), []
    keys = np.append(sources.astype(np.int64) * n + targets, n * n)
    for chunk in row_chunks(len(cliques), int(graph.degrees.max()), 1 << 21):
        last = cliques[chunk, -1].astype(np.int64)
        first = np.searchsorted(keys, last * n + last)
        counts = graph.starts[last + 1] - first
        at = np.arange(counts.sum()) + np.repeat(first + counts - np.cumsum(counts), counts)
        grown = np.column_stack([np.repeat(cliques[chunk], counts, axis=0), targets[at]])
        for place in range(cliques.shape[1] - 1):
            wanted = grown[:, place].astype(np.int64) * n + grown[:, -1]
            grown = grown[keys[np.searchsorted(keys, wanted)] == wanted]
        larger.append(grown[: max(room, 0)])
        room -= len(grown)
        if room < 0:
            break
    return np.concatenate(larger), room >= 0


def _common_point(problem: Problem, sets: Array) -> tuple[Array, Array]:
    """For sets that conflict in pairs: which surely share a point, and which surely do not."""
    geometry = problem.geometry
    meet, apart = np.ones(len(sets), bool), np.zeros(len(sets), bool)
    if geometry.reach.is_box or geometry.dimension == 1:  # intervals that meet in pairs all meet
        return meet, apart
    radii = geometry.reach.with_allowance(geometry.rounding).up[:, 0]
    for chunk in row_chunks(len(sets), sets.shape[1] * geometry.dimension):
        rows = sets[chunk]
        points = geometry.take(rows.ravel()).reshape(*rows.shape, -1).astype(float)
        points, reach = (points - points[:, :1]) / radii.max(), radii[problem.y[rows]] / radii.max()
        test = _euclidean if geometry.reach.p == 2 else _searched
        meet[chunk], apart[chunk] = test(points, reach, geometry.reach.p)
    return meet, apart


def _euclidean(points: Array, radii: Array, p: float) -> tuple[Array, Array]:
    """Ascend the dual of `min over c of max over i of |x_i - c|^2 - r_i^2`, a pair at a time."""
    gram, each = points @ points.mT, np.arange(len(points))
    offsets = gram.diagonal(axis1=1, axis2=2) - radii**2
    mix = np.full(radii.shape, 1 / radii.shape[1])
    for _ in range(60 * radii.shape[1]):
        pulls = np.einsum("sij,sj->si", gram, mix)
        excess = offsets - 2 * pulls + np.vecdot(mix, pulls)[:, None]
        meet, apart = excess.max(axis=1) <= 1e-12, np.vecdot(mix, excess) > 1e-12
        if (meet | apart).all():
            break
        far, near = excess.argmax(axis=1), np.where(mix > 0, excess, np.inf).argmin(axis=1)
        squared = gram[each, far, far] + gram[each, near, near] - 2 * gram[each, far, near]
        step = (excess[each, far] - excess[each, near]) / (2 * squared + 1e-300)
        step = np.minimum(step, mix[each, near])
        mix[each, far] += step
        mix[each, near] -= step
    return meet, apart


def _searched(points: Array, radii: Array, p: float) -> tuple[Array, Array]:
    """Look for a common point by subgradient steps. Failing to find one proves nothing."""
    meet, centres = np.zeros(len(points), bool), np.median(points, axis=1)
    pending = np.arange(len(points))
    for _ in range(100):
        gaps = points[pending] - centres[pending, None]
        excess = lp_norm(gaps, p) - radii[pending]
        meet[pending] = excess.max(axis=1) <= 1e-12
        still = np.flatnonzero(~meet[pending])
        gap, pending = gaps[still, excess[still].argmax(axis=1)], pending[still]
        slope = np.sign(gap) * (np.abs(gap) / lp_norm(gap, p)[:, None]) ** (p - 1)
        centres[pending] += (
            slope * (1.5 * excess[still].max(axis=1) / np.vecdot(slope, slope))[:, None]
        )
    return meet, np.zeros_like(meet)
