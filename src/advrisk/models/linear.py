"""Linear models, whose worst margin has a closed form under every threat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.models.margins import TIE, MarginBounds, pull_inside
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.threads import serial_blas, thread_map
from advrisk.threats.reach import lp_norm


@dataclass(frozen=True, eq=False, init=False)
class LinearModel:
    """The scores `values @ coef.T + intercept`.

    The worst margin of a row is its margin less eps times the dual norm of `coef`.

    Args:
        coef: Of shape (columns,) for two classes, or else (classes, columns).
        intercept: A number, or one for each class.

    >>> LinearModel([1.0, -2.0], 0.5).scores(np.array([[3.0, 1.0]]))
    array([1.5])
    """

    coef: Array
    intercept: Array

    def __init__(self, coef: Any, intercept: Any = 0.0) -> None:
        object.__setattr__(self, "coef", np.array(coef, float))
        object.__setattr__(self, "intercept", np.zeros(self.coef.shape[:-1]) + intercept)

    @property
    def n_features(self) -> int:
        return int(self.coef.shape[-1])

    def scores(self, values: Array) -> Array:
        """Of shape (rows,) for two classes, where above 0 is positive; else (rows, classes)."""
        return np.asarray(values @ self.coef.T + self.intercept)

    def margin_bounds(self, problem: Problem, offsets: Array | None = None) -> MarginBounds:
        """Each row's exact worst margin. `offsets`, shaped like the scores, is added to them."""
        coef, intercept = self.coef, np.zeros((problem.n_rows, *self.intercept.shape))
        intercept += self.intercept if offsets is None else self.intercept + offsets
        if coef.ndim == 1:
            coef = np.stack([np.zeros_like(coef), coef])
            intercept = np.stack([np.zeros_like(intercept), intercept], axis=1)
        worst, points = np.full(problem.n_rows, np.inf), np.empty(problem.X.shape)

        def solve(job: tuple[int, Array]) -> None:
            own, rows = job
            for rival in np.delete(np.arange(len(coef)), own):
                slope = coef[own] - coef[rival]
                found = lowest_points(problem, rows, slope)
                margins = found @ slope + (intercept[rows, own] - intercept[rows, rival])
                if len(coef) > 2 and own < rival:
                    margins[margins == 0] = TIE
                lower = margins < worst[rows]
                worst[rows[lower]], points[rows[lower]] = margins[lower], found[lower]

        members = [np.flatnonzero(problem.y == own) for own in range(len(coef))]
        with serial_blas():
            thread_map(
                solve,
                [
                    (own, rows[chunk])
                    for own, rows in enumerate(members)
                    for chunk in row_chunks(len(rows), self.n_features, 1 << 16)
                ],
            )
        return MarginBounds(worst, worst, points)


def lowest_points(problem: Problem, rows: Array, slope: Array) -> Array:
    """For rows of one class, the reachable points that minimise `points @ slope`."""
    values, reach = problem.X[rows].astype(float), problem.reach
    low, high = problem.box(rows)
    corner = np.where(slope > 0, low, np.where(slope < 0, high, values))
    axes = reach.up[problem.y[rows[0]]]
    gains = np.abs(slope) * axes
    if reach.is_box or not gains.any():
        return corner
    room = np.divide(np.abs(corner - values), axes, out=np.zeros_like(values), where=gains > 0)
    if reach.p == 1:  # spend the budget on the steepest columns first
        order = np.argsort(-gains)
        steps = np.empty_like(room)
        spent = np.cumsum(room[:, order], axis=1) - room[:, order]
        steps[:, order] = np.clip(1 - spent, 0, room[:, order])
    else:
        steps = _fill_ball(gains, room, reach.p, problem.bounds is not None)
    return pull_inside(problem, rows, values - np.sign(slope) * axes * steps)


def _fill_ball(gains: Array, room: Array, p: float, capped: bool) -> Array:
    """Maximise `steps @ gains` in the unit l-p ball, with `steps <= room`.

    Free steps are proportional to `gains ** (1 / (p - 1))`. Those that pass their room are held
    there, and the others share what is left.
    """
    held = np.zeros(room.shape if capped else (1, len(gains)), bool)
    while True:
        free = np.where(held, 0.0, gains)
        direction = (free / np.maximum(free.max(axis=1, keepdims=True), TIE)) ** (1 / (p - 1))
        left = np.maximum(1 - (room**p * held).sum(axis=1), 0) ** (1 / p) if capped else 1.0
        steps = direction * (left / np.maximum(lp_norm(direction, p), 1))[:, None]
        if not (capped and (steps > room).any()):
            return np.where(held, room, steps)
        held |= steps > room
