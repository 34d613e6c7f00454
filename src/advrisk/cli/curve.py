"""`advrisk curve`: the floor over many radii."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from advrisk.cli.options import (
    SHARE,
    TABLE_OUTPUT,
    DataOptions,
    Output,
    SolverOptions,
    ThreatOptions,
    data_options,
    option_group,
    output_options,
    shape_options,
    solver_options,
)
from advrisk.cli.output import remark
from advrisk.runtime.errors import InputError


@click.command()
@data_options
@click.option(
    "--eps",
    "radii",
    metavar="RADII",
    multiple=True,
    help="A list such as 0.1,0.2,8/255, or FIRST:LAST:COUNT. With --threat, multiples of its "
    "budgets. [default: from the first conflict to where the floor stops rising]",
)
@option_group("threat", ThreatOptions, *shape_options)
@click.option("--loss", metavar="NAME", help="Also find this surrogate's optimum, as in logistic.")
@click.option("--max-error", type=SHARE, help="Also find the eps at which the floor passes this.")
@click.option("--table", type=TABLE_OUTPUT, help="Write the curve, as a table.")
@output_options
@solver_options
def command(
    data: DataOptions,
    radii: tuple[str, ...],
    threat: ThreatOptions,
    loss: str | None,
    max_error: float | None,
    table: Path | None,
    output: Output,
    solver: SolverOptions,
) -> None:
    """Trace the floor on DATA over many radii, to choose eps.

    \b
    Example:
      advrisk curve cancer.csv --label diagnosis --norm inf --scale minmax --max-error 5%
    """
    from advrisk.cli.loading import load_problem
    from advrisk.losses import as_loss
    from advrisk.optimal import solve_curve
    from advrisk.report.curves import limit_sentence
    from advrisk.report.floors import start_sentence
    from advrisk.threats import Ball

    eps = [radius for text in radii for radius in _radii(text)] or None
    surrogate = None if loss is None else as_loss(loss)
    unit = threat if threat.threat_file else dataclasses.replace(threat, eps="1")
    loaded = load_problem(data, unit, moves="may move at eps 1")
    if eps and threat.threat_file is None and isinstance(loaded.threat, Ball):
        widest = dataclasses.replace(loaded.threat, eps=max(eps))
        for warning in loaded.problem.under(widest).notes:
            remark(warning)
    curve = solve_curve(loaded.problem, eps, surrogate, **solver.arguments)

    findings = []
    extra: dict[str, Any] = {}
    if max_error is not None:
        extra = {"max_error": max_error, "largest_eps": curve.largest_eps(max_error)}
        findings.append(limit_sentence(max_error, extra["largest_eps"]))
    text = "\n".join([repr(curve), start_sentence(curve.first_conflict), *findings])
    output.show(curve, loaded, extra=extra, text=text, findings=findings)
    if table is not None:
        import polars as pl

        columns = {name: curve.to_dict()[name] for name in ("eps", "lower", "upper", "surrogate")}
        loaded.export(pl.DataFrame({name: v for name, v in columns.items() if v}), table)


def _radii(text: str) -> list[float]:
    import numpy as np

    from advrisk.optimal.curve import MAX_RADII
    from advrisk.threats.parsing import parse_amount

    if ":" not in text:
        return [parse_amount(part) for part in text.replace(",", " ").split() or [text]]
    *ends, count = text.split(":")
    if len(ends) != 2 or not count.isdecimal() or not 2 <= int(count) <= MAX_RADII:
        raise InputError(
            f"A range of eps is FIRST:LAST:COUNT, as in 0:0.3:7, with 2 to {MAX_RADII:,} radii, "
            f"not {text!r}."
        )
    first, last = map(parse_amount, ends)
    return [float(f"{radius:.15g}") for radius in np.linspace(first, last, int(count))]
