"""Resolving a threat's budgets against the columns and classes of the data."""

import math

import numpy as np

from advrisk.problem.features import Features
from advrisk.problem.labels import class_code
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, listing, unknown_name
from advrisk.threats import OTHER_COLUMNS, Ball, Box, Reach, Threat
from advrisk.threats.parsing import Budget


def resolve_threat(threat: Threat, features: Features, classes: Array) -> Reach:
    """How far each class may move in each numeric column, before the tie rule."""
    down, up = np.zeros((2, len(classes), features.values.shape[1]))
    norms = set()
    shapes = [(None, threat)] if isinstance(threat, Ball | Box) else list(threat.items())
    for label, shape in shapes:
        moving = slice(None) if label is None else class_code(classes, label)
        unit = _units(shape, features)
        falls, rises = (
            _by_column(budget, name, features, shape) * unit for name, budget in _budgets(shape)
        )
        down[moving], up[moving] = falls, rises
        if falls.any() or rises.any():
            norms.add(shape.norm if isinstance(shape, Ball) else math.inf)
    if len(norms) > 1:
        raise InputError("The classes that move must all have boxes, or balls of one norm.")
    reach = Reach(norms.pop() if norms else math.inf, down, up)
    if not reach.is_box:
        axes = [row / row.max() for row in up if row.any()]
        if not np.allclose(axes, axes[0], rtol=1e-14, atol=0):
            raise InputError("The classes' balls must have the same scale and locked columns.")
    return reach


def named_columns(threat: Threat, features: Features) -> set[str]:
    """The columns that the threat mentions by name, which the user has thus vouched for."""
    named: set[str] = set()
    for shape in [threat] if isinstance(threat, Ball | Box) else threat.values():
        named.update(shape.locked)
        for budget in (*dict(_budgets(shape)).values(), shape.scale):
            if isinstance(budget, dict):
                named.update(budget.keys() - {OTHER_COLUMNS})
    known = features.columns or (features.names if named else ())
    for name in sorted(named.difference(known))[:1]:
        raise unknown_name("column", name, known)
    return named


def _budgets(shape: Ball | Box) -> list[tuple[str, Budget]]:
    if isinstance(shape, Ball):
        return [("eps", shape.eps), ("eps", shape.eps)]
    return [("down", shape.down), ("up", shape.up)]


def _units(shape: Ball | Box, features: Features) -> Array:
    if shape.scale == "minmax":
        units = features.high - features.low
    else:
        units = _by_column(1.0 if shape.scale is None else shape.scale, "scale", features, shape)
    return np.where(np.isin(features.names, shape.locked), 0.0, units) if shape.locked else units


def _by_column(budget: Budget, name: str, features: Features, shape: Ball | Box) -> Array:
    n_numeric = features.values.shape[1]
    if isinstance(budget, tuple):
        if len(budget) == n_numeric:
            return np.array(budget)
        if features.columns is None or len(budget) != len(features.columns):
            raise InputError(f"{name} has {len(budget)} values for {n_numeric} numeric columns.")
        budget = dict(zip(features.columns, budget, strict=True))
    if not isinstance(budget, dict):
        return np.full(n_numeric, budget)
    if moving_text := [column for column in features.text if budget.get(column, 0)]:
        raise InputError(f"Column {listing(moving_text)} holds text, so its {name} must be 0.")
    stated = dict.fromkeys(shape.locked, 0.0) | budget
    missing = [column for column in features.names if column not in stated]
    if missing and OTHER_COLUMNS not in budget:
        raise InputError(
            f"{name} has no value for column {listing(missing)}. Give each a budget (0 locks it), "
            f"or give the key {OTHER_COLUMNS!r} for all other columns."
        )
    return np.array([stated[c if c in stated else OTHER_COLUMNS] for c in features.names])
