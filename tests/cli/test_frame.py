"""What all commands share: exit codes, safe outputs and a quick start."""

import shlex
import subprocess
import sys

import pytest

from advrisk.cli import COMMANDS
from tests.cli.running import run

THREAT = "--eps 1 --norm 2"
MISTAKES = {
    "flor t.csv": "Did you mean 'floor'",
    f"floor gone.csv {THREAT}": "does not exist",
    f"floor . {THREAT}": "is a directory",
    "floor t.csv": "--eps and --norm",
    "floor t.csv --eps 1": "--norm",
    "floor t.csv --eps -1 --norm 2": "not negative",
    "floor t.csv --eps nan --norm 2": "finite",
    "floor t.csv --eps 0,1 --norm 2": "must be a number",
    "floor t.csv --eps 1 --norm 0": "p >= 1",
    f"floor t.csv {THREAT} --scale max": "--scale must be",
    f"floor t.csv {THREAT} --scale 0": "--scale must be",
    f"floor t.csv {THREAT} --label why": "no column 'why'",
    f"floor t.csv {THREAT} --lock amont": "Did you mean 'amount'",
    f"floor t.csv {THREAT} --drop y": "two roles",
    f"floor t.csv {THREAT} --drop amount": "no feature columns",
    f"floor t.csv {THREAT} --classes 7": "no class '7'",
    f"floor t.csv {THREAT} --class-weight 3": "--class-weight must be",
    f"floor t.csv {THREAT} --sheet one": "--sheet does not apply",
    f"floor t.csv {THREAT} --memory-limit lots": "such as '4GiB'",
    f"floor t.csv {THREAT} --threat t.toml": "leave out --eps",
    "floor t.csv --threat t.toml": "Did you mean 'amount'",
    "floor t.csv --threat t.csv": "not valid TOML",
    f"floor dated.csv {THREAT}": "--drop 'day', or keep it fixed with --lock 'day'",
    f"floor t.csv {THREAT} --conflicts t.csv": "both an input and an output",
    f"floor --conflicts ./t.csv t.csv {THREAT}": "both an input and an output",
    f"floor t.csv {THREAT} --certificate link.csv": "both an input and an output",
    f"floor t.csv {THREAT} --certificate o.csv --conflicts o.csv": "two outputs",
    f"floor t.csv {THREAT} --conflicts out.doc": "must end in",
    f"floor t.csv {THREAT} --report gone/out.html": "gone does not exist",
    "curve t.csv --norm 2 --eps 0:1": "FIRST:LAST:COUNT",
    "curve t.csv --norm 2 --max-error 5": "such as 0.1 or 10%",
    "curve t.csv --norm 2 --loss logistc": "Did you mean 'logistic'",
    "example cancr.csv": "Did you mean 'cancer'",
    "example wine.csv": "--force",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("amount,y\n0,0\n1,1\n")
    (tmp_path / "link.csv").symlink_to("t.csv")
    (tmp_path / "wine.csv").write_text("mine")
    (tmp_path / "dated.csv").write_text("day,x,y\n2024-01-01,0,0\n2024-01-02,1,1\n")
    (tmp_path / "t.toml").write_text("[columns]\namont = 1")
    return tmp_path


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_ends_with_code_2_and_its_cause_and_writes_nothing(folder, line):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run(*shlex.split(line))
    assert (done.exit_code, done.stdout) == (2, "")
    assert MISTAKES[line] in done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_ctrl_c_ends_with_code_130(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("advrisk.optimal.solve", interrupted)
    assert run("floor", "t.csv", *THREAT.split()).exit_code == 130


def test_a_warning_on_units_is_a_note(folder):
    (folder / "pixels.csv").write_text("a,y\n0,0\n255,1\n")
    for command in ("floor", "curve"):
        done = run(command, "pixels.csv", "--eps", "8/255", "--norm", "inf", "--json")
        assert "Note: X holds whole numbers" in done.stderr
        assert "pass --scale 255" in done.stderr
        assert done.json["n_rows"] == 2


def test_escape_sequences_in_the_data_do_not_reach_the_terminal(folder):
    (folder / "t.csv").write_text("x,y\n0,\x1b]0;title\x07\n1,b\n")
    done = run("floor", "t.csv", *THREAT.split())
    assert "\\x1b]0;title" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_help_loads_no_heavy_library():
    program = f"""
import sys
from advrisk.cli import main
for command in [[], *([name] for name in {list(COMMANDS)})]:
    main([*command, "--help"], standalone_mode=False)
sys.exit(" ".join({{"numpy", "polars", "numba", "sklearn"}} & sys.modules.keys()) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "label", "rows"),
    [
        ("cancer.csv", "diagnosis", 569),
        ("iris.xlsx", "species", 150),
        ("wine.parquet", "cultivar", 178),
        ("digits.tsv", "digit", 1797),
    ],
)
def test_every_example_can_be_read_back(name, label, rows):
    assert run("example", name).exit_code == 0
    found = run("floor", name, "--label", label, "--eps", 0, "--norm", 2, "--json").json
    assert found["n_rows"] == rows
