"""Behaving as scikit-learn expects."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import advrisk as ar
from tests.estimators.makers import blobs, each_maker, linear

pytestmark = pytest.mark.filterwarnings("ignore::advrisk.estimators.ConstantModelWarning")


@pytest.mark.parametrize(
    "estimator",
    [
        ar.RobustLinearClassifier(0.05, 2),
        ar.RobustTreeClassifier(0.05),
        ar.RobustBoostingClassifier(0.05, n_estimators=10),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_estimator_check_passes(estimator, monkeypatch):
    pytest.importorskip("pandas")
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 50
    assert {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"} == {}


@each_maker
def test_weights_equal_repeats_in_any_order(make):
    X, y = blobs()
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=len(y))
    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    weighted = make(0.2).fit(X, y, sample_weight=counts / 8)
    assert np.array_equal(
        weighted.decision_function(X), make(0.2).fit(X[rows], y[rows]).decision_function(X)
    )


@each_maker
def test_class_weights_shift_the_errors(make):
    X, y = blobs(400)
    plain, keen = (make(0.2, class_weight=w).fit(X, y) for w in (None, {0: 1, 1: 8}))
    assert keen.robust_score(X[y == 1], y[y == 1]) > plain.robust_score(X[y == 1], y[y == 1])


def test_grid_search_holds_the_attacker_still():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = np.column_stack([0.2 * y, 4 * y + rng.normal(size=300)])  # perfect but frail, and sturdy
    search = GridSearchCV(
        ar.RobustTreeClassifier(), {"eps": [0, 0.3]}, scoring=ar.RobustScorer(0.3, "inf"), cv=3
    ).fit(X, y)
    assert search.best_params_ == {"eps": 0.3}
    assert search.cv_results_["mean_test_score"][0] == 0
    assert ar.RobustScorer(0.3, "inf")(search, X, y) == search.best_estimator_.robust_score(X, y)


@pytest.mark.parametrize("scaler", [MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler])
@pytest.mark.parametrize("norm", [2, "inf"])
def test_raw_units_agree_with_the_pipeline_as_one_linear_model(scaler, norm):
    X, y = blobs()
    X = X * [1, 10, 100]
    pipeline = make_pipeline(scaler(), "passthrough", linear(0.02)).fit(X, y)
    coef = pipeline.decision_function(np.eye(3)) - pipeline.decision_function(np.zeros((1, 3)))
    margins = (2 * y - 1) * pipeline.decision_function(X)
    expected = np.mean(margins > 0.7 * np.linalg.norm(coef, 2 if norm == 2 else 1))
    assert ar.RobustScorer(0.7, norm, units="raw")(pipeline, X, y) == pytest.approx(expected)


def test_a_pipeline_needs_its_units_stated():
    X, y = blobs()
    pipeline = make_pipeline(PCA(2), linear(0.2)).fit(X, y)
    with pytest.raises(ar.InputError, match="say what eps refers to"):
        ar.RobustScorer(0.2, "inf")(pipeline, X, y)
    with pytest.raises(ar.InputError, match="only shift and scale"):
        ar.RobustScorer(0.2, "inf", units="raw")(pipeline, X, y)
    with pytest.raises(ar.InputError, match="audit takes other models"):
        ar.RobustScorer(0.2, "inf")(LogisticRegression().fit(X, y), X, y)
    scorer = ar.RobustScorer(0.2, "inf", units="transformed")
    assert scorer(pipeline, X, y) == pipeline[-1].robust_score(pipeline[0].transform(X), y)
    assert cross_val_score(pipeline, X, y, scoring=scorer, cv=3, error_score="raise").min() > 0.7


def test_minmax_in_the_scorer_means_the_training_ranges():
    X, y = blobs()
    threat, middle = ar.Ball(0.1, "inf", scale="minmax"), np.abs(X[:, 0] - 1) < 1.2
    pipeline = make_pipeline(StandardScaler(), linear(threat=threat)).fit(X, y)
    fixed = ar.RobustScorer(0.1 * np.ptp(X, axis=0), "inf", units="raw")
    for units in "raw", "transformed":
        scorer = ar.RobustScorer(threat=threat, units=units)
        assert scorer(pipeline, X[middle], y[middle]) == fixed(pipeline, X[middle], y[middle])
