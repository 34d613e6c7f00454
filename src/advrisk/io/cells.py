"""Columns of text as the numbers or the words that they stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from advrisk.runtime.errors import InputError, listing
from advrisk.runtime.threads import thread_map

_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "--", ".", "\\n")
_SYMBOLS = "$€£¥%"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_LEVELS_COMPARED = 1000
_TYPOGRAPHY = dict(zip("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ", strict=True))


def _pattern(decimal: str) -> str:
    mark, grouping = map(re.escape, _MARKS[decimal])
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}(({grouping}[0-9]{{2}})*[{grouping} '][0-9]{{3}})+)"
    return rf"^[-+]?({whole}({mark}[0-9]*)?|{mark}[0-9]+)([eE][-+]?[0-9]+)?$"


def trim(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Text without stray spaces, null where it is empty, and its distinct values in order."""
    levels = column.drop_nulls().unique(maintain_order=True)
    if (levels.str.strip_chars() == levels).all() and not (levels == "").any():
        return column, levels
    column = column.str.strip_chars().replace("", None)
    return column, column.drop_nulls().unique(maintain_order=True)


@dataclass
class CellReader:
    """Reads the text columns of one file, which share a decimal mark.

    Attributes:
        where: Names the place of a row, for messages.
        levels: The distinct values of each column.
        decimal: The mark that the user stated.
        assumed: The mark to take if no cell shows which it is.
        shown: The mark of the columns that were read as numbers already.
    """

    where: Callable[[int], str]
    levels: dict[str, pl.Series]
    decimal: str | None
    assumed: str | None
    shown: str | None
    notes: list[str] = field(default_factory=list)

    def read(self, columns: list[pl.Series], lenient: set[str]) -> dict[str, pl.Series]:
        """Numbers where most cells are numbers, and else words; null for no value.

        A column in `lenient` may mix the two, and is then words.
        """
        cells = thread_map(lambda column: _Cells(column, self.levels[column.name]), columns)
        shown = {mark for column in cells if column.mostly_numbers for mark in column.shown_marks}
        shown.update([self.shown] if self.shown else [])
        file_mark = self.decimal or (shown.pop() if len(shown) == 1 else None)
        read = []
        for column in cells:
            try:
                read.append(
                    self._numbers(column, file_mark)
                    if column.mostly_numbers
                    else self.words(self._without_unit(column.text))
                )
            except InputError:
                if column.text.name not in lenient:
                    raise
                read.append(self.words(column.text))
        return {column.name: column for column in read}

    def _numbers(self, column: "_Cells", file_mark: str | None) -> pl.Series:
        name, fits = column.text.name, column.fits
        counts = {mark: int(fit.sum()) for mark, fit in fits.items()}
        if self.decimal or counts["point"] != counts["comma"]:
            mark = self.decimal or max(counts, key=counts.__getitem__)
        else:
            mark = file_mark or self._assumed_mark(column)
        if not fits[mark].all():
            row = int((~fits[mark]).arg_true()[0])
            misfit = f", which does not fit a decimal {mark}" if column.is_number[row] else ""
            raise InputError(
                f"Column {name!r} holds numbers, but {self.where(row)} has "
                f"{column.text[row][:60]!r}{misfit}. Correct the cell; or if the column holds "
                f"codes, pass --lock {name!r}."
            )
        decimal, grouping = _MARKS[mark]
        digits = column.bare.str.replace_all(f"[{re.escape(grouping)} ']", "")
        if (column.bare.str.contains(grouping, literal=True)).any():
            self.notes.append(f"Read {grouping!r} in column {name!r} as grouping thousands.")
        digits = digits.str.replace(decimal, ".", literal=True)
        whole = digits.cast(pl.Int64, strict=False)
        numbers = whole if whole.null_count() == digits.null_count() else digits.cast(pl.Float64)
        return self._with_unit(column, numbers)

    def _assumed_mark(self, column: "_Cells") -> str:
        doubtful = column.bare.str.contains("[.,]" if self.assumed is None else ",")
        if not doubtful.any():
            return "point"
        row = int(doubtful.arg_true()[0])
        raise InputError(
            f"Column {column.text.name!r} has {column.text[row]!r} at {self.where(row)}, where the "
            "mark could be a decimal or group thousands. Pass --decimal point or --decimal comma."
        )

    def _with_unit(self, column: "_Cells", numbers: pl.Series) -> pl.Series:
        name = numbers.name
        symbols = column.text.str.extract(f"([{_SYMBOLS}])").set(numbers.is_null(), None)
        used = symbols.drop_nulls().unique(maintain_order=True).to_list()
        if not used:
            return numbers
        odd = (symbols != used[0]).fill_null(used[0] == "%") & (numbers != 0)
        if odd.any():
            row = int(odd.arg_true()[0])
            raise InputError(
                f"Column {name!r} mixes units: some cells have {used[0]!r}, but {self.where(row)} "
                f"has {column.text[row]!r}. Write them all in one unit."
            )
        percent = used[0] == "%"
        self.notes.append(
            f"Read column {name!r} "
            + ("as fractions: 5% is 0.05." if percent else f"in {used[0]}.")
        )
        return numbers / 100 if percent else numbers

    def _without_unit(self, text: pl.Series) -> pl.Series:
        """Refuse measurements such as "12 kg", which as words would be locked."""
        levels = self.levels[text.name].head(_LEVELS_COMPARED)
        units = levels.str.extract(r"^[-+]?[0-9][0-9.,]* ?([^0-9 ][^0-9]{0,11})$").drop_nulls()
        if len(units) >= 5 and 2 * max(units.unique_counts()) > len(levels):
            raise InputError(
                f"Column {text.name!r} holds numbers with a unit, such as {levels[0]!r}. Remove "
                f"the unit; or if the column holds codes, pass --lock {text.name!r}."
            )
        return text

    def words(self, text: pl.Series) -> pl.Series:
        """Each word in its most common spelling. Single letters keep their case."""
        levels = self.levels[text.name]
        if len(levels) > _LEVELS_COMPARED:
            return text
        if len(set(map(_folded, levels))) in (1, len(levels)):  # as for AA, Aa and aa
            return text
        usual: dict[str, str] = {}
        for word, _ in Counter(
            dict(zip(levels, text.drop_nulls().unique_counts(), strict=True))
        ).most_common():
            usual.setdefault(_folded(word), word)
        merged = {word: usual[_folded(word)] for word in levels if usual[_folded(word)] != word}
        self.notes.append(
            f"In column {text.name!r}, read {listing(merged)} as {listing(merged.values())}."
        )
        return text.replace(merged)


def _folded(word: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", word).split()).removesuffix(".")
    return plain if len(plain) == 1 else plain.casefold()


class _Cells:
    """One column of text, and which of its cells are numbers under each decimal mark."""

    def __init__(self, column: pl.Series, levels: pl.Series) -> None:
        self.text = column
        # Most columns of words are known by their distinct values, without a pass over the rows.
        self.mostly_numbers = levels.str.contains(r"^\W*\d[\d\WeE]*$").any()
        if self.mostly_numbers:
            self.bare = _bare(column)
            self.fits = {mark: self.bare.str.contains(_pattern(mark)) for mark in _MARKS}
            self.is_number = self.fits["point"] | self.fits["comma"]
            self.mostly_numbers = 2 * int(self.is_number.sum()) >= max(1, self.bare.count())

    @property
    def shown_marks(self) -> list[str]:
        """The decimal mark, if only one fits every cell."""
        fitting = [mark for mark, fit in self.fits.items() if fit.all()]
        return fitting if len(fitting) == 1 else []


def _bare(text: pl.Series) -> pl.Series:
    """Cells without currency or percent signs, with a plain minus; null where there is no value."""
    cell = pl.first()
    bare = (
        cell.str.replace_many(_TYPOGRAPHY)
        .str.replace(f" ?[{_SYMBOLS}] ?", "")
        .str.replace(r"^\((.*)\)$", "-$1")
    )
    absent = cell.str.to_lowercase().is_in(_NO_VALUE)
    return text.to_frame().select(pl.when(~absent).then(bare)).to_series().alias(text.name)
