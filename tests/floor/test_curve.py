"""A curve gives what separate solves give, and its special radii are exact."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import advrisk as ar
from tests.floor.oracles import blobs


@pytest.mark.parametrize("norm", [1, 2, 3, "inf"])
@pytest.mark.parametrize(
    ("rows", "columns", "dtype"), [(400, 2, "f8"), (3000, 1, "f4"), (400, 40, "u1")]
)
def test_the_curve_equals_separate_solves(norm, rows, columns, dtype):
    X, y = blobs(0, rows, columns, apart=2)
    X = (X * 4 + 50).round(1).astype(dtype)
    typical = np.median(np.linalg.norm(X[1:] - X[:-1].astype(float), float(norm), axis=1))
    eps = (typical * np.array([0.45, 0, 0.1, 0.4, 0.4, 0.25, 0.36])).round(
        1 if dtype != "u1" else 0
    )
    curve = ar.risk_curve(X, y, eps, norm, loss="logistic")
    alone = [ar.optimal_risk(X, y, radius, norm) for radius in eps]
    assert curve.risk.tolist() == [best.risk for best in alone]
    assert curve.surrogate == pytest.approx([best.surrogate_risk("logistic") for best in alone])
    assert len(set(curve.risk)) > 2


def test_a_curve_too_large_to_share_is_searched_again():
    X, y = blobs(0, 1000, 14)
    eps = [1.5, 2.0, 3.0]
    tight = ar.risk_curve(X, y, eps, 2, memory_limit="1MiB")
    assert (tight.risk == ar.risk_curve(X, y, eps, 2).risk).all()


@pytest.mark.parametrize(
    ("norm", "metric"), [(1, "cityblock"), (2, "euclidean"), ("inf", "chebyshev")]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_special_radii_are_exact(norm, metric, weighted):
    X, y = blobs(1, 300, 3, apart=3)
    weights = np.random.default_rng(0).random(300) if weighted else None
    halves = cdist(X[y == 0], X[y == 1], metric) / 2
    curve = ar.risk_curve(X, y, norm=norm, sample_weight=weights)

    def floor(eps):
        return ar.optimal_risk(X, y, eps, norm, sample_weight=weights).risk

    assert curve.eps[0] == curve.first_conflict == pytest.approx(halves.min(), rel=1e-12)
    assert floor(curve.eps[-3]) < curve.risk[-1] == curve.constant_risk
    for error in (0, 0.01, 0.1, 0.29, curve.constant_risk - 1e-9):
        eps = curve.largest_eps(error)
        assert floor(eps * (1 - 1e-8)) <= error < floor(eps)
        assert np.abs(halves - eps).min() < 1e-12
    assert curve.largest_eps(0.5) == np.inf


def test_radii_multiply_a_threat_with_locks():
    X, y = [[0, 0], [4, 0], [0, 1], [9, 2]], [0, 1, 0, 1]
    curve = ar.risk_curve(X, y, threat={1: ar.Box(down=[2, 0], up=0)})
    assert (curve.eps.tolist(), curve.risk.tolist()) == ([2], [0.25])
    assert curve.largest_eps(0.3) == np.inf
    assert ar.risk_curve(X, y, threat={1: ar.Box(down=0, up=[2, 0])}).first_conflict == np.inf


def test_conflicts_without_any_attack():
    curve = ar.risk_curve([0, 0, 5, 9], [0, 1, 0, 1], norm=2)
    assert (curve.first_conflict, curve.largest_eps(0.1), curve.largest_eps(0.25)) == (0, 0, 2)


def test_many_classes():
    X, y = blobs(0, 90, 2, n_classes=3, apart=2)
    curve = ar.risk_curve(X, y, [0.3, 0.1, 0.6], 2)
    assert curve.risk.tolist() == [ar.optimal_risk(X, y, eps, 2).risk for eps in curve.eps]
    assert curve.exact.all()
    eps = curve.largest_eps(0.2)
    assert (
        ar.optimal_risk(X, y, eps * (1 - 1e-8), 2).risk <= 0.2 < ar.optimal_risk(X, y, eps, 2).risk
    )
    assert ar.risk_curve(X, y, norm=2).risk[-1] >= 0.4
