"""The coordinates in which conflicts are decided, and the rule that decides them."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advrisk.problem.containers import is_mapped
from advrisk.problem.features import Features
from advrisk.problem.locks import group_codes
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.threads import thread_map
from advrisk.threats import Reach

_FLOAT32_RANGE = 1e12
"""Between its inverse and this, values and budgets can be multiplied safely in float32."""


class Window(NamedTuple):
    """When rows x and z of two classes conflict, in a `Geometry`'s coordinates.

    For `p = inf`: when `-below <= z - x <= above` in every column. Otherwise `below` and `above`
    hold one positive radius throughout, and the rule is `norm(z - x, p) <= radius`.
    """

    p: float
    below: Array
    above: Array

    @property
    def radius(self) -> float:
        return float(self.above[0])

    def reversed(self) -> "Window":
        """The same rule, with x and z exchanged."""
        return Window(self.p, self.above, self.below)


class Sides(NamedTuple):
    """Two sets of classes. Within each, all classes move alike."""

    left: tuple[int, ...]
    right: tuple[int, ...]

    def rows(self, class_rows: list[Array]) -> tuple[Array, Array]:
        left, right = (
            np.concatenate([np.zeros(0, np.int64), *(class_rows[code] for code in side)])
            for side in self
        )
        return left, right


@dataclass(frozen=True, eq=False)
class Geometry:
    """Rows as uint8, float32 or float64 points in which balls are round.

    Attributes:
        reach: The threat before the tie rule, in these coordinates.
        rounding: What the tie rule adds, by coordinate.
        groups: Rows can conflict only within a group; None if there is just one.
        extremes: The least and the greatest value of each coordinate.
    """

    values: Array
    dtype: type
    reach: Reach
    rounding: Array
    groups: Array | None
    extremes: tuple[Array, Array]
    columns: Array | None = None
    origin: Array | None = None
    stretch: Array | float | None = None

    @property
    def dimension(self) -> int:
        return len(self.rounding)

    def take(self, rows: Array) -> Array:
        """The points of some rows. Only these rows of a memory map are read."""
        # On narrow rows `take` is much the faster, but it would copy an array in another order.
        fast = self.values.flags.c_contiguous
        values = self.values.take(rows, axis=0) if fast else self.values[rows]
        if self.columns is not None:
            values = values[:, self.columns] - self.origin
        if self.stretch is not None:
            values = values * self.stretch
            values = np.rint(values) if self.dtype is np.uint8 else values
        return np.require(values, self.dtype, ["C", "W", "E"])

    @cached_property
    def movers(self) -> Array:
        """For each class, the first class that moves as it does."""
        first: dict[bytes, int] = {}
        budgets = np.hstack([self.reach.down, self.reach.up])
        return np.array([first.setdefault(row.tobytes(), k) for k, row in enumerate(budgets)])

    @cached_property
    def all_sides(self) -> list[Sides]:
        """Few `Sides` that set each two classes apart just once. Of two, the positive is left."""
        kinds = [tuple(np.flatnonzero(self.movers == k).tolist()) for k in np.unique(self.movers)]
        found = [Sides(later, earlier) for earlier, later in itertools.combinations(kinds, 2)]
        while kinds:
            if half := len(kind := kinds.pop()) // 2:
                found.append(Sides(kind[half:], kind[:half]))
                kinds += found[-1]
        return found or [Sides((), (0,))]

    def window(self, sides: Sides, factor: float = 1.0) -> Window:
        """The rule from the left classes to the right ones, under `factor` times the threat."""
        codes = [(sides.left or sides.right)[0], sides.right[0]]
        both = Reach(self.reach.p, self.reach.down[codes], self.reach.up[codes])
        reach = both.scaled(factor).with_allowance(self.rounding)
        below, above = reach.down[0] + reach.up[1], reach.up[0] + reach.down[1]
        return Window(reach.p if above.any() else math.inf, below, above)

    def gauges(self, y: Array, rows: Array, others: Array) -> Array:
        """For pairs of rows, the factor on the stated threat at which they start to conflict."""
        down, up, gauges = self.reach.down, self.reach.up, np.empty(len(rows))
        for chunk in row_chunks(len(rows), self.dimension, 1 << 15):
            a, b = y[rows[chunk]], y[others[chunk]]
            joint = Reach(self.reach.p, down[a] + up[b], up[a] + down[b])
            rise = np.subtract(self.take(others[chunk]), self.take(rows[chunk]), dtype=float)
            gauges[chunk] = joint.gauge(slice(None), rise)
        if self.groups is not None:
            gauges[self.groups[rows] != self.groups[others]] = math.inf
        return gauges


def make_geometry(features: Features, stated: Reach, groups: Array | None) -> Geometry:
    """Choose the smallest coordinates that lose nothing."""
    values, rounding = features.values, features.rounding
    if values.shape[1] == 0:
        still = Reach(math.inf, *np.zeros((2, len(stated.up), 1)))
        zero, points = np.zeros(1), np.zeros((len(values), 1), np.uint8)
        return Geometry(points, np.uint8, still, zero, groups, (zero, zero))
    axes = stated.up.max(axis=0)
    if not stated.is_box and (axes != axes[0]).any():
        return _rounded(features, stated, groups)
    if (pixels := _pixels(features)) is not None:
        # Between round sets, the rounding of many columns would add up to whole pixel steps.
        source, unit = pixels
        rounding = rounding * unit * stated.is_box
        stretch = unit if source is values and unit != 1 else None
        reach, ends = (
            stated.scaled(unit),
            (np.rint(features.low * unit), np.rint(features.high * unit)),
        )
        return Geometry(source, np.uint8, reach, rounding, groups, ends, stretch=stretch)
    sizes = np.abs(np.concatenate([stated.up.ravel(), stated.down.ravel()]))
    narrow = (
        np.can_cast(values.dtype, np.float32)
        and max(-features.low.min(), features.high.max(), sizes.max()) < _FLOAT32_RANGE
        and sizes[sizes > 0].min(initial=1) > 1 / _FLOAT32_RANGE
    )
    dtype = np.float32 if narrow else np.float64
    return Geometry(values, dtype, stated, rounding, groups, (features.low, features.high))


def _rounded(features: Features, stated: Reach, groups: Array | None) -> Geometry:
    """Stretch ellipsoids into balls, and turn the columns that they lock into groups."""
    values, axes = features.values, stated.up.max(axis=0)
    moving = np.flatnonzero(axes)
    locked = [values[:, at] for at in np.flatnonzero((axes == 0) & (features.low < features.high))]
    groups = group_codes(locked if groups is None else [groups, *locked])
    radii = np.repeat(stated.up[:, moving[:1]] / axes[moving[0]], len(moving), axis=1)
    stretch = 1 / axes[moving]
    reach, rounding = Reach(stated.p, radii, radii), features.rounding[moving] * stretch
    origin = features.low[moving]
    ends = 0 * origin, (features.high[moving] - origin) * stretch
    return Geometry(values, np.float64, reach, rounding, groups, ends, moving, origin, stretch)


def _pixels(features: Features) -> tuple[Array, int] | None:
    """If X is bytes, or bytes over 255: where to read them, and the bytes in one unit of X."""
    values = features.values
    if features.low.min() < 0 or features.high.max() > 255:
        return None
    if values.dtype.kind != "f":
        return values, 1
    unit = 255 if features.high.max() <= 1 else 1
    probe = values[:: max(1, len(values) // 64)]
    levels = np.rint(probe.astype(float) * unit)
    # People divide or multiply, in float32 or float64; one spelling must fit every value.
    for dtype in (np.float32, np.float64):
        for operation, operand in ((np.divide, dtype(unit)), (np.multiply, dtype(1 / unit))):
            if (operation(levels.astype(dtype), operand) == probe).all():
                source = _bytes(values, unit, operation, operand)
                return None if source is None else (source, unit)
    return None


def _bytes(values: Array, unit: int, operation: np.ufunc, operand: np.floating) -> Array | None:
    """The values as bytes if they all fit the spelling; a memory map is checked, not copied."""
    mapped = is_mapped(values)
    codes = values if mapped else np.empty(values.shape, np.uint8)

    def convert(rows: slice) -> bool:
        levels = np.multiply(values[rows], unit, dtype=operand.dtype)
        np.rint(levels, out=levels)
        if not mapped:
            codes[rows] = levels
        return bool((operation(levels, operand, out=levels) == values[rows]).all())

    chunks = row_chunks(len(values), values.shape[1], 1 << 17)
    return codes if all(thread_map(convert, chunks)) else None
