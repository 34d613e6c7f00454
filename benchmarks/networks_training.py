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
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    if given.cache:
        given.cache.mkdir(parents=True, exist_ok=True)
    use_one_thread()
    print_header("Network", "Classes", *METHODS, *(f"gain over {m}" for m in list(METHODS)[1:]))
    gains, seconds = [], 0
    for kind, pair in product(("MLP", "CNN"), PAIRS):
        runs = [
            [result(given.cache, kind, pair, m, s) for s in range(given.seeds)] for m in METHODS
        ]
        accuracy, collapsed, times = np.array(runs).transpose(2, 0, 1)
        cells = [
            f"{mean:.1f}" + (f" ({count:.0f} collapsed)" if count else "")
            for mean, count in zip(accuracy.mean(1), collapsed.sum(1), strict=True)
        ]
        differences = accuracy[0] - accuracy[1:]
        errors = differences.std(1, ddof=1) / given.seeds**0.5
        gains.append(differences.mean(1))
        cells += [f"{gain:+.1f} ± {e:.1f}" for gain, e in zip(gains[-1], errors, strict=True)]
        print_row(kind, f"{pair[0]} v {pair[1]}", *cells)
        seconds += times.sum()
    print_row("mean", *[""] * 4, *(f"{gain:+.1f}" for gain in np.mean(gains, axis=0)))
    print(f"\n{seconds / 60:.0f} minutes of one core")


if __name__ == "__main__":
    main()
