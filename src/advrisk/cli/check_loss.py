"""`advrisk check-loss`: whether a loss is adversarially consistent."""

import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from advrisk.cli.errors import GateFailed
from advrisk.cli.options import Output, output_options
from advrisk.runtime.errors import InputError, unknown_name


@click.command()
@click.argument("name", required=False)
@click.option(
    "--knots", metavar="'T,V T,V ...'", help="A piecewise-linear loss: margin,value pairs."
)
@click.option(
    "--left-slope", metavar="NUMBER", help="Its slope before the first knot. [default: 0]"
)
@click.option(
    "--function",
    metavar="FILE.py:NAME",
    help="Run your own Python file, or import a module, and check this function of it.",
)
@click.option("--convex", is_flag=True, help="Declare that function convex.")
@click.option("--cap", type=float, help="Check min(loss, CAP) instead.")
@click.option("--require-consistent", is_flag=True, help="Exit with 1 on any other verdict.")
@output_options
def command(
    name: str | None,
    knots: str | None,
    left_slope: str | None,
    function: str | None,
    convex: bool,
    cap: float | None,
    require_consistent: bool,
    output: Output,
) -> None:
    """Decide whether a loss is adversarially consistent (Theorem 3).

    NAME is logistic, hinge, squared-hinge, modified-huber, exponential, savage, sigmoid,
    symmetric-ramp, rho-margin[:RHO], shifted-sigmoid[:TAU], shifted-ramp[:BETA] or
    capped-hinge[:CAP].

    \b
    Examples:
      advrisk check-loss shifted-sigmoid:0.2
      advrisk check-loss logistic --cap 1
      advrisk check-loss --knots "0,1 1,0" --left-slope -2
    """
    from advrisk import losses

    if sum(given is not None for given in (name, knots, function)) != 1:
        raise InputError(
            f"Give one loss: a name ({', '.join(losses.NAMED_LOSSES)}), --knots or --function."
        )
    if left_slope is not None and knots is None:
        raise InputError("--left-slope describes a loss given by --knots.")
    if convex and function is None:
        raise InputError("--convex describes a loss given by --function.")

    loss: Any = name
    if knots is not None:
        pairs = [pair.split(",") for pair in knots.split()]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(f"--knots takes margin,value pairs such as '0,1 1,0', not {knots!r}.")
        loss = losses.PiecewiseLinear(pairs, left_slope or 0)
    elif function is not None:
        loss = _load(function)
        loss = losses.Custom(loss, is_convex=True) if convex else loss
    check = losses.check_loss(loss if cap is None else losses.Capped(loss, cap))
    output.show(check)
    if require_consistent and check.verdict != "consistent":
        raise GateFailed(f"the verdict on {check.loss} is {check.verdict}.")


def _load(reference: str) -> Any:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"--function takes FILE.py:NAME or MODULE:NAME, not {reference!r}.")
    is_file = source.endswith(".py")
    sys.path.append(str(Path(source).parent) if is_file else "")
    try:
        names = runpy.run_path(source) if is_file else vars(import_module(source))
    except Exception as error:
        raise InputError(f"Loading {source} failed: {type(error).__name__}: {error}") from error
    if not callable(names.get(name)):
        functions = [key for key, value in names.items() if callable(value)]
        raise unknown_name(f"function in {source} named", name, functions)
    return names[name]
