"""The checker's own plain tests of whether rows conflict: a double loop, or SciPy's k-d tree."""

import math

import numpy as np

from advrisk.problem import Geometry, Window
from advrisk.runtime.arrays import Array, row_chunks, spans
from advrisk.runtime.jit import helper, lean_kernel, reordered_helper
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import cores, thread_imap

_STRIDE = 32
_TREE_COLUMNS = 16
_TREE_PAIRS = 1 << 24


def all_conflict(geometry: Geometry, rows: Array, others: Array, window: Window) -> Array:
    """Whether each pair conflicts. A pair within float64 rounding of the limit passes."""
    meet = np.empty(len(rows), bool)
    for chunk in row_chunks(len(rows), geometry.dimension):
        rises = np.subtract(geometry.take(others[chunk]), geometry.take(rows[chunk]), dtype=float)
        meet[chunk] = _within(rises, window, 1 + _tolerance(window))
    groups = geometry.groups
    return meet if groups is None else meet & (groups[rows] == groups[others])


def find_conflict(
    geometry: Geometry, rows: Array, others: Array, window: Window, part: Array
) -> tuple[int, int] | None:
    """Some conflict between the two sets whose rows share a `part` (an integer by row)."""
    if not (len(rows) and len(others)):
        return None
    if geometry.groups is not None:
        part = part * (geometry.groups.max() + 1) + geometry.groups
    rows, others = (side[np.argsort(part[side], kind="stable")] for side in (rows, others))
    first, end = (np.searchsorted(part[others], part[rows], side) for side in ("left", "right"))
    suspects = np.flatnonzero(first < end)
    z = geometry.take(others)
    if geometry.dimension <= _TREE_COLUMNS and (end - first).sum() > _TREE_PAIRS:
        other_parts = np.searchsorted(part[others], part[others])
        x = geometry.take(rows[suspects])
        suspects = suspects[_may_conflict(x, first[suspects], z, other_parts, window)]

    # The columns that differ most come first, so that most pairs are dismissed early.
    spread = z[:: 1 + len(z) // 256].std(axis=0, dtype=float)
    columns = np.argsort((window.below + window.above) / (spread + 1e-30))
    z = z.take(columns, axis=1).astype(float, copy=False)
    rule = window.p, window.below[columns], window.above[columns], 1 - _tolerance(window)

    def of_chunk(chunk: slice) -> tuple[int, int] | None:
        chosen = suspects[chunk]
        x = geometry.take(rows[chosen]).take(columns, axis=1).astype(float, copy=False)
        i, j = _first_conflict(x, z, first[chosen], end[chosen], *rule)
        return None if i < 0 else (int(rows[chosen[i]]), int(others[j]))

    chunks = spans(len(suspects), 32)
    with progress("Verifying", len(chunks)) as advance:
        for pair in thread_imap(of_chunk, chunks):
            if pair is not None:
                return pair
            advance(1)
    return None


def _tolerance(window: Window) -> float:
    return min(1e-3, 2 * (len(window.above) + 2 * window.p) * float(np.finfo(float).eps))


def _within(rises: Array, window: Window, limit: float) -> Array:
    if window.p == math.inf:
        return np.asarray(((-window.below <= rises) & (rises <= window.above)).all(axis=1))
    with np.errstate(over="ignore"):
        return np.asarray(((np.abs(rises) / window.radius) ** window.p).sum(axis=1) <= limit)


def _may_conflict(x: Array, x_parts: Array, z: Array, z_parts: Array, window: Window) -> Array:
    """Which rows of x are near some row of z, erring towards yes."""
    from scipy.spatial import KDTree

    half_widths = (window.below + window.above) / 2
    unit = np.where(half_widths > 0, half_widths, 1e-7 * (z.std(axis=0, dtype=float) + 1e-100))
    centre, shift = z.mean(axis=0, dtype=float), (window.above - window.below) / 2
    queries = np.column_stack([(x - centre + shift) / unit, 3.0 * x_parts])
    targets = np.column_stack([(z - centre) / unit, 3.0 * z_parts])
    size = max(np.abs(queries).max(), np.abs(targets).max(), 1.0)
    if not size < 1e15 or 100 < window.p < math.inf:  # the tree's arithmetic would break down
        return np.ones(len(x), bool)
    limit = 1 + 64 * size * np.finfo(float).eps
    # The tree cannot split identical points, and would compare each query with all of them.
    targets = targets[np.argsort(targets @ np.linspace(1, np.pi, targets.shape[1]) ** math.e)]
    distinct = np.append(True, (targets[1:] != targets[:-1]).any(axis=1))
    tree = KDTree(targets[distinct], balanced_tree=False)
    return np.asarray(
        tree.query(queries, p=window.p, distance_upper_bound=limit, workers=cores())[0] < math.inf
    )


@lean_kernel
def _first_conflict(
    x: Array, z: Array, first: Array, end: Array, p: float, below: Array, above: Array, limit: float
) -> tuple[int, int]:
    for j in range(first[0], end[-1]):
        for i in range(len(x)):
            if first[i] <= j < end[i] and _near(x[i], z[j], p, below, above, limit):
                return i, j
    return -1, -1


@helper
def _near(x: Array, z: Array, p: float, below: Array, above: Array, limit: float) -> bool:
    # Powers are slow, so first dismiss by l1 or l2: a mean of powers is at least the mean's power.
    quick = p if p == np.inf else 2.0 if p >= 2 else 1.0
    for power in (quick, p):
        total = 0.0
        for start in range(0, len(above), _STRIDE):
            part = slice(start, start + _STRIDE)
            cost = _cost(x[part], z[part], power, below[part], above[part])
            total += cost if power == p else _STRIDE * (cost / _STRIDE) ** (p / power)
            if total > limit:
                return False
    return True


@reordered_helper
def _cost(x: Array, z: Array, p: float, below: Array, above: Array) -> float:
    """For a box, how many columns are too far apart; for a ball, their sum of powers."""
    total = 0.0
    if p == np.inf:
        for at in range(len(x)):
            total += (z[at] - x[at] > above[at]) | (x[at] - z[at] > below[at])
    elif p == 1:
        for at in range(len(x)):
            total += abs(z[at] - x[at])
        total /= above[0]
    elif p == 2 and 1e-100 < above[0] < 1e100:
        for at in range(len(x)):
            total += (z[at] - x[at]) ** 2
        total /= above[0] ** 2
    else:
        for at in range(len(x)):
            total += (abs(z[at] - x[at]) / above[0]) ** p
    return total
