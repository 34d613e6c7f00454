"""Descent on the raw margin. A loss may be flat where a row can still be broken; it is not."""

import math
from typing import Any

import torch
from torch import Tensor

from advrisk.runtime.errors import InputError
from advrisk.torch.moves import Moves
from advrisk.torch.network import (
    Network,
    is_wrong,
    leads,
    narrow,
    probing,
    read_batch,
    refuse_misfit,
    rivals,
)
from advrisk.torch.region import EXACT_ROUNDS, Region

_MOMENTUM = 0.25
_SHRINK = 0.7
_SOFTNESS = 0.6
_QUICK_ROUNDS = 2
_PATIENCE = 3
_HOPELESS = 0.15


def attack(
    model: Any,
    x: Any,
    y: Any,
    *,
    eps: Any = None,
    norm: Any = None,
    threat: Any = None,
    bounds: Any = None,
    steps: int = 50,
    restarts: int = 1,
    stop_early: bool = False,
    seed: int = 0,
) -> Tensor:
    """For each row, the reachable point with the lowest margin that the search finds.

    The margin is the true logit less the best other; for one logit, that logit times -1 or +1.
    The model runs in eval mode. Its modes, buffers and gradients, and the global random state,
    are left as they were. A row that stays right is not thereby proved robust.

    Args:
        model: Maps rows to logits of shape (n,), (n, 1) or (n, classes).
        x: Rows of shape (n, ...).
        y: Class numbers from 0, booleans, -1 and +1, or one-hot rows.
        eps, norm, threat: As for `optimal_risk`; any l-p ball or box.
        bounds: `(low, high)` for the values of x: numbers, or arrays that broadcast to a row.
        steps: Gradient steps in each run.
        restarts: Runs. The first starts at x; the others start at random points, and with many
            classes aim at one rival class after another.
        stop_early: Leave a row once it is misclassified, or clearly out of reach in this run.
            Use it to count errors, not to find the lowest margins.

    Returns:
        Points shaped like x, on the model's device and in its dtype.

    >>> model = torch.nn.Linear(2, 1, bias=False)
    >>> _ = torch.nn.init.ones_(model.weight)
    >>> attack(model, torch.tensor([[0.5, 0.125]]), [1], eps=0.25, norm="inf", bounds=(0, 1))
    tensor([[0.2500, 0.0000]])
    """
    moves = Moves(eps, norm, threat, bounds)
    refuse_bad_counts(steps=steps, restarts=restarts)
    with probing(model):
        network, x, codes = read_batch(model, x, y)
        region = moves.region(x, codes)
        network.refuse_unstable(region.origin)
        points, _ = search(network, region, codes, steps, restarts, stop_early, seed)
        return narrow(points, region.origin, network.dtype).reshape(x.shape)


def refuse_bad_counts(least: int = 1, **counts: Any) -> None:
    for name, count in counts.items():
        if not (hasattr(count, "__index__") and count >= least):
            raise InputError(f"{name} must be a whole number of at least {least}, not {count!r}.")


def search(
    network: Network,
    region: Region,
    codes: Tensor,
    steps: int,
    restarts: int,
    stop_early: bool,
    seed: int,
) -> tuple[Tensor, Tensor]:
    """The best flat point of each row over all runs, and its margin: infinite if never a number."""
    generator = torch.Generator().manual_seed(seed)
    points, margins = _descend(network, region, codes, steps, 0, stop_early, generator)
    for run in range(1, restarts):
        rows = (~(is_wrong(margins, codes) & stop_early)).nonzero()[:, 0]
        if not len(rows):
            break
        found, lows = _descend(
            network, region[rows], codes[rows], steps, run, stop_early, generator
        )
        better = lows < margins[rows]
        points[rows[better]], margins[rows[better]] = found[better], lows[better]
    return points, margins


def _descend(
    network: Network,
    region: Region,
    codes: Tensor,
    steps: int,
    run: int,
    stop_early: bool,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """One run: signed steps in a box, or Frank-Wolfe steps in a ball, which need no projection.

    A stride starts as the whole region. It shrinks over the run, and whenever a row's margin rises.
    """
    point = region.random_point(generator) if run else region.origin.clone()
    gauge = _Gauge(network, region, codes, run)
    margin, heading = gauge.measure(point), gauge.slope()
    if not (moving := heading.abs().amax(1) > 0).all():
        heading = torch.where(moving[:, None], heading, region.random_slope(generator))
    start, stride = margin, torch.ones_like(margin)
    best, lowest = point, margin.nan_to_num(math.inf, math.inf, -math.inf)
    rows, history, settled = torch.arange(len(point), device=point.device), [lowest], []

    for step in range(steps):
        size = stride * (1 - (step / steps) ** 3)
        if region.axes is None:
            point = heading.sign().mul_(region.width).mul_(-size).add_(point)
            point.clamp_(region.low, region.high)
        else:
            rounds = _QUICK_ROUNDS if step else EXACT_ROUNDS
            point = point.lerp(region.lowest_point(heading, rounds), size)
        last, margin = margin, gauge.measure(point, with_slope=step + 1 < steps)
        best.lerp_(point, (margin < lowest).to(point.dtype))
        lowest = lowest.fmin(margin)
        if step + 1 == steps:
            break
        heading = gauge.slope().add_(heading, alpha=_MOMENTUM)
        stride = torch.where(margin > last, stride * _SHRINK, stride)
        if not stop_early:
            continue

        history = [*history[-_PATIENCE:], lowest]
        done = is_wrong(lowest, gauge.codes[:, None])
        if len(history) > _PATIENCE:
            done |= _is_hopeless(start, history[0], lowest, steps - step)
        if done.all():
            break
        # Dropping rows costs a copy, so wait for a share of them.
        if 8 * int(done.sum()) >= len(done):
            leave, keep = done.nonzero()[:, 0], (~done).nonzero()[:, 0]
            settled.append((rows[leave], best[leave], lowest[leave]))
            region, history = region[keep], [earlier[keep] for earlier in history]
            states = rows, point, best, heading, lowest, stride, start, margin
            rows, point, best, heading, lowest, stride, start, margin = (s[keep] for s in states)
            gauge.keep(keep)
    if settled:
        rows, best, lowest = map(torch.cat, zip(*settled, (rows, best, lowest), strict=True))
        best, lowest = best[order := rows.argsort()], lowest[order]
    return best, lowest[:, 0]


class _Gauge:
    """Margins and their slopes. Only the model's own pass goes through autograd, for speed."""

    def __init__(self, network: Network, region: Region, codes: Tensor, run: int):
        self.network, self.codes = network, codes
        self._signs = (2 * codes[:, None] - 1).to(region.origin.dtype)
        self._checked = False
        # With many classes, each restart aims at one rival, the nearest first.
        self._rival: Tensor | None = None
        if run:
            with torch.no_grad():
                order = leads(network.logits(region.origin.clone()), codes).argsort(1)
            self._rival = order[:, (run - 1) % order.shape[1], None]

    def keep(self, rows: Tensor) -> None:
        self.codes, self._signs = self.codes[rows], self._signs[rows]
        self._rival = None if self._rival is None else self._rival[rows]

    def measure(self, points: Tensor, with_slope: bool = True) -> Tensor:
        """The margins at these points, of shape (rows, 1)."""
        self._inputs = self.network.inputs(points).detach().requires_grad_(with_slope)
        with torch.set_grad_enabled(with_slope):
            self._output = self.network.output(self._inputs)
        if not self._checked:
            refuse_misfit(self._output, self.codes)
            self._checked = True
        logits = self.network.as_logits(self._output.detach(), len(self.codes))
        self._leads = logits * self._signs if logits.shape[1] == 1 else leads(logits, self.codes)
        return self._leads if logits.shape[1] == 1 else self._leads.amin(1, keepdim=True)

    def slope(self) -> Tensor:
        """The gradient at the points last measured, with 0 for NaN."""
        if not self._output.requires_grad:
            raise InputError("The model's output has no gradient; it must not detach it.")
        weights = self._weights().to(self._output.dtype).view(self._output.shape)
        (slope,) = torch.autograd.grad(self._output, self._inputs, weights, materialize_grads=True)
        flat = slope.reshape(len(self.codes), -1).to(self._signs.dtype)
        return flat.nan_to_num(0.0, 1e30, -1e30)

    def _weights(self) -> Tensor:
        """On the logits: the row's own, less its rivals'."""
        lead, signs = self._leads, self._signs
        if lead.shape[1] == 1:
            return signs if self._output.numel() == len(signs) else torch.cat([-signs, signs], 1)
        if self._rival is None:
            # All rivals count while none is near, and only the best once it draws level.
            margin = lead.amin(1, keepdim=True)
            mix = torch.softmax((margin - lead) / (_SOFTNESS * margin).clamp(min=1e-30), 1)
        else:
            mix = torch.zeros_like(lead).scatter_(1, self._rival, 1.0)
        weights = lead.new_ones(len(lead), lead.shape[1] + 1)
        return weights.scatter_(1, rivals(self.codes, weights.shape[1]), -mix)


def _is_hopeless(start: Tensor, earlier: Tensor, lowest: Tensor, steps_left: int) -> Tensor:
    """Whether a margin is still large beside its fall so far, and falls too slowly to reach 0."""
    stalled = (earlier - lowest) * steps_left < _PATIENCE * lowest
    return stalled & (lowest > _HOPELESS * (start - lowest))
