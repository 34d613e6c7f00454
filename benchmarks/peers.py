"""The library pipeline that the floor is timed against: NumPy or SciPy pairs, OR-Tools flow."""

import numpy as np
from ortools.graph.python.max_flow import SimpleMaxFlow
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def distances(positive, negative, p):
    """All distances; under l2 their squares, from a float32 product."""
    if p != 2:
        return cdist(positive, negative, "cityblock" if p == 1 else "chebyshev")
    positive, negative = (side.astype(np.float32, copy=False) for side in (positive, negative))
    squares = (-2 * positive) @ negative.T
    squares += np.vecdot(positive, positive)[:, None]
    squares += np.vecdot(negative, negative)
    return squares


def within(matrix, eps, p):
    limit = (2 * eps) ** 2 if p == 2 else 2 * eps * (1 + 1e-6)
    return np.divmod(np.flatnonzero(matrix <= limit), matrix.shape[1])


def pairs(X, positive, eps, p):
    if X.shape[1] > 12:
        return within(distances(X[positive], X[~positive], p), eps, p)
    left, right = (KDTree(X[side], balanced_tree=False) for side in (positive, ~positive))
    found = left.sparse_distance_matrix(right, 2 * eps * (1 + 1e-9), p, output_type="ndarray")
    return found["i"], found["j"]


def cut(left, right, supply, demand):
    """The solved flow problem; the source is the last node but one."""
    n, m, flow = len(supply), len(demand), SimpleMaxFlow()
    flow.add_arcs_with_capacity(np.full(n, n + m), np.arange(n), supply)
    flow.add_arcs_with_capacity(left, right + n, supply[left] + 1)
    flow.add_arcs_with_capacity(n + np.arange(m), np.full(m, n + m + 1), demand)
    flow.solve(n + m, n + m + 1)
    return flow


def errors(left, right, positive):
    supply, demand = (np.ones(side.sum(), np.int64) for side in (positive, ~positive))
    return cut(left, right, supply, demand).optimal_flow()


def floor(X, y, eps, p):
    positive = y == y.max()
    return errors(*pairs(X, positive, eps, p), positive)


def curve(X, y, radii, p):
    positive = y == y.max()
    matrix = distances(X[positive], X[~positive], p)
    return [errors(*within(matrix, eps, p), positive) for eps in radii]


def logistic_optimum(X, y, eps, p):
    """Recursive minimum cuts, each on its own block's edges, with isolated rows left out."""
    blocks, total = [pairs(X, y == y.max(), eps, p)], 0.0
    while blocks:
        left, right = blocks.pop()
        if not len(left):
            continue
        left, right = ((np.cumsum(np.bincount(ends) > 0) - 1)[ends] for ends in (left, right))
        n, m = left.max() + 1, right.max() + 1
        flow = cut(left, right, np.full(n, m), np.full(m, n))
        if flow.optimal_flow() == n * m:
            total -= n * np.log(n / (n + m)) + m * np.log(m / (n + m))
            continue
        above = np.zeros(n + m + 2, bool)
        above[flow.get_source_side_min_cut()] = True
        high, high_end = above[left], above[n + right]
        blocks += [(left[kept], right[kept]) for kept in (high & high_end, ~high & ~high_end)]
    return total / len(y)
