"""Answers on public data that were computed by other means."""

import numpy as np
import pytest

import advrisk as ar
from tests.data import fashion, minmax, reference_path, reference_table

TABLES = {
    "banknote": {0.07: 149, 0.09: 331, 0.11: 450},
    "breast_w": {0.28: 63, 0.39: 119, 0.45: 163},
    "diabetes": {0.05: 66, 0.07: 138, 0.09: 206},
    "wine_quality": {0.02: 280, 0.03: 1002, 0.04: 1692},
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_at_the_radii_of_vos_and_verwer(name):
    X, y = reference_table(name)
    for eps, errors in TABLES[name].items():
        best = ar.optimal_risk(X, y, threat=ar.Ball(eps, "inf", scale="minmax"))
        assert best.errors == errors
        assert best.certificate.verify(X, y)
        for dtype in (np.float32, np.float64):
            assert ar.optimal_risk(minmax(X).astype(dtype), y, eps, "inf").errors == errors
    curve = ar.risk_curve(minmax(X), y, list(TABLES[name]), "inf")
    assert (curve.risk * len(y)).round().tolist() == list(TABLES[name].values())


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_mnist_3_against_7_as_in_bhagoji_et_al(dtype):
    data = np.load(reference_path("mnist_3v7.npz"))
    X, eps = (data["X"], 3.8 * 255) if dtype is np.uint8 else (data["X"].astype(dtype) / 255, 3.8)
    best = ar.optimal_risk(X, data["y"], eps, 2)
    assert (best.n_conflicts, best.errors) == (35_055, 478)
    assert best.surrogate_risk(ar.losses.Logistic()) == pytest.approx(0.2498621513, abs=1e-9)
    assert dtype is not np.float32 or best.certificate.verify(X, data["y"])


def test_mnist_1_4_7_as_in_dai_et_al():
    data = np.load(reference_path("mnist_1_4_7.npz"))
    best = ar.optimal_risk(data["X"] / 255, data["y"], 3, 2)
    assert best.n_conflicts == 9130
    assert best.pairwise_bound == pytest.approx(0.0876667, abs=1e-7)
    assert best.exact
    assert best.pairwise_bound <= best.randomised.lower == best.randomised.upper <= best.risk
    assert best.certificate.verify(data["X"] / 255, data["y"])


@pytest.mark.parametrize(
    ("norm", "errors", "logistic"),
    [
        (2, {2: 1338, 3: 3479, 4: 5188}, [0.2138977714, 0.5127033021, 0.6661651728]),
        ("inf", {0.2: 18, 0.3: 953, 0.4: 3797}, None),
        (1, {30: 1434, 40: 2461}, None),
    ],
)
def test_fashion_mnist_t_shirts_against_shirts(norm, errors, logistic):
    X, y = fashion(0, 6)
    X = X.astype(np.float32) / 255
    assert {eps: ar.optimal_risk(X, y, eps, norm).errors for eps in errors} == errors
    curve = ar.risk_curve(X, y, list(errors), norm, loss=logistic and "logistic")
    assert (curve.risk * len(y)).round().tolist() == list(errors.values())
    assert logistic is None or curve.surrogate == pytest.approx(logistic, abs=1e-9)
