"""Numbers that name a row or a day. As features they keep every pair of rows apart."""

import re

import numpy as np
import polars as pl

from advrisk.io.names import fold
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError

MIN_ROWS = 12
"""In fewer rows, a real feature may well count 1, 2, 3, ..."""

_TIME_NAME = re.compile(r"(.* )?(date|datetime|timestamp|time|at)")


def refuse_counter(column: pl.Series) -> None:
    """Refuse row numbers, also shuffled or with gaps, and dates written as numbers."""
    if not (column.dtype.is_integer() or column.dtype.is_float()) or len(column) < MIN_ROWS:
        return
    top = column.head(1000).to_numpy().astype(float)
    if (top % 1).any():
        return
    if _number_the_rows(top, column):
        finding = "numbers the rows"
    elif _are_dates(top, fold(column.name)):
        finding = f"holds dates or times, such as {top[0]:.0f}"
    else:
        return
    name = repr(column.name)
    raise InputError(
        f"Column {name} {finding}. It keeps rows apart, so it would hide conflicts. Leave it out "
        f"with --drop {name}, or use it as a feature with --keep {name}."
    )


def _number_the_rows(top: Array, column: pl.Series) -> bool:
    if len(np.unique(top)) < len(top):
        return False
    counting = (np.abs(np.diff(top)) == 1).mean() > 0.5
    shuffled = np.ptp(column.cast(pl.Float64).to_numpy()) == len(column) - 1
    return bool(counting or shuffled) and column.n_unique() == len(column)


def _are_dates(values: Array, name: str) -> bool:
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    written_out = (
        (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    )
    serial = (
        name == "day" or name.endswith("date")
    ) and 25_000 < values.min() <= values.max() < 60_000
    since_epoch = values.min() > 1e8 and _TIME_NAME.fullmatch(name)
    return bool(written_out.all() or serial or since_epoch)
