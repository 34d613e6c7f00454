"""Data, labels, weights and a threat, checked once and then trusted by every layer above."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from advrisk.problem.budgets import named_columns, resolve_threat
from advrisk.problem.containers import row_name
from advrisk.problem.features import Features, read_features
from advrisk.problem.geometry import Geometry, make_geometry
from advrisk.problem.labels import read_labels
from advrisk.problem.locks import group_codes, refuse_hiding_columns
from advrisk.problem.weights import read_weights
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, UnitsWarning
from advrisk.threats import Ball, Reach, Threat, as_threat


@dataclass(frozen=True, eq=False)
class Problem:
    """A weighted sample under a threat.

    Attributes:
        features: The columns of X, with their names and the user's index.
        classes: The labels, sorted. Of two, `classes[1]` is the positive class.
        y: Each row's position in `classes`.
        weights: Each row's share of the risk; they sum to 1, and some may be 0.
        units: Integers in the proportions of `weights`, for exact arithmetic.
        threat: The threat as the user stated it.
        stated_reach: The threat in numbers, before the tie rule.
        bounds: The least and greatest value allowed in each numeric column, if any.
        class_weight: The class weights as the user stated them; `weights` includes them.
    """

    features: Features
    classes: Array
    y: Array
    weights: Array
    units: Array
    threat: Threat
    stated_reach: Reach
    bounds: tuple[Array, Array] | None = None
    class_weight: Any = None

    @property
    def X(self) -> Array:
        """The numeric columns, of shape (rows, columns), as stored."""
        return self.features.values

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def class_names(self) -> list[Any]:
        """The labels as JSON-ready values."""
        labels = self.classes.tolist()
        return [label if isinstance(label, int | float) else str(label) for label in labels]

    @property
    def signs(self) -> Array:
        """For two classes, -1 or +1 by row: a margin is a score times this."""
        return 2.0 * self.y - 1.0

    @cached_property
    def reach(self) -> Reach:
        """How far each class can move, with the tie rule's allowance. Audits use this."""
        return self.stated_reach.with_allowance(self.features.rounding)

    @cached_property
    def groups(self) -> Array | None:
        """One integer a row, equal where all text columns agree; None without text columns."""
        return group_codes(column.codes for column in self.features.text.values())

    @cached_property
    def geometry(self) -> Geometry:
        """The coordinates and rule that decide which rows conflict."""
        return make_geometry(self.features, self.stated_reach, self.groups)

    @cached_property
    def class_rows(self) -> list[Array]:
        """For each class, its rows of positive weight."""
        counted = self.units > 0
        return [np.flatnonzero(counted & (self.y == code)) for code in range(len(self.classes))]

    def class_units(self, rows: Array | bool = True) -> Array:
        """The integer weight of each class, or of its rows in a mask."""
        totals = np.zeros(len(self.classes), np.int64)
        np.add.at(totals, self.y, self.units * rows)
        return totals

    @cached_property
    def class_weights(self) -> Array:
        """Each class's share of the weight."""
        return np.asarray(self.class_units() / self.units.sum())

    @property
    def constant_risk(self) -> float:
        """The error of always predicting the heaviest class."""
        return self.share(self.y != self.class_units().argmax())

    @property
    def is_weighted(self) -> bool:
        return bool((self.units != 1).any())

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Remarks on a budget that seems to be in other units than the data."""
        features, reach = self.features, self.stated_reach
        largest = max(reach.down.max(initial=0), reach.up.max(initial=0))
        if largest == 0 or not isinstance(self.threat, Ball) or self.threat.scale is not None:
            return ()
        low, high = features.low.min(), features.high.max()
        if not features.precision.any() and high - low > 16 and largest < 0.5:
            return (
                f"X holds whole numbers from {low:g} to {high:g}, and eps {largest:g} is in those "
                "units, so only identical rows conflict. If eps is meant for pixels in [0, 1], "
                "divide X by 255.",
            )
        if reach.is_box and features.precision.all() and 0 <= low < high <= 1 < largest:
            return (
                f"X lies in [0, 1], and eps {largest:g} is in those units, so a row can move "
                f"anywhere. If eps counts pixel levels, pass '{largest:g}/255'.",
            )
        return ()

    def share(self, rows: Array) -> float:
        """The weight of the rows in a mask, exact to the last digit where `units` are."""
        return int(self.units[rows].sum()) / int(self.units.sum())

    def under(self, threat: Threat) -> Self:
        """The same sample under another threat."""
        reach = resolve_threat(threat, self.features, self.classes)
        return replace(self, threat=threat, stated_reach=reach)

    def box(self, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The lowest and highest value that each column of these rows can reach, in float64."""
        values, codes = self.X[rows].astype(float), self.y[rows]
        low, high = values - self.reach.down[codes], values + self.reach.up[codes]
        if self.bounds is None:
            return low, high
        # A value that rounding left just outside the bounds still reaches itself.
        return (
            np.maximum(low, np.minimum(self.bounds[0], values)),
            np.minimum(high, np.maximum(self.bounds[1], values)),
        )

    def reaches(self, rows: Array | slice, points: Array) -> Array:
        """Whether each of these rows can be moved to its point, of shape (rows, columns)."""
        low, high = self.box(rows)
        inside = ((low <= points) & (points <= high)).all(axis=1)
        if not self.reach.is_box:
            inside &= self.reach.gauge(self.y[rows], points - self.X[rows].astype(float)) <= 1
        return np.asarray(inside)


def make_problem(
    X: Any,
    y: Any,
    *,
    eps: Any = None,
    norm: Any = None,
    threat: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    bounds: Any = None,
    classes: Array | None = None,
) -> Problem:
    """Check the arguments that every public function shares. X may be `Features` already.

    `classes` fixes the coding of the labels, as a trained model does.
    """
    stated = as_threat(eps, norm, threat)
    features = X if isinstance(X, Features) else read_features(X)
    classes, codes = read_labels(y, len(features.values), features.index, classes)
    weights, units = read_weights(sample_weight, class_weight, classes, codes, features.index)
    refuse_hiding_columns(features, named_columns(stated, features))
    reach = resolve_threat(stated, features, classes)
    limits = None if bounds is None else _read_bounds(bounds, features)
    problem = Problem(features, classes, codes, weights, units, stated, reach, limits, class_weight)
    for note in problem.notes:
        warnings.warn(note, UnitsWarning, stacklevel=3)
    return problem


def _read_bounds(bounds: Any, features: Features) -> tuple[Array, Array]:
    shape = features.row_shape if features.columns is None else features.low.shape
    try:
        low, high = (np.broadcast_to(np.asarray(end, float), shape).ravel() for end in bounds)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"bounds must be (low, high), each a number or one for each column, not {bounds!r}."
        ) from error
    if not (low <= high).all():
        raise InputError(f"bounds must be (low, high) with low <= high, not {bounds!r}.")
    noise = 2 * np.finfo(np.float32).eps * (features.high.max() - features.low.min())
    noise = np.maximum(noise * (features.precision > 0), features.rounding)
    for column in np.flatnonzero((features.low < low - noise) | (features.high > high + noise))[:1]:
        values = features.values[:, column].astype(float)
        row = int(np.maximum(low[column] - values, values - high[column]).argmax())
        raise InputError(
            f"X ranges from {features.low.min():g} to {features.high.max():g}, outside bounds "
            f"({low[column]:g}, {high[column]:g}): {row_name(features.index, row)}, column "
            f"{features.names[column]} is {values[row]:g}. Rescale X or change bounds."
        )
    return low, high
