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
        ("column", np.uint32),
        ("left", np.uint32),
        ("right", np.uint32),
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
    matters = (below != 0) | (left.least != right.least)
    node.columns = (below | column_bit(node.column)) * matters


@helper
def plant(
    forest: Any, space: Any, nodes: Array, row: Array, own: int, rival: int
) -> tuple[float, int, Any]:
    """Copy what the box can reach to `nodes`, each leaf as its output `own` less its `rival`.

    Returns the sum of the trees that have one such leaf, how many others are in `space.roots`,
    and the end of `nodes`.
    """
    links, value, subsets = forest.links, forest.value, forest.subsets
    first, last, queue, inner, leaves = (
        space.first,
        space.last,
        space.queue,
        space.inner,
        space.leaves,
    )
    width, n_trees = value.shape[1], 0
    for root in forest.roots:
        if 0 <= own - links[root].output < width or 0 <= rival - links[root].output < width:
            queue[n_trees, 0], queue[n_trees, 1] = root, n_trees  # a link, and its place in nodes
            n_trees += 1
    # Breadth first and without branches, which would be mispredicted: write, then keep or not.
    head, tail, end = np.uint32(0), np.uint32(n_trees), np.uint32(n_trees)
    n_inner, n_leaves = np.uint32(0), np.uint32(0)
    while head < tail:
        source, at = queue[head, 0], queue[head, 1]
        link, node = links[source], nodes[at]
        column, split, left, right = link.column, link.split, link.left, link.right
        to_left, to_right = first[column] <= split, split < last[column]
        if split < 0:
            to_left, to_right = in_subset(subsets, -1 - split, row[column]), False
        both = to_left & to_right & (link.is_leaf == 0)
        node.column, node.split, node.left, node.right = column, split, end, end + 1
        queue[tail, 0], queue[tail, 1] = left if to_left else right, end if both else at
        queue[tail + 1, 0], queue[tail + 1, 1] = right, end + 1
        inner[n_inner], leaves[n_leaves] = at, head
        head, tail = np.uint32(head + 1), np.uint32(tail + 1 - link.is_leaf + both)
        n_inner, n_leaves = np.uint32(n_inner + both), np.uint32(n_leaves + link.is_leaf)
        end = np.uint32(end + 2 * both)
    for leaf in range(n_leaves):
        source, node = queue[leaves[leaf], 0], nodes[queue[leaves[leaf], 1]]
        mine, theirs = own - links[source].output, rival - links[source].output
        node.columns = 0
        node.least = value[source, mine] if 0 <= mine < width else 0.0
        node.least -= value[source, theirs] if 0 <= theirs < width else 0.0
    for back in range(n_inner):
        join(nodes, inner[n_inner - 1 - back])
    roots, fixed, n_open = space.roots, 0.0, 0
    for tree in range(n_trees):
        roots[n_open] = tree
        n_open += nodes[tree].columns != 0
        fixed += 0.0 if nodes[tree].columns else nodes[tree].least
    return fixed, n_open, np.int64(end)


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
