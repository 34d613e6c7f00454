"""Where a batch of rows can be moved, as tensors, and the extremes of linear functions there."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

EXACT_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Region:
    """The points of `[low, high]` with `norm((point - origin) / axes, p) <= 1`.

    Every tensor has the shape (rows, columns). A box has no `axes`; an axis of 0 locks a column.
    """

    origin: Tensor
    low: Tensor
    high: Tensor
    p: float
    axes: Tensor | None

    @property
    def dual_p(self) -> float:
        return math.inf if self.p == 1 else self.p / (self.p - 1)

    def __getitem__(self, rows: Tensor) -> Self:
        rows = rows.to(self.origin.device)
        axes = None if self.axes is None else self.axes.index_select(0, rows)
        origin, low, high = (t.index_select(0, rows) for t in (self.origin, self.low, self.high))
        return replace(self, origin=origin, low=low, high=high, axes=axes)

    @cached_property
    def width(self) -> Tensor:
        return self.high - self.low

    def random_slope(self, generator: torch.Generator) -> Tensor:
        return (torch.rand(self.origin.shape, generator=generator) - 0.5).to(self.origin)

    def random_point(self, generator: torch.Generator) -> Tensor:
        """A point on the way, column by column, to the extreme point in a random direction."""
        extreme = self.lowest_point(self.random_slope(generator), rounds=1)
        return self.origin.lerp(extreme, self.random_slope(generator) + 0.5)

    def lowest_point(self, slope: Tensor, rounds: int) -> Tensor:
        """The point that minimises `slope . point`; with few `rounds`, a reachable one near it."""
        corner = self._corner(slope)
        if self.axes is None:
            return corner
        weight, room, _ = self._in_units(slope, corner)
        used, _ = self._spend(weight, room, rounds)
        return (self.origin - slope.sign() * used * self.axes).clamp_(self.low, self.high)

    def least(self, slope: Tensor) -> Tensor:
        """The minimum of `slope . point`, as a dual value: rounding aside, never too high."""
        corner = self._corner(slope)
        if self.axes is None:
            return (slope * corner).sum(1)
        weight, room, unit = self._in_units(slope.detach(), corner)
        used, ceiling = self._spend(weight, room, EXACT_ROUNDS)
        # Any split of the weights between the ball and the box bounds the fall.
        in_ball = torch.minimum(weight, ceiling)
        fall = _norm(in_ball, self.dual_p) + ((weight - in_ball) * room).sum(1, keepdim=True)
        # The last term is 0. It completes the gradient, which is the lowest point.
        moved = (slope - slope.detach()) * slope.detach().sign() * used * self.axes
        return (slope * self.origin).sum(1) - (fall * unit)[:, 0] - moved.sum(1)

    def _corner(self, slope: Tensor) -> Tensor:
        return torch.lerp(self.high, self.low, (slope > 0).to(slope.dtype))

    def _in_units(self, slope: Tensor, corner: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each column's gain per axis over a unit, its room in axes, and that unit."""
        assert self.axes is not None
        room = (corner - self.origin).abs_() / self.axes.clamp(min=_tiny(slope))
        weight = slope.abs() * self.axes * room.sign()
        unit = weight.amax(1, keepdim=True).clamp(min=_tiny(slope))
        return weight / unit, room, unit

    def _spend(self, weight: Tensor, room: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
        """The `used <= room` in the unit ball with most `weight . used`, and the dual split."""
        if self.p == 1:
            # The heaviest columns fill first. Few are needed, so a full sort is rarely worth it.
            for count in (min(64, weight.shape[1]), weight.shape[1]):
                heaviest, order = weight.topk(count)
                rooms = room.gather(1, order)
                spent = rooms.cumsum(1)
                if (spent[:, -1] >= 1).all():
                    break
            shares = (1 - spent + rooms).clamp_(min=0).minimum(rooms)
            price = (heaviest * (spent >= 1)).amax(1, keepdim=True)
            return torch.zeros_like(room).scatter_(1, order, shares), price

        # Columns that reach the box keep their room, and the others share what is left.
        full, free_weight, left = torch.zeros_like(room), weight, torch.ones_like(room[:, :1])
        for remaining in reversed(range(rounds)):
            top = free_weight.amax(1, keepdim=True).clamp_(min=_tiny(room))
            shape = (free_weight / top) ** (1 / (self.p - 1))
            size = left / _norm(shape, self.p).clamp_(min=1)
            wish = shape * size
            filled = (wish - room).clamp_(min=0).sign_()
            if not (remaining and filled.any()):
                break
            full += filled
            free_weight = weight * (1 - full)
            spent = ((room * full) ** self.p).sum(1, keepdim=True)
            left = (1 - spent).clamp_(min=0) ** (1 / self.p)
        used = torch.minimum(wish + full, room)
        ceiling = top * (used / size.clamp(min=_tiny(room))) ** (self.p - 1)
        return used, torch.maximum(ceiling * full.sign(), free_weight).nan_to_num_()


def _norm(sizes: Tensor, p: float) -> Tensor:
    if p == 2:
        return torch.linalg.vector_norm(sizes, dim=1, keepdim=True)  # type: ignore[no-any-return]
    top = sizes.amax(1, keepdim=True).clamp(min=_tiny(sizes))
    return top * torch.linalg.vector_norm(sizes / top, p, dim=1, keepdim=True)  # type: ignore[no-any-return]


def _tiny(like: Tensor) -> float:
    return torch.finfo(like.dtype).tiny
