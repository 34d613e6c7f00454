import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from advrisk import Ball, Box, InputError, audit
from advrisk.models.imported import lgbm, xgb
from tests.audit.samples import TREES, blobs, lightgbm, xgboost
from tests.models.oracle import cell_points, cuts_of


def enumerated(report, predict):
    """Each row's status, from the model's own predictions in every cell of the row's box."""
    problem, cuts = report.problem, cuts_of(report.subject.form)
    points = [cell_points(cuts, *box) for box in zip(*problem.box(), strict=True)]
    rows = np.repeat(np.arange(len(points)), [len(cells) for cells in points])
    wrong = predict(np.concatenate(points)) != problem.classes[problem.y[rows]]
    return np.where(np.bincount(rows, wrong) > 0, "broken", "robust")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", TREES)
def test_every_library_agrees_with_enumeration(kind, classes):
    X, y = blobs(classes=classes)
    model = TREES[kind]().fit(X, y)
    report = audit(model, X, y, threat=Box([0.1, 0.25, 0.3], 0.2))
    assert report.method == "branch and bound"
    assert report.exact
    assert report.floor <= report.lower < 1
    assert report.clean_error == pytest.approx(1 - model.score(X, y))
    np.testing.assert_array_equal(report.status, enumerated(report, model.predict))
    np.testing.assert_array_equal(model.predict(report.adversarial) != y, report.status == "broken")


@pytest.mark.parametrize("kind", TREES)
def test_rows_on_each_threshold_and_an_ulp_either_side(kind):
    X, y = blobs(classes=2, n=121)
    holes = X.copy()
    if kind in ("histogram", "forest", "xgboost", "lightgbm"):
        holes[:40, 0] = np.where(y[:40], np.nan, X[:40, 0])  # grows missing-value branches
    model = TREES[kind]().fit(holes, y)
    subject = audit(model, X, y, eps=0, norm="inf").subject
    rows = []
    for column, cuts in enumerate(cuts_of(subject.form)):
        cuts = np.unique(cuts[np.abs(cuts) < 1e30])
        for centre in (cuts, cuts.astype(np.float32)):
            for value in np.r_[centre, np.nextafter(centre, -99), np.nextafter(centre, 99)]:
                rows.append(np.where(np.arange(3) == column, value, X[::12]))
    rows = np.concatenate(rows)
    scores = subject.form.scores(rows)
    np.testing.assert_allclose(scores, subject.imported.scores(rows), rtol=0, atol=2e-6)
    np.testing.assert_array_equal(scores > 0, model.predict(rows))


def test_xgboost_margins_match_to_the_last_bit():
    for seed in range(4):
        X, y = blobs(n=101 + 10 * seed, seed=seed)
        y[: 5 + seed] = 1
        model = xgboost().fit(X, y)
        form = audit(model, X, y, eps=0, norm="inf").subject.form
        assert form.base[0] != 0
        margins = model.predict(X, output_margin=True).astype(float)
        np.testing.assert_array_equal(form.scores(X), margins - form.cut)


def test_the_import_check_catches_a_wrong_comparison(monkeypatch):
    X, y = blobs()
    model, read = xgboost().fit(X, y), xgb.from_treelite
    monkeypatch.setattr(
        xgb, "from_treelite", lambda m, **k: read(m, **k | {"float32_inputs": False})
    )
    with pytest.raises(InputError, match="own scores differ"):
        audit(model.get_booster(), X, y, eps=0.1, norm="inf")


def test_each_model_keeps_its_own_tie_rule():
    X, y = np.zeros((4, 1)), np.array([0, 1, 0, 1])
    for kind, winner in (("boosting", 1), ("tree", 0), ("histogram", 0), ("xgboost", 0)):
        model = TREES[kind]().fit(X, y)
        report = audit(model, X, y, eps=1, norm="inf")
        np.testing.assert_array_equal(report.status == "robust", y == winner)
        assert report.exact
        assert report.constant


@pytest.mark.parametrize("kind", ["forest", "adaboost", "boosting", "xgboost", "lightgbm steep"])
@pytest.mark.parametrize("threshold", [1 / 3, 0.6])
def test_a_decision_threshold(kind, threshold):
    X, y = blobs()
    model = TREES[kind]().fit(X, y)
    report = audit(model, X, y, eps=0.2, norm="inf", threshold=threshold)
    expected = enumerated(report, lambda rows: model.predict_proba(rows)[:, 1] > threshold)
    np.testing.assert_array_equal(report.status, expected)


def test_two_classes_by_softmax():
    X, y = blobs()
    booster = lightgbm(objective="multiclass", num_class=2).fit(X, y).booster_
    report = audit(booster, X, y, eps=0.2, norm="inf", threshold=0.6)
    expected = enumerated(report, lambda rows: booster.predict(rows)[:, 1] > 0.6)
    np.testing.assert_array_equal(report.status, expected)


def test_wrappers_are_seen_through():
    X, y = blobs()
    search = GridSearchCV(TREES["forest"](), {"max_depth": [8]}, cv=2)
    model = FixedThresholdClassifier(search, threshold=0.5).fit(X, y)
    report = audit(model, X, y, eps=0.2, norm="inf")
    np.testing.assert_array_equal(report.status, enumerated(report, model.predict))


@pytest.mark.parametrize("kind", ["forest", "xgboost", "lightgbm"])
def test_trees_behind_scalers_and_an_encoder(kind):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=np.where(X[:, 0] > 0, "p", "q"))
    steps = make_column_transformer(
        (OneHotEncoder(), ["kind"]), (StandardScaler(), ["c", "a"]), remainder="passthrough"
    )
    model = make_pipeline(steps, MinMaxScaler(), TREES[kind]()).fit(frame, y)
    shuffled = frame[["kind", "c", "b", "a"]]
    report = audit(model, shuffled, y, eps=[0, 0.13, 0, 0.27], norm="inf")
    moves = [(a, c) for a in np.linspace(-0.27, 0.27, 28) for c in np.linspace(-0.13, 0.13, 14)]
    tried = pd.concat([frame.assign(a=frame.a + a, c=frame.c + c) for a, c in moves])
    wrong = (model.predict(tried).reshape(len(moves), -1) != y).any(axis=0)
    assert report.exact
    np.testing.assert_array_equal(report.status == "broken", wrong)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_scaler_computes_in_the_dtype_of_x(container):
    # XGBoost splits on the very values that the scaler gave, so one ulp changes the leaf.
    X, y = blobs(300)
    X = container(X.astype(np.float32))
    model = make_pipeline(StandardScaler(), xgboost(max_depth=6)).fit(X, y)
    report = audit(model, X, y, eps=[0.2, 0, 0], norm="inf")
    np.testing.assert_array_equal(report.predictions, model.predict(X))
    assert report.exact


def categorical_frame():
    X, y = blobs(400)
    rng = np.random.default_rng(0)
    levels = np.array(["z", "é", "b", "y", "c", "x"])
    kind = pd.Categorical(levels[(3 * y + rng.integers(5, size=400)) % 6], categories=levels)
    return pd.DataFrame({"a b": X[:, 0], "kind": kind, "c": X[:, 1]}), y


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_categorical_splits_as_an_object_and_as_a_file(library, tmp_path):
    frame, y = categorical_frame()
    if library == "xgboost":
        frame["kind"] = frame["kind"].cat.rename_categories({"é": "e"})
        model = xgboost(enable_categorical=True, max_cat_to_onehot=1).fit(frame, y)
    else:
        model = lightgbm(min_data_per_group=5, cat_smooth=1).fit(frame, y)
    threat = Ball({"a b": 0.33, "c": 0}, "inf")
    report = audit(model, frame, y, threat=threat)
    assert (report.subject.form.subset >= 0).any()
    tried = pd.concat([frame.assign(**{"a b": frame["a b"] + d}) for d in np.arange(-33, 34) / 100])
    wrong = (model.predict(tried).reshape(-1, len(y)) != y).any(axis=0)
    np.testing.assert_array_equal(report.status == "broken", wrong)
    path = tmp_path / "model.ubj"
    getattr(model, "booster_", model).save_model(path)
    text = pl.DataFrame({name: frame[name].tolist() for name in frame.columns[::-1]})
    np.testing.assert_array_equal(audit(path, text, y, threat=threat).status, report.status)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", ["pandas", "polars", "numbers"])
def test_histogram_boosting_on_categories_seen_and_unseen(form, classes):
    rng = np.random.default_rng(0)
    kind, value = rng.integers(7, size=600), rng.integers(10, size=600) / 10
    y = ((kind * 5 % 7 + 4 * value) // 3).astype(int) % classes

    def table(value, kind):
        if form == "numbers":
            return np.column_stack([value, 10 * kind - 20])
        frame = pd.DataFrame(
            {"value": value, "kind": pd.Categorical(np.array(list("gfédcba"))[kind])}
        )
        return frame if form == "pandas" else pl.from_pandas(frame)

    seen = kind != 3
    model = TREES["histogram"](categorical_features=[1]).fit(
        table(value[seen], kind[seen]), y[seen]
    )
    eps = [0.13, 0] if form == "numbers" else 0.13
    report = audit(model, table(value, kind), y, eps=eps, norm="inf")
    wrong = [model.predict(table(value + d, kind)) != y for d in np.arange(-13, 14) / 100]
    assert report.exact
    np.testing.assert_array_equal(report.status == "broken", np.any(wrong, axis=0))
    if form == "numbers":
        with pytest.raises(InputError, match="column 1 as a category"):
            audit(model, table(value, kind), y, eps=0.13, norm="inf")


def test_a_category_given_as_numbers_must_be_locked():
    frame, y = categorical_frame()
    X = frame.assign(kind=frame["kind"].cat.codes).to_numpy(float)
    model = lightgbm(min_data_per_group=5, cat_smooth=1).fit(X, y, categorical_feature=[1])
    assert audit(model, X, y, eps=[0.1, 0, 0.1], norm="inf").exact
    with pytest.raises(InputError, match="column 1 as a category"):
        audit(model, X, y, eps=0.1, norm="inf")


@pytest.mark.parametrize("installed", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.txt"])
def test_saved_files_with_early_stopping(name, classes, installed, tmp_path, monkeypatch):
    X, y = blobs(classes=classes)
    frame, path = pd.DataFrame(X, columns=["a", "b", "c"]), tmp_path / name
    if name.endswith("txt"):
        model = lightgbm().fit(frame, y)
        model.booster_.save_model(path)
    else:
        model = xgboost(n_estimators=40, learning_rate=1, early_stopping_rounds=5)
        model.fit(frame[:60], y[:60], eval_set=[(frame[60:], y[60:])], verbose=False)
        assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
        model.save_model(path)
    expected = audit(model, frame, y, eps=0.2, norm="inf")
    if not installed:
        monkeypatch.setattr(lgbm if name.endswith("txt") else xgb, "find_spec", lambda name: None)
    labels = np.array(["ant", "bee", "cat"])[y]
    report = audit(path, frame[["c", "b", "a"]], labels, eps=0.2, norm="inf")
    assert expected.exact
    np.testing.assert_array_equal(report.status, expected.status)
    assert any("not installed" in note for note in report.notes) != installed


def test_what_cannot_be_exact_is_refused_or_said():
    X, y = blobs()
    with pytest.raises(InputError, match="exactly under l-inf balls and boxes, not under l2"):
        audit(TREES["tree"]().fit(X, y), X, y, eps=0.1, norm=2)
    with pytest.raises(InputError, match="sparse matrix as missing"):
        audit(xgboost().fit(X, y), sparse.csr_array(X), y, eps=0.1, norm="inf")
    with pytest.raises(InputError, match="not one of classification"):
        audit(xgboost("XGBRegressor").fit(X, y).get_booster(), X, y, eps=0.1, norm="inf")
    for model in (xgboost(missing=0.0), lightgbm(zero_as_missing=True)):
        with pytest.raises(InputError, match="reads 0 as missing"):
            audit(model.fit(X, y), X, y, eps=0.1, norm="inf")
    report = audit(lightgbm(linear_tree=True).fit(X, y), X, y, eps=0.1, norm="inf", queries=5)
    assert report.upper == 1
    assert "leaves hold linear models" in report.notes[0]


def test_a_time_limit_that_runs_out():
    X, y = blobs()
    model = xgboost().fit(X, y)
    full, cut = (audit(model, X, y, eps=0.2, norm="inf", time_limit=t) for t in (None, 0))
    assert cut.floor <= cut.lower <= full.lower == full.upper < cut.upper
    assert not cut.exact
    assert "time limit" in repr(cut)


@pytest.mark.parametrize("kind", ["shallow forest", "xgboost", "lightgbm"])
def test_real_ensembles_agree_with_veritas(kind):
    pytest.importorskip("veritas")
    from sklearn.datasets import load_breast_cancer

    from benchmarks.audit import veritas_statuses, veritas_trees
    from tests.data import minmax

    X, y = load_breast_cancer(return_X_y=True)
    X = minmax(X)
    model = TREES[kind]().set_params(n_estimators=41, max_depth=5).fit(X[::2], y[::2])
    report = audit(model, X, y, eps=0.0437, norm="inf")
    expected = veritas_statuses(veritas_trees(model), X, y, 0.0437)
    np.testing.assert_array_equal(report.status, expected)
