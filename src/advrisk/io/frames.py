"""From the cells under a header to features, labels and weights, with nothing misread silently."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from advrisk.io.cells import CellReader, trim
from advrisk.io.counters import refuse_counter
from advrisk.io.layout import Sheet
from advrisk.io.names import find_columns, find_label, find_name, fold, split_names
from advrisk.io.table import Request, Table
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, listing
from advrisk.runtime.threads import thread_map

Where = Callable[[int], str]


class _Roles(NamedTuple):
    label: str
    weight: str | None
    drop: list[str]
    locked: set[str]
    keep: list[str]


def _roles(cells: pl.DataFrame, request: Request) -> _Roles:
    """The columns that the options mean."""
    for option in ("labels", "features"):
        if getattr(request, option) is not None:
            raise InputError(f"--{option} does not apply to a table. Name its label with --label.")
    names = cells.columns
    label = find_label(request.label, names)
    weight = None if request.weight is None else find_name(request.weight, names)
    drop = list(dict.fromkeys(find_columns(request.drop, names)))
    locks = set(map(fold, split_names(request.lock, names)))
    locked = {name for name in names if fold(name) in locks}
    if label == weight or {label, weight} & {*drop, *locked}:
        clash = label if label in (weight, *drop, *locked) else weight
        raise InputError(
            f"Column {clash!r} has two roles; label, weight, drop and lock exclude each other."
        )
    for name, dtype in cells.schema.items():
        if re.fullmatch(r"\*|\^.*\$", name):  # polars would take it for a pattern
            raise InputError(f"A column cannot be named {name!r}. Rename it.")
        if name not in drop and (dtype.is_nested() or dtype in (pl.Binary, pl.Duration)):
            raise InputError(
                f"Column {name!r} holds {dtype}, which is neither numbers nor text. Convert it, "
                f"or leave it out with --drop {name!r}."
            )
    return _Roles(label, weight, drop, locked, find_columns(request.keep, names))


def labelled_table(sheet: Sheet, request: Request) -> Table:
    """Check every cell that will be used."""
    label, weight, drop, locked, keep = _roles(sheet.cells, request)
    text = [c for c in sheet.cells if c.dtype == pl.String and c.name not in drop]
    trimmed = thread_map(trim, text)
    levels = {column.name: distinct for column, distinct in trimmed}
    cells = sheet.cells.with_columns(column for column, _ in trimmed)
    notes = list(sheet.notes)
    first = sheet.first_line or 0
    at = np.arange(first, first + len(cells), dtype=np.uint32)
    if (skipped := _rows_without_data(cells, sheet, label, notes)) is not None:
        cells, at = cells.filter(~skipped), at[~skipped]
        levels = {name: trim(cells[name])[1] for name in levels}
    if cells.is_empty():
        raise InputError(f"{sheet.path} has no rows of data.")

    def where(row: int) -> str:
        return f"{'line' if first else 'row'} {at[row]}"

    blank = [s.name for s in cells if s.name.startswith("Unnamed: ") and not s.count()]
    used = [column for column in cells if column.name not in drop + blank]
    reader = CellReader(where, levels, request.decimal, sheet.assumed_mark, sheet.shown_mark, notes)
    read = reader.read([s for s in used if s.name in levels and s.name != label], locked)
    read[label] = _labels(cells[label], reader)
    frame = pl.DataFrame([_finite(read.get(column.name, column), where) for column in used])
    if frame.width == 1 + (weight is not None):
        raise InputError(f"{sheet.path} has no feature columns beside the label {label!r}.")

    frame, complete = _fill_or_drop(frame, request.missing, (label, weight), where, notes)
    dropped = pl.DataFrame([cells[name] for name in drop]) if drop else None
    X = frame[[name for name in frame.columns if name not in (label, weight)]]
    weights = None if weight is None else _weights(frame[weight], where)
    for column in X:
        if X.width > 1 and column.name not in locked and column.name not in keep:
            refuse_counter(column)
    if drop:
        notes.append(f"Left out {listing(drop)}.")
    lines = at if first else None
    y = _to_numpy(frame[label], levels.get(label))
    table = Table(X, y, weights, label, tuple(notes), None, lines, dropped)
    return table if complete is None else table.take(complete)


def _rows_without_data(
    cells: pl.DataFrame, sheet: Sheet, label: str, notes: list[str]
) -> Array | None:
    """A mask of empty rows, repeated headers and remarks below the table, if there are any."""
    skip = np.zeros(len(cells), bool)
    if cells[label].has_nulls():
        empty = (
            c.is_null() | (c.str.strip_chars() == "") if c.dtype == pl.String else c.is_null()
            for c in cells
        )
        skip |= functools.reduce(operator.and_, empty).to_numpy()
    if sheet.first_line is not None and cells[label].dtype == pl.String:
        for row in (cells[label] == label).arg_true():
            named = cells.row(row, named=True).items()
            if cells.width > 1 and all(c == n or n.startswith("Unnamed: ") for n, c in named):
                skip[row] = True
                notes.append(f"Skipped the repeated header on line {row + sheet.first_line}.")
    if sheet.first_line is not None and cells.width > 2 and cells[label].has_nulls():
        for row in map(int, np.flatnonzero(~skip)[::-1]):
            words = [cell for cell in cells.row(row) if cell not in (None, "")]
            if len(words) > 1 or not _is_remark(words[0], cells[row, label]):
                break
            skip[row] = True
            notes.append(f"Skipped the remark on line {row + sheet.first_line}.")
    return skip if skip.any() else None


def _is_remark(cell: object, label: object) -> bool:
    return label is None and isinstance(cell, str) and not re.fullmatch(r"[-+\d.,eE ]+", cell)


def _labels(column: pl.Series, reader: CellReader) -> pl.Series:
    """Numbers if all are numbers. Only an empty cell is no label: `None` and `NA` are classes."""
    if column.dtype == pl.String:
        levels = reader.levels[column.name]
        numbers = levels.str.replace(r"^(-?\d+),(0+)$", "$1").cast(pl.Float64, strict=False)
        words = levels.filter(~numbers.is_finite().fill_null(False))
        if len(words) == 1 < len(levels) - 1:
            reader.notes.append(
                f"Read {words[0]!r} as a class, although the other labels are numbers."
            )
        if len(words):
            return reader.words(column)
        column = column.replace_strict(levels, numbers, default=None, return_dtype=pl.Float64)
    if column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return (
        column if column.dtype.is_integer() or column.dtype.is_float() else column.cast(pl.String)
    )


def _finite(column: pl.Series, where: Where) -> pl.Series:
    """NaN is no value, and infinity is an error."""
    if not column.dtype.is_float() or np.isfinite(float(column.sum())):
        return column
    for row in column.is_infinite().arg_true()[:1]:
        raise InputError(
            f"Column {column.name!r} has {column[row]} at {where(row)}. Correct the cell."
        )
    return column.fill_nan(None)


def _fill_or_drop(
    frame: pl.DataFrame,
    missing: str,
    unfillable: tuple[str, str | None],
    where: Where,
    notes: list[str],
) -> tuple[pl.DataFrame, Array | None]:
    """The frame with no empty cells, and which rows to keep if not all."""
    holed = [column for column in frame if column.has_nulls()]
    for column in holed:
        if not column.count():
            advice = (
                "" if column.name in unfillable else f" Leave it out with --drop {column.name!r}."
            )
            raise InputError(f"Column {column.name!r} has no values.{advice}")
    if not holed:
        return frame, None
    if missing == "drop":
        complete = np.flatnonzero(~np.any([c.is_null().to_numpy() for c in holed], axis=0))
        if not len(complete):
            raise InputError("Every row has an empty cell. Try --missing median, or --drop.")
        notes.append(f"Left out {len(frame) - len(complete):,} rows with empty cells.")
        return frame.fill_null(strategy="forward").fill_null(strategy="backward"), complete
    refused = [c for c in holed if missing == "error" or c.name in unfillable]
    if refused:
        cells = sorted((row, c.name) for c in refused for row in c.is_null().arg_true()[:3])
        count = sum(column.null_count() for column in refused)
        named = "; ".join(f"{where(row)}, column {name!r}" for row, name in cells[:3])
        fillable = any(column.name not in unfillable for column in refused)
        raise InputError(
            f"{'1 cell has' if count == 1 else f'{count:,} cells have'} no value: {named}"
            f"{'; ...' if count > 3 else '.'} Pass --missing drop to leave out such rows"
            f"{', or --missing median to fill them' if fillable else ''}."
        )
    for column in holed:
        if not column.dtype.is_numeric():
            value: Any = "(empty)"
            column = column.cast(pl.String)
        elif (value := column.median()) % 1 and column.dtype.is_integer():  # type: ignore[operator]
            column = column.cast(pl.Float64)
        holes = f"{column.null_count():,} empty cell{'s' * (column.null_count() > 1)}"
        notes.append(f"Filled {holes} of {column.name!r} with {value!r}.")
        frame = frame.with_columns(column.fill_null(pl.lit(value).cast(column.dtype)))
    return frame, None


def _weights(column: pl.Series, where: Where) -> Array:
    if not column.dtype.is_numeric():
        raise InputError(f"The weights in column {column.name!r} are not numbers: {column[0]!r}.")
    for row in (column < 0).arg_true()[:1]:
        raise InputError(
            f"Column {column.name!r} has the negative weight {column[row]} at {where(row)}."
        )
    return column.cast(pl.Float64).to_numpy()


def _to_numpy(labels: pl.Series, levels: pl.Series | None) -> Array:
    if labels.dtype != pl.String:
        return labels.to_numpy()
    levels = labels.unique() if levels is None else levels
    codes = labels == levels[1] if len(levels) == 2 else labels.cast(pl.Enum(levels)).to_physical()
    return np.take(levels.to_list(), codes.to_numpy())
