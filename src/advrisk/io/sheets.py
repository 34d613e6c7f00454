"""Tables whose cells have types: workbooks and Parquet."""

from pathlib import Path
from typing import Any

import polars as pl

from advrisk.io.layout import TOP_ROWS, Sheet, filled, find_header, has_label
from advrisk.io.names import find_name
from advrisk.io.table import Request
from advrisk.runtime.errors import InputError, listing


def read_parquet(source: Path | bytes, path: Path) -> Sheet:
    """A Parquet file, without the index that pandas may have stored in it."""
    try:
        cells = pl.read_parquet(source, glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is damaged, or is not a Parquet file: {cause}.") from error
    index = [name for name in cells.columns if name.startswith("__index_level_")]
    # In text files true and false are words, and one table must give one floor.
    cells = cells.drop(index).cast({pl.Boolean: pl.String})
    return Sheet(cells, path, None, "point", ("Left out the pandas index.",) if index else ())


def read_workbook(content: bytes, path: Path, request: Request) -> Sheet:
    """The sheet that was named, or else the only one that holds the label."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        name = _choose_sheet(book, path, request)
        words = _grid(book, name, dtypes="string")
        start, names, notes = find_header(_top(words), path, request)
        numbers = _grid(book, name, dtypes="float")[start:]
        columns = list(map(_exact_cells, words[start:], numbers))
        if any(c.dtype == pl.String and c.str.contains(r"\d,\d").any() for c in columns):
            # Where numbers were typed as text, 1.234 in a text cell may mean 1234.
            typed = _grid(book, name, skip_rows=start, schema_sample_rows=None)
            for at, (text, dtype) in enumerate(zip(words[start:], typed.dtypes, strict=True)):
                if dtype == pl.String and columns[at].dtype != pl.String:
                    columns[at] = text
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is damaged, locked or not a workbook: {cause}.") from error
    cells = pl.DataFrame(dict(zip(names, columns, strict=True)))
    chosen = (f"Read the sheet {name!r}.",) if len(book.sheet_names) > 1 else ()
    return Sheet(cells, path, start + 1, "point", (*chosen, *notes))


def _grid(book: Any, name: str, skip_rows: int = 0, **options: Any) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=skip_rows, **options)
    grid: pl.DataFrame = sheet.to_polars()
    return grid


def _top(words: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in words.head(TOP_ROWS).rows()]


def _choose_sheet(book: Any, path: Path, request: Request) -> str:
    names: list[str] = book.sheet_names
    if request.sheet is not None:
        return find_name(request.sheet, names, "sheet")
    if len(names) == 1:
        return names[0]
    tops = {name: _top(_grid(book, name, dtypes="string", n_rows=TOP_ROWS)) for name in names}
    tables = [name for name, top in tops.items() if any(filled(row) > 1 for row in top)]
    labelled = [n for n in tables if any(filled(r) > 1 and has_label(r, request) for r in tops[n])]
    if len(labelled or tables) != 1:
        raise InputError(f"Say which sheet of {path} to read with --sheet: {listing(names, 20)}.")
    return (labelled or tables)[0]


def _exact_cells(words: pl.Series, numbers: pl.Series) -> pl.Series:
    """Numbers if every cell is one, and else text, which fastexcel rounds to nine decimals."""
    parsed = words.cast(pl.Float64, strict=False)
    if parsed.null_count() == words.null_count() == numbers.null_count():
        whole = words.cast(pl.Int64, strict=False)
        return whole if whole.equals(numbers) else numbers
    rounded = parsed != numbers
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), words)
