"""A loss with its margins in other units."""

from dataclasses import dataclass
from typing import Any

from advrisk.losses.base import Loss
from advrisk.losses.catalogue import set_parameter
from advrisk.runtime.arrays import Array


@dataclass(frozen=True)
class Sharpened(Loss):
    """`loss(factor * t)`. The gap, the verdict and every optimal risk are those of `loss`.

    >>> from advrisk.losses import RhoMargin
    >>> Sharpened(RhoMargin(1), 4)([0, 0.125, 0.25])
    array([1. , 0.5, 0. ])
    """

    loss: Loss
    factor: float
    name = "sharpened"

    def __post_init__(self) -> None:
        from advrisk.losses.naming import as_loss

        object.__setattr__(self, "loss", as_loss(self.loss))
        set_parameter(self, "factor", above=0)

    @property
    def convex(self) -> bool:
        return self.loss.convex

    @property
    def exact(self) -> bool:
        return self.loss.exact

    @property
    def limit(self) -> float:
        return self.loss.limit

    @property
    def gap(self) -> float:
        return self.loss.gap

    def _value(self, xp: Any, t: Any) -> Any:
        return self.loss(self.factor * t)

    def _slope(self, xp: Any, t: Any) -> Any:
        return self.factor * self.loss.derivative(self.factor * t)

    def _size(self, minority: Array) -> Array:
        return self.loss._size(minority) / self.factor

    def _trial_sizes(self) -> Array:
        return self.loss._trial_sizes() / self.factor

    def is_ambiguous(self, eta: Any) -> Array:
        return self.loss.is_ambiguous(eta)

    def psi(self, theta: Any) -> Array:
        return self.loss.psi(theta)

    def __str__(self) -> str:
        return f"{self.loss} of {self.factor:g} x margin"
