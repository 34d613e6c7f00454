"""Merging identical rows into weights before a solve, and sharing its flows out again after."""

import math
from dataclasses import dataclass

import numpy as np

from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.jit import kernel

_LEAST_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Merged:
    """Each set of identical rows is solved as one of them, its leader.

    Attributes:
        class_rows: The leaders of each class.
        units: By row; a leader holds its whole set's.
        leader: By row.
        following: By row, the next of its set or -1; None if nothing was merged.
    """

    class_rows: list[Array]
    units: Array
    leader: Array
    following: Array | None

    def share_out(self, rows: Array, amounts: Array, room: Array) -> tuple[Array, Array]:
        """Turn sets of leaders, with an amount each, into sets of rows that fill their `room`."""
        if self.following is None:
            return rows, amounts
        room, current = room.astype(amounts.dtype), np.arange(len(room))
        for place in range(rows.shape[1]):
            leaders = np.ascontiguousarray(rows[:, place])
            origin, members, amounts = _share_out(leaders, amounts, room, current, self.following)
            rows = rows[origin]
            rows[:, place] = members
        return rows, amounts


def merge_duplicates(problem: Problem) -> Merged:
    """Merge identical rows of a class, if a sample suggests that the typical row has a twin."""
    leader, following = np.arange(problem.n_rows), np.full(problem.n_rows, -1)
    if problem.n_rows < _LEAST_ROWS or not _often_repeats(problem):
        return Merged(problem.class_rows, problem.units, leader, None)
    rows, repeats = _sorted_into_runs(problem, np.concatenate(problem.class_rows))
    starts = np.flatnonzero(~repeats)
    leader[rows] = rows[starts][np.cumsum(~repeats) - 1]
    following[rows[:-1][repeats[1:]]] = rows[repeats]
    units = np.zeros_like(problem.units)
    units[rows[starts]] = np.add.reduceat(problem.units[rows], starts)
    return Merged([side[units[side] > 0] for side in problem.class_rows], units, leader, following)


def _often_repeats(problem: Problem) -> bool:
    # If each row has one twin, 8 pairs of twins are expected among this many.
    size = 4 * math.isqrt(problem.n_rows)
    sample = np.random.default_rng(0).choice(problem.n_rows, size, replace=False)
    return bool(_sorted_into_runs(problem, sample)[1].sum() >= 8)


def _sorted_into_runs(problem: Problem, rows: Array) -> tuple[Array, Array]:
    """The rows with identical ones adjacent, and whether each repeats the one before."""
    geometry = problem.geometry
    kinds = (
        problem.y if geometry.groups is None else geometry.groups * len(problem.classes) + problem.y
    )
    mix = np.random.default_rng(0).random(geometry.dimension) / geometry.dimension
    chunks = row_chunks(len(rows), geometry.dimension)
    hashes = np.concatenate(
        [np.einsum("ij,j", geometry.take(rows[chunk]), mix) for chunk in chunks]
    )
    rows = rows[np.argsort(hashes + kinds[rows] * math.pi * (np.abs(hashes).max() or 1))]
    previous, repeats = np.roll(rows, 1), np.empty(len(rows), bool)
    for chunk in chunks:
        repeats[chunk] = (geometry.take(rows[chunk]) == geometry.take(previous[chunk])).all(axis=1)
    repeats[0] = False
    return rows, repeats & (kinds[rows] == kinds[previous])


@kernel
def _share_out(
    leaders: Array, amounts: Array, room: Array, current: Array, following: Array
) -> tuple[Array, Array, Array]:
    most, count = len(leaders) + len(room), 0
    origin, members = np.empty(most, np.int64), np.empty(most, np.int64)
    pieces = np.empty(most, amounts.dtype)
    for at in range(len(leaders)):
        rest = amounts[at]
        while rest > 0:
            member, piece = current[leaders[at]] if leaders[at] >= 0 else -1, rest
            if member >= 0 and following[member] >= 0:  # the last member takes whatever is left
                piece = min(rest, room[member])
                room[member] -= piece
                if room[member] <= 0:
                    current[leaders[at]] = following[member]
            origin[count], members[count], pieces[count] = at, member, piece
            count += 1
            rest -= piece
    return origin[:count], members[:count], pieces[:count]
