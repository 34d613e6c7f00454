"""Frames and directions, fitted to a sample, in which filters lose little."""

from dataclasses import dataclass

import numpy as np

from advrisk.runtime.arrays import Array

ROUNDOFF = 2.0**-24
"""The relative error of one float32 operation."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Points as float32, measured from `centre` in multiples of `unit`.

    Centring comes first and in the points' own precision, so a large offset costs no digits.
    """

    centre: Array
    unit: float

    @classmethod
    def around(cls, sample: Array, unit: float) -> "Frame":
        centre = sample.mean(axis=0, dtype=float)
        return cls(centre if sample.dtype == np.float64 else centre.astype(np.float32), unit)

    def apply(self, points: Array) -> Array:
        with np.errstate(over="ignore"):
            centred = points.astype(self.centre.dtype)
            centred -= self.centre
            centred *= 1 / self.unit
            return centred.astype(np.float32, copy=False)


def standardised(sample: Array) -> Array:
    """A sample, centred and scaled into [-1, 1], in float32."""
    centred = sample - Frame.around(sample, 1.0).centre
    return np.asarray(centred / (np.abs(centred).max() or 1), np.float32)


def principal_directions(centred: Array, count: int, rounds: int = 1) -> Array:
    """Orthonormal columns that roughly span the directions of most variance, largest first."""
    mix = np.random.default_rng(0).standard_normal((len(centred), count), np.float32)
    directions = centred.T @ mix
    for _ in range(rounds):
        directions = centred.T @ (centred @ directions)
        directions /= np.abs(directions).max() or 1
    return np.asarray(np.linalg.qr(directions.astype(float))[0], np.float32)
