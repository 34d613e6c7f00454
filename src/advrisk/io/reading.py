"""Choosing the reader for a file."""

import gzip
import io
import mmap
import zlib
from collections.abc import Sequence
from pathlib import Path

from advrisk.io import arrays
from advrisk.io.table import Request, Table
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, LimitError
from advrisk.runtime.storage import PathLike

MAX_UNPACKED_BYTES = 4 << 30

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = {
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt", ".pth"), "a pickle, which can run code"),
    **dict.fromkeys(
        (".json", ".jsonl", ".h5", ".hdf5", ".mat", ".arff", ".feather"),
        "in a format that advrisk does not read",
    ),
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"), "an archive other than gzip"),
}


def read_table(
    path: PathLike,
    label: str | None = None,
    *,
    labels: PathLike | None = None,
    features: str | None = None,
    weight: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    lock: Sequence[str] = (),
    classes: Sequence[object] = (),
    missing: str = "error",
    decimal: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> Table:
    """Read CSV, TSV, Parquet, a workbook, NPY, NPZ, IDX or svmlight, gzipped or not.

    Args:
        label: The column of labels, or their array in an NPZ. By default, the one with a usual
            name such as `label` or `y`.
        labels: The file of labels, for NPY and IDX.
        features: The array of features in an NPZ.
        weight: The column or array of row weights.
        drop: Columns to leave out.
        keep: Columns that are features, although they look like row numbers or dates.
        lock: Columns that the threat will lock, which may therefore mix numbers and text.
        classes: Keep only the rows with these labels.
        missing: For empty cells: `"error"`, `"drop"` their rows, or fill in the `"median"`.
        decimal: `"point"` or `"comma"`, where the file does not show which.
        sheet: The sheet of a workbook.
        no_header: The table starts with data; its columns are named 1, 2, ...
    """
    if missing not in ("error", "drop", "median"):
        raise InputError(f"missing must be 'error', 'drop' or 'median', not {missing!r}.")
    if decimal not in (None, "point", "comma"):
        raise InputError(f"decimal must be 'point' or 'comma', not {decimal!r}.")
    drop, keep, lock = ([n] if isinstance(n, str) else n for n in (drop, keep, lock))
    request = Request(
        label, labels, features, weight, drop, keep, lock, missing, decimal, sheet, no_header
    )
    table = _read(Path(path), request)
    wanted = [classes] if isinstance(classes, str) else [str(name) for name in classes]
    return table.only_classes(wanted) if wanted else table


def _read(path: Path, request: Request) -> Table:
    suffix = _suffix(path)
    if suffix in _UNREAD:
        raise InputError(f"{path} is {_UNREAD[suffix]}. Save the data as CSV, Parquet or NPZ.")
    if suffix == ".npy" and path.suffix.lower() != ".gz":
        return arrays.with_labels(arrays.read_npy(path, path), _read_labels(path, request), request)
    content = _content(path)
    head = content[:4096]
    if suffix == ".npz":
        return arrays.read_npz(content[:], path, request)
    if suffix == ".npy" or arrays.is_idx(head):
        X = arrays.read_array(content[:], path)
        return arrays.with_labels(X, _read_labels(path, request), request)
    if arrays.is_svmlight(head, suffix):
        return arrays.read_svmlight(content[:], path, request)

    # Only tables pay for importing polars.
    from advrisk.io.delimited import read_delimited
    from advrisk.io.frames import labelled_table
    from advrisk.io.sheets import read_parquet, read_workbook

    is_workbook = suffix in _WORKBOOKS or head.startswith(b"PK\x03\x04")
    if request.sheet is not None and not is_workbook:
        raise InputError(f"--sheet does not apply to {path}, which is not a workbook.")
    if suffix in (".parquet", ".pq") or head.startswith(b"PAR1"):
        sheet = read_parquet(content if isinstance(content, bytes) else path.resolve(), path)
    elif is_workbook:
        sheet = read_workbook(content[:], path, request)
    else:
        sheet = read_delimited(content, path, request)
    return labelled_table(sheet, request)


def _read_labels(path: Path, request: Request) -> Array:
    if request.labels is None:
        raise InputError(f"{path} holds no labels. Give their file with --labels.")
    source = Path(request.labels)
    content = _content(source)[:]
    if _suffix(source) == ".npy" or arrays.is_idx(content):
        return arrays.read_array(content, source)
    return arrays.read_label_lines(content, source)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _content(path: Path) -> bytes | mmap.mmap:
    """The unpacked bytes. A large file is mapped, since copying it costs a third of parsing it."""
    with path.open("rb") as file:
        large = path.stat().st_size > 1 << 20
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read()
    try:
        if content[:2] == b"\x1f\x8b":
            content = _gunzip(content[:], path)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}.") from error
    if not content[: 1 << 16].strip():
        raise InputError(f"{path} is empty.")
    return content


def _gunzip(content: bytes, path: Path) -> bytes:
    with gzip.open(io.BytesIO(content)) as packed:
        unpacked = io.BytesIO()
        while piece := packed.read(1 << 24):
            if unpacked.write(piece) and unpacked.tell() > MAX_UNPACKED_BYTES:
                raise LimitError(
                    f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB. Unpack it first."
                )
        return unpacked.getvalue()
