import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC

import advrisk as ar
from advrisk import Ball, Box, InputError, audit
from advrisk.models import LinearModel
from tests.audit.samples import TREES, blobs

LINEAR = {
    "logistic": LogisticRegression,
    "svm": LinearSVC,
    "one vs rest": lambda: OneVsRestClassifier(LogisticRegression(solver="liblinear")),
    "ridge": RidgeClassifier,
    "lda": LinearDiscriminantAnalysis,
    "scaled": lambda: make_pipeline(SimpleImputer(), RobustScaler(), MinMaxScaler(), LinearSVC()),
    "projected": lambda: make_pipeline(
        StandardScaler(), PCA(3, whiten=True), SelectKBest(k=2), LogisticRegression()
    ),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("norm", "dual"), [(1, np.inf), (2, 2), ("inf", 1)])
@pytest.mark.parametrize("kind", LINEAR)
def test_linear_models_in_closed_form(kind, norm, dual, classes):
    X, y = blobs(60, classes=classes)
    model = LINEAR[kind]().fit(X, y)
    report = audit(model, X, y, eps=0.3, norm=norm)

    def scores(rows):
        found = model.decision_function(rows)
        return found if classes > 2 else np.c_[0 * found, found]

    slopes = (scores(np.eye(3)) - scores(np.zeros((1, 3)))).T
    reach = 0.3 * np.linalg.norm(slopes[y][:, None] - slopes, dual, axis=2)
    worst = scores(X)[np.arange(60), y][:, None] - scores(X) - reach
    assert (report.method, report.exact) == ("closed form", True)
    np.testing.assert_array_equal(report.status == "broken", (worst < 0).any(axis=1))
    np.testing.assert_array_equal(model.predict(report.adversarial) != y, (worst < 0).any(axis=1))


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber", "hinge"])
def test_a_linear_model_with_a_threshold(loss):
    X, y = blobs()
    model = SGDClassifier(loss, alpha=0.1, random_state=0).fit(X, y)
    report = audit(model, X, y, eps=0.2, norm="inf", threshold=0.7)
    worst = X - 0.2 * np.sign(model.coef_) * (2 * y[:, None] - 1)
    found = model.decision_function(worst) if loss == "hinge" else model.predict_proba(worst)[:, 1]
    np.testing.assert_array_equal(report.status == "broken", (found > 0.7) != y)
    np.testing.assert_array_equal(report.margins.lower < 0, (found > 0.7) != y)


def test_a_frame_with_text_in_another_order_keeps_its_index():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(120)[::-1] + 7)
    frame["kind"], labels = np.where(X[:, 2] > 0.5, "p", "q"), np.where(y, "yes", "no")
    steps = make_column_transformer(
        (StandardScaler(), slice("a", "b")),
        (OneHotEncoder(), ["kind"]),
        (PolynomialFeatures(), ["c"]),
    )
    model = make_pipeline(steps, LogisticRegression()).fit(frame, labels)
    report = audit(model, frame[frame.columns[::-1]], labels, eps=[0, 0, 0.4, 0.1], norm="inf")
    corners = [frame.assign(a=frame.a + a, b=frame.b + b) for a in (-0.1, 0.1) for b in (-0.4, 0.4)]
    wrong = np.any([model.predict(corner) != labels for corner in corners], axis=0)
    assert report.method == "closed form"
    assert report.rows().query("status == 'broken'").index.equals(frame.index[wrong])
    assert report.examples().index.equals(frame.index[wrong])
    assert (model.predict(report.examples()[frame.columns]) != labels[wrong]).all()
    moving = audit(model, frame, labels, eps=0.1, norm="inf", queries=3)
    assert "PolynomialFeatures is not affine" in moving.notes[0]
    with pytest.raises(InputError, match="lacks the column 'b'"):
        audit(model, frame.drop(columns="b"), labels, eps=0.1, norm="inf")
    with pytest.raises(InputError, match="not fitted on column 'd'"):
        audit(model, frame.assign(d=0.5), labels, eps=0.1, norm="inf")


def test_figures_by_hand():
    # Rows 1 and 2 conflict, and the lighter one is the floor. The model also loses row 3.
    X, y = pl.DataFrame({"row": [-5.0, 0, 1, 3.5, 9]}), ["a", "a", "b", "b", "b"]
    report = audit(LinearModel([1.0], -3), X, y, eps=1, norm=2, sample_weight=[1, 2, 1, 3, 3])
    assert (report.clean_error, report.lower, report.upper, report.floor) == (0.1, 0.4, 0.4, 0.1)
    assert report.excess == pytest.approx((0.3, 0.3))
    assert report.rows()["avoidable"].to_list() == [False, False, False, True, False]
    assert report.examples().rows() == [(2, 1.0), (3, pytest.approx(2.5))]
    expected = {"weight": 0.7, "clean_error": 1 / 7, "lower": 4 / 7, "upper": 4 / 7, "floor": 1 / 7}
    assert report.by_class["b"] == pytest.approx(expected)
    split = report.split()
    assert (split.calibration, split.positive_slack, split.negative_slack) == pytest.approx(
        (0, 0.3, 0)
    )
    assert report.near_zero(0.5) == pytest.approx(0.3)
    ramp = report.split("rho-margin:1")
    assert (ramp.width, ramp.near_zero) == pytest.approx((0.5, 0.3))
    assert json.loads(json.dumps(report.to_dict()))["counts"]["broken"] == 2


@pytest.mark.parametrize("loss", [None, "logistic", "hinge", "rho-margin", "shifted-sigmoid"])
@pytest.mark.parametrize("kind", ["logistic", "scaled", "forest", "boosting", "xgboost"])
def test_the_three_terms_sum_to_the_excess(kind, loss):
    X, y = blobs()
    model = (LINEAR | TREES)[kind]().fit(X[::3], y[::3])
    weights = np.random.default_rng(0).integers(4, size=120)
    threat = {0: Ball(0.2, "inf"), 1: Box(0.4, 0.1)}
    report = audit(model, X, y, threat=threat, sample_weight=weights)
    split = report.split(loss)
    assert split.exact
    assert report.floor > 0
    assert min(split.calibration, split.positive_slack, split.negative_slack) >= 0
    assert split.total == pytest.approx(split.risk[0] - split.optimum, abs=1e-9)
    assert split.risk[1] == pytest.approx(split.risk[0], abs=1e-4)
    if loss is None:
        assert split.total == pytest.approx(report.excess[0], abs=1e-12)
    else:
        assert report.surrogate_risk(loss) == split.risk
        assert split.excess_bound >= report.excess[1] - 1e-12


@pytest.mark.parametrize("norm", [2, "inf"])
@pytest.mark.parametrize(("classes", "loss"), [(2, None), (2, "logistic"), (3, None)])
def test_the_floors_classifier_has_no_excess(classes, loss, norm):
    X, y = blobs(classes=classes)
    best = ar.optimal_risk(X, y, eps=0.3, norm=norm)
    report = audit(best.classifier(loss), X, y, eps=0.3, norm=norm)
    assert report.lower == report.upper == best.upper > 0
    if classes == 2:
        assert report.split(loss).total == pytest.approx(0, abs=1e-9)
    other = audit(best.classifier(loss), X, y, eps=0.4, norm=norm, queries=3)
    assert other.upper == 1
    assert "another threat" in other.notes[0]


@pytest.mark.parametrize("norm", [1, 2, 3, "inf"])
def test_the_black_box_search_finds_what_the_closed_form_does(norm):
    X, y = blobs(columns=8)
    model = LogisticRegression().fit(X, y)
    exact = audit(model, X, y, eps=0.4, norm=norm, bounds=(-3, 4))
    found = audit(model.predict_proba, X, y, eps=0.4, norm=norm, bounds=(-3, 4), queries=100)
    assert found.lower == exact.lower > found.clean_error
    assert (found.upper, found.counts["robust"]) == (1, 0)
    assert found.problem.reaches(slice(None), found.adversarial).all()
    split = found.split("logistic")
    assert (split.exact, split.excess_bound) == (False, None)
    assert 0 <= split.total <= exact.split("logistic").total + 1


def test_a_black_box_never_shows_less_than_the_floor():
    X, y = blobs()

    def memory(rows):  # right on every row, and flat around it
        return y[np.abs(rows[:, None] - X).max(axis=2).argmin(axis=1)]

    report = audit(memory, X, y, eps=0.3, norm=2, queries=0)
    assert report.lower >= report.floor > report.clean_error


@pytest.mark.parametrize("classes", [2, 3])
def test_functions_may_give_labels_probabilities_or_scores(classes):
    X, y = blobs(classes=classes)
    labels = np.array(["x", "y", "z"])[y]
    model = LogisticRegression().fit(X, labels)
    exact = audit(model, X, labels, eps=0.2, norm="inf")
    for function in (model.predict, model.predict_proba, model.decision_function):
        found = audit(function, X, labels, eps=0.2, norm="inf", queries=150)
        assert (found.clean_error, found.lower) == (exact.clean_error, exact.lower)


def test_a_nonlinear_classifier_is_searched_and_judged_by_its_own_predictions():
    X, y = blobs(classes=3)
    for model in (SVC(), SVC(kernel="linear")):
        report = audit(model.fit(X, y), X, y, eps=0.3, norm=2, queries=40)
        assert report.method == "black-box search"
        assert report.lower == np.mean(model.predict(report.adversarial) != y) > report.clean_error


def test_examples_made_elsewhere():
    X, y = blobs()
    model = LogisticRegression().fit(X, y)
    given = {"eps": 0.4, "norm": "inf"}
    weak = audit(model, X, y, **given, adversarial=X)
    assert weak.supplied_error == weak.clean_error < weak.floor
    assert weak.supplied_too_weak
    assert "too weak" in repr(weak)
    corners = (X - 0.4 * np.sign(model.coef_) * (2 * y[:, None] - 1)).astype(np.float32)
    strong = audit(model.predict_proba, X, y, **given, adversarial=corners, queries=0)
    assert strong.supplied_error == strong.lower == weak.lower
    assert not strong.supplied_too_weak
    corners[5, 1] = X[5, 1] + 0.401
    with pytest.raises(InputError, match=r"1 of .* outside the threat .* row 5 uses 1\.0025 times"):
        audit(model, X, y, **given, adversarial=corners)
    with pytest.raises(InputError, match="one example for each row"):
        audit(model, X, y, **given, adversarial=X[:5])


def test_a_constant_model_on_a_rare_class_is_named():
    X, y = np.linspace(0, 1, 100)[:, None], np.arange(100) == 50
    report = audit(LogisticRegression().fit(X, y), X, y, eps=5, norm=2)
    assert report.lower == report.floor == report.constant_risk == 0.01
    assert report.by_class[True]["lower"] == 1
    assert "always predicts False" in repr(report)


def test_rows_of_one_class_only():
    X, y = blobs(classes=3)
    for model in (LogisticRegression().fit(X, y), LinearModel(np.eye(3))):
        whole = audit(model, X, y, eps=0.2, norm=2)
        part = audit(model, X[y == 2], y[y == 2], eps=0.2, norm=2)
        assert (part.floor, list(part.by_class)) == (0, [2])
        assert part.lower == pytest.approx(whole.by_class[2]["lower"])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (42, {}, "type int. Audits take linear classifiers"),
        (LogisticRegression, {}, "type LogisticRegression"),
        (LogisticRegression(), {}, "not fitted"),
        (LinearRegression(), {}, "not a classifier. Audits take"),
        (LinearModel([1.0, 2.0]), {}, "takes 2 columns, but X has 3"),
        (LinearModel(np.eye(3)), {"threshold": 0.5}, "threshold needs two classes"),
        (LinearModel(np.ones(3)), {"threshold": np.nan}, "finite number"),
        (LinearModel(np.ones(3)), {"time_limit": -1}, "number of seconds"),
        (LinearModel(np.ones(3)), {"time_limit": "1"}, "number of seconds"),
        (LogisticRegression().fit(*blobs()), {"threshold": 2}, "probability between 0 and 1"),
        (lambda X: 1 / (1 + np.exp(X[:, 0])), {}, "pass threshold=0.5"),
        (lambda X: X @ np.ones(2), {}, "fails on rows like those of X: matmul"),
        (lambda X: X[:2, 0], {}, "returned shape"),
        (lambda X: np.where(X[:, 0] > 1, np.nan, X[:, 0]), {}, "NaN at row"),
    ],
)
def test_bad_input_names_its_cause(model, options, message):
    with pytest.raises(InputError, match=message):
        audit(model, *blobs(), eps=0.1, norm="inf", **options)


def test_the_function_is_not_shadowed_by_its_package():
    code = "import advrisk.auditing.run, advrisk.cli.audit, advrisk; assert callable(advrisk.audit)"
    subprocess.run([sys.executable, "-c", code], check=True)
