"""Small data and quick estimators."""

import numpy as np
import pytest

from advrisk import RobustBoostingClassifier, RobustLinearClassifier, RobustTreeClassifier


def linear(eps=None, **options):
    return RobustLinearClassifier(eps, None if eps is None else "inf", **options)


def boosting(eps=None, **options):
    return RobustBoostingClassifier(eps, **{"n_estimators": 30, "max_depth": 3} | options)


each_maker = pytest.mark.parametrize("make", [linear, RobustTreeClassifier, boosting])
each_tree_maker = pytest.mark.parametrize("make", [RobustTreeClassifier, boosting])


def blobs(n_rows=200, n_columns=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    return rng.normal(size=(n_rows, n_columns)) + y[:, None] * np.linspace(2, 0.5, n_columns), y


def shop(n_rows=300, seed=0):
    """A frame whose label needs both its text column and a number."""
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": rng.choice([10.0, 20.0, 80.0, 90.0], n_rows),
            "channel": rng.choice(["web", "shop", "phone"], n_rows),
            "age": rng.integers(20, 70, n_rows),
        },
        index=rng.permutation(n_rows) + 1000,
    )
    return frame, np.where((frame.amount > 50) & (frame.channel == "web"), "fraud", "fine")
