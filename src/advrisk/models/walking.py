"""Sending rows down trees."""

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel


@kernel
def add_leaves(
    feature: Array,
    threshold: Array,
    left: Array,
    right: Array,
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
            while feature[node] >= 0:
                node = left[node] if rows[row, feature[node]] <= threshold[node] else right[node]
            for at in range(value.shape[1]):
                total = sums[row, output[tree] + at] + value[node, at]
                sums[row, output[tree] + at] = np.float32(total) if single else total
