"""Classifiers that attain the optimum on their sample. They are witnesses, not learners."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from advrisk.certificate import LevelProof
from advrisk.losses import Loss
from advrisk.optimal.attack import meeting_points
from advrisk.optimal.locate import Locator
from advrisk.optimal.resources import Resources
from advrisk.problem import Problem, read_features
from advrisk.runtime.arrays import Array

SCORE_LIMIT = 1e9
"""Stands for an infinite score, which some losses need to reach their infimum."""


class WorstCase(NamedTuple):
    """By row of the classifier's own sample: its least margin, and a point that has it."""

    margins: Array
    points: Array


@dataclass(frozen=True, eq=False, repr=False)
class OptimalClassifier(ABC):
    """Inside the rows' reachable sets it follows the optimum; outside, the nearest row."""

    problem: Problem
    resources: Resources

    @property
    def classes_(self) -> Array:
        return self.problem.classes

    def decision_function(self, X: Any) -> Array:
        """Scores of shape (rows,), positive for `classes_[1]`; with more classes, one for each."""
        features = read_features(X, self.problem.features.columns)
        return self._scores(Locator.of(self.problem, self.resources, features))

    def predict(self, X: Any) -> Array:
        """Labels. A score of exactly 0 predicts `classes_[0]`."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[scores.argmax(1) if scores.ndim > 1 else (scores > 0) * 1])

    def worst_case(self, problem: Problem) -> WorstCase | None:
        """The exact worst margins, if `problem` has this classifier's own rows and threat.

        A row of weight 0 took no part in the optimum, so its margin is -inf: nothing is proved.
        """
        own = self.problem
        pairs = [(own.X, problem.X), (own.y, problem.y), (own.groups, problem.groups)]
        pairs += [(own.reach.down, problem.reach.down), (own.reach.up, problem.reach.up)]
        if own.reach.p != problem.reach.p or not all(np.array_equal(a, b) for a, b in pairs):  # type: ignore[arg-type]
            return None
        margins, points = self._worst_case()
        return WorstCase(np.where(own.units > 0, margins, -np.inf), points)

    def __repr__(self) -> str:
        return f"{type(self).__name__} on {self.problem.n_rows:,} rows"

    @abstractmethod
    def _scores(self, locator: Locator) -> Array: ...

    @abstractmethod
    def _worst_case(self) -> WorstCase: ...


@dataclass(frozen=True, eq=False, repr=False)
class CoverClassifier(OptimalClassifier):
    """Optimal for the 0-1 loss: right on the whole reachable set of each row outside the cover."""

    cover: Array
    partner: Array

    def _scores(self, locator: Locator) -> Array:
        kept = [rows[~self.cover[rows]] for rows in self.problem.class_rows]
        row, movers = np.full(len(locator.new), -1), self.problem.geometry.movers
        for code in np.unique(movers):
            rows = np.concatenate([kept[alike] for alike in np.flatnonzero(movers == code)])
            row = np.maximum(row, locator.holder(code, rows, np.zeros(len(rows))))
        row[row < 0] = locator.nearest(row < 0, np.concatenate(kept))
        codes, n_classes = self.problem.y[row], len(self.classes_)
        return np.asarray(2.0 * codes - 1 if n_classes <= 2 else np.eye(n_classes)[codes])

    def _worst_case(self) -> WorstCase:
        rows, partners = np.arange(self.problem.n_rows), np.where(self.cover, self.partner, -1)
        return WorstCase(1 - 2.0 * self.cover, meeting_points(self.problem, rows, partners))


@dataclass(frozen=True, eq=False, repr=False)
class LossClassifier(OptimalClassifier):
    """Optimal for a surrogate loss: its score is the loss's minimiser at the local eta."""

    levels: LevelProof
    loss: Loss

    @cached_property
    def _row_scores(self) -> Array:
        values, level = np.unique(self.levels.eta, return_inverse=True)
        scores = np.asarray(self.loss.minimiser(values), float)
        limit = np.abs(scores[np.isfinite(scores)]).max(initial=SCORE_LIMIT)
        return np.asarray(scores.clip(-limit, limit)[level])

    def _scores(self, locator: Locator) -> Array:
        # Sets with a common point conflict, so the highest eta of a positive row that reaches a
        # point is at most the lowest of a negative one, and either serves all of them.
        eta, class_rows = self.levels.eta, self.problem.class_rows
        row = np.full(len(locator.new), -1)
        for code, rows in enumerate(class_rows):
            holder = locator.holder(code, rows, eta[rows] * (1 - 2 * code))
            row = np.where(holder >= 0, holder, row)
        row[row < 0] = locator.nearest(row < 0, np.concatenate(class_rows))
        return np.asarray(self._row_scores[row])

    def _worst_case(self) -> WorstCase:
        partners, pairs = np.full(self.problem.n_rows, -1), self.levels.pairs
        partners[pairs] = pairs[:, ::-1]
        points = meeting_points(self.problem, np.arange(len(partners)), partners)
        return WorstCase(self._row_scores * self.problem.signs, points)


@dataclass(frozen=True, eq=False, repr=False)
class BadClassifier(LossClassifier):
    """Within `O(step)` of the optimal surrogate risk, yet wrong on every row of `spoilt`.

    Over those rows the score is `step` against one class that can move, except at the points where
    the optimal attack meets. There it is `step` against the other class.
    """

    spoilt: Array
    step: float

    @cached_property
    def _mover(self) -> int | None:
        """A class that can move, by preference the positive one."""
        movers = np.flatnonzero((self.problem.reach.down + self.problem.reach.up).any(axis=1))
        return int(movers[-1]) if len(movers) else None

    @cached_property
    def _row_scores(self) -> Array:
        # If nothing moves, only the heavier class at each point can be made wrong.
        against = self.levels.eta > 0.5 if self._mover is None else self._mover
        return np.where(self.spoilt, self.step * (1 - 2 * against), super()._row_scores)

    def _scores(self, locator: Locator) -> Array:
        scores = super()._scores(locator)
        if self._mover is None:
            return scores
        pairs = self.levels.pairs[self.spoilt[self.levels.pairs[:, 0]]]
        groups = np.zeros(len(locator.values)) if locator.groups is None else locator.groups
        spikes = np.column_stack([meeting_points(self.problem, *pairs.T), groups[pairs[:, 0]]])
        asked = np.column_stack([locator.values[locator.new], groups[locator.new]])
        names = np.unique(np.concatenate([spikes, asked]), axis=0, return_inverse=True)[1]
        on_spike = np.isin(names[len(spikes) :], names[: len(spikes)])
        return np.where(on_spike, self.step * (2 * self._mover - 1), scores)

    def _worst_case(self) -> WorstCase:
        margins, points = super()._worst_case()
        if self._mover is None:
            return WorstCase(margins, points)
        # The moving class is wrong just beside its meeting point, towards the inside of its set.
        rows = np.flatnonzero(self.spoilt & (self.problem.y == self._mover))
        down, up = self.problem.reach.down[self._mover], self.problem.reach.up[self._mover]
        inside = self.problem.X[rows] + (0.37 * up - 0.19 * down) / len(up)
        points[rows] += 1e-6 * (inside - points[rows])
        return WorstCase(np.where(self.spoilt, -self.step, margins), points)
