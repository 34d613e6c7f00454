"""Local search on a tree's exact robust error, plus a charge for each split.

Leaves hold -1 or +1. A row is lost if it can reach a leaf of the other class, so with the rest of
the tree held still, the best test at one node can be read off a histogram.
"""

import numpy as np

from advrisk.estimators.growing.grid import Boxes, Tree
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel

MAX_SWEEPS = 6
SLACK = 1e-12
"""A change must gain more than this share of the weight, so that rounding decides nothing."""


def refine(boxes: Boxes, weights: Array, tree: Tree, charge: float, max_depth: int) -> Tree:
    """Lower `lost weight + charge * splits` until no single node can, or the sweeps run out."""
    tree = _tidy(tree._replace(value=np.where(tree.value > 0, 1.0, -1.0)))
    rows = np.flatnonzero(weights).astype(np.uint32)
    for _ in range(MAX_SWEEPS):
        # Room for each leaf to split.
        roomy = Tree(*(np.concatenate([part] * 3) for part in tree))
        changes = _sweep(boxes, weights, rows, roomy, len(tree.left), charge, max_depth)
        tree = _tidy(roomy)
        if not changes:
            break
    return tree


@kernel
def _sweep(
    boxes: Boxes, weights: Array, rows: Array, tree: Tree, size: int, charge: float, max_depth: int
) -> int:
    """Improve each node once, children before parents. Returns how many changed."""
    low, high, n_cuts, y = boxes
    feature, cut, left, value = tree
    reaching, depth = [rows] * size, np.zeros(size, np.int64)
    n_wrong = np.zeros(len(y), np.int32)  # how many wrong leaves each row can reach
    for node in range(size):
        here, j, child = reaching[node], feature[node], left[node]
        if j < 0:
            for i in here:
                n_wrong[i] += (value[node] > 0) != y[i]
        else:
            reaching[child] = _passing(here, low[j], cut[node], False)
            reaching[child + 1] = _passing(here, high[j], cut[node], True)
            depth[child] = depth[child + 1] = depth[node] + 1

    splits = np.zeros(len(feature), np.int64)
    stack = np.empty(len(feature), np.int32)
    counts = np.empty((2, 2, n_cuts.max() + 1))
    changes, spare = 0, size
    for node in range(size - 1, -1, -1):
        here, was_leaf = reaching[node], feature[node] < 0
        if was_leaf:  # offer it two children of its own
            left[node], spare = spare, spare + 2
            feature[spare - 2] = feature[spare - 1] = -1
            value[spare - 2], value[spare - 1] = value[node], -value[node]
        child = left[node]

        # Only rows that no other part of the tree loses are at stake.
        wrong = np.empty((len(here), 2), np.int32)
        at_stake, sides = np.empty(len(here), np.uint32), np.empty(len(here), np.uint8)
        by_class, by_side = np.zeros(2), np.zeros(2)
        n_at_stake, current, hopeless = 0, 0.0, 0.0
        for at, i in enumerate(here):
            for side in range(2):
                wrong[at, side] = _wrong_leaves(boxes, tree, child + side, i, stack)
            inside = wrong[at, 0] if was_leaf else _through(boxes, tree, node, i, wrong[at])
            n_wrong[i] -= inside
            if n_wrong[i] == 0:
                bad_left, bad_right = wrong[at, 0] > 0, wrong[at, 1] > 0
                current += weights[i] * (inside > 0)
                hopeless += weights[i] * (bad_left & bad_right)
                by_class[y[i]] += weights[i]
                by_side[0] += weights[i] * bad_left
                by_side[1] += weights[i] * bad_right
                at_stake[n_at_stake], sides[n_at_stake] = i, bad_right
                n_at_stake += bad_left != bad_right

        splits[node] = 0 if was_leaf else splits[child] + splits[child + 1] + 1
        best = current + charge * splits[node] - SLACK
        fixed = hopeless + charge * (splits[child] + splits[child + 1] + 1)
        chosen, chosen_cut, swap = -1, 0, 0
        for j in range(len(low) if fixed < best and depth[node] < max_depth else 0):
            counts[:] = 0
            for at in range(n_at_stake):
                i = at_stake[at]
                counts[sides[at], 0, low[j, i]] += weights[i]
                counts[sides[at], 1, high[j, i]] += weights[i]
            for first in range(2):  # which child goes on the left
                lost, since = fixed + by_side[1 - first] - hopeless, -1
                for k in range(n_cuts[j]):
                    lost += counts[first, 0, k] - counts[1 - first, 1, k]
                    if lost < best:
                        best, chosen, chosen_cut, swap, since = lost - SLACK, j, k, first, k
                    elif since >= 0 and lost < best + 2 * SLACK:
                        chosen_cut = (since + k) // 2  # the middle of equally good cuts
                    else:
                        since = -1

        # Simpler shapes win ties: one child in place of the node, or a single leaf.
        kept = -1
        for side in range(0 if was_leaf else 2):
            cost = by_side[side] + charge * splits[child + side]
            if cost < best + 2 * SLACK:
                best, kept = cost - SLACK, side
        label = int(by_class[1] > by_class[0])
        to_leaf = by_class[1 - label] < best + (0 if was_leaf else 2 * SLACK)

        changes += to_leaf or kept >= 0 or chosen >= 0
        if to_leaf:
            feature[node], value[node], splits[node] = -1, 2.0 * label - 1, 0
        elif kept >= 0:
            _copy(tree, child + kept, tree, node)
            splits[node] = splits[child + kept]
        elif chosen >= 0:
            if swap:
                _copy(tree, child, tree, node)
                _copy(tree, child + 1, tree, child)
                _copy(tree, node, tree, child + 1)
            feature[node], cut[node], left[node] = chosen, chosen_cut, child
            splits[node] = splits[child] + splits[child + 1] + 1
        for at, i in enumerate(here):
            if feature[node] < 0:
                n_wrong[i] += (value[node] > 0) != y[i]
            elif kept >= 0:
                n_wrong[i] += wrong[at, kept]
            else:
                n_wrong[i] += _through(boxes, tree, node, i, wrong[at], swap)
    return changes


@kernel
def _tidy(tree: Tree) -> Tree:
    """The nodes still in use, parents first, without tests that their ancestors have settled."""
    tidy = Tree(tree.feature.copy(), tree.cut.copy(), tree.left.copy(), tree.value.copy())
    source, parent = np.zeros((2, len(tree.left)), np.int64)
    node, size = 0, 1
    while node < size:
        old, below = source[node], node
        while tree.feature[old] >= 0 and below > 0:
            above = parent[below]
            went_right = below != tidy.left[above]
            gap = tree.cut[old] - tidy.cut[above]
            if tidy.feature[above] == tree.feature[old] and (gap <= 0 if went_right else gap >= 0):
                old, below = tree.left[old] + went_right, node
            else:
                below = above
        _copy(tree, old, tidy, node)
        if tree.feature[old] >= 0:
            tidy.left[node] = size
            for side in range(2):
                source[size + side], parent[size + side] = tree.left[old] + side, node
            size += 2
        node += 1
    return Tree(tidy.feature[:size], tidy.cut[:size], tidy.left[:size], tidy.value[:size])


@helper
def _passing(rows: Array, cells: Array, cut: int, above: bool) -> Array:
    passing, count = np.empty_like(rows), 0
    for i in rows:
        passing[count] = i
        count += (cells[i] > cut) == above
    return passing[:count]


@helper
def _wrong_leaves(boxes: Boxes, tree: Tree, node: int, i: int, stack: Array) -> int:
    """How many leaves of the other class row `i` can reach from `node`."""
    count = pending = 0
    while True:
        j = tree.feature[node]
        if j >= 0:
            goes_left = boxes.low[j, i] <= tree.cut[node]
            stack[pending] = tree.left[node] + 1
            pending += goes_left & (boxes.high[j, i] > tree.cut[node])
            node = tree.left[node] + 1 - goes_left
            continue
        count += (tree.value[node] > 0) != boxes.y[i]
        if pending == 0:
            return int(count)
        pending -= 1
        node = stack[pending]


@helper
def _through(boxes: Boxes, tree: Tree, node: int, i: int, wrong: Array, swap: int = 0) -> int:
    """The wrong leaves that row `i` reaches at `node`, given those under each child."""
    j, cut = tree.feature[node], tree.cut[node]
    return int(wrong[swap] * (boxes.low[j, i] <= cut) + wrong[1 - swap] * (boxes.high[j, i] > cut))


@helper
def _copy(tree: Tree, node: int, target: Tree, at: int) -> None:
    target.feature[at], target.cut[at] = tree.feature[node], tree.cut[node]
    target.left[at], target.value[at] = tree.left[node], tree.value[node]
