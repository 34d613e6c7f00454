"""A network as audits see it: scores, and both bounds on each row's worst margin."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advrisk.models.margins import MarginBounds, is_right, margins_of, pull_inside
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, spans
from advrisk.runtime.errors import InputError
from advrisk.runtime.progress import progress
from advrisk.torch.attacks import refuse_bad_counts, search
from advrisk.torch.network import Network, narrow, probing, refuse_misfit
from advrisk.torch.region import Region
from advrisk.torch.relaxation import lower_margins
from advrisk.torch.tape import UnreadableError


class NetworkModel:
    """A module on flat NumPy rows. `audit` builds one, and passes its other keywords here.

    Args:
        row_shape: The shape in which the module takes one row.
        steps, restarts, seed: For the attack.
        batch_size: Rows in each pass through the module.
        refine: Tighten the certified bounds of rows that the attack and the quick bound leave open.
        cut: The score above which the second of two classes is predicted.

    Attributes:
        notes: Why the last bounds were left open, if they were.
    """

    def __init__(
        self,
        module: nn.Module,
        row_shape: tuple[int, ...],
        *,
        steps: int = 50,
        restarts: int = 3,
        seed: int = 0,
        batch_size: int = 256,
        refine: bool = True,
        cut: float = 0.0,
    ):
        refuse_bad_counts(steps=steps, restarts=restarts, batch_size=batch_size)
        if any(weight.is_inference() for weight in module.parameters()):
            with torch.inference_mode(False):  # Autograd cannot use these, but can use copies.
                module = copy.deepcopy(module)
        self.network = Network.of(module, torch.zeros(1, *row_shape), cut)
        self.steps, self.restarts, self.seed = steps, restarts, seed
        self.batch_size, self.refine = batch_size, refine
        self.notes: tuple[str, ...] = ()

    def scores(self, values: Array) -> Array:
        """Of shape (rows,) for two classes, and otherwise (rows, classes)."""
        with probing(self.network.model), torch.no_grad(), self._full_precision():
            batches = [self._logits(values[rows]) for rows in spans(len(values), self.batch_size)]
        logits = torch.cat(batches).cpu().double().numpy() if batches else np.zeros((0, 1))
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def _logits(self, values: Array) -> Tensor:
        try:
            return self.network.logits(self.network.place(np.array(values, float)))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise InputError(
                f"The network failed on rows of shape {self.network.row_shape}: {error}"
            ) from error

    def _full_precision(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, enabled=False)

    def margin_bounds(self, problem: Problem, tight: bool = False) -> MarginBounds:
        """Settle the sign of each worst margin; with `tight`, work on every row to the end."""
        n_classes = max((2, *self.scores(problem.X[:2]).shape[1:]))
        if len(problem.classes) > n_classes:
            raise InputError(
                f"y has {len(problem.classes)} classes, but the network scores {n_classes}."
            )
        lower, upper = np.empty((2, problem.n_rows))
        points = np.empty(problem.X.shape)
        self.notes = ()
        with (
            probing(self.network.model),
            self._full_precision(),
            progress("Auditing the network", problem.n_rows) as advance,
        ):
            few = self.network.place(problem.X[:8].astype(float))
            self.network.refuse_unstable(few)
            output = self.network.output(self.network.inputs(few).requires_grad_())
            refuse_misfit(output, torch.zeros(len(few)))
            for rows in spans(problem.n_rows, self.batch_size):
                lower[rows], upper[rows], points[rows] = self._bound(problem, rows, tight)
                advance(rows.stop - rows.start)
        return MarginBounds(lower, upper, points)

    def _bound(self, problem: Problem, rows: slice, tight: bool) -> tuple[Array, Array, Array]:
        network, y, points = self.network, problem.y[rows], problem.X[rows].astype(float)
        origin, low, high = map(network.place, (points, *problem.box(rows)))
        axes = None if problem.reach.is_box else network.place(problem.reach.up[y])
        region = Region(origin, low, high, problem.reach.p, axes)
        codes = torch.as_tensor(y.astype(np.int64), device=network.device)

        lower = self._certify(region, codes, refine=False)
        todo = torch.as_tensor(np.flatnonzero(~is_right(lower, y) | tight))
        if len(todo):
            options = self.steps, self.restarts, not tight, self.seed
            found, _ = search(network, region[todo], codes[todo], *options)
            found = narrow(found, origin[todo], network.dtype)
            points[todo.numpy()] += (found.cpu().double() - origin[todo].cpu().double()).numpy()
            points = pull_inside(problem, rows, points)
        upper = margins_of(self.scores(points), y)

        todo = torch.as_tensor(np.flatnonzero((is_right(upper, y) & ~is_right(lower, y)) | tight))
        if len(todo) and self.refine:
            refined = self._certify(region[todo], codes[todo], refine=True)
            lower[todo.numpy()] = np.maximum(lower[todo.numpy()], refined)
        return lower, np.where(np.isnan(upper), math.inf, upper), points

    def _certify(self, region: Region, codes: Tensor, refine: bool) -> Array:
        if not self.notes:
            try:
                with torch.no_grad():
                    return lower_margins(self.network, region, codes, refine).cpu().double().numpy()
            except UnreadableError as error:
                self.notes = (f"No row of this network can be certified, as {error}.",)
        return np.full(len(codes), -math.inf)


def collect(loader: Iterable[Any]) -> tuple[Tensor, Tensor]:
    """All the `(x, y)` batches of a DataLoader, as two tensors on the CPU."""
    inputs, labels = [], []
    for batch in loader:
        if not (isinstance(batch, list | tuple) and len(batch) >= 2):
            raise InputError(f"The loader must yield (x, y) pairs, not {type(batch).__name__}.")
        inputs.append(torch.as_tensor(batch[0]).detach().cpu())
        labels.append(torch.as_tensor(batch[1]).detach().cpu())
    if not inputs:
        raise InputError("The loader yields no batches.")
    return torch.cat(inputs), torch.cat(labels)
