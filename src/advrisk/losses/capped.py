"""The repair for an inconsistent loss: stop it from rising."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.losses.base import Loss, probabilities
from advrisk.losses.catalogue import set_parameter
from advrisk.runtime.arrays import Array


@dataclass(frozen=True, init=False)
class Capped(Loss):
    """`min(loss(t), cap)`, which is adversarially consistent if `cap < 2 loss(0)`.

    The cap is at least `loss(0)`, and by default 1.5 times that. For a convex loss the gap is
    `max(0, loss(0) - cap / 2)`.

    >>> Capped("squared-hinge", 1.5).gap
    0.25
    """

    loss: Loss
    cap: float
    name = "capped"

    def __init__(self, loss: Any, cap: float | None = None):
        from advrisk.losses.naming import as_loss

        inner = as_loss(loss)
        object.__setattr__(self, "loss", inner)
        default = 1.5 * inner.at_zero - 0.5 * inner.limit
        object.__setattr__(self, "cap", default if cap is None else cap)
        set_parameter(self, "cap", least=inner.at_zero)

    @property
    def exact(self) -> bool:
        return self.loss.exact

    @property
    def limit(self) -> float:
        return self.loss.limit

    @property
    def gap(self) -> float:
        return max(self.loss.gap, self.at_zero - (self.cap + self.limit) / 2)

    def _value(self, xp: Any, t: Any) -> Any:
        capped = self.loss(t) > self.cap
        # Evaluating at 0 there keeps an overflow out of the gradient.
        return xp.where(capped, self.cap, self.loss(xp.where(capped, 0.0, t)))

    def _slope(self, xp: Any, t: Any) -> Any:
        return xp.where(self.loss(t) > self.cap, 0.0, self.loss.derivative(t))

    def _size(self, minority: Array) -> Array:
        # Either the cap does not bind at the minimum, or the score may as well grow without end.
        free = self.loss.min_conditional_risk(minority) <= self._risk_at_cap(minority)
        return np.where(free, self.loss._size(minority), self.loss.minimiser(1.0))

    def _risk_at_cap(self, minority: Array) -> Array:
        return np.asarray(minority * self.cap + (1 - minority) * self.limit)

    def _trial_sizes(self) -> Array:
        return self.loss._trial_sizes()

    def is_ambiguous(self, eta: Any) -> Array:
        eta = probabilities(eta)
        at_cap = self._risk_at_cap(np.minimum(eta, 1 - eta))
        return np.asarray(self.loss.is_ambiguous(eta) & (at_cap >= self.at_zero))

    def __str__(self) -> str:
        return f"{self.loss} capped at {self.cap:g}"
