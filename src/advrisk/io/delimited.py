"""CSV and TSV. The top of the file gives the layout, and polars reads the rest."""

import csv
import io
import itertools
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

_SEPARATORS = "\t;|, "
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_DECIMAL = r"[-+]?([0-9]+{0}?[0-9]*|{0}[0-9]+)([eE][-+]?[0-9]+)?"
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})?|0")


def read_delimited(content: bytes, path: Path, request: Request) -> Sheet:
    """The cells of a text file, as numbers wherever the whole column is plainly numbers."""
    if b"\n" not in content[: 1 << 20].rstrip():
        content = content.replace(b"\r", b"\n")
    lines = list(itertools.islice(io.BytesIO(content), 2 * TOP_ROWS))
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

    data_start = sum(map(len, lines[: line_ends[start]]))
    comma = separator != "," and request.decimal != "point" and content.find(b".", data_start) < 0
    types = _column_types(top[start:], names, separator, comma, request)
    assumed = None if separator == ";" else "point"
    for schema in (types, dict.fromkeys(names, pl.String)):
        try:
            if separator == " " or f'{separator} "' in text:
                break  # polars would take the spaces for content
            cells = pl.read_csv(
                content,
                separator=separator,
                skip_lines=line_ends[start if request.no_header else start - 1],
                has_header=not request.no_header,
                new_columns=names,
                schema_overrides=list(schema.values()),
                infer_schema_length=0,
                decimal_comma=comma,
            )
            if cells.width == len(names) and not _swallowed_rows(cells):
                shown = ("comma" if comma else "point") if pl.Float64 in cells.dtypes else None
                return Sheet(cells, path, start + 1, assumed, notes, shown)
        except pl.exceptions.PolarsError:
            continue
    cells = _read_untidy(decode(content, path), path, separator, start, names)
    return Sheet(cells, path, start + 1, assumed, notes)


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
            rows = [row for row in itertools.islice(_reader(text, separator), 60) if filled(row)]
        except csv.Error:
            return False, False, False
        width = statistics.median_high([len(row) for row in rows] or [0])
        even = 4 * sum(len(row) == width for row in rows) >= 3 * len(rows)
        splits = width > 1
        named = any(len(row) > 1 and has_label(row, request) for row in rows)
        return splits and named, splits and separator != " ", splits and even

    if stated := re.match(r'"?sep=(.)"?\r?\n', text):
        return stated[1]
    # Of equally good ones the first wins: commas also stand inside numbers, and spaces in text.
    return max(_SEPARATORS, key=fit)


def _column_types(
    rows: list[list[str]], names: list[str], separator: str, comma: bool, request: Request
) -> dict[str, type[pl.DataType]]:
    """The types that the top rows suggest. If polars fails on one, all are read as text."""
    decimal = re.compile(_DECIMAL.format("," if comma else r"\."))
    as_written = set(map(fold, split_names(request.drop, names)))
    columns = itertools.zip_longest(*rows, [""] * len(names), fillvalue="")
    samples = [[cell for cell in column if cell] for column in columns]
    # With only cells such as 1.234 in sight, the mark could also group thousands.
    mark_is_clear = request.decimal == ("comma" if comma else "point") or (
        request.decimal is None
        and (
            (not comma and separator == ",")
            or any(
                decimal.fullmatch(c)
                and not _INTEGER.fullmatch(c)
                and not _MAYBE_THOUSANDS.fullmatch(c)
                for s in samples
                for c in s
            )
        )
    )

    def column_type(name: str, sample: list[str]) -> type[pl.DataType]:
        if not sample or fold(name) in as_written:
            return pl.String
        if all(map(_INTEGER.fullmatch, sample)):
            return pl.Int64
        return pl.Float64 if mark_is_clear and all(map(decimal.fullmatch, sample)) else pl.String

    return {name: column_type(name, sample) for name, sample in zip(names, samples, strict=False)}


def _swallowed_rows(cells: pl.DataFrame) -> bool:
    """Whether a cell spans lines, as it also does after a stray quote."""
    text = cells.select(pl.col(pl.String).str.contains("\n", literal=True).any())
    return text.width > 0 and any(text.row(0))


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
