"""Slow, independent answers, and seeded instances to ask them about."""

import itertools
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import cdist


def conflict_matrix(X, y, eps, p):
    distance = cdist(X, X, "chebyshev") if p == np.inf else cdist(X, X, "minkowski", p=p)
    return (distance <= 2 * eps * (1 + 1e-12)) & (y[:, None] != y)


def small_instance(seed, n_classes=2, most_rows=10):
    """Integer points, so that duplicates and balls that just touch are common."""
    random = np.random.default_rng(seed)
    n = random.integers(n_classes + 1, most_rows + 1)
    X = random.integers(0, 5, (n, random.integers(1, 3))).astype(float)
    y = random.permutation(np.arange(n) % n_classes)
    weights = [np.ones(n), random.integers(1, 5, n).astype(float), random.uniform(0.1, 1, n)][
        seed % 3
    ]
    return X, y, weights, float(random.choice([0.5, 1, 1.5])), random.choice([1, 2, np.inf])


def blobs(seed, n, columns, n_classes=2, apart=1.0):
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n)
    centres = random.normal(size=(n_classes, columns)) * apart / np.sqrt(columns)
    return random.normal(size=(n, columns)) + centres[y], y


def cover_by_lp(conflicts, weights):
    one, other = np.nonzero(np.triu(conflicts))
    constraints = np.zeros((len(one) + 1, len(weights)))
    constraints[np.arange(len(one)), one] = constraints[np.arange(len(one)), other] = -1
    limits = np.append(-np.ones(len(one)), 0)
    return linprog(weights, constraints, limits, bounds=(0, 1)).fun / weights.sum()


def least_covers(conflicts, weights):
    """The least weight of a cover as a share, and every cover that has it."""
    covers = np.array(list(itertools.product([False, True], repeat=len(weights))))
    one, other = np.nonzero(conflicts)
    covers = covers[(covers[:, one] | covers[:, other]).all(axis=1)]
    costs = covers @ weights
    return costs.min() / weights.sum(), covers[costs <= costs.min() * (1 + 1e-12)]


def eta_by_enumeration(conflicts, y, weights):
    """Peel off the largest upper set of greatest mean label, in exact arithmetic."""
    weights = [Fraction(weight) for weight in weights]
    left, eta = set(range(len(y))), np.zeros(len(y))
    while left:
        upper_sets = [
            set(rows)
            for size in range(len(left), 0, -1)
            for rows in itertools.combinations(left, size)
            if all(j in rows for i in rows if y[i] for j in left if conflicts[i, j])
        ]
        means = [
            sum(weights[i] for i in s if y[i]) / sum(weights[i] for i in s) for s in upper_sets
        ]
        top = upper_sets[means.index(max(means))]
        eta[list(top)], left = float(max(means)), left - top
    return eta


def grid_around(X, eps):
    """Quarter steps: for `small_instance`, these hold every midpoint."""
    axis = np.arange(X.min() - eps, X.max() + eps + 0.1, 0.25)
    return np.array(list(itertools.product(axis, repeat=X.shape[1])))


def worst_scores(scores, grid, X, y, eps, p):
    """Each row's worst score over the grid points in its ball."""
    inside = np.linalg.norm(X[:, None] - grid, p, axis=2) <= eps * (1 + 1e-12)
    lowest = np.where(inside, scores, np.inf).min(axis=1)
    return np.where(y == 1, lowest, np.where(inside, scores, -np.inf).max(axis=1))
