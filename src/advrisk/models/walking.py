"""Sending rows down trees."""

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel


@helper
def in_subset(subsets: Array, subset: int, code: float) -> bool:
    """Whether a category goes left. The last place stands for all codes that have none."""
    known = 0 <= code < subsets.shape[1] - 1
    return bool(subsets[subset, int(code) if known else subsets.shape[1] - 1])


@kernel
def add_leaves(
    links: Array,
    threshold: Array,
    subsets: Array,
    value: Array,
    roots: Array,
    output: Array,
    single: bool,
    rows: Array,
    sums: Array,
) -> None:
    """Add each row's leaves to `sums`, tree after tree, as the libraries do."""
    for tree in range(len(roots)):
        for row in range(len(rows)):
            node = roots[tree]
            while links[node, 0] >= 0:
                found = rows[row, links[node, 0]]
                if links[node, 1] < 0:
                    node = links[node, 3 - in_subset(subsets, -1 - links[node, 1], found)]
                else:
                    node = links[node, 2 + (found > threshold[node])]
            for at in range(value.shape[1]):
                total = sums[row, output[tree] + at] + value[node, at]
                sums[row, output[tree] + at] = np.float32(total) if single else total
