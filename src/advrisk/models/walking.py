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
    single: bool,
    rows: Array,
    sums: Array,
) -> None:
    """Add each row's leaves to `sums`, tree after tree, as the libraries do."""
    places = np.empty(len(rows), np.uint32)
    for root in roots:
        for row in range(len(rows)):
            places[row] = root
        arrived = False
        while not arrived:  # all rows step down together, so that their loads overlap
            arrived = True
            for row in range(len(rows)):
                link = links[places[row]]
                found, left, right = rows[row, link.column], link.left, link.right
                goes_left = found <= threshold[places[row]]
                if link.split < 0:
                    goes_left = in_subset(subsets, -1 - link.split, found)
                places[row] = right + (left - right) * goes_left
                arrived &= link.is_leaf == 1
        for at in range(value.shape[1]):
            output = np.uint32(links[root].output + at)
            for row in range(len(rows)):
                total = sums[row, output] + value[places[row], at]
                sums[row, output] = np.float32(total) if single else total
