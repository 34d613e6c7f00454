"""Building k-d trees: one for each block of points, in flat arrays."""

from typing import NamedTuple

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel

START, END, CHILD, PARENT = range(4)
"""Columns of `Forest.nodes`. The second child follows the first; a leaf's child is 0."""

_LEAF_SIZE = 24
_SAMPLE = 15


class Forest(NamedTuple):
    points: Array  # in tree order, so that a node's points are consecutive
    nodes: Array  # node b is the root of block b
    boxes: Array  # by node: the least and the greatest value of each column
    leaf_of: Array


def build_forest(points: Array, block: Array, n_blocks: int, widths: Array) -> tuple[Forest, Array]:
    """The trees, and the order of their points. Cells are split where widest against `widths`."""
    order = np.argsort(block, kind="stable")
    points = points.take(order, axis=0).astype(float, copy=False)
    nodes = np.zeros((n_blocks + 2 * len(points), 4), np.int32)
    ends = np.cumsum(np.bincount(block, minlength=n_blocks))
    nodes[:n_blocks, END], nodes[1:n_blocks, START], nodes[:n_blocks, PARENT] = ends, ends[:-1], -1
    weights = 1 / np.maximum(widths, 1e-9 * (widths.max() or 1))
    nodes = nodes[: _split(points, order, nodes, n_blocks, weights)].copy()
    return Forest(points, nodes, *_enclose(points, nodes)), order


@kernel
def _split(points: Array, order: Array, nodes: Array, n_nodes: int, weights: Array) -> int:
    sample, node = np.empty(_SAMPLE), 0
    while node < n_nodes:
        start, end = nodes[node, START], nodes[node, END]
        if end - start > _LEAF_SIZE:
            column = _widest_column(points, start, end, weights)
            for taken in range(_SAMPLE):
                value, at = points[_sampled(start, end, taken), column], taken
                while at and sample[at - 1] > value:
                    sample[at] = sample[at - 1]
                    at -= 1
                sample[at] = value
            middle = _partition(points, order, start, end, column, sample[_SAMPLE // 2])
            nodes[node, CHILD] = n_nodes
            nodes[n_nodes, START], nodes[n_nodes, END] = start, middle
            nodes[n_nodes + 1, START], nodes[n_nodes + 1, END] = middle, end
            nodes[n_nodes, PARENT] = nodes[n_nodes + 1, PARENT] = node
            n_nodes += 2
        node += 1
    return n_nodes


@helper
def _sampled(start: int, end: int, taken: int) -> int:
    return start + (2 * taken + 1) * (end - start) // (2 * _SAMPLE)


@helper
def _widest_column(points: Array, start: int, end: int, weights: Array) -> int:
    best, widest = 0, -1.0
    for column in range(points.shape[1]):
        low, high = np.inf, -np.inf
        for taken in range(_SAMPLE):
            value = points[_sampled(start, end, taken), column]
            low, high = min(low, value), max(high, value)
        if (high - low) * weights[column] > widest:
            best, widest = column, (high - low) * weights[column]
    return best


@helper
def _partition(points: Array, order: Array, start: int, end: int, column: int, pivot: float) -> int:
    """Put the points below the pivot first, and as many equal ones as even the halves out."""
    middle = start
    for equal_too in (False, True):
        for at in range(middle, end):
            value = points[at, column]
            # Swapping always, and advancing by the comparison, avoids a branch that cannot be
            # predicted.
            for other in range(points.shape[1]):
                points[at, other], points[middle, other] = points[middle, other], points[at, other]
            order[at], order[middle] = order[middle], order[at]
            middle += (value < pivot) | (equal_too & (value == pivot))
        if 8 * (middle - start) >= end - start:
            break
    return middle if middle < end else (start + end) // 2


@kernel
def _enclose(points: Array, nodes: Array) -> tuple[Array, Array]:
    boxes, leaf_of = np.empty((len(nodes), 2, points.shape[1])), np.empty(len(points), np.int32)
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        for column in range(points.shape[1]):
            low, high = np.inf, -np.inf
            if child:
                low = min(boxes[child, 0, column], boxes[child + 1, 0, column])
                high = max(boxes[child, 1, column], boxes[child + 1, 1, column])
            else:
                for at in range(nodes[node, START], nodes[node, END]):
                    low, high = min(low, points[at, column]), max(high, points[at, column])
                    leaf_of[at] = node
            boxes[node, 0, column], boxes[node, 1, column] = low, high
    return boxes, leaf_of
