"""What every margin loss offers, derived from its values and one minimiser."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from array_api_compat import array_namespace, is_torch_array

from advrisk.losses.envelope import convex_psi
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


class Loss(ABC):
    """A continuous, non-increasing, non-negative function phi of the margin `y f(x)`.

    A loss and its derivative take NumPy arrays or PyTorch tensors of any shape. The other methods
    take `eta = P(y = +1 | x)` as numbers or NumPy arrays, and keep its shape.

    >>> from advrisk.losses import Hinge
    >>> Hinge()([-1, 0, 2])
    array([2., 1., 0.])
    >>> Hinge().min_conditional_risk([0.5, 0.9])
    array([1. , 0.2])
    """

    name: ClassVar[str]

    @abstractmethod
    def _value(self, xp: Any, t: Any) -> Any: ...

    @abstractmethod
    def _slope(self, xp: Any, t: Any) -> Any: ...

    @abstractmethod
    def _size(self, minority: Array) -> Array:
        """A minimiser t >= 0 of C(1 - minority, t), non-increasing in `minority` <= 1/2."""

    @property
    def convex(self) -> bool:
        """Whether phi is known to be convex."""
        return False

    @property
    def exact(self) -> bool:
        """Whether the answers follow from a formula, and not from samples of phi."""
        return True

    @property
    def violation(self) -> str | None:
        """How phi breaks the paper's Assumption 1, if it does."""
        return None

    @property
    def gap(self) -> float:
        """`phi(0) - C*(1/2)`. By Theorem 3, phi is adversarially consistent iff it is positive."""
        return 0.0

    @property
    def at_zero(self) -> float:
        """phi(0), the loss of a score that takes no side."""
        return float(self(0.0))

    @property
    def limit(self) -> float:
        """The infimum of phi, which it approaches at large margins."""
        return 0.0

    def __call__(self, margins: Any) -> Any:
        t = floating(margins)
        with np.errstate(over="ignore"):
            return self._value(namespace(t), t)

    def derivative(self, margins: Any) -> Any:
        """phi'(t); at a kink, the slope to its right."""
        t = floating(margins)
        with np.errstate(over="ignore"):
            return self._slope(namespace(t), t)

    def conditional_risk(self, eta: Any, t: Any) -> Array:
        """`C(eta, t) = eta phi(t) + (1 - eta) phi(-t)`, in which 0 times infinity is 0."""
        eta, t = probabilities(eta), np.asarray(t, float)
        positive = eta * np.where(eta > 0, self(t), 0.0)
        return np.asarray(positive + (1 - eta) * np.where(eta < 1, self(-t), 0.0))

    def min_conditional_risk(self, eta: Any) -> Array:
        """`C*(eta)`, the infimum over t of `C(eta, t)`."""
        minority = _minority(eta)
        return self.conditional_risk(minority, -self._size(minority))

    def minimiser(self, eta: Any) -> Array:
        """A t in [-inf, inf] that attains `C*(eta)`: non-decreasing in eta, and <= 0 at 1/2."""
        eta = probabilities(eta)
        size = self._size(_minority(eta))
        return np.where(eta > 0.5, size, -size) + 0.0

    def gain(self, eta: Any) -> Array:
        """`phi(0) - C*(eta)`, what the best score saves over a score of 0. At 1/2 it is `gap`."""
        saved = np.maximum(self.at_zero - self.min_conditional_risk(eta), self.gap)
        return np.where(self.is_ambiguous(eta), 0.0, saved)

    def is_ambiguous(self, eta: Any) -> Array:
        """Whether `C*(eta) = phi(0)`, so that a score of 0 is as good as any."""
        return np.asarray((probabilities(eta) == 0.5) & (self.gap == 0))

    def psi(self, theta: Any) -> Array:
        """Bartlett's transform: with no attacker, `psi(excess error) <= excess surrogate risk`.

        It is not a bound on adversarial risks.
        """
        theta = probabilities(np.abs(theta), "theta")
        # With no gap, the best score of the wrong sign is 0.
        return self.gain((1 + theta) / 2) if self.gap == 0 else self._psi_with_gap(theta)

    def _psi_with_gap(self, theta: Array) -> Array:
        sizes = self._trial_sizes()
        return convex_psi(self(sizes), self(-sizes), theta)

    def _trial_sizes(self) -> Array:
        """Increasing margins from 0, dense enough to stand for all of [0, inf]."""
        return np.unique(np.r_[0.0, self._size(np.linspace(0, 0.5, 4097))])

    def __str__(self) -> str:
        values = [getattr(self, field.name) for field in dataclasses.fields(self)]  # type: ignore[arg-type]
        return ":".join([self.name, *(f"{value:.15g}" for value in values)])


def floating(margins: Any) -> Any:
    """A floating-point tensor for a tensor, and a floating-point NumPy array for the rest."""
    if is_torch_array(margins):
        return margins if margins.is_floating_point() else margins * 1.0
    array = np.asarray(margins)
    return array if array.dtype.kind == "f" else array.astype(float)


def namespace(t: Any) -> Any:
    # NumPy 2 follows the standard itself, and its wrapper takes longer to import than it does.
    return np if isinstance(t, np.ndarray) else array_namespace(t)


def probabilities(eta: Any, name: str = "eta") -> Array:
    values = np.asarray(eta, float)
    outside = ~((values >= 0) & (values <= 1))
    if outside.any():
        raise InputError(f"{name} must lie in [0, 1], but holds {values[outside][0]}.")
    return values


def _minority(eta: Any) -> Array:
    values = probabilities(eta)
    return np.asarray(np.minimum(values, 1 - values))
