"""Heavy sets of rows without conflicts: each is a classifier, and so an upper bound."""

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel
from advrisk.solvers.flow import max_flow
from advrisk.solvers.undirected import Undirected


def best_of_both(graph: Undirected, kept: Array, others: Array) -> Array:
    """The heaviest conflict-free set within the union of two such sets: one maximum flow."""
    left, right = kept & ~others, others & ~kept
    lean = max_flow(graph.between(left, right), graph.units).lean
    return np.asarray((kept & others) | (left & (lean > 0)) | (right & (lean <= 0)))


def anneal(graph: Undirected, kept: Array, temperatures: Array, seed: int) -> Array:
    """Sweep once at each temperature, swapping rows in for their kept neighbours.

    At temperature 0 the result is maximal: every other row has a kept neighbour.
    """
    kept = kept.copy()
    _anneal(graph, kept, temperatures * float(np.median(graph.units)), np.uint64(2 * seed + 1))
    return kept


@helper
def _flip(graph: Undirected, kept: Array, blocking: Array, vertex: int) -> None:
    kept[vertex] = not kept[vertex]
    change = graph.units[vertex] if kept[vertex] else -graph.units[vertex]
    for at in range(graph.starts[vertex], graph.starts[vertex + 1]):
        blocking[np.uint32(graph.targets[at])] += change


@kernel
def _anneal(graph: Undirected, kept: Array, temperatures: Array, state: np.uint64) -> None:
    blocking = np.zeros(len(kept), np.int64)  # by vertex: the weight of its kept neighbours
    for vertex in range(len(kept)):
        if kept[vertex]:
            kept[vertex] = False
            _flip(graph, kept, blocking, vertex)
    for temperature in temperatures:
        for vertex in range(len(kept)):
            loss = blocking[vertex] - graph.units[vertex]
            if kept[vertex] or loss >= 12 * temperature:
                continue
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            chance = (state >> np.uint64(11)) * 2.0**-53
            if loss < 0 or 2 * chance < np.exp(-loss / temperature):
                at = graph.starts[vertex]
                while blocking[vertex]:
                    if kept[graph.targets[at]]:
                        _flip(graph, kept, blocking, graph.targets[at])
                    at += 1
                _flip(graph, kept, blocking, vertex)
