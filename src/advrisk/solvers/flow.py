"""Maximum flow from left to right across a conflict graph, by push-relabel.

Only vertices have capacities. A right vertex's label is a lower bound on how many left vertices
must give way before flow sent to it finds spare capacity; a left vertex has the least label of its
neighbours. Each phase makes the labels exact by a search, then pushes for about as long.
"""

from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import interruptible, stop_flag
from advrisk.solvers.graph import DEAD, Graph, Index, Side

_QUICK_ROWS = 10_000

_CLIMB = 3
"""A label that rises by more in one phase is probably chasing nothing; it waits for the search."""


class Arcs(NamedTuple):
    """`amount[k]` flows from `left[k]` to `right[k]`."""

    left: Array
    right: Array
    amount: Array

    def where(self, chosen: Array | slice) -> "Arcs":
        return Arcs(self.left[chosen], self.right[chosen], self.amount[chosen])

    @staticmethod
    def join(parts: "list[Arcs]") -> "Arcs":
        return Arcs(*map(np.concatenate, zip(NO_ARCS, *parts, strict=True)))


NO_ARCS = Arcs(*np.zeros((3, 0), np.int64))


@dataclass(frozen=True, eq=False)
class MaxFlow:
    """A maximum flow between rows, and where its residual graph leads.

    Attributes:
        lean: By row: +1 where unsent supply can reach it, -1 where it can reach unmet demand,
            else 0. Left rows at -1 and right rows at +1 are in every minimum cover; rows at 0 that
            carry flow are in some.
    """

    arcs: Arcs
    lean: Array


def max_flow(graph: Graph, capacity: Array) -> MaxFlow:
    """The maximum flow under integer capacities by row."""
    solve = partial(_max_flow, graph, capacity)
    return interruptible(solve) if len(graph.left) > _QUICK_ROWS else solve()


def _max_flow(graph: Graph, capacity: Array) -> MaxFlow:
    (forward, backward), stop = graph.sides(), stop_flag()
    excess, spare = capacity[graph.left], capacity[graph.right]
    n_left, n_right = len(excess), len(spare)
    arcs = NO_ARCS

    def pushed(labels: tuple[Array, Array], active: Array, budget: int, climb: int) -> Arcs:
        pool = Arcs(*(np.concatenate([part, np.empty(budget, np.int64)]) for part in arcs))
        used = _push(
            forward, excess, spare, *labels, active, pool, len(arcs.left), budget, climb, stop
        )
        return pool.where(slice(_tidy(pool, used, n_left, n_right)))

    if n_left:  # a greedy start needs no search: it uses spare capacity only
        order = graph.hardest_first().astype(np.int32)
        labels = np.zeros(n_left, np.int32), (spare == 0).astype(np.int32) * DEAD
        arcs = pushed(labels, order[excess[order] > 0], n_left + n_right, climb=0)
    with progress("Solving") as advance:
        while True:
            left_labels, right_labels, reached = _distances(backward, spare, n_left, arcs, stop)
            active = reached[excess[reached] > 0]
            if not len(active):
                break
            arcs = pushed((left_labels, right_labels), active, len(reached) + 4096, _CLIMB)
            advance(1)
    reverse = Arcs(arcs.right, arcs.left, arcs.amount)
    right_back, left_back, _ = _distances(forward, excess, n_right, reverse, stop)
    if stop[0]:
        raise CancelledError
    lean = np.zeros(len(capacity), np.int8)
    lean[graph.left] = (left_back < DEAD).astype(np.int8) - (left_labels < DEAD)
    lean[graph.right] = (right_back < DEAD).astype(np.int8) - (right_labels < DEAD)
    return MaxFlow(Arcs(graph.left[arcs.left], graph.right[arcs.right], arcs.amount), lean)


def any_neighbours(graph: Graph, rank: Array) -> Array:
    """By row, a row of least `rank` (by row; `DEAD` bars it) that it conflicts with, or -1."""
    found = np.full(len(rank), -1)
    for side, sources, targets in zip(
        graph.sides(), (graph.left, graph.right), (graph.right, graph.left), strict=True
    ):
        lowest = _any_neighbours(side, len(sources), rank[targets].astype(np.int32))
        found[sources] = np.append(targets, -1)[lowest]
    return found


@kernel
def _any_neighbours(side: Side, n_sources: int, labels: Array) -> Array:
    found = np.empty(n_sources, np.int64)
    side.index_labels(labels)
    for source in range(n_sources):
        found[source] = side.lowest(source, np.int64(0), labels)
    return found


@helper
def _link(ends: Array, used: int, n_vertices: int) -> tuple[Array, Array]:
    """The arcs at each vertex as linked lists: the first by vertex, the next by arc."""
    first, following = np.full(n_vertices, -1, np.int32), np.empty(len(ends), np.int32)
    for arc in range(used):
        following[arc], first[ends[arc]] = first[ends[arc]], arc
    return first, following


@kernel
def _distances(
    backward: Side, spare: Array, n_left: int, arcs: Arcs, stop: Array
) -> tuple[Array, Array, Array]:
    """Exact labels of both sides, and the left vertices that are not dead, lowest first."""
    first, following = _link(arcs.left, len(arcs.left), n_left)
    left_labels, right_labels = np.full(n_left, DEAD, np.int32), np.full(len(spare), DEAD, np.int32)
    taken, reached = np.zeros(n_left, np.int32), np.empty(n_left, np.int32)
    backward.index_labels(taken)
    queue, head, tail = np.empty(len(spare), np.int32), 0, 0
    n_reached: Index = np.int64(0)
    for right in range(len(spare)):
        if spare[right] > 0:
            right_labels[right], queue[tail] = 0, right
            tail += 1
    while head < tail and n_reached < n_left and not stop[0]:
        right, before = queue[head], n_reached
        head += 1
        n_reached = backward.take(np.int64(right), taken, reached, n_reached)
        for at in range(before, n_reached):
            left_labels[reached[at]] = right_labels[right]
            arc = first[reached[at]]
            while arc >= 0:
                held = arcs.right[arc]
                if right_labels[held] == DEAD:
                    right_labels[held], queue[tail] = right_labels[right] + 1, held
                    tail += 1
                arc = following[arc]
    return left_labels, right_labels, reached[:n_reached]


@kernel
def _push(
    forward: Side,
    excess: Array,
    spare: Array,
    left_labels: Array,
    right_labels: Array,
    active: Array,
    pool: Arcs,
    used: int,
    budget: int,
    climb: int,
    stop: Array,
) -> int:
    """Push from active vertices in turn, `budget` times at most. Returns the arcs in use."""
    first, following = _link(pool.right, used, len(spare))
    current = first.copy()  # by right vertex: no arc before this can give way
    forward.index_labels(right_labels)
    highest = left_labels + np.int64(climb)
    queue, head, waiting = np.empty(len(excess) + 1, np.int32), 0, len(active)
    for at in range(waiting):
        queue[at] = active[at]
    while waiting and budget and not stop[0]:
        budget -= 1
        left = np.int64(queue[head])
        right = forward.lowest(left, np.int64(left_labels[left]), right_labels)
        label = left_labels[left] = right_labels[right] if right >= 0 else DEAD
        stuck = right < 0 or label > highest[left]
        if not stuck:
            moved = min(excess[left], spare[right])
            spare[right] -= moved
            arc, freed = current[right] if label else -1, -1
            while arc >= 0:
                holder = pool.left[arc]
                if left_labels[holder] < label and pool.amount[arc]:
                    if moved == excess[left]:
                        break
                    if excess[holder] == 0:
                        queue[(head + waiting) % len(queue)] = holder
                        waiting += 1
                    returned = min(excess[left] - moved, pool.amount[arc])
                    pool.amount[arc] -= returned
                    excess[holder] += returned
                    moved += returned
                    if pool.amount[arc]:
                        break
                    freed = arc
                arc = following[arc]
            current[right] = arc
            if moved:
                if freed < 0:
                    freed, used = used, used + 1
                    following[freed], first[right] = first[right], freed
                pool.left[freed], pool.right[freed], pool.amount[freed] = left, right, moved
                excess[left] -= moved
            if arc < 0 and spare[right] == 0:
                least, arc = DEAD, first[right]
                while arc >= 0:
                    if pool.amount[arc]:
                        least = min(least, left_labels[pool.left[arc]])
                    arc = following[arc]
                right_labels[right] = least + 1 if least < len(spare) else DEAD
                current[right] = first[right]
                forward.raised(right, np.int64(label), right_labels)
        if stuck or excess[left] == 0:
            head = head + 1 if head < len(excess) else 0
            waiting -= 1
    return used


@kernel
def _tidy(pool: Arcs, used: int, n_left: int, n_right: int) -> int:
    """Merge parallel arcs and move those with flow to the front. Returns how many they are."""
    first, following = _link(pool.right, used, n_right)
    latest = np.full(n_left, -1, np.int32)
    for right in range(n_right):
        arc = first[right]
        while arc >= 0:
            twin = latest[pool.left[arc]]
            if twin >= 0 and pool.right[twin] == right:
                pool.amount[twin] += pool.amount[arc]
                pool.amount[arc] = 0
            else:
                latest[pool.left[arc]] = arc
            arc = following[arc]
    kept = 0
    for arc in range(used):
        pool.left[kept], pool.right[kept] = pool.left[arc], pool.right[arc]
        pool.amount[kept] = pool.amount[arc]
        kept += pool.amount[arc] > 0
    return kept
