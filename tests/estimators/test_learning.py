"""What the classifiers learn, and the input that they accept or refuse."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

import advrisk as ar
from advrisk.estimators import ConstantModelWarning
from advrisk.estimators.descent.cuts import best_single_feature
from advrisk.losses import NAMED_LOSSES, RhoMargin
from advrisk.models.margins import is_right
from advrisk.problem import make_problem
from tests.data import minmax
from tests.estimators.makers import blobs, boosting, each_maker, each_tree_maker, linear, shop


def digits():
    X, y = load_digits(return_X_y=True)
    return X[np.isin(y, (3, 8))] / 16, y[np.isin(y, (3, 8))]


def test_the_consistent_loss_learns_where_the_logistic_is_constant():
    X, y = digits()
    with pytest.warns(ConstantModelWarning):
        assert linear(0.3, loss="logistic").fit(X, y).robust_score(X, y) < 0.52
    for loss in "shifted-sigmoid", "rho-margin":
        assert linear(0.3, loss=loss).fit(X, y).robust_score(X, y) > 0.7


@pytest.mark.parametrize("norm", [1, 2, "inf"])
@pytest.mark.parametrize("eps", [0.02, 0.1, 0.15])
def test_training_error_is_never_above_the_best_single_feature(eps, norm):
    X, y = load_breast_cancer(return_X_y=True)
    problem = make_problem(minmax(X), y, eps=eps, norm=norm)
    single = is_right(best_single_feature(problem).margin_bounds(problem).lower, y).mean()
    model = ar.RobustLinearClassifier(eps, norm, alpha=1).fit(problem.X, y)
    assert model.robust_score(problem.X, y) >= single


@pytest.mark.parametrize("make", [linear, boosting])
@pytest.mark.parametrize("loss", [*NAMED_LOSSES, RhoMargin(1e-3), lambda t: np.exp(-np.tanh(t))])
def test_every_loss_trains(make, loss):
    X, y = blobs()
    assert make(0.1, loss=loss).fit(X, y).robust_score(X, y) > 0.82


def test_more_rounds_lower_the_exact_worst_case_loss():
    X, y = blobs(300)
    problem, logistic = make_problem(X, y, eps=0.2, norm="inf"), ar.losses.Logistic()
    models = [boosting(0.2, loss=logistic, n_estimators=n).fit(X, y) for n in (3, 10, 40)]
    risks = [logistic(m.margin_bounds(problem, tight=True).lower).mean() for m in models]
    assert logistic(0.0) > risks[0] > risks[1] > risks[2]


@pytest.mark.parametrize("make", [ar.RobustTreeClassifier, ar.RobustBoostingClassifier])
def test_defaults_find_interactions_and_narrow_bands(make):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1200, 2))
    for y, least in ((X[:, 0] > 0.4) ^ (X[:, 1] > 0.6), 0.96), (abs(X[:, 0] - 0.5) < 0.025, 0.975):
        assert make(0.001).fit(X[:600], y[:600]).robust_score(X[600:], y[600:]) > least


@pytest.mark.parametrize("make", [ar.RobustTreeClassifier, ar.RobustBoostingClassifier])
def test_few_distinct_rows_are_not_held_out_whole(make):
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]).repeat([50, 60, 70, 80], axis=0)
    assert make(0.2).fit(X, X[:, 0] ^ X[:, 1]).robust_score(X, X[:, 0] ^ X[:, 1]) == 1


@each_maker
@pytest.mark.parametrize("threat", [ar.Ball(0.3, "inf"), {1: ar.Box([0.5, 0, 0.1], 0)}], ids=str)
def test_the_audit_is_exact(make, threat):
    X, y = blobs()
    model = make(threat=threat).fit(X, y)
    report = ar.audit(model, X, y, threat=threat)
    assert report.floor <= report.lower == report.upper
    assert report.upper == pytest.approx(1 - model.robust_score(X, y))


@each_maker
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_are_settled_as_the_audit_settles_them(make, dtype):
    y = np.arange(20) % 2
    for k in 0, 77, 238:
        apart, touching = (((k + gap * y[:, None]) / 255).astype(dtype) for gap in (17, 16))
        assert make("8/255").fit(apart, y).robust_score(apart, y) == 1
        with pytest.warns(ConstantModelWarning):
            assert make("8/255").fit(touching, y).robust_score(touching, y) == 0.5


@each_maker
def test_one_side_moves(make):
    X, y = np.array([[0.0], [1.0]] * 10), ["benign", "fraud"] * 10
    assert make(threat={"fraud": ar.Ball(0.6, "inf")}).fit(X, y).robust_score(X, y) == 1


@each_maker
def test_units_and_offsets_do_not_matter(make):
    X, y = blobs()
    plain = make(0.25).fit(X, y).robust_score(X, y)
    units = np.array([1e-6, 1, 1e6])
    moved = (X + 1e6) * units
    assert make(0.25 * units).fit(moved, y).robust_score(moved, y) == pytest.approx(
        plain, abs=0.021
    )


@each_maker
def test_a_constant_model_is_named(make):
    X, y = blobs()
    with pytest.warns(ConstantModelWarning, match="predicts 'common'"):
        model = make(100).fit(X, np.where(np.arange(len(y)) < 2, "rare", "common"))
    assert model.is_constant_
    assert not make(0.1).fit(X, y).is_constant_


def test_a_balanced_rare_class_is_not_memorised():
    rng = np.random.default_rng(0)
    y = np.arange(4000) < 40
    X = rng.normal(size=(4000, 4)) + np.outer(y, [2, 0, 0, 0])
    tree = ar.RobustTreeClassifier(0.01, class_weight="balanced").fit(X, y)
    assert 2 <= len(tree.rules().splitlines()) <= 8


@each_maker
@pytest.mark.parametrize("classes", [(-1, 1), (1, 2), (False, True), ("a", "b"), (0.5, 1.5)])
def test_labels_of_any_kind(make, classes):
    X, y = blobs(60)
    expected = np.array(classes)[make(0.1).fit(X, y).predict(X)]
    assert np.array_equal(make(0.1).fit(X, np.array(classes)[y]).predict(X), expected)


@each_maker
def test_frames_with_text(make):
    frame, y = shop()
    model = make({"amount": 10, "age": 0}).fit(frame, y)
    assert model.robust_score(frame[frame.columns[::-1]], y) == 1
    assert ar.audit(model, frame, y, threat=model.threat_).upper == 0
    assert ar.audit(model, frame, y, eps=45, norm="inf").lower > 0.1
    assert len(model.predict(frame.assign(channel="post"))) == len(y)
    polars = pytest.importorskip("polars").DataFrame(frame.to_dict("list"))
    assert np.array_equal(model.decision_function(polars), model.decision_function(frame))
    for other, message in (
        (frame.drop(columns="age"), "lacks the column 'age'"),
        (frame.assign(channel=1), "held text in training"),
        (frame.assign(age="old"), "held numbers in training"),
        (np.zeros((2, 3)), "must be a data frame"),
    ):
        with pytest.raises(ar.InputError, match=message):
            model.predict(other)


@each_maker
def test_a_frame_of_text_alone(make):
    frame, _ = shop()
    X, y = frame[["channel"]], frame.channel == "web"
    assert make(1).fit(X, y).robust_score(X, y) == 1


@each_maker
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0], [1]], [0, 0], "only one class"),
        ([[0], [1], [2]], [0, 1, 2], "3 classes"),
        ([[0], [np.nan]], [0, 1], "NaN at row 1, column 0"),
        ([[0], [1]], [0, np.nan], "row 1"),
    ],
)
def test_bad_data(make, X, y, message):
    with pytest.raises(ar.InputError, match=message):
        make(0.1).fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ar.RobustLinearClassifier(0.1), "Choose a norm"),
        (ar.RobustTreeClassifier(), "Give eps"),
        (ar.RobustTreeClassifier(threat=ar.Ball(1, 2)), "not l2"),
        (ar.RobustTreeClassifier(0.1, max_depth=2.5), "max_depth must be a whole number"),
        (linear(-1), "not negative"),
        (linear(0.1, alpha=np.nan), "alpha must be"),
        (linear(0.1, loss="sigmiod"), "Did you mean 'sigmoid'"),
        (boosting(0.1, n_estimators=0), "n_estimators must be"),
    ],
)
def test_bad_parameters(estimator, message):
    with pytest.raises(ar.InputError, match=message):
        estimator.fit(*blobs(20))


@each_tree_maker
def test_max_depth_is_kept(make):
    lines = make(0.01, max_depth=2).fit(*blobs(600)).rules().splitlines()
    assert max(line.count("<") + line.count(">") for line in lines) == 2
