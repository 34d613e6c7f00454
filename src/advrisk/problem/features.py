"""X in any of its forms, as a checked matrix of numbers beside its text columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from advrisk.problem.containers import is_instance, is_mapped, row_name, to_array
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.errors import InputError, listing
from advrisk.runtime.threads import thread_map

MAX_MAGNITUDE = 1e300


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column of text, categories or dates: row `i` holds `levels[codes[i]]`."""

    levels: Array
    codes: Array
    categorical: bool


@dataclass(frozen=True, eq=False)
class Features:
    """The columns of X.

    Attributes:
        values: The numeric columns, of shape (rows, columns), in their stored dtype if they share
            one. A memory map stays one.
        low, high: The least and greatest value of each numeric column.
        precision: The relative spacing of each numeric column's dtype; 0 for integers.
        row_shape: The shape of one row of `source`.
        source: X as the user gave it.
        columns: For a frame, the names of all its columns in order.
        text: A frame's other columns, by name.
        index: A pandas frame's index.
    """

    values: Array
    low: Array
    high: Array
    precision: Array
    row_shape: tuple[int, ...]
    source: Any
    columns: tuple[str, ...] | None = None
    text: dict[str, TextColumn] = field(default_factory=dict)
    index: Any = None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the numeric columns; for an array, their positions as text."""
        if self.columns is None:
            return tuple(map(str, range(self.values.shape[1])))
        return tuple(name for name in self.columns if name not in self.text)

    @property
    def row_labels(self) -> Array:
        """The user's index, or else the rows' positions."""
        return np.arange(len(self.values)) if self.index is None else np.asarray(self.index)

    @property
    def rounding(self) -> Array:
        """For each numeric column, how far a stored value may lie from the one it stands for."""
        magnitude = np.maximum(np.abs(self.low), np.abs(self.high))
        # The second term covers float64 arithmetic, such as min-max scaling.
        arithmetic = np.where(self.precision > 0, 256, 8) * np.finfo(float).eps
        return np.asarray(2 * self.precision * magnitude + arithmetic * (self.high - self.low))

    def table(self, columns: dict[str, Array], rows: Array) -> Any:
        """A table about some rows: in pandas under the user's index if X had one, else polars."""
        if self.index is not None:
            import pandas as pd

            return pd.DataFrame(columns, index=self.index[rows])
        import polars as pl

        return pl.DataFrame(columns)

    def like_source(self, points: Array, rows: Array) -> Any:
        """`points` in the form of X, each with the text columns of its row in `rows`."""
        if self.columns is None:
            return points.reshape(len(points), *self.row_shape)
        moved = dict(zip(self.names, points.T, strict=True))
        if self.index is None:
            return self.source[rows].with_columns(**moved)
        frame = self.source.iloc[rows].copy()
        for name, values in moved.items():
            frame.isetitem(self.columns.index(name), values)
        return frame


def read_features(X: Any, columns: Sequence[str] | None = None) -> Features:
    """Check X and split it into numbers and text.

    With `columns`, a frame must have just these, and is put in their order.
    """
    if is_instance(X, "polars", "LazyFrame"):
        X = X.collect()
    if is_instance(X, "pandas", "Series") or is_instance(X, "polars", "Series"):
        X = X.to_frame()
    if is_instance(X, "pandas", "DataFrame") or is_instance(X, "polars", "DataFrame"):
        return _read_frame(X, columns)
    array = _numbers(to_array(X, "X"))
    if array.ndim == 0 or array.size == 0:
        raise InputError(
            f"X must have at least one row and one column; its shape is {array.shape}."
        )
    values = array.reshape(len(array), -1)
    precision = np.full(values.shape[1], _precision(values.dtype))
    return _checked(Features(values, *_extremes(values), precision, array.shape[1:], X))


def snapshot(X: Any, most_bytes: int) -> Features:
    """`read_features` for a result that reads X later, when the user may have changed it.

    A memory map, or an array past `most_bytes`, is not copied.
    """
    if isinstance(X, Features):
        return X
    features = read_features(X)
    values, source = features.values, features.source
    if features.columns is not None:  # its numbers were copied when they were stacked
        own = source.clone() if features.index is None else source.copy(deep=bool(features.text))
        return replace(features, source=own)
    if is_mapped(values) or values.nbytes > most_bytes:
        return features
    own = np.empty_like(values)
    chunks = row_chunks(len(values), values.shape[1], 1 << 20)
    thread_map(lambda rows: np.copyto(own[rows], values[rows]), chunks)
    return replace(features, values=own)


def _numbers(array: Array) -> Array:
    if array.dtype.kind == "O":
        try:
            if not any(isinstance(value, str) for value in array.flat):
                return array.astype(float)
        except (TypeError, ValueError):
            pass
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"X must hold real numbers, but its dtype is {array.dtype}. "
            "To include text columns, pass a pandas or polars frame."
        )
    return array.view(np.uint8) if array.dtype.kind == "b" else array


def _read_frame(frame: Any, columns: Sequence[str] | None) -> Features:
    index = frame.index if is_instance(frame, "pandas", "DataFrame") else None
    names = tuple(map(str, frame.columns))
    if 0 in frame.shape:
        raise InputError(
            f"X must have at least one row and one column; its shape is {frame.shape}."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"X has more than one column named {listing(repeated)}.")
    if columns is not None and names != tuple(columns):
        if missing := [name for name in columns if name not in names]:
            raise InputError(f"X lacks the column {listing(missing)}.")
        if extra := [name for name in names if name not in columns]:
            raise InputError(f"X has the unexpected column {listing(extra)}.")
        frame, names = frame[[frame.columns[names.index(n)] for n in columns]], tuple(columns)

    numeric, text = [], {}
    all_series = frame.get_columns() if index is None else [series for _, series in frame.items()]
    for name, series in zip(names, all_series, strict=True):
        column = _polars_column(series, name) if index is None else _pandas_column(series, name)
        if isinstance(column, TextColumn):
            text[name] = column
        else:
            numeric.append(_numbers(column))
    values = np.stack(numeric).T if numeric else np.zeros((len(frame), 0))
    precision = np.array([_precision(column.dtype) for column in numeric])
    features = Features(values, *_extremes(values), precision, (len(names),), frame)
    return _checked(replace(features, columns=names, text=text, index=index))


def _pandas_column(series: Any, name: str) -> Array | TextColumn:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufc":
        return np.asarray(series)
    _refuse_missing(series.isna().to_numpy(), name, series.index)
    from pandas.api.types import infer_dtype

    kind = infer_dtype(series)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return np.asarray(series.to_numpy())
    codes, levels = series.factorize()
    return TextColumn(np.array([str(level) for level in levels]), codes, kind == "categorical")


def _polars_column(series: Any, name: str) -> Array | TextColumn:
    import polars as pl

    if series.null_count():
        _refuse_missing(series.is_null().to_numpy(), name, None)
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return np.asarray(series.cast(pl.Float64) if series.dtype.is_decimal() else series)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Duration):
        raise InputError(f"Column {name!r} has dtype {series.dtype}; convert it to numbers.")
    words = series.cast(pl.String)
    levels = words.unique().sort()
    codes = words.cast(pl.Enum(levels)).to_physical().to_numpy()
    return TextColumn(
        levels.to_numpy().astype(str), codes, series.dtype in (pl.Categorical, pl.Enum)
    )


def _refuse_missing(missing: Array, name: str, index: Any) -> None:
    if missing.any():
        where = row_name(index, int(missing.argmax()))
        raise InputError(f"X has a missing value at {where}, column {name!r}. Fill or drop it.")


def _precision(dtype: np.dtype[Any]) -> float:
    return max(float(np.finfo(dtype).eps), 2.0**-52) if dtype.kind == "f" else 0.0


def _extremes(values: Array) -> tuple[Array, Array]:
    def of_chunk(rows: slice) -> tuple[Array, Array]:
        # NumPy reduces slowly across short rows.
        chunk = np.asfortranarray(values[rows]) if values.shape[1] < 32 else values[rows]
        return chunk.min(axis=0), chunk.max(axis=0)

    lows, highs = zip(
        *thread_map(of_chunk, row_chunks(len(values), values.shape[1], 1 << 20)), strict=True
    )
    return np.min(lows, axis=0).astype(float), np.max(highs, axis=0).astype(float)


def _checked(features: Features) -> Features:
    magnitude = np.maximum(np.abs(features.low), np.abs(features.high))
    limit = np.where(features.precision > 0, MAX_MAGNITUDE, 2.0**53)
    for column in np.flatnonzero(~(magnitude < limit))[:1]:
        values = features.values[:, column]
        row = int(np.argmin(np.abs(values.astype(float)) < limit[column]))
        name = int(column) if features.columns is None else features.names[column]
        where = f"{row_name(features.index, row)}, column {name!r}"
        if np.isfinite(values[row]):
            raise InputError(
                f"X has {values[row]} at {where}, too large for exact float64 arithmetic. "
                "Subtract an offset from that column, or rescale it."
            )
        found = "NaN" if np.isnan(values[row]) else "infinity"
        raise InputError(f"X has {found} at {where}. Fill it in or drop the row.")
    return features
