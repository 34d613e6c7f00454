"""An audit: which errors were unavoidable, how margins fall, and where excess loss comes from."""

from typing import Any

import numpy as np

from advrisk.models.margins import margins_of
from advrisk.plots import style
from advrisk.plots.style import BLUE, GREY, INK, ORANGE, PALE, RED


def plot_errors(audit: Any, ax: Any = None) -> Any:
    """The model's robust error, split into the floor, the excess and what is undecided."""
    floor = audit.floor or 0.0
    broken = max(audit.lower, floor)
    parts = [
        ("the floor", BLUE, [floor, 0, 0]),
        ("above the floor" if audit.floor is not None else "broken", RED, [broken - floor, 0, 0]),
        ("undecided", ORANGE, [max(0, audit.upper - broken), 0, 0]),
        ("", PALE, [0, audit.clean_error, audit.constant_risk]),
    ]
    ax = style.stacked_bars(
        ax, ["the model,\nattacked", "the model,\nnot attacked", "constant\nclassifier"], parts
    )
    ax.set_xlabel("error")
    return ax


def plot_margins(audit: Any, ax: Any = None) -> Any:
    """Each row's margin before the attack, and the worst that was found. Below 0 is an error."""
    weights = audit.problem.weights
    sides = {
        "not attacked": margins_of(audit.scores, audit.problem.y),
        "worst found": audit.margins.upper,
    }
    finite = np.concatenate([margins[np.isfinite(margins)] for margins in sides.values()] + [[0]])
    low, high = np.quantile(finite, [0.005, 0.995])
    step = (max(high, 0) - min(low, 0)) / 36 or 1
    edges = step * np.arange(min(low, 0) // step - 1, max(high, 0) // step + 2)  # 0 is an edge
    ax = style.axes(ax, "margin", "share of rows")
    for (label, margins), colour in zip(sides.items(), (GREY, RED), strict=True):
        known = np.isfinite(margins)
        shares = np.histogram(
            margins[known].clip(edges[0], edges[-1]), edges, weights=weights[known]
        )[0]
        ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5, label=label)
    ax.axvline(0, color=INK, linewidth=1)
    style.as_percent(ax.yaxis)
    style.legend(ax)
    return ax


def plot_split(audit: Any, ax: Any = None, *, loss: Any = None) -> Any:
    """The three parts of the excess risk; see `Audit.split`."""
    split = audit.split(loss)
    negative, positive = (style.class_name(label, 12) for label in audit.problem.classes)
    parts = {
        "wrong side under\nthe optimal attack": split.calibration,
        f"worse attacks on\n{positive}": split.positive_slack,
        f"worse attacks on\n{negative}": split.negative_slack,
    }
    ax = style.axes(ax, "excess robust error" if loss is None else "excess surrogate risk")
    bars = ax.barh(list(parts), list(parts.values()), 0.62, color=[RED, ORANGE, BLUE])
    ax.bar_label(bars, fmt="{:.2%}" if loss is None else "{:.3g}", padding=3, fontsize=9)
    ax.invert_yaxis()
    ax.margins(x=0.15)
    ax.set_xlim(left=0)
    ax.tick_params(axis="y", length=0)
    if loss is None:
        style.as_percent(ax.xaxis)
    return ax
