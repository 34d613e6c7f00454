"""Three or more classes, against fixtures and enumeration."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import advrisk as ar
from tests.floor import oracles


@pytest.mark.parametrize(
    ("labels", "eps", "pairwise", "randomised", "deterministic"),
    [
        ([0, 1, 2], 0.9, 1 / 2, 1 / 2, 2 / 3),
        ([0, 1, 2], 1.01, 1 / 2, 2 / 3, 2 / 3),
        ([0, 1, 0, 1, 2], 0.7, 1 / 2, 1 / 2, 3 / 5),
    ],
)
def test_points_on_a_circle(labels, eps, pairwise, randomised, deterministic):
    angles = 2 * np.pi * np.arange(len(labels)) / len(labels)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    best = ar.optimal_risk(X, labels, eps, 2)
    assert (best.pairwise_bound, best.lower, best.upper) == (pairwise, deterministic, deterministic)
    assert best.randomised == pytest.approx((randomised, randomised))
    assert best.certificate.verify(X, labels)
    assert best.certificate.exact


@pytest.mark.parametrize("seed", range(45))
def test_small_instances_match_enumeration(seed):
    X, y, weights, eps, p = oracles.small_instance(seed, 3 + seed % 2, most_rows=12)
    conflicts = oracles.conflict_matrix(X, y, eps, p)
    floor, covers = oracles.least_covers(conflicts, weights)
    best = ar.optimal_risk(X, y, eps, p, sample_weight=weights)
    assert best.exact
    assert best.risk == pytest.approx(floor, abs=1e-12)
    assert best.pairwise_bound == pytest.approx(oracles.cover_by_lp(conflicts, weights), abs=1e-9)
    assert covers[:, best.fate == "always"].all()
    assert not covers[:, best.fate == "never"].any()
    assert best.certificate.verify(X, y)
    assert best.pairwise_bound - 1e-12 <= best.certificate.lower <= best.lower
    for a, b in itertools.combinations(range(y.max() + 1), 2):
        two = (y == a) | (y == b)
        alone = ar.optimal_risk(X[two], y[two], eps, p, sample_weight=weights[two])
        assert best.pair_floors[a, b] == best.pair_floors[b, a] == pytest.approx(alone.risk)

    grid = oracles.grid_around(X, eps)
    inside = np.linalg.norm(X[:, None] - grid, p, axis=2) <= eps
    wrong = (inside & (best.classifier().predict(grid) != y[:, None])).any(axis=1)
    assert weights @ wrong / weights.sum() == pytest.approx(floor)

    # At each point, one row of each class limits the others. The grid finds all such sets for
    # boxes and diamonds, and some of them for discs.
    sets = {
        rows
        for holders in np.unique(inside.T, axis=0)
        for rows in itertools.product(
            *(np.flatnonzero(holders & (y == k)) for k in set(y[holders]))
        )
    }
    limits = [np.isin(np.arange(len(y)), rows) for rows in sets]
    on_grid = 1 + linprog(-weights, limits, np.ones(len(sets)), bounds=(0, 1)).fun / weights.sum()
    assert on_grid <= best.randomised.upper + 1e-9
    assert best.randomised.upper <= best.upper + 1e-9
    assert p == 2 or best.randomised.lower <= on_grid + 1e-9
    assert p == 1 or best.randomised.exact


def test_a_time_limit_that_runs_out_leaves_valid_bounds():
    X, y = oracles.blobs(0, 500, 3, n_classes=5)
    hasty, full = (ar.optimal_risk(X, y, 0.3, 2, time_limit=limit) for limit in (0, 30))
    assert not hasty.exact
    assert "proved bounds" in repr(hasty)
    assert hasty.lower < full.lower == full.upper <= hasty.upper
    assert hasty.certificate.verify(X, y)
    assert full.certificate.verify(X, y)


def test_surrogates_need_two_classes():
    with pytest.raises(ar.InputError, match="need two classes"):
        ar.optimal_risk([0, 1, 2], [0, 1, 2], 1, 2).surrogate_risk("hinge")
