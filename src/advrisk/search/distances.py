"""The conflict rule for single pairs of points: the last word on whatever a filter leaves open."""

from typing import NamedTuple

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array, spans
from advrisk.runtime.bits import lowest_bit
from advrisk.runtime.jit import helper, lean_kernel, reordered_helper
from advrisk.runtime.threads import thread_map
from advrisk.search.simd import LANES, sum_of_gaps, sum_of_squares

_ONE = np.uint64(1)
_STRIP_WORDS = 2  # so that the right points in use stay in the cache


class Rule(NamedTuple):
    """A `Window` with its reciprocals, in the precision that the fast sums use."""

    p: float
    below: Array
    above: Array
    inverse_below: Array
    inverse_above: Array
    tolerance: float  # bounds the relative error of a fast sum
    powers: Array  # for bytes: what each difference adds to the sum


def make_rule(window: Window, dtype: type) -> Rule:
    fast = np.float64 if dtype == np.float64 else np.float32
    inverses = (
        np.divide(1, side, out=np.zeros_like(side), where=side > 0).astype(fast)
        for side in window[1:]
    )
    with np.errstate(over="ignore"):
        powers = (np.arange(256) / (window.radius or 1)) ** window.p
    tolerance = (len(window.above) + 8) * float(np.finfo(fast).eps)
    return Rule(
        window.p, window.below, window.above, next(inverses), next(inverses), tolerance, powers
    )


@helper
def _power_sum(x: Array, z: Array, rule: Rule) -> float:
    """The sum of (difference / radius)**p in float64, abandoned once it passes 1."""
    total, inverse = 0.0, 1 / rule.above[0]
    for at in range(len(x)):
        difference = abs(np.float64(z[at]) - np.float64(x[at]))
        share = difference * inverse
        if x.itemsize == 1:
            total += rule.powers[int(difference)]
        elif rule.p == int(rule.p):
            total += share ** int(rule.p)
        else:
            total += share**rule.p
        if total > 1:
            break
    return total


@reordered_helper
def _fast_power_sum(x: Array, z: Array, rule: Rule) -> float:
    """The same within `rule.tolerance`, for p = 1 or 2, in vector instructions."""
    if x.itemsize == 1 and len(x) < 1 << 15:
        whole = sum_of_squares(x, z) if rule.p == 2 else sum_of_gaps(x, z)
        for at in range(np.uint64(len(x) - len(x) % LANES), np.uint64(len(x))):
            gap = abs(np.int32(z[at]) - np.int32(x[at]))
            whole += gap * gap if rule.p == 2 else gap
        return whole * rule.powers[1]  # type: ignore[no-any-return]
    fast, inverse = rule.inverse_above.dtype.type, rule.inverse_above[0]
    total = fast(0)
    if rule.p == 2:
        for at in range(len(x)):
            share = _difference(fast(z[at]), fast(x[at])) * inverse
            total += share * share
    else:
        for at in range(len(x)):
            total += abs(_difference(fast(z[at]), fast(x[at]))) * inverse
    return np.float64(total)


@helper
def _difference(z: float, x: float) -> float:
    # Compiled strictly, so that a reordered sum cannot distribute a product over it.
    return z - x


@helper
def _conflict(x: Array, z: Array, rule: Rule) -> bool:
    if rule.p == np.inf:
        outside = False
        for at in range(len(x)):
            rise = np.float64(z[at]) - np.float64(x[at])
            outside |= (rise > rule.above[at]) | (-rise > rule.below[at])
        return not outside
    if rule.p == 1 or rule.p == 2:
        total = _fast_power_sum(x, z, rule)
        if abs(total - 1) > rule.tolerance:
            return total < 1
    return _power_sum(x, z, rule) <= 1


@lean_kernel
def settle(sure: Array, doubtful: Array, left: Array, right: Array, rule: Rule) -> None:
    """Add to the bit rows `sure` those pairs among `doubtful` that do conflict."""
    for strip in range(0, doubtful.shape[1], _STRIP_WORDS):
        for row in range(len(doubtful)):
            for word in range(strip, min(strip + _STRIP_WORDS, doubtful.shape[1])):
                pending = doubtful[row, word]
                while pending:
                    bit = lowest_bit(pending)
                    pending &= pending - _ONE
                    meet = _conflict(left[row], right[64 * word + bit], rule)
                    sure[row, word] |= np.uint64(meet) << np.uint64(bit)


def pairs_conflict(left: Array, right: Array, window: Window) -> Array:
    """Whether `left[i]` conflicts with `right[i]`, for each i."""
    meet = np.empty(len(left), bool)
    _pairs_conflict(left, right, make_rule(window, left.dtype.type), meet)
    return meet


@lean_kernel
def _pairs_conflict(left: Array, right: Array, rule: Rule, meet: Array) -> None:
    for at in range(len(left)):
        meet[at] = _conflict(left[at], right[at], rule)


def edge_gauges(
    left: Array, right: Array, starts: Array, targets: Array, window: Window
) -> tuple[Array, float]:
    """The share of the window that each edge needs, and a bound on its relative error.

    Edge lists are as in compressed sparse rows, and every edge must lie within the window.
    """
    rule, gauges = make_rule(window, left.dtype.type), np.empty(len(targets), np.float32)
    following, ends = starts[:-1].copy(), starts[1:]
    thread_map(
        lambda rows: _gauges(left[rows], right, following[rows], ends[rows], targets, rule, gauges),
        spans(len(left), 128),
    )
    return gauges, rule.tolerance + 4 * float(np.finfo(np.float32).eps)


@lean_kernel
def _gauges(
    left: Array,
    right: Array,
    following: Array,
    ends: Array,
    targets: Array,
    rule: Rule,
    gauges: Array,
) -> None:
    """Gauge each row's edges from `following` to `ends`; wide rows need theirs in rising order."""
    # Wide points are visited a strip of the right side at a time, to keep them in the cache.
    strip = len(right) if left.shape[1] < 32 else 256
    for stop in range(strip, len(right) + strip, strip):
        for row in range(len(left)):
            edge = following[row]
            while edge < ends[row] and targets[edge] < stop:
                gauges[edge] = _gauge(left[row], right[targets[edge]], rule)
                edge += 1
            following[row] = edge


@helper
def _gauge(x: Array, z: Array, rule: Rule) -> float:
    if rule.p == np.inf:
        fast = rule.inverse_above.dtype.type
        # Floats that are not negative sort like their bits, and an integer maximum vectorises.
        largest = np.int32(0)
        for at in range(len(x)):
            rise = fast(z[at]) - fast(x[at])
            upward = np.float32(rise * rule.inverse_above[at]).view(np.int32)
            downward = np.float32(-rise * rule.inverse_below[at]).view(np.int32)
            largest = max(largest, upward, downward)
        return np.float64(np.int32(largest).view(np.float32))
    if rule.p == 1 or rule.p == 2:
        total = _fast_power_sum(x, z, rule)
        return total if rule.p == 1 else np.sqrt(total)
    return _power_sum(x, z, rule) ** (1 / rule.p)  # type: ignore[no-any-return]
