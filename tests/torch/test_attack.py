"""The attack: its reach, its strength, and what it must leave alone."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from advrisk import Ball, Box, InputError
from advrisk.runtime.errors import UnitsWarning
from advrisk.torch import attack
from tests.torch.networks import Lambda, batch, cnn, linear, margins, mlp

PIXELS = {"eps": 0.1, "norm": "inf", "bounds": (0, 1)}


@pytest.mark.parametrize(("p", "eps"), [(np.inf, 0.1), (2, 0.5), (1, 2), (1.5, 1), (2, 0)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_points_are_reachable_and_in_the_dtype_of_the_model(p, eps, dtype):
    model, (x, y) = mlp(3).to(dtype).eval(), batch(3)
    x = x.bfloat16().float()
    found = attack(model, x, y, eps=eps, norm=p, bounds=(0, 1), steps=8, restarts=2)
    assert (found.dtype, found.shape, found.requires_grad) == (dtype, x.shape, False)
    assert 0 <= found.min() <= found.max() <= 1
    assert torch.linalg.vector_norm((found - x).flatten(1), p, dim=1).max() <= eps * (1 + 1e-5)
    fall = margins(model, x.to(dtype), y) - margins(model, found, y)
    assert fall.mean() > 0 if eps else (fall == 0).all()


def test_boxes_locks_and_threats_by_class():
    model, (x, y) = mlp().eval(), batch()
    rise = np.tile([0, 0.2], 18)
    move = (attack(model, x, 2 * y - 1, threat={-1: Box(0, rise)}) - x).flatten(1)
    assert not move[y == 1].any()
    assert not move[:, ::2].any()
    assert (move.min(), move.max()) == pytest.approx((0, 0.2))
    move = (attack(model, x, y, threat=Ball(1, 2, scale=rise)) - x).flatten(1)
    assert not move[:, ::2].any()
    assert move.norm(dim=1).max() == pytest.approx(0.2, rel=1e-4)


def test_budgets_and_bounds_broadcast_over_channels():
    model, x = nn.Sequential(nn.Flatten(), nn.Linear(8, 1)), torch.zeros(4, 2, 2, 2)
    eps, high = torch.tensor([0.5, 2]).view(2, 1, 1), torch.tensor([1.0, 1.5]).view(2, 1, 1)
    found = attack(model, x, [0, 1, 0, 1], eps=eps, norm="inf", bounds=(-9, high))
    assert found.amax((0, 2, 3)).tolist() == pytest.approx([0.5, 1.5])
    assert found.amin((0, 2, 3)).tolist() == pytest.approx([-0.5, -2])


def test_every_form_of_logits_and_labels_gives_one_answer():
    base, (x, y) = mlp().eval(), batch()
    expected = attack(base, x, y, **PIXELS)
    for form in (torch.squeeze, lambda s: F.pad(s, (1, 0)), lambda s: s * 2**14):
        found = attack(nn.Sequential(base, Lambda(form)), x, y, **PIXELS)
        torch.testing.assert_close(found, expected)
    for labels in (2 * y - 1, y.bool(), y.float()[:, None], F.one_hot(y), y.numpy()):
        assert torch.equal(attack(base, x, labels, **PIXELS), expected)


@pytest.mark.parametrize("steps", [3, 30])
@pytest.mark.parametrize("outputs", [1, 4])
def test_restarts_keep_the_best_point_of_each_row(outputs, steps):
    model, (x, y) = cnn(outputs).eval(), batch(max(2, outputs))
    found = [
        margins(model, attack(model, x, y, eps=0.3, norm="inf", steps=steps, restarts=n), y)
        for n in (1, 2, 5)
    ]
    assert (torch.stack([margins(model, x, y), *found]).diff(dim=0) <= 1e-6).all()
    assert (found[2] < found[0] - 1e-4).any()


def test_it_finds_the_minimum_of_a_fine_grid_for_most_rows():
    model, x = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 1)), torch.randn(64, 2)
    least = model(x[:, None] + torch.cartesian_prod(*[torch.linspace(-0.5, 0.5, 41)] * 2))
    found = attack(model, x, torch.ones(64), eps=0.5, norm="inf", restarts=6)
    assert (model(found) <= least.amin(1) + 1e-3).float().mean() > 0.95


def test_stopping_early_breaks_the_same_rows_in_fewer_passes():
    model, (x, _) = mlp(3).eval(), batch(n_rows=200)
    y, seen, broken = model(x).argmax(1), [], []
    model.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    for stop_early in (False, True):
        seen.clear()
        found = attack(model, x, y, eps=0.15, norm="inf", restarts=2, stop_early=stop_early)
        broken.append(((margins(model, found, y) < 0).tolist(), sum(seen)))
    assert 20 < sum(broken[0][0]) < 180
    assert broken[0][0] == broken[1][0]
    assert broken[1][1] < broken[0][1]


@pytest.mark.parametrize("stop_early", [False, True, np.True_])
def test_spare_steps_find_a_valley_that_lies_against_the_slope(stop_early):
    # From 0 the margin falls to the right, to 0.05. Only far to the left is it negative.
    model = Lambda(lambda x: torch.minimum(1.05 - x[:, 0], 2 + 4 * x[:, 0]) + 10 * x[:, 1])
    x, y = torch.zeros(64, 2), torch.ones(64)
    x[4:, 1] = 5  # rows that are out of reach
    threat = {"eps": [1, 0], "norm": "inf", "stop_early": stop_early}
    assert (model(attack(model, x, y, steps=2, **threat)) > 0).all()
    assert (model(attack(model, x, y, steps=50, **threat))[:4] < 0).all()


def test_a_row_with_no_gradient_at_its_origin_is_still_attacked():
    model = Lambda(lambda x: 0.01 - x.relu().sum(1))
    assert (model(attack(model, torch.zeros(8, 20), torch.ones(8), eps=0.1, norm="inf")) < 0).all()


@pytest.mark.parametrize("fails_at", [None, 6])
def test_modes_buffers_gradients_and_random_state_are_left_as_found(fails_at):
    model, (x, y) = mlp(), batch()
    model[6].eval()
    model[1].requires_grad_(False)
    model(x).sum().backward()
    calls = []

    def count(*_):
        calls.append(None)
        if len(calls) == fails_at:
            raise KeyError

    def state():
        modes = [module.training for module in model.modules()]
        weights = [(weight.requires_grad, weight.grad) for weight in model.parameters()]
        return copy.deepcopy([modes, weights, model.state_dict(), torch.get_rng_state(), x, y])

    model.register_forward_hook(count)
    before = state()
    if fails_at:
        with pytest.raises(KeyError):
            attack(model, x, y, **PIXELS)
    else:
        attack(model, x, y, restarts=2, **PIXELS)
    torch.testing.assert_close(state(), before, rtol=0, atol=0)
    assert torch.is_autocast_cache_enabled()


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_it_works_where_gradients_are_off(context):
    model, (x, y) = cnn(3).eval(), batch(3)
    with context():
        found = attack(model, x.clone(), y.clone(), steps=3, **PIXELS)
    assert torch.equal(found, attack(model, x, y, steps=3, **PIXELS))


def test_an_attack_inside_autocast_leaves_the_step_its_gradients():
    model, (x, y) = mlp(2), batch()
    with torch.autocast("cpu", torch.bfloat16):
        F.cross_entropy(model(attack(model, x, y, steps=2, **PIXELS)), y).backward()
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"norm": None}, "Choose a norm"),
        ({"steps": 0}, "steps must be"),
        ({"bounds": (0, 0.5)}, "ranges from 0 to 1, outside bounds"),
        ({"bounds": (1, 0)}, "low <= high"),
        ({"bounds": (0, np.ones(5))}, "do not fit"),
        ({"eps": np.ones((5, 1))}, "do not fit"),
        ({"x": torch.full((32, 1, 6, 6), np.nan)}, "nan at row 0, column 0"),
        ({"y": torch.zeros(3)}, "same, positive number of rows"),
        ({"y": torch.arange(32) % 2 + 1}, "class 2, but the model has only"),
        ({"y": torch.full((32,), 0.5)}, "class numbers"),
        ({"y": torch.full((32, 2), 0.5)}, "one-hot"),
        ({"model": nn.Sequential(linear(), nn.Sigmoid(), nn.Flatten(0))}, "ends in a sigmoid"),
        ({"model": nn.Identity()}, "logits of shape"),
        ({"model": Lambda(lambda x: (x, x))}, "tensor of logits"),
        ({"model": nn.Sequential(linear(), Lambda(torch.detach))}, "no gradient"),
        ({"model": Lambda(lambda x: (x + torch.rand_like(x)).sum((1, 2, 3)))}, "random"),
        ({"model": Lambda(lambda x: (x - x.mean(0)).sum((1, 2, 3)))}, "other rows"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    x, y = batch()
    with pytest.raises(InputError, match=message):
        attack(**{"model": linear(), "x": x, "y": y, **PIXELS, **change})


def test_units_are_noted_and_rounding_noise_is_accepted():
    x, y = batch()
    with pytest.warns(UnitsWarning, match="8/255"):
        attack(linear(), x, y, eps=8, norm="inf", bounds=(0, 1))
    assert attack(linear(), x - 3e-8, y, **PIXELS).min() >= -3.1e-8


def test_without_pytorch_the_error_names_the_install_command():
    code = "import sys; sys.modules['torch'] = None; import advrisk.torch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'advrisk[torch]'" in done.stderr
