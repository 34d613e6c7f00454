"""Proposition 2: a distribution on which a loss with no gap misleads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.losses.base import Loss
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


@dataclass(frozen=True)
class Counterexample:
    """Both classes uniform on `[-eps/2, eps/2]`, so that every point can reach every other.

    The score `f_n` is `1/n` at 0 and `-1/n` elsewhere. The attacker finds both signs, so its robust
    error is 1, against an optimum of 1/2. Yet its surrogate risk `phi(-1/n)` tends to `phi(0)`,
    which is the optimal surrogate risk when the gap is 0.

    >>> from advrisk.losses import Hinge
    >>> example = Counterexample(Hinge())
    >>> example.surrogate_risk([1, 10, 1000]), example.optimal_surrogate_risk
    (array([2.   , 1.1  , 1.001]), 1.0)
    >>> example.error([1, 10, 1000]), example.optimal_error
    (array([1., 1., 1.]), 0.5)
    """

    loss: Loss
    eps: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.eps < np.inf:
            raise InputError(f"The counterexample needs a finite eps > 0, not {self.eps}.")

    @property
    def optimal_error(self) -> float:
        return 0.5

    @property
    def optimal_surrogate_risk(self) -> float:
        return float(self.loss.min_conditional_risk(0.5))

    def sample(self, n_points: int = 50, seed: int = 0) -> tuple[Array, Array]:
        """X of shape (2 n_points, 1) and y: random points, each under the labels -1 and +1."""
        points = np.random.default_rng(seed).uniform(-self.eps / 2, self.eps / 2, n_points)
        return np.repeat(points, 2)[:, None], np.tile([-1, 1], n_points)

    def score(self, n: float) -> Callable[[Any], Array]:
        """`f_n`, as a function of points of shape (rows,) or (rows, 1)."""
        size = _size(n)
        return lambda X: np.where(np.ravel(X) == 0, size, -size)

    def surrogate_risk(self, n: Any) -> Array:
        """The adversarial surrogate risk of `f_n`."""
        return np.asarray(self.loss(-_size(n)))

    def error(self, n: Any) -> Array:
        """The robust error of `f_n`: each class can reach a score that predicts the other."""
        return np.asarray(0.5 * (-_size(n) <= 0) + 0.5 * (_size(n) > 0))


def _size(n: Any) -> Array:
    steps = np.asarray(n, float)
    if not ((steps > 0) & (steps < np.inf)).all():
        raise InputError(f"n must be positive and finite, not {n!r}.")
    return np.asarray(1 / steps)
