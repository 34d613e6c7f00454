"""Descent on the raw margin. A loss may be flat where a row can still be broken; it is not."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from advrisk.runtime.errors import InputError
from advrisk.torch.gauge import Gauge
from advrisk.torch.moves import Moves
from advrisk.torch.network import (
    Network,
    is_wrong,
    narrow,
    probing,
    read_batch,
)
from advrisk.torch.region import EXACT_ROUNDS, Region

_MOMENTUM = 0.25
_BOX_STRIDES, _BALL_STRIDES = (0.2, 0.7), (0.6, 0.9)  # a short one, and the factor that shrinks any
_QUICK_ROUNDS = 2
# After the _PATIENCE share of a run, rows may leave it. Against a margin's fall so far: a row has
# settled if a whole run of steps like its last would add under _SETTLED, unless it is _NEAR 0. It
# is out of reach if its margin exceeds _REACH, and also what _HORIZON such steps would take off.
_PATIENCE, _SETTLED, _NEAR, _REACH, _HORIZON = 0.15, 0.2, 0.03, 0.25, 8
# A pass costs about as much for a few rows as for many. So once under _LAST_SHARE of a batch is
# left, only rows whose sign is in doubt go on, and under _STRAGGLERS the run winds up, unless
# it is counting errors and a row is on course to be one.
_LAST_SHARE, _STRAGGLERS = 0.5, 0.25
# A row that is still right may have a lower valley elsewhere. If the first run leaves enough spare
# steps, it gets k more starts if its margin is under _CLOSE / k times its fall.
_CLOSE, _STARTS, _SPARE, _SPARE_WHEN_COUNTING = 2.0, 8, 8, 3


class _Found(NamedTuple):
    points: Tensor
    margins: Tensor
    falls: Tensor
    steps_used: int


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
        steps: The most gradient steps in a run; rows leave it as their margins settle. Steps
            that the first run leaves go to fresh starts for the rows that it nearly broke.
        restarts: Runs. The first starts at x; the others start at random points, and with many
            classes aim at one rival class after another.
        stop_early: Spend the steps only on rows that are still right and may yet be broken.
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
    points, margins, falls, used = _descend(
        network, region, codes, steps, None, stop_early, generator
    )

    def restart(rows: Tensor, run: Tensor, steps: int, stop_early: bool) -> None:
        """A row may be listed once for each of several runs, which then share a batch."""
        if not len(rows):
            return
        found = _descend(network, region[rows], codes[rows], steps, run, stop_early, generator)
        for number in sorted(set(run.tolist())):
            (better,) = ((run == number) & (found.margins < margins[rows])).nonzero(as_tuple=True)
            points[rows[better]] = found.points[better]
            margins[rows[better]] = found.margins[better]

    if steps - used >= (_SPARE_WHEN_COUNTING if stop_early else _SPARE):
        runs = torch.arange(1, _STARTS + 1, device=codes.device)
        distance = (margins / falls).masked_fill(is_wrong(margins, codes), math.inf)
        # No batch outgrows the caller's, which is known to fit in memory.
        costs, chosen = (distance[:, None] * runs).flatten().topk(len(codes), largest=False)
        chosen = chosen[costs < _CLOSE]
        restart(chosen // _STARTS, runs[chosen % _STARTS], steps - used, True)
    for run in range(1, restarts):
        rows = (~(is_wrong(margins, codes) & stop_early)).nonzero()[:, 0]
        restart(rows, torch.full_like(rows, run), steps, stop_early)
    return points, margins


def _descend(
    network: Network,
    region: Region,
    codes: Tensor,
    steps: int,
    run: Tensor | None,
    stop_early: bool,
    generator: torch.Generator,
) -> _Found:
    """One run: signed steps in a box, or Frank-Wolfe steps in a ball, which need no projection.

    `run` numbers each row's restart, and is None for the run that starts at the rows themselves.
    A stride starts as the whole region, or in every other run short enough not to leap over an
    inner minimum. It shrinks over the run, and whenever a row's margin rises.
    """
    point = region.origin.clone() if run is None else region.random_point(generator)
    gauge = Gauge(network, region.origin, codes, run)
    margin, heading = gauge.measure(point), gauge.slope()
    if not (moving := heading.abs().amax(1) > 0).all():
        heading = torch.where(moving[:, None], heading, region.random_slope(generator))
    all_starts = start = margin
    n_rows, stride = len(point), torch.ones_like(margin)
    short, shrink = _BOX_STRIDES if region.axes is None else _BALL_STRIDES
    if run is not None:
        stride[run % 2 == 1] = short
    best, lowest = point, margin.nan_to_num(math.inf, math.inf, -math.inf)
    rows, settled = torch.arange(n_rows, device=point.device), []
    patience = max(1, round(_PATIENCE * steps)) * (1 if region.axes is None else 2)

    for step in range(end := steps):
        size = stride * (1 - (step / end) ** 3)
        if region.axes is None:
            point = point.addcmul(heading.sign().mul_(size), region.width, value=-1)
            point.clamp_(region.low, region.high)
        else:
            rounds = _QUICK_ROUNDS if step else EXACT_ROUNDS
            point = point.lerp(region.lowest_point(heading, rounds), size)
        last, margin = margin, gauge.measure(point, with_slope=step + 1 < end)
        best.lerp_(point, (margin < lowest).to(point.dtype))
        before, lowest = lowest, lowest.fmin(margin)
        if step + 1 == end:
            break

        sign_only, steps_left = stop_early or len(rows) < _LAST_SHARE * n_rows, end - step - 1
        done = is_wrong(lowest, gauge.codes[:, None]) if sign_only else None
        if step >= patience:
            fall, change = start - lowest, (margin - last).abs()
            near = (lowest >= 0) & (lowest < _NEAR * fall)
            idle = (change < _SETTLED / steps * fall) & ~near
            if done is not None:
                reach = torch.maximum(_REACH * fall, change * min(steps_left, _HORIZON))
                idle |= done | (lowest > reach)
            done = idle
        on_course = stop_early and ((lowest > 0) & (lowest < (before - lowest) * steps_left)).any()
        n_done = 0 if done is None else int(done.sum())
        if n_done == len(rows):
            break
        heading = gauge.slope().add_(heading, alpha=_MOMENTUM)
        stride = torch.where(margin > last, stride * shrink, stride)
        # Dropping rows costs a copy, which the next few steps must repay.
        if done is not None and n_done * min(steps_left - 1, _HORIZON) >= len(rows):
            leave, keep = done.nonzero()[:, 0], (~done).nonzero()[:, 0]
            settled.append([state.index_select(0, leave) for state in (rows, best, lowest)])
            states = rows, point, best, heading, lowest, stride, start, margin
            rows, point, best, heading, lowest, stride, start, margin = (
                state.index_select(0, keep) for state in states
            )
            region = region[keep]
            gauge.keep(keep)
        if len(rows) < _STRAGGLERS * n_rows and not on_course:
            end = min(end, step + 1 + max(2, steps // 4))
    if settled:
        rows, best, lowest = map(torch.cat, zip(*settled, (rows, best, lowest), strict=True))
        best, lowest = best.index_select(0, order := rows.argsort()), lowest[order]
    return _Found(best, lowest[:, 0], (all_starts - lowest)[:, 0], step + 1)
