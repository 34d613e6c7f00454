"""For each kind of operation: the interval of its output, and a linear bound on it."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TypeAlias

import torch
from torch import Tensor

from advrisk.torch.tape import Call, UnreadableError, Value

Interval: TypeAlias = tuple[Tensor, Tensor]

_WEIGHTED = {"linear", "conv1d", "conv2d", "conv3d"}
_REARRANGING = {
    *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "permute", "transpose"),
    *("contiguous", "clone"),
}
_AVERAGING = {
    *(f"{kind}avg_pool{n}d" for kind in ("", "adaptive_") for n in (1, 2, 3)),
    *("mean", "sum", "cat", "concat", "stack", "getitem", "pad"),
}
_DROPOUT = {"dropout", "dropout1d", "dropout2d", "dropout3d"}
_CASTS = {"to", "float", "double", "type_as"}
_MAX_POOLS = {f"{kind}max_pool{n}d" for kind in ("", "adaptive_") for n in (1, 2, 3)}


class Layer:
    """An affine operation that never falls as an input rises, such as reshaping or averaging."""

    def __init__(self, call: Call, inputs: list[Interval]):
        self.call, self.inputs = call, inputs

    def interval(self) -> Interval:
        lows, highs = zip(*self.inputs, strict=True)
        return self.call(*lows), self.call(*highs)

    def magnitude(self, output: Interval) -> Tensor | None:
        """The size of the terms that are summed, to which rounding errors are proportional."""
        if self.call.name in _REARRANGING:
            return None
        return self.call(*map(_size, self.inputs))  # type: ignore[no-any-return]

    def stretch(self, axes: Tensor) -> Tensor | None:
        """If each output follows an input of its own, how far it moves as they move by `axes`."""
        return self.call(axes) if self.call.name in _REARRANGING else None

    @cached_property
    def _at_zero(self) -> tuple[list[Tensor], Tensor]:
        zeros = [torch.zeros_like(low, requires_grad=True) for low, _ in self.inputs]
        with torch.enable_grad():
            return zeros, self.call(*zeros)

    def pull_back(self, slope: Tensor) -> tuple[list[Tensor], Tensor]:
        """Slopes and offsets with `slope . output >= slopes . inputs + offsets` in each row."""
        zeros, offset = self._at_zero
        keep = torch.is_grad_enabled()
        slopes = torch.autograd.grad(offset, zeros, slope, retain_graph=True, create_graph=keep)
        return list(slopes), row_sums(slope * offset)


class Elementwise(Layer):
    """An affine operation in which each output has one term from each input, of either sign."""

    def interval(self) -> Interval:
        corners = torch.stack([self.call(*corner) for corner in product(*self.inputs)])
        return corners.amin(0), corners.amax(0)

    def magnitude(self, output: Interval) -> Tensor:
        return _size(output) + 2 * self._at_zero[1].abs()

    def stretch(self, axes: Tensor) -> Tensor | None:
        (zeros,), offset = self._at_zero
        if offset.shape != axes.shape:
            return None
        ones, keep = torch.ones_like(offset), torch.is_grad_enabled()
        (scale,) = torch.autograd.grad(offset, zeros, ones, retain_graph=True, create_graph=keep)
        return scale.abs() * axes


class Weighted(Layer):
    """A linear layer or a convolution."""

    def _with(self, weight: Tensor, inputs: Tensor) -> Tensor:
        kwargs = {k: v for k, v in self.call.kwargs.items() if k not in ("weight", "bias")}
        args = (self.call.args[0], weight, None, *self.call.args[3:])
        return replace(self.call, args=args, kwargs=kwargs)(inputs)  # type: ignore[no-any-return]

    @cached_property
    def _sizes(self) -> Tensor:
        return self.call.argument(1, "weight").abs()  # type: ignore[no-any-return]

    def interval(self) -> Interval:
        ((low, high),) = self.inputs
        centre, radius = self.call((low + high) / 2), self._with(self._sizes, (high - low) / 2)
        return centre - radius, centre + radius

    def magnitude(self, output: Interval) -> Tensor:
        return self._with(self._sizes, _size(self.inputs[0])) + self._at_zero[1].abs()

    def ball_radius(self, axes: Tensor, dual_p: float) -> Tensor:
        """By Hoelder, how far each output moves as the input moves in a ball with these axes."""
        # A lower power is still valid, and this one keeps clear of underflow.
        power, tiny = min(dual_p, 24.0), torch.finfo(torch.float64).tiny
        weights, axes = self._sizes.double(), axes.double()
        tops = [sizes.detach().max().clamp(min=tiny) for sizes in (weights, axes)]
        sums = self._with((weights / tops[0]) ** power, (axes / tops[1]) ** power)
        radius: Tensor = (sums + tiny**0.5) ** (1 / power) * tops[0] * tops[1]
        return radius.to(self._sizes.dtype)


class Rectifier(Layer):
    """ReLU, or leaky ReLU: below the chord, and above any line through 0 between its slopes."""

    def __init__(self, call: Call, inputs: list[Interval], leak: float):
        super().__init__(call, inputs)
        self.leak = leak
        self.choice: Tensor | None = None

    def magnitude(self, output: Interval) -> None:
        return None

    @cached_property
    def chord(self) -> Tensor:
        """The slope of the chord of a plain ReLU: 0 or 1 unless the input can change sign."""
        ((low, high),) = self.inputs
        above = high.relu()
        return above / (above + (-low).relu()).clamp(min=torch.finfo(low.dtype).tiny ** 0.5)

    @cached_property
    def _lines(self) -> tuple[Tensor, Tensor, Tensor]:
        """The default lower slope, the chord's height at 0, and where the input changes sign."""
        ((low, high),) = self.inputs
        height = torch.maximum(self.chord * (-low).relu(), (1 - self.chord) * high.relu())
        return (high > -low).to(low.dtype), height, ((low < 0) & (high > 0)).to(low.dtype)

    def pull_back(self, slope: Tensor) -> tuple[list[Tensor], Tensor]:
        lower, height, unstable = self._lines
        if self.choice is not None:
            lower = torch.lerp(lower, self.choice, unstable)
        bent = slope * (1 - self.leak)
        rising = bent.relu()
        falling = bent - rising
        slopes = (slope - bent) + rising * lower + falling * self.chord
        return [slopes], row_sums(falling * height)


class MaxPool(Layer):
    """A window's maximum is at least its surest entry, and at most a chord in that entry."""

    def magnitude(self, output: Interval) -> None:
        return None

    @cached_property
    def _lines(self) -> tuple[Tensor, Tensor, Tensor]:
        ((low, high),) = self.inputs
        planes = -int(self.call.name[-2])
        surest_low, surest = self.call(low, return_indices=True)
        surest, flat_high = surest.flatten(planes), high.flatten(planes)
        surest_high = flat_high.gather(-1, surest).view_as(surest_low)
        kernel, stride = self.call.argument(1, "kernel_size"), self.call.argument(2, "stride")
        disjoint = stride in (None, kernel) and self.call.argument(4, "dilation", 1) == 1
        if disjoint and not self.call.name.startswith("adaptive"):
            flat_high = flat_high.scatter(-1, surest, -math.inf)
        others = self.call(flat_high.view_as(high)).maximum(surest_low)
        width = (surest_high - surest_low).clamp(min=torch.finfo(low.dtype).tiny ** 0.5)
        chord = (surest_high - others).relu() / width
        return surest, chord, others - chord * surest_low

    def pull_back(self, slope: Tensor) -> tuple[list[Tensor], Tensor]:
        (surest, chord, height), planes = self._lines, -int(self.call.name[-2])
        low = self.inputs[0][0]
        falling = slope.clamp(max=0)
        passed = (slope - falling + falling * chord).flatten(planes)
        slopes = torch.zeros_like(low).flatten(planes).scatter_add(-1, surest, passed)
        return [slopes.view_as(low)], row_sums(falling * height)


def layer_for(call: Call, inputs: list[Interval]) -> Layer:
    """The rule for a call. Whatever is not listed here has none."""
    name, first = call.name, call.argument(0, "")
    operands = [isinstance(item, Value) for item in (*call.args, *call.kwargs.values())]
    only_first = sum(operands) == 1 and isinstance(first, Value)
    if call.result.dtype != inputs[0][0].dtype:
        raise UnreadableError(f"its {name} changes the dtype")
    if not _keeps_rows(call, [low for low, _ in inputs]):
        raise UnreadableError(f"its {name} does not keep one row for each input row")
    if name in _WEIGHTED and only_first:
        return Weighted(call, inputs)
    if name == "relu" or (name == "leaky_relu" and 0 <= call.argument(1, "negative_slope", 0) <= 1):
        return Rectifier(
            call, inputs, 0 if name == "relu" else call.argument(1, "negative_slope", 0.01)
        )
    if name in _MAX_POOLS and call.function.__module__.startswith("torch.nn"):
        return MaxPool(call, inputs)
    if name in _REARRANGING | _AVERAGING:
        return Layer(call, inputs)
    if (name in _CASTS and only_first) or (
        name in _DROPOUT and not call.argument(2, "training", 1)
    ):
        return Layer(replace(call, name="clone"), inputs)
    if (
        name in ("add", "sub", "rsub", "neg")
        or (name == "mul" and sum(operands) == 1)
        or (name == "div" and only_first and call.kwargs.get("rounding_mode") is None)
        or (name == "batch_norm" and only_first and not call.argument(5, "training"))
    ):
        return Elementwise(call, inputs)
    raise UnreadableError(f"it uses {name}")


def _keeps_rows(call: Call, inputs: list[Tensor]) -> bool:
    if call.result.shape[:1] != inputs[0].shape[:1]:
        return False
    if call.name not in ("permute", "transpose", "stack", "getitem"):
        return True

    def row_numbers(like: Tensor) -> Tensor:
        numbers = torch.arange(len(like), device=like.device)
        return numbers.view(-1, *[1] * (like.ndim - 1)).expand_as(like)

    return torch.equal(call(*map(row_numbers, inputs)), row_numbers(call.result))


def row_sums(values: Tensor) -> Tensor:
    return values.reshape(len(values), -1).sum(1)


def _size(interval: Interval) -> Tensor:
    return torch.maximum(-interval[0], interval[1])
