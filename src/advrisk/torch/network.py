"""Calling a user's network: its inputs, labels, logits and margins, with no side effects."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from advrisk.runtime.errors import InputError

_RESHAPES = ("View", "Squeeze", "Unsqueeze", "Select", "Reshape", "Slice", "Alias", "ToCopy")


@dataclass(frozen=True, eq=False)
class Network:
    """A model as a function from flat rows to logits of shape (rows, classes).

    Attributes:
        dtype: What the model is given. Searches run in at least single precision.
        cut: Subtracted from the score of a model with two classes.
    """

    model: Callable[[Tensor], Any]
    row_shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    cut: float = 0.0

    @classmethod
    def of(cls, model: Any, x: Tensor, cut: float = 0.0) -> "Network":
        """For rows shaped like those of `x`, on the device and in the dtype of the weights."""
        if not callable(model):
            raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
        weights = chain(model.parameters(), model.buffers()) if isinstance(model, nn.Module) else ()
        like = next(t for t in chain(weights, [x, x.new_zeros(0) * 1.0]) if t.is_floating_point())
        return cls(model, tuple(x.shape[1:]), like.dtype, like.device, cut)

    @property
    def working_dtype(self) -> torch.dtype:
        return torch.promote_types(self.dtype, torch.float32)

    def place(self, values: Any) -> Tensor:
        """A detached copy on the model's device, which autograd can use."""
        return torch.asarray(
            values.detach() if isinstance(values, Tensor) else values,
            dtype=self.working_dtype,
            device=self.device,
            copy=True,
        )

    def inputs(self, points: Tensor) -> Tensor:
        return points.reshape(points.shape[0], *self.row_shape).to(self.dtype)

    def output(self, inputs: Tensor) -> Tensor:
        """The model's logits as it shapes them."""
        output = self.model(inputs)
        output = getattr(output, "logits", output)
        if not (isinstance(output, Tensor) and output.is_floating_point()):
            kind = output.dtype if isinstance(output, Tensor) else type(output).__name__
            raise InputError(f"The model must return a tensor of logits, not {kind}.")
        n_rows = inputs.shape[0]
        rows, *sizes = output.shape if output.ndim and n_rows > 1 else (1, *output.shape)
        if rows != n_rows or sum(size > 1 for size in sizes) > 1:
            raise InputError(
                f"The model must return logits of shape (n,), (n, 1) or (n, classes), but gave "
                f"{tuple(output.shape)} for {n_rows} rows."
            )
        return output

    def logits(self, points: Tensor) -> Tensor:
        """Of shape (rows, 1) for two classes: the score of the second."""
        output = self.output(self.inputs(points)).reshape(len(points), -1).to(points.dtype)
        if output.shape[1] == 2:
            output = output[:, 1:] - output[:, :1]
        if self.cut and output.shape[1] > 1:
            raise InputError(f"A threshold needs two classes; the model has {output.shape[1]}.")
        return output - self.cut if self.cut else output

    def refuse_unstable(self, points: Tensor) -> None:
        """A row's output must not vary from call to call, or with the rest of its batch."""
        few = points[:4]

        def differ(first: Tensor, second: Tensor, floor: float) -> bool:
            size, change = (t.nan_to_num(0, 0, 0).abs().max() for t in (first, first - second))
            return float(change) > floor + 1e2 * precision * float(size)

        precision = max(torch.finfo(self.dtype).eps, autocast_eps(self.device))
        with torch.no_grad():
            mixed, alike = self.logits(few.clone()), self.logits(few[:1].repeat(len(few), 1))
            if torch.equal(mixed[0], alike[0]):
                return
            if differ(mixed, self.logits(few.clone()), 0.0):
                raise InputError(
                    "The model is random even in eval mode: it gave two outputs for one input, so "
                    "its robust error is not defined. Fix its noise, or average over it."
                )
            if differ(mixed[0], alike[0], precision**0.5):
                raise InputError(
                    "The model's output for a row depends on the other rows of its batch, even in "
                    "eval mode, as batch norm does without running statistics."
                )


def autocast_eps(device: torch.device) -> float:
    """The relative rounding of autocast on this device; 0 when it is off."""
    on = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.finfo(torch.get_autocast_dtype(device.type)).eps if on else 0.0


@contextmanager
def probing(model: Any) -> Iterator[None]:
    """Eval mode with autograd on; every module's mode is restored, whatever happens."""
    training = [m for m in model.modules() if m.training] if isinstance(model, nn.Module) else []
    # Autocast would cache weights cast without a gradient, and hand them to the training step.
    cached = torch.is_autocast_cache_enabled()
    try:
        torch.set_autocast_cache_enabled(False)
        for module in training:
            module.training = False
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_autocast_cache_enabled(cached)
        for module in training:
            module.training = True


def read_batch(model: Any, x: Any, y: Any) -> tuple[Network, Tensor, Tensor]:
    """The network, the rows on its device, and their class numbers."""
    try:
        x, y = torch.as_tensor(x), torch.as_tensor(y).detach()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"x and y must be tensors of numbers: {error}") from error
    if x.ndim == 0 or x.numel() == 0 or y.shape[:1] != x.shape[:1]:
        raise InputError(
            f"x and y must have the same, positive number of rows; their shapes are "
            f"{tuple(x.shape)} and {tuple(y.shape)}."
        )
    network = Network.of(model, x)
    return network, network.place(x), _class_numbers(y.to(network.device).reshape(len(y), -1))


def _class_numbers(y: Tensor) -> Tensor:
    if y.shape[1] > 1:
        if not (((y == 0) | (y == 1)).all() and (y.sum(1) == 1).all()):
            raise InputError(
                "A y with several columns must be one-hot; soft labels have no margin."
            )
        return y.long().argmax(1)
    codes = y[:, 0].to(torch.int64, copy=True)
    signs = bool(codes.min() < 0)
    if not (signs or y.is_floating_point()):
        return codes
    wrong = (codes != y[:, 0]) | (signs & (codes.abs() != 1))
    for row in wrong.nonzero()[:1, 0].tolist():
        found = y[row, 0] if codes[row] != y[row, 0] else torch.unique(codes)[:8]
        raise InputError(f"y must hold class numbers from 0, or -1 and +1, not {found.tolist()}.")
    return codes.clamp_(min=0)


def refuse_misfit(output: Tensor, codes: Tensor) -> None:
    """The output must be logits, for every class in `codes`."""
    if output.numel() == len(codes) and _ends_in_sigmoid(output):
        raise InputError(
            "The model ends in a sigmoid, so its score is never negative. Return the logit."
        )
    n_classes = max(2, output.numel() // len(codes))
    if codes.max() >= n_classes:
        raise InputError(
            f"y holds the class {int(codes.max())}, but the model has only the classes 0 to "
            f"{n_classes - 1}."
        )


def leads(logits: Tensor, codes: Tensor) -> Tensor:
    """By how much each row's class leads each other class, of shape (rows, classes - 1)."""
    if logits.shape[1] == 1:
        return logits * (2 * codes[:, None] - 1)
    return logits.gather(1, codes[:, None]) - logits.gather(1, rivals(codes, logits.shape[1]))


def rivals(codes: Tensor, n_classes: int) -> Tensor:
    """The other classes of each row, in order."""
    others = torch.arange(n_classes - 1, device=codes.device)
    return others + (others >= codes[:, None])


def is_wrong(margins: Tensor, codes: Tensor) -> Tensor:
    """A margin of 0 goes to the first class, and NaN is neither right nor wrong."""
    return (margins < 0) | ((margins == 0) & (codes != 0))


def narrow(points: Tensor, origin: Tensor, dtype: torch.dtype) -> Tensor:
    """Round points to a narrower dtype towards their origins, so that none leaves its region."""
    if points.dtype == dtype:
        return points
    cast = points.to(dtype)
    outward = (cast - origin).abs() > (points - origin).abs()
    back = torch.where(cast > origin, -math.inf, math.inf).to(dtype)
    return torch.where(outward, cast.nextafter(back), cast)


def _ends_in_sigmoid(output: Tensor) -> bool:
    step: Any = output.grad_fn
    while step is not None and step.name().startswith(_RESHAPES):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("SigmoidBackward")
