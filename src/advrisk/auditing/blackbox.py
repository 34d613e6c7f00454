"""Any other model: a search that asks only for scores, and so proves nothing robust."""

import time
from typing import Any

import numpy as np

from advrisk.auditing.subject import Subject, users_code
from advrisk.models import MarginBounds
from advrisk.models.imported.base import class_codes
from advrisk.models.margins import TIE, is_right, margins_of, pull_inside
from advrisk.problem import Problem
from advrisk.problem.containers import is_instance, row_name, to_array
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.errors import InputError
from advrisk.runtime.progress import progress
from advrisk.threats.reach import lp_norm

QUERIES = 500
"""Points tried for each row by default."""

_STEEP_STEPS = (1.0, 0.5, 0.25)
_MOST_PROBES = 48


class BlackBoxSubject(Subject):
    """A classifier or function that gives scores, probabilities or labels for rows like X's."""

    method = "black-box search"
    why_unknown = "A failed search proves nothing, so only the lower bound is informative."

    def __init__(
        self,
        problem: Problem,
        model: Any,
        threshold: float | None,
        time_limit: float,
        *,
        queries: int = QUERIES,
        seed: int = 0,
    ) -> None:
        super().__init__(problem, model)
        self.time_limit, self.queries, self.seed = time_limit, queries, seed
        self.threshold, self.model = threshold, model
        preferred = ["decision_function", "predict_proba"][:: 1 if threshold is None else -1]
        methods = [getattr(model, name) for name in (*preferred, "predict") if hasattr(model, name)]
        self.function = methods[0] if methods else model
        self.is_estimator = hasattr(model, "predict") and hasattr(model, "classes_")
        outputs = self._call(self.function, problem.X.astype(float), np.arange(problem.n_rows))
        self.gives_labels = outputs.ndim == 1 and bool(np.isin(outputs, problem.classes).all())
        self.gives_labels &= getattr(self.function, "__name__", "") != "decision_function"
        if not self.gives_labels:
            self._check_scores(outputs)

    def scores(self, points: Array, rows: Array) -> Array:
        outputs, classes = self._call(self.function, points, rows), self.problem.classes
        if self.gives_labels and (len(classes) > 2 or outputs.dtype.kind not in "f"):
            outputs = outputs[:, None] == classes
        elif self.gives_labels:  # numbers that equal the labels may be hard probabilities
            return np.asarray(outputs - (self.threshold or classes.mean()))
        outputs = outputs.astype(float)
        if outputs.ndim == 1:
            return np.asarray(outputs - (self.threshold or 0.0))
        if outputs.shape[1] > 2:
            return outputs
        return np.asarray(
            outputs[:, 1] - (outputs[:, 0] if self.threshold is None else self.threshold)
        )

    def predict(self, points: Array, rows: Array) -> Array:
        if self.is_estimator and self.threshold is None:
            return class_codes(
                self._call(self.model.predict, points, rows), np.asarray(self.model.classes_)
            )
        return super().predict(points, rows)

    def margin_bounds(self, tight: bool) -> MarginBounds:
        problem = self.problem
        upper, points = np.empty(problem.n_rows), np.empty(problem.X.shape)
        chunks = row_chunks(problem.n_rows, problem.X.shape[1], 1 << 20)
        deadline = time.monotonic() + self.time_limit
        with progress("Searching for evading inputs", len(chunks) * self.queries) as advance:
            for done, chunk in enumerate(chunks):
                now = time.monotonic()
                search = _Search(self, np.arange(problem.n_rows)[chunk], tight, advance)
                search.run(now + (deadline - now) / (len(chunks) - done))
                upper[chunk], points[chunk] = search.margins, search.points
        return MarginBounds(np.full(problem.n_rows, -np.inf), upper, points)

    def _call(self, function: Any, points: Array, rows: Array) -> Array:
        table, source = self.table(points, rows, as_stored=True), self.problem.features.source
        if is_instance(source, "torch", "Tensor"):
            table = (source if source.is_floating_point() else source[:0].float()).new_tensor(table)
        with users_code():
            outputs = to_array(function(table), "the model's output")
        if outputs.ndim not in (1, 2) or len(outputs) != len(rows):
            raise InputError(
                f"For {len(rows):,} rows the model returned shape {outputs.shape}. It must return "
                "one score for each row, or one for each row and class."
            )
        return outputs[:, 0] if outputs.shape[1:] == (1,) else outputs

    def _check_scores(self, outputs: Array) -> None:
        if outputs.dtype.kind not in "biuf":
            raise InputError("The model returns neither scores nor labels that occur in y.")
        for row in np.argwhere(np.isnan(outputs))[:1, 0]:
            raise InputError(
                f"The model gives NaN at {row_name(self.problem.features.index, int(row))}."
            )
        ambiguous = outputs.ndim == 1 and self.threshold is None and not self.is_estimator
        if ambiguous and outputs.min() >= 0 and 0 < outputs.max() <= 1:
            raise InputError(
                "The model's scores all lie in [0, 1]. If they are probabilities, pass "
                "threshold=0.5; if any score above 0 means the positive class, threshold=0."
            )


class _Search:
    """Steps down estimated gradients, and then random moves that keep whatever does no harm.

    Moves are kept as `shares` of each column's budget, so that all threats look alike.
    """

    def __init__(self, subject: BlackBoxSubject, rows: Array, tight: bool, advance: Any) -> None:
        self.subject, self.rows, self.tight, self.advance = subject, rows, tight, advance
        self.problem, self.rng = subject.problem, np.random.default_rng(subject.seed)
        self.y, self.points = self.problem.y[rows], self.problem.X[rows].astype(float)
        self.margins = margins_of(subject.scores(self.points, rows), self.y)
        reach = self.problem.reach
        self.moving = np.flatnonzero((reach.down + reach.up).any(axis=0))
        self.shares = np.zeros((len(rows), len(self.moving)))
        self.asked = 0

    def run(self, deadline: float) -> None:
        steps = iter(_STEEP_STEPS if not self.subject.gives_labels else ())
        while (
            len(self.moving) and self.asked < self.subject.queries and time.monotonic() < deadline
        ):
            standing = np.flatnonzero(self.tight | is_right(self.margins, self.y))
            if not len(standing):
                break
            affordable = self.subject.queries - self.asked > 4 * min(len(self.moving), _MOST_PROBES)
            if affordable and (step := next(steps, None)):
                self._step_down(standing, step, deadline)
            else:
                self._wander(standing)

    def _step_down(self, at: Array, step: float, deadline: float) -> None:
        """Estimate the gradient from moves of single columns, or of blocks if there are many."""
        start, width = self.shares[at], len(self.moving)
        gradient = np.zeros_like(start)
        for block in np.array_split(np.arange(width), min(width, _MOST_PROBES)):
            if time.monotonic() > deadline:
                return
            move = np.zeros(width)
            move[block] = step
            rise = self._try(at, start + move) - self._try(at, start - move)
            gradient[:, block] = np.nan_to_num(rise, posinf=0, neginf=0)[:, None]
        p, size = self.problem.reach.p, np.abs(gradient)
        size /= np.maximum(size.max(axis=1, keepdims=True), TIE)
        steepest = -np.sign(gradient) * (size == 1 if p == 1 else size ** (1 / (p - 1)))
        steepest /= np.maximum(lp_norm(steepest, p), TIE)[:, None]
        for length in (1.0, 0.5, 0.25):
            self._try(at, start + length * (steepest - start))

    def _wander(self, at: Array) -> None:
        """Redraw few or many columns, mostly at the ends of their range."""
        shares, width = self.shares[at], len(self.moving)
        rate = width ** -self.rng.random((len(at), 1))
        drawn = np.clip(self.rng.uniform(-4, 4, shares.shape), -1, 1)
        chosen = self.rng.random(shares.shape) < rate
        if self.problem.reach.is_box:
            self._try(at, np.where(chosen, drawn, shares))
        else:
            jolt = drawn * chosen
            jolt /= np.maximum(lp_norm(jolt, self.problem.reach.p), TIE)[:, None]
            self._try(at, shares + jolt * 2.0 ** self.rng.uniform(-3, 2, (len(at), 1)))

    def _try(self, at: Array, shares: Array) -> Array:
        """The margins at these moves, brought within reach; keeps those that are no worse."""
        reach, rows, y = self.problem.reach, self.rows[at], self.y[at]
        if reach.is_box:
            shares = np.clip(shares, -1, 1)
        else:
            shares = shares / np.maximum(lp_norm(shares, reach.p), 1)[:, None]
        points = self.problem.X[rows].astype(float)
        down, up = reach.down[:, self.moving][y], reach.up[:, self.moving][y]
        points[:, self.moving] += shares * np.where(shares < 0, down, up)
        points = pull_inside(self.problem, rows, points)
        margins = margins_of(self.subject.scores(points, rows), y)
        kept = margins <= self.margins[at]
        better = at[kept]
        self.margins[better], self.points[better] = margins[kept], points[kept]
        self.shares[better] = shares[kept]
        self.asked += 1
        self.advance(1)
        return margins
