"""Theorem 3, its constants, and losses built to mislead a checker."""

import json
import math

import numpy as np
import pytest
from scipy.special import expit

from advrisk import check_loss, losses
from tests.cli.running import run

FAR = 1e9


def far_dip(t):
    return np.clip(1 - t, 0, 2) + np.clip(FAR + 1 - t, 0, 1)


def dip_at_infinity(t):
    fading = 1 / (1 + np.log1p(np.log1p(abs(t))))
    return np.where(t >= 0, fading, np.minimum(2 - fading, 1.9))


# Each is a function, its true gap, and whether samples must prove that gap.
MISLEADING = {
    "tiny dip": (lambda t: np.clip(1 - t, 0, 2 - 2e-9), 1e-9, True),
    "narrow dip": (
        lambda t: np.maximum(0, 1 - t) - np.maximum(0, 1e-6 - abs(t - 0.3712345)),
        5e-7,
        False,
    ),
    "far dip": (far_dip, 0.5, True),
    "far window": (lambda t: far_dip(t) + np.maximum(0, -t - FAR - 2), 0.5, True),
    "near window": (
        lambda t: np.clip(1 - t / 1e-12, 0, 1) + np.maximum(0, -t / 1e-12 - 1),
        0.5,
        True,
    ),
    "tiny tau": (lambda t: expit(1e-12 - t), 2.5e-13, True),
    "tau lost in rounding": (lambda t: expit(1e-17 - t), 2.5e-18, False),
    "wide": (lambda t: np.clip(1 - t / 1e12, 0, 1), 0.5, True),
    "small values": (lambda t: 1e-30 * np.clip(1 - t, 0, 1), 5e-31, True),
    "large values": (lambda t: 1e30 * expit(-t), 0, False),
    "plain sigmoid": (lambda t: expit(-t), 0, False),
    "dip at infinity": (dip_at_infinity, 0.05, True),
    "cancelling ramp": (lambda t: np.maximum(0.1 - t, 0) - np.maximum(-0.1 - t, 0), 0, False),
    "single precision": (lambda t: expit(-t.astype(np.float32)).astype(float), 0, False),
    "overflowing sigmoid": (lambda t: np.exp(-t) / (1 + np.exp(-t)), 0, False),
    "overflowing logistic": (lambda t: np.log(1 + np.exp(-t)), 0, False),
    "sigmoid from tanh": (lambda t: 1 - np.tanh(t), 0, False),
}


@pytest.mark.parametrize("name", MISLEADING)
@pytest.mark.filterwarnings("error")
def test_a_misleading_loss_gets_a_true_verdict_and_interval(name):
    function, gap, provable = MISLEADING[name]
    check = check_loss(function)
    assert check.gap[0] <= gap <= check.gap[1]
    allowed = {"consistent"} if provable else {"undecided", "consistent"} if gap else {"undecided"}
    assert check.verdict in allowed
    if check.verdict == "consistent":
        t = np.array([check.witness, -check.witness, 0])
        assert function(t) @ [0.5, 0.5, -1] < 0
    assert check.verdict in repr(check)


@pytest.mark.parametrize(
    ("name", "gap"),
    [
        *((name, 0) for name in list(losses.NAMED_LOSSES)[:8]),
        ("rho-margin:1e12", 0.5),
        ("shifted-sigmoid:1", math.tanh(0.5) / 2),
        ("shifted-sigmoid:1e-17", 2.5e-18),
        ("shifted-sigmoid:0", 0),
        ("shifted-sigmoid:-1", 0),
        ("shifted-ramp:0.4", 0.2),
        ("shifted-ramp:3", 0.5),
        ("capped-hinge:1.5", 0.25),
        ("capped-hinge:2", 0),
        ("capped-logistic:1", math.log(2) - 0.5),
        ("capped-exponential:2", 0),
    ],
)
def test_named_losses_are_decided_exactly(name, gap):
    check = check_loss(name)
    assert check.gap == pytest.approx((gap, gap), rel=1e-15, abs=0)
    assert check.verdict == ("consistent" if gap else "inconsistent")
    assert check.calibrated is True
    assert (check.counterexample is None) == (gap > 0)
    if gap > 1e-9:
        assert math.isfinite(check.witness)
        dip = check.loss.at_zero - check.loss.conditional_risk(0.5, check.witness)
        assert dip == pytest.approx(gap)
        assert check.excess_constant == pytest.approx(0.5 / gap)


def test_knots_are_decided_exactly():
    hinge = losses.PiecewiseLinear([(-0.3, 1.3), (0.1, 0.9), (0.7, 0.3), (1, 0)], left_slope=-1)
    assert check_loss(hinge).verdict == "inconsistent"
    dipped = losses.PiecewiseLinear([(0.2, 0.8), (0.3, "0.69999999999999999998"), (1, 0)], -1)
    assert check_loss(dipped).gap == (1e-20, 1e-20)


def test_a_convex_loss_with_a_kink_at_zero_is_not_even_calibrated():
    check = check_loss(losses.PiecewiseLinear([(0, 1), (1, 0)], left_slope=-2))
    assert (check.verdict, check.calibrated) == ("inconsistent", False)
    assert check.ambiguous == pytest.approx((1 / 3, 2 / 3), abs=1e-15)


def test_a_black_box_is_inconsistent_only_by_structure():
    def logistic(t):
        return np.logaddexp(0, -t)

    check = check_loss(logistic)
    assert (check.verdict, check.calibrated, check.assumption) == ("undecided", None, "not refuted")
    assert check.relative_gap[1] < 1.01e-6
    assert check_loss(logistic, tolerance=1e-9).relative_gap[1] < 1.01e-9
    assert check_loss(losses.Custom(logistic, is_convex=True)).verdict == "inconsistent"
    assert check_loss(np.zeros_like).verdict == "inconsistent"
    assert check_loss(losses.Capped(logistic, 1)).verdict == "consistent"
    assert check_loss(losses.Capped(logistic, 2)).verdict == "undecided"


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda t: (1 - t) ** 2, "rises"),
        (lambda t: np.maximum(t, 0), "rises"),
        (lambda t: -t, "negative"),
        (lambda t: t <= 0, "jumps at the margin 0."),
        (lambda t: np.clip(1 - t, 0, 1) + 0.1 * (t < 0.37), "jumps at the margin 0.37"),
        (lambda t: np.sqrt(1 - t), "not a number"),
        (losses.PiecewiseLinear([(0, 1), (1, 0), (2, 1)]), "rises"),
        (losses.Custom(lambda t: np.clip(1 - t, 0, 1), is_convex=True), "declared convex"),
    ],
)
def test_losses_outside_assumption_1_are_invalid(loss, cause):
    check = check_loss(loss)
    assert (check.verdict, check.assumption) == ("invalid", "violated")
    assert cause in check.reason


def test_a_constant_offset_changes_nothing_and_is_noted():
    check = check_loss(lambda t: 3 + np.clip(1 - t, 0, 1))
    assert check.verdict == "consistent"
    assert check.relative_gap == pytest.approx((0.5, 0.5))
    assert "tends to 3" in check.notes[0]


@pytest.mark.parametrize(
    ("loss", "constants"),
    [
        ("rho-margin:2", (2, 1, 0.25)),
        (lambda t: np.clip(1 - t / 2, 0, 1), (2, 1, 0.25)),
        ("shifted-sigmoid:1", (math.inf, 1.551445, 0.146600)),
    ],
)
def test_constants_of_lemmas_1_and_3(loss, constants):
    check = check_loss(loss)
    assert (check.a, check.c, check.delta) == pytest.approx(constants, abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_lemmas_1_and_3_hold_for_every_eta(seed):
    rng = np.random.default_rng(seed)
    margins = np.r_[-2, -1, 0, np.sort(rng.choice(np.arange(1, 13), 3, replace=False)) / 4]
    values = np.r_[np.sort(rng.uniform(1, 1.9, 2))[::-1], 1, np.sort(rng.random(2))[::-1], 0]
    loss = losses.PiecewiseLinear(zip(margins, values, strict=True))
    check, eta = check_loss(loss), np.linspace(0, 1, 101)[:, None]

    def least_excess(t):
        return (loss.conditional_risk(eta, t) - loss.min_conditional_risk(eta)).min()

    assert least_excess(np.linspace(-0.999, 0.999, 201) * check.a) > 0
    assert least_excess(check.a) == pytest.approx(0, abs=1e-15)
    near = np.r_[np.linspace(-1, 1, 201) * check.c, np.clip(margins, -check.c, check.c)]
    assert least_excess(near) == pytest.approx(check.delta, abs=1e-12)


@pytest.mark.parametrize("name", ["hinge", "logistic", "sigmoid"])
def test_proposition_2_by_brute_force(name):
    check = check_loss(name)
    example, loss = check.counterexample, check.loss
    X, y = example.sample(20)
    targets = np.r_[0, X[:, 0]]
    reachable = abs(X - targets) <= example.eps
    for n in (1, 100, 1e9):
        scores = example.score(n)(targets)
        risk = (loss(y[:, None] * scores) * reachable).max(axis=1).mean()
        error = (((scores > 0) != (y[:, None] > 0)) & reachable).any(axis=1).mean()
        assert risk == pytest.approx(example.surrogate_risk(n))
        assert error == example.error(n) == 1
    assert risk == pytest.approx(example.optimal_surrogate_risk)


def test_command_gives_the_same_answer_as_python():
    assert run("check-loss", "hinge", "--json").json == json.loads(
        json.dumps(check_loss("hinge").to_dict())
    )
    assert run("check-loss", "hinge", "--cap", 1.5, "--json").json["gap"] == [0.25, 0.25]
    assert "shifted-sigmoid:1: consistent" in run("check-loss", "shifted-sigmoid:1").stdout
    kinked = run("check-loss", "--knots", "-1,3 0,1 1,0", "--left-slope", -2, "--json")
    assert kinked.json["calibrated"] is False


def test_command_gates_only_on_request():
    assert run("check-loss", "hinge").exit_code == 0
    assert run("check-loss", "hinge", "--require-consistent").exit_code == 1
    assert run("check-loss", "rho-margin", "--require-consistent").exit_code == 0


def test_command_checks_a_function_in_a_file(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("import numpy as np\ndef phi(t): return np.exp(-t)\n")
    arguments = "check-loss", "--json", "--function"
    assert run(*arguments, f"{file}:phi").json["verdict"] == "undecided"
    assert run(*arguments, f"{file}:phi", "--convex").json["verdict"] == "inconsistent"
    assert "Did you mean 'phi'" in run(*arguments, f"{file}:pih").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["lambda t: t"],
        ["ramp"],
        ["hinge", "--knots", "0,1"],
        ["hinge", "--left-slope", "-1"],
        ["hinge", "--convex"],
        ["--knots", "0 1"],
        ["--knots", "0,one"],
        ["--function", "max(0, 1 - t)"],
        ["--function", "missing.py:phi"],
    ],
)
def test_command_refuses_bad_input(arguments):
    result = run("check-loss", *arguments)
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: ")
