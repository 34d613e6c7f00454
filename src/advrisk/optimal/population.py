"""Optimal adversarial risks of whole distributions: two Gaussians, and densities on a line."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from advrisk.losses import as_loss
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats.parsing import parse_amount, parse_norm
from advrisk.threats.reach import lp_norm

_HALF_WITHIN = 1e-6
_QUANTILES = 4096
_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class PopulationOptimum:
    """The least adversarial risks of a distribution, over all classifiers.

    Attributes:
        risk: The least robust error.
        ambiguous_mass: The optimal attack's mass at `eta = 1/2`, where convex losses can mislead.
        eta, mass: The distribution of eta under that attack, as a quadrature rule.
    """

    risk: float
    ambiguous_mass: float
    eta: Array = field(repr=False)
    mass: Array = field(repr=False)

    def surrogate_risk(self, loss: Any) -> float:
        """The least adversarial risk under `loss`: the mean of `C*(eta)`, by Theorem 2."""
        return float(self.mass @ as_loss(loss).min_conditional_risk(self.eta))


@dataclass(frozen=True, eq=False)
class GaussianOptimum(PopulationOptimum):
    """The optimum for two Gaussians, with the attack and the classifier that attain it.

    Attributes:
        shift: The attack adds this to every negative, and subtracts it from every positive.
        coef, intercept: `x @ coef + intercept` is an optimal score, the attacked log-odds.
    """

    shift: Array
    coef: Array
    intercept: float


def gaussian_optimum(
    negative: Any, positive: Any, covariance: Any = 1.0, *, eps: Any, norm: Any, prior: float = 0.5
) -> GaussianOptimum:
    """The optimum for two Gaussians that share a covariance.

    The best attack moves the means towards each other. If half the Mahalanobis distance is then
    D, the least robust error for equal priors is the normal tail `Q(D)`.

    Args:
        negative, positive: The means, of shape (d,).
        covariance: A variance, one for each column, or a matrix of shape (d, d).
        prior: The share of the positive class.

    >>> round(gaussian_optimum(-1, 1, eps=0.3, norm=2).risk, 7)
    0.2419637
    """
    from scipy.special import expit, ndtr

    radius, p, odds = parse_amount(eps), parse_norm(norm), _log_odds(prior)
    low, high, matrix = _read_gaussians(negative, positive, covariance)
    half = (high - low) / 2
    shift = half if lp_norm(half, p) <= radius else _best_shift(half, matrix, radius, p)
    coef = 2 * np.linalg.solve(matrix, half - shift)
    intercept = odds - float(coef @ (high + low)) / 2
    distance = math.sqrt(max(float(coef @ (half - shift)), 0) / 2)
    if distance == 0:
        risk, mass = min(prior, 1 - prior), float(prior == 0.5)
        return GaussianOptimum(risk, mass, np.array([prior]), np.ones(1), shift, coef, intercept)

    cut = -odds / (2 * distance)
    risk = float(prior * ndtr(cut - distance) + (1 - prior) * ndtr(-cut - distance))
    normal = np.linspace(-10, 10, 1 << 17)
    bell = np.exp(-(normal**2) / 2)
    eta = expit(odds + 2 * distance * np.r_[normal - distance, normal + distance])
    masses = np.r_[(1 - prior) * bell, prior * bell] / bell.sum()
    return GaussianOptimum(risk, 0.0, eta, masses, shift, coef, intercept)


def _read_gaussians(negative: Any, positive: Any, covariance: Any) -> tuple[Array, Array, Array]:
    try:
        low, high = np.broadcast_arrays(
            *(np.array(m, float, ndmin=1) for m in (negative, positive))
        )
        matrix = np.asarray(covariance, float)
        matrix = matrix if matrix.ndim > 1 else np.diag(np.broadcast_to(matrix, len(low)))
    except (TypeError, ValueError) as error:
        raise InputError(f"The means and the covariance do not fit together: {error}") from error
    if low.ndim != 1 or matrix.shape != low.shape * 2:
        raise InputError(f"The means have shape {low.shape} and the covariance {matrix.shape}.")
    if not np.isfinite([low, high, *matrix]).all():
        raise InputError("The means and the covariance must be finite.")
    if not np.allclose(matrix, matrix.T, atol=0) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError("The covariance must be symmetric and positive definite.")
    return low, high, matrix


def _best_shift(half: Array, covariance: Array, radius: float, p: float) -> Array:
    """The point of the l-p ball nearest to `half`, which is outside it, in Mahalanobis distance."""
    from scipy.optimize import brentq, lsq_linear, minimize

    if radius == 0:
        return np.zeros_like(half)
    half = half / radius
    root = np.linalg.cholesky(covariance / covariance.diagonal().mean())
    whiten = np.linalg.inv(root)

    def boxed_fit(matrix: Array, side: float) -> Array:
        fit = lsq_linear(matrix, whiten @ half, (-side, side), "bvls", tol=1e-14)
        return np.asarray(fit.x)

    if p == math.inf:
        return radius * boxed_fit(whiten, 1.0)

    # The dual: the score w minimises |root' w|^2 / 2 - w . half + dual_norm(w).
    def shift_for(w: Array) -> Array:
        return np.asarray(half - root @ (root.T @ w))

    free = whiten.T @ (whiten @ half)
    if p == 1:
        widest = float(abs(free).max())
        side = brentq(
            lambda side: abs(shift_for(boxed_fit(root.T, side))).sum() - 1,
            1e-30 * widest,
            widest,
            xtol=1e-15 * widest,
        )
        return radius * shift_for(boxed_fit(root.T, side))

    def dual(whitened: Array) -> tuple[float, Array]:
        w = whiten.T @ whitened
        size = float(lp_norm(w, p / (p - 1)))
        slope = np.sign(w) * (abs(w) / size) ** (1 / (p - 1))
        return whitened @ whitened / 2 - w @ half + size, whitened + whiten @ (slope - half)

    # Along this direction the dual falls below its value at 0, where it has a kink.
    start = root.T @ (np.sign(half) * (abs(half) / abs(half).max()) ** (p - 1))
    start *= 0.5 - dual(start)[0] / (start @ start)
    fit = minimize(dual, start, jac=True, method="BFGS", options={"gtol": 1e-12})
    return radius * shift_for(whiten.T @ fit.x)


def density_optimum(
    negative: Any,
    positive: Any,
    *,
    eps: Any,
    prior: float = 0.5,
    support: tuple[float, float] | None = None,
) -> PopulationOptimum:
    """The optimum for any two densities on a line, to about five decimals.

    An attack may replace each class's distribution function F by any G between `F(x - eps)` and
    `F(x + eps)`. Drawn against each other, the two G form a path through a corridor, with slope
    eta. The shortest such path is the optimal attack for every loss at once.

    Args:
        negative, positive: Continuous SciPy distributions, or densities as functions on arrays.
            Densities are normalised on `support`, an interval that holds all their mass.
        prior: The share of the positive class.

    >>> from scipy.stats import norm
    >>> round(density_optimum(norm(0, 2), norm(0, 1), eps=0.3).risk, 5)
    0.41912
    """
    radius, _ = parse_amount(eps), _log_odds(prior)
    (cdf0, marks0), (cdf1, marks1) = (_read_density(d, support) for d in (negative, positive))
    marks = np.r_[marks0, marks1]
    x = np.unique(np.r_[-np.inf, marks - radius, marks + radius, np.inf])
    # Each wall holds the positives' mass against the total mass, to the left of x.
    walls = []
    for move in (-radius, radius):
        positives = prior * cdf1(x + move)
        walls.append((positives + (1 - prior) * cdf0(x - move), positives))
    total = np.unique(np.r_[walls[0][0], walls[1][0]].round(13))
    floor, ceiling = (np.interp(total, *wall) for wall in walls)
    mass, rise = np.diff(_taut_string(total, np.minimum(floor, ceiling), ceiling), axis=0).T
    eta = np.clip(rise / mass, 0, 1)
    # A path whose slope only passes through 1/2 has one short step there.
    flat = (abs(eta - 0.5) <= _HALF_WITHIN) * mass
    ambiguous = float(flat.sum()) if flat.sum() > 2 / _QUANTILES else 0.0
    return PopulationOptimum(float(mass @ np.minimum(eta, 1 - eta)), ambiguous, eta, mass)


def _read_density(density: Any, support: tuple[float, float] | None) -> tuple[Any, Array]:
    """The distribution function, and quantiles that crowd towards the tails."""
    even = np.linspace(0, 1, _QUANTILES + 1)
    levels = np.r_[even, (1 - np.cos(np.pi * even)) / 2, np.geomspace(1e-12, 1e-3, 256)]
    levels = np.r_[levels, 1 - levels[-256:]]
    if hasattr(density, "pdf") and hasattr(density, "cdf"):
        marks = (density.ppf if hasattr(density, "ppf") else density.icdf)(levels)
        if np.isnan(marks).any():
            raise InputError("A distribution has no quantiles; check its parameters.")
        return density.cdf, marks
    if not callable(density):
        raise InputError(f"Give a continuous SciPy distribution or a density, not {density!r}.")
    if support is None or not -math.inf < support[0] < support[1] < math.inf:
        raise InputError(f"A density needs a finite support=(low, high), not {support!r}.")
    edges = np.linspace(*support, _CELLS + 1)
    heights = np.broadcast_to(np.asarray(density((edges[1:] + edges[:-1]) / 2), float), _CELLS)
    if not (heights.min() >= 0 and 0 < heights.sum() < math.inf):
        raise InputError("A density must be finite, non-negative and not 0 on all of the support.")
    below = np.r_[0, np.cumsum(heights)]
    below /= below[-1]
    ends = np.flatnonzero(np.diff(np.r_[False, heights > 0, False]))
    marks = np.r_[np.interp(levels, below, edges), edges[ends]]
    return lambda x: np.interp(x, edges, below), marks


def _taut_string(x: Array, floor: Array, ceiling: Array) -> list[tuple[float, float]]:
    """The corners of the shortest path between two walls that meet at both ends."""
    path = [(float(x[0]), float(floor[0]))]
    # The shortest paths from the last corner to the latest point of each wall.
    chains = {1: deque(path), -1: deque(path)}

    def turn(a: tuple[float, float], b: tuple[float, float], c: tuple[float, float]) -> float:
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    for at, low, high in zip(x[1:].tolist(), floor[1:].tolist(), ceiling[1:].tolist(), strict=True):
        for side, point in ((1, (at, high)), (-1, (at, low))):
            near, far = chains[side], chains[-side]
            while len(near) > 1 and side * turn(near[-2], near[-1], point) <= 0:
                near.pop()
            if len(near) == 1:
                while len(far) > 1 and side * turn(far[0], far[1], point) < 0:
                    far.popleft()
                    path.append(far[0])
                near[0] = far[0]
            near.append(point)
    return [*path, *list(chains[1])[1:]]


def _log_odds(prior: float) -> float:
    if not 0 < prior < 1:
        raise InputError(f"prior, the positive class's share, must lie in (0, 1), not {prior!r}.")
    return math.log(prior / (1 - prior))
