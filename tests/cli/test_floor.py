"""`advrisk floor` and `advrisk verify`, end to end."""

import gzip

import numpy as np
import polars as pl
import pytest

import advrisk
from tests.cli.running import run
from tests.data import reference_path

SCALED = ("--eps", 0.05, "--norm", "inf", "--scale", "minmax")
LINE = "x,y\n0,p\n1,p\n2,n\n4,p\n5,n\n6,n\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.csv").write_text(LINE)
    return tmp_path


def test_the_reference_count_on_diabetes():
    found = run("floor", reference_path("diabetes.csv"), "--label", "label", *SCALED, "--json").json
    assert (found["errors"], found["n_rows"], found["exact"]) == (66, 768, True)


def test_the_reference_count_on_images_with_eps_in_units_of_255():
    done = run("floor", reference_path("mnist_3v7.npz"), "--eps", 3.8, "--norm", 2, "--scale", 255)
    assert "478 errors" in done.stdout


def test_one_table_saved_in_every_format_gives_one_floor(folder):
    from sklearn.datasets import dump_svmlight_file

    random = np.random.default_rng(0)
    y = random.integers(0, 2, 300)
    X = (random.normal(size=(300, 3)) + y[:, None]).round(3)
    frame = pl.DataFrame(X, ["a", "b", "c"]).with_columns(label=y)
    frame.write_csv("t.csv")
    frame.write_csv("t.tsv", separator="\t")
    european = frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    (folder / "eu.csv").write_bytes(f"\ufeffA title\r\n\r\n{european}".encode())
    (folder / "t.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    frame.write_parquet("t.parquet")
    frame.write_excel("t.xlsx")
    np.savez("t.npz", X=X, y=y)
    np.save("X.npy", X)
    np.save("y.npy", y)
    dump_svmlight_file(X, y, "t.svm")

    expected = advrisk.optimal_risk(X, y, threat=advrisk.Ball(0.05, "inf", scale="minmax")).risk
    assert 0 < expected < 0.4
    names = "t.csv t.tsv eu.csv t.csv.gz t.parquet t.xlsx t.npz t.svm X.npy"
    assert run("floor", "t.csv", *SCALED, "--certificate", "proof").exit_code == 0
    for data in names.split():
        labels = ["--labels", "y.npy"] if data == "X.npy" else []
        assert run("floor", data, *labels, *SCALED, "--json").json["risk"] == expected, data
        assert run("verify", "proof", data, *labels).exit_code == 0, data


def test_it_says_how_it_read_each_column(folder):
    (folder / "t.csv").write_text("amount,age,city,y\n100,30,a,0\n150.5,31,b,1\n")
    told = run("floor", "t.csv", "--eps", 0.5, "--norm", "inf", "--lock", "AGE").stderr
    lines = [" ".join(line.split()) for line in told.splitlines()]
    assert "eps is in the data's own units; nothing is rescaled." in lines
    assert "amount numbers, 100 to 150.5 ±0.5" in lines
    assert "age whole numbers, 30 to 31 locked" in lines
    assert "city text: 'a', 'b' locked" in lines


def test_a_floor_of_zero_says_where_conflicts_start():
    assert (
        "Conflicts start at eps 0.5." in run("floor", "line.csv", "--eps", 0.1, "--norm", 2).stdout
    )


@pytest.mark.parametrize(
    ("threat", "risk"),
    [
        ("[columns]\namount = 30\nage = 0", 0),
        ("[columns]\namount = 30\nage = 0.5", 0.5),
        ('only = "fraud"\neps = 1\n[columns]\namount = 30', 0),
        ('only = "fraud"\neps = 1\n[columns]\namount = { eps = 50, direction = "up" }', 0),
        ('only = "fraud"\neps = 1\n[columns]\namount = { eps = 50, direction = "down" }', 0.5),
    ],
)
def test_a_threat_file(folder, threat, risk):
    (folder / "t.csv").write_text("amount,age,y\n100,30,benign\n150,31,fraud\n")
    (folder / "t.toml").write_text(threat)
    assert run("floor", "t.csv", "--threat", "t.toml", "--json").json["risk"] == risk


def test_weights_and_classes(folder):
    (folder / "t.csv").write_text("x,w,y\n0,3,a\n0,1,b\n9,4,a\n9,1,c\n")
    floor = ("floor", "t.csv", "--eps", 0, "--norm", 1, "--weight", "w", "--json")
    assert run(*floor).json["risk"] == 2 / 9
    assert run(*floor, "--classes", "a,b").json["risk"] == 1 / 8
    assert run(*floor, "--classes", "a,b", "--class-weight", "balanced").json["risk"] == 3 / 14
    assert run(*floor, "--classes", "a,b", "--class-weight", "b=2").json["risk"] == 2 / 9


def test_conflicts_name_lines_and_identifiers_and_keep_text_as_text(folder):
    (folder / "t.csv").write_text("Title\nid,x,y\nA7,0,=1+1\n\nB2,9,ok\nC5,1,ok\n")
    run("floor", "t.csv", "--eps", 1, "--norm", 2, "--drop", "id", "--conflicts", "out.csv")
    rows = pl.read_csv("out.csv").select("line", "id", "label", "partner_line", "partner_id").rows()
    assert rows == [(3, "A7", "'=1+1", 6, "C5"), (6, "C5", "ok", 3, "A7")]


@pytest.fixture
def certified(folder):
    (folder / "t.csv").write_text("id,x,w,kind\nA,0,2,p\nB,1,1,n\nC,,1,n\nD,7,1,n\n")
    options = ("--label", "kind", "--drop", "id", "--weight", "w", "--missing", "drop")
    done = run(
        "floor",
        "t.csv",
        *options,
        "--eps",
        1,
        "--norm",
        2,
        "--class-weight",
        "n=3",
        "--certificate",
        "proof.npz",
    )
    assert done.exit_code == 0
    return folder


def test_verify_needs_no_option_again(certified):
    found = run("verify", "proof.npz", "t.csv", "--json").json
    assert (found["verified"], found["risk"]) == (True, 0.25)


@pytest.mark.parametrize("change", [("D,7,1", "D,8,1"), ("D,7,1", "D,7,2"), ("7,1,n", "7,1,p")])
def test_verify_rejects_other_data(certified, change):
    (certified / "t.csv").write_text((certified / "t.csv").read_text().replace(*change))
    done = run("verify", "proof.npz", "t.csv", "--json")
    assert (done.exit_code, done.json["verified"]) == (1, False)
    assert "made for other" in done.stderr


def test_verify_rejects_a_damaged_certificate(certified):
    from advrisk.certificate import Certificate

    Certificate.load("proof.npz").save("odd.npz", source={"read": {"labels": "y.npy"}})
    (certified / "cut.npz").write_bytes((certified / "proof.npz").read_bytes()[:-40])
    for name in ("odd.npz", "cut.npz", "line.csv"):
        done = run("verify", name, "t.csv")
        assert (done.exit_code, "damaged" in done.stderr) == (1, True)
