"""What a command prints: the result on standard output, and notes on standard error."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from advrisk.cli.loading import Loaded

# Users' text may hold escape sequences, which a terminal would obey.
_CONTROL = {c: f"\\x{c:02x}" for c in (*range(10), *range(11, 32), *range(127, 160))}


def note(text: str) -> None:
    """Print to standard error, so that standard output holds the result alone."""
    click.echo(text.translate(_CONTROL), err=True)


def remark(warning: str) -> None:
    """Print a warning of the library, in the terms of the command."""
    note(f"Note: {warning.replace('divide X by 255', 'pass --scale 255')}")


@dataclass(frozen=True)
class Output:
    """The options `--json` and `--report`."""

    as_json: bool = False
    report: Path | None = None

    def show(
        self,
        result: Any,
        loaded: "Loaded | None" = None,
        *,
        extra: Mapping[str, Any] | None = None,
        text: str | None = None,
        model: Any = None,
        findings: Sequence[str] = (),
    ) -> None:
        """Print `result`, or `text` in its place, and write its report.

        `extra` adds keys to the JSON, and `findings` sentences to the report. `model` is the
        estimator that the command trained.
        """
        if self.as_json:
            click.echo(json.dumps(_finite({**result.to_dict(), **(extra or {})})))
        else:
            click.echo((repr(result) if text is None else text).translate(_CONTROL))
        if self.report is not None:
            from advrisk.report import Origin, save_report

            command = shlex.join(["advrisk", *click.get_current_context().meta["arguments"]])
            origin = Origin(
                command, model, findings, *((loaded.path.name, loaded.table) if loaded else ())
            )
            save_report(result, self.report, origin)
            note(f"Wrote the report to {self.report}.")


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
