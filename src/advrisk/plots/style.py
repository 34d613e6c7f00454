"""The look that all plots share. The main colours are Okabe and Ito's, for colour-blind readers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from advrisk.runtime.arrays import Array

BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY, PALE = "#1f2933", "#7b8794", "#dde3ea"
CLASS_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, "#8c6d31", GREY, "#6a51a3", "#b5bd00")
SIZE = (5.4, 3.8)


def axes(ax: Any, xlabel: str = "", ylabel: str = "") -> Any:
    """`ax`, or the axes of a new pyplot figure, in the shared style."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=9)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def legend(ax: Any, columns: int = 3) -> None:
    """A legend above the axes, where it hides nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        fontsize=9,
        borderaxespad=0,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.1,
    )


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")


def plain(text: object, most: int = 24) -> str:
    """Users' text, short, and safe from being read as mathematics."""
    words = "".join(c if c.isprintable() else " " for c in str(text))
    return (words if len(words) <= most else words[: most - 1] + "…").replace("$", r"\$")


def class_name(label: object, most: int = 16) -> str:
    """A label that reads as one, even if it is a number."""
    name = plain(label, most)
    return name if name[:1].isalpha() else f"class {name}"


def class_colour(code: int) -> str:
    return CLASS_COLOURS[code % len(CLASS_COLOURS)]


def some(rows: Array, most: int) -> Array:
    """At most `most` of `rows`, the same ones each time."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def stacked_bars(ax: Any, names: Sequence[str], parts: Sequence[tuple[str, str, Any]]) -> Any:
    """One bar a name, made of (label, colour, shares) parts. Empty parts stay out of the legend."""
    ax, left = axes(ax), np.zeros(len(names))
    widest = np.sum([np.asarray(shares, float) for _, _, shares in parts], axis=0).max()
    for label, colour, shares in parts:
        if not np.any(shares):
            continue
        bars = ax.barh(range(len(names)), shares, 0.62, left=left, color=colour, label=label)
        texts = [f"{100 * share:.3g}%" if share > 0.11 * widest else "" for share in shares]
        light = colour in (PALE, ORANGE, SKY)
        ax.bar_label(bars, texts, label_type="center", fontsize=9, color=INK if light else "white")
        left = left + shares
    for at, total in enumerate(left):
        if total <= 0.11 * widest:  # too short to hold its label
            ax.annotate(
                f"{100 * total:.3g}%",
                (total, at),
                (4, 0),
                textcoords="offset points",
                va="center",
                fontsize=9,
            )
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlim=(0, widest or 1))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    as_percent(ax.xaxis)
    if left.any():
        legend(ax)
    return ax
