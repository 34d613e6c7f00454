"""The traps that other tools fall into, and every form that data arrives in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import advrisk as ar
from advrisk.models import LinearModel
from tests.floor.oracles import blobs


def floor(*arguments, **options):
    return ar.optimal_risk(*arguments, **options).risk


@pytest.mark.parametrize("norm", [1, 2, 3, "inf"])
@pytest.mark.parametrize("spelling", ["bytes", "float32", "float64", "normalised"])
def test_pixels_that_just_touch_conflict(norm, spelling):
    for gap, expected in ((16, 0.5), (17, 0)):
        k = np.arange(256 - gap)
        pixels, eps = np.concatenate([k, k + gap]).astype(np.uint8), "8/255"
        X, eps = {
            "bytes": (pixels, 8),
            "float32": (pixels.astype(np.float32) / 255, eps),
            "float64": (pixels / 255, eps),
            "normalised": ((pixels.astype(np.float32) / 255 - 0.29) / 0.35, 8 / 255 / 0.35),
        }[spelling]
        frame = pd.DataFrame({"pixel": X, "k": np.tile(k, 2).astype(X.dtype)})
        threat = ar.Ball(eps, norm, locked=["k"])
        assert floor(frame, np.repeat([0, 1], len(k)), threat=threat) == expected
        assert floor(X[[200, 200 + len(k)]], [0, 1], eps, norm) == expected


def test_the_allowance_stays_under_a_ten_thousandth_of_eps():
    assert floor([1e12, 1e12 + 2.0003], [0, 1], 1, "inf") == 0
    assert floor([0.1, 0.4], [0, 1], 0.15, "inf") == 0.5
    assert floor([0.1, 0.4 + 1e-9], [0, 1], 0.15, "inf") == 0
    assert floor([0.1, np.nextafter(0.1, 1)], [0, 1], 0, 2) == 0


@pytest.mark.parametrize("X", [np.float32([10000, 10001]), np.array([1e9, 1e9 + 1])])
def test_large_offsets_do_not_cancel(X):
    assert floor(X, [0, 1], 0.25, 2) == 0
    assert floor(X, [0, 1], 0.5, 2) == 0.5


def test_nothing_overflows():
    assert floor([0, 0], [0, 1], 0, 2, sample_weight=[3e9, 3e9]) == 0.5
    assert floor([0, 0], [0, 1], 0, 2, sample_weight=[1e308, 1e308]) == 0.5
    for X in (np.uint8([3, 5]), np.uint8([5, 3])):
        assert ar.optimal_risk(X, [0, 1], 0.99, 1).first_conflict == 1
    assert floor([0.5, 7.0], [0, 1], 1e308, 2) == floor([0.5, 7.0], [0, 1], 1e308, "inf") == 0.5
    with pytest.raises(ar.InputError, match="Subtract an offset"):
        floor(np.array([2**60, 2**60 + 1]), [0, 1], 0.25, 2)


@pytest.mark.parametrize(
    "names", [(0, 1), (-1, 1), (1, 2), (False, True), ("None", "yes"), (0.5, 1.5)]
)
def test_labels_of_any_kind(names):
    X, y = blobs(0, 80, 2)
    expected, labels = ar.optimal_risk(X, y, 0.2, 2), np.array(names)[y]
    for given in (
        labels,
        labels.tolist(),
        labels[:, None],
        pd.Series(labels, dtype="category"),
        pl.Series(labels),
    ):
        best = ar.optimal_risk(X, given, 0.2, 2)
        assert (best.eta == expected.eta).all()
        assert set(best.conflicts()["label"]) == set(best.by_class) == set(names)
    assert floor(X, np.eye(2)[y], 0.2, 2) == expected.risk


def test_one_class():
    best = ar.optimal_risk([0.0, 1.0], [0, 0], 1, 2)
    assert (best.risk, best.exact, len(best.conflicts()), best.first_conflict) == (
        0,
        True,
        0,
        np.inf,
    )
    assert best.surrogate_risk("logistic") == 0
    assert best.certificate.verify([0.0, 1.0], [0, 0])
    assert best.classifier().predict([5.0]).tolist() == [0]
    assert ar.risk_curve([0.0, 1.0], [0, 0], norm=2).risk.tolist() == [0]


def test_containers_give_one_answer(tmp_path):
    X, y = blobs(1, 120, 4)
    X = (X * 3).round()
    np.save(tmp_path / "X.npy", X)
    forms = [X.astype(dtype) for dtype in ("i1", "i8", "f2", "f4", ">f8", "g", "O")]
    forms += [
        X.tolist(),
        np.asfortranarray(X),
        X.reshape(-1, 2, 2),
        np.load(tmp_path / "X.npy", "r"),
    ]
    forms += [pd.DataFrame(X), pd.DataFrame(X).convert_dtypes(), pl.DataFrame(X), pl.LazyFrame(X)]
    forms += [scipy.sparse.csr_array(X), scipy.sparse.coo_matrix(X)]
    for norm in (1, 2, "inf"):
        assert {floor(form, y, 1.5, norm) for form in forms} == {floor(X, y, 1.5, norm)} != {0}


def test_tensors():
    torch = pytest.importorskip("torch")
    X, y = torch.tensor([[0.0], [1.0], [5.0]], requires_grad=True), torch.tensor([0, 1, 1])
    for form in (X, X.bfloat16(), X.to_sparse()):
        assert floor(form, y, torch.tensor(0.5), 2, sample_weight=torch.ones(3)) == 1 / 3


def test_mapped_pixels_are_not_copied(tmp_path):
    X, y = blobs(1, 300, 20)
    pixels = (X * 20 + 128).astype(np.uint8)
    np.save(tmp_path / "X.npy", pixels.astype(np.float32) / 255)
    best = ar.optimal_risk(np.load(tmp_path / "X.npy", mmap_mode="r"), y, "45/255", 2)
    assert not best.problem.geometry.values.flags.writeable
    assert best.n_conflicts == ar.optimal_risk(pixels, y, 45, 2).n_conflicts > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0, 1], [2, np.nan]]}, "NaN at row 1, column 1"),
        (
            {"X": pd.DataFrame({"a": [np.inf, 0]}, index=["p", "q"])},
            "infinity at row 'p', column 'a'",
        ),
        ({"X": pl.DataFrame({"a": [0, None]})}, "missing value at row 1, column 'a'"),
        ({"X": [[0, 1], [2]]}, "differ in length"),
        ({"X": [["a"], ["b"]]}, "real numbers"),
        ({"X": [1j, 2j]}, "real numbers"),
        ({"X": np.zeros((0, 2)), "y": []}, "at least one row"),
        ({"y": [0, np.nan]}, "label at row 1"),
        ({"y": ["a", None]}, "label at row 1"),
        ({"y": ["a", float("nan")]}, "label at row 1"),
        ({"y": pd.Series(["a", None], dtype="string")}, "label at row 1"),
        ({"y": [0, 1, 1]}, "2 rows but y has 3"),
        ({"y": [[1, 1], [0, 1]]}, "not one-hot at row 0"),
        ({"sample_weight": [1, -1]}, "-1.0 at row 1"),
        ({"sample_weight": [np.nan, 1]}, "nan at row 0"),
        ({"sample_weight": [0, 0]}, "zero for every row"),
        ({"class_weight": {7: 1}}, "no class 7"),
        ({"eps": -1}, "not negative"),
        ({"eps": np.inf}, "finite"),
        ({"eps": [1, np.nan]}, "eps of column 1"),
        ({"eps": [1, 2, 3]}, "3 values for 2"),
        ({"eps": [1, 2], "norm": 2}, "needs norm='inf'"),
        ({"eps": "8/0"}, "fraction"),
        ({"norm": None}, "no default"),
        ({"norm": 0.5}, "p >= 1"),
        ({"threat": ar.Ball(1, 2)}, "not both"),
        ({"bounds": (0, 1)}, "ranges from 0 to 3"),
        ({"memory_limit": "lots"}, "memory_limit"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    with pytest.raises(ar.InputError, match=message):
        floor(**{"X": [[0, 1], [2, 3]], "y": [0, 1], "eps": 1, "norm": "inf"} | change)


def test_units():
    with pytest.warns(ar.UnitsWarning, match="divide X by 255"):
        floor(np.uint8([0, 200]), [0, 1], "8/255", "Linf")
    assert floor([-3e-8, 1 + 3e-8], [0, 1], 0.1, 2, bounds=(0, 1)) == 0


def test_budgets_by_column():
    X = pd.DataFrame({"amount": [100, 150], "age": [30, 31]})
    assert floor(X, [0, 1], [30, 0], "inf") == floor(X, [0, 1], {"amount": 30, "*": 0}, "inf") == 0
    assert floor(X[["age", "amount"]], [0, 1], {"amount": 30, "age": 0.5}, "inf") == 0.5
    with pytest.raises(ar.InputError, match="Did you mean 'amount'"):
        floor(X, [0, 1], {"amuont": 30, "age": 0}, "inf")
    with pytest.raises(ar.InputError, match="no value for column 'age'"):
        floor(X, [0, 1], {"amount": 30}, "inf")


def test_only_fraud_moves():
    X, y = [0.0, 1.0], ["benign", "fraud"]
    assert floor(X, y, threat={"fraud": ar.Ball(0.6, "inf")}) == 0
    assert floor(X, y, threat={"fraud": ar.Box(down=0, up=5)}) == 0
    assert floor(X, y, threat={"fraud": ar.Box(down=1, up=0)}) == floor(X, y, 0.6, "inf") == 0.5


def test_a_rare_class_is_shown_beside_the_constant_classifier():
    X, y = np.arange(100.0), ["common"] * 99 + ["rare"]
    best = ar.optimal_risk(X, y, 1000, 2)
    assert best.risk == best.constant_risk == 0.01
    assert best.by_class["rare"]["error"] == 1
    assert "rare: 100.00%" in repr(best)
    assert "no classifier does better" in repr(best)
    assert floor(X, y, 1000, 2, class_weight="balanced") == 0.5
    assert floor(X, y, 1000, 2, class_weight={"rare": 9}) == 9 / 108


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_changing_x_afterwards_changes_no_result(container):
    rows, y = [[0.0], [1.5], [9.0]], [0, 1, 1]
    X = container(rows)
    best, curve = ar.optimal_risk(X, y, eps=1, norm=2), ar.risk_curve(X, y, eps=[1], norm=2)
    report = ar.audit(LinearModel([1.0], -5.0), X, y, eps=1, norm=2)
    X *= 255
    assert list(best.conflicts()["distance"]) == pytest.approx([0.75, 0.75])
    assert sorted(np.ravel(best.attack().points)) == [0.75, 0.75, 9]
    assert best.certificate.verify(container(rows), y)
    assert curve.first_conflict == 0.75
    assert np.abs(np.asarray(report.adversarial) - rows).max() <= 1.001


def test_changing_a_text_cell_afterwards_changes_no_result():
    X = pd.DataFrame({"a": [0.0, 1.5, 9.0], "kind": ["p", "p", "p"]})
    best = ar.optimal_risk(X, [0, 1, 1], eps=1, norm=2)
    X.loc[0, "kind"] = "q"
    assert set(best.attack().points["kind"]) == {"p"}


def test_results_carry_the_users_index():
    X = pd.DataFrame({"a": [0.0, 1.0, 9.0]}, index=["p", "q", "r"])
    y = pd.Series([1, 1, 0], index=["r", "q", "p"])
    table = ar.optimal_risk(X, y, 1, 2).conflicts()
    assert table["partner"].to_dict() == {"p": "q", "q": "p"}
    assert table["distance"].tolist() == [0.5, 0.5]
    with pytest.raises(ar.InputError, match="different indexes"):
        floor(X, y.reset_index(drop=True), 1, 2)


@pytest.mark.parametrize("library", [pd, pl])
def test_text_columns_are_locked(library):
    X = library.DataFrame({"a": [0.0] * 4, "colour": ["red", "red", "blue", "green"]})
    for columns in (["a", "colour"], ["colour"]):
        best = ar.optimal_risk(X[columns], [0, 1, 0, 1], 1, 2)
        assert best.risk == 0.25
        assert best.classifier().predict(X[columns]).tolist() == [0, 0, 0, 1]
        assert best.certificate.verify(X[columns], [0, 1, 0, 1])


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("who", [f"user{k}" for k in range(6)], "identifier"),
        ("customer_id", list(range(6)), "identifier"),
        ("price", ["1.5", "2", "2", "2", "1.5", "2"], "numbers as text"),
        ("price", ["1.5", "2", "2", "2.o", "1.5", "2"], "'2.o' at row 3"),
        ("day", ["2024-01-02"] * 3 + ["2024-01-03"] * 3, "dates"),
        ("day", np.array(["2024-01-02"] * 3 + ["2024-01-03"] * 3, "M8[ms]"), "dates"),
    ],
)
def test_columns_that_would_hide_conflicts_are_refused(library, name, values, message):
    X, y = library.DataFrame({"a": [0.0] * 6, name: values}), [0, 1] * 3
    with pytest.raises(ar.InputError, match=message):
        floor(X, y, 0.1, 2)
    assert floor(X, y, threat=ar.Ball(0.1, 2, locked=[name])) < 0.5
