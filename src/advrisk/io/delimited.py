"""CSV and TSV. The top of the file gives the layout, and polars reads the rest."""

import contextlib
import csv
import io
import itertools
import mmap
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from advrisk.io.layout import TOP_ROWS, Sheet, filled, find_header, has_label
from advrisk.io.names import fold, split_names
from advrisk.io.table import Request
from advrisk.io.text import decode
from advrisk.runtime.errors import InputError
from advrisk.runtime.threads import thread_map

_SEPARATORS = "\t;|, "
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_DECIMAL = r"[-+]?([0-9]+{0}?[0-9]*|{0}[0-9]+)([eE][-+]?[0-9]+)?"
_WHOLE_OR_GROUPED = re.compile(r"[-+]?([0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})")


def read_delimited(content: bytes | mmap.mmap, path: Path, request: Request) -> Sheet:
    """The cells of a text file, as numbers wherever the whole column is plainly numbers."""
    if content.find(b"\n", 0, len(content) - 1) < 0:
        content = content[:].replace(b"\r", b"\n")
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    lines = list(itertools.islice(iter(stream.readline, b""), 2 * TOP_ROWS))
    text = decode(b"".join(lines), path)
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    separator = _separator(text, request)
    reader = _reader(text, separator)
    top, line_ends = [], [0]
    for row in itertools.islice(_rows(reader, path), TOP_ROWS):
        top.append(row)
        line_ends.append(reader.line_num)
    start, names, notes = find_header(top, path, request)

    # With decimal_comma, polars would still read 1.234 as a decimal.
    data_start = sum(map(len, lines[: line_ends[start]]))
    comma = separator != "," and request.decimal != "point" and content.find(b".", data_start) < 0
    sample = top[start : start + max(5, 2000 // len(names))]
    types, shown = _column_types(sample, names, separator, comma, request)
    cells = None
    if separator != " " and f'{separator} "' not in text:  # polars takes such spaces for content
        cells = _read_tidy(
            content if isinstance(content, bytes) else path.resolve(),
            types,
            separator=separator,
            skip_lines=line_ends[start if request.no_header else start - 1],
            has_header=not request.no_header,
            decimal_comma=comma,
        )
    if cells is None or _spans_lines(cells, content, data_start):
        cells = _read_untidy(decode(content[:], path), path, separator, start, names)
    cells = pl.DataFrame(thread_map(lambda column: _narrowed(column, types[column.name]), cells))
    return Sheet(cells, path, start + 1, None if separator == ";" else "point", notes, shown)


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _rows(reader: Any, path: Path) -> Iterator[list[str]]:
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path} has a quote on line {line:,} that is never closed.") from error


def _separator(text: str, request: Request) -> str:
    def fit(separator: str) -> tuple[bool, bool, bool]:
        try:
            rows = [row for row in itertools.islice(_reader(text, separator), 60) if any(row)]
        except csv.Error:
            return False, False, False
        width = statistics.median_high([len(row) for row in rows] or [0])
        if width < 2:
            return False, False, False
        named = any(len(row) > 1 and has_label(row, request) for row in rows)
        return named, separator != " ", 4 * sum(len(row) == width for row in rows) >= 3 * len(rows)

    if stated := re.match(r'"?sep=(.)"?\r?\n', text):
        return stated[1]
    # Of equally good ones the first wins: commas also stand inside numbers, and spaces in text.
    present = [separator for separator in _SEPARATORS if separator in text] or [","]
    return max(present, key=fit) if len(present) > 1 else present[0]


def _column_types(
    rows: list[list[str]], names: list[str], separator: str, comma: bool, request: Request
) -> tuple[dict[str, Any], str | None]:
    """The type to try for each column, and the decimal mark if these rows show it.

    `int` stands for floats that become integers if all are whole.
    """
    mark, decimal = (
        "comma" if comma else "point",
        re.compile(_DECIMAL.format("," if comma else r"\.")),
    )
    as_written = set(map(fold, split_names(request.drop, names)))
    columns = itertools.zip_longest(*rows, [""] * len(names), fillvalue="")
    samples = {name: set(column) - {""} for name, column in zip(names, columns, strict=False)}
    numeric = [
        name
        for name, cells in samples.items()
        if cells and fold(name) not in as_written and all(map(decimal.fullmatch, cells))
    ]
    cells = (cell for name in numeric for cell in samples[name])
    shown = any(("," if comma else ".") in c and not _WHOLE_OR_GROUPED.fullmatch(c) for c in cells)
    clear = request.decimal == mark if request.decimal else shown or separator == ","

    def column_type(name: str) -> Any:
        if all(map(_INTEGER.fullmatch, samples[name])):
            # As floats, they survive a late 1.5; long ones would lose digits.
            short = max(map(len, samples[name])) < 15
            return int if clear and short and not has_label([name], request) else pl.Int64
        return pl.Float64 if clear else pl.String

    types = dict.fromkeys(names, pl.String) | {name: column_type(name) for name in numeric}
    return types, mark if shown else None


def _read_tidy(source: Path | bytes, types: dict[str, Any], **layout: Any) -> pl.DataFrame | None:
    """Read with these types, or else all as text. None if the rows do not fit the header."""
    hoped = [pl.Float64 if kind is int else kind for kind in types.values()]
    # polars 1 raises ValueError for a file name with brackets.
    failures = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError
    for dtypes in (hoped, [pl.String] * len(types)):
        with contextlib.suppress(*failures):
            cells = pl.read_csv(
                source,
                new_columns=list(types),
                schema_overrides=dtypes,
                infer_schema_length=0,
                glob=False,
                **layout,
            )
            return cells if cells.width == len(types) else None
    return None


def _narrowed(column: pl.Series, kind: Any) -> pl.Series:
    """The column in the type that its top rows suggested, if every cell bears that out."""
    if column.dtype == pl.String and kind != pl.String:
        numbers = column.cast(pl.Int64 if kind == pl.Int64 else pl.Float64, strict=False)
        column = numbers if numbers.null_count() == column.null_count() else column
    if kind is int and column.dtype == pl.Float64:
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.equals(column) else column
    return column


def _spans_lines(cells: pl.DataFrame, content: bytes | mmap.mmap, start: int) -> bool:
    """Whether a cell spans lines, as it also does after a stray quote."""
    if pl.String not in cells.dtypes or content.find(b'"', start) < 0:
        return False
    return any(cells.select(pl.col(pl.String).str.contains("\n", literal=True).any()).row(0))


def _read_untidy(
    text: str, path: Path, separator: str, start: int, names: list[str]
) -> pl.DataFrame:
    """Read row by row, so as to pad short rows and name the line of a long one."""
    width, rows = len(names), []
    for line, row in enumerate(_rows(_reader(text, separator), path), 1):
        if line <= start:
            continue
        if filled(row[width:]):
            raise InputError(
                f"{path} has {len(row)} fields on line {line:,}, and {width} in its header. "
                f"A value that holds {separator!r} needs quotes."
            )
        if any("\n" in cell and cell.count(separator) >= max(1, width - 1) for cell in row):
            raise InputError(
                f"{path} has a quote on line {line:,} that is not closed on that line."
            )
        rows.append(row[:width] + [""] * (width - len(row)))
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
