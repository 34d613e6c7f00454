"""Certified lower bounds on margins, by intervals and by linear relaxation.

Intervals go forwards (Gowal et al. 2018) and linear bounds backwards (Zhang et al. 2018); the free
slopes of the latter can be tuned (Xu et al. 2021).
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from advrisk.runtime.errors import InputError
from advrisk.torch.layers import Interval, Layer, Rectifier, Weighted, layer_for, row_sums
from advrisk.torch.moves import Moves
from advrisk.torch.network import Network, probing, read_batch, refuse_misfit, rivals
from advrisk.torch.region import Region
from advrisk.torch.tape import Call, UnreadableError, record

_ROUNDING_UNITS = 2
_REFINED_UNITS = 24
_TUNING_STEPS = 12


def certified_margin(
    model: Any,
    x: Any,
    y: Any,
    *,
    eps: Any = None,
    norm: Any = None,
    threat: Any = None,
    bounds: Any = None,
    refine: bool = False,
) -> Tensor:
    """For each row, a lower bound on its margin at every reachable point, of shape (n,).

    A positive bound proves the row robust. The bound is exact for a linear network, and -inf for
    one with a layer that has no rule. It is differentiable in the weights, unless `refine` spends
    about a hundred more passes to tighten it. The other arguments are those of `attack`.

    >>> model = torch.nn.Linear(2, 1, bias=False)
    >>> _ = torch.nn.init.ones_(model.weight)
    >>> round(certified_margin(model, torch.ones(1, 2), [1], eps=0.25, norm="inf").item(), 4)
    1.5
    """
    moves, differentiable = Moves(eps, norm, threat, bounds), torch.is_grad_enabled() and not refine
    with probing(model), torch.set_grad_enabled(differentiable):
        network, x, codes = read_batch(model, x, y)
        try:
            return lower_margins(network, moves.region(x, codes), codes, refine=refine)
        except UnreadableError:
            return torch.full_like(codes, -math.inf, dtype=x.dtype)


def lower_margins(network: Network, region: Region, codes: Tensor, refine: bool = False) -> Tensor:
    """The bounds of `certified_margin`; raises `UnreadableError` where that would give -inf."""
    if network.dtype != network.working_dtype:
        raise UnreadableError(f"{network.dtype} rounds too coarsely; convert it with .float()")
    if len(codes) == 1:  # A second row shows which axis holds the rows.
        twice = codes.new_zeros(2)
        return lower_margins(network, region[twice], codes[twice], refine)[:1]
    with torch.autocast(network.device.type, enabled=False):
        inputs, calls = record(network, region)
        logits = (calls[-1].result if calls else inputs).reshape(len(inputs), -1)
        refuse_misfit(logits, codes)
        relaxed = _Relaxation(region, inputs, _without_softmax(calls, logits), refine)
        bound = relaxed.tuned_least if refine else relaxed.least
        bounds = torch.stack([bound(slope) for slope in _contests(logits, codes)]).amin(0)
    return (bounds - network.cut * (2 * codes - 1)).nan_to_num(-math.inf, -math.inf, -math.inf)


def training_margins(network: Network, region: Region, codes: Tensor) -> Tensor:
    """Differentiable lower bounds, which training cannot do without."""
    try:
        return lower_margins(network, region, codes)
    except UnreadableError as error:
        raise InputError(f"The model cannot be certified, as {error}.") from None


def _without_softmax(calls: list[Call], logits: Tensor) -> list[Call]:
    """A final log-softmax takes the same from every logit, which leaves the margins alone."""
    last = calls[-1] if calls else None
    if not (last and last.name == "log_softmax" and last.result.shape == logits.shape):
        return calls
    over_classes = last.argument(1, "dim") in (1, -1) and logits.shape[1] > 1
    return calls[: last.inputs[0]] if over_classes else calls


def _contests(logits: Tensor, codes: Tensor) -> Iterator[Tensor]:
    """For each rival, the weights on the logits that give a row's lead over it."""
    if logits.shape[1] == 1:
        yield (2 * codes[:, None] - 1).to(logits.dtype)
        return
    own = torch.zeros_like(logits).scatter_(1, codes[:, None], 1.0)
    for rival in rivals(codes, logits.shape[1]).T:
        yield own.scatter(1, rival[:, None], -1.0)


class _Relaxation:
    """A recorded network with an interval around every value. Value i + 1 comes from layer i."""

    def __init__(self, region: Region, inputs: Tensor, calls: list[Call], refine: bool):
        self.region, self.rounding = region, _ROUNDING_UNITS * torch.finfo(inputs.dtype).eps
        self.intervals: list[Interval] = [(region.low.view_as(inputs), region.high.view_as(inputs))]
        self.layers: list[Layer] = []
        self.noise: list[Tensor | None] = []
        # While values only rearrange or rescale the input, they too lie in a ball.
        balls = {} if region.axes is None else {0: (inputs, region.axes.reshape(inputs.shape))}
        for call in calls:
            source = call.inputs[0]
            layer = layer_for(call, [self.intervals[number] for number in call.inputs])
            if refine and isinstance(layer, Rectifier) and self._is_loose(source):
                layer.inputs = [self._refined(source)]
            low, high = layer.interval()
            if source in balls and len(call.inputs) == 1:
                centre, axes = call(balls[source][0]), balls[source][1]
                if isinstance(layer, Weighted):
                    radius = layer.ball_radius(axes, region.dual_p)
                    low, high = low.maximum(centre - radius), high.minimum(centre + radius)
                elif (stretched := layer.stretch(axes)) is not None:
                    balls[len(self.intervals)] = centre, stretched
            with torch.no_grad():
                noise = layer.magnitude((low, high))
            if noise is not None:
                noise = noise.abs() * self.rounding
                low, high = low - noise, high + noise
            self.layers.append(layer)
            self.noise.append(noise)
            self.intervals.append((low, high))

    def _is_loose(self, value: int) -> bool:
        """Intervals are exact through the first weighted layer on a box, and only there."""
        depth = sum(isinstance(layer, Weighted) for layer in self.layers[:value])
        return depth > 1 or self.region.axes is not None

    def least(self, slope: Tensor, value: int = -1) -> Tensor:
        """For each row, a lower bound on `slope . value` over the region."""
        value %= len(self.intervals)
        slopes = {value: slope.reshape(self.intervals[value][0].shape)}
        offset, best = slope.new_zeros(len(slope)), slope.new_full((len(slope),), -math.inf)
        for number in range(value, 0, -1):
            if number not in slopes:
                continue
            slope, layer, noise = (
                slopes.pop(number),
                self.layers[number - 1],
                self.noise[number - 1],
            )
            if not slopes and isinstance(layer, Rectifier):
                # Stopping at an interval can beat going on, above all after training on intervals.
                low, high = self.intervals[number]
                ends = row_sums(torch.minimum(slope * low, slope * high))
                best = best.fmax(offset + ends)
            pulled, gained = layer.pull_back(slope)
            offset = offset + gained - (0 if noise is None else row_sums(slope.abs() * noise))
            for source, part in zip(layer.call.inputs, pulled, strict=True):
                slopes[source] = slopes[source] + part if source in slopes else part
        slope = slopes[0].reshape(len(offset), -1)
        return best.fmax(offset + self.region.least(slope))

    def tuned_least(self, slope: Tensor) -> Tensor:
        """`least`, with each row's lower ReLU slopes chosen by ascent."""
        best = self.least(slope)
        rectifiers = [layer for layer in self.layers if isinstance(layer, Rectifier)]
        choices = [layer.chord.clone() for layer in rectifiers]
        for step in range(_TUNING_STEPS if rectifiers else 0):
            for layer, choice in zip(rectifiers, choices, strict=True):
                layer.choice = choice.requires_grad_()
            with torch.enable_grad():
                bound = self.least(slope)
                total = bound.sum()
            best = best.fmax(bound)
            if not total.requires_grad:
                break
            ascents = torch.autograd.grad(total, choices, materialize_grads=True)
            choices = [
                (choice + 0.4 * 0.75**step * ascent.sign()).clamp(0, 1)
                for choice, ascent in zip(choices, ascents, strict=True)
            ]
        return best

    def _refined(self, value: int) -> Interval:
        """A narrower interval, from linear bounds on each row's most doubtful units."""
        shape = self.intervals[value][0].shape
        low, high = (end.reshape(shape[0], -1).clone() for end in self.intervals[value])
        doubt = torch.minimum(-low, high)
        doubts, units = doubt.topk(min(_REFINED_UNITS, doubt.shape[1]))
        for unit in units.T[(doubts > 0).any(0), :, None]:
            pick = torch.zeros_like(low).scatter_(1, unit, 1.0)
            low.scatter_reduce_(1, unit, self.least(pick, value)[:, None], "amax")
            high.scatter_reduce_(1, unit, -self.least(-pick, value)[:, None], "amin")
        self.intervals[value] = low.view(shape), high.view(shape)
        return self.intervals[value]
