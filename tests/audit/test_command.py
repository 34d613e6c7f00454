import pickle

import numpy as np
import polars as pl
import pytest

from advrisk import audit
from tests.audit.samples import blobs, xgboost
from tests.cli.running import run


@pytest.fixture
def saved(tmp_path):
    """The command's first arguments, and the same audit in Python."""
    X, y = blobs()
    frame = pl.DataFrame(X, schema=["a", "b", "c"])
    model = xgboost().fit(frame.to_pandas(), y)
    model.save_model(tmp_path / "model.json")
    table = frame.with_columns(y=np.where(y, "spam", "ham"))
    table.select("c", "y", "b", "a").write_csv(tmp_path / "data.csv")
    files = tmp_path / "model.json", tmp_path / "data.csv"
    words = "audit", *files, "--label", "y", "--eps", 0.2, "--norm", "inf"
    return words, audit(model, frame, y, eps=0.2, norm="inf")


def test_the_command_agrees_with_python(saved, tmp_path):
    words, report = saved
    files = "--rows", tmp_path / "rows.csv", "--examples", tmp_path / "examples.csv"
    found = run(*words, "--json", "--loss", "logistic", *files).json
    for name in ("clean_error", "lower", "upper", "floor", "exact"):
        assert found[name] == getattr(report, name)
    assert found["surrogate_split"]["total"] == pytest.approx(report.split("logistic").total)
    assert pl.read_csv(tmp_path / "rows.csv")["status"].to_list() == report.status.tolist()
    assert pl.read_csv(tmp_path / "examples.csv")["row"].equals(report.examples()["row"])
    assert "too weak" in run(*words[:6], 0.5, "--norm", "inf", "--adversarial", words[2]).stdout


def test_gates(saved):
    words, report = saved
    assert run(*words, "--max-error", report.upper, "--max-excess", report.excess[1]).exit_code == 0
    for gate in ("--max-error", "--max-excess"):
        failed = run(*words, gate, "1%", "--json")
        assert (failed.exit_code, failed.json["passed"]) == (1, False)
        assert f"above {gate} 1.00%" in failed.stderr
    undecided = run(*words, "--max-error", report.upper, "--time-limit", 0)
    assert undecided.exit_code == 1
    assert "raise --time-limit" in undecided.stderr
    assert run(*words, "--max-error", "10").exit_code == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.bin", pickle.dumps([1]), "load it in Python and call advrisk.audit"),
        ("model.joblib", b"x\x9c", "pickle or joblib"),
        ("model.json", b'{"weights": [1]}', "is damaged, or is not a model"),
        ("model.json", b"{", "is damaged, or is not a model"),
        ("model.ubj", b"{L\0\0", "is damaged, or is not a model"),
        ("model.txt", b"tree\nversion=v4\n", "cut short"),
        ("model.npz", b"PK", "is damaged"),
        ("model.onnx", b"", "not a model file that advrisk reads"),
    ],
)
def test_other_files_are_refused(saved, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    refused = run("audit", tmp_path / name, *saved[0][2:])
    assert refused.exit_code == 2
    assert message in refused.stderr
