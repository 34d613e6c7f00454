"""Tables of results as CSV, TSV, Parquet or xlsx. Users' text never becomes a formula."""

import gzip
from pathlib import Path
from typing import Any

from advrisk.problem.containers import is_instance
from advrisk.runtime.errors import InputError, LimitError
from advrisk.runtime.storage import PathLike, atomic_path

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 1_048_575, 16_384

# A spreadsheet evaluates a cell that starts so. A number such as -1 is harmless.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"


def write_table(frame: Any, path: PathLike) -> None:
    """Write a polars or pandas frame atomically, in the format that the name ends with.

    In CSV and TSV, text that a spreadsheet would evaluate gets a leading apostrophe.
    """
    import polars as pl

    if is_instance(frame, "pandas", "DataFrame"):
        frame = frame if frame.index.name is None else frame.reset_index()
        frame = pl.DataFrame({str(name): _polars(series) for name, series in frame.items()})
    name = Path(path).name.lower()
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if name.endswith(".parquet"):
            frame.write_parquet(file)
        elif name.endswith(".xlsx"):
            _write_workbook(frame, file)
        elif name.endswith((".csv", ".tsv")):
            _defused(frame).write_csv(file, separator="," if name.endswith(".csv") else "\t")
        elif name.endswith((".csv.gz", ".tsv.gz")):
            text = _defused(frame).write_csv(separator="," if name.endswith(".csv.gz") else "\t")
            file.write(gzip.compress(text.encode(), compresslevel=3))
        else:
            raise InputError(f"Cannot write {path}: end its name in .csv, .tsv, .parquet or .xlsx.")


def _polars(series: Any) -> Any:
    """A pandas column's values, without needing pyarrow."""
    if series.dtype.kind in "biuf" and not series.hasnans:
        return series.to_numpy()
    return series.astype(object).where(series.notna(), None).tolist()


def _defused(frame: Any) -> Any:
    import polars as pl

    def defused(text: Any) -> Any:
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return ("'" + text).zip_with(risky.fill_null(False), text)

    words = (pl.String, pl.Categorical, pl.Enum)
    columns = [defused(c.cast(pl.String)) if c.dtype in words else c for c in frame]
    return pl.DataFrame(dict(zip(defused(pl.Series(frame.columns)), columns, strict=True)))


def _write_workbook(frame: Any, file: Any) -> None:
    import polars as pl
    import xlsxwriter

    if frame.height > MAX_SHEET_ROWS or frame.width > MAX_SHEET_COLUMNS:
        raise LimitError(
            f"A sheet holds {MAX_SHEET_ROWS:,} rows and {MAX_SHEET_COLUMNS:,} columns, and this "
            f"table has {frame.height:,} and {frame.width:,}. Write CSV or Parquet."
        )
    with xlsxwriter.Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, frame.height, frame.width - 1)
        for at, name in enumerate(frame.columns):
            sheet.set_column(at, at, min(40, max(10, len(name) + 4)))
            sheet.write_string(0, at, name, bold)
        # `write` would turn text such as "{=1+1}" into a formula, whatever the options say.
        typed = {pl.Boolean: sheet.write_boolean}
        writers = [
            sheet.write_number if t.is_numeric() else typed.get(t, sheet.write_string)
            for t in frame.dtypes
        ]
        plain = pl.DataFrame(
            [
                c if c.dtype.is_numeric() or c.dtype == pl.Boolean else c.cast(pl.String)
                for c in frame
            ]
        )
        for line, row in enumerate(plain.iter_rows(), 1):
            for at, value in enumerate(row):
                if value is not None:
                    writers[at](line, at, value)
