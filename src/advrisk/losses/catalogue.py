"""The named losses, each with its closed forms."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.losses.base import Loss
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


class _Convex(Loss):
    @property
    def convex(self) -> bool:
        return True


@dataclass(frozen=True)
class Logistic(_Convex):
    """`ln(1 + exp(-t))`, or cross-entropy. Not adversarially consistent."""

    name = "logistic"

    def _value(self, xp: Any, t: Any) -> Any:
        return xp.logaddexp(xp.zeros_like(t), -t)

    def _slope(self, xp: Any, t: Any) -> Any:
        return -_sigmoid(xp, -t)

    def _size(self, minority: Array) -> Array:
        return _log_odds(minority)


@dataclass(frozen=True)
class Exponential(_Convex):
    """`exp(-t)`, which is infinite where that overflows. Not adversarially consistent."""

    name = "exponential"

    def _value(self, xp: Any, t: Any) -> Any:
        return xp.exp(-t)

    def _slope(self, xp: Any, t: Any) -> Any:
        return -xp.exp(-t)

    def _size(self, minority: Array) -> Array:
        return _log_odds(minority) / 2


@dataclass(frozen=True)
class SquaredHinge(_Convex):
    """`max(0, 1 - t)^2`. Not adversarially consistent."""

    name = "squared-hinge"

    def _value(self, xp: Any, t: Any) -> Any:
        return (1 - t).clip(min=0) ** 2

    def _slope(self, xp: Any, t: Any) -> Any:
        return 2 * (t - 1).clip(max=0)

    def _size(self, minority: Array) -> Array:
        return np.asarray(1 - 2 * minority)


@dataclass(frozen=True)
class ModifiedHuber(SquaredHinge):
    """The squared hinge for `t >= -1`, and `-4 t` below. Not adversarially consistent."""

    name = "modified-huber"

    def _value(self, xp: Any, t: Any) -> Any:
        return xp.where(t < -1, -4 * t, (1 - t).clip(0, 3) ** 2)

    def _slope(self, xp: Any, t: Any) -> Any:
        return 2 * (t - 1).clip(-2, 0)


@dataclass(frozen=True)
class Savage(Loss):
    """`1 / (1 + exp(2 t))^2`. Bounded and not convex, yet not adversarially consistent."""

    name = "savage"

    def _value(self, xp: Any, t: Any) -> Any:
        return _sigmoid(xp, -2 * t) ** 2

    def _slope(self, xp: Any, t: Any) -> Any:
        return -4 * self._value(xp, t) * _sigmoid(xp, 2 * t)

    def _size(self, minority: Array) -> Array:
        return _log_odds(minority) / 2


class _Sigmoid(Loss):
    """`1 / (1 + exp(t - shift))`."""

    @property
    def _shift(self) -> float:
        return 0.0

    @property
    def gap(self) -> float:
        return max(0.0, math.tanh(self._shift / 2) / 2)

    def _value(self, xp: Any, t: Any) -> Any:
        return _sigmoid(xp, self._shift - t)

    def _slope(self, xp: Any, t: Any) -> Any:
        small = xp.exp(-xp.abs(t - self._shift))
        return -small / (1 + small) ** 2

    def _size(self, minority: Array) -> Array:
        if self._shift >= 0:
            return np.full_like(minority, math.inf)
        many, few, ratio = np.sqrt(1 - minority), np.sqrt(minority), math.exp(self._shift)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log((many - ratio * few) / np.maximum(few - ratio * many, 0)))

    def _psi_with_gap(self, theta: Array) -> Array:
        return self.at_zero * theta


@dataclass(frozen=True)
class Sigmoid(_Sigmoid):
    """`1 / (1 + exp(t))`. Not adversarially consistent, as `phi(t) + phi(-t)` is constant."""

    name = "sigmoid"


@dataclass(frozen=True)
class ShiftedSigmoid(_Sigmoid):
    """`1 / (1 + exp(t - tau))`. Adversarially consistent iff `tau > 0`.

    The gap is `tanh(tau / 2) / 2`. A large tau widens it, but makes a constant model tempting.
    """

    tau: float = 0.2
    name = "shifted-sigmoid"

    def __post_init__(self) -> None:
        set_parameter(self, "tau")

    @property
    def _shift(self) -> float:
        return self.tau


class _Ramp(Loss):
    """`clip((end - t) / width, 0, top)`, with `top` no less than the value at 0."""

    @property
    @abstractmethod
    def _shape(self) -> tuple[float, float, float]:
        """end, width and top."""

    def _value(self, xp: Any, t: Any) -> Any:
        end, width, top = self._shape
        return ((end - t) / width).clip(0, top)

    def _slope(self, xp: Any, t: Any) -> Any:
        end, width, top = self._shape
        return xp.astype((t >= end - top * width) & (t < end), t.dtype) / -width

    def _size(self, minority: Array) -> Array:
        return np.full_like(minority, self._shape[0])

    def _psi_with_gap(self, theta: Array) -> Array:
        return self.at_zero * theta


@dataclass(frozen=True)
class Hinge(_Ramp, _Convex):
    """`max(0, 1 - t)`. Not adversarially consistent."""

    name = "hinge"

    @property
    def _shape(self) -> tuple[float, float, float]:
        return 1.0, 1.0, math.inf


@dataclass(frozen=True)
class SymmetricRamp(_Ramp):
    """`clip((1 - t) / 2, 0, 1)`. Not adversarially consistent; compare `RhoMargin`."""

    name = "symmetric-ramp"

    @property
    def _shape(self) -> tuple[float, float, float]:
        return 1.0, 2.0, 1.0


@dataclass(frozen=True)
class RhoMargin(_Ramp):
    """`clip(1 - t / rho, 0, 1)`, the loss of Theorem 4. Adversarially consistent, with gap 1/2."""

    rho: float = 1.0
    name = "rho-margin"

    def __post_init__(self) -> None:
        set_parameter(self, "rho", above=0)

    @property
    def _shape(self) -> tuple[float, float, float]:
        return self.rho, self.rho, 1.0

    @property
    def gap(self) -> float:
        return 0.5


@dataclass(frozen=True)
class ShiftedRamp(_Ramp):
    """`clip((1 + beta - t) / 2, 0, 1)`. Adversarially consistent, with gap `min(beta, 1) / 2`."""

    beta: float = 0.5
    name = "shifted-ramp"

    def __post_init__(self) -> None:
        set_parameter(self, "beta", least=0)

    @property
    def _shape(self) -> tuple[float, float, float]:
        return 1 + self.beta, 2.0, 1.0

    @property
    def gap(self) -> float:
        return min(self.beta, 1.0) / 2


@dataclass(frozen=True)
class CappedHinge(_Ramp):
    """`clip(1 - t, 0, cap)`. Adversarially consistent iff `cap < 2`, with gap `1 - cap / 2`."""

    cap: float = 1.5
    name = "capped-hinge"

    def __post_init__(self) -> None:
        set_parameter(self, "cap", least=1)

    @property
    def _shape(self) -> tuple[float, float, float]:
        return 1.0, 1.0, self.cap

    @property
    def gap(self) -> float:
        return max(0.0, 1 - self.cap / 2)


def set_parameter(
    loss: Loss, name: str, *, above: float = -math.inf, least: float = -math.inf
) -> None:
    """Check a parameter of a frozen loss, and store it as a float."""
    given = getattr(loss, name)
    try:
        value = float(given)
    except (TypeError, ValueError):
        value = math.nan
    if not (above < value < math.inf and value >= least):
        rule = f" above {above:g}" if above > -math.inf else ""
        rule += f" of at least {least:.15g}" if least > -math.inf else ""
        raise InputError(
            f"{name} of the {loss.name} loss must be a finite number{rule}, not {given!r}."
        )
    object.__setattr__(loss, name, value)


def _sigmoid(xp: Any, t: Any) -> Any:
    # `where` and not `abs`, whose gradient at 0 would be wrong.
    negative = t < 0
    small = xp.exp(xp.where(negative, t, -t))
    return xp.where(negative, small, 1.0) / (1 + small)


def _log_odds(minority: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(1 - minority) - np.log(minority))
