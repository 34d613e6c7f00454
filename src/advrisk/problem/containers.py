"""Telling users' containers apart without importing their libraries."""

import sys
from typing import Any

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, LimitError

MAX_DENSE_BYTES = 4 << 30


def is_instance(value: object, library: str, *classes: str) -> bool:
    """Whether `value` is one of a library's classes; it cannot be unless that is imported."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c) for c in classes))


def to_array(value: Any, name: str) -> Array:
    """A NumPy view or copy of an array, tensor, series, list or sparse matrix."""
    if is_instance(value, "torch", "Tensor"):
        tensor = value.detach().cpu().to_dense()
        return np.asarray((tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy())
    if is_instance(value, "scipy.sparse", "sparray", "spmatrix"):
        size = np.prod(value.shape, dtype=float) * value.dtype.itemsize
        if size > MAX_DENSE_BYTES:
            raise LimitError(
                f"Sparse {name} of shape {value.shape} needs {size / 2**30:,.0f} GiB when dense; "
                f"the limit is {MAX_DENSE_BYTES >> 30} GiB. Use fewer rows or columns."
            )
        return np.asarray(value.toarray())
    if np.ma.is_masked(value):
        where = tuple(np.argwhere(value.mask)[0].tolist())
        raise InputError(f"{name} has a masked value at position {where}. Fill or drop it first.")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length.") from error


def per_row(value: Any, name: str, n_rows: int, index: Any) -> Array:
    """An array with one entry for each row of X, matched by index if both come from pandas."""
    indexed = index is not None and is_instance(value, "pandas", "Series", "DataFrame")
    if indexed and len(value) == n_rows and not value.index.equals(index):
        # A fresh 0, 1, 2, ... index may mean "same order", so matching on it would be a guess.
        fresh = any(np.array_equal(side, np.arange(n_rows)) for side in (index, value.index))
        if fresh or not (index.is_unique and index.isin(value.index).all()):
            raise InputError(
                f"X and {name} have different indexes. Match them with {name}.loc[X.index], or "
                f"pass {name}.to_numpy() if the rows are already in the same order."
            )
        value = value.loc[index]
    array = to_array(value, name)
    if array.ndim == 0 or len(array) != n_rows:
        found = "is a single value" if array.ndim == 0 else f"has {len(array):,}"
        raise InputError(f"X has {n_rows:,} rows but {name} {found}.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def row_name(index: Any, position: int) -> str:
    """A row as its user knows it."""
    return f"row {position if index is None else index[position : position + 1].tolist()[0]!r}"


def is_mapped(array: object) -> bool:
    """Whether an array is, or is a view of, a memory map."""
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    return isinstance(array, np.memmap)
