"""The `advrisk` command: one module a subcommand, loaded only when it runs."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from advrisk import __version__
from advrisk.cli.errors import exit_codes
from advrisk.runtime.errors import unknown_name

COMMANDS = {
    "floor": "Find the lowest robust error that any classifier can reach.",
    "curve": "Trace the floor over many radii, to choose eps.",
    "verify": "Check a floor's certificate against the data.",
    "check-loss": "Decide whether a loss is adversarially consistent.",
    "train": "Train a robust classifier and save it.",
    "audit": "Bound a model's robust error and compare it with the floor.",
    "example": "Write a bundled data set to a file, to try the commands on.",
}


class _Commands(click.Group):
    def __call__(self, *args: Any, **options: Any) -> Any:
        # Importing numba and polars makes many objects that live to the end. Scanning them for
        # garbage, then and again at exit, would take a third of a small job's time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(str(unknown_name("command", cmd_name, COMMANDS)))
        command: click.Command = import_module(f"advrisk.cli.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # for reports, which show how to run them again
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be outside its encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        with exit_codes():
            return super().invoke(ctx)


@click.group(
    "advrisk",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="advrisk")
def main() -> None:
    """The lowest robust error that any classifier can reach on your data, with proofs.

    \b
    Try it:
      advrisk example cancer.csv
      advrisk floor cancer.csv --label diagnosis --eps 0.1 --norm inf --scale minmax

    Exit codes: 0 done, 1 a gate or a verification failed, 2 bad input, 130 interrupted.
    """
