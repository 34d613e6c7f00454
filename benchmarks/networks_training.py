"""Adversarial training on the defaults against cross-entropy, judged by torchattacks' APGD.

`--cache DIR` keeps each finished run, so that the comparison can be stopped and resumed.
"""

import argparse
import json
import time
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import torch
import torchattacks
from torch import nn

from advrisk.torch import AdversarialLoss, TrainingWarning
from benchmarks.harness import print_header, print_row
from tests.data import fashion

PAIRS = [(0, 6), (2, 4), (2, 6), (7, 9)]
THREAT = {"eps": 0.1, "norm": "inf", "bounds": (0, 1)}
METHODS = {
    "defaults": {},
    "cross-entropy": {"loss": "logistic", "warmup": 0},
    "cross-entropy, warmed up": {"loss": "logistic"},
}
ROWS, BATCH, EPOCHS, ATTACK_STEPS, JUDGE_STEPS = 4000, 64, 16, 2, 10


def network(kind, outputs=2):
    if kind == "MLP":
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, outputs))
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 4, stride=3), nn.ReLU(), nn.Conv2d(8, 16, 3, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(256, 32), nn.ReLU(), nn.Linear(32, outputs)),
    )


@cache
def images(classes, split):
    X, y = fashion(*classes, split=split)
    X, y = X[:ROWS].reshape(-1, 1, 28, 28), np.searchsorted(classes, y[:ROWS])
    return torch.tensor(X) / 255, torch.tensor(y)


def use_one_thread():
    torch.set_num_threads(1)
    # On convolutions this small, both back ends are about half as fast as the plain one.
    torch.backends.mkldnn.enabled = False
    torch.backends.nnpack.set_flags(False)
    warnings.simplefilter("ignore", TrainingWarning)


def train(kind, classes, seed, epochs=EPOCHS, **options):
    X, y = images(classes, "train")
    torch.manual_seed(seed)
    model = network(kind, len(classes))
    criterion = AdversarialLoss(model, steps=ATTACK_STEPS, **THREAT | options)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(BATCH):
            optimiser.zero_grad()
            criterion(X[rows], y[rows]).backward()
            optimiser.step()
    return model.eval()


def judge(model, classes):
    """Robust test accuracy in percent, and whether 99% of clean predictions are one class."""
    X, y = images(classes, "t10k")
    apgd = torchattacks.APGD(model, eps=THREAT["eps"], steps=JUDGE_STEPS)
    attacked = torch.cat([apgd(*batch) for batch in zip(X.split(250), y.split(250), strict=True)])
    with torch.no_grad():
        clean = model(X).argmax(1)
        right = (clean == y) & (model(attacked).argmax(1) == y)
    return 100 * right.double().mean().item(), bool(clean.bincount().max() >= 0.99 * len(y))


def result(folder, kind, pair, method, seed):
    path = folder and folder / f"{kind} {pair} {method} {seed}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    started = time.process_time()
    judged = *judge(train(kind, pair, seed, **METHODS[method]), pair), time.process_time() - started
    if path:
        path.write_text(json.dumps(judged))
    return judged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--warmed-up-seeds", type=int, default=10, help="for the last method")
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    if given.cache:
        given.cache.mkdir(parents=True, exist_ok=True)
    use_one_thread()
    counts = given.seeds, given.seeds, min(given.seeds, given.warmed_up_seeds)
    defaults, plain, warmed = METHODS
    print_header("Network", "Classes", defaults, plain, "gain", warmed, "gain")
    gains, seconds = [], 0
    for kind, pair in product(("MLP", "CNN"), PAIRS):
        runs = [
            np.array([result(given.cache, kind, pair, method, seed) for seed in range(count)]).T
            for method, count in zip(METHODS, counts, strict=True)
        ]
        cells = [
            f"{accuracy.mean():.1f}" + (f" ({lost.sum():.0f} collapsed)" if lost.any() else "")
            for accuracy, lost, _ in runs
        ]
        over_plain, over_warmed = (runs[0][0, : run.shape[1]] - run[0] for run in runs[1:])
        gains.append((over_plain.mean(), over_warmed.mean()))
        gain = f"{over_plain.mean():+.1f} ± {over_plain.std(ddof=1) / given.seeds**0.5:.1f}"
        classes = f"{pair[0]} v {pair[1]}"
        print_row(kind, classes, *cells[:2], gain, cells[2], f"{over_warmed.mean():+.1f}")
        seconds += sum(run[2].sum() for run in runs)
    over_plain, over_warmed = np.mean(gains, axis=0)
    print_row("mean", "", "", "", f"{over_plain:+.1f}", "", f"{over_warmed:+.1f}")
    print(f"\n{seconds / 60:.0f} minutes of one core")


if __name__ == "__main__":
    main()
