"""Linear models with a low worst-case loss, from several starts.

A consistent loss is flat far from 0, so descent from a poor start ends at a constant. The starts
are convex fits under weaker attackers, and the best single column.
"""

import math
from collections.abc import Sequence

import numpy as np

from advrisk.estimators.descent.cuts import best_cut, best_single_feature, constant_model
from advrisk.estimators.descent.lbfgs import Rows, descend
from advrisk.estimators.descent.table import LossTable, logistic_table
from advrisk.estimators.sampling import reweighted, row_weight
from advrisk.models.linear import LinearModel
from advrisk.models.margins import is_right
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.threats.reach import lp_norm

ROWS_SEARCHED = 4000
"""Starts compete on this many rows of each class. The winner is then fitted to all."""

BUDGET_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
SMOOTH_EXPONENTS = (16.0, 128.0, 1024.0)
"""A dual exponent larger than these is approached through them, each an upper bound."""


def worst_scores(sample: Problem, coef: Array) -> Array:
    """`X @ coef` after each row's attack: raised for negative rows and lowered for positive."""
    reach = sample.reach
    rise = lp_norm(coef * np.where(coef > 0, reach.up[0], reach.down[0]), reach.dual_p)
    fall = lp_norm(coef * np.where(coef > 0, reach.down[1], reach.up[1]), reach.dual_p)
    return np.asarray(sample.X @ coef + np.where(sample.y == 1, -fall, rise))


def lost_rows(sample: Problem, model: LinearModel) -> Array:
    return ~is_right(sample.signs * (worst_scores(sample, model.coef) + model.intercept), sample.y)


class Search:
    """Fits to one weighting of a sample, in standardised columns and the table's units."""

    def __init__(self, sample: Problem, weights: Array, table: LossTable) -> None:
        self.table, self.unit = table, row_weight(sample)
        self.sample = reweighted(sample, weights / weights.sum())
        few = reweighted(self.sample, self.sample.weights, ROWS_SEARCHED)
        X, reach = self.sample.X, self.sample.reach
        span = np.maximum(sample.features.high - sample.features.low, 1e-300)
        self.centre = self.sample.weights @ X
        spread = span * np.sqrt(self.sample.weights @ ((X - self.centre) / span) ** 2)
        moves = np.array([[reach.up[0], reach.down[0]], [reach.down[1], reach.up[1]]])
        # A column that is constant here gets no weight.
        self.scale = np.where(
            np.ptp(X, axis=0) > 0, np.hypot(spread, moves.max(axis=(0, 1))), np.inf
        )
        self.rows = self._rows(self.sample, moves / self.scale)
        self.few, self.few_rows = few, self.rows
        if few.n_rows < len(X):
            self.few_rows = self._rows(few, self.rows.moves)

    def fit(self, alphas: Sequence[float]) -> list[LinearModel]:
        """A model for each ridge, which is in rows of loss."""
        if not self.sample.class_weights.all():
            return [constant_model(self.sample)] * len(alphas)
        convex_fits = self._convex_fits()
        if self.table.convex:
            return [self._polished(convex_fits[-1], alpha) for alpha in alphas]
        single = best_single_feature(self.sample)
        models = [self._with_best_intercept(self._model(fit), self.few) for fit in convex_fits]
        starts = [self._parameters(model) for model in (single, *models) if model.coef.any()]
        return [self._best_of(starts, alpha, single) for alpha in alphas]

    def _convex_fits(self) -> list[Array]:
        fits, rows = [np.zeros(2 * len(self.scale) + 1)], self.few_rows
        for share in BUDGET_SHARES:
            weaker = rows._replace(moves=share * rows.moves)
            fits.append(
                descend(weaker, logistic_table().lines, self.unit / 2, fits[-1], 40, 1e-4)[1]
            )
        return fits[1:]

    def _best_of(self, starts: list[Array], alpha: float, single: LinearModel) -> LinearModel:
        """The lowest minimum, unless a simpler model loses fewer training rows."""
        # The weaker the ridge, the larger the scores at a minimum.
        deviation = float(np.clip(3.5 * alpha**-0.3, 1, 30))
        minima = [
            descend(self.few_rows, self.table.lines, alpha * self.unit, deviation * start, 40, 1e-5)
            for start in starts
        ]
        candidates = [single]
        if minima:
            model = self._polished(min(minima, key=lambda minimum: minimum[0])[1], alpha)
            if self._error(model) > self._error(single):
                model = self._with_best_intercept(model, self.sample)
            candidates.insert(0, model)
        best, constant = min(candidates, key=self._error), constant_model(self.sample)
        return best if self._error(best) < self._error(constant) - 1e-4 * self.unit else constant

    def _polished(self, parameters: Array, alpha: float) -> LinearModel:
        q = self.sample.reach.dual_p
        for exponent in sorted({min(q, smooth) for smooth in SMOOTH_EXPONENTS}):
            rows = self.rows._replace(q=exponent)
            parameters = descend(rows, self.table.lines, alpha * self.unit, parameters, 300, 1e-7)[
                1
            ]
        return self._model(parameters)

    def _error(self, model: LinearModel) -> float:
        return round(float(self.sample.weights @ lost_rows(self.sample, model)), 13)

    def _with_best_intercept(self, model: LinearModel, sample: Problem) -> LinearModel:
        cut, _ = best_cut(worst_scores(sample, model.coef), sample.y, sample.weights)
        return LinearModel(model.coef, -cut)

    def _rows(self, sample: Problem, moves: Array) -> Rows:
        columns = np.ascontiguousarray(((sample.X - self.centre) / self.scale).T, np.float32)
        q = min(sample.reach.dual_p, SMOOTH_EXPONENTS[0])
        return Rows(columns, sample.weights, int((sample.y == 0).sum()), moves, float(q))

    def _model(self, parameters: Array) -> LinearModel:
        rising, falling = parameters[:-1].reshape(2, -1)
        coef = self.table.width * (rising - falling) / self.scale
        return LinearModel(coef, self.table.width * parameters[-1] - coef @ self.centre)

    def _parameters(self, model: LinearModel) -> Array:
        """The model as `descend` takes it, scaled so that its scores have deviation 1."""
        coef = model.coef * np.where(self.scale < math.inf, self.scale, 0)
        size = np.abs(coef).max() or 1.0
        size *= float(((coef / size).astype(np.float32) @ self.few_rows.columns).std()) or 1.0
        intercept = model.intercept + model.coef @ self.centre
        return np.asarray(np.r_[np.maximum(coef, 0), np.maximum(-coef, 0), intercept] / size)
