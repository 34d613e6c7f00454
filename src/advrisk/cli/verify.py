"""`advrisk verify`: check a floor from its certificate and the raw data alone."""

import json
from pathlib import Path
from typing import Any

import click

from advrisk.cli.options import (
    INPUT,
    DataOptions,
    Output,
    json_option,
    option_group,
    reading_options,
)
from advrisk.cli.output import note
from advrisk.runtime.errors import VerificationError


@click.command()
@click.argument("proof", metavar="CERTIFICATE", type=INPUT)
@option_group("data", DataOptions, *reading_options)
@json_option
def command(proof: Path, data: DataOptions, as_json: bool) -> None:
    """Check that CERTIFICATE proves its floor on DATA. Exits with 1 if it does not.

    The certificate holds the threat, and the options with which `advrisk floor` read the file.
    Options given here replace those; --labels is always needed again.

    \b
    Example:
      advrisk verify proof.npz cancer.csv
    """
    from advrisk.certificate import Certificate
    from advrisk.cli.loading import locked_columns
    from advrisk.io import read_table
    from advrisk.runtime.storage import DamagedFileError

    try:
        certificate = Certificate.load(proof)
        reading = _stored_options(certificate.source, proof) | data.reading
        locks = locked_columns(certificate.threat)
        table = read_table(data.path, labels=data.labels, lock=locks, **reading)
        note("\n".join([f"Read {len(table.y):,} rows from {data.path}.", *table.notes]))
        certificate.verify(table.X, table.y, sample_weight=table.sample_weight)
    except (DamagedFileError, VerificationError) as error:
        if as_json:
            click.echo(json.dumps({"verified": False, "error": str(error)}))
        raise VerificationError(str(error)) from error
    extra = {"verified": True, "source": reading}
    Output(as_json).show(certificate, extra=extra, text=f"Verified. {certificate!r}")


def _stored_options(source: Any, proof: Path) -> dict[str, Any]:
    """The reading options in a certificate, which may also hold other things."""
    from advrisk.runtime.storage import DamagedFileError

    stored = source.get("read", {})
    lists, words = ("drop", "keep", "classes"), "label features weight missing decimal sheet"
    kinds = dict.fromkeys(lists, list) | dict.fromkeys(words.split(), str) | {"no_header": bool}
    if not isinstance(stored, dict) or not all(
        type(value) is kinds.get(name)
        and (not isinstance(value, list) or {*map(type, value)} <= {str})
        for name, value in stored.items()
    ):
        raise DamagedFileError(f"{proof} is a damaged certificate: its reading options are wrong.")
    return stored
