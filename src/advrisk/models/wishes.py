"""What the paths to the trees' least leaves ask of each column, and where they clash.

Each node on such a path wishes for one side of its split. Leaving the path costs at least the
least margin by which a node up to there chose its side: its regret. Clashing wishes thus raise
the bound, and the split with most regret on both sides is the one to branch on.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper


@helper
def collect_wishes(nodes: Array, roots: Array, gap: float, wishes: Array, marks: Array) -> None:
    """Add up `wishes[split, side]` as (weight for branching, cost for the bound)."""
    for at in roots:
        regret, split, side = gap, -1, 0
        while nodes[at].columns:
            node = nodes[at]
            lead = nodes[node.left].least - nodes[node.right].least
            if split >= 0:  # a node is charged only what the nodes below it are not
                wishes[split, side, 1] += max(0.0, regret - abs(lead))
            regret, split, side = min(regret, abs(lead)), node.split, int(lead > 0)
            wishes[split, side, 0] += (regret + 0.1 * min(abs(lead), gap)) / gap + 1e-4
            marks[split >> 6] |= np.int64(1) << (split & 63)
            at = node.right if side else node.left
        if split >= 0:
            wishes[split, side, 1] += regret


@helper
def weigh_wishes(
    wishes: Array, marks: Array, column_of: Array, wished: Array, cells: Array
) -> tuple[float, int, int]:
    """Move `cells` to where they break the least wishes, and clear those.

    Returns the cost that no point can avoid, the split to branch on (-1 if nothing clashes), and
    its more promising side.
    """
    count = 0
    for word in range(len(marks)):
        while marks[word]:
            wished[count] = 64 * word + trailing_zeros(marks[word])
            marks[word] &= marks[word] - 1
            count += 1
    unavoidable, best, best_split, best_side, start = 0.0, 0.0, -1, 0, 0
    while start < count:
        column, end = column_of[wished[start]], start
        weight_right, cost, last_right = 0.0, 0.0, -1
        while end < count and column_of[wished[end]] == column:
            weight_right += wishes[wished[end], 1, 0]
            cost += wishes[wished[end], 1, 1]
            if wishes[wished[end], 1, 0]:
                last_right = end
            end += 1
        weight_left, least_cost, least_weight, cell = 0.0, cost, weight_right, start
        for at in range(start, end):
            split = wished[at]
            weight_left += wishes[split, 0, 0]
            if at <= last_right and weight_left * weight_right > best:
                best, best_split = weight_left * weight_right, split
                best_side = int(weight_right > weight_left)
            weight_right -= wishes[split, 1, 0]
            cost += wishes[split, 0, 1] - wishes[split, 1, 1]
            least_cost = min(least_cost, cost)
            if weight_left + weight_right < least_weight:
                least_weight, cell = weight_left + weight_right, at + 1
            wishes[split, 0, 0] = wishes[split, 0, 1] = 0.0
            wishes[split, 1, 0] = wishes[split, 1, 1] = 0.0
        if cell > start:
            cells[column] = max(cells[column], wished[cell - 1] + 1)
        if cell < end:
            cells[column] = min(cells[column], wished[cell])
        unavoidable += least_cost
        start = end
    return unavoidable, best_split, best_side
