"""Models that bound their own margins: networks, and the floor's classifier."""

import inspect
from importlib import import_module
from typing import Any

import numpy as np

from advrisk.auditing.subject import Subject
from advrisk.models import MarginBounds
from advrisk.models.imported.base import NoExactFormError, log_odds
from advrisk.models.margins import pull_inside
from advrisk.optimal import OptimalClassifier
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


class NetworkSubject(Subject):
    """A PyTorch module: an attack bounds the margins from above, a relaxation from below."""

    method = "attack and certified bounds"

    def __init__(
        self, problem: Problem, module: Any, threshold: float | None, options: dict[str, Any]
    ) -> None:
        super().__init__(problem, None)
        if problem.features.text:
            raise InputError("A network takes numbers only, but X has text columns.")
        cut = {} if threshold is None else {"cut": log_odds(threshold)}
        # By name, since PyTorch is optional and its package lies beside this one.
        wrap = import_module("advrisk.torch").NetworkModel
        self.network = wrap(module, problem.features.row_shape, **options, **cut)

    def scores(self, points: Array, rows: Array) -> Array:
        return np.asarray(self.network.scores(points), float)

    def margin_bounds(self, tight: bool) -> MarginBounds:
        bounds = _own_bounds(self.network, self.problem, tight)
        self.notes = self.network.notes
        return bounds


class BoundedSubject(Subject):
    """Any object with `decision_function` and `margin_bounds(problem)`."""

    method = "the model's own bounds"

    def __init__(self, problem: Problem, model: Any, threshold: float | None) -> None:
        super().__init__(problem, model)
        if threshold is not None:
            raise InputError(f"{type(model).__name__} bounds its own margins; leave out threshold.")
        self.model = model

    def scores(self, points: Array, rows: Array) -> Array:
        return np.asarray(self.model.decision_function(self.table(points, rows)), float)

    def margin_bounds(self, tight: bool) -> MarginBounds:
        return _own_bounds(self.model, self.problem, tight)


class FloorSubject(BoundedSubject):
    """The floor's own classifier, which knows its worst cases on its own rows and threat."""

    method = "its construction"

    def __init__(self, problem: Problem, model: OptimalClassifier, threshold: float | None) -> None:
        super().__init__(problem, model, threshold)
        worst = model.worst_case(problem)
        if worst is None:
            raise NoExactFormError("it was built for other rows or another threat")
        points = pull_inside(problem, slice(None), worst.points)
        upper = np.where(np.isneginf(worst.margins), np.inf, worst.margins)
        self.bounds = MarginBounds(worst.margins, upper, points)

    def margin_bounds(self, tight: bool) -> MarginBounds:
        return self.bounds


def _own_bounds(model: Any, problem: Problem, tight: bool) -> MarginBounds:
    knows_tight = "tight" in inspect.signature(model.margin_bounds).parameters
    bounds: MarginBounds = model.margin_bounds(problem, **{"tight": tight} if knows_tight else {})
    return bounds
