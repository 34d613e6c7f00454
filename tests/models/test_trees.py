import _thread
import signal
import threading
import time

import numpy as np
import pytest
import treelite

from advrisk import Box, InputError
from advrisk.models import TreeEnsemble, branching
from advrisk.models.imported.base import predicted
from advrisk.models.imported.treelites import float32_edge
from advrisk.models.margins import is_right, margins_of
from advrisk.problem import make_problem
from advrisk.runtime.threads import cores, thread_map
from tests.models.oracle import cell_points, cuts_of, random_trees, walked_scores

SHAPES = [(1, 1), (2, 2), (3, 1), (4, 4)]  # (outputs, values in a leaf)


@pytest.mark.parametrize(("n_outputs", "width"), SHAPES)
def test_scores_saving_and_export_agree_with_a_plain_walk(n_outputs, width):
    rng = np.random.default_rng(0)
    trees = random_trees(rng, 7, 3, 3, n_outputs, width)
    X = rng.integers(0, 9, (50, 3)) / 8
    sums = np.array([walked_scores(trees, row) for row in X])
    expected = {1: sums[:, 0], 2: sums[:, -1] - sums[:, 0]}.get(n_outputs, sums)
    np.testing.assert_array_equal(trees.scores(X), expected)
    np.testing.assert_array_equal(TreeEnsemble.from_arrays(trees.to_arrays()).scores(X), expected)
    exported = treelite.gtil.predict(trees.to_treelite(), X)
    np.testing.assert_allclose(exported.reshape(expected.shape), expected, atol=1e-12)


@pytest.mark.parametrize("whole", [False, True], ids=["reals", "ties"])
@pytest.mark.parametrize(("n_outputs", "width"), SHAPES)
def test_the_search_agrees_with_enumeration(n_outputs, width, whole):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        options = {"single": seed % 2 == 1, "divisor": 3.0 if seed % 3 else 1.0}
        trees = random_trees(rng, 3 + 3 * seed, 3, 4, n_outputs, width, whole, **options)
        X = rng.integers(0, 17, (25, 4)) / 16
        y = predicted(trees.scores(X))
        y[:3] = rng.integers(max(2, n_outputs), size=3)
        threat = Box(*rng.integers(0, 5, (2, 4)) / 16)
        problem = make_problem(X, y, threat=threat, classes=np.arange(max(2, n_outputs)))
        signs, tight = trees.margin_bounds(problem), trees.margin_bounds(problem, tight=True)
        for row, box in enumerate(zip(*problem.box(), strict=True)):
            scores = trees.scores(cell_points(cuts_of(trees), *box))
            worst = margins_of(scores, np.full(len(scores), y[row])).min()
            robust = (predicted(scores) == y[row]).all()
            for bounds in (signs, tight):
                assert is_right(bounds.lower, y)[row] == robust
                assert (predicted(trees.scores(bounds.points))[row] == y[row]) == robust
                assert bounds.lower[row] <= worst + 1e-300
                assert bounds.upper[row] >= worst
            assert tight.upper[row] - tight.lower[row] <= 3 * trees.rounding
        assert problem.reaches(slice(None), tight.points).all()


def test_a_tie_is_settled_in_the_models_own_arithmetic():
    # In float32, 1 + 2**-30 - 1 is 0, which predicts the negative class.
    constant = [([-1], [0], [0], [0], [value]) for value in (1.0, -1.0)]
    stump = ([0, -1, -1], [0.5, 0, 0], [1, 0, 0], [2, 0, 0], [0, 2.0**-30, 1])
    problem = make_problem([[0.6]], [1], eps=0.2, norm="inf", classes=np.arange(2))
    for single in (False, True):
        trees = TreeEnsemble.from_trees([constant[0], stump, constant[1]], 1, single=single)
        assert (trees.margin_bounds(problem).lower[0] > 0) != single


def test_more_than_64_columns():
    rng = np.random.default_rng(0)
    narrow = random_trees(rng, 30, 3, 3)
    arrays = narrow.to_arrays()
    arrays |= {"feature": np.maximum(64 * narrow.feature, -1), "n_features": np.array(129)}
    X, y = rng.random((40, 129)), np.arange(40) % 2
    wide = TreeEnsemble.from_arrays(arrays).margin_bounds(
        make_problem(X, y, eps=0.3, norm="inf"), tight=True
    )
    expected = narrow.margin_bounds(make_problem(X[:, ::64], y, eps=0.3, norm="inf"), tight=True)
    np.testing.assert_allclose(wide.upper, expected.upper)


@pytest.fixture(scope="module")
def hard():
    """An instance that takes far longer than any test may."""
    rng = np.random.default_rng(0)
    problem = make_problem(np.full((4, 60), 0.5), [0, 1, 0, 1], eps=0.5, norm="inf")
    trees = random_trees(rng, 600, 5, 60)
    trees.margin_bounds(problem, time_limit=30)
    return trees, problem


@pytest.mark.parametrize("seconds", [0, 0.2])
def test_a_time_limit_leaves_valid_bounds(hard, seconds):
    trees, problem = hard
    started = time.monotonic()
    bounds = trees.margin_bounds(problem, tight=True, time_limit=seconds)
    assert time.monotonic() - started < 10
    assert (bounds.lower < bounds.upper - 1).all()
    longer = trees.margin_bounds(problem, tight=True, time_limit=0.4)
    assert (bounds.lower <= longer.upper).all()
    np.testing.assert_array_equal(bounds.upper, problem.signs * trees.scores(bounds.points))


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("steps", [0.0, 300.0])
def test_a_search_cut_short_never_overstates(steps, tight, monkeypatch):
    rng = np.random.default_rng(3)
    trees, X = random_trees(rng, 60, 4, 6), rng.random((200, 6))
    problem = make_problem(X, predicted(trees.scores(X)), eps=0.2, norm="inf")
    worst, search = trees.margin_bounds(problem, tight=True).upper, branching.search_boxes

    def hurried(*arguments):
        search(*arguments[:5], steps, *arguments[6:])

    monkeypatch.setattr(branching, "search_boxes", hurried)
    bounds = trees.margin_bounds(problem, tight=tight, time_limit=0.1)
    assert (np.isfinite(bounds.lower) & (bounds.lower < worst - 0.1)).any()
    assert (bounds.lower <= worst).all()
    assert (bounds.upper >= worst - 1e-12).all()


def test_the_search_runs_inside_the_pool():
    trees = random_trees(np.random.default_rng(0), 10, 3, 3)
    problem = make_problem(np.eye(3)[np.arange(60) % 3], np.arange(60) % 2, eps=0.5, norm="inf")
    for bounds in thread_map(trees.margin_bounds, [problem] * 2 * cores()):
        np.testing.assert_array_equal(bounds.lower, trees.margin_bounds(problem).lower)


@pytest.fixture
def ctrl_c_is_heard():
    """A process started in the background inherits a SIGINT that is ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_ends_the_search(hard):
    trees, problem = hard
    threading.Timer(0.2, _thread.interrupt_main).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        trees.margin_bounds(problem, tight=True, time_limit=100)
    assert time.monotonic() - started < 10


@pytest.mark.parametrize(
    ("name", "damage"),
    [("left", 0), ("left", 999), ("feature", 3), ("roots", -1), ("value", np.nan), ("subset", 5)],
)
def test_damaged_arrays_are_refused(name, damage):
    arrays = random_trees(np.random.default_rng(1), 2, 2, 3).to_arrays()
    arrays[name] = np.full_like(arrays[name], damage)
    with pytest.raises(InputError, match="do not describe trees"):
        TreeEnsemble.from_arrays(arrays)


@pytest.mark.parametrize("strict", [False, True])
def test_float32_edges(strict):
    rng = np.random.default_rng(0)
    thresholds = rng.normal(size=500) * 10.0 ** rng.integers(-40, 30, 500)
    thresholds = np.concatenate([thresholds, thresholds.astype(np.float32), [0.0, 1.0, -2.0]])
    edges, compare = float32_edge(thresholds, strict), np.less if strict else np.less_equal
    assert compare(edges.astype(np.float32), thresholds).all()
    assert not compare(np.nextafter(edges, np.inf).astype(np.float32), thresholds).any()
