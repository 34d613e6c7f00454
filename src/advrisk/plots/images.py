"""Conflicting images, side by side with the image that both can become."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from advrisk.plots import style
from advrisk.problem import Features
from advrisk.runtime.errors import InputError

MIN_SIDE = 8


def image_shape(features: Features) -> tuple[int, ...] | None:
    """The shape of a row, if rows seem to be images."""
    shape, size = features.row_shape, features.values.shape[1]
    if len(shape) in (2, 3):
        channels = [side for side in shape if side < MIN_SIDE]
        return shape if len(channels) == len(shape) - 2 and set(channels) <= {1, 3} else None
    side = math.isqrt(size)
    if side * side != size or side < MIN_SIDE:
        return None
    if features.columns is None:  # flat arrays of pixels have one range, from 0
        return (side, side) if features.low.min() == 0 and np.median(features.low) == 0 else None
    return (
        (side, side) if all(n.lower().startswith(("pixel", "px")) for n in features.names) else None
    )


def plot_pairs(
    best: Any,
    ax: Any = None,
    *,
    count: int = 6,
    shape: tuple[int, ...] | None = None,
    name_row: Callable[[int], str] | None = None,
) -> Any:
    """Up to `count` conflicting pairs of images, each above and below its meeting point.

    `shape` is that of one image, for flat rows: (height, width), and any channels first or last.
    `name_row` gives the caption for a row's position.
    """
    problem = best.problem
    shape = shape or image_shape(problem.features)
    if shape is None or math.prod(shape) != problem.X.shape[1]:
        raise InputError(f"Pass shape=(height, width) for rows of {problem.X.shape[1]} values.")
    linked = np.flatnonzero(best.partner >= 0)
    pairs = np.sort(np.c_[linked, best.partner[linked]], axis=1)
    if not len(pairs):
        raise InputError("No rows conflict, so there are no pairs to show.")
    pairs = pairs[style.some(np.unique(pairs[:, 0], return_index=True)[1], count)]
    pairs = np.take_along_axis(pairs, np.argsort(problem.y[pairs], axis=1), axis=1)

    ax = style.axes(ax)
    low, high = problem.features.low.min(), problem.features.high.max()
    names = problem.features.row_labels
    for at, (first, second) in enumerate(pairs):
        top, bottom = problem.X[first].astype(float), problem.X[second].astype(float)
        meeting = problem.stated_reach.meeting_point(
            problem.y[first], top, problem.y[second], bottom
        )
        for level, values in enumerate((top, meeting, bottom)):
            image = ((values - low) / ((high - low) or 1)).clip(0, 1).reshape(shape)
            if image.ndim == 3:
                image = (np.moveaxis(image, 0, -1) if shape[0] in (1, 3) else image).squeeze()
            place = (at + 0.04, at + 0.96, level + 0.96, level + 0.04)
            ax.imshow(image, "gray_r", vmin=0, vmax=1, extent=place, interpolation="nearest")
        for row, height, align in ((first, 0, "bottom"), (second, 3.04, "top")):
            label = style.class_name(problem.classes[problem.y[row]], 10)
            text = f"{label}\n{style.plain(name_row(row) if name_row else f'row {names[row]}', 12)}"
            ax.text(at + 0.5, height, text, ha="center", va=align, fontsize=8, color=style.INK)
    ax.set(xlim=(0, len(pairs)), ylim=(3.5, -0.5), xticks=[], aspect="equal")
    ax.set_yticks([0.5, 1.5, 2.5], ["one\nclass", "both\ncan reach", "another\nclass"])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
