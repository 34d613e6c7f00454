"""A user's threat and bounds, checked once and then applied to batches of tensors."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advrisk.problem import read_features
from advrisk.problem.budgets import named_columns, resolve_threat
from advrisk.runtime.errors import InputError, UnitsWarning
from advrisk.threats import Ball, Box, Reach, as_threat
from advrisk.torch.region import Region


class Moves:
    """What an attacker may do to the rows of any batch."""

    def __init__(self, eps: Any, norm: Any, threat: Any, bounds: Any):
        self.threat = as_threat(eps.cpu() if isinstance(eps, Tensor) else eps, norm, threat)
        if not isinstance(self.threat, Ball | Box):
            by_class = self.threat.items()
            self.threat = {0 if label == -1 else label: shape for label, shape in by_class}
        shapes = [self.threat] if isinstance(self.threat, Ball | Box) else self.threat.values()
        if any(shape.scale == "minmax" for shape in shapes):
            raise InputError("scale='minmax' would change with each batch; give scale as numbers.")
        self.bounds = None if bounds is None else _read_bounds(bounds)
        self._eps_shape = tuple(getattr(eps, "shape", ()))
        self._reaches: dict[tuple[torch.Size, int], Reach] = {}

        # One radius for every column needs no resolving, which would slow a short attack.
        ball, self._plain = self.threat, None
        unscaled = isinstance(ball, Ball) and ball.scale is None and not ball.locked
        if unscaled and isinstance(ball, Ball) and isinstance(ball.eps, float):
            radius = np.full((1, 1), ball.eps)
            self._plain = Reach(ball.norm, radius, radius)
            width = float((self.bounds[1] - self.bounds[0]).max()) if self.bounds else math.inf
            if ball.norm == math.inf and ball.eps > width:
                note = (
                    f"eps {ball.eps:g} is wider than bounds, so a row can move anywhere. If eps "
                    f"counts pixel levels, pass '{ball.eps:g}/255'."
                )
                warnings.warn(note, UnitsWarning, stacklevel=3)

    def region(self, x: Tensor, codes: Tensor, share: float = 1.0) -> Region:
        """The region of the rows of `x`, under `share` of the budget."""
        origin = x.reshape(len(x), -1)
        by_class = not isinstance(self.threat, Ball | Box)
        reach = self._reach(x.shape[1:], int(codes.max()) + 1 if by_class else 1)
        rows = codes if by_class else slice(1)
        down, up = (origin.new_tensor(side * share)[rows] for side in (reach.down, reach.up))
        low, high = origin - down, origin + up
        least, most = torch.stack(origin.aminmax()).tolist()
        if not math.isfinite(most - least):
            _refuse_non_finite(origin)
        if self.bounds is not None:
            low, high = (self._clamp(side, x.shape[1:]) for side in (low, high))
            if least < self.bounds[0].max() or most > self.bounds[1].min():
                self._refuse_outside(origin, self._clamp(origin.clone(), x.shape[1:]))
                # A value that rounding left just outside the bounds still reaches itself.
                low, high = low.minimum(origin), high.maximum(origin)
        return Region(origin, low, high, reach.p, None if reach.is_box else up.expand_as(origin))

    def _reach(self, row_shape: torch.Size, n_classes: int) -> Reach:
        if self._plain is not None:
            return self._plain
        if (row_shape, n_classes) not in self._reaches:
            features, threat = read_features(np.zeros((1, *row_shape))), self.threat
            if isinstance(threat, Ball) and len(self._eps_shape) > 1:  # one eps a channel, say
                eps = torch.tensor(threat.eps, dtype=torch.float64).view(self._eps_shape)
                threat = Ball(_as_row(eps, row_shape, "The values of eps")[0].tolist(), "inf")
            named_columns(threat, features)
            labels = () if isinstance(self.threat, Ball | Box) else self.threat
            last = max([n_classes - 1, *(k for k in labels if isinstance(k, int | np.integer))])
            reach = resolve_threat(threat, features, np.arange(last + 1))
            self._reaches[row_shape, n_classes] = reach
        return self._reaches[row_shape, n_classes]

    def _clamp(self, rows: Tensor, row_shape: torch.Size) -> Tensor:
        assert self.bounds is not None
        if not any(end.ndim for end in self.bounds):  # Numbers clamp faster than tensors.
            return rows.clamp_(*map(float, self.bounds))
        return rows.clamp_(*(_as_row(end.to(rows), row_shape, "bounds") for end in self.bounds))

    def _refuse_outside(self, origin: Tensor, inside: Tensor) -> None:
        assert self.bounds is not None
        excess = (origin - inside).abs()
        if excess.max() > 4 * torch.finfo(torch.float32).eps * inside.abs().max():
            row, column = divmod(int(excess.argmax()), origin.shape[1])
            raise InputError(
                f"x ranges from {origin.min():g} to {origin.max():g}, outside bounds "
                f"({self.bounds[0].min():g}, {self.bounds[1].max():g}): row {row}, column {column} "
                f"is {origin[row, column]:g}. Rescale x or change bounds."
            )


def _as_row(values: Tensor, row_shape: torch.Size, name: str) -> Tensor:
    try:
        return values.expand(1, *row_shape).reshape(1, -1)
    except RuntimeError:
        raise InputError(
            f"{name}, of shape {tuple(values.shape)}, do not fit rows of shape {tuple(row_shape)}."
        ) from None


def _read_bounds(bounds: Any) -> tuple[Tensor, Tensor]:
    try:
        low, high = (torch.as_tensor(end, dtype=torch.float64, device="cpu") for end in bounds)
        if (low <= high).all():
            return low, high
    except (TypeError, ValueError, RuntimeError):
        pass
    raise InputError(
        f"bounds must be (low, high) with low <= high, as numbers or arrays, not {bounds!r}."
    )


def _refuse_non_finite(origin: Tensor) -> None:
    for row, column in (~origin.isfinite()).nonzero()[:1].tolist():
        raise InputError(f"x has {origin[row, column]} at row {row}, column {column}.")
