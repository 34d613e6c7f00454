"""Saved models, rules, treelite and the command."""

import json
from pathlib import Path

import numpy as np
import pytest
import treelite
from sklearn.base import clone

import advrisk as ar
from advrisk.losses import RhoMargin
from tests.cli.running import run
from tests.estimators.makers import blobs, each_maker, each_tree_maker, linear, shop


@each_maker
def test_a_saved_model_predicts_and_refits_alike(make, tmp_path):
    frame, y = shop()
    threat = {"fraud": ar.Ball(0.1, "inf", scale="minmax")}
    model = make(threat=threat, class_weight={"fraud": np.int64(2)}).fit(frame, y)
    model.save(tmp_path / "model")
    loaded = ar.load_model(tmp_path / "model")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.threat_["fraud"].scale == {"amount": 80, "age": np.ptp(frame.age)}
    assert np.array_equal(loaded.predict(frame), model.predict(frame))
    for twin in loaded, clone(loaded).fit(frame, y):
        assert np.array_equal(twin.decision_function(frame), model.decision_function(frame))


def test_losses_and_budgets_are_stored_but_code_is_not(tmp_path):
    X, y = blobs()
    path = tmp_path / "model.npz"
    ar.RobustLinearClassifier(np.full(3, 0.5), np.inf, loss=RhoMargin(2)).fit(X, y).save(path)
    assert (ar.load_model(path).loss, ar.load_model(path).eps) == (RhoMargin(2), [0.5] * 3)
    model = linear(0.1, loss=lambda t: np.logaddexp(0, -t)).fit(X, y)
    model.save(path)
    assert isinstance(ar.load_model(path).loss, str)
    assert np.array_equal(ar.load_model(path).predict(X), model.predict(X))


@each_maker
def test_damaged_and_newer_files_are_refused(make, tmp_path):
    path = tmp_path / "model.npz"
    make(0.1).fit(*blobs()).save(path)
    whole, members = path.read_bytes(), dict(np.load(path))
    header = json.loads(members["header"].tobytes())

    def with_header(**changes):
        return {"header": np.frombuffer(json.dumps(header | changes).encode(), np.uint8)}

    for changes, message in (
        (with_header(version=2), "Upgrade advrisk"),
        (with_header(estimator="Other"), "damaged"),
        ({"classes": np.array([0, None], object)}, "damaged"),
        ({"ranges": np.ones(2)}, "damaged"),
    ):
        np.savez(path, **members | changes)
        with pytest.raises(ar.InputError, match=message):
            ar.load_model(path)
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ar.InputError, match="damaged"):
        ar.load_model(path)


@each_tree_maker
def test_treelite_gives_the_same_scores(make):
    X, y = blobs()
    model = make(0.1).fit(X, y)
    raw = treelite.gtil.predict(model.to_treelite(), X, pred_margin=True).ravel()
    assert raw == pytest.approx(model.decision_function(X))


def test_rules_are_the_tree():
    X, y = blobs(500)
    tree = ar.RobustTreeClassifier(0.05, split_cost=0.5).fit(X, y)
    rules = [line.removeprefix("if ").split(": ") for line in tree.rules().splitlines()]
    assert len(rules) > 5
    for x, label in zip(X, tree.predict(X), strict=True):
        assert [int(then) for test, then in rules if eval(test, {"x": x})] == [label]


def test_rules_name_columns_and_levels():
    rules = ar.RobustTreeClassifier({"amount": 5, "age": 1}).fit(*shop()).rules()
    (fraud,) = [line for line in rules.splitlines() if line.endswith("fraud")]
    assert set(fraud[3:-7].split(" and ")) == {"amount > 50.0", "channel is 'web'"}


@pytest.fixture
def table(tmp_path):
    frame, y = shop()
    frame.assign(label=y).to_csv(tmp_path / "shop.csv", index=False)
    return tmp_path / "shop.csv"


@pytest.mark.parametrize("kind", ["linear", "tree", "boosting"])
def test_audit_reads_what_train_writes(kind, table, tmp_path):
    model, threat = tmp_path / "model.npz", ("--eps", 0.4, "--norm", "inf", "--scale", "minmax")
    trained = run("train", table, *threat, "--model", kind, "-o", model, "--json").json
    audited = run("audit", model, table, "--json").json
    assert 0 < trained["floor"] <= audited["lower"] == audited["upper"] == trained["upper"]
    assert trained["path"] == str(model)


def test_train_writes_rules_treelite_and_a_report(table, tmp_path):
    paths = {"output": "m.npz", "rules": "m.txt", "treelite": "m.tl", "report": "m.html"}
    options = [part for flag, name in paths.items() for part in (f"--{flag}", tmp_path / name)]
    result = run("train", table, "--eps", 5, "--norm", "inf", "--model", "tree", *options)
    assert result.exit_code == 0
    assert "On the training rows" in result.stdout
    assert "channel is 'web'" in (tmp_path / "m.txt").read_text()
    assert treelite.Model.deserialize(tmp_path / "m.tl").num_tree == 1
    assert "RobustTreeClassifier" in (tmp_path / "m.html").read_text()


def test_train_names_a_constant_model(table, tmp_path):
    options = "--eps", 99, "--norm", 2, "--drop", "channel", "-o", tmp_path / "m.npz", "--json"
    result = run("train", table, *options)
    assert result.json["is_constant"]
    assert "The fitted model is constant" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--norm", 2, "--model", "tree"), "not l2"),
        (("--norm", 2, "--max-depth", 3), "--max-depth does not apply to --model linear"),
        (("--norm", "inf", "--loss", "nonesuch"), "There is no loss"),
    ],
)
def test_train_refuses(options, message, table, tmp_path):
    result = run("train", table, "--eps", 1, "-o", tmp_path / "m.npz", *options)
    assert (result.exit_code, (tmp_path / "m.npz").exists()) == (2, False)
    assert message in result.stderr


@pytest.mark.parametrize("kind", ["linear", "tree", "boosting"])
def test_a_model_of_format_1_opens_whole(kind):
    model = ar.load_model(Path(__file__).parent / "stored" / f"{kind}-1.npz")
    X, y = np.arange(40.0)[:, None], np.repeat(["low", "high"], 20)
    assert (model.predict(X) == y).all()
    assert model.threat_ == ar.Ball(0.25, "inf")
    assert model.robust_score(X, y) == 1
