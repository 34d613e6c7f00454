"""Flows, fates and eta against linear programs and enumeration, on every graph structure."""

import numpy as np
import pytest

import advrisk as ar
from advrisk.optimal import duplicates, graphs, solving
from advrisk.search import plan_search
from advrisk.solvers.implicit import ImplicitGraph
from tests.floor import oracles


@pytest.fixture(params=["bits", "lists", "tree"])
def structure(request, monkeypatch):
    def forced(geometry, left, right, window, resources):
        if request.param == "bits":
            return graphs._as_bits(plan_search(geometry, left, right, window), resources)
        points = geometry.take(left), geometry.take(right)
        tree = ImplicitGraph.build((left, right), points, geometry.groups, window)
        return tree if request.param == "tree" else tree.as_lists()

    monkeypatch.setattr(solving, "conflict_graph", forced)


@pytest.mark.usefixtures("structure")
def test_small_instances_match_enumeration():
    for seed in range(60):
        X, y, weights, eps, p = oracles.small_instance(seed, most_rows=8)
        conflicts = oracles.conflict_matrix(X, y, eps, p)
        floor, covers = oracles.least_covers(conflicts, weights)
        best = ar.optimal_risk(X, y, eps, p, sample_weight=weights)
        assert best.exact
        assert best.risk == pytest.approx(floor, abs=1e-14)
        fate = np.where(covers.all(0), "always", np.where(covers.any(0), "sometimes", "never"))
        assert (best.fate == fate).all()
        assert ((best.partner >= 0) == conflicts.any(axis=1)).all()
        assert conflicts[np.arange(len(y)), best.partner][best.partner >= 0].all()
        assert best.eta == pytest.approx(
            oracles.eta_by_enumeration(conflicts, y, weights), abs=1e-14
        )
        assert best.certificate.verify(X, y)


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("seed", range(8))
def test_weighted_instances_match_a_linear_program(seed):
    X, y = oracles.blobs(seed, 250, 1 + seed % 3)
    random = np.random.default_rng(seed)
    weights = random.lognormal(0, 1 + seed % 4, 250) * (random.random(250) > 0.05)
    best = ar.optimal_risk(X, y, 0.15, 2, sample_weight=weights)
    floor = oracles.cover_by_lp(oracles.conflict_matrix(X, y, 0.15, 2), weights)
    assert best.risk == pytest.approx(floor, abs=1e-9)
    assert best.surrogate_risk("rho-margin") == pytest.approx(floor, abs=1e-9)
    assert best.certificate.verify(X, y, sample_weight=weights)


@pytest.mark.usefixtures("structure")
def test_a_long_chain_needs_labels_beyond_the_bit_sets():
    X, y = np.arange(3000.0), np.arange(3000) % 2
    best = ar.optimal_risk(X, y, 0.5, 1, sample_weight=3000 + np.arange(3000) % 7 * (X < 9))
    best.eta  # noqa: B018
    assert best.risk == pytest.approx(0.5, abs=1e-5)
    assert best.certificate.verify(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_merging_duplicates_changes_nothing(monkeypatch, n_classes, weighted):
    X, y = oracles.blobs(0, 2500, 1, n_classes, apart=3)
    X, weights = X.round(1), np.random.default_rng(0).random(2500) if weighted else None
    merged = ar.optimal_risk(X, y, 0.05, 2, sample_weight=weights)
    assert merged._solution.merged.following is not None
    monkeypatch.setattr(duplicates, "_LEAST_ROWS", 10**9)
    plain = ar.optimal_risk(X, y, 0.05, 2, sample_weight=weights, time_limit=1)
    assert plain.lower <= merged.lower == merged.upper <= plain.upper
    assert merged.n_conflicts == plain.n_conflicts
    if n_classes == 2:
        assert (merged.fate == plain.fate).all()
        assert merged.eta == pytest.approx(plain.eta, abs=1e-12)
    assert merged.certificate.verify(X, y)
    assert merged.certificate.lower == pytest.approx(merged.lower, abs=1e-3)


def test_decimal_weights_tie_exactly():
    best = ar.optimal_risk([0, 0, 0], [1, 1, 0], 1, 2, sample_weight=[0.1, 0.2, 0.3])
    assert (best.eta == 0.5).all()
    assert (best.fate == "sometimes").all()
