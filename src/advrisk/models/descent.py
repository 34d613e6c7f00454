"""Depth-first branch and bound for the least margin of an ensemble over boxes."""

from typing import Any

import numpy as np

from advrisk.models.subtrees import column_bit, narrow, plant, value_at
from advrisk.models.walking import add_leaves
from advrisk.models.wishes import collect_wishes, weigh_wishes
from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper, kernel


@kernel
def search_boxes(
    forest: Any,
    space: Any,
    boxes: Array,
    tasks: Array,
    tight: bool,
    budget: float,
    stop: Array,
    lower: Array,
    upper: Array,
    points: Array,
    settled: Array,
) -> None:
    """For each task (row, own output, rival output), bound the margin over the row's box.

    `boxes[:, row]` is its low corner, the row itself and its high corner. `upper[row]` and
    `points[row]` hold the worst point so far, and `lower[task]` receives the bound. A task ends
    when the sign is known, or if `tight` the least margin; it stays unsettled when it has used
    `budget` steps or `stop[0]` is set. Margins are in units of the sum of leaves.
    """
    nodes, state, first, last = space.nodes, space.state, space.first, space.last
    home, cells, trail, frames = space.home, space.cells, space.trail, space.frames
    wishes, marks, wished, stack = space.wishes, space.marks, space.wished, space.stack
    cuts, starts, column_of, slack = forest.cuts, forest.starts, forest.column_of, forest.slack
    n_columns, point = len(first), space.point[0]
    for task in range(len(tasks)):
        row, own, rival = tasks[task, 0], tasks[task, 1], tasks[task, 2]
        if stop[0] or (not tight and upper[row] < 0):
            continue
        for column in range(n_columns):
            start, end = starts[column], starts[column + 1]
            first[column] = _cell(cuts, start, end, boxes[0, row, column])
            last[column] = _cell(cuts, first[column], end, boxes[2, row, column])
            home[column] = _cell(cuts, first[column], last[column], boxes[1, row, column])
        fixed, n_trees, size = plant(forest, space, nodes, boxes[1, row], own, rival)
        fixed += forest.offsets[own] - forest.offsets[rival]
        roots, top, depth, trailed, changed, work = space.roots[:n_trees], size, 0, 0, 0, 0
        # Only margins up to `limit` matter, and `proved` bounds those from below.
        proved, limit = -np.inf, upper[row] - 1e-9 * slack if tight else slack

        while True:
            if top + size > len(nodes):
                nodes = _enlarged(nodes, 2 * (top + size))
            bound, split, side = fixed, -1, 0
            for tree in range(n_trees):
                if nodes[roots[tree]].columns & changed:
                    root, top = narrow(nodes, top, roots[tree], changed, first, last, stack)
                    trailed = _set(state, 2 * n_columns + tree, root, trail, trailed)
                bound += nodes[roots[tree]].least
            work += n_trees + 8
            gap = limit - bound
            if gap >= 0:
                changed, trailed, is_empty = _rule_out(
                    nodes, roots, gap, state, n_columns, trail, trailed
                )
                if changed and not is_empty:
                    continue
            if gap >= 0 and not changed:
                for column in range(n_columns):
                    cells[column] = min(max(home[column], first[column]), last[column])
                collect_wishes(nodes, roots, 2 * gap + slack, wishes, marks)
                unavoidable, split, side = weigh_wishes(wishes, marks, column_of, wished, cells)
                if depth == 0:
                    proved = max(proved, bound + unavoidable)
                found = np.inf if unavoidable > gap else fixed + value_at(nodes, roots, cells)
                split = -1 if unavoidable > gap else split
                if found <= limit:
                    _place(cuts, starts, boxes, row, home, cells, point)
                    if not tight and found >= -slack:
                        found = _own_margin(forest, space, own, rival)
                    if found < upper[row]:
                        upper[row] = found
                        for column in range(n_columns):
                            points[row, column] = point[column]
                        limit = found - 1e-9 * slack if tight else limit

            is_broken, is_exhausted = not tight and upper[row] < 0, depth == 0 and split < 0
            if is_broken or is_exhausted or work > budget or stop[0]:
                lower[task] = limit if is_exhausted and not is_broken else min(proved, limit)
                settled[task] = is_broken or is_exhausted
                break
            if split >= 0:
                frames[depth, 0], frames[depth, 1] = split, 1 - side
                frames[depth, 2], frames[depth, 3] = top, trailed
                depth += 1
            else:  # back to the last branch, and on to its other side
                depth -= 1
                split, side, top = frames[depth, 0], frames[depth, 1], frames[depth, 2]
                while trailed > frames[depth, 3]:
                    trailed -= 1
                    state[trail[trailed, 0]] = trail[trailed, 1]
            trailed = _keep(state, n_columns, column_of[split], split, side > 0, trail, trailed)
            changed = column_bit(column_of[split])


@helper
def _cell(cuts: Array, start: int, end: int, value: float) -> Any:
    """The first split in a range that sends the value left."""
    low, high = np.uint32(start), np.uint32(end)
    while low < high:
        middle = np.uint32((low + high) >> 1)
        below = cuts[middle] < value
        low, high = np.uint32(middle + 1) if below else low, high if below else middle
    return np.int64(low)


@helper
def _rule_out(
    nodes: Array, roots: Array, gap: float, state: Array, n_columns: int, trail: Array, trailed: int
) -> tuple[int, int, bool]:
    """Cut off each side whose least leaf alone would use up the gap.

    Returns the columns changed, the trail's length, and whether nothing is left of the box.
    """
    changed = 0
    for at in roots:
        while nodes[at].columns:
            node = nodes[at]
            lead = nodes[node.left].least - nodes[node.right].least
            if abs(lead) <= gap:
                break
            trailed = _keep(state, n_columns, node.column, node.split, lead > 0, trail, trailed)
            changed |= column_bit(node.column)
            if state[node.column] > state[n_columns + node.column]:
                return changed, trailed, True
            at = node.right if lead > 0 else node.left
    return changed, trailed, False


@helper
def _set(state: Array, at: int, value: int, trail: Array, trailed: int) -> int:
    """Change the state so that it can be undone; returns the trail's new length."""
    trail[trailed, 0], trail[trailed, 1] = at, state[at]
    changed = state[at] != value
    state[at] = value
    return trailed + int(changed)


@helper
def _keep(
    state: Array, n_columns: int, column: int, split: int, right: bool, trail: Array, trailed: int
) -> int:
    """Narrow the box to one side of a split."""
    at = column if right else n_columns + column
    edge = max(state[at], split + 1) if right else min(state[at], split)
    return _set(state, at, edge, trail, trailed)


@helper
def _place(
    cuts: Array, starts: Array, boxes: Array, row: int, home: Array, cells: Array, point: Array
) -> None:
    """A point in these cells: the row's own value where it will do, or else well inside."""
    for column in range(len(cells)):
        cell, value = cells[column], boxes[1, row, column]
        if cell != home[column]:
            low, high = boxes[0, row, column], boxes[2, row, column]
            if cell > starts[column]:
                low = max(low, np.nextafter(cuts[cell - 1], np.inf))
            if cell < starts[column + 1]:
                high = min(high, cuts[cell])
            value = min(max(low / 2 + high / 2, low), high)
        point[column] = value


@helper
def _own_margin(forest: Any, space: Any, own: int, rival: int) -> float:
    """The margin at `space.point` as the model rounds it, and never 0: a tie goes one way.

    Rounded addition is monotone, so where each tree is at its least leaf this is the least too.
    """
    sums, n_outputs = space.sums, len(forest.base)
    for output in range(n_outputs):
        sums[0, output] = forest.base[output]
    walk = forest.links, forest.threshold, forest.subsets, forest.value, forest.roots
    add_leaves(*walk, forest.single, space.point, sums)
    mine, theirs = sums[0, own] / forest.divisor, sums[0, rival] / forest.divisor
    positive = own == n_outputs - 1 if n_outputs <= 2 else own > rival
    margin = mine - theirs - (forest.cut if positive else -forest.cut)
    return float(margin * forest.divisor or (-1e-300 if positive else 1e-300))


@helper
def _enlarged(nodes: Array, size: int) -> Array:
    larger = np.empty(size, nodes.dtype)
    for at in range(len(nodes)):
        larger[at] = nodes[at]
    return larger
