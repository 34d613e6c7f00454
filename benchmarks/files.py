"""Reading files, beside a bare polars read, and every command as a whole process.

python -m benchmarks.files [reading] [small] [large]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from advrisk.io import read_table
from benchmarks.harness import best_time, print_header, print_row


def table(n_rows, n_columns=10, seed=0):
    """Two overlapping Gaussian classes, to four decimals."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n_rows)
    X = (random.standard_normal((n_rows, n_columns)) + 0.6 * y[:, None]).round(4)
    return pl.DataFrame(X, [f"x{at}" for at in range(n_columns)]).with_columns(label=y)


def reading_cases(folder):
    """(name, path, the polars call that is told the layout)."""
    for n_rows in (1_000, 10_000_000, 1_000_000):
        frame = table(n_rows, 10 if n_rows < 10_000_000 else 4)
        frame.write_csv(folder / "plain.csv")
        yield f"CSV, {n_rows:,} x {frame.width}", folder / "plain.csv", pl.read_csv

    mixed = frame.with_columns(
        pl.col("x0", "x1").mul(100).cast(pl.Int64),
        x2=pl.format("region {}", pl.col("x2").round().cast(pl.Int64)),
        label=pl.col("label").replace_strict({0: "benign", 1: "fraud"}),
    )
    mixed.write_csv(folder / "mixed.csv")
    yield "the same with a text column and text labels", folder / "mixed.csv", pl.read_csv

    european = {"separator": ";", "decimal_comma": True}
    text = frame.write_csv(line_terminator="\r\n", **european)
    (folder / "european.csv").write_bytes(f"\ufeffClaims\r\n\r\n{text}".encode())
    bare = partial(pl.read_csv, skip_lines=2, **european)
    yield "semicolons, decimal commas and a title", folder / "european.csv", bare

    text = frame.with_columns(pl.col("x0").cast(pl.Int64)).write_csv()
    (folder / "late.csv").write_text(text + ",".join(["1.5"] * 10) + ",1\n")
    bare = partial(pl.read_csv, schema_overrides={"x0": pl.Float64})
    yield "whole numbers with a 1.5 in the last row", folder / "late.csv", bare

    frame.write_parquet(folder / "plain.parquet")
    yield "Parquet, 1,000,000 x 11", folder / "plain.parquet", pl.read_parquet
    frame.head(50_000).write_excel(folder / "plain.xlsx")
    yield "xlsx, 50,000 x 11", folder / "plain.xlsx", pl.read_excel


def reading(folder):
    print_header("File", "polars (s)", "read_table (s)", "Ratio")
    for name, path, bare in reading_cases(folder):
        assert read_table(path).X.equals(bare(path).drop("label"))
        # In turns, so that a slow moment of the machine falls on both.
        readers = partial(bare, path), partial(read_table, path)
        turns = [[best_time(read, 2, budget=0.5)[0] for read in readers] for _ in range(4)]
        theirs, ours = np.min(turns, axis=0).tolist()
        print_row(name, theirs, ours, ours / theirs)


def commands(folder, n_rows):
    """Each command's best time, with compiled kernels in the cache."""
    table(n_rows).write_csv(folder / "data.csv")
    shape = "data.csv --norm inf"
    threat = f"{shape} --eps 0.3"
    lines = [
        f"floor {threat}",
        f"floor {threat} --conflicts rows.csv --certificate proof.npz",
        f"floor {threat} --report floor.html",
        "verify proof.npz data.csv",
        f"curve {shape}",
        f"train {shape} --eps 0.1 --output model.npz",  # at 0.3 the best model is nearly constant
        "audit model.npz data.csv",
        "audit model.npz data.csv --report audit.html",
    ]
    if n_rows <= 1000:
        lines = ["--help", "example iris.csv --force", "check-loss hinge", *lines]
    # An installed package has its bytecode on disk.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    print_header(f"`advrisk ...` on {n_rows:,} x 10", "Whole process (s)")
    for line in lines:
        command = [sys.executable, "-m", "advrisk", *line.split()]
        run = partial(subprocess.run, command, cwd=folder, env=environment, capture_output=True)
        seconds, done = best_time(run, repeats=3, budget=3)
        if b"compiling" in done.stderr:
            seconds, done = best_time(run, repeats=3, budget=3)
        assert done.returncode == 0, done.stderr.decode()
        print_row(f"`{line}`", seconds)


def main():
    parts = {
        "reading": reading,
        "small": partial(commands, n_rows=1_000),
        "large": partial(commands, n_rows=50_000),
    }
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
