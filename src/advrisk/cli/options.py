"""The options that commands share. Each group arrives as one argument of the command."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from advrisk.cli.output import Output
from advrisk.cli.paths import INPUT, TABLE_OUTPUT, OutputPath

__all__ = [
    "INPUT",
    "SHARE",
    "TABLE_OUTPUT",
    "DataOptions",
    "Output",
    "OutputPath",
    "SolverOptions",
    "ThreatOptions",
    "data_options",
    "output_options",
    "solver_options",
    "threat_options",
]

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass(frozen=True)
class DataOptions:
    """The data file, and the arguments of `advrisk.io.read_table` that say how to read it."""

    path: Path
    label: str | None = None
    labels: Path | None = None
    features: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    weight: str | None = None
    missing: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    no_header: bool = False
    class_weight: str | None = None

    @property
    def reading(self) -> dict[str, Any]:
        """The options that were given and say how to read the file, as JSON values."""
        given = {name: value for name, value in dataclasses.asdict(self).items() if value}
        return {n: v for n, v in given.items() if n not in ("path", "labels", "class_weight")}


@dataclass(frozen=True)
class ThreatOptions:
    """The threat, as options or as a file."""

    eps: str | None = None
    norm: str | None = None
    scale: str | None = None
    lock: tuple[str, ...] = ()
    threat_file: Path | None = None


@dataclass(frozen=True)
class SolverOptions:
    """What the search and the solver may use."""

    memory_limit: str | None = None
    time_limit: float | None = None
    device: str | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        """The options that were given, as keywords."""
        return {n: value for n, value in dataclasses.asdict(self).items() if value is not None}


def share(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = -1.0
    if not 0 <= value <= 1:
        raise click.BadParameter(f"give a share such as 0.1 or 10%, not {text!r}.")
    return value


SHARE = click.types.FuncParamType(share)


def option_group(name: str, group: Any, *options: Decorator) -> Decorator:
    """Add `options` to a command, which receives them as the dataclass `group` under `name`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def gathered(**values: Any) -> Any:
            mine = {
                f.name: values.pop(f.name) for f in dataclasses.fields(group) if f.name in values
            }
            return function(**values, **{name: group(**mine)})

        command: Callable[..., Any] = gathered
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _names(flag: str, metavar: str, text: str) -> Decorator:
    return click.option(flag, metavar=metavar, multiple=True, help=text)


reading_options = (
    click.argument("path", metavar="DATA", type=INPUT),
    click.option(
        "--label",
        metavar="COLUMN",
        help="The column of labels, or their array in an NPZ. [default: the one named label, y, "
        "target or class]",
    ),
    click.option("--labels", type=INPUT, help="The file of labels, for NPY or IDX data."),
    click.option("--features", metavar="ARRAY", help="The array of features in an NPZ."),
    _names("--drop", "COLUMNS", "Leave out these columns. Repeat it, or separate with commas."),
    _names("--keep", "COLUMNS", "Use these as features, though they look like row numbers."),
    _names("--classes", "LABELS", "Use only the rows of these classes, as in 0,6."),
    click.option("--weight", metavar="COLUMN", help="The column of row weights."),
    click.option(
        "--missing",
        type=click.Choice(["error", "drop", "median"]),
        help="For empty cells: stop, leave out their rows, or fill them. [default: error]",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where the file does not show it.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--no-header", is_flag=True, help="The table has no header: columns are 1, 2, ..."
    ),
)

data_options = option_group(
    "data",
    DataOptions,
    *reading_options,
    click.option(
        "--class-weight", metavar="WEIGHTS", help="'balanced', or by class as in fraud=10,ok=1."
    ),
)

shape_options = (
    click.option("--norm", metavar="P", help="inf, 2, 1 or any p >= 1. There is no default."),
    click.option(
        "--scale",
        metavar="UNIT",
        help="The unit of eps: 'minmax' for each column's range, or a number such as 255. "
        "[default: the data's own units]",
    ),
    _names("--lock", "COLUMNS", "Columns that an attacker cannot change. Text is always locked."),
    click.option(
        "--threat",
        "threat_file",
        type=INPUT,
        help="A TOML file of budgets, directions and locks by column, instead of --eps.",
    ),
)

threat_options = option_group(
    "threat",
    ThreatOptions,
    click.option("--eps", metavar="RADIUS", help="How far a row may move, as in 0.03 or 8/255."),
    *shape_options,
)

solver_options = option_group(
    "solver",
    SolverOptions,
    click.option("--memory-limit", metavar="SIZE", help="The most memory to use, as in 4GiB."),
    click.option(
        "--time-limit",
        metavar="SECONDS",
        type=click.FloatRange(0),
        help="With many classes, how long to spend on closing the bounds.",
    ),
    click.option("--device", metavar="NAME", help="Search on a PyTorch device, such as cuda."),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

output_options = option_group(
    "output",
    Output,
    json_option,
    click.option(
        "--report", type=OutputPath(".html", ".htm"), help="Write an offline HTML report."
    ),
)
