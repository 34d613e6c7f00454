"""What to read from a file, and what was read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from advrisk.io.names import split_names
from advrisk.problem.labels import class_code
from advrisk.runtime.arrays import Array

MAX_DROPPED_EXPORTED = 8


@dataclass(frozen=True)
class Request:
    """The options of `read_table`."""

    label: str | None
    labels: Any
    features: str | None
    weight: str | None
    drop: Sequence[str]
    keep: Sequence[str]
    lock: Sequence[str]
    missing: str
    decimal: str | None
    sheet: str | None
    no_header: bool


@dataclass(frozen=True, eq=False)
class Table:
    """A labelled data file.

    Attributes:
        X: A polars frame for a table, or else an array.
        y: The labels.
        sample_weight: The column of weights, if one was named.
        label: Where the labels came from.
        notes: Each thing that the reader skipped, filled or converted.
        rows: Each row's position among the file's data rows, from 0; None if none was left out.
        lines: Each row's number as a spreadsheet shows it, for text files and workbooks.
        dropped: The columns that were left out, as a polars frame.
    """

    X: Any
    y: Array
    sample_weight: Array | None
    label: str
    notes: tuple[str, ...] = ()
    rows: Array | None = None
    lines: Array | None = None
    dropped: Any = None

    @property
    def columns(self) -> list[str]:
        """The names of the columns of `X`; for an array, their positions."""
        if isinstance(self.X, np.ndarray):
            return [str(at) for at in range(self.X[0].size)]
        return list(self.X.columns)

    def only_classes(self, labels: Sequence[str]) -> Self:
        """The rows of these classes."""
        classes = np.unique(self.y)
        names = split_names(labels, [str(label) for label in classes.tolist()])
        chosen = np.flatnonzero(np.isin(self.y, classes[[class_code(classes, n) for n in names]]))
        left_out = f"Left out {len(self.y) - len(chosen):,} rows of other classes."
        return replace(self.take(chosen), notes=(*self.notes, left_out))

    def take(self, chosen: Array) -> Self:
        """The rows at these positions."""
        parts = ("X", "y", "sample_weight", "rows", "lines", "dropped")
        taken = {p: getattr(self, p)[chosen] for p in parts if getattr(self, p) is not None}
        return replace(self, **{"rows": chosen, **taken})

    def place(self, position: int) -> str:
        """Where a row stands in the file."""
        if self.lines is not None:
            return f"line {self.lines[position]}"
        return f"row {position if self.rows is None else self.rows[position]}"

    def locate(self, frame: Any, pointers: Sequence[str] = ("row",)) -> Any:
        """Point a polars frame's columns of row positions at the file. -1 is no row.

        Each is followed by its line and by the dropped columns, which often hold identifiers.
        """
        import polars as pl

        beside = [] if self.lines is None else [pl.Series("line", self.lines)]
        if self.dropped is not None:
            beside += [c for c in self.dropped if not c.dtype.is_nested()][:MAX_DROPPED_EXPORTED]
        columns: dict[str, Any] = {}
        for series in frame:
            if series.name not in pointers:
                columns[series.name] = series
                continue
            at = series.cast(pl.Int64).replace(-1, None)
            columns[series.name] = at if self.rows is None else pl.Series(self.rows).gather(at)
            for column in beside:
                name = column.name if series.name == "row" else f"{series.name}_{column.name}"
                while name in columns or name in frame.columns:
                    name += "_"
                columns[name] = column.gather(at)
        return pl.DataFrame(columns)
