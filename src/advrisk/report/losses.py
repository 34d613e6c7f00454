"""The report on a loss."""

from functools import partial
from typing import Any

from advrisk import plots
from advrisk.report.page import PAPER, Grid, Origin, Page

_HEADLINES = {
    "consistent": "The loss {} is adversarially consistent.",
    "inconsistent": "The loss {} is not adversarially consistent.",
    "undecided": "The loss {} could not be shown to be adversarially consistent.",
    "invalid": "The loss {} is outside what the theory covers.",
}
_MEANING = (
    "Adversarial training minimises a loss in place of the robust error. The loss is consistent if "
    "bringing it to its least possible value always brings the robust error to its floor too."
)


def page(check: Any, origin: Origin) -> Page:
    figures = [("Verdict", check.verdict)]
    caption = "The loss, and its mean over both labels. A gap is a dip of that mean below φ(0)."
    drawn = [(caption, partial(plots.plot_loss, check))]
    if check.verdict != "invalid":
        unattacked = {True: "consistent", False: "inconsistent", None: "not proved"}
        figures.append(("Gap", " to ".join(dict.fromkeys(f"{end:.4g}" for end in check.gap))))
        figures.append(("With no attacker", unattacked[check.calibrated]))
        caption = "The least expected loss at each mix of the classes. The gap is measured at 1/2."
        drawn.append((caption, partial(plots.plot_conditional_risk, check)))
    if check.excess_constant is not None:
        figures.append(("Excess error, at most", f"{check.excess_constant:.4g} \u00d7 excess loss"))
    return Page(
        "Loss check",
        _HEADLINES[check.verdict].format(check.loss),
        [_MEANING, check.reason, *check.notes],
        figures,
        drawn,
        [partial(_counterexample, check.counterexample)] if check.counterexample else [],
        [
            f"By Theorem 3 of {PAPER}, a continuous, non-increasing loss φ is adversarially "
            "consistent exactly when (φ(t) + φ(\u2212t)) / 2 falls below φ(0) for some t. The "
            "depth of that fall is the gap. No convex loss has one.",
            "Named and piecewise-linear losses are decided exactly. Any other function is sampled, "
            "which can prove a gap but never that there is none.",
        ],
        python=f"check = advrisk.check_loss(loss)  # {check.loss!r}",
    )


def _counterexample(example: Any) -> Grid:
    rows = [
        [
            f"\u00b1{1 / n:g}",
            f"{float(example.surrogate_risk(n)):.6g}",
            f"{float(example.error(n)):.0%}",
        ]
        for n in (1, 10, 100, 1000)
    ]
    rows.append(
        ["the optimum", f"{example.optimal_surrogate_risk:.6g}", f"{example.optimal_error:.0%}"]
    )
    caption = (
        "Both classes share one small region, in which the score takes both signs. As the score "
        "shrinks its loss falls, while the attacker still wins on every row."
    )
    return Grid("How it can go wrong", caption, ["Score", "Adversarial loss", "Robust error"], rows)
