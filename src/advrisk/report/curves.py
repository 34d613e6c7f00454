"""The report on a curve."""

import math
from functools import partial
from typing import Any

import numpy as np

from advrisk import plots
from advrisk.report.columns import describe_units
from advrisk.report.floors import MANY_CLASSES, METHOD, SAMPLE_ONLY, start_sentence
from advrisk.report.page import Grid, Origin, Page, arguments, columns_grid, percent, percent_range
from advrisk.threats import Ball, describe_threat

MAX_RADII_LISTED = 40


def page(curve: Any, origin: Origin) -> Page:
    problem = curve.problem
    first, last = int(np.argmin(curve.eps)), int(np.argmax(curve.eps))
    low, high = (percent_range(curve.risk[at], curve.upper[at]) for at in (first, last))
    if low == high:
        span = dict.fromkeys(f"{curve.eps[at]:.3g}" for at in (first, last))
        headline = f"The floor is {low} at eps {' to '.join(span)}."
    else:
        headline = (
            f"The lowest possible robust error rises from {low} at eps {curve.eps[first]:.3g} to "
            f"{high} at eps {curve.eps[last]:.3g}."
        )
    useless = curve.eps[(curve.risk >= curve.constant_risk) & (curve.risk > 0)]
    finding = [start_sentence(curve.first_conflict)]
    figures = [
        ("First conflict", f"eps {curve.first_conflict:.4g}".replace("eps inf", "never")),
        ("Constant classifier", percent(curve.constant_risk)),
        ("Rows", f"{problem.n_rows:,}"),
    ]
    if len(useless):
        finding.append(
            f"By eps {useless.min():.4g}, no classifier beats always predicting one class."
        )
        figures.insert(2, ("Nothing beats it from", f"eps {useless.min():.4g}"))
    if isinstance(problem.threat, Ball) and problem.threat.eps == 1:
        norm = f"l{problem.threat.norm:g}".replace("linf", "l-inf")
        threat = (
            f"An attacker may move each row by an {norm} distance of eps. {describe_units(problem)}"
        )
    else:
        threat = f"Each eps multiplies this threat: {describe_threat(problem.threat)}."
    loss = f", loss={str(curve.loss)!r}" if curve.loss else ""
    radii = ", ".join(f"{eps:.15g}" for eps in curve.eps)
    return Page(
        "The floor against eps",
        headline,
        [" ".join(finding), threat, SAMPLE_ONLY],
        figures,
        [
            (
                "No classifier gets below a dot on these rows. The line only joins the dots.",
                partial(plots.plot_curve, curve),
            )
        ],
        [partial(_radii, curve), partial(columns_grid, problem, origin, "May move at eps 1")],
        [METHOD, *([MANY_CLASSES] if len(problem.classes) > 2 else [])],
        python=f"curve = advrisk.risk_curve(X, y, eps=[{radii}], {arguments(problem)}{loss})",
    )


def limit_sentence(error: float, eps: float) -> str:
    """Where the floor passes `error`."""
    if eps == math.inf:
        return f"The floor never passes {percent(error)}."
    if eps == 0:
        return f"The floor is above {percent(error)} even with no attack."
    return f"The floor stays at or under {percent(error)} for every eps below {eps:.6g}."


def _radii(curve: Any) -> Grid:
    step = -(-len(curve.eps) // MAX_RADII_LISTED)
    rows = [
        [
            f"{curve.eps[at]:.4g}",
            percent_range(curve.risk[at], curve.upper[at]),
            *([f"{curve.surrogate[at]:.6g}"] if curve.loss else []),
        ]
        for at in np.argsort(curve.eps)[::step]
    ]
    header = ["eps", "Floor", *([f"Least {curve.loss} risk"] if curve.loss else [])]
    caption = "The floor never falls as eps grows." + (
        f" One radius in {step} is listed." * (step > 1)
    )
    return Grid("The curve", caption, header, rows)
