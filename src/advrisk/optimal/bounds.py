"""Bounds that follow from the optimum: on a model's excess error, and on the population's floor."""

import math
from typing import NamedTuple

import numpy as np

from advrisk.losses import Loss
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats import Ball, Box


class ExcessBounds(NamedTuple):
    """Upper bounds on the excess robust error, each at most the one before; inf if none holds.

    With `g(eta) = phi(0) - C*(eta)`, `M(eta) = max(eta, 1 - eta)` and surrogate excess `x`:

    Attributes:
        uniform: `x / (2 g(1/2))`, for every distribution. For the rho-margin loss, Theorem 4.
        margin: `x M(eta) / g(eta)` at the eta nearest to 1/2 under the optimal attack.
        profile: The least over `K >= 0` of `K x + E[max(0, M(eta) - K g(eta))]`.
    """

    uniform: float
    margin: float
    profile: float


def excess_bounds(values: Array, mass: Array, loss: Loss, excess: float) -> ExcessBounds:
    """`values` are the levels of eta, and `mass` their weights."""
    if not excess >= -1e-9:  # rounding alone can put an optimal classifier just below 0
        raise InputError(f"A surrogate excess cannot be negative or NaN, but is {excess}.")
    excess = max(excess, 0.0)
    majority, gain = np.maximum(values, 1 - values), np.maximum(loss.gain(values), 0)
    price = gain / majority  # the surrogate excess that one unit of error costs at this level
    # The least over K is a fractional knapsack: spend the excess on the cheapest errors first.
    order = np.argsort(price)
    costs, errors = (mass * gain)[order], (mass * majority)[order]
    left = np.maximum(excess - (np.cumsum(costs) - costs), 0)
    bought = np.divide(np.minimum(left, costs), costs, out=np.ones_like(costs), where=costs > 0)
    return ExcessBounds(
        excess / (2 * loss.gap) if loss.gap > 0 else math.inf,
        excess / float(price.min()) if price.min() > 0 else math.inf,
        float(errors @ bought),
    )


def population_lower_bound(problem: Problem, errors: int, confidence: float) -> float:
    """The Clopper-Pearson limit. The best population classifier errs at least this often here."""
    from scipy.special import betaincinv

    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    if problem.is_weighted or problem.class_weight is not None:
        raise InputError("The population bound holds for unweighted, independent rows only.")
    threat = problem.threat
    shapes = [threat] if isinstance(threat, Ball | Box) else threat.values()
    if any(shape.scale == "minmax" for shape in shapes):
        raise InputError(
            "The population bound needs a threat fixed in advance, and scale='minmax' depends on "
            "the sample. State each column's scale instead."
        )
    return float(betaincinv(errors, problem.n_rows - errors + 1, 1 - confidence)) if errors else 0.0
