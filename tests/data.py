"""Reference data that lives outside the repository. Tests that need it skip without it."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

REFERENCE = Path(os.environ.get("ADVRISK_DATA", Path(__file__).parents[2] / "shared" / "data"))
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def reference_path(name):
    if not (REFERENCE / name).exists():
        pytest.skip(f"{name} is not installed; set ADVRISK_DATA to a folder that holds it")
    return REFERENCE / name


def reference_table(name):
    """The unscaled features and labels of a reference CSV, whose last column is the label."""
    table = np.loadtxt(reference_path(f"{name}.csv"), delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1].astype(int)


def minmax(X):
    return (X - X.min(axis=0)) / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)


@cache
def fashion(*classes, split="train"):
    """uint8 images of shape (n, 784) and their labels; `split` is "train" or "t10k"."""
    if not FASHION.exists():
        pytest.skip("Fashion-MNIST is not installed (Debian: dataset-fashion-mnist)")
    images = gzip.decompress((FASHION / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
    y = np.frombuffer(labels, np.uint8, offset=8)
    chosen = np.isin(y, classes or range(10))
    return X[chosen], y[chosen]
