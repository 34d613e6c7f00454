"""Lower bounds on a cover, from cliques: a classifier keeps at most one row of each.

The linear program "keep a share of each row, at most 1 in each clique" is solved by proximal
coordinate ascent on the cliques' prices, adding violated cliques as they are found. Any prices
give a valid bound, so stopping early costs strength but never soundness.
"""

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel
from advrisk.solvers.undirected import Undirected

MAX_CLIQUE = 16


class CliqueProgram:
    """`cliques` has a line of vertices for each, padded with -1, and `prices` are in units."""

    def __init__(self, graph: Undirected, pairs: Array, prices: Array, n_classes: int) -> None:
        self.graph, self.rounds = graph, 0
        padding = min(n_classes, MAX_CLIQUE) - 2
        self.cliques = np.pad(pairs, ((0, 0), (0, padding)), constant_values=-1).astype(np.int32)
        self.prices = prices.astype(float)
        self.shares = np.full(len(graph.units), 0.5)

    def improve(self) -> None:
        """One round: add violated cliques, reprice, and drop those without a price."""
        self.rounds += 1
        noise = np.random.default_rng(self.rounds).random(len(self.shares))
        found = _violated(
            self.graph, self.shares, self.shares * (1 + 0.3 * noise), self.cliques.shape[1]
        )
        cliques = np.concatenate([self.cliques, found])
        prices = np.concatenate([self.prices, np.zeros(len(found))])
        stiffness = self.graph.units * max(0.1, 1.0 * 0.97**self.rounds)
        _ascend(cliques, prices, self.shares, self.graph.units, 1 / stiffness, 8)
        self.cliques, self.prices = cliques[prices > 0], prices[prices > 0]


@kernel
def _violated(graph: Undirected, shares: Array, appeal: Array, width: int) -> Array:
    """Grow a clique greedily from each vertex; keep those whose shares sum to more than 1."""
    found, count = np.full((len(shares) + 1, width), -1, np.int32), 0
    candidates, mark = np.empty(len(shares), np.int32), np.full(len(shares), -1, np.int32)
    for seed in range(len(shares)):
        if shares[seed] <= 0.01:
            continue
        n_candidates = graph.starts[seed + 1] - graph.starts[seed]
        for at in range(n_candidates):
            candidates[at] = graph.targets[graph.starts[seed] + at]
        found[count, 0], size, total = seed, 1, shares[seed]
        while n_candidates and size < width:
            best = candidates[0]
            for at in range(1, n_candidates):
                if appeal[candidates[at]] > appeal[best]:
                    best = candidates[at]
            found[count, size] = best
            size, total = size + 1, total + shares[best]
            for at in range(graph.starts[best], graph.starts[best + 1]):
                mark[graph.targets[at]] = best
            remaining = 0
            for at in range(n_candidates):
                candidates[remaining] = candidates[at]
                remaining += mark[candidates[at]] == best
            n_candidates = remaining
        for at in range(size, width):
            found[count, at] = -1
        count += total > 1.002
    return found[:count]


@kernel
def _ascend(
    cliques: Array, prices: Array, shares: Array, units: Array, give: Array, steps: int
) -> None:
    unpaid = units.astype(np.float64)  # by vertex: its weight less the prices of its cliques
    for clique in range(len(cliques)):
        for vertex in cliques[clique]:
            if vertex >= 0:
                unpaid[vertex] -= prices[clique]
    for step in range(3 * steps):
        for clique in range(len(cliques)):
            total, slope = -1.0, 0.0
            for vertex in cliques[clique]:
                if vertex < 0:
                    break
                total += max(0.0, shares[vertex] + unpaid[vertex] * give[vertex])
                slope += give[vertex]
            change = max(total / slope, -prices[clique])
            prices[clique] += change
            for vertex in cliques[clique]:
                if vertex < 0:
                    break
                unpaid[vertex] -= change
        if step % 3 == 2:
            for vertex in range(len(shares)):
                shares[vertex] = min(1.0, max(0.0, shares[vertex] + unpaid[vertex] * give[vertex]))
