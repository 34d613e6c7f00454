"""The exact multiples of a threat at which conflicts start and at which the floor passes a mark."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from advrisk.optimal.duplicates import Merged
from advrisk.optimal.graphs import stored_edges
from advrisk.optimal.resources import Resources
from advrisk.optimal.solving import Solution, class_graph, solve_at
from advrisk.optimal.sweep import Sweep
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import LimitError
from advrisk.runtime.progress import progress
from advrisk.threats import Ball
from advrisk.threats.reach import lp_norm

_GROWTH = 1.5
_RESOLUTION = 1e-10


def at_unit_eps(problem: Problem) -> Problem:
    """For a ball with one eps, the problem at eps 1, whose multiples are values of eps."""
    threat = problem.threat
    if isinstance(threat, Ball) and isinstance(threat.eps, float) and threat.eps != 1:
        return problem.under(Ball(1, threat.norm, scale=threat.scale, locked=threat.locked))
    return problem


def first_conflict(problem: Problem, merged: Merged, resources: Resources) -> float:
    """The least factor at which two rows conflict; infinite if locks keep all classes apart."""
    # The closest pair of each sample bounds the search in a larger one, which finds few pairs.
    generator, closest = np.random.default_rng(0), math.inf
    shuffled = [generator.permutation(rows) for rows in merged.class_rows]
    largest = max(map(len, shuffled))
    for size in (largest // 16**power + 1 for power in range(int(math.log(largest, 16)), -1, -1)):
        sample = [rows[:size] for rows in shuffled]
        for sides in problem.geometry.all_sides:
            factor = min(closest, _widest(problem))
            lists = stored_edges(
                class_graph(problem, sample, sides, resources, factor), resources, 48
            )
            left, right = lists.edges()
            gauges = problem.geometry.gauges(problem.y, lists.left[left], lists.right[right])
            closest = gauges.min(initial=closest)
            if closest == 0:
                return 0.0
    return float(closest)


def first_reaching(
    problem: Problem, merged: Merged, resources: Resources, units: int, start: float
) -> float:
    """The least factor at which the floor is `units` or more; `start` is the first conflict."""

    def reaches(solution: Solution, factor: float) -> bool:
        if solution.lower_units < units <= problem.units[solution.cover].sum():
            raise LimitError(
                f"At {factor:g} the bounds on the floor lie on both sides of that error, so the "
                "radius cannot be told exactly. Raise time_limit, or read it off a curve."
            )
        return solution.lower_units >= units

    low, high, below, above = _grow(problem, merged, resources, reaches, start)
    if above is None or below is None:
        return high  # infinite, or else the first conflict was enough
    sweep = Sweep(problem, merged, resources, high)
    with progress("Finding the radius") as advance:
        # The answer is the gauge of some pair, and no larger than any that the proof uses.
        for step in itertools.count():
            high = min(high, _largest_gauge(problem, above)) if len(problem.classes) == 2 else high
            if high - low <= _RESOLUTION * high:
                break
            factor = (low + high) / 2 if step % 4 < 3 else high * (1 - _RESOLUTION / 2)
            if reaches(solution := sweep.solve(factor), factor):
                high, above = factor, solution
            else:
                low = factor
            advance(1)
    return _largest_gauge(problem, above) if len(problem.classes) == 2 else high


def last_rise(problem: Problem, merged: Merged, resources: Resources, start: float) -> float:
    """A factor just past the floor's last rise, which without locks is to the constant's error.

    With many classes that would need exact covers of dense graphs. A factor is returned at which
    the pairwise bound, which cannot pass 1/2, is within a fifth of its own limit.
    """
    totals = problem.class_units().tolist()
    mark: float = sum(totals) - max(totals)
    if len(totals) > 2:
        mark, resources = 0.8 * min(mark, sum(totals) / 2), replace(resources, seconds=0)

    def enough(solution: Solution, factor: float) -> bool:
        return solution.lower_units >= mark

    low, high, below, above = _grow(problem, merged, resources, enough, start)
    if above is None and below is not None:
        mark = min(mark, below.lower_units)
        low, high, below, above = _grow(problem, merged, resources, enough, start)
    while below is not None and high - low > (high - start) / 10 and high > low * 1.02:
        middle = (low + high) / 2
        reached = enough(solve_at(problem, merged, resources, middle), middle)
        low, high = (low, middle) if reached else (middle, high)
    return high


def _grow(
    problem: Problem,
    merged: Merged,
    resources: Resources,
    enough: Callable[[Solution, float], bool],
    start: float,
) -> tuple[float, float, Solution | None, Solution | None]:
    """Enlarge the threat until it is enough: the last factor that was not and the first that was.

    Their solutions follow. The second is None if no factor is enough.
    """
    widest, low, below = _widest(problem), 0.0, None
    factor = min(start, widest)
    while True:
        solution = solve_at(problem, merged, resources, factor)
        if enough(solution, factor):
            return low, factor, below, solution
        if factor >= widest:
            return factor, math.inf, solution, None
        low, below, factor = factor, solution, min(max(factor * _GROWTH, widest / 256), widest)


def _largest_gauge(problem: Problem, solution: Solution) -> float:
    """The factor that the pairs in a two-class flow need."""
    positive, negative = solution.packing.rows.T
    return float(problem.geometry.gauges(problem.y, positive, negative).max(initial=0))


def _widest(problem: Problem) -> float:
    """A factor at which all rows conflict that ever do."""
    reach, features = problem.stated_reach, problem.features
    budgets: Array = np.concatenate([reach.down, reach.up])
    least = np.where(budgets > 0, budgets, np.inf).min(axis=0)
    return float(lp_norm((features.high - features.low) / least, reach.p)) * 1.001
