"""Paths as options. Outputs are checked before any work, and never overwrite an input."""

import os
from pathlib import Path
from typing import Any

import click


class InputPath(click.Path):
    """A file that the command reads."""

    def __init__(self) -> None:
        super().__init__(exists=True, dir_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return _claim(super().convert(value, param, ctx), ctx, writes=False)


class OutputPath(click.Path):
    """A file that the command writes, with one of `suffixes` if any are given."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, readable=False, writable=True, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        folder = path.resolve().parent
        if self.suffixes and not path.name.lower().endswith(self.suffixes):
            self.fail(f"{path} must end in one of {', '.join(self.suffixes)}.", param, ctx)
        if not folder.is_dir():
            self.fail(f"The folder {path.parent} does not exist.", param, ctx)
        if not os.access(folder, os.W_OK):
            self.fail(f"The folder {path.parent} is not writable.", param, ctx)
        if path.exists() and not path.is_file():
            self.fail(f"{path} is not a regular file.", param, ctx)
        return _claim(path, ctx, writes=True)


def _claim(path: Any, ctx: click.Context | None, writes: bool) -> Any:
    claimed = ctx.meta.setdefault("paths", []) if ctx else []
    for other, other_writes in claimed:
        both_exist = path.exists() and other.exists()
        same = path.samefile(other) if both_exist else path.resolve() == other.resolve()
        if same and (writes or other_writes):
            clash = "two outputs" if writes and other_writes else "both an input and an output"
            raise click.UsageError(f"{path} is {clash}. Choose another name for the output.", ctx)
    claimed.append((path, writes))
    return path


INPUT = InputPath()
TABLE_OUTPUT = OutputPath(".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
