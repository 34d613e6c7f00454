"""A floor on its rows: in the plane, projected, and by class."""

import math
from typing import Any

import numpy as np

from advrisk.plots import style
from advrisk.plots.style import INK, ORANGE, PALE, RED
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.threats import Reach
from advrisk.threats.reach import lp_norm

MAX_POINTS, MAX_BALLS, MAX_LINKS, MAX_BARS = 3000, 300, 300, 12
MAX_ROWS_ATTACKED = 20_000


def plot_plane(best: Any, ax: Any = None, *, attack: bool = True, classifier: bool = True) -> Any:
    """Rows with two columns: what each can reach, an optimal attack and an optimal classifier.

    Shaded regions are the classifier's predictions, and crosses are where the attack makes
    the classes meet. Large data are drawn in part.
    """
    from matplotlib.collections import PolyCollection

    problem = best.problem
    names = problem.features.names
    if len(names) != 2:
        raise InputError(f"The plane needs 2 numeric columns, not {len(names)}. Plot 'projection'.")
    named = problem.features.columns is not None
    ax = style.axes(ax, *(style.plain(n, 40) if named else f"column {n}" for n in names))
    rows = style.some(np.arange(problem.n_rows), MAX_POINTS)
    points = problem.X[rows].astype(float)
    balls = style.some(rows, MAX_BALLS if len(rows) <= MAX_BALLS else MAX_BALLS // 6)
    outlines = (
        problem.X[balls, None].astype(float) + _outlines(problem.stated_reach)[problem.y[balls]]
    )
    colours = [style.class_colour(code) for code in problem.y[balls]]
    ax.add_collection(
        PolyCollection(outlines, facecolors="none", edgecolors=colours, linewidths=0.6, alpha=0.45)
    )
    _scatter(ax, best, rows, points)
    if attack and len(problem.classes) == 2 and problem.n_rows <= MAX_ROWS_ATTACKED:
        moved = best.attack()
        meetings = np.flatnonzero((moved.eta > 0) & (moved.eta < 1))
        meetings = meetings[np.isin(moved.source[meetings], rows)]
        if len(meetings):
            ends = moved.values[style.some(meetings, MAX_LINKS)]
            _links(ax, problem.X[moved.source[style.some(meetings, MAX_LINKS)]], ends, None)
            ax.scatter(
                *ends.T,
                s=14,
                marker="x",
                color=INK,
                linewidths=0.8,
                label="optimal attack",
                zorder=4,
            )
    ax.autoscale_view()
    if 0.4 < np.ptp(ax.get_xlim()) / np.ptp(ax.get_ylim()) < 3:  # so that balls look round
        ax.set_aspect("equal")
    if classifier and not problem.features.text:  # text columns would each need their own map
        _shade_predictions(ax, best)
    style.legend(ax, 4 if len(problem.classes) == 2 else 5)
    return ax


def plot_projection(best: Any, ax: Any = None) -> Any:
    """The rows along their two main directions, measured in budgets, with conflicts as links."""
    problem = best.problem
    rows = style.some(np.arange(problem.n_rows), MAX_POINTS)
    linked = style.some(np.flatnonzero(best.cover & (best.partner >= 0)), MAX_LINKS)
    rows = np.union1d(rows, np.r_[linked, best.partner[linked]])
    if problem.X.shape[1] == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
        points = np.c_[problem.X[rows].astype(float), problem.y[rows] + jitter]
        ax = style.axes(
            ax, style.plain(problem.features.names[0], 40) if problem.features.columns else "value"
        )
        ax.set_yticks([])
    else:
        points = _main_directions(problem.X[rows].astype(float), problem.stated_reach)
        ax = style.axes(ax, "first principal direction", "second principal direction")
        ax.set(xticks=[], yticks=[])
    _scatter(ax, best, rows, points)
    if len(linked):
        starts, ends = points[np.searchsorted(rows, [linked, best.partner[linked]])]
        _links(ax, starts, ends, "conflict")
    style.legend(ax, 4 if len(problem.classes) == 2 else 5)
    return ax


def plot_classes(best: Any, ax: Any = None) -> Any:
    """The share of each class that an optimal classifier must lose, may lose, or keeps."""
    problem = best.problem
    shown = np.sort(np.argsort(-problem.class_weights, kind="stable")[:MAX_BARS])
    shown = shown[problem.class_weights[shown] > 0]

    def shares(rows: Array) -> Array:
        weights = np.bincount(problem.y, problem.weights * rows, len(problem.classes))
        return np.asarray(weights[shown] / problem.class_weights[shown])

    if len(problem.classes) == 2:
        parts = [
            ("always lost", RED, shares(best.fate == "always")),
            ("sometimes lost", ORANGE, shares(best.fate == "sometimes")),
            ("never lost", PALE, shares(best.fate == "never")),
        ]
    else:
        parts = [
            ("lost by the best classifier found", RED, shares(best.cover)),
            ("kept", PALE, shares(~best.cover)),
        ]
    ax = style.stacked_bars(ax, [style.class_name(name) for name in problem.classes[shown]], parts)
    ax.set_xlabel("share of the class")
    return ax


def _scatter(ax: Any, best: Any, rows: Array, points: Array) -> None:
    problem, size = best.problem, float(np.clip(4000 / len(rows), 4, 20))
    codes = problem.y[rows]
    colours = np.array([style.class_colour(code) for code in range(len(problem.classes))])
    ax.scatter(
        *points.T,
        s=size,
        c=colours[codes],
        linewidths=0,
        alpha=0.85,
        zorder=2,
        rasterized=len(rows) > 1000,
    )
    for code, label in enumerate(problem.classes[: len(style.CLASS_COLOURS)]):
        ax.scatter([], [], s=24, color=colours[code], label=style.class_name(label, 12))
    lost = style.some(np.flatnonzero(best.cover[rows]), MAX_LINKS)
    if len(lost):
        ax.scatter(
            *points[lost].T,
            s=2.6 * size + 8,
            facecolors="none",
            edgecolors=INK,
            linewidths=0.7,
            label="given up",
            zorder=3,
        )


def _links(ax: Any, starts: Array, ends: Array, label: str | None) -> None:
    from matplotlib.collections import LineCollection

    segments = list(np.stack([starts, ends], axis=1).astype(float))
    ax.add_collection(
        LineCollection(segments, colors=INK, linewidths=0.6, alpha=0.5, label=label, zorder=3)
    )


def _outlines(reach: Reach) -> Array:
    """For each class, the edge of its reachable set about the origin: (classes, corners, 2)."""
    angles = np.linspace(0, 2 * math.pi, 8 if reach.p in (1, math.inf) else 48, endpoint=False)
    unit = np.c_[np.cos(angles), np.sin(angles)]
    unit /= lp_norm(unit, reach.p)[:, None]
    return np.asarray(unit * np.where(unit < 0, reach.down[:, None], reach.up[:, None]))


def _shade_predictions(ax: Any, best: Any) -> None:
    from matplotlib.colors import to_rgba_array

    side, limits = 240, (*ax.get_xlim(), *ax.get_ylim())
    centres = (np.arange(side) + 0.5) / side
    grid = np.meshgrid(*(low + centres * (high - low) for low, high in (limits[:2], limits[2:])))
    points = np.stack(grid, axis=-1).reshape(-1, 2)
    problem = best.problem
    predicted = best.classifier().predict(
        problem.features.like_source(points, np.zeros(len(points), int))
    )
    codes = np.searchsorted(problem.classes, predicted).reshape(side, side)
    colours = to_rgba_array(
        [style.class_colour(code) for code in range(len(problem.classes))], 0.13
    )
    ax.imshow(colours[codes], extent=limits, origin="lower", aspect=ax.get_aspect(), zorder=0)


def _main_directions(values: Array, reach: Reach) -> Array:
    budgets = (reach.down + reach.up).max(axis=0, initial=0)
    values = values - values.mean(axis=0)
    moving = budgets > 0
    if moving.sum() >= 2:
        values = values[:, moving] / (budgets[moving] / budgets.max())
    values = np.c_[values / (np.abs(values).max(initial=0) or 1), np.zeros((len(values), 2))]
    # A few rounds of subspace iteration: a picture needs no more, and images have many columns.
    basis = np.random.default_rng(0).standard_normal((values.shape[1], min(8, values.shape[1])))
    for _ in range(4):
        basis = np.linalg.qr(values.T @ (values @ basis))[0]
    reduced = values @ basis
    return np.asarray(reduced @ np.linalg.eigh(reduced.T @ reduced)[1][:, [-1, -2]])
