"""The report on an audit, also of a model that `advrisk train` has just fitted."""

from functools import partial
from typing import Any

import numpy as np

from advrisk import plots
from advrisk.report.floors import METHOD, SAMPLE_ONLY
from advrisk.report.page import (
    MAX_ROWS,
    Grid,
    Origin,
    Page,
    arguments,
    columns_grid,
    counted,
    percent,
    percent_range,
    rows_grid,
    threat_sentence,
)

_ROW_COLUMNS = ["row", "label", "prediction", "status", "avoidable", "margin", "worst_margin_upper"]


def page(audit: Any, origin: Origin) -> Page:
    problem, trained = audit.problem, origin.model is not None
    error = percent_range(audit.lower, audit.upper)
    subject = "The trained model" if trained else "The model"
    if audit.exact or audit.counts["robust"]:
        headline = f"{subject} has a robust error of {error}"
    else:
        headline = f"{subject} has a robust error of at least {percent(audit.lower)}"
    if audit.excess[1] == 0:
        headline += ", the lowest possible on these rows."
    elif audit.floor:
        headline += f"; no model could get below {percent(audit.floor)}."
    else:
        headline += "; the floor is 0%."
    finding = [f"{threat_sentence(problem)} {_counts(audit)}", _verdict(audit), *audit.notes]
    if trained:
        finding.append(
            "These are the rows that the model was trained on, so expect a higher error on new "
            "ones. Audit it on rows that it has not seen."
        )

    drawn = [
        (
            "The robust error, against the floor and two yardsticks.",
            partial(plots.plot_errors, audit),
        ),
        (
            "Rows left of the line are wrong with no attack. Broken rows on its right are the "
            "attacker's gain.",
            partial(plots.plot_margins, audit),
        ),
    ]
    if len(problem.classes) == 2 and audit.excess[0] > 0:
        least = "" if audit.exact else " The lower two bars are lower bounds."
        caption = (
            "The error above the floor: what the attack that is best against every model takes, "
            f"and what more an attack on this one takes.{least}"
        )
        drawn.append((caption, partial(plots.plot_split, audit)))
    tables = [
        partial(_by_class, audit),
        partial(_worst_rows, audit, origin),
        partial(columns_grid, problem, origin),
    ]
    return Page(
        "Robust training" if trained else "Robustness audit",
        headline,
        finding,
        [
            ("Robust error", error),
            ("Floor", percent_range(audit.best.lower, audit.best.upper)),
            ("Above the floor", percent_range(*audit.excess)),
            ("Error without attack", percent(audit.clean_error)),
        ],
        drawn,
        [*tables, *([partial(_settings, origin.model)] if trained else [])],
        [
            f"The model ({audit.model}) was audited by {audit.method}. A row is broken when the "
            "model is wrong at a point that the row can reach, and robust when it is proved right "
            "at every such point. Other rows are unknown: a failed attack proves nothing.",
            METHOD,
            SAMPLE_ONLY,
        ],
        python=f"report = advrisk.audit(model, X, y, {arguments(problem)})",
    )


def _counts(audit: Any) -> str:
    counts = audit.counts
    unknown = f", and {counts['unknown']:,} unknown" if counts["unknown"] else ""
    weighted = " Percentages count each row by its weight." if audit.problem.is_weighted else ""
    return (
        f"Of {counted(audit.problem.n_rows, 'row')}, {counts['broken']:,} can be made to fail"
        f"{',' if unknown else ' and'} {counts['robust']:,} are proved robust{unknown}.{weighted}"
    )


def _verdict(audit: Any) -> str:
    low, high = audit.excess
    if high == 0:
        return "It is at the floor: no model does better on these rows."
    if low == 0:
        return "It may be at the floor; the bounds do not settle that."
    words = (
        f"It loses {percent_range(low, high)} of the rows more than it must. A classifier at the "
        "floor may have to memorise these rows, so a model that also fits new ones may not close "
        "all of that gap."
    )
    if audit.lower > audit.constant_risk:
        words += (
            " Under attack it does worse than always predicting one class, which has an error of "
            f"{percent(audit.constant_risk)}."
        )
    return words


def _by_class(audit: Any) -> Grid:
    rows = [
        [
            str(label),
            percent(e["weight"]),
            percent(e["clean_error"]),
            percent_range(e["lower"], e["upper"]),
            percent(e["floor"]),
        ]
        for label, e in audit.by_class.items()
    ]
    header = ["Class", "Share of rows", "Error without attack", "Robust error", "At the floor"]
    caption = (
        "Errors are shares of the class. Other classifiers at the floor may share it out "
        "differently."
    )
    return Grid("By class", caption, header, rows)


def _worst_rows(audit: Any, origin: Origin) -> Grid:
    failed = np.flatnonzero(audit.status != "robust")
    ranks = (audit.margins.upper, ~audit.avoidable, audit.status != "broken")
    worst = failed[np.lexsort([rank[failed] for rank in ranks])][:MAX_ROWS]
    frame = audit.rows()
    frame = frame[[name for name in frame.columns if name in _ROW_COLUMNS]]
    caption = (
        f"{len(worst)} of the {len(failed):,} rows that are not proved robust. An avoidable row is "
        "one that every classifier at the floor gets right; those come first."
    )
    return rows_grid("Worst rows", caption, frame, worst, origin)


def _settings(model: Any) -> Grid:
    rows = [
        [name, str(value)]
        for name, value in model.get_params().items()
        if value is not None and name != "threat"
    ]
    return Grid("The model", type(model).__name__, ["Setting", "Value"], rows)
