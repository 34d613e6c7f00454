"""A row counts as broken only once the user's own model has been seen to get it wrong."""

import numpy as np

from advrisk.auditing.subject import Subject
from advrisk.models import MarginBounds
from advrisk.models.margins import is_right, margins_of
from advrisk.runtime.arrays import Array


class Evidence:
    """Which rows are `broken`, at what `points`, and with what margins there (`upper`)."""

    def __init__(self, subject: Subject, found: MarginBounds) -> None:
        self.subject, self.y = subject, subject.problem.y
        self.points, self.upper = found.points.copy(), found.upper.copy()
        values, rows = subject.problem.X.astype(float), np.arange(len(self.y))
        # One call, as the libraries' predictors are slow to start.
        suspect = subject.attains | ~is_right(found.lower, self.y)
        moved = rows[(found.points != values).any(axis=1)]
        asked = np.concatenate([rows, moved[suspect[moved]]])
        codes = subject.predict(np.concatenate([values, found.points[asked[len(rows) :]]]), asked)
        self.predictions, self.broken = codes[: len(rows)], np.zeros(len(rows), bool)
        wrong = (codes >= 0) & (codes != self.y[asked])
        self.broken[asked[wrong]] = True
        needs_no_move = moved[wrong[moved]]
        self._keep(values[needs_no_move], needs_no_move)

    def offer(self, candidates: Array, rows: Array) -> Array:
        """Let these points break their rows; returns which of them the model gets wrong."""
        wrong = self.subject.is_wrong(candidates, rows)
        fresh = wrong & ~self.broken[rows]
        self._keep(candidates[fresh], rows[fresh])
        return wrong

    def _keep(self, points: Array, rows: Array) -> None:
        if len(rows):
            self.broken[rows], self.points[rows] = True, points
            self.upper[rows] = margins_of(self.subject.scores(points, rows), self.y[rows])
