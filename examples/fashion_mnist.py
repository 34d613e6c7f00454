"""Train a network on T-shirts against shirts, and plot its way towards the floor.

    python examples/fashion_mnist.py [FOLDER] [--out training.png]

FOLDER holds Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017) as its gzipped IDX files; the default
is where Debian's dataset-fashion-mnist puts them. `--digits` uses scikit-learn's 3s and 8s instead.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn

import advrisk as ar
from advrisk.torch import AdversarialLoss


def shirts(folder, n_rows=2000):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    labels = read("train-labels-idx1-ubyte.gz", 8)
    rows = np.flatnonzero(np.isin(labels, (0, 6)))[:n_rows]
    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)[rows] / 255, labels[rows] == 6


def digits():
    images, labels = load_digits(return_X_y=True)
    rows = np.isin(labels, (3, 8))
    return images[rows] / 16, labels[rows] == 8


def train(X, y, threat, steps):
    model = nn.Sequential(nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 1))
    criterion = AdversarialLoss(model, steps=3, **threat)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    history = []
    for step in range(steps + 1):
        if step % max(1, steps // 20) == 0:
            with torch.no_grad():  # the risk itself: no warm-up, and the whole of eps
                history.append((step, criterion(X, y).item(), criterion.error))
        rows = torch.randint(len(X), (128,))
        optimiser.zero_grad()
        criterion(X[rows], y[rows]).backward()
        optimiser.step()
    return model, criterion, np.array(history)


def plot(history, criterion, best):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    steps, surrogate_risk, robust_error = history.T
    axes.axvspan(0, min(criterion.warmup, steps[-1]), color="0.93", label="warm-up")
    axes.plot(steps, surrogate_risk, label="surrogate risk, under attack")
    axes.plot(steps, robust_error, label="robust error, under attack")
    axes.axhline(best.constant_risk, color="0.4", linestyle=":", label="constant classifier")
    axes.axhline(best.risk, color="black", linestyle="--", label=f"floor: {best.risk:.1%}")
    axes.set(xlabel="training step", ylabel="on the training images", ylim=(0, 1))
    axes.legend(frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--digits", action="store_true")
    parser.add_argument("--eps", type=float, help="l2 radius (default 1.5, or 0.7 for digits)")
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--out", type=Path, default="training.png")
    given = parser.parse_args()
    if not (given.digits or given.folder.is_dir()):
        parser.error(f"{given.folder} does not exist. Give Fashion-MNIST's folder, or --digits.")

    torch.manual_seed(0)
    images, labels = digits() if given.digits else shirts(given.folder)
    X, y = torch.tensor(images, dtype=torch.float32), torch.tensor(labels).long()
    threat = {"eps": given.eps or (0.7 if given.digits else 1.5), "norm": 2, "bounds": (0, 1)}
    model, criterion, history = train(X, y, threat, given.steps)
    report = ar.audit(model, X, y, **threat)
    print(report)
    plot(history, criterion, report.best).savefig(given.out, dpi=110)
    print(f"Wrote {given.out}")


if __name__ == "__main__":
    main()
