"""Files of arrays: NPY, NPZ, IDX and svmlight. Nothing is ever unpickled."""

import io
import math
import re
import struct
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from advrisk.io.names import LABEL_NAMES, find_name
from advrisk.io.table import Request, Table
from advrisk.io.text import decode
from advrisk.problem import read_labels
from advrisk.problem.containers import to_array
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, LimitError, listing
from advrisk.runtime.storage import MAX_ARCHIVE_BYTES

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_FEATURE_ARRAYS = ("x", "data", "features", "images", "x_train", "train_images", "arr_0")
_LABEL_ARRAYS = (*LABEL_NAMES, "targets", "y_train", "train_labels", "arr_1")
_SVMLIGHT_LINE = re.compile(rb"(#.*\n|\s*\n)*[-+\d.e]+([ \t]+(qid|\d+):[-+\d.eE]+)+(?:\s|#|$)")
_DAMAGE = (
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_idx(content: bytes) -> bool:
    return len(content) > 4 and content[:2] == b"\0\0" and content[2] in _IDX_TYPES


def is_svmlight(content: bytes, suffix: str) -> bool:
    return suffix in (".svm", ".svmlight", ".libsvm") or bool(_SVMLIGHT_LINE.match(content))


def read_array(content: bytes, path: Path) -> Array:
    """The array in an IDX or NPY file."""
    return _read_idx(content, path) if is_idx(content) else read_npy(io.BytesIO(content), path)


def read_npy(source: Path | io.BytesIO, path: Path) -> Array:
    """A path is mapped into memory, so that it may be larger than the memory."""
    try:
        if isinstance(source, Path):
            return np.lib.format.open_memmap(source, "r")
        return np.lib.format.read_array(source)
    except FileNotFoundError:
        raise
    except _DAMAGE as error:
        raise _unreadable(path, "NPY", error) from error


def read_npz(content: bytes, path: Path, request: Request) -> Table:
    """The features, labels and weights among the arrays of an archive."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            members = archive.zip.infolist() if archive.zip else []
            if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                raise LimitError(
                    f"{path} unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB. Save X as NPY."
                )
            names = archive.files
            features = _member(request.features, _FEATURE_ARRAYS, names, "--features")
            # Beside x_test, the labels are y_test, never y_train.
            twin = features.lower().replace("images", "labels").replace("x", "y", 1)
            usual = (
                (twin,)
                if twin != features.lower() and twin in map(str.lower, names)
                else _LABEL_ARRAYS
            )
            label = _member(request.label, usual, names, "--label")
            weight = request.weight and find_name(request.weight, names, "array")
            X, y = np.asarray(archive[features]), np.asarray(archive[label])
            weights = np.asarray(archive[weight]) if weight else None
    except InputError:
        raise
    except _DAMAGE as error:
        raise _unreadable(path, "NPZ", error) from error
    _refuse_options(request, "an NPZ file", "labels")
    return _table(X, y, weights, label, f"The features are the array {features!r}.")


def with_labels(X: Array, y: Array, request: Request) -> Table:
    """An array beside the labels from another file."""
    _refuse_options(request, "an NPY or IDX file", "label", "features", "weight")
    has_header = X.ndim > 0 and y.ndim == 1 and y.dtype.kind == "U" and len(y) == len(X) + 1
    if has_header and y[0] not in y[1:]:
        y = y[1:]
    if (
        y.ndim == 1
        and y.dtype.kind == "U"
        and all(re.fullmatch(r"[-+]?\d{1,18}", s) for s in set(y))
    ):
        y = y.astype(np.int64)
    return _table(X, y, None, Path(request.labels).name)


def read_label_lines(content: bytes, path: Path) -> Array:
    """A text file with one label on each line."""
    labels = [line.strip().strip('"') for line in decode(content, path).rstrip().splitlines()]
    if "" in labels:
        raise InputError(f"{path} has no label on line {labels.index('') + 1:,}.")
    return np.array(labels)


def read_svmlight(content: bytes, path: Path, request: Request) -> Table:
    """Lines of `label index:value ...`, as a dense array."""
    from sklearn.datasets import load_svmlight_file

    _refuse_options(request, "an svmlight file", "label", "labels", "features", "weight")
    try:
        X, y = load_svmlight_file(io.BytesIO(content))
    except (ValueError, OverflowError) as error:
        raise _unreadable(path, "svmlight", error) from error
    whole = np.isfinite(y).all() and not (y % 1).any()
    return _table(to_array(X, "X"), y.astype(np.int64) if whole else y, None, "label")


def _read_idx(content: bytes, path: Path) -> Array:
    dtype, start = np.dtype(_IDX_TYPES[content[2]]), 4 + 4 * content[3]
    shape = struct.unpack(f">{content[3]}I", content[4:start].ljust(start - 4, b"\0"))
    promised = start + math.prod(shape) * dtype.itemsize
    if len(content) != promised:
        raise InputError(
            f"{path} is a damaged IDX file: its header promises {promised:,} bytes, and it has "
            f"{len(content):,}."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)


def _member(name: str | None, usual: tuple[str, ...], names: list[str], option: str) -> str:
    if name is not None:
        return find_name(name, names, "array")
    found = [member for member in names if member.lower() in usual]
    if len(found) != 1:
        raise InputError(f"Say which array to use with {option}: {listing(names, most=20)}.")
    return found[0]


def _table(X: Array, y: Array, weights: Array | None, label: str, *notes: str) -> Table:
    if X.ndim == 0 or X.size == 0 or X.dtype.kind not in "biuf":
        raise InputError(f"The features must be rows of numbers, not {X.dtype} of shape {X.shape}.")
    if y.ndim == 0 or len(y) != len(X):
        raise InputError(f"There are {len(X):,} rows but {len(np.atleast_1d(y)):,} labels.")
    X = X.astype(X.dtype.newbyteorder("="), copy=False)
    if y.dtype.kind == "S":
        y = np.char.decode(y, "utf-8", "backslashreplace")
    if y.ndim > 1:
        classes, codes = read_labels(y, len(y))
        y = classes[codes]
    return Table(X, y, weights, label, notes)


def _refuse_options(request: Request, kind: str, *names: str) -> None:
    unused = [
        n for n in (*names, "drop", "keep", "sheet", "decimal", "no_header") if getattr(request, n)
    ]
    if request.missing != "error":
        unused.append("missing")
    if unused:
        raise InputError(f"--{unused[0].replace('_', '-')} does not apply to {kind}.")


def _unreadable(path: Path, kind: str, error: Exception) -> InputError:
    if "pickle" in str(error) or "Python objects" in str(error):
        return InputError(
            f"{path} holds Python objects, which can run code when loaded. Save plain arrays of "
            "numbers or strings."
        )
    return InputError(f"{path} is damaged, or is not an {kind} file: {error}.")
