"""Locked columns: refusing those that would hide conflicts, and grouping rows by the rest."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from advrisk.problem.containers import row_name
from advrisk.problem.features import Features, TextColumn
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError

_NUMBER = re.compile(r"\s*[-+(]?[$€£]?\s?(\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£)]?\s*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\s*(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d|-?\d+ days)\b.*|\d{{4}}-\d\d-\d\dT.*",
    re.IGNORECASE,
)
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row ?names?|unnamed: \d+)|.*[a-z]I[Dd]|")
_LEVELS_EXAMINED = 1000


class HidingColumnError(InputError):
    """A column would keep rows from conflicting, and is unlikely to be meant that way."""

    def __init__(self, column: str, finding: str) -> None:
        super().__init__(column, finding)
        self.column, self.finding = column, finding

    def __str__(self) -> str:
        return (
            f"{self.finding} Drop the column, convert it to the numbers that it stands for, or "
            f"keep it locked with threat=Ball(eps, norm, locked=[{self.column!r}])."
        )


def refuse_hiding_columns(features: Features, named: Collection[str]) -> None:
    """Refuse identifiers, dates and numbers left as text, unless the threat names the column."""
    if features.columns is None:
        return
    for name, column in features.text.items():
        if name not in named and (finding := _text_finding(column, features)):
            raise HidingColumnError(
                name,
                f"Column {name!r} {finding}. Rows conflict only where text columns agree, so it "
                "would hide conflicts.",
            )
    for name, values in zip(features.names, features.values.T, strict=True):
        suspect = name not in named and _IDENTIFIER_NAME.fullmatch(name.strip())
        if suspect and not (values % 1).any() and _mostly_distinct(len(np.unique(values)), values):
            raise HidingColumnError(
                name,
                f"Column {name!r} looks like an identifier. It keeps rows apart, so it would "
                "hide conflicts.",
            )


def group_codes(columns: Iterable[Array]) -> Array | None:
    """One integer a row, equal where all `columns` are; None if there are no columns."""
    groups = None
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        if groups is not None:
            codes = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
        groups = codes
    return groups


def _text_finding(column: TextColumn, features: Features) -> str | None:
    levels = column.levels[:_LEVELS_EXAMINED].tolist()
    if not column.categorical:
        counts = np.bincount(column.codes)[:_LEVELS_EXAMINED]
        if 2 * counts[[bool(_DATE.fullmatch(level)) for level in levels]].sum() > counts.sum():
            return f"holds dates or times, such as {levels[0]!r}"
        numbers = np.array([bool(_NUMBER.fullmatch(level)) for level in levels])
        if 2 * counts[numbers].sum() >= counts.sum() or 2 * numbers.sum() > len(levels):
            for level, word in enumerate(column.levels.tolist()):
                if not _NUMBER.fullmatch(word):
                    where = row_name(features.index, int((column.codes == level).argmax()))
                    return f"holds numbers as text, with {word!r} at {where}"
            return f"holds numbers as text, such as {levels[0]!r}"
    if _mostly_distinct(len(column.levels), column.codes):
        return (
            f"looks like an identifier: it has {len(column.levels):,} distinct values in "
            f"{len(column.codes):,} rows"
        )
    return None


def _mostly_distinct(distinct: int, rows: Array) -> bool:
    return distinct == len(rows) >= 4 or distinct >= max(12, len(rows) / 2)
