"""Linear models and trees, reached through the affine steps that stand before them."""

from dataclasses import replace
from typing import Any

import numpy as np

from advrisk.auditing.subject import Subject, users_code
from advrisk.models import LinearModel, MarginBounds, TreeEnsemble
from advrisk.models.imported.base import (
    PROBES,
    Imported,
    NoExactFormError,
    as_matrix,
    class_codes,
    is_missing,
    predicted,
)
from advrisk.models.imported.boosters import Booster
from advrisk.models.imported.pipelines import through, unwrap
from advrisk.models.imported.scikit import import_scikit
from advrisk.models.imported.sources import read_booster
from advrisk.models.margins import margins_of
from advrisk.models.trees import boxes_of
from advrisk.problem import Problem, read_features
from advrisk.problem.containers import is_instance, row_name
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


class ExactSubject(Subject):
    """A model with a neutral form. Raises NoExactFormError for any other."""

    why_unknown = "The time limit ran out, or they lie within the model's own rounding."

    def __init__(
        self, problem: Problem, model: Any, threshold: float | None, time_limit: float
    ) -> None:
        super().__init__(problem, model)
        self.steps, final, threshold = unwrap(model, threshold)
        self.imported, self.time_limit = _import(final, threshold, problem), time_limit
        self.form, self.notes = self.imported.form, self.imported.notes
        self.attains = isinstance(self.form, LinearModel)
        self.method = "closed form" if self.attains else "branch and bound"
        if isinstance(self.form, TreeEnsemble):
            self.tolerance += 3 * self.form.rounding / self.form.divisor
        features = problem.features
        width = len(features.columns or features.names)
        expected = getattr(model, "n_features_in_", self.form.n_features)
        if width != expected:
            raise InputError(f"The model takes {expected} columns, but X has {width}.")
        in_order = self.columns in (None, list(range(width)))
        self.is_direct = in_order and not (self.steps or features.text or self.imported.recodes)
        self.sample = np.unique(np.linspace(0, problem.n_rows - 1, PROBES).astype(int))
        self.slopes = None if self.is_direct else self._slopes(final)
        matrix = self._encoded(problem.X[self.sample].astype(float), self.sample)
        if matrix.shape[1] != self.form.n_features or not np.isfinite(matrix).all():
            raise NoExactFormError("its steps do not give it the columns that it takes")
        with users_code():
            self.imported.check(matrix)

    def scores(self, points: Array, rows: Array) -> Array:
        return self.form.scores(self._encoded(points, rows))

    def predict(self, points: Array, rows: Array) -> Array:
        with users_code():
            return self.imported.predict(points if self.is_direct else self._inputs(points, rows))

    def margin_bounds(self, tight: bool) -> MarginBounds:
        if isinstance(self.form, TreeEnsemble):
            return self._tree_bounds(self.form, tight)
        problem = self.problem
        if self.slopes is None:
            return self.form.margin_bounds(problem)
        # The score is linear in the columns that move, and the others add an offset by row.
        moving, values = LinearModel((self.slopes @ self.form.coef.T).T), problem.X.astype(float)
        offsets = self.scores(values, np.arange(problem.n_rows)) - moving.scores(values)
        bounds, rows = moving.margin_bounds(problem, offsets), self.sample
        found = margins_of(self.scores(bounds.points[rows], rows), problem.y[rows])
        if not np.allclose(found, bounds.upper[rows], atol=1e-5 * (1 + np.abs(found).max())):
            raise NoExactFormError("its steps are not affine")
        return bounds

    def _tree_bounds(self, trees: TreeEnsemble, tight: bool) -> MarginBounds:
        from advrisk.models.branching import bound_margins

        problem, rows = self.problem, np.arange(self.problem.n_rows)
        boxes = boxes_of(problem)
        seen = boxes if self.is_direct else np.stack([self._encoded(end, rows) for end in boxes])
        if not np.isnan(self.imported.missing):
            for row in np.argwhere(is_missing(seen[0], seen[2], self.imported.missing))[:1, 0]:
                raise NoExactFormError(
                    f"it reads {self.imported.missing:g} as missing, and "
                    f"{row_name(problem.features.index, int(row))} can reach that value"
                )
        bounds = bound_margins(trees, seen, problem.y, tight, self.time_limit)
        if self.slopes is None:
            return bounds
        moves, points = self.slopes.tocoo(), boxes[1].copy()
        source, read = moves.coords
        start, end = seen[1][:, read], bounds.points[:, read]
        points[:, source] += (end - start) / moves.data
        for side in (0, 2):  # a cell that the box barely enters is surest at the box's edge
            at_edge = (end != start) & np.isclose(end, seen[side][:, read], rtol=1e-12, atol=0)
            points[:, source] = np.where(at_edge, boxes[side][:, source], points[:, source])
        points = np.clip(points, boxes[0], boxes[2])
        return MarginBounds(bounds.lower, margins_of(self.scores(points, rows), problem.y), points)

    def _inputs(self, points: Array, rows: Array) -> Any:
        """The points as the final classifier receives them."""
        table = self.table(points, rows, as_stored=bool(self.steps) and not self.attains)
        table = table if hasattr(table, "columns") else table.reshape(len(rows), -1)
        with users_code():
            for step in self.steps:
                table = step.transform(table)
        return table

    def _encoded(self, points: Array, rows: Array) -> Array:
        return points if self.is_direct else self.imported.encode(self._inputs(points, rows))

    def _slopes(self, final: Any) -> Any:
        """Sparse: how each column that the form reads changes with each column that moves."""
        from scipy import sparse

        features, reach = self.problem.features, self.problem.reach
        columns = {name: at for at, name in enumerate(features.columns or features.names)}
        moving = np.flatnonzero((reach.down + reach.up).any(axis=0))
        places = np.array([columns[name] for name in features.names], int)[moving]
        shape = (len(features.names), len(columns))
        slopes = sparse.csc_array((np.ones(len(moving)), (moving, places)), shape)
        slopes = slopes if self.columns is None else slopes[:, self.columns]
        for step in self.steps:
            slopes = through(step, slopes)
        slopes = slopes.tocsc()
        if _is_ours(final):  # it reads the numeric columns, and then one for each level of text
            seen = read_features(self._inputs(self.problem.X[:1].astype(float), self.sample[:1]))
            slopes = slopes[:, np.isin(seen.columns or seen.names, seen.names).nonzero()[0]]
            slopes.resize((shape[0], self.form.n_features))
        if slopes.shape[1] != self.form.n_features:
            raise NoExactFormError("its steps add or drop columns in a way that we cannot follow")
        slopes.eliminate_zeros()
        linked = max(np.diff(slopes.indptr).max(), np.bincount(slopes.indices).max(initial=0))
        if not self.attains and (linked > 1 or (slopes.data < 0).any()):
            raise NoExactFormError("its steps mix the columns before the trees see them")
        return slopes


def _is_ours(model: Any) -> bool:
    return isinstance(getattr(model, "model_", None), LinearModel | TreeEnsemble)


def _import(model: Any, threshold: float | None, problem: Problem) -> Imported:
    if isinstance(model, LinearModel | TreeEnsemble) or _is_ours(model):
        return _import_ours(model, threshold or 0.0)
    booster = model if isinstance(model, Booster) else read_booster(model)
    if booster is None:
        return import_scikit(model, threshold)
    is_sparse = is_instance(problem.features.source, "scipy.sparse", "sparray", "spmatrix")
    if is_sparse and booster.library == "XGBoost":
        raise InputError(
            "XGBoost reads the zeros of a sparse matrix as missing values, and those of a dense "
            "one as numbers. If the model serves dense rows, pass X.toarray()."
        )
    return booster.at(threshold)


def _import_ours(model: Any, cut: float) -> Imported:
    form = getattr(model, "model_", model)
    if isinstance(form, LinearModel):
        shifted: LinearModel | TreeEnsemble = LinearModel(form.coef, form.intercept - cut)
    else:
        shifted = replace(form, cut=form.cut + cut)
    if model is form:
        return Imported(shifted, lambda t: predicted(shifted.scores(as_matrix(t))), shifted.scores)

    def predict(table: Any) -> Array:
        if cut:
            return predicted(model.decision_function(table) - cut)
        return class_codes(model.predict(table), model.classes_)

    def encode(table: Any) -> Array:
        return np.asarray(model.encode(read_features(table)).values, float)

    return Imported(shifted, predict, shifted.scores, encode)
