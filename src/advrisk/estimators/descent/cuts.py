"""Best thresholds, by sorting: the intercept of a score, and the best single column."""

import numpy as np

from advrisk.models.linear import LinearModel
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array


def best_cut(scores: Array, y: Array, weights: Array) -> tuple[float, float]:
    """The threshold with the least error, above which is positive, and that error.

    `scores` are each row's worst. The threshold lies between two of them; with no two that
    differ, the error is infinite.
    """
    order = np.argsort(scores)
    ranked = scores[order]
    errors = np.cumsum(np.where(y == 1, weights, -weights)[order]) + weights[y == 0].sum()
    errors[np.diff(ranked, append=ranked[-1]) == 0] = np.inf
    at = int(errors.round(13).argmin())
    below, above = ranked[at], ranked[min(at + 1, len(ranked) - 1)]
    middle = (below + above) / 2
    return float(middle if middle < above else below), float(errors[at])


def constant_model(sample: Problem) -> LinearModel:
    """The model that always predicts the heavier class."""
    return LinearModel(np.zeros(sample.X.shape[1]), 2.0 * sample.class_weights.argmax() - 1)


def best_single_feature(sample: Problem) -> LinearModel:
    """The threshold on one column with the least robust error, under any norm."""
    y, positive = sample.y, sample.y == 1
    best, least = constant_model(sample), np.inf
    for column, (low, high) in enumerate(zip(*(ends.T for ends in sample.box()), strict=True)):
        for sign, worst in (1, np.where(positive, low, high)), (-1, -np.where(positive, high, low)):
            cut, error = best_cut(worst, y, sample.weights)
            if error < least - 1e-13:
                coef = np.zeros(sample.X.shape[1])
                coef[column] = sign
                best, least = LinearModel(coef, -cut), error
    return best
