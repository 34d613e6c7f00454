"""The array type of the annotations, and row-wise chunking."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most `step` items that cover `range(start, stop)`."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def row_chunks(n_rows: int, n_columns: int, values: int = 1 << 18) -> list[slice]:
    """Slices of rows that hold about `values` values each, so that temporaries stay in cache."""
    return spans(n_rows, max(1, values // max(1, n_columns)))
