"""Use an installed advrisk as a new user would: `installed.py plain` or `installed.py extras`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import advrisk as ar


def command(line):
    program = Path(sys.executable).with_name("advrisk")
    done = subprocess.run([program, *line.split()], check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout


def plain():
    assert Path(ar.__file__).is_relative_to(sys.prefix)
    assert Path(ar.__file__).with_name("py.typed").exists()
    command("example cancer.csv")
    data = "cancer.csv --label diagnosis --eps 0.1 --norm inf --scale minmax --json"
    floor = json.loads(command(f"floor {data} --certificate proof.npz --report floor.html"))
    assert 0 < floor["risk"] < floor["constant_risk"]
    assert "<html" in Path("floor.html").read_text()
    command("verify proof.npz cancer.csv")
    command(f"train {data} --model linear -o model.npz")
    assert json.loads(command(f"audit model.npz {data}"))["lower"] >= floor["risk"]
    needs_torch = [sys.executable, "-c", "import advrisk.torch"]
    assert "pip install" in subprocess.run(needs_torch, capture_output=True, text=True).stderr


def extras():
    import distributed
    import torch

    from advrisk.torch import AdversarialLoss

    X, y = np.random.default_rng(0).random((400, 30)), np.arange(400) % 2
    with distributed.Client(processes=False, dashboard_address=None) as client:
        places = ({}, {"client": client}, {"device": "cpu"})
        assert len({ar.optimal_risk(X, y, 0.3, "inf", **place).errors for place in places}) == 1
    model = torch.nn.Linear(30, 1)
    AdversarialLoss(model, eps=0.1, norm="inf")(torch.tensor(X).float(), torch.tensor(y)).backward()
    assert model.weight.grad.any()


if __name__ == "__main__":
    {"plain": plain, "extras": extras}[sys.argv[1]]()
    print(f"The wheel works: {sys.argv[1]}")
