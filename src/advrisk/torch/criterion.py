"""The adversarial surrogate risk (7) as a training objective, with its warm-up inside."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from advrisk.losses import Sharpened, ShiftedSigmoid, as_loss
from advrisk.runtime.errors import unknown_name
from advrisk.threats import describe_threat
from advrisk.torch.attacks import refuse_bad_counts, search
from advrisk.torch.health import Health
from advrisk.torch.moves import Moves
from advrisk.torch.network import is_wrong, leads, probing, read_batch
from advrisk.torch.relaxation import training_margins

DEFAULT_LOSS = Sharpened(ShiftedSigmoid(0.1), 4)

_REDUCTIONS = ("mean", "sum", "none")
# The share of the warm-up that is plain cross-entropy, by the end of which eps is whole.
_CONVEX_SHARE = 0.4
_HASTE = 9


class AdversarialLoss(nn.Module):
    """The mean over a batch of `sup phi(margin)`, each row moving within the threat.

    As phi never rises, the supremum is phi of the least margin, which `attack` looks for. The
    model stays yours: it is not a submodule, so this module's `state_dict` holds only the warm-up.

    A consistent loss is flat far from 0, so it cannot train a fresh network. Over the first
    `warmup` training calls, eps therefore grows from 0, the faster the better the model copes, and
    cross-entropy gives way to `loss`. Calls in eval mode or without gradients always give the
    risk itself, and leave the warm-up where it is.

    Args:
        model, eps, norm, threat, bounds: As for `attack`.
        loss: A loss of `advrisk.losses`, its name, or a function of margins.
        steps: Attack steps in each call.
        warmup: The number of training calls after which the objective is `loss` alone, at full eps.
        certified: Apply the loss to `certified_margin`, which bounds the risk from above.
        reduction: "mean", "sum" or "none".

    Attributes:
        calls, eps_share: The training calls so far, and the share of eps that the next will use.
        health: `health.dead` and `health.collapsed` tell of a stall, as does a `TrainingWarning`.
        margins: The last call's least margins, detached.
        error: The share of the last batch that was misclassified there.

    >>> model = nn.Linear(2, 1)
    >>> criterion = AdversarialLoss(model, eps=0.1, norm="inf")
    >>> criterion(torch.rand(8, 2), torch.arange(8) % 2).backward()
    """

    def __init__(
        self,
        model: Any,
        *,
        eps: Any = None,
        norm: Any = None,
        threat: Any = None,
        bounds: Any = None,
        loss: Any = DEFAULT_LOSS,
        steps: int = 10,
        warmup: int = 800,
        certified: bool = False,
        reduction: str = "mean",
    ):
        super().__init__()
        refuse_bad_counts(steps=steps)
        refuse_bad_counts(0, warmup=warmup)
        if reduction not in _REDUCTIONS:
            raise unknown_name("reduction", reduction, _REDUCTIONS)
        self._held = [model]
        self._moves = Moves(eps, norm, threat, bounds)
        self.loss, self.steps, self.warmup = as_loss(loss), steps, warmup
        self.certified, self.reduction = certified, reduction
        self.health = Health(self.loss)
        self.margins, self.error = torch.zeros(0), math.nan
        self.calls, self.eps_share = 0, 0.0 if warmup else 1.0

    @property
    def warming_up(self) -> bool:
        return self.calls < self.warmup

    def forward(self, x: Any, y: Any) -> Tensor:
        (model,) = self._held
        learning = self.training and torch.is_grad_enabled()
        warming = learning and self.warming_up
        # The search needs no gradients in the weights, so it must not set off their exchange.
        local = model.module if isinstance(model, DistributedDataParallel) else model
        with probing(local):
            network, x, codes = read_batch(local, x, y)
            region = self._moves.region(x, codes, self.eps_share if warming else 1.0)
            points = region.origin
            if not self.certified:
                points, _ = search(network, region, codes, self.steps, 1, False, self.calls)
        logits = replace(network, model=model).logits(points)
        if self.certified:  # The pass above has kept batch norm's statistics up to date.
            differentiable = torch.is_grad_enabled()
            with probing(local), torch.set_grad_enabled(differentiable):
                lead = training_margins(network, region, codes)[:, None]
        else:
            lead = leads(logits, codes)

        margins = lead.amin(1)
        values: Tensor = self.loss(margins)
        if warming:
            cross_entropy = nn.functional.pad(-lead, (1, 0)).logsumexp(1)
            share = max(0.0, (self.calls / self.warmup - _CONVEX_SHARE) / (1 - _CONVEX_SHARE))
            values = torch.lerp(cross_entropy, values, share) if share else cross_entropy
        self.margins = margins.detach()
        self.error = float(is_wrong(self.margins, codes).float().mean())
        if learning:
            self._advance(logits.detach(), codes)
        if self.reduction == "none":
            return values
        return values.mean() if self.reduction == "mean" else values.sum()

    def _advance(self, logits: Tensor, codes: Tensor) -> None:
        self.health.watch_predictions(logits, codes)
        if self.warming_up:
            constant_error = 1 - int(codes.bincount().max()) / len(codes)
            skill = max(0.0, 1 - self.error / constant_error) if constant_error else 0.0
            pace = (1 + _HASTE * skill**2) / (_CONVEX_SHARE * self.warmup)
            self.eps_share = min(1.0, self.eps_share + pace)
        else:
            self.health.watch_slopes(self.margins, codes)
        self.calls += 1

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.calls, self.eps_share], dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self.calls, self.eps_share = int(state[0]), float(state[1])

    def extra_repr(self) -> str:
        return f"{self.loss}, {describe_threat(self._moves.threat)}, warmup={self.warmup}"
