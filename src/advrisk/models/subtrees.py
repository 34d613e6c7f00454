"""The part of an ensemble that a box can reach, as nodes that know their least leaf.

Splits are numbered by column and then by threshold, and a point's cell in a column is the number
of the first split that sends it left. A box is then two integers a column. Narrowing it copies
only the nodes that change, so backtracking just restores the old roots.
"""

from typing import Any

import numpy as np

from advrisk.models.walking import in_subset
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper

NODE = np.dtype(
    [
        ("least", np.float64),  # the least leaf below
        ("columns", np.int64),  # a bit for each column tested below, modulo 64; 0 at a leaf
        ("split", np.int32),
        ("column", np.int32),
        ("left", np.int32),
        ("right", np.int32),
    ]
)


@helper
def column_bit(column: int) -> Any:
    return np.int64(1) << (column & 63)


@helper
def join(nodes: Array, at: int) -> None:
    """Sum up a node's children. Two equal leaves become one."""
    node = nodes[at]
    left, right = nodes[node.left], nodes[node.right]
    below = left.columns | right.columns
    node.least = min(left.least, right.least)
    node.columns = below | column_bit(node.column) if below or left.least != right.least else 0


@helper
def plant(
    links: Array,
    subsets: Array,
    value: Array,
    root: int,
    own: int,
    rival: int,
    row: Array,
    first: Array,
    last: Array,
    nodes: Array,
    top: int,
) -> int:
    """Copy the reachable part of a tree to `nodes[top:]`, root first, and return its end.

    A leaf becomes its value at `own` less that at `rival`, where it has these.
    """
    at, end = top, top + 1
    nodes[at].left = root  # a waiting node holds its source here
    while at < end:
        node = nodes[at]
        source = node.left
        while links[source, 0] >= 0:
            column, split = links[source, 0], links[source, 1]
            if split < 0:
                source = links[source, 3 - in_subset(subsets, -1 - split, row[column])]
            elif first[column] <= split < last[column]:
                break
            else:
                source = links[source, 2 + (split < first[column])]
        if links[source, 0] >= 0:
            node.column, node.split, node.columns = links[source, 0], links[source, 1], 1
            node.left, node.right = end, end + 1
            nodes[end].left, nodes[end + 1].left = links[source, 2], links[source, 3]
            end += 2
        else:
            node.columns, node.least = 0, 0.0
            if 0 <= own < value.shape[1]:
                node.least += value[source, own]
            if 0 <= rival < value.shape[1]:
                node.least -= value[source, rival]
        at += 1
    for at in range(end - 1, top - 1, -1):
        if nodes[at].columns:
            join(nodes, at)
    return end


@helper
def narrow(
    nodes: Array, top: int, root: int, changed: int, first: Array, last: Array, stack: Array
) -> tuple[int, int]:
    """A tree's root once the `changed` columns have narrowed, and the new end of `nodes`."""
    depth, at = 0, root
    while True:
        while nodes[at].columns & changed:
            node = nodes[at]
            if node.split < first[node.column]:
                at = node.right
            elif node.split >= last[node.column]:
                at = node.left
            else:
                stack[depth, 0], stack[depth, 1] = at, -1  # the node, and its new left child
                depth += 1
                at = node.left
        while depth and stack[depth - 1, 1] >= 0:
            depth -= 1
            old, left = nodes[stack[depth, 0]], stack[depth, 1]
            if left == old.left and at == old.right:
                at = stack[depth, 0]
            else:
                new = nodes[top]
                new.column, new.split, new.left, new.right = old.column, old.split, left, at
                join(nodes, top)
                at, top = top, top + 1
        if depth == 0:
            return at, top
        stack[depth - 1, 1] = at
        at = nodes[stack[depth - 1, 0]].right


@helper
def value_at(nodes: Array, roots: Array, cells: Array) -> float:
    """The sum of the trees at a point."""
    total = 0.0
    for at in roots:
        while nodes[at].columns:
            node = nodes[at]
            at = node.left if cells[node.column] <= node.split else node.right
        total += nodes[at].least
    return total
