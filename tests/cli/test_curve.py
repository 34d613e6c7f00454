import polars as pl
import pytest

from tests.cli.running import run


@pytest.fixture
def data(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n0,0\n1,1\n5,0\n8,1\n")
    return tmp_path / "t.csv"


def test_radii_keep_their_order(data):
    found = run("curve", data, "--norm", 2, "--eps", "2,1/2", "--eps", 0, "--json").json
    assert (found["eps"], found["risk"]) == ([2, 0.5, 0], [0.5, 0.25, 0])


def test_a_range_with_a_loss_as_a_table(data, tmp_path):
    run(
        "curve",
        data,
        "--norm",
        2,
        "--eps",
        "0:1.5:4",
        "--loss",
        "hinge",
        "--table",
        tmp_path / "c.csv",
    )
    table = pl.read_csv(tmp_path / "c.csv")
    assert table["eps"].to_list() == [0, 0.5, 1, 1.5]
    assert table["surrogate"].to_list() == pytest.approx([0, 0.5, 0.5, 1])


def test_the_default_range_and_the_largest_eps(data):
    found = run("curve", data, "--norm", "inf", "--max-error", "30%", "--json").json
    assert [found["eps"][0], found["largest_eps"]] == pytest.approx([0.5, 1.5])
    assert found["risk"][-1] == found["constant_risk"]
    assert run("curve", data, "--norm", 1, "--max-error", 0.5, "--json").json["largest_eps"] is None


def test_with_a_threat_file_radii_are_multiples(data, tmp_path):
    (tmp_path / "t.toml").write_text("[columns]\nx = 0.25")
    done = run("curve", data, "--threat", tmp_path / "t.toml", "--eps", "1,2", "--json")
    assert done.json["risk"] == [0, 0.25]
