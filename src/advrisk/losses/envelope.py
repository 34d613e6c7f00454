"""Conditional risks over a finite set of margins: each margin is a line in eta."""

import numpy as np

from advrisk.runtime.arrays import Array


def lower_envelope(right: Array, wrong: Array) -> tuple[Array, Array]:
    """Which line `(1 - m) right + m wrong` is lowest, as m falls from 1/2 to 0.

    `right` is phi(t) and `wrong` is phi(-t), at increasing t >= 0. Returns the positions of the
    lowest lines in order, and the decreasing m below which each after the first takes over.
    """
    rights, wrongs = right.tolist(), wrong.tolist()
    lines, handovers = [int(np.argmin(right + wrong))], [0.5]
    for line in range(lines[0] + 1, len(rights)):
        if not rights[line] < rights[lines[-1]]:
            continue
        while True:
            drop, rise = rights[lines[-1]] - rights[line], wrongs[line] - wrongs[lines[-1]]
            handover = min(drop / (drop + rise), 0.5) if rise > 0 else 0.5
            if len(lines) == 1 or handover < handovers[-1]:
                break
            del lines[-1], handovers[-1]
        lines.append(line)
        handovers.append(handover)
    return np.array(lines), np.array(handovers[1:])


def lowest_line(lines: Array, handovers: Array, minority: Array) -> Array:
    """The line of `lower_envelope` that is lowest at each m."""
    return np.where(minority == 0, lines[-1], lines[np.searchsorted(-handovers, -minority)])


def convex_psi(right: Array, wrong: Array, theta: Array) -> Array:
    """The convex hull of what a score of the wrong sign costs, at `eta = (1 + theta) / 2`."""
    lines, handovers = lower_envelope(right, wrong)
    # The cost is concave between handovers, so the hull has its corners among them.
    minority = np.unique(np.r_[0.0, handovers, 0.5])[::-1]
    best = lowest_line(lines, handovers, minority)
    least = (1 - minority) * right[best] + minority * np.where(minority > 0, wrong[best], 0.0)
    dips = right + wrong <= right[0] + wrong[0]
    mistaken = [((1 - m) * wrong[dips] + m * right[dips]).min() for m in minority]

    hull: list[tuple[float, float]] = []
    for x, y in zip(1 - 2 * minority, np.maximum(mistaken - least, 0), strict=True):
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))
    corners, heights = np.transpose(hull)
    return np.asarray(np.interp(theta, corners, heights))
