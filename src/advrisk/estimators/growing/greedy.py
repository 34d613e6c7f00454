"""Growing a tree greedily against an attacker, and its exact worst margins."""

import numpy as np

from advrisk.estimators.growing.grid import Boxes, Tree
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel

BLOCK = 16_384


@kernel
def grow(
    boxes: Boxes, weights: Array, columns: Array, n_tried: int, max_depth: int, ridge: float
) -> Tree:
    """Split on weighted Gini impurity, with each row that straddles a cut on its worse side.

    A leaf holds `(positive - negative) / (positive + negative + ridge)`, of the weights in it.
    Each node tries the next `n_tried` of `columns`, going round.
    """
    low, high, n_cuts, y = boxes
    rows, count = np.empty(len(y) + 1, np.uint32), 0
    capacity = min(2 << max_depth, 2 * len(y) + 1)
    spans = np.zeros((capacity, 2, 2), np.int64)  # by node and class, its part of `rows`
    totals = np.zeros((capacity, 2))
    for label in range(2):
        spans[0, label, 0] = count
        for i in range(len(y)):
            rows[count] = i
            count += (y[i] == label) & (weights[i] > 0)
        spans[0, label, 1] = count
    feature, cut = np.full(capacity, -1, np.int32), np.zeros(capacity, np.int32)
    left, depth = np.zeros(capacity, np.int32), np.zeros(capacity, np.int32)
    value, spare, counts = np.zeros(capacity), np.empty_like(rows), np.empty((2, 2, 256))
    node, size, turn = 0, 1, 0
    while node < size:
        for label in range(2):
            total = 0.0
            for i in rows[spans[node, label, 0] : spans[node, label, 1]]:
                total += weights[i]
            totals[node, label] = total
        negative, positive = totals[node, 0], totals[node, 1]
        value[node] = (positive - negative) / (positive + negative + ridge)
        best = value[node] * (positive - negative) + 1e-6 * ridge
        rightward = 0  # the class that the right child favours
        for _ in range(n_tried if depth[node] < max_depth and min(negative, positive) > 0 else 0):
            j, turn = columns[turn], (turn + 1) % len(columns)
            lows, highs = low[j], high[j]
            for label in range(2):
                by_low, by_high = counts[label, 0], counts[label, 1]
                for k in range(n_cuts[j] + 1):
                    by_low[k] = by_high[k] = 0
                for i in rows[spans[node, label, 0] : spans[node, label, 1]]:
                    weight, first, last = weights[i], lows[i], highs[i]
                    by_low[first] += weight
                    by_high[last] += weight
            for favoured in range(2):
                # The class that the right favours goes left if it can, the other only if it must.
                strays, natives = counts[favoured, 0], counts[1 - favoured, 1]
                all_strays, all_natives = totals[node, favoured], totals[node, 1 - favoured]
                stray, native, since = 0.0, 0.0, -1
                for k in range(n_cuts[j]):
                    stray += strays[k]
                    native += natives[k]
                    on_left = stray + native + ridge
                    on_right = negative + positive - stray - native + ridge
                    lead, rest = stray - native, all_strays - all_natives - stray + native
                    purity = lead * lead * on_right + rest * rest * on_left
                    if purity > best * on_left * on_right:
                        if stray * all_natives < native * all_strays:
                            best = purity / (on_left * on_right) * (1 + 1e-12)
                            feature[node], cut[node], rightward, since = j, k, favoured, k
                            continue
                    elif since >= 0 and strays[k] + natives[k] == 0:
                        cut[node] = (since + k) // 2  # the middle of equally good cuts
                        continue
                    since = -1
        if feature[node] >= 0 and size + 2 <= capacity:
            for label in range(2):
                cells = low[feature[node]] if label == rightward else high[feature[node]]
                start, stop = spans[node, label, 0], spans[node, label, 1]
                middle, moved = start, 0
                for i in rows[start:stop]:
                    rows[middle] = spare[moved] = i
                    middle += cells[i] <= cut[node]
                    moved += cells[i] > cut[node]
                for at in range(moved):
                    rows[middle + at] = spare[at]
                spans[size, label, 0], spans[size, label, 1] = start, middle
                spans[size + 1, label, 0], spans[size + 1, label, 1] = middle, stop
            depth[size] = depth[size + 1] = depth[node] + 1
            left[node], size = size, size + 2
        else:
            feature[node] = -1
        node += 1
    return Tree(feature[:size].copy(), cut[:size].copy(), left[:size].copy(), value[:size].copy())


@kernel
def worst_margins(boxes: Boxes, tree: Tree) -> Array:
    """For each row, the least signed value among the leaves that it can reach.

    Blocks of rows go down the tree depth first, as lists that stay in cache.
    """
    worst, levels = np.full(len(boxes.y), np.inf), np.zeros(len(tree.left), np.int64)
    for node in range(len(levels)):
        if tree.feature[node] >= 0:
            levels[tree.left[node]] = levels[tree.left[node] + 1] = levels[node] + 1
    lists = np.empty((levels.max() + 1, BLOCK + 1), np.uint32)
    waiting = np.empty((len(lists), 2), np.int64)  # the node and the length of each list
    for start in range(0, len(worst), BLOCK):
        top, count = 0, min(BLOCK, len(worst) - start)
        for at in range(count):
            lists[0, at] = start + at
        waiting[0, 0], waiting[0, 1] = 0, count
        while top >= 0:
            node, count, rows = waiting[top, 0], waiting[top, 1], lists[top]
            j, cut, value = tree.feature[node], tree.cut[node], tree.value[node]
            if j < 0 or count == 0:
                for at in range(count):
                    i = rows[at]
                    worst[i] = min(worst[i], value if boxes.y[i] else -value)
                top -= 1
                continue
            # The right child takes over this list, and the left one starts the next.
            low, high, lefts = boxes.low[j], boxes.high[j], lists[top + 1]
            n_left = n_right = np.uint64(0)
            for at in range(count):
                i = lefts[n_left] = rows[n_right] = rows[at]
                n_left += np.uint64(low[i] <= cut)
                n_right += np.uint64(high[i] > cut)
            waiting[top, 0], waiting[top, 1] = tree.left[node] + 1, n_right
            top += 1
            waiting[top, 0], waiting[top, 1] = tree.left[node], n_left
    return worst
