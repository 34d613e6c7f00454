"""From a command's options to a checked problem, saying how the file was read."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advrisk.cli.options import DataOptions, ThreatOptions
from advrisk.cli.output import note
from advrisk.io import Table, read_table, read_threat, write_table
from advrisk.io.names import find_columns
from advrisk.problem import Problem, make_problem
from advrisk.problem.locks import HidingColumnError
from advrisk.report.columns import describe_columns, describe_units
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats import Ball, Box, Threat

MAX_COLUMNS_SHOWN = 16


@dataclass(frozen=True, eq=False)
class Loaded:
    """A file under a threat: the checked `problem`, and the arguments that made it."""

    path: Path
    table: Table
    class_weight: Any
    problem: Problem

    @property
    def X(self) -> Any:
        return self.table.X

    @property
    def y(self) -> Array:
        return self.table.y

    @property
    def sample_weight(self) -> Array | None:
        return self.table.sample_weight

    @property
    def threat(self) -> Threat:
        return self.problem.threat

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that go with `X` and `y` in a public function."""
        weights = {"sample_weight": self.sample_weight, "class_weight": self.class_weight}
        return {"threat": self.threat, **weights}

    def export(self, rows: Any, path: Path, pointers: tuple[str, ...] = ("row",)) -> None:
        """Write a table about rows, with each one's place in the data file."""
        write_table(self.table.locate(rows, pointers), path)
        note(f"Wrote {len(rows):,} rows to {path}.")


def load_problem(
    data: DataOptions,
    threat: ThreatOptions,
    *,
    classes: Array | None = None,
    default_threat: Threat | None = None,
    moves: str = "may move",
) -> Loaded:
    """Read the data and the threat. `classes` and `default_threat` are those of a model."""
    stated = _stated_threat(threat, default_threat)
    class_weight = _class_weight(data.class_weight)
    locks = (*threat.lock, *locked_columns(stated))
    table = read_table(data.path, labels=data.labels, lock=locks, **data.reading)
    if threat.lock:
        stated = _with_locks(stated, find_columns(threat.lock, table.columns))
    try:
        problem = make_problem(
            table.X,
            table.y,
            threat=stated,
            sample_weight=table.sample_weight,
            class_weight=class_weight,
            classes=classes,
        )
    except HidingColumnError as error:
        raise InputError(
            f"{error.finding} Leave it out with --drop {error.column!r}, or keep it fixed with "
            f"--lock {error.column!r}."
        ) from error
    note(_summary(data.path, table, problem, moves))
    return Loaded(data.path, table, class_weight, problem)


def locked_columns(threat: Threat) -> list[str]:
    """The columns that any shape of the threat locks."""
    shapes = [threat] if isinstance(threat, Ball | Box) else threat.values()
    return [column for shape in shapes for column in shape.locked]


def _stated_threat(options: ThreatOptions, default: Threat | None) -> Threat:
    given = [f"--{n}" for n in ("eps", "norm", "scale") if getattr(options, n) is not None]
    if options.threat_file is not None:
        if given:
            raise InputError(f"--threat states the whole threat, so leave out {given[0]}.")
        return read_threat(options.threat_file)
    if default is not None and not given:
        return default
    if options.eps is None:
        raise InputError(
            "Give --eps and --norm, or --threat FILE. `advrisk curve` helps to choose eps."
        )
    if options.norm is None:
        raise InputError("Give --norm: inf, 2, 1 or any p >= 1. There is no default.")
    try:
        unit = Ball(0, 2, scale=options.scale and options.scale.lower()).scale
    except InputError:
        unit = 0.0
    if unit == 0:
        raise InputError(f"--scale must be 'minmax' or a positive number, not {options.scale!r}.")
    return Ball(options.eps, options.norm, scale=unit)


def _with_locks(threat: Threat, columns: list[str]) -> Threat:
    def locked(shape: Ball | Box) -> Ball | Box:
        return dataclasses.replace(shape, locked=tuple(dict.fromkeys([*shape.locked, *columns])))

    if isinstance(threat, Ball | Box):
        return locked(threat)
    return {label: locked(shape) for label, shape in threat.items()}


def _class_weight(text: str | None) -> Any:
    if text is None or text == "balanced":
        return text
    pairs = [item.rpartition("=") for item in text.split(",")]
    if not all(label for label, _, _ in pairs):
        raise InputError(f"--class-weight must be 'balanced' or like fraud=10,ok=1, not {text!r}.")
    return {label.strip(): weight for label, _, weight in pairs}


def _summary(path: Path, table: Table, problem: Problem, moves: str) -> str:
    counts = [
        f"{label} ({(problem.y == code).sum():,})"
        for code, label in enumerate(problem.classes[:12])
    ]
    more = f" and {len(problem.classes) - 12} more" if len(problem.classes) > 12 else ""
    lines = [
        f"Read {problem.n_rows:,} rows from {path}. Classes in {table.label!r}: "
        f"{', '.join(counts)}{more}.",
        *table.notes,
        describe_units(problem),
    ]
    columns = [("column", "read as", moves), *describe_columns(problem, MAX_COLUMNS_SHOWN)]
    widths = [max(len(row[at]) for row in columns) for at in range(2)]
    lines += [f"  {a:{widths[0]}}  {b:{widths[1]}}  {c}".rstrip() for a, b, c in columns]
    return "\n".join(lines) + "\n"
