"""Margins and their gradients for the attack, in as few tensor operations as will do."""

import torch
from torch import Tensor

from advrisk.runtime.errors import InputError
from advrisk.torch.network import Network, leads, refuse_misfit

_SOFTNESS = 0.6


class Gauge:
    """Measures a batch at one set of points after another.

    Only the model's own pass goes through autograd. On small networks the count of operations
    sets the pace, and margins are linear in the logits, so their part is written out.
    """

    def __init__(self, network: Network, origin: Tensor, codes: Tensor, run: Tensor | None):
        self.network, self.codes = network, codes
        self._own: Tensor | None = None
        # With many classes, each restart aims at one rival, the nearest first.
        self._rival: Tensor | None = None
        if run is not None:
            with torch.no_grad():
                order = leads(network.logits(origin.clone()), codes).argsort(1)
            rival = order.gather(1, (run[:, None] - 1) % order.shape[1])
            self._rival = rival + (rival >= codes[:, None])

    def keep(self, rows: Tensor) -> None:
        self.codes = self.codes[rows]
        self._own, self._rival = (t if t is None else t[rows] for t in (self._own, self._rival))

    def measure(self, points: Tensor, with_slope: bool = True) -> Tensor:
        """The margins at these points, of shape (rows, 1)."""
        self._inputs = self.network.inputs(points).detach().requires_grad_(with_slope)
        self._output = self.network.output(self._inputs)
        logits = self._output.detach().reshape(points.shape[0], -1).to(points.dtype)
        if self._own is None:
            refuse_misfit(self._output, self.codes)
            # +1 at the row's own logit, and -1 at the others.
            classes = torch.arange(max(2, logits.shape[1]), device=logits.device)
            own = classes[-logits.shape[1] :] == self.codes[:, None]
            self._own = 2 * own.to(points.dtype) - 1
        if logits.shape[1] > 2:
            self._rivals = logits.scatter(1, self.codes[:, None], -torch.inf)
            self._margins = logits.gather(1, self.codes[:, None]) - self._rivals.amax(1, True)
            return self._margins
        margins = (logits * self._own).sum(1, True)
        return margins - self.network.cut * self._own[:, -1:] if self.network.cut else margins

    def slope(self) -> Tensor:
        """The gradient at the points last measured, with 0 for NaN."""
        if not self._output.requires_grad:
            raise InputError("The model's output has no gradient; it must not detach it.")
        assert self._own is not None
        weights = self._own
        if weights.shape[1] > 2:
            weights = weights.relu() - self._rival_weights()
        (slope,) = torch.autograd.grad(
            self._output, self._inputs, weights.view_as(self._output), materialize_grads=True
        )
        return slope.reshape(weights.shape[0], -1).to(weights.dtype).nan_to_num(0.0, 1e30, -1e30)

    def _rival_weights(self) -> Tensor:
        if self._rival is not None:
            return torch.zeros_like(self._rivals).scatter_(1, self._rival, 1.0)
        # All rivals count while none is near, and only the best once it draws level.
        behind = self._rivals - self._rivals.amax(1, True)
        return torch.softmax(behind / (_SOFTNESS * self._margins).clamp_(min=1e-30), 1)
