"""`advrisk train`: fit a robust classifier, save it, and audit it on its training rows."""

from pathlib import Path
from typing import Any

import click

from advrisk.cli.options import (
    DataOptions,
    Output,
    OutputPath,
    ThreatOptions,
    data_options,
    output_options,
    threat_options,
)
from advrisk.cli.output import note

VALIDATED = "  [default: validated]"


@click.command()
@data_options
@threat_options
@click.option("--output", "-o", "target", type=OutputPath(), required=True, help="The model file.")
@click.option(
    "--model",
    "kind",
    type=click.Choice(["linear", "tree", "boosting"]),
    help="[default: boosting under l-inf and boxes, else linear]",
)
@click.option("--loss", metavar="NAME", help="Linear, boosting.  [default: shifted-sigmoid]")
@click.option("--alpha", type=float, help="Linear: the ridge." + VALIDATED)
@click.option("--split-cost", type=float, help="Tree: rows that a split must save." + VALIDATED)
@click.option("--max-depth", type=int, help="Tree, boosting.  [default: 14, validated]")
@click.option("--n-estimators", type=int, help="Boosting: the rounds.  [default: 320]")
@click.option("--learning-rate", type=float, help="Boosting.  [default: 20 / rounds, at most 0.25]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--rules", type=OutputPath(), help="Tree, boosting: write the model as rules.")
@click.option("--treelite", type=OutputPath(), help="Tree, boosting: write a treelite checkpoint.")
@output_options
def command(
    data: DataOptions,
    threat: ThreatOptions,
    target: Path,
    kind: str | None,
    seed: int,
    rules: Path | None,
    treelite: Path | None,
    output: Output,
    **settings: Any,
) -> None:
    """Train a robust classifier of two classes on DATA, for `advrisk audit` to read.

    \b
    Example:
      advrisk train train.csv --label y --eps 0.05 --norm inf --scale minmax -o model.npz
      advrisk audit model.npz test.csv --label y
    """
    from advrisk import estimators
    from advrisk.auditing import audit
    from advrisk.cli.loading import load_problem
    from advrisk.runtime.errors import InputError
    from advrisk.runtime.storage import atomic_path

    loaded = load_problem(data, threat)
    kind = kind or ("boosting" if loaded.problem.reach.is_box else "linear")
    model = getattr(estimators, f"Robust{kind.title()}Classifier")(
        threat=loaded.threat, class_weight=loaded.class_weight, random_state=seed
    )
    settings = {name: value for name, value in settings.items() if value is not None}
    misplaced = sorted(settings.keys() - model.get_params().keys())
    if kind == "linear":
        misplaced += [name for name, path in (("rules", rules), ("treelite", treelite)) if path]
    if misplaced:
        raise InputError(f"--{misplaced[0].replace('_', '-')} does not apply to --model {kind}.")

    model.set_params(**settings).fit(loaded.X, loaded.y, loaded.sample_weight)
    model.save(target)
    note(f"Wrote the model to {target}.")
    if rules is not None:
        with atomic_path(rules) as scratch:
            scratch.write_text(model.rules() + "\n", encoding="utf-8")
    if treelite is not None:
        with atomic_path(treelite) as scratch:
            scratch.write_bytes(model.to_treelite().serialize_bytes())

    report = audit(model, loaded.X, loaded.y, **loaded.arguments)
    used = {name.removesuffix("_"): getattr(model, name) for name in model.chosen}
    held_out = model.validation_error_
    lines = [f"Trained a {kind} model: {', '.join(f'{k} {v}' for k, v in used.items())}."]
    if held_out is not None:
        lines.append(f"Robust error in validation: {held_out:.2%}.")
    lines += ["On the training rows, which flatter it:", repr(report)]
    extra = {
        "path": str(target),
        "settings": used,
        "validation_error": held_out,
        "is_constant": model.is_constant_,
    }
    output.show(report, loaded, extra=extra, text="\n".join(lines), model=model)
