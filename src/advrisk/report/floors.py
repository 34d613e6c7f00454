"""The report on a floor."""

from functools import partial
from typing import Any

import numpy as np

from advrisk import plots
from advrisk.report.page import (
    MAX_ROWS,
    PAPER,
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
from advrisk.threats import Ball

SAMPLE_ONLY = (
    "The floor holds for these rows. It is not the floor of the population that they came from, "
    "which is typically higher, since more rows bring more conflicts."
)
METHOD = (
    "Two rows of different classes conflict when an attacker can move both to the same point. A "
    "classifier gives that point one label, so it is wrong on one of the two. With two classes, "
    "the lightest set of rows that touches every conflict is the lowest robust error, and a "
    f"maximum flow finds it exactly. This is Theorem 1 of {PAPER}, applied to a sample."
)
MANY_CLASSES = (
    "With more classes, the lower bound is proved by a packing of conflicts, and the upper bound "
    "is the error of a classifier that was found."
)
_CAPTIONS = {
    "plane": "Outlines show what rows can reach, and shading shows a classifier at the floor.",
    "pairs": "Conflicting images. The attacker can turn the top and the bottom into the middle.",
    "projection": "Rows and conflicts, sampled if many. Rows that look close here may not be.",
    "classes": "The share of each class that classifiers at the floor get wrong.",
}


def page(best: Any, origin: Origin) -> Page:
    problem, constant = best.problem, best.constant_risk
    lost, two = int(best.cover.sum()), len(problem.classes) <= 2
    finding = [threat_sentence(problem)]
    figures = [
        ("Floor", percent_range(best.lower, best.upper)),
        ("Constant classifier", percent(constant)),
    ]
    if best.upper == 0:
        headline = "No rows conflict: a classifier can get every one right under this attack."
        finding.append(first_conflict_sentence(best))
    else:
        headline = f"No classifier can get below {percent(best.lower)} robust error on these rows."
        finding.append(_meaning(best, lost))
    figures.append(("Rows given up", f"{lost:,} of {problem.n_rows:,}"))
    if two and best.upper:
        figures.append(
            ("Lost in every optimum", counted(int((best.fate == "always").sum()), "row"))
        )
    kinds = dict.fromkeys([plots.floor_kind(best), *(["classes"] if best.upper else [])])
    return Page(
        "Robust error floor",
        headline,
        [*finding, *problem.notes, SAMPLE_ONLY],
        figures,
        [(_CAPTIONS[kind], partial(_draw, best, kind, origin)) for kind in kinds],
        [partial(_worst_rows, best, origin), partial(columns_grid, problem, origin)],
        [
            METHOD,
            *([] if two else [MANY_CLASSES]),
            "Sets that just touch, to within the rounding of the stored values, count as meeting.",
        ],
        python=f"best = advrisk.optimal_risk(X, y, {arguments(problem)})\n"
        "best.certificate.verify(X, y)",
    )


def _draw(best: Any, kind: str, origin: Origin, ax: Any) -> None:
    options = {"name_row": origin.table.place} if kind == "pairs" and origin.table else {}
    plots.plot(best, kind, ax=ax, **options)


def _meaning(best: Any, lost: int) -> str:
    weighted = " The figures count each row by its weight." if best.problem.is_weighted else ""
    rows = f"{lost:,} of the {best.problem.n_rows:,} rows"
    if not best.exact:
        reached = (
            f"The best classifier found gives up {rows}, an error of {percent(best.upper)}; the "
            "true floor lies between the two."
        )
    else:
        reached = (
            "Rows of different classes can then be made identical, so even the best classifier "
            f"gives up {rows}."
        )
    if best.lower >= best.constant_risk:
        return (
            f"{reached} That is no better than always predicting one class: at this budget the "
            f"features are of no use.{weighted}"
        )
    return (
        f"{reached} Always predicting one class would have an error of "
        f"{percent(best.constant_risk)}.{weighted}"
    )


def start_sentence(start: float, in_eps: bool = True) -> str:
    """Where conflicts start, as an eps or as a multiple of the threat."""
    if start == np.inf:
        return "No budget of this shape brings two classes together."
    if start == 0:
        return "Some identical rows have different labels, so there are conflicts with no attack."
    where = f"eps {start:.6g}" if in_eps else f"{start:.6g} times these budgets"
    return f"Conflicts start at {where}."


def first_conflict_sentence(best: Any) -> str:
    threat = best.problem.threat
    return start_sentence(
        best.first_conflict, isinstance(threat, Ball) and isinstance(threat.eps, float)
    )


def _worst_rows(best: Any, origin: Origin) -> Grid:
    conflicts = best.conflicts()
    fate = np.asarray(conflicts["lost"])
    worst = np.lexsort([np.asarray(conflicts["distance"]), fate == "never", fate != "always"])[
        :MAX_ROWS
    ]
    caption = (
        f"{len(worst)} of the {len(conflicts):,}. Each row and its partner can be made identical, "
        "using the share of the budget given as distance. Rows that optimal classifiers always "
        "lose come first: they are the ones to check for a wrong label."
    )
    return rows_grid("Rows in conflict", caption, conflicts, worst, origin)
