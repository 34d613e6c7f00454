"""Population optima against closed forms, duality and a linear programme."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog

from advrisk import InputError
from advrisk.optimal.population import density_optimum, gaussian_optimum

SURROGATES = {
    "hinge": 0.4839273,
    "exponential": 0.7827045,
    "logistic": 0.4950638,
    "squared-hinge": 0.6549740,
    "rho-margin": 0.2419637,
}


def test_unit_gaussians_by_both_methods():
    for solve, tolerance in (
        (lambda **given: gaussian_optimum(-1, 1, norm=2, **given), 1e-7),
        (lambda **given: density_optimum(stats.norm(-1), stats.norm(1), **given), 1e-6),
    ):
        best = solve(eps=0.3)
        assert best.risk == pytest.approx(0.2419637, abs=tolerance)
        assert best.ambiguous_mass == 0
        for loss, risk in SURROGATES.items():
            assert best.surrogate_risk(loss) == pytest.approx(risk, abs=tolerance)
        assert solve(eps=0.3, prior=0.7).risk == pytest.approx(0.2058097, abs=tolerance)
        assert solve(eps=0).risk == pytest.approx(stats.norm.sf(1), abs=tolerance)
        assert solve(eps=1.5).ambiguous_mass == pytest.approx(1)
        assert solve(eps=1.5, prior=0.7).risk == pytest.approx(0.3)


def test_isotropic_closed_forms():
    mean = np.array([1.0, -0.2, 0.6])
    for norm, distance in ((2, np.linalg.norm(mean) - 0.3), ("inf", np.hypot(0.7, 0.3))):
        best = gaussian_optimum(-mean, mean, 4, eps=0.3, norm=norm)
        assert best.risk == pytest.approx(stats.norm.sf(distance / 2), abs=1e-9)


@pytest.mark.parametrize(("p", "dual"), [(1, np.inf), (1.5, 3), (2, 2), (5, 1.25), (np.inf, 1)])
@pytest.mark.parametrize("seed", range(6))
def test_the_classifier_attains_what_the_attack_forces(p, dual, seed):
    rng = np.random.default_rng(seed)
    unit = 10.0 ** rng.integers(-4, 5)
    negative, positive, root = (unit * rng.normal(size=size) for size in (5, 5, (5, 8)))
    covariance, prior = root @ root.T, rng.uniform(0.3, 0.7)
    eps = rng.uniform(0.05, 0.48) * np.linalg.norm(positive - negative, p)
    best = gaussian_optimum(negative, positive, covariance, eps=eps, norm=p, prior=prior)
    assert np.linalg.norm(best.shift, p) <= eps * (1 + 1e-6)
    w, b = best.coef, best.intercept
    margins = np.array([-(w @ negative + b), w @ positive + b]) - eps * np.linalg.norm(w, dual)
    attained = stats.norm.sf(margins / np.sqrt(w @ covariance @ w)) @ [1 - prior, prior]
    assert attained == pytest.approx(best.risk, abs=1e-7)


@pytest.mark.parametrize("eps", [0, 0.1, 0.3, 0.45])
def test_densities_with_closed_forms(eps):
    def check(negative, positive, risk, ambiguous, support=(-1, 1)):
        best = density_optimum(negative, positive, eps=eps, support=support)
        assert best.risk == pytest.approx(risk, abs=2e-6)
        assert best.ambiguous_mass == pytest.approx(ambiguous, abs=1e-4)

    overlap = np.clip(0.3 + 2 * eps, 0, 1)
    check(stats.uniform(0, 1), stats.uniform(0.7, 1), overlap / 2, overlap)
    check(stats.norm(), stats.norm(), 0.5, 1)
    check(
        lambda x: np.where(x < 0, 3, 1),
        lambda x: np.where(x < 0, 1, 3),
        min(0.5, 0.25 + 0.75 * eps),
        1.5 * eps if eps < 1 / 3 else 1,
    )
    check(lambda x: 1 - x, lambda x: 1 + x, min(0.5, (1 + eps) ** 2 / 4), int(eps > 2**0.5 - 1))


def test_gaussians_of_unequal_spread():
    best = density_optimum(stats.norm(0, 2), stats.norm(0, 1), eps=0.3)
    assert best.risk == pytest.approx(0.4191162, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_random_histograms_against_a_matching(seed):
    # For steps of unit width and a whole 2 eps, the best matching of the steps is exact.
    rng = np.random.default_rng(seed)
    heights = rng.random((2, 16)) ** 3 * (rng.random((2, 16)) < 0.6)
    densities = [lambda x, row=row: row[x.astype(int)] for row in heights]
    best = density_optimum(*densities, eps=0.5, prior=0.4, support=(0, 16))
    pairs = np.argwhere(abs(np.subtract.outer(range(16), range(16))) <= 1)
    uses = np.vstack([np.arange(16)[:, None] == ends for ends in pairs.T])
    masses = heights / heights.sum(axis=1, keepdims=True) * [[0.6], [0.4]]
    matched = -linprog(-np.ones(len(pairs)), uses, masses.ravel()).fun
    assert best.risk == pytest.approx(matched, abs=5e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gaussian_optimum([0, 0], [1, 1, 1], eps=0.1, norm=2),
        lambda: gaussian_optimum([0, 0], [1, 1], [[1, 2], [2, 1]], eps=0.1, norm=2),
        lambda: gaussian_optimum(0, np.nan, eps=0.1, norm=2),
        lambda: gaussian_optimum(0, 1, eps=0.1, norm=2, prior=1),
        lambda: density_optimum(np.cos, np.cos, eps=0.1),
        lambda: density_optimum(np.cos, np.cos, eps=0.1, support=(0, 9)),
        lambda: density_optimum(stats.poisson(2), stats.norm(), eps=0.1),
    ],
)
def test_bad_distributions_are_refused(call):
    with pytest.raises(InputError):
        call()
