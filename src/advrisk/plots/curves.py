"""The floor against the radius."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from advrisk.plots import style
from advrisk.plots.style import BLUE, GREY
from advrisk.runtime.errors import InputError


def plot_curve(curve: Any, ax: Any = None, *, audits: Any = ()) -> Any:
    """The floor at each radius, under the constant classifier's error.

    `audits` adds models: an `Audit`, a list of them, or a dict of either by the name to show.
    Where an audit has bounds, a bar spans them.
    """
    order = np.argsort(curve.eps)
    eps, lower, upper = (np.asarray(v)[order] for v in (curve.eps, curve.risk, curve.upper))
    ax = style.axes(ax, "eps", "robust error")
    ax.fill_between(eps, lower, color=BLUE, alpha=0.12, linewidth=0)
    exact = np.array_equal(lower, upper)
    ax.plot(
        eps,
        lower,
        color=BLUE,
        linewidth=2,
        marker="o",
        markersize=3,
        label="floor" if exact else "floor, at least",
        clip_on=False,
    )
    if not exact:
        ax.plot(eps, upper, color=BLUE, linewidth=1, linestyle="--", label="floor, at most")
    ax.axhline(curve.constant_risk, color=GREY, linestyle=":", label="constant classifier")
    for at, (name, group) in enumerate(_by_name(audits).items()):
        radii, low, high = np.array(sorted((_radius(a, curve), a.lower, a.upper) for a in group)).T
        colour = style.class_colour(at + 1)
        ax.plot(
            radii,
            low,
            color=colour,
            marker="s",
            markersize=4,
            linewidth=1.5,
            label=style.plain(name),
        )
        ax.vlines(radii, low, high, color=colour, linewidth=3, alpha=0.5)
    ax.set_ylim(bottom=0)
    style.as_percent(ax.yaxis)
    style.legend(ax, 2 if len(ax.get_legend_handles_labels()[1]) > 3 else 3)
    return ax


def _by_name(audits: Any) -> dict[str, list[Any]]:
    if isinstance(audits, Mapping):
        return {name: _listed(group) for name, group in audits.items()}
    groups: dict[str, list[Any]] = {}
    for audit in _listed(audits):
        groups.setdefault(audit.model, []).append(audit)
    return groups


def _listed(audits: Any) -> list[Any]:
    return list(audits) if isinstance(audits, Iterable) else [audits]


def _radius(audit: Any, curve: Any) -> float:
    """Where an audit lies on the curve's axis: its reach as a multiple of the curve's unit."""
    unit, reach = curve.problem.stated_reach, audit.problem.stated_reach
    sizes, own = np.r_[unit.down, unit.up], np.r_[reach.down, reach.up]
    radius = float(own.max() / sizes.max())
    if own.shape != sizes.shape or (
        radius and (reach.p != unit.p or not np.allclose(own, radius * sizes, rtol=1e-6, atol=0))
    ):
        raise InputError(
            f"The audit of {audit.model} has another norm, scale or data than the curve."
        )
    return radius
