"""Certified bounds: sound against samples and attacks, exact where they can be, else open."""

import numpy as np
import pytest
import torch
from scipy.optimize import linprog, minimize
from torch import nn
from torch.nn import functional as F

from advrisk import Ball, Box
from advrisk.torch import attack, certified_margin
from tests.torch.networks import Lambda, batch, cnn, linear, margins, mlp, residual

THREATS = {
    "inf": Ball(0.03, "inf"),
    "wide": Ball(0.3, "inf"),
    "l2": Ball(0.2, 2),
    "l1": Ball(0.7, 1),
    "l3": Ball(0.1, 3, scale=np.linspace(0, 2, 36)),
    "box": Box(0, np.linspace(0, 0.1, 36)),
    "one class": {1: Ball(0.2, 2)},
}


@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize(("build", "outputs"), [(mlp, 2), (cnn, 1), (residual, 1), (residual, 3)])
def test_no_attacked_or_sampled_point_violates_the_bound(build, outputs, threat):
    model, (x, y) = build(outputs).eval(), batch(max(2, outputs), 16)
    given = {"threat": THREATS[threat], "bounds": (0, 1)}
    quick = certified_margin(model, x, y, **given)
    refined = certified_margin(model, x, y, refine=True, **given)
    found = attack(model, x, y, steps=15, restarts=2, **given)
    assert quick.isfinite().all()
    for points in (found, *(torch.lerp(x, found, torch.rand_like(x)) for _ in range(10))):
        assert (torch.maximum(quick, refined) <= margins(model, points, y)).all()


@pytest.mark.parametrize("build", [mlp, cnn, residual])
def test_the_bound_closes_on_the_margin_as_eps_shrinks(build):
    model, (x, y) = build().eval(), batch()
    bound = certified_margin(model, x, y, eps=0, norm="inf")
    assert (bound <= margins(model, x, y)).all()
    torch.testing.assert_close(bound, margins(model, x, y), atol=1e-4, rtol=0)


def test_the_bound_holds_on_a_fine_grid_in_two_dimensions():
    layers = nn.Linear(2, 12), nn.ReLU(), nn.Linear(12, 12), nn.ReLU(), nn.Linear(12, 1)
    model, x = nn.Sequential(*layers), torch.randn(40, 2)
    grid = torch.cartesian_prod(*[torch.linspace(-0.5, 0.5, 61)] * 2)
    least = model(x[:, None] + grid).amin((1, 2))
    quick, refined = (
        certified_margin(model, x, torch.ones(40), eps=0.5, norm="inf", refine=refine)
        for refine in (False, True)
    )
    assert (refined <= least).all()
    assert (least - refined).mean() < 0.7 * (least - quick).mean()


@pytest.mark.parametrize(("norm", "dual"), [("inf", 1), (2, 2), (1, np.inf), (3, 1.5)])
@pytest.mark.parametrize("outputs", [1, 4])
def test_exact_on_a_linear_network(norm, dual, outputs):
    model, (x, y) = linear(outputs).double(), batch(max(2, outputs))
    x, weights = x.double(), (model[2].weight @ model[1].weight).detach()
    logits = model(x).detach()
    if outputs == 1:
        logits, weights = F.pad(logits, (1, 0)), F.pad(weights, (0, 0, 1, 0))
    sizes = torch.linalg.vector_norm(weights[y, None] - weights, dual, dim=2)
    worst = logits.gather(1, y[:, None]) - logits - 0.2 * sizes
    expected = worst.scatter(1, y[:, None], np.inf).amin(1)
    torch.testing.assert_close(certified_margin(model, x, y, eps=0.2, norm=norm), expected)


@pytest.mark.parametrize(("norm", "eps"), [("inf", 0.3), (1, 3), (2, 1.5), (4, 0.8), (2, 7)])
def test_exact_on_a_linear_network_within_bounds(norm, eps):
    model, (x, y) = linear().double(), batch(n_rows=4)
    x, given = x.double(), {"eps": eps, "norm": norm, "bounds": (0, 1)}
    weight = (model[2].weight @ model[1].weight)[0].detach().numpy()
    expected = margins(model, x, y)
    for row, sign in enumerate(2 * y.numpy() - 1):
        gain, values = abs(weight), x[row].flatten().numpy()
        room = np.c_[np.zeros(36), np.where(sign * weight > 0, values, 1 - values)]
        if norm == "inf":
            fall = gain @ np.minimum(room[:, 1], eps)
        elif norm == 1:
            fall = -linprog(-gain, np.ones((1, 36)), [eps], bounds=room).fun
        else:
            ball = {"type": "ineq", "fun": lambda move: eps**norm - (move**norm).sum()}
            fit = minimize(
                lambda move, cost: (cost @ move, cost),
                room[:, 1] / 9,
                -gain,
                jac=True,
                bounds=room,
                constraints=ball,
                tol=1e-12,
            )
            fall = -fit.fun
        expected[row] -= fall
    for found in (
        certified_margin(model, x, y, **given),
        margins(model, attack(model, x, y, steps=5, **given), y),
    ):
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)


def overwrite_through_a_view(x):
    view = x[:, 0]
    x.sub_(0.5).relu_()
    return view


@pytest.mark.parametrize(
    "step",
    [
        nn.Tanh(),
        nn.GELU(),
        nn.ReLU6(),
        nn.LayerNorm(6),
        nn.LeakyReLU(2),
        nn.BatchNorm2d(1, track_running_stats=False),
        lambda x: x * x,
        lambda x: 1 / (x + 1),
        lambda x: x.div(0.1, rounding_mode="floor"),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x.long().float(),
        lambda x: x + torch.as_tensor(x.detach().numpy()),
        lambda x: x + torch.rand(1),
        lambda x: x - x.mean(0),
        lambda x: x[[1, 0, 2, 3, 4, 5]],
        lambda x: x.transpose(0, 2).relu().transpose(0, 2),
        lambda x: F.dropout(x, training=True),
        overwrite_through_a_view,
    ],
)
def test_other_operations_leave_the_bound_open(step):
    model = nn.Sequential(step if isinstance(step, nn.Module) else Lambda(step), linear())
    bound = certified_margin(model, *batch(n_rows=6), eps=0.1, norm="inf")
    assert (bound == -np.inf).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_scripted_code_is_not_taken_for_a_constant():
    hidden = torch.jit.script(nn.Tanh())
    model = Lambda(lambda x, head: head(x + hidden(x)), linear())
    assert (certified_margin(model, *batch(), eps=0.1, norm="inf") == -np.inf).all()


def test_hooks_and_parametrisations_are_followed():
    model, (x, y) = linear(), batch()
    nn.utils.parametrizations.weight_norm(model[1])
    model[2].register_forward_hook(lambda *arguments: 3 * arguments[2] - 1)
    found = margins(model, attack(model, x, y, eps=0.1, norm="inf"), y)
    bound = certified_margin(model, x, y, eps=0.1, norm="inf")
    torch.testing.assert_close(bound, found, atol=1e-4, rtol=0)


def test_a_single_row_gets_the_same_bound():
    model, (x, y) = residual(), batch()
    together, alone = (certified_margin(model, x[:n], y[:n], eps=0.1, norm=2) for n in (32, 1))
    torch.testing.assert_close(alone, together[:1])


@pytest.mark.parametrize("norm", ["inf", 2, 1])
def test_the_gradient_in_the_weights_matches_differences(norm):
    model, (x, y) = cnn().double(), batch(n_rows=4)

    def total():
        return certified_margin(model, x, y, eps=0.02, norm=norm, bounds=(0, 1)).sum()

    total().backward()
    for weight in model.parameters():
        direction = torch.randn_like(weight)
        with torch.no_grad():
            weight += 1e-7 * direction
            above = total()
            weight -= 2e-7 * direction
            slope = (above - total()) / 2e-7
            weight += 1e-7 * direction
        torch.testing.assert_close((weight.grad * direction).sum(), slope, atol=1e-4, rtol=1e-3)
