"""`advrisk audit`: a saved model's robust error beside the floor, and gates on both."""

from pathlib import Path
from typing import Any

import click

from advrisk.cli.errors import GateFailed
from advrisk.cli.options import (
    INPUT,
    SHARE,
    TABLE_OUTPUT,
    DataOptions,
    Output,
    ThreatOptions,
    data_options,
    output_options,
    threat_options,
)


@click.command()
@click.argument("model", type=INPUT)
@data_options
@threat_options
@click.option("--bounds", type=float, nargs=2, metavar="LOW HIGH", help="Limits of every column.")
@click.option("--threshold", type=float, help="Predict the larger label above this probability.")
@click.option("--adversarial", type=INPUT, help="Examples made elsewhere, laid out like DATA.")
@click.option("--loss", help="Also split the excess under this surrogate, such as logistic.")
@click.option("--time-limit", type=float, help="Seconds for the search of trees.  [default: 60]")
@click.option(
    "--max-error",
    type=SHARE,
    help="Exit with 1 unless the robust error is proved to be at most this, as in 0.1 or 10%.",
)
@click.option("--max-excess", type=SHARE, help="The same for the excess over the floor.")
@click.option("--rows", type=TABLE_OUTPUT, help="Write each row's status, as a table.")
@click.option("--examples", type=TABLE_OUTPUT, help="Write the evading inputs, as a table.")
@output_options
def command(
    model: Path,
    data: DataOptions,
    threat: ThreatOptions,
    adversarial: Path | None,
    loss: str | None,
    max_error: float | None,
    max_excess: float | None,
    rows: Path | None,
    examples: Path | None,
    output: Output,
    **settings: Any,
) -> None:
    """Find the robust error of MODEL on DATA, and how much of it any model would have.

    MODEL is a file saved by XGBoost (JSON, UBJSON), LightGBM (text) or `advrisk train`, whose
    threat is then the default. Audit other models with advrisk.audit in Python.

    \b
    Example:
      advrisk audit model.json test.csv --label y --eps 0.05 --norm inf --max-excess 5%
    """
    from advrisk.auditing import audit
    from advrisk.auditing.opening import model_classes, open_model
    from advrisk.cli.loading import load_problem
    from advrisk.io import read_table
    from advrisk.losses import as_loss

    surrogate, opened = loss and as_loss(loss), open_model(model)
    own_threat = getattr(opened, "threat_", None)
    loaded = load_problem(data, threat, classes=model_classes(opened), default_threat=own_threat)
    settings = {name: value for name, value in settings.items() if value is not None}
    if adversarial is not None:
        locks = tuple(loaded.problem.features.text)
        table = read_table(adversarial, labels=data.labels, lock=locks, **data.reading)
        settings["adversarial"] = table.X
    report = audit(opened, loaded.problem.features, loaded.y, **loaded.arguments, **settings)

    splits = [report.split()] if len(report.problem.classes) == 2 else []
    extra: dict[str, Any] = {}
    if surrogate:
        splits.append(report.split(surrogate))
        extra["surrogate_split"] = splits[-1].to_dict()
    failures = [
        *_failure("robust error", (report.lower, report.upper), "--max-error", max_error),
        *_failure("excess", report.excess, "--max-excess", max_excess),
    ]
    if max_error is not None or max_excess is not None:
        extra["passed"] = not failures
    text = "\n".join([repr(report), *map(str, splits)])
    output.show(report, loaded, extra=extra, text=text, findings=failures)
    if rows is not None:
        loaded.export(report.rows(), rows)
    if examples is not None:
        loaded.export(report.examples(), examples)
    if failures:
        raise GateFailed(" ".join(failures))


def _failure(name: str, found: tuple[float, float], flag: str, limit: float | None) -> list[str]:
    """Unknown rows count against the model, so a gate never passes for lack of time."""
    low, high = found
    if limit is None or high <= limit + 1e-12:  # the excess is a difference of rounded shares
        return []
    if low > limit:
        return [f"The {name}, {'at least ' * (low < high)}{low:.2%}, is above {flag} {limit:.2%}."]
    return [f"The {name} may be up to {high:.2%}, above {flag} {limit:.2%}; raise --time-limit."]
