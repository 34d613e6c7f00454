"""The model under audit, whatever its kind, bound to the rows that it is audited on."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from advrisk.models import MarginBounds
from advrisk.models.imported.base import predicted
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, listing


class Subject(ABC):
    """Points are float64 of shape (points, numeric columns), each moved from one of `rows`.

    Attributes:
        method: How the worst margins are found, in a few words.
        attains: Whether the points of `margin_bounds` are always the very worst.
        why_unknown: What leaves rows undecided, and what would help.
        tolerance: How far the model's own rounding can keep the two bounds on a margin apart.
        notes: What the user should know of the way that the model was read.
    """

    method: str
    attains = False
    why_unknown = "Neither an evading input nor a proof was found for them."
    tolerance = 1e-9
    notes: tuple[str, ...] = ()

    def __init__(self, problem: Problem, model: Any) -> None:
        self.problem, self.columns = problem, fitted_columns(problem, model)

    @abstractmethod
    def scores(self, points: Array, rows: Array) -> Array:
        """Of shape (points,) for two classes, where above 0 is positive; else (points, classes)."""

    @abstractmethod
    def margin_bounds(self, tight: bool) -> MarginBounds:
        """Bounds that aim to settle each row's sign, or if `tight` its worst margin."""

    def predict(self, points: Array, rows: Array) -> Array:
        """The class codes that the user's own model gives; -1 where it gives NaN."""
        scores = self.scores(points, rows)
        return np.where(np.isnan(scores).reshape(len(rows), -1).any(axis=1), -1, predicted(scores))

    def is_wrong(self, points: Array, rows: Array) -> Array:
        """Whether the user's own model gives each point another class than its row's."""
        if not len(rows):
            return np.zeros(0, bool)
        codes = self.predict(points, rows)
        return np.asarray((codes >= 0) & (codes != self.problem.y[rows]))

    def table(self, points: Array, rows: Array, as_stored: bool = False) -> Any:
        """The points in the form of X, with a frame's columns in the model's order.

        With `as_stored`, float32 columns stay float32, since a model may compute in their dtype.
        """
        features = self.problem.features
        table, narrow = features.like_source(points, rows), features.precision > 2.0**-52
        if as_stored and narrow.any() and features.columns is None:
            table = table.astype(features.values.dtype)
        elif as_stored and narrow.any():
            names = set(np.array(features.names)[narrow])
            stored = zip(features.source.columns, features.source.dtypes, strict=True)
            dtypes = {column: dtype for column, dtype in stored if str(column) in names}
            table = table.cast(dtypes) if features.index is None else table.astype(dtypes)
        return table if self.columns is None else table[[table.columns[c] for c in self.columns]]


def fitted_columns(problem: Problem, model: Any) -> list[int] | None:
    """The positions in a frame X of the columns that the model was fitted on, if it names any."""
    fitted, given = getattr(model, "feature_names_in_", None), problem.features.columns
    if fitted is None or given is None or fitted[0] == "Column_0":  # LightGBM's name for no name
        return None
    # LightGBM stores spaces as underscores.
    position = {name.replace(" ", "_"): at for at, name in enumerate(given)}
    position |= {name: at for at, name in enumerate(given)}
    if missing := [str(name) for name in fitted if str(name) not in position]:
        raise InputError(f"X lacks the column {listing(missing)}, which the model was fitted on.")
    order = [position[str(name)] for name in fitted]
    if extra := [given[at] for at in sorted(set(range(len(given))) - set(order))]:
        raise InputError(f"The model was not fitted on column {listing(extra)}. Drop it from X.")
    return order


@contextmanager
def users_code() -> Iterator[None]:
    """For calls into the user's model, whose columns are matched by name already."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
        try:
            yield
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"The model fails on rows like those of X: {error}") from error
