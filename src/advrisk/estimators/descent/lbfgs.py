"""Projected L-BFGS on the worst-case loss of a linear score.

A fit runs hundreds of small descents, in which SciPy's optimiser would spend most of the time on
calls into Python. The parameters are `[u, v, b]`, with `u, v >= 0`: the score is
`(u - v) @ x + b`, and the dual norm is smooth in `u` and `v`.
"""

from typing import NamedTuple

import numpy as np

from advrisk.estimators.descent.table import segment
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel, reordered_helper

MEMORY = 8
LONGEST_STEP = 100.0
NORM_AT_ZERO = 1e-4
"""One more entry in the dual norm, which rounds off its corner at 0."""


class Rows(NamedTuple):
    """Standardised rows under attack.

    Attributes:
        columns: Of shape (columns, rows), in float32. The first `n_negative` rows are negative.
        moves: Of shape (2, 2, columns): by class, how far a column can move against a positive
            weight and against a negative one.
        q: The dual exponent; the attacker takes the l-q norm of `moves * [u, v]` from a margin.
    """

    columns: Array
    weights: Array
    n_negative: int
    moves: Array
    q: float


@kernel
def descend(
    rows: Rows, lines: Array, alpha: float, start: Array, steps: int, tolerance: float
) -> tuple[float, Array]:
    """A local minimum of `mean loss(worst margin) + alpha * |[u, v]|^2`, and its parameters."""
    size = len(start)
    point, trial = start.copy(), start.copy()
    slope, trial_slope = np.zeros(size), np.zeros(size)
    direction, free = np.zeros(size), np.ones(size)
    moved, turned = np.zeros((MEMORY, size)), np.zeros((MEMORY, size))
    curvature, along = np.zeros(MEMORY), np.zeros(MEMORY)
    scratch = np.empty(len(rows.weights), np.float32)
    value, scale, stored, stalls = np.inf, 1.0, 0, 0
    for _ in range(steps + 1):  # the first pass only evaluates the start
        length = min(1.0, LONGEST_STEP / np.sqrt(_dot(direction, direction, free)))
        for _ in range(24):
            expected = 0.0
            for j in range(size):
                trial[j] = point[j] + length * direction[j]
                if j < size - 1 and trial[j] < 0:
                    trial[j] = 0
                expected += slope[j] * (trial[j] - point[j])
            found = _evaluate(rows, lines, alpha, trial, trial_slope, scratch)
            if found <= value + 1e-4 * min(expected, 0.0):
                break
            length *= 0.35
        else:
            if stored == 0:
                break
            found, stored = np.inf, 0  # the curvature misled it: try again without
        if found < np.inf:
            stalls = stalls + 1 if value - found <= tolerance * found else 0
            for j in range(size):
                moved[stored % MEMORY, j] = trial[j] - point[j]
                turned[stored % MEMORY, j] = trial_slope[j] - slope[j]
                point[j], slope[j] = trial[j], trial_slope[j]
            stored += value < np.inf
            value = found
            if stalls == 3:
                break

        # The two-loop recursion, over the parameters that are not held at 0.
        for j in range(size):
            free[j] = j == size - 1 or point[j] > 0 or slope[j] < 0
            direction[j] = -slope[j] * free[j]
        oldest, scaled = max(0, stored - MEMORY), False
        for age in range(stored - 1, oldest - 1, -1):
            k = age % MEMORY
            curvature[k], bend = _dot(moved[k], turned[k], free), _dot(turned[k], turned[k], free)
            if curvature[k] <= 1e-10 * bend or bend == 0:
                curvature[k] = np.inf
            elif not scaled:
                scale, scaled = curvature[k] / bend, True
            along[k] = _dot(moved[k], direction, free) / curvature[k]
            for j in range(size):
                direction[j] -= along[k] * turned[k, j] * free[j]
        if not scaled:
            scale = 1 / max(np.sqrt(_dot(slope, slope, free)), 1e-6)
        for j in range(size):
            direction[j] *= scale
        for age in range(oldest, stored):
            k = age % MEMORY
            change = along[k] - _dot(turned[k], direction, free) / curvature[k]
            for j in range(size):
                direction[j] += change * moved[k, j] * free[j]
    return value, point


@helper
def _evaluate(
    rows: Rows, lines: Array, alpha: float, point: Array, slope: Array, scratch: Array
) -> float:
    """The objective at `point`. Its gradient is left in `slope`."""
    columns, weights, n_negative, moves, q = rows
    d, total = len(columns), 0.0
    for i in range(len(scratch)):
        scratch[i] = 0
    for j in range(d):
        coef, column = np.float32(point[j] - point[d + j]), columns[j]
        for i in range(len(scratch) if coef else 0):
            scratch[i] += coef * column[i]
        total += alpha * (point[j] ** 2 + point[d + j] ** 2)
        slope[j], slope[d + j] = 2 * alpha * point[j], 2 * alpha * point[d + j]
    slope[2 * d] = 0
    for k in range(2):
        sign, down, up = 2.0 * k - 1, moves[k, 0], moves[k, 1]
        largest = NORM_AT_ZERO
        for j in range(d):
            largest = max(largest, down[j] * point[j] + up[j] * point[d + j])
        norm = (NORM_AT_ZERO / largest) ** q
        for j in range(d):
            part = (down[j] * point[j] + up[j] * point[d + j]) / largest
            norm += part if q == 1 else part * _power(part, q - 1)
        norm = largest * norm ** (1 / q)
        shift, pull = sign * point[2 * d] - norm, 0.0
        for at in range(n_negative * k, len(scratch) if k else n_negative):
            row = np.uint64(at)
            margin = sign * scratch[row] + shift
            line = segment(margin)
            total += weights[row] * (lines[line, 0] + lines[line, 1] * margin)
            pull += weights[row] * lines[line, 1]
            scratch[row] = sign * weights[row] * lines[line, 1]
        slope[2 * d] += sign * pull
        for j in range(d):
            part = down[j] * point[j] + up[j] * point[d + j]
            share = pull if q == 1 else pull * _power(part / norm, q - 1)
            slope[j] -= share * down[j]
            slope[d + j] -= share * up[j]
    for j in range(d):
        through_scores = _dot32(columns[j], scratch)
        slope[j] += through_scores
        slope[d + j] -= through_scores
    return total


@helper
def _power(base: float, exponent: float) -> float:
    return base if exponent == 1 else float(base**exponent)


@reordered_helper
def _dot(left: Array, right: Array, mask: Array) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j] * mask[j]
    return total


@reordered_helper
def _dot32(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
