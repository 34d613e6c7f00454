"""A loss given by its knots, analysed in exact rational arithmetic."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from array_api_compat import device

from advrisk.losses.base import Loss, probabilities
from advrisk.losses.envelope import lower_envelope, lowest_line
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


@dataclass(frozen=True, init=False, repr=False)
class PiecewiseLinear(Loss):
    """Straight lines between `(margin, value)` knots, constant after the last.

    Before the first knot the slope is `left_slope`. Numbers count as the decimals that they print
    as, and may be fractions such as `"1/3"`, so the gap is exact.

    >>> PiecewiseLinear([(-0.5, 1.5), (1, 0)]).gap
    0.25
    >>> PiecewiseLinear([(1, 0)], left_slope=-1).convex  # the hinge
    True
    """

    knots: tuple[tuple[Fraction, Fraction], ...]
    left_slope: Fraction
    name = "piecewise-linear"

    def __init__(self, knots: Iterable[Any], left_slope: Any = 0):
        try:
            pairs = sorted((_rational(margin), _rational(value)) for margin, value in knots)
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(f"knots must be (margin, value) pairs, not {knots!r}.") from None
        if not pairs:
            raise InputError("A piecewise-linear loss needs at least one (margin, value) knot.")
        for (margin, _), (following, _) in pairwise(pairs):
            if margin == following:
                raise InputError(f"Two knots have the margin {_text(margin)}; a loss cannot jump.")
        object.__setattr__(self, "knots", tuple(pairs))
        object.__setattr__(self, "left_slope", _rational(left_slope))

    @cached_property
    def _slopes(self) -> list[Fraction]:
        """The slope before each knot, and after the last."""
        between = [(v1 - v0) / (t1 - t0) for (t0, v0), (t1, v1) in pairwise(self.knots)]
        return [self.left_slope, *between, Fraction(0)]

    def _exact_value(self, t: Fraction) -> Fraction:
        piece = bisect_right(self.knots, t, key=lambda knot: knot[0])
        margin, value = self.knots[max(piece - 1, 0)]
        return value + self._slopes[piece] * (t - margin)

    @cached_property
    def _corners(self) -> list[tuple[Fraction, Fraction, Fraction]]:
        """`(t, phi(t), phi(-t))` at each t >= 0 where a conditional risk can bend."""
        sizes = sorted({Fraction(0), *(abs(margin) for margin, _ in self.knots)})
        return [(t, self._exact_value(t), self._exact_value(-t)) for t in sizes]

    @property
    def violation(self) -> str | None:
        for (margin, value), slope in zip(self.knots, self._slopes, strict=False):
            if slope > 0:
                return f"it rises on the way to the margin {_text(margin)}"
            if value < 0:
                return f"it is negative at the margin {_text(margin)}"
        return None

    @property
    def convex(self) -> bool:
        return all(slope <= following for slope, following in pairwise(self._slopes))

    @property
    def limit(self) -> float:
        return float(self.knots[-1][1])

    @cached_property
    def gap(self) -> float:
        least = min(right + wrong for _, right, wrong in self._corners) / 2
        return float(self._corners[0][1] - least)

    def is_ambiguous(self, eta: Any) -> Array:
        eta, middle = probabilities(eta), self._corners[0][1]
        # A score of 0 is best until the minority is too light to offset what some t saves.
        least = max(
            (
                (middle - right) / (wrong - right)
                for _, right, wrong in self._corners
                if wrong > right
            ),
            default=Fraction(0),
        )
        return np.asarray((eta >= float(least)) & (eta <= float(1 - least)) & (self.gap == 0))

    @cached_property
    def _pieces(self) -> Array:
        """Rows of margins, values and slopes: each line, through its knot nearest the next."""
        anchors = [*self.knots, self.knots[-1]]
        return np.array(
            [(*k, slope) for k, slope in zip(anchors, self._slopes, strict=True)], float
        )

    def _piece_at(self, xp: Any, t: Any) -> tuple[Any, Any, Any]:
        pieces = xp.asarray(self._pieces.T.copy(), dtype=t.dtype, device=device(t))
        at = xp.searchsorted(pieces[0, :-1], xp.reshape(t, (-1,)), side="right")
        margin, value, slope = (xp.reshape(row[at], t.shape) for row in pieces)
        return margin, value, slope

    def _value(self, xp: Any, t: Any) -> Any:
        margin, value, slope = self._piece_at(xp, t)
        return value + slope * xp.where((slope == 0) & xp.isinf(t), 0.0, t - margin)

    def _slope(self, xp: Any, t: Any) -> Any:
        return self._piece_at(xp, t)[2]

    def _trial_sizes(self) -> Array:
        return np.array([float(t) for t, _, _ in self._corners])

    @cached_property
    def _envelope(self) -> tuple[Array, Array]:
        _, right, wrong = np.array(self._corners, object).T
        lines, handovers = lower_envelope(right, wrong)
        return lines, handovers.astype(float)

    def _size(self, minority: Array) -> Array:
        return np.asarray(self._trial_sizes()[lowest_line(*self._envelope, minority)])

    def __repr__(self) -> str:
        knots = ", ".join(f"({_text(margin)}, {_text(value)})" for margin, value in self.knots)
        return f"PiecewiseLinear([{knots}], left_slope={_text(self.left_slope)})"

    __str__ = __repr__


def _rational(number: Any) -> Fraction:
    text = str(number)
    try:
        # The float comes first, so that a huge exponent is refused before it is expanded.
        size = 1.0 if "/" in text else abs(float(text))
        if size == 0:
            return Fraction(0)
        if size < math.inf and math.isfinite(Fraction(text)):
            return Fraction(text)
    except (ValueError, ArithmeticError):
        pass
    raise InputError(f"Knots and slopes must be finite numbers or fractions, not {number!r}.")


def _text(number: Fraction) -> str:
    return f"{float(number):.15g}"
