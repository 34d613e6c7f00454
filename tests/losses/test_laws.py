"""One suite of laws, run on every loss, against brute force on a grid of margins."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.special import expit, xlogy

from advrisk import InputError, losses
from advrisk.losses import as_loss, loss_from_json, loss_to_json

EXACT = [
    *(kind() for kind in losses.NAMED_LOSSES.values()),
    losses.RhoMargin(0.25),
    losses.ShiftedSigmoid(1),
    losses.ShiftedSigmoid(-1),
    losses.ShiftedRamp(2),
    losses.CappedHinge(2),
    losses.CappedHinge(3),
    losses.Sharpened(losses.ShiftedSigmoid(0.1), 4),
    losses.Sharpened("hinge", 0.5),
    losses.Capped("logistic"),
    losses.Capped("exponential", 2.5),
    losses.Capped("squared-hinge", 1.2),
    losses.PiecewiseLinear([(0, 1), (1, 0)], -2),
    losses.PiecewiseLinear([(-2, 3), (-1, 1.25), (0, 1), (1, 0.25), (3, 0)], "-1/2"),
]
SAMPLED = [
    losses.Custom(lambda t: np.logaddexp(0, -t)),
    losses.Custom(lambda t: np.clip(1 - t, 0, 1.5)),
    losses.Custom(lambda t: np.maximum(1 - t, 0) - np.maximum(-t, 0)),
    losses.Custom(lambda t: np.exp(1 - t) / (1 + np.exp(1 - t))),
]
ETA = np.linspace(0, 1, 41)
MARGINS = np.linspace(-30, 30, 12001)

every_loss = pytest.mark.parametrize("loss", EXACT + SAMPLED, ids=str)
exact_loss = pytest.mark.parametrize("loss", EXACT, ids=str)


@every_loss
def test_minimum_and_minimiser_match_brute_force(loss):
    brute = loss.conditional_risk(ETA[:, None], MARGINS).min(axis=1)
    least, best = loss.min_conditional_risk(ETA), loss.minimiser(ETA)
    assert (least <= brute + 1e-10).all()
    np.testing.assert_allclose(least, brute, atol=1e-5)
    np.testing.assert_allclose(loss.conditional_risk(ETA, best), least, atol=1e-10)
    assert (best[1:] >= best[:-1]).all()
    assert loss.minimiser(0.5) <= 0
    assert loss.gap == pytest.approx(loss.at_zero - brute[20], abs=1e-8)
    np.testing.assert_array_equal(loss.is_ambiguous(ETA), brute >= loss.at_zero - 1e-12)
    np.testing.assert_allclose(loss.gain(ETA), loss.at_zero - brute, atol=1e-5)


@every_loss
def test_psi_is_the_convex_hull_of_the_cost_of_a_wrong_sign(loss):
    theta = np.linspace(0, 1, 241)
    risks = loss.conditional_risk((1 + theta[:, None]) / 2, MARGINS)
    cost = risks[:, MARGINS <= 0].min(axis=1) - risks.min(axis=1)
    corners = np.sort(ConvexHull(np.c_[np.r_[theta, 0.5], np.r_[cost, 9]]).vertices)[:-1]
    hull = np.interp(theta, theta[corners], cost[corners])
    np.testing.assert_allclose(loss.psi(theta), hull, atol=3e-3)
    assert (loss.psi(theta) <= hull + 1e-4).all()


@every_loss
def test_derivative_matches_differences(loss):
    t = np.random.default_rng(0).uniform(-4, 4, 200)
    differences = (loss(t + 1e-6) - loss(t - 1e-6)) / 2e-6
    np.testing.assert_allclose(loss.derivative(t), differences, atol=1e-6, rtol=1e-6)


@exact_loss
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_margins_are_stable(loss, dtype):
    t = np.array([-np.inf, -1e9, -1000, 0, 1000, 1e9, np.inf], dtype)
    values, slopes = loss(t), loss.derivative(t)
    assert values.dtype == slopes.dtype == dtype
    assert (values[1:] <= values[:-1]).all()
    assert (slopes <= 0).all()
    assert values[-1] == values[-2] == 0
    assert np.isfinite(values[1:]).all() or loss == losses.Exponential()
    with np.errstate(invalid="ignore"):
        assert np.isnan(loss(np.nan))


@every_loss
def test_tensors_give_the_same_values_and_gradients(loss):
    torch = pytest.importorskip("torch")
    margins = np.random.default_rng(0).uniform(-4, 4, (5, 8))
    t = torch.tensor(margins, dtype=torch.float32, requires_grad=True)
    values = loss(t)
    values.sum().backward()
    assert values.dtype == torch.float32
    np.testing.assert_allclose(values.detach(), loss(margins), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(t.grad, loss.derivative(margins), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(loss.derivative(t.detach()), t.grad, rtol=1e-4, atol=1e-6)


@exact_loss
def test_gradients_are_finite_at_huge_margins_and_alive_at_zero(loss):
    torch = pytest.importorskip("torch")
    t = torch.tensor([-1e9, 0.0, 1e9], requires_grad=True)
    loss(t).sum().backward()
    assert t.grad.isfinite().all() or loss == losses.Exponential()
    assert float(t.grad[1]) == pytest.approx(loss.derivative(0.0), abs=1e-6)


def test_a_function_written_for_tensors_serves_arrays():
    torch = pytest.importorskip("torch")
    loss = as_loss(lambda t: torch.nn.functional.softplus(-t))
    np.testing.assert_allclose(loss(MARGINS), losses.Logistic()(MARGINS), atol=1e-8)
    assert loss.minimiser(0.8) == pytest.approx(np.log(4), abs=1e-6)


def test_closed_forms():
    entropy = -xlogy(ETA, ETA) - xlogy(1 - ETA, 1 - ETA)
    minority = np.minimum(ETA, 1 - ETA)
    for name, least in {
        "logistic": entropy,
        "exponential": 2 * np.sqrt(ETA * (1 - ETA)),
        "hinge": 2 * minority,
        "squared-hinge": 4 * ETA * (1 - ETA),
        "modified-huber": 4 * ETA * (1 - ETA),
        "savage": ETA * (1 - ETA),
        "shifted-sigmoid:1": minority,
        "capped-hinge:1.25": 1.25 * minority,
    }.items():
        np.testing.assert_allclose(as_loss(name).min_conditional_risk(ETA), least, atol=1e-15)
    np.testing.assert_allclose(losses.SquaredHinge().psi(ETA), ETA**2, atol=1e-15)
    np.testing.assert_allclose(losses.ShiftedSigmoid(1).psi(ETA), expit(1) * ETA)
    np.testing.assert_allclose(losses.Capped("hinge", 1.5).psi(ETA), ETA, atol=1e-15)


@pytest.mark.parametrize("seed", range(30))
def test_random_knots_agree_with_the_same_loss_as_a_black_box(seed):
    rng = np.random.default_rng(seed)
    margins = np.sort(rng.choice(np.arange(-12, 13), 5, replace=False)) / 4
    values = np.r_[np.sort(rng.integers(1, 20, 4))[::-1], 0] / 4
    exact = losses.PiecewiseLinear(zip(margins, values, strict=True))
    sampled = losses.Custom(lambda t: np.interp(t, margins, values), tolerance=1e-4)
    assert sampled.violation is None
    assert sampled.gap_bounds.low <= exact.gap <= sampled.gap_bounds.high
    np.testing.assert_allclose(exact(MARGINS), sampled(MARGINS), atol=1e-12)
    brute = exact.conditional_risk(ETA[:, None], np.arange(-12, 13) / 4).min(axis=1)
    np.testing.assert_allclose(exact.min_conditional_risk(ETA), brute, atol=1e-12)
    np.testing.assert_allclose(sampled.min_conditional_risk(ETA), brute, atol=1e-8)


@exact_loss
def test_a_loss_survives_json_and_copying(loss):
    assert loss_from_json(json.loads(json.dumps(loss_to_json(loss)))) == loss
    assert copy.deepcopy(loss) == loss


def test_names():
    assert as_loss("Rho_Margin:2") == losses.RhoMargin(2)
    assert as_loss("cross-entropy") == as_loss(losses.Logistic) == losses.Logistic()
    assert as_loss("capped-logistic:1") == losses.Capped(losses.Logistic(), 1)
    assert all(as_loss(str(kind())) == kind() for kind in losses.NAMED_LOSSES.values())


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("ramp", "opposite verdicts"),
        ("hinje", "Did you mean 'hinge'"),
        ("hinge:2", "no parameter"),
        ("rho-margin:0", "above 0"),
        ("shifted-sigmoid:nan", "finite"),
        ("capped-logistic:0.5", "at least 0.693"),
        (3, "must be a name"),
        (lambda t: (1 - t) ** 2, "rises"),
        (lambda t: np.exp(-t).mean(), "one value for each margin"),
        (lambda t: max(0, 1 - t), "vectorize"),
    ],
)
def test_bad_losses_are_refused(loss, message):
    with pytest.raises(InputError, match=message):
        as_loss(loss)


@pytest.mark.parametrize(
    "knots", [[], [1, 2], [(0, 1), (0, 0)], [(0, np.nan)], [("1e999999999", 0)], [("1/0", 0)]]
)
def test_bad_knots_are_refused(knots):
    with pytest.raises(InputError):
        losses.PiecewiseLinear(knots)


@pytest.mark.parametrize("stored", [{"name": "x"}, [1], loss_to_json(SAMPLED[0])])
def test_bad_stored_losses_are_refused(stored):
    with pytest.raises(InputError):
        loss_from_json(stored)


def test_eta_outside_the_unit_interval_is_refused():
    with pytest.raises(InputError, match="eta must lie in"):
        losses.Hinge().minimiser([0.5, 1.5])


def test_checking_a_loss_loads_no_heavy_library():
    code = (
        "import sys, advrisk; advrisk.check_loss('hinge');"
        "assert not {'torch', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
