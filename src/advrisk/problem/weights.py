"""Sample and class weights, as shares of 1 and as the integers that exact flows need."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from advrisk.problem.containers import per_row, row_name
from advrisk.problem.labels import class_code
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats.parsing import parse_amount

MAX_TOTAL = 2**60
"""Integer weights sum to about this at most, so that twice their sum fits in int64."""


def read_weights(
    sample_weight: Any, class_weight: Any, classes: Array, codes: Array, index: Any
) -> tuple[Array, Array]:
    """Each row's weight as (share of 1, integer in the same proportion).

    The integers are exact for whole numbers and simple fractions, so that ties such as 0.1 + 0.2
    against 0.3 hold. Other weights are rounded to 2**-60 of their sum.
    """
    if sample_weight is None:
        weights, units = np.ones(len(codes)), np.ones(len(codes), np.int64)
    else:
        weights = _sample_weights(sample_weight, len(codes), index)
        units = integer_weights(weights)
        weights = weights / weights.max()
    if class_weight is not None:
        totals = np.zeros(len(classes), np.int64)
        np.add.at(totals, codes, units)
        factors = _class_factors(class_weight, classes, totals.tolist())
        largest = max(factors) or 1
        weights = weights * np.array([float(factor / largest) for factor in factors])[codes]
        if not weights.any():
            raise InputError("class_weight gives every row the weight 0.")
        common = math.lcm(*(factor.denominator for factor in factors))
        whole = [int(factor * common) for factor in factors]
        if max(whole) * int(totals.sum()) <= MAX_TOTAL:
            units = units * np.array(whole)[codes]
        else:
            units = integer_weights(weights)
    return weights / weights.sum(), units // np.gcd.reduce(units)


def integer_weights(weights: Array) -> Array:
    """Integers in the proportions of non-negative `weights`; only 0 becomes 0."""
    shares = weights / weights.max()
    if weights.max() <= MAX_TOTAL / len(weights) and not (weights % 1).any():
        return weights.astype(np.int64)
    denominator = 1
    while denominator <= min(1 << 32, MAX_TOTAL // len(weights)):
        scaled = shares * denominator
        inexact = np.abs(scaled - np.rint(scaled)) > 1e-15 * scaled
        if not inexact.any():
            return np.asarray(np.rint(scaled).astype(np.int64))
        needed = Fraction(shares[inexact.argmax()]).limit_denominator(1 << 24).denominator
        if denominator % needed == 0:
            break
        denominator = math.lcm(denominator, needed)
    rounded = np.rint(shares * (MAX_TOTAL / shares.sum())).astype(np.int64)
    return np.asarray(np.maximum(rounded, weights > 0))


def _sample_weights(sample_weight: Any, n_rows: int, index: Any) -> Array:
    given = per_row(sample_weight, "sample_weight", n_rows, index)
    if given.ndim != 1:
        raise InputError(f"sample_weight must have one number a row; its shape is {given.shape}.")
    try:
        weights = given.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from error
    usable = np.isfinite(weights) & (weights >= 0)
    if not usable.all():
        row = int(usable.argmin())
        raise InputError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at "
            f"{row_name(index, row)}."
        )
    if not weights.any():
        raise InputError("sample_weight is zero for every row.")
    return weights


def _class_factors(class_weight: Any, classes: Array, totals: list[int]) -> list[Fraction]:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return [Fraction(1, total or 1) for total in totals]
    if not isinstance(class_weight, Mapping):
        raise InputError(
            f"class_weight must be 'balanced' or a dict by class label, not {class_weight!r}."
        )
    factors = [Fraction(1)] * len(classes)
    for label, weight in class_weight.items():
        amount = parse_amount(weight, f"class_weight of class {label!r}")
        factors[class_code(classes, label)] = Fraction(repr(amount))
    return factors
