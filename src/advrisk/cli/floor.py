"""`advrisk floor`: the lowest robust error that any classifier can reach."""

from pathlib import Path

import click

from advrisk.cli.options import (
    TABLE_OUTPUT,
    DataOptions,
    Output,
    OutputPath,
    SolverOptions,
    ThreatOptions,
    data_options,
    output_options,
    solver_options,
    threat_options,
)
from advrisk.cli.output import note


@click.command()
@data_options
@threat_options
@click.option("--conflicts", type=TABLE_OUTPUT, help="Write the rows that conflict, as a table.")
@click.option("--certificate", type=OutputPath(), help="Write the proof, for `advrisk verify`.")
@output_options
@solver_options
def command(
    data: DataOptions,
    threat: ThreatOptions,
    conflicts: Path | None,
    certificate: Path | None,
    output: Output,
    solver: SolverOptions,
) -> None:
    """Find the lowest robust error that any classifier can reach on DATA.

    DATA is CSV, TSV, Parquet, xlsx, NPY, NPZ, IDX or svmlight.

    \b
    Example:
      advrisk floor cancer.csv --label diagnosis --eps 0.1 --norm inf --scale minmax
    """
    from advrisk.cli.loading import load_problem
    from advrisk.optimal import solve
    from advrisk.report.floors import first_conflict_sentence

    loaded = load_problem(data, threat)
    best = solve(loaded.problem, **solver.arguments)
    start = [first_conflict_sentence(best)] if best.upper == 0 else []
    output.show(best, loaded, text="\n".join([repr(best), *start]))
    if conflicts is not None:
        loaded.export(best.conflicts(), conflicts, ("row", "partner"))
    if certificate is not None:
        best.certificate.save(certificate, source={"read": data.reading})
        note(f"Wrote the certificate to {certificate}.")
