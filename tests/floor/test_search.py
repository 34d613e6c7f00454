"""Every filter and graph structure finds exactly the pairs that a double loop finds."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import advrisk as ar
from advrisk.optimal import graphs
from advrisk.optimal.resources import Resources
from advrisk.problem import Sides, make_problem
from advrisk.search import plan
from advrisk.solvers.implicit import ImplicitGraph
from tests.floor.oracles import blobs, conflict_matrix


def found_by(route, problem):
    geometry, window = problem.geometry, problem.geometry.window(Sides((1,), (0,)))
    rows = tuple(problem.class_rows[::-1])
    if route == "tree":
        graph = ImplicitGraph.build(rows, tuple(map(geometry.take, rows)), geometry.groups, window)
    else:
        if route == "device":
            pytest.importorskip("torch")
        search = plan.plan_search(geometry, *rows, window, "cpu" if route == "device" else None)
        small = Resources(memory=1 << 20)
        graph = (
            graphs._as_lists(search, small, 10**9)
            if route == "lists"
            else graphs._as_bits(search, small)
        )
    lists = graph.as_lists()
    left, right = lists.edges()
    assert graph.count() == len(left)
    found = np.zeros((problem.n_rows,) * 2, bool)
    found[lists.left[left], lists.right[right]] = True
    return found | found.T


ROUTES = ["bits", "lists", "tree", "device"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("p", [1, 1.2, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize(("dtype", "columns"), [("f8", 3), ("f4", 70), ("u1", 70), ("u1", 2)])
def test_pairs_match_a_double_loop(route, p, dtype, columns):
    X, y = blobs(columns, 1200 if columns < 9 else 300, columns)
    X = (X * 8 + 100).astype(dtype)
    eps = np.round(np.quantile(np.linalg.norm(X[1:] - X[:-1].astype(float), p, axis=1), 0.05)) / 2
    found = found_by(route, make_problem(X, y, eps=eps, norm=p))
    allowance = 1e-5 if dtype == "f4" else 0
    assert found.any()
    assert (conflict_matrix(X, y, eps, p) <= found).all()
    assert (found <= conflict_matrix(X, y, eps * (1 + allowance), p)).all()


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_projection_loses_no_pair(monkeypatch, offset):
    monkeypatch.setattr(plan, "_WORTH_PROJECTING", 0)
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 200)) / (1 + np.arange(200)) + offset
    y = random.integers(2, size=1500)
    problem = make_problem(X, y, eps=0.5, norm=2)
    search = plan.plan_search(
        problem.geometry, *problem.class_rows, problem.geometry.window(Sides((0,), (1,)))
    )
    assert search.filter.basis is not None
    found = found_by("bits", problem)
    assert (conflict_matrix(X, y, 0.5, 2) <= found).all()
    assert (found <= conflict_matrix(X, y, 0.5 * (1 + 1e-4), 2)).all()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize(("size", "far"), [(1e-200, 0), (1e200, 0), (1, 1e9), (1, 1e30)])
def test_extreme_scales_and_far_clusters(route, p, size, far):
    X, y = blobs(1, 200, 3)
    X[100:] += far
    found = found_by(route, make_problem(X * size, y, eps=0.3 * size, norm=p))
    assert (conflict_matrix(X, y, 0.3, p) <= found).all()
    assert (found <= conflict_matrix(X, y, 0.3 * (1 + 1e-4), p)).all()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_one_sided_boxes_by_class_with_locks(route, dtype):
    pl = pytest.importorskip("polars")
    random = np.random.default_rng(2)
    X, y = random.integers(0, 6, (900, 3)), random.integers(2, size=900)
    colour = random.choice(["red", "green", "blue"], 900)
    down, up = np.array([[0, 1, 0], [2, 0, 0]]), np.array([[1, 0, 0], [0, 0.5, 0]])
    frame = pl.DataFrame((X - 3 * (dtype == "f8")).astype(dtype)).with_columns(colour=colour)
    threat = {k: ar.Box(down[k], up[k]) for k in (0, 1)}
    low, high = X - down[y], X + up[y]
    meet = ((low[:, None] <= high) & (low <= high[:, None])).all(axis=2)
    expected = meet & (y[:, None] != y) & (colour[:, None] == colour)
    assert (found_by(route, make_problem(frame, y, threat=threat)) == expected).all()


@pytest.mark.parametrize("route", ROUTES)
def test_scaled_balls_of_two_sizes_with_a_locked_column(route):
    random = np.random.default_rng(3)
    X, y = random.integers(0, 9, (700, 3)) * [3, 7, 1] + 1000, random.integers(2, size=700)
    threat = {k: ar.Ball(eps, 2, scale=[3, 7, 0]) for k, eps in enumerate([2, 3])}
    steps = X[:, :2] // [3, 7]
    expected = (cdist(steps, steps) <= 5) & (y[:, None] != y) & (X[:, 2, None] == X[:, 2])
    assert (found_by(route, make_problem(X, y, threat=threat)) == expected).all()


@pytest.mark.parametrize("eps", [0.2, 0.45, 0.49, 3])
def test_dense_boxes_on_floats_with_ties_at_the_ends(eps):
    random = np.random.default_rng(4)
    X, y = random.uniform(-0.2, 1.2, (700, 4)).clip(0, 1).round(2), random.integers(2, size=700)
    X[:3, 0] = -50, 1e6, 1.4
    found = found_by("bits", make_problem(X, y, eps=eps, norm="inf"))
    assert (found == conflict_matrix(X, y, eps * (1 + 1e-9), np.inf)).all()
