"""What a report holds, before it is HTML."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from advrisk.problem import Problem
from advrisk.problem.containers import is_instance
from advrisk.report.columns import describe_columns, describe_units
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import listing
from advrisk.threats import Ball, describe_threat

MAX_ROWS, MAX_COLUMNS = 15, 24

_HEADERS = {"worst_margin_upper": "worst margin found"}

PAPER = (
    "Frank and Niles-Weed, The Adversarial Consistency of Surrogate Risks for Binary Classification"
)


@dataclass(frozen=True)
class Origin:
    """Where a result came from, when a command made it.

    Attributes:
        command: The command line.
        model: The estimator that it trained, if any.
        findings: Its answers to further questions, as sentences.
        file: The name of the data file.
        table: The `advrisk.io.Table` that was read from it.
    """

    command: str = ""
    model: Any = None
    findings: Sequence[str] = ()
    file: str = ""
    table: Any = None


@dataclass(frozen=True)
class Grid:
    """A table of text, under a title and a sentence."""

    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass
class Page:
    """The parts of a report, in order. `plots` are (caption, function that draws on given axes)."""

    kind: str
    headline: str
    finding: list[str]
    figures: list[tuple[str, str]]
    plots: Sequence[tuple[str, Callable[[Any], Any]]] = field(default_factory=list)
    tables: list[Callable[[], Grid]] = field(default_factory=list)
    method: list[str] = field(default_factory=list)
    python: str = ""


def percent(share: float) -> str:
    """Enough digits that nothing positive shows as 0%, and nothing below 1 as 100%."""
    if 0.99995 <= share < 1:
        return "over 99.99%"
    return f"{100 * share:.2g}%" if 0 < share < 1e-3 else f"{share:.2%}".replace(".00", "")


def percent_range(low: float, high: float) -> str:
    if low == high:
        return percent(low)
    if percent(low) == percent(high):
        return f"{100 * low:.6g}% to {100 * high:.6g}%"
    return f"{percent(low)} to {percent(high)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def threat_sentence(problem: Problem) -> str:
    """The threat in plain words, if it is a plain one."""
    threat = problem.threat
    if not (
        isinstance(threat, Ball)
        and isinstance(threat.eps, float)
        and threat.scale in (None, "minmax")
    ):
        return f"An attacker may move each row within this threat: {describe_threat(threat)}."
    if threat.norm == math.inf:
        size = f"{percent(threat.eps)} of its range" if threat.scale else f"{threat.eps:g}"
        words = f"An attacker may change each number in a row by up to {size}"
    else:
        words = f"An attacker may move each row by an l{threat.norm:g} distance of {threat.eps:g}"
        words += ", with each column's range counting as 1" * bool(threat.scale)
    locked = dict.fromkeys([*threat.locked, *problem.features.text])
    return words + (f", but cannot change {listing(locked, most=5)}." if locked else ".")


def columns_grid(problem: Problem, origin: Origin, moves: str = "May move") -> Grid:
    caption = " ".join([describe_units(problem), *(origin.table.notes if origin.table else ())])
    return Grid(
        "How the data were read",
        caption,
        ["Column", "Read as", moves],
        describe_columns(problem, MAX_COLUMNS),
    )


def rows_grid(title: str, caption: str, frame: Any, chosen: Array, origin: Origin) -> Grid:
    """The rows at the `chosen` positions of a polars or pandas frame."""
    if is_instance(frame, "pandas", "DataFrame"):
        frame = frame.iloc[chosen]
        frame = (
            frame
            if "row" in frame.columns
            else frame.reset_index(names="row" if frame.index.nlevels == 1 else None)
        )
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    else:
        frame = frame[chosen]
        frame = origin.table.locate(frame, ("row", "partner")) if origin.table else frame
        if "line" in frame.columns:  # one way to name a row is enough on a page
            frame = frame.drop("row", "partner", strict=False)
        rows = frame.rows()
    header = [_HEADERS.get(name, str(name).replace("_", " ")) for name in frame.columns]
    return Grid(title, caption, header, [[_cell(value) for value in row] for row in rows])


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)[:80]


def arguments(problem: Problem) -> str:
    """The threat and the weights of a problem, as the keywords of a Python call."""
    threat = re.sub(r"\b(Ball|Box)\(", r"advrisk.\1(", repr(problem.threat))
    threat = (
        threat.replace("norm=inf", "norm='inf'")
        .replace(", scale=None", "")
        .replace(", locked=()", "")
    )
    if problem.class_weight is not None:
        threat += f", class_weight={problem.class_weight!r}"
    by_row = any(np.ptp(problem.units[problem.y == code]) for code in np.unique(problem.y))
    if by_row or (problem.is_weighted and problem.class_weight is None):
        threat += ", sample_weight=weights"
    return f"threat={threat}"
