"""The constants of Lemmas 1 and 3, and the range of eta in which a loss takes no side."""

import math
from collections.abc import Callable

import numpy as np

from advrisk.losses.base import Loss

_ROUNDING = 16 * float(np.finfo(float).eps)


def least_minimiser(loss: Loss) -> float:
    """Lemma 1's a: the least t >= 0 that minimises `C(1/2, t)`."""
    size = -float(loss.minimiser(0.5))
    if loss.exact:
        return size
    # Samples overshoot the start of a flat minimum, and only a smaller a is still valid.
    least = float(loss.conditional_risk(0.5, size))
    good = least + min(2 * _ROUNDING * loss.at_zero, loss.gap / 2)
    sizes = np.unique(np.r_[loss._trial_sizes(), size])
    first = int(np.argmax(loss.conditional_risk(0.5, sizes) <= good))
    if math.isinf(sizes[first]):
        return math.inf
    return _last(lambda t: loss.conditional_risk(0.5, t) > good, sizes[first - 1], sizes[first])


def margin_constants(loss: Loss, a: float) -> tuple[float, float | None]:
    """Lemma 3's c and delta; delta is None where it is too small to tell from rounding.

    `c = sup {t: phi(t) >= (phi(0) + phi(a)) / 2}`. Over `|t| <= c` and all eta, the excess
    conditional risk is least at eta = 1/2, and that least excess is delta.
    """
    halfway = (loss.at_zero + float(loss(a))) / 2
    c = _last(lambda t: loss(t) >= halfway, 0.0, a)
    sizes = np.r_[np.linspace(0, c, 4097), np.minimum(loss._trial_sizes(), c)]
    delta = float(loss.conditional_risk(0.5, sizes).min() - loss.min_conditional_risk(0.5))
    return c, delta if delta > _ROUNDING * loss.at_zero else None


def finite_witness(loss: Loss, a: float) -> float:
    """A finite margin that does as well at eta = 1/2 as a, to nine digits of the gap."""
    if math.isfinite(a):
        return a
    sizes = 2.0 ** np.arange(1024)
    risks = loss.conditional_risk(0.5, sizes)
    return float(sizes[np.argmax(risks <= risks.min() + 1e-9 * loss.gap)])


def ambiguous_range(loss: Loss) -> tuple[float, float] | None:
    """The interval of eta in which `C*(eta) = phi(0)`, if it is not empty."""
    if not loss.is_ambiguous(0.5):
        return None
    low, high = 0.5, 1.0
    for _ in range(9):
        etas = np.linspace(low, high, 65)
        last = int(np.flatnonzero(loss.is_ambiguous(etas)).max(initial=0))
        low, high = float(etas[last]), float(etas[min(last + 1, 64)])
    return 1 - low, low


def _last(holds: Callable[[float], object], low: float, high: float) -> float:
    """The last float in [low, high] at which a condition holds that is true at `low`."""
    first, last = np.array([low, high], float).view(np.int64).tolist()
    while first < last:
        middle = (first + last + 1) // 2
        if holds(float(np.int64(middle).view(float))):
            first = middle
        else:
            last = middle - 1
    return float(np.int64(first).view(float))
