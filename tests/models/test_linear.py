import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from advrisk import Ball, Box
from advrisk.models import LinearModel
from advrisk.models.margins import is_right, margins_of
from advrisk.problem import make_problem


@pytest.mark.parametrize(("p", "dual"), [(1, np.inf), (1.5, 3), (2, 2), (np.inf, 1)])
def test_the_worst_margin_falls_by_the_dual_norm(p, dual):
    rng = np.random.default_rng(0)
    X, y, scale = rng.normal(size=(30, 5)) + 1e4, np.arange(30) % 2, np.array([1, 2, 0, 3, 0.5])
    model = LinearModel(rng.normal(size=5), 0.3)
    problem = make_problem(X, y, threat=Ball(0.4, p, scale=scale))
    bounds = model.margin_bounds(problem)
    expected = problem.signs * model.scores(X) - 0.4 * np.linalg.norm(model.coef * scale, dual)
    np.testing.assert_allclose(bounds.lower, expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(bounds.upper, problem.signs * model.scores(bounds.points))
    assert problem.reaches(slice(None), bounds.points).all()


@pytest.mark.parametrize("p", [1, 2, 3])
def test_a_ball_within_bounds_agrees_with_a_general_solver(p):
    rng = np.random.default_rng(1)
    X, y, model = rng.random((10, 4)), np.arange(10) % 2, LinearModel(rng.normal(size=4))
    problem = make_problem(X, y, eps=0.7, norm=p, bounds=(0, 1))
    bounds = model.margin_bounds(problem)
    assert problem.reaches(slice(None), bounds.points).all()
    for row, sign, found in zip(X, problem.signs, bounds.lower, strict=True):
        gains = np.abs(model.coef)
        room = [(0, end) for end in np.where(sign * model.coef > 0, row, 1 - row)]
        if p == 1:
            best = linprog(-gains, np.ones((1, 4)), [0.7], bounds=room)
        else:
            inside = {"type": "ineq", "fun": lambda step: 0.7**p - (np.abs(step) ** p).sum()}
            best = minimize(np.dot, np.zeros(4), (-gains,), bounds=room, constraints=inside)
        assert found == pytest.approx(sign * row @ model.coef + best.fun, abs=1e-4)


def test_many_classes_agree_with_the_corners_of_the_box():
    rng = np.random.default_rng(2)
    model, X = LinearModel(rng.normal(size=(4, 3)), rng.normal(size=4)), rng.normal(size=(40, 3))
    y = np.arange(40) % 4
    problem = make_problem(X, y, threat={1: Box(0.1, [0.2, 0, 0.5]), 2: Ball(0.3, "inf")})
    low, high = problem.box()
    corners = [np.where([k & 1, k & 2, k & 4], low, high) for k in range(8)]
    expected = np.min([margins_of(model.scores(corner), y) for corner in corners], axis=0)
    np.testing.assert_allclose(model.margin_bounds(problem).lower, expected, atol=1e-12)


def test_a_tie_goes_to_the_first_of_the_classes():
    problem = make_problem(np.zeros((3, 1)), [0, 1, 2], eps=1, norm=2)
    bounds = LinearModel(np.zeros((3, 1)), [0, 1, 1]).margin_bounds(problem)
    assert is_right(bounds.lower, problem.y).tolist() == [False, True, False]
