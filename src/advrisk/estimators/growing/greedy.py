"""Growing a tree greedily against an attacker, and its exact worst margins."""

import numpy as np

from advrisk.estimators.growing.grid import Boxes, Tree
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import kernel

BLOCK = 1024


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


def worst_margins(boxes: Boxes, tree: Tree) -> Array:
    """For each row, the least signed value among the leaves that it can reach."""
    by_value = np.argsort(tree.value)
    return _worst_margins(boxes, tree, by_value, np.argsort(by_value))


@kernel
def _worst_margins(boxes: Boxes, tree: Tree, by_value: Array, ranks: Array) -> Array:
    """Blocks of rows pass every node as masks, and keep 16-bit ranks, so it all vectorises."""
    worst = np.empty(len(boxes.y))
    barred = np.empty((len(ranks), BLOCK), np.uint8)
    least, flip = np.empty(BLOCK, np.uint16), np.empty(BLOCK, np.uint16)
    for start in range(0, len(worst), BLOCK):
        y = boxes.y[start : start + BLOCK]
        for i in range(len(y)):
            # Negative rows seek the highest rank, which is the lowest with its bits flipped.
            barred[0, i], least[i], flip[i] = 0, 0xFFFF, 0 if y[i] else 0xFFFF
        for node in range(len(ranks)):
            here, j, rank = barred[node], tree.feature[node], np.uint16(ranks[node])
            if j < 0:
                for i in range(len(y)):
                    key = np.uint16((rank ^ flip[i]) | (here[i] * 0xFFFF))
                    least[i] = min(least[i], key)
                continue
            low, high = boxes.low[j, start : start + BLOCK], boxes.high[j, start : start + BLOCK]
            left, right = barred[tree.left[node]], barred[tree.left[node] + 1]
            cut = np.uint8(tree.cut[node])
            for i in range(len(y)):
                left[i] = here[i] | (low[i] > cut)
            for i in range(len(y)):
                right[i] = here[i] | (high[i] <= cut)
        for i in range(len(y)):
            worst[start + i] = (2.0 * y[i] - 1) * tree.value[by_value[least[i] ^ flip[i]]]
    return worst
