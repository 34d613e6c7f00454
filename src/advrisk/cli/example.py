"""`advrisk example`: real data to try the commands on, with no download."""

from pathlib import Path

import click

from advrisk.cli.options import TABLE_OUTPUT
from advrisk.cli.output import note

# The loader in scikit-learn, the name for the label, and whose data it is.
TABLES = {
    "cancer": (
        "breast_cancer",
        "diagnosis",
        "Breast Cancer Wisconsin; Wolberg, Street, Mangasarian",
    ),
    "iris": ("iris", "species", "Iris; Fisher"),
    "wine": ("wine", "cultivar", "Wine; Forina et al."),
    "digits": ("digits", "digit", "Handwritten Digits; Alpaydin, Kaynak"),
}


@click.command()
@click.argument("path", metavar="FILE", type=TABLE_OUTPUT)
@click.option("--force", is_flag=True, help="Overwrite FILE if it exists.")
def command(path: Path, force: bool) -> None:
    """Write one of scikit-learn's bundled tables to FILE.

    The name picks the table: cancer, iris, wine or digits. The ending picks the format: .csv,
    .tsv, .parquet or .xlsx.
    """
    from advrisk.runtime.errors import InputError, unknown_name

    name = path.name.partition(".")[0].lower()
    if name not in TABLES:
        raise unknown_name("example", name, TABLES)
    if path.exists() and not force:
        raise InputError(f"{path} exists already. Pass --force to overwrite it.")

    import polars as pl
    from sklearn import datasets

    from advrisk.io import write_table

    loader, label, credit = TABLES[name]
    bunch = getattr(datasets, f"load_{loader}")()
    names = [str(n).removesuffix(" (cm)").replace(" ", "_") for n in bunch.feature_names]
    frame = pl.DataFrame(bunch.data, schema=names, orient="row")
    if name == "digits":
        frame = frame.cast(pl.Int64)
    write_table(frame.with_columns(pl.Series(label, bunch.target_names[bunch.target])), path)
    note(f"Wrote {len(frame):,} rows to {path} ({credit}). The label is {label!r}.")
