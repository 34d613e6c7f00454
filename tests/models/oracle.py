"""Slow, plain ways to the worst case of a tree ensemble."""

import itertools

import numpy as np

from advrisk.models import TreeEnsemble


def random_trees(rng, n_trees, depth, n_features, n_outputs=1, width=1, whole=False, **options):
    """Trees with thresholds on a coarse grid, so that many are shared or contradict a parent."""
    size, trees = 2 ** (depth + 1) - 1, []
    for _ in range(n_trees):
        nodes = np.arange(size)
        is_leaf = (nodes >= size // 2) | (rng.random(size) < 0.1)
        feature = np.where(is_leaf, -1, rng.integers(n_features, size=size))
        value = rng.integers(-2, 3, (size, width)) if whole else rng.normal(size=(size, width))
        trees.append((feature, rng.integers(1, 8, size) / 8, 2 * nodes + 1, 2 * nodes + 2, value))
    output = np.arange(n_trees) % (n_outputs - width + 1)
    return TreeEnsemble.from_trees(
        trees, n_features, base=np.zeros(n_outputs), output=output, **options
    )


def cell_points(cuts, low, high):
    """A point in every cell of the box; `cuts[column]` are the last values that go left."""
    axes = [
        np.append(np.unique(cut[(cut >= start) & (cut < end)]), end)
        for cut, start, end in zip(cuts, low, high, strict=True)
    ]
    return np.array(list(itertools.product(*axes)))


def cuts_of(trees):
    return [trees.threshold[trees.feature == column] for column in range(trees.n_features)]


def walked_scores(trees, row):
    sums = trees.base.copy()
    for node, output in zip(trees.roots, trees.output, strict=True):
        while trees.feature[node] >= 0:
            goes_left = row[trees.feature[node]] <= trees.threshold[node]
            node = trees.left[node] if goes_left else trees.right[node]
        sums[output : output + trees.value.shape[1]] += trees.value[node]
    return sums
