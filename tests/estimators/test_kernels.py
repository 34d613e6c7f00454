"""Each kernel against a slow oracle."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

from advrisk import Ball, Box, RobustLinearClassifier
from advrisk.estimators.descent.cuts import best_single_feature
from advrisk.estimators.descent.table import LossTable
from advrisk.estimators.growing.greedy import BLOCK, grow, worst_margins
from advrisk.estimators.growing.grid import Grid
from advrisk.estimators.growing.refining import refine
from advrisk.losses import NAMED_LOSSES, Logistic, as_loss
from advrisk.models.margins import is_right
from advrisk.problem import make_problem
from tests.estimators.makers import blobs

THREATS = [Ball(1, "inf"), Box([0, 1, 0.5], [1, 0, 0.5]), {1: Box(2, 0)}]
each_sample = pytest.mark.parametrize(
    ("seed", "threat"), list(itertools.product(range(4), THREATS))
)


def lattice(seed, threat, n_rows=150):
    """Whole numbers, so that many boxes just touch."""
    rng = np.random.default_rng(seed)
    X = rng.integers(12, size=(n_rows, 3))
    y = (np.sin(X[:, 0] / 2) + X[:, 1] / 6 + rng.normal(size=n_rows) / 2) > 1
    sample = make_problem(X, y.astype(int), threat=threat, sample_weight=rng.uniform(1, 2, n_rows))
    grid = Grid(sample, 255)
    return sample, grid, grid.locate(sample)


def grown(sample, boxes, depth):
    return grow(boxes, sample.weights, np.arange(3), 3, depth, 0.01)


def slow_margins(sample, model):
    """Thresholds lie between halves, so steps of a quarter meet every leaf in a box."""
    margins = []
    for sign, low, high in zip(sample.signs, *sample.box(), strict=True):
        axes = [np.r_[np.arange(a, b, 0.25), b] for a, b in zip(low, high, strict=True)]
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
        margins.append((sign * model.scores(points)).min())
    return np.array(margins)


@each_sample
def test_cells_say_which_side_each_box_reaches(seed, threat):
    sample, grid, boxes = lattice(seed, threat)
    for ends, cells in zip(sample.box(), boxes[:2], strict=True):
        assert np.array_equal(cells, (ends.T[:, :, None] > grid.thresholds[:, None]).sum(axis=2))


@each_sample
def test_worst_margins_agree_with_enumeration(seed, threat):
    sample, grid, boxes = lattice(seed, threat)
    greedy = grown(sample, boxes, 5)
    for tree in greedy, refine(boxes, sample.weights, greedy, 0.001, 5):
        assert len(tree.left) > 1
        expected = slow_margins(sample, grid.ensemble([tree]))
        assert np.array_equal(worst_margins(boxes, tree), expected)
        rows = np.arange(2 * BLOCK + 1) % sample.n_rows
        low, high = (cells.take(rows, axis=1) for cells in boxes[:2])
        many = boxes._replace(low=low, high=high, y=boxes.y[rows])
        assert np.array_equal(worst_margins(many, tree), expected[rows])


@each_sample
def test_the_greedy_split_has_the_least_worst_case_impurity(seed, threat):
    sample, grid, boxes = lattice(seed, threat)
    (low, high), signed = sample.box(), sample.weights * sample.signs

    def purity(column, threshold, rightward):
        left = np.where(sample.y == rightward, low[:, column], high[:, column]) <= threshold
        sides = [(signed[s].sum(), sample.weights[s].sum()) for s in (left, ~left)]
        rising = sides[0][0] * sides[1][1] < sides[1][0] * sides[0][1]
        return sum(lead**2 / (total + 0.01) for lead, total in sides) * (rising == rightward)

    best = max(
        purity(*c) for c in itertools.product(range(3), np.arange(-1, 13, 0.25) + 0.1, (0, 1))
    )
    stump = grid.ensemble([grown(sample, boxes, 1)])
    found = max(purity(stump.feature[0], stump.threshold[0], side) for side in (0, 1))
    assert found == pytest.approx(best)


@each_sample
def test_no_single_change_improves_a_refined_tree(seed, threat):
    sample, _, boxes = lattice(seed, threat)

    def cost(tree):
        return sample.weights @ (worst_margins(boxes, tree) < 0) + 0.004 * (tree.feature >= 0).sum()

    greedy = grown(sample, boxes, 4)
    tree = refine(boxes, sample.weights, greedy, 0.004, 4)
    assert cost(tree) <= cost(greedy._replace(value=np.where(greedy.value > 0, 1.0, -1.0)))
    for node, column in itertools.product(np.flatnonzero(tree.feature >= 0), range(3)):
        for cut in range(boxes.n_cuts[column]):
            other = tree._replace(feature=tree.feature.copy(), cut=tree.cut.copy())
            other.feature[node], other.cut[node] = column, cut
            assert cost(other) >= cost(tree) - 1e-9


@each_sample
def test_the_best_single_feature_agrees_with_enumeration(seed, threat):
    sample, _, boxes = lattice(seed, threat)
    (low, high), positive = sample.box(), sample.y == 1
    errors = [
        sample.weights @ lost
        for j, t in itertools.product(range(3), np.arange(-3, 15, 0.25) + 0.1)
        for lost in (
            np.where(positive, low[:, j] <= t, high[:, j] > t),
            np.where(positive, high[:, j] > t, low[:, j] <= t),
        )
    ]
    margins = best_single_feature(sample).margin_bounds(sample).lower
    assert sample.weights @ ~is_right(margins, sample.y) == pytest.approx(min(errors))
    stump = refine(boxes, sample.weights, grown(sample, boxes, 1), 0.0, 1)
    assert sample.weights @ (worst_margins(boxes, stump) < 0) == pytest.approx(min(errors))


@pytest.mark.parametrize("name", [*sorted(set(NAMED_LOSSES) - {"capped-hinge"}), "capped-hinge:2"])
def test_the_table_follows_the_loss(name):
    loss, margins = as_loss(name), np.linspace(-5, 5, 1001)
    table = LossTable.of(loss)
    expected = (loss(table.width * margins) - loss.limit) / (loss.at_zero - loss.limit)
    found = [table.mean_and_pull(np.array([margin]), np.ones(1))[0] for margin in margins]
    assert found == pytest.approx(expected, rel=1e-3, abs=2e-3)
    drop = loss(table.width * (margins - 0.5)) - loss(table.width * (margins + 0.5))
    pull = table.mean_and_pull(margins, np.full(len(margins), 0.5))[1]
    assert pull == pytest.approx(drop / (loss.at_zero - loss.limit), rel=0.02, abs=0.01)
    assert np.isfinite(table.mean_and_pull(np.array([-1e30, 1e30]), np.ones(2))[0])


@pytest.mark.parametrize(
    "threat",
    [
        *(Ball(0.3, p) for p in (1, 1.5, 2, "inf")),
        Ball(0.4, 2, scale=[1, 0, 2]),
        THREATS[1],
        {1: Box(0.5, 0)},
    ],
    ids=str,
)
def test_a_convex_fit_reaches_the_minimum_that_scipy_finds(threat):
    from advrisk.models.linear import LinearModel

    X, y = blobs()
    problem = make_problem(X, y, threat=threat)

    def objective(parameters):
        margins = LinearModel(parameters[:-1], parameters[-1]).margin_bounds(problem).lower
        return Logistic()(margins).mean()

    fitted = RobustLinearClassifier(threat=threat, loss="logistic", alpha=1e-6).fit(X, y)
    best = minimize(objective, np.array([1, 0.5, 0.2, -1]), method="Nelder-Mead", tol=1e-4)
    assert objective(np.r_[fitted.coef_[0], fitted.intercept_]) <= best.fun + 2e-4
