"""An audit: which errors were unavoidable, how margins fall, and where excess loss comes from."""

from typing import Any

import numpy as np

from advrisk.models.margins import margins_of
from advrisk.plots import style
from advrisk.plots.style import BLUE, INK, ORANGE, PALE, RED


def plot_errors(audit: Any, ax: Any = None) -> Any:
    """The model's robust error, split into the floor, the excess and what is unknown."""
    floor = audit.floor or 0.0
    broken = max(audit.lower, floor)
    parts = [
        ("the floor", BLUE, [floor, 0, 0]),
        ("above the floor" if audit.floor is not None else "broken", RED, [broken - floor, 0, 0]),
        ("unknown", ORANGE, [max(0, audit.upper - broken), 0, 0]),
        ("", PALE, [0, audit.clean_error, audit.constant_risk]),
    ]
    ax = style.stacked_bars(
        ax, ["the model,\nattacked", "the model,\nnot attacked", "constant\nclassifier"], parts
    )
    ax.set_xlabel("error")
    return ax


def plot_margins(audit: Any, ax: Any = None) -> Any:
    """The rows by their margin before the attack, coloured by what the attack does to them."""
    margins, weights = margins_of(audit.scores, audit.problem.y), audit.problem.weights
    known = ~np.isnan(margins)
    low, high = np.quantile(np.r_[margins[np.isfinite(margins)], 0], [0.005, 0.995])
    step = (max(high, 0) - min(low, 0)) / 30 or 1
    edges = step * np.arange(min(low, 0) // step - 1, max(high, 0) // step + 2)  # 0 is an edge
    margins = margins.clip(edges[0] + step / 2, edges[-1] - step / 2)
    ax, below = (
        style.axes(ax, "margin before the attack", "share of rows"),
        np.zeros(len(edges) - 1),
    )
    for status, colour in {"broken": RED, "unknown": ORANGE, "robust": BLUE}.items():
        if (rows := known & (audit.status == status)).any():
            shares = np.histogram(margins[rows], edges, weights=weights[rows])[0]
            ax.stairs(below + shares, edges, baseline=below, fill=True, color=colour, label=status)
            below = below + shares
    ax.axvline(0, color=INK, linewidth=1, label="decision")
    style.as_percent(ax.yaxis)
    style.legend(ax, 4)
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
