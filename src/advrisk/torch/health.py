"""The two ways in which training with a bounded loss stalls without a sign."""

import warnings

import numpy as np
import torch
from torch import Tensor

from advrisk.losses import Loss
from advrisk.torch.network import is_wrong

_DEAD_ROWS = 64
_CONSTANT_STEPS = 50
_FLAT = 1e-4


class TrainingWarning(UserWarning):
    """Training has stalled: the loss gives no gradient, or the model predicts one class."""


class Health:
    """Watches the training batches, and warns once of each way of stalling.

    Attributes:
        dead: The loss is flat at every recent row, although a quarter or more are misclassified.
        collapsed: For the last 50 batches the model has predicted one class, whatever the label.
    """

    def __init__(self, loss: Loss):
        self.dead = self.collapsed = False
        self._loss = loss
        self._steep = float(abs(loss.derivative(np.r_[0, np.geomspace(1e-6, 1e3, 64)])).max())
        self._flat_rows = self._flat_errors = self._constant_steps = self._constant_errors = 0
        self._constant_class = -1
        self._warned: set[str] = set()

    def watch_slopes(self, margins: Tensor, codes: Tensor) -> None:
        if (self._loss.derivative(margins).abs() > _FLAT * self._steep).any():
            self._flat_rows = self._flat_errors = 0
        else:
            self._flat_rows += len(margins)
            self._flat_errors += int(is_wrong(margins, codes).sum())
        self.dead = _DEAD_ROWS <= self._flat_rows <= 4 * self._flat_errors
        if self.dead:
            self._warn(
                f"The gradients are dead: {self._loss} is flat at the worst margin of every recent "
                "row, so the model cannot learn. Lengthen warmup, lower eps or use a smoother loss."
            )

    def watch_predictions(self, logits: Tensor, codes: Tensor) -> None:
        predicted = (logits[:, 0] > 0).long() if logits.shape[1] == 1 else logits.argmax(1)
        first, last = torch.stack(predicted.aminmax()).tolist()
        if not first == last == self._constant_class:
            self._constant_class, self._constant_steps, self._constant_errors = first, 0, 0
        self._constant_steps += 1
        self._constant_errors += int((predicted != codes).sum())
        self.collapsed = self._constant_steps >= _CONSTANT_STEPS and self._constant_errors > 0
        if self.collapsed:
            self._warn(
                f"The model has collapsed to a constant: it predicted class {first} throughout the "
                f"last {_CONSTANT_STEPS} batches. Lengthen warmup, lower eps or weigh the classes. "
                "advrisk.optimal_risk shows whether any classifier beats a constant at this eps."
            )

    def _warn(self, message: str) -> None:
        kind = message.partition(":")[0]
        if kind not in self._warned:
            self._warned.add(kind)
            warnings.warn(message, TrainingWarning, stacklevel=2)
