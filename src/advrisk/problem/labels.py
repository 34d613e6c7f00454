"""Labels of any kind, as codes 0, 1, ... in sorted order."""

from typing import Any

import numpy as np

from advrisk.problem.containers import is_instance, per_row, row_name
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, LimitError, unknown_name

MAX_CLASSES = 1000


def read_labels(
    y: Any, n_rows: int, index: Any = None, classes: Array | None = None
) -> tuple[Array, Array]:
    """The sorted classes and each row's position among them. Of two, the larger is positive.

    With `classes`, such as a model's, the codes refer to those, even if y lacks some.
    """
    if y is None:
        raise InputError("y is None; give one label for each row.")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
        y = np.array(y, dtype=object)  # or NumPy would turn NaN into the text "nan"
    labels = per_row(y, "y", n_rows, index)
    if labels.ndim > 1:
        labels = _from_one_hot(labels, index)
    _refuse_missing(labels, index)
    if labels.dtype.kind == "O":
        if len({isinstance(label, str) for label in set(labels)}) > 1:
            raise InputError("y mixes text with other kinds of label; use one kind.")
        labels = np.array(labels.tolist())
    found = np.unique(labels[:1000])
    codes = np.searchsorted(found, labels)
    if (found.take(codes, mode="clip") != labels).any():  # the first rows lacked some class
        found, codes = np.unique(labels, return_inverse=True)
    if found.dtype.kind == "f" and len(found) > max(2, n_rows // 10) and (found % 1).any():
        raise InputError(f"y holds {len(found):,} distinct real numbers, not class labels.")
    if len(found) > MAX_CLASSES:
        raise LimitError(
            f"y has {len(found):,} distinct labels; the limit is {MAX_CLASSES:,} classes. "
            "Is it the right column?"
        )
    if classes is None:
        return found, codes
    return classes, np.array([class_code(classes, label) for label in found.tolist()])[codes]


def class_code(classes: Array, label: object) -> int:
    """The position of a label among the classes. Files spell labels as text, which matches too."""
    known: list[object] = classes.tolist()
    if label in known:
        return known.index(label)
    spellings = [str(name) for name in known]
    if str(label) in spellings:
        return spellings.index(str(label))
    raise unknown_name("class", label, known)


def _from_one_hot(labels: Array, index: Any) -> Array:
    if labels.ndim > 2:
        raise InputError(f"y must have one label for each row; its shape is {labels.shape}.")
    valid = ((labels == 1).sum(axis=1) == 1) & ((labels == 0).sum(axis=1) == labels.shape[1] - 1)
    if not valid.all():
        where = row_name(index, int(valid.argmin()))
        raise InputError(f"y has {labels.shape[1]} columns but is not one-hot at {where}.")
    return np.asarray((labels == 1).argmax(axis=1))


def _refuse_missing(labels: Array, index: Any) -> None:
    def is_missing(label: Any) -> bool:
        if is_instance(label, "pandas.api.typing", "NAType", "NaTType"):
            return True
        return label is None or (isinstance(label, float) and not np.isfinite(label))

    if labels.dtype.kind == "f":
        missing = ~np.isfinite(labels)
    elif labels.dtype.kind == "O" and any(map(is_missing, set(labels))):
        missing = np.array([is_missing(label) for label in labels])
    else:
        return
    if missing.any():
        row = int(missing.argmax())
        raise InputError(f"y has no usable label at {row_name(index, row)}: it is {labels[row]}.")
