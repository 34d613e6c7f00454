"""Finding the table in a grid of cells: below any title, and under its header."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from advrisk.io.names import LABEL_NAMES, fold
from advrisk.io.table import Request
from advrisk.runtime.errors import InputError, listing

TOP_ROWS = 200
"""The header must be among this many rows."""

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells under a header. Those not yet known to be numbers are text.

    Attributes:
        first_line: The number that a spreadsheet shows for the first row; None for Parquet.
        assumed_mark: The decimal mark to take when no cell shows it; None if that is a guess.
        shown_mark: The decimal mark of the columns that are numbers already.
    """

    cells: pl.DataFrame
    path: Path
    first_line: int | None
    assumed_mark: str | None
    notes: tuple[str, ...] = ()
    shown_mark: str | None = None


def filled(row: Sequence[str]) -> int:
    """How many cells of a row are not blank."""
    return sum(1 for cell in row if cell.strip())


def has_label(row: Sequence[str], request: Request) -> bool:
    """Whether a row holds the name of the label column."""
    wanted = LABEL_NAMES if request.label is None else (fold(request.label),)
    whole = fold(" ".join(row))  # most rows are ruled out without a look at each cell
    return any(name in whole for name in wanted) and any(fold(cell) in wanted for cell in row)


def find_header(
    top: Sequence[Sequence[str]], path: Path, request: Request
) -> tuple[int, list[str], tuple[str, ...]]:
    """From the top rows of a grid: (rows before the data, column names, notes)."""
    counts = [filled(row) for row in top]
    if not any(counts):
        raise InputError(f"{path} is empty.")
    usual = statistics.median_high(count for count in counts if count)
    wide = [at for at, count in enumerate(counts) if 2 * count > usual]
    if request.no_header:
        at = next(at for at, count in enumerate(counts) if count > 1 or usual == 1)
        names = [str(number + 1) for number in range(len(top[at]))]
    else:
        named = [at for at in wide if has_label(top[at], request)]
        # Without the label in sight, the choice only decides which names the error offers.
        at = max(named, key=counts.__getitem__) if named else _fullest(counts, usual)
        if not named and all(_NUMBER.fullmatch(cell.strip()) for cell in top[at][:-1] or "?"):
            raise InputError(
                f"{path} has no header: line {at + 1} holds numbers. Add column names, or pass "
                f"--no-header and give the label by number, as in --label {len(top[at])}."
            )
        names = [" ".join(cell.split()) or f"Unnamed: {n}" for n, cell in enumerate(top[at])]
        if any(_is_data(row, counts[at]) for row in top[:at]) and usual > 2:
            raise InputError(
                f"{path} has rows of numbers above its header on line {at + 1}. Remove them, or "
                "move the header to the top."
            )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {listing(repeated)}.")
    notes = (f"Skipped what stands above line {at + 1}.",) if any(counts[:at]) else ()
    return at + (not request.no_header), names, notes


def _fullest(counts: list[int], usual: int) -> int:
    at = next(at for at, count in enumerate(counts) if count >= usual)
    unnamed_index = at > 0 and counts[at - 1] == usual - 1 > 1
    return at - unnamed_index


def _is_data(row: Sequence[str], width: int) -> bool:
    return filled(row) >= width and 2 * sum(bool(_NUMBER.fullmatch(c.strip())) for c in row) > width
