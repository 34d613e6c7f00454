"""The paper's statements on seeded samples, with risks evaluated on real functions on a grid."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import beta, norm

import advrisk as ar
from advrisk import definitions
from advrisk.losses import NAMED_LOSSES, PiecewiseLinear, as_loss
from tests.floor import oracles

KINKED = PiecewiseLinear([(-1, 3), (0, 1), (1, 0)])
LOSSES = [*map(as_loss, NAMED_LOSSES), KINKED]


class Instance:
    def __init__(self, seed):
        self.X, self.y, weights, self.eps, self.p = oracles.small_instance(seed)
        self.weights = weights / weights.sum()
        self.best = ar.optimal_risk(self.X, self.y, self.eps, self.p, sample_weight=weights)
        self.grid = oracles.grid_around(self.X, self.eps)

    def risks(self, scores, loss):
        """Equations (6) and (7) for the function with these values on the grid."""
        worst = oracles.worst_scores(scores, self.grid, self.X, self.y, self.eps, self.p)
        return self.weights @ ((worst > 0) != self.y), self.weights @ loss(worst * (2 * self.y - 1))


@pytest.mark.parametrize("seed", range(12))
def test_theorems_1_and_2_classifier_attack_and_optimum_agree(seed):
    case = Instance(seed)
    best, attack = case.best, case.best.attack()
    moves = np.linalg.norm(attack.points - case.X[attack.source], case.p, axis=1)
    assert moves.max() <= case.eps * (1 + 1e-12)
    assert np.bincount(attack.source, attack.weights) == pytest.approx(case.weights)
    attacked = attack.points, attack.labels
    assert definitions.dual_risk(*attacked, sample_weight=attack.weights) == pytest.approx(
        best.risk
    )
    assert case.risks(best.classifier().decision_function(case.grid), np.abs)[0] == pytest.approx(
        best.risk
    )
    for loss in LOSSES:
        optimum = pytest.approx(best.surrogate_risk(loss), abs=1e-12)
        classifier = best.classifier(loss)
        assert definitions.dual_risk(*attacked, loss, sample_weight=attack.weights) == optimum
        assert case.risks(classifier.decision_function(case.grid), loss)[1] == optimum
        margins, points = classifier.worst_case(best.problem)
        assert (classifier.decision_function(points) * (2 * case.y - 1) == margins).all()
        assert case.weights @ loss(margins) == optimum


@pytest.mark.parametrize("seed", range(12))
def test_lemmas_2_and_10_no_function_beats_any_attack(seed):
    case, random = Instance(seed), np.random.default_rng(seed)
    for loss in LOSSES:
        scores = random.normal(size=len(case.grid))
        inside = np.linalg.norm(case.X[:, None] - case.grid, case.p, axis=2) <= case.eps
        moved = (inside * random.random(inside.shape)).argmax(axis=1)
        attacked = case.grid[moved], case.y, loss
        at_attack = definitions.standard_risk(
            lambda _, s=scores[moved]: s, *attacked, sample_weight=case.weights
        )
        dual = definitions.dual_risk(*attacked, sample_weight=case.weights)
        assert dual - 1e-12 <= at_attack <= case.risks(scores, loss)[1] + 1e-12
        assert dual <= case.best.surrogate_risk(loss) + 1e-12


def test_lemma_5_without_an_attacker_the_optimum_is_pointwise():
    X, y, weights, _, _ = oracles.small_instance(4, most_rows=60)
    best = ar.optimal_risk(X, y, 0, 2, sample_weight=weights)
    for loss in LOSSES:
        pointwise = definitions.dual_risk(X, y, loss, sample_weight=weights)
        assert best.surrogate_risk(loss) == pytest.approx(pointwise)


@pytest.mark.parametrize("seed", range(12))
def test_theorem_4_and_its_extensions_are_never_violated(seed):
    case, random = Instance(seed), np.random.default_rng(seed)
    for loss in LOSSES:
        optimal = case.best.classifier(loss).decision_function(case.grid).clip(-30, 30)
        for share, size in itertools.product((0.02, 0.2, 1), (1e-6, 1)):
            spoilt = random.random(len(optimal)) < share
            error, risk = case.risks(
                np.where(spoilt, size * random.normal(size=len(optimal)), optimal), loss
            )
            bounds = case.best.excess_bounds(loss, risk - case.best.surrogate_risk(loss))
            assert error - case.best.risk <= bounds.profile + 1e-9
            assert bounds.profile <= bounds.margin + 1e-9 <= bounds.uniform + 2e-9
    assert case.best.excess_bounds("rho-margin", 0.1).uniform == 0.1


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("alpha", [0, 0.2])
def test_the_bounds_are_tight(loss, alpha):
    # Both labels at one point; f is 0 but for one point of the ball, so that both rows are lost.
    best = ar.optimal_risk([0, 0], [0, 1], 1, 2, sample_weight=[0.5 - alpha, 0.5 + alpha])
    risk = (0.5 - alpha) * loss(np.array(-1e-9)) + (0.5 + alpha) * loss(np.array(0.0))
    bounds = best.excess_bounds(loss, risk - best.surrogate_risk(loss))
    assert bounds.profile == pytest.approx(1 - best.risk)
    if not loss.is_ambiguous(np.array([0.5 + alpha]))[0]:
        assert bounds.margin == pytest.approx(1 - best.risk, rel=1e-6)
        assert alpha or bounds.uniform == pytest.approx(0.5, rel=1e-6)


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.parametrize("loss", [as_loss("logistic"), KINKED], ids=["logistic", "kinked"])
def test_a_bad_sequence_minimises_the_surrogate_but_not_the_error(seed, loss):
    case = Instance(seed)
    best, found = case.best, case.best.consistency(loss)
    assert best.consistency("rho-margin").verdict == "consistent"
    assert (best.consistency("hinge").ambiguous == (best.fate == "sometimes")).all()
    assert found.mass_near_half(0) == pytest.approx(best.consistency("hinge").mass)
    if found.verdict == "consistent":
        assert best.excess_bound(loss, 1e-12) < 1e-6
        return
    bad = found.bad_sequence(1e9)
    margins, points = bad.worst_case(best.problem)
    assert (bad.decision_function(points) * (2 * case.y - 1) == margins).all()
    case.grid = np.concatenate([case.grid, points])
    error, risk = case.risks(bad.decision_function(case.grid), loss)
    assert risk == pytest.approx(best.surrogate_risk(loss), abs=1e-8)
    assert error - best.risk == pytest.approx(found.excess)
    assert found.excess >= found.mass / 2 > 0


def test_consistency_at_the_edges():
    def verdict(loss, weights=(1, 1), **threat):
        best = ar.optimal_risk([0, 0], [0, 1], sample_weight=weights, **threat)
        return best.consistency(loss).verdict

    assert (
        verdict("hinge", eps=1, norm=2)
        == verdict("hinge", threat={0: ar.Box(0, 1)})
        == "inconsistent"
    )
    assert (
        verdict("hinge", (2, 1), eps=1, norm=2) == verdict("hinge", eps=0, norm=2) == "consistent"
    )
    assert verdict(KINKED, (3, 2), eps=0, norm=2) == "inconsistent"
    assert verdict(lambda t: np.maximum(0, 1 - t), eps=1, norm=2) == "undecided"
    assert verdict(lambda t: np.clip(1 - t, 0, 1), eps=1, norm=2) == "consistent"


def test_six_points_on_a_line():
    best = ar.optimal_risk([0, 1, 2, 4, 5, 6], [1, 1, 0, 1, 0, 0], 1, 2)
    assert (best.risk, best.eta.tolist()) == (1 / 3, [2 / 3] * 3 + [1 / 3] * 3)
    negative, positive = best.attack()
    assert negative.weights.sum() == pytest.approx(positive.weights.sum()) == pytest.approx(0.5)


def test_the_classifier_predicts_sensibly_on_new_points():
    X, y = oracles.blobs(0, 4000, 2, apart=4)
    best = ar.optimal_risk(X[:2000], y[:2000], 0.05, 2)
    for classifier in (best.classifier(), best.classifier("logistic")):
        assert (classifier.predict(X[2000:]) != y[2000:]).mean() < best.constant_risk / 1.5
    assert classifier.worst_case(ar.optimal_risk(X[2000:], y[2000:], 0.05, 2).problem) is None
    low, high = definitions.adversarial_risk(
        classifier, X[:2000], y[:2000], "logistic", eps=0.05, norm=2
    )
    assert low == pytest.approx(high) == pytest.approx(best.surrogate_risk("logistic"))


@pytest.mark.parametrize("seed", range(6))
def test_w_infinity_matches_enumeration(seed):
    random, p = np.random.default_rng(seed), [1, 2, np.inf][seed % 3]
    P, Q = random.normal(size=(6, 2)), random.normal(size=(3, 2))
    distance = cdist(P, np.repeat(Q, [1, 2, 3], axis=0), "minkowski", p=p)
    expected = min(distance[range(6), order].max() for order in itertools.permutations(range(6)))
    assert definitions.wasserstein_infinity(P, Q, p, q_weights=[0.1, 0.2, 0.3]) == pytest.approx(
        expected
    )
    assert definitions.wasserstein_infinity(P, P[::-1], p) == 0
    case = Instance(seed)
    for code, part in enumerate(case.best.attack()):
        own = case.y == code
        weights = {"p_weights": case.weights[own], "q_weights": part.weights}
        assert (
            definitions.wasserstein_infinity(case.X[own], part.points, case.p, **weights)
            <= case.eps + 1e-9
        )


def test_the_population_bound_covers_the_true_floor():
    truth, limits = norm.sf(0.7), []
    for seed in range(60):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=200)
        best = ar.optimal_risk(random.normal(2 * y - 1), y, 0.3, 2)
        limits.append(best.population_lower_bound())
        assert limits[-1] == pytest.approx(beta.ppf(0.05, best.errors, 201 - best.errors))
    assert np.mean(np.array(limits) > truth) <= 0.05
    assert np.mean(limits) > 0.15


@pytest.mark.parametrize(
    "options",
    [
        {"sample_weight": [1, 2]},
        {"class_weight": "balanced"},
        {"threat": ar.Ball(1, 2, scale="minmax")},
    ],
)
def test_the_population_bound_is_refused_where_it_does_not_hold(options):
    with pytest.raises(ar.InputError, match="population bound"):
        ar.optimal_risk(
            [0, 1], [0, 1], **{"threat": ar.Ball(1, 2)} | options
        ).population_lower_bound()


def test_the_map_of_the_paper_names_tests_that_exist():
    tests = Path(__file__).parents[1]
    named = set(re.findall(r"`(test_\w+)`", (tests.parent / "docs" / "paper.md").read_text()))
    sources = "".join(path.read_text() for path in tests.rglob("test_*.py"))
    assert named
    assert named <= set(re.findall(r"def (test_\w+)", sources))
