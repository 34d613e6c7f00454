import runpy
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "fashion_mnist.py"


def test_the_example_trains_audits_and_plots(tmp_path, monkeypatch, capsys):
    picture = tmp_path / "training.png"
    monkeypatch.setattr(sys, "argv", ["", "--digits", "--steps", "4", "--out", str(picture)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "floor" in capsys.readouterr().out
