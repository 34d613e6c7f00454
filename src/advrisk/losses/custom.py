"""A user's function as a loss, with everything else found numerically."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advrisk.losses.base import Loss, probabilities
from advrisk.losses.envelope import lower_envelope, lowest_line
from advrisk.losses.sampling import TOLERANCE, GapBounds, Samples
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError

_ZOOMS = 16


@dataclass(frozen=True)
class Custom(Loss):
    """Any function from an array of margins to an array of losses.

    It may be written for NumPy or for PyTorch, and then serves both. Minimisers and derivatives
    are numerical, and `gap` is only what the samples prove; `check_loss` bounds it on both sides.

    Args:
        function: Elementwise, on a one-dimensional array.
        is_convex: Your word that it is convex. No samples can prove that, and it settles that
            the loss is not adversarially consistent.
        tolerance: The width to which to narrow the gap, as a share of `phi(0)`.

    >>> float(Custom(lambda t: np.exp(-t)).min_conditional_risk(0.1).round(9))
    0.6
    """

    function: Callable[[Any], Any]
    is_convex: bool = False
    tolerance: float = TOLERANCE
    name = "custom"

    @cached_property
    def _backend(self) -> Any:
        """The module whose arrays the function accepts."""
        failure = None
        for module in filter(None, (np, sys.modules.get("torch"))):
            try:
                with np.errstate(all="ignore"):
                    shape = np.shape(self.function(module.asarray(np.array([-1.0, 0.0, 1.0]))))
            except (TypeError, AttributeError, ValueError, RuntimeError) as error:
                failure = failure or error
                continue
            if shape != (3,):
                raise InputError(
                    f"A loss must return one value for each margin, but {self} gave shape "
                    f"{tuple(shape)} for 3 margins. Leave out any mean or sum."
                )
            return module
        raise InputError(
            f"The loss {self} failed on an array of margins: {failure}. If it takes one number at "
            "a time, wrap it in numpy.vectorize(..., otypes=[float])."
        ) from failure

    def _sample(self, t: Array) -> Array:
        with np.errstate(all="ignore"):
            values = self.function(self._backend.asarray(t.astype(float).ravel()))
        values = values.detach().numpy() if hasattr(values, "detach") else values
        return np.array(values, float).reshape(t.shape)

    @cached_property
    def samples(self) -> Samples:
        return Samples(self._sample)

    @cached_property
    def gap_bounds(self) -> GapBounds:
        return GapBounds(0.0, 0.0, None) if self.is_convex else self.samples.gap(self.tolerance)

    @property
    def convex(self) -> bool:
        return self.is_convex

    @property
    def exact(self) -> bool:
        return False

    @cached_property
    def violation(self) -> str | None:
        if self.is_convex and (bend := self.samples.concave_bend()) is not None:
            return f"it is declared convex, but lies above a chord at the margin {bend:.6g}"
        return self.samples.violation()

    @property
    def gap(self) -> float:
        return self.gap_bounds.low

    @property
    def limit(self) -> float:
        return self.samples.limit

    def _value(self, xp: Any, t: Any) -> Any:
        if xp is np:
            values = self._sample(t)
            if (lost := np.isinf(t) & np.isnan(values)).any():
                _, right, wrong = self._trials
                values[lost] = np.where(t[lost] > 0, right[-1], wrong[-1])
            return values
        if self._backend is not np:
            return self.function(t.reshape(-1)).reshape(t.shape)
        # A NumPy function on a tensor: its value, with a term of 0 that carries its gradient.
        values = t.new_tensor(self(t.detach().double().cpu().numpy()))
        return values + (t - t.detach()) * self._slope(xp, t) if t.requires_grad else values

    def _slope(self, xp: Any, t: Any) -> Any:
        if xp is not np:
            return t.new_tensor(self.derivative(t.detach().double().cpu().numpy()))
        t = np.clip(t.astype(float), -1e300, 1e300)
        step = self.samples.precision ** (1 / 3) * (self.samples.scale + 1e-3 * abs(t))
        with np.errstate(invalid="ignore"):
            return (self._sample(t + step) - self._sample(t - step)) / (2 * step)

    @cached_property
    def _trials(self) -> Array:
        """Rows of t, phi(t) and phi(-t), at the samples that rounding has not spoilt."""
        samples = self.samples
        sizes = np.unique(np.r_[samples.sizes, self.gap_bounds.witness or 0.0])
        trials = np.array([sizes, self._sample(sizes), self._sample(-sizes)])
        trials[1:, -1] = samples.right[-1], samples.wrong[-1]
        noise = samples.noise(sizes, np.zeros(1))
        sound = noise <= max(1e-11, 1e3 * samples.precision) * samples.at_zero
        sound |= sizes == self.gap_bounds.witness
        return np.asarray(trials[:, sound & ~np.isnan(trials).any(axis=0)])

    def _trial_sizes(self) -> Array:
        return np.asarray(self._trials[0])

    @cached_property
    def _envelope(self) -> tuple[Array, Array]:
        return lower_envelope(self._trials[1], self._trials[2])

    def _size(self, minority: Array) -> Array:
        levels, position = np.unique(minority, return_inverse=True)
        sizes = self._trial_sizes()
        best = lowest_line(*self._envelope, levels)
        found, finite = sizes[best], sizes[np.isfinite(sizes)]
        near = np.isfinite(found)
        before, after = (finite[(best[near] + side).clip(0, len(finite) - 1)] for side in (-1, 1))
        centre, radius = found[near], np.maximum(found[near] - before, after - found[near])
        for _ in range(_ZOOMS):
            # The centre comes first, so that it stays where the risk is flat.
            tried = abs(centre + radius * np.array([0, -1, 1, -2, 2, -3, 3])[:, None] / 4)
            risks = np.fmin(self.conditional_risk(levels[near], -tried), np.inf)
            centre, radius = tried[risks.argmin(axis=0), np.arange(len(centre))], radius / 4
        found[near] = centre
        return np.asarray(np.minimum.accumulate(found)[position].reshape(minority.shape))

    def is_ambiguous(self, eta: Any) -> Array:
        """Whether no score was found that beats 0 by more than rounding."""
        if self.gap > 0:
            return np.zeros(probabilities(eta).shape, bool)
        saved = self.at_zero - self.min_conditional_risk(eta)
        rounding = 8 * self.samples.precision * self.at_zero
        return np.asarray((saved <= rounding) | (probabilities(eta) == 0.5))

    def __str__(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))
