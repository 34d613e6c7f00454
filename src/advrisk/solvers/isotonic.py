"""Weighted isotonic regression of the labels along conflicts, by repeated minimum cuts.

It finds the `eta` nearest to the labels in weighted least squares with `eta[i] <= eta[j]` wherever
a positive (left) row i conflicts with a negative (right) row j. A block of rows is cut at its mean
label: a maximum flow shows which rows lie above that, which below, and which exactly at it.
Bhagoji, Cullina, Sehwag and Mittal (2021) compute the optimal cross-entropy by such a recursion.
"""

from dataclasses import dataclass

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import thread_map
from advrisk.solvers.flow import Arcs, MaxFlow, max_flow
from advrisk.solvers.graph import Graph

_MAX_FLOW = 2**60


@dataclass(frozen=True, eq=False)
class Levels:
    """`eta` by row, and arcs within its levels that prove it.

    An arc's amount is the weight that its positive row sends; its negative row sends
    `(1 - eta) / eta` times as much. Every row with a conflict sends all of its weight.
    """

    eta: Array
    arcs: Arcs


def isotonic(
    graph: Graph, units: Array, positive: Array, conflicted: Array, floor: MaxFlow
) -> Levels:
    """Refine `floor`, the maximum flow under `units`, which is the exact cut at 1/2."""
    eta = np.where(conflicted & (floor.lean == 0), 0.5, positive)
    even = floor.arcs.where(floor.lean[floor.arcs.left] == 0)

    def of_half(lean: int) -> list[Arcs]:
        block = np.where(conflicted & (floor.lean == lean), 0, -1)
        ends = np.nextafter([0.5, 1.0] if lean > 0 else [0.0, 0.5], 0.5 + lean / 4)
        return _refine(graph, units, positive, block, ends[None], eta)

    lower, upper = thread_map(of_half, (-1, 1))
    return Levels(eta, Arcs.join([even._replace(amount=even.amount.astype(float)), *lower, *upper]))


def _refine(
    graph: Graph, units: Array, positive: Array, block: Array, limits: Array, eta: Array
) -> list[Arcs]:
    """Cut all blocks at once until each is one level. `limits` holds each block's range of eta."""
    rows, settled_arcs = np.flatnonzero(block >= 0), []
    with progress("Solving for eta", len(rows)) as advance:
        while len(rows):
            graph = graph.within(block)
            own, side = block[rows], positive[rows].astype(np.intp)
            totals = np.zeros((len(limits), 2), np.int64)
            np.add.at(totals.reshape(-1), 2 * own + side, units[rows])
            # Clipping keeps the order of the levels where capacities had to be rounded.
            mean = np.clip(totals[:, 1] / totals.sum(axis=1), limits[:, 0], limits[:, 1])
            capacity = np.zeros(len(units), np.int64)
            capacity[rows] = _balanced(units[rows], own, side, totals)
            flow = max_flow(graph, capacity)

            part = 3 * own + flow.lean[rows] + 1
            sizes = np.bincount(part, minlength=3 * len(limits))
            settled = (flow.lean[rows] == 0) | (sizes[part] == np.bincount(own)[own])
            eta[rows[settled]] = mean[own[settled]]
            block[rows[settled]] = -1
            arcs = flow.arcs.where(block[flow.arcs.left] < 0)
            sent = arcs.amount * (units[arcs.left] / capacity[arcs.left])
            settled_arcs.append(arcs._replace(amount=sent))

            rows = rows[~settled]
            parts, block[rows] = np.unique(part[~settled], return_inverse=True)
            limits = limits[parts // 3]
            limits[np.arange(len(parts)), np.where(parts % 3, 0, 1)] = mean[parts // 3]
            advance(int(settled.sum()))
    return settled_arcs


def _balanced(units: Array, own: Array, side: Array, totals: Array) -> Array:
    """Capacities that give both sides of each block the same total; exact if int64 allows."""
    factors = np.maximum(totals[:, ::-1] // np.gcd(totals[:, :1], totals[:, 1:]), 1)
    fits = totals[:, 0].astype(float) * factors[:, 0] < _MAX_FLOW
    rounded = np.maximum(1, units / totals[own, side] * _MAX_FLOW).astype(np.int64)
    return np.where(fits[own], units * factors[own, side], rounded)
