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
    nodes, roots, state = space.nodes, space.state[2 * len(forest.starts) :], space.state
    first, last = state[: len(forest.starts)], state[len(forest.starts) : 2 * len(forest.starts)]
    home, cells, trail, frames = space.home, space.cells, space.trail, space.frames
    wishes, marks, wished, stack = space.wishes, space.marks, space.wished, space.stack
    links, value, column_of, bounds = forest.links, forest.value, forest.column_of, space.bounds
    n_columns, slack, subsets = len(forest.starts), forest.slack, forest.walk[2]
    for task in range(len(tasks)):
        row, own, rival = tasks[task, 0], tasks[task, 1], tasks[task, 2]
        if stop[0] or (not tight and upper[row] < 0):
            continue
        for column in range(n_columns):
            first[column] = _cell(forest, column, boxes[0, row, column])
            home[column] = _cell(forest, column, boxes[1, row, column])
            last[column] = _cell(forest, column, boxes[2, row, column])
        fixed, top, n_trees = forest.offsets[own] - forest.offsets[rival], 0, 0
        origin = boxes[1, row]
        for tree in range(len(forest.roots)):
            mine, theirs = own - forest.output[tree], rival - forest.output[tree]
            if 0 <= mine < value.shape[1] or 0 <= theirs < value.shape[1]:
                root = forest.roots[tree]
                end = plant(
                    links, subsets, value, root, mine, theirs, origin, first, last, nodes, top
                )
                if nodes[top].columns:
                    roots[n_trees], top = top, end
                    n_trees += 1
                else:
                    fixed += nodes[top].least
        trees, size = roots[:n_trees], top
        depth, trailed, changed, work, bounds[0] = 0, 0, 0, 0, -np.inf
        limit = upper[row] - 1e-9 * slack if tight else slack

        while True:
            if top + size > len(nodes):
                nodes = _doubled(nodes, top + size)
            bound = fixed
            for tree in range(n_trees):
                if nodes[trees[tree]].columns & changed:
                    root, top = narrow(nodes, top, trees[tree], changed, first, last, stack)
                    trailed = _set(state, 2 * n_columns + tree, root, trail, trailed)
                bound += nodes[trees[tree]].least
            work += n_trees + 8
            gap, changed, split, side = limit - bound, 0, -1, 0

            if gap >= 0:  # a side whose least leaf alone would pass the limit is ruled out
                for at in trees:
                    while nodes[at].columns and gap >= 0:
                        node = nodes[at]
                        lead = nodes[node.left].least - nodes[node.right].least
                        if abs(lead) <= gap:
                            break
                        trailed = _keep(
                            state, n_columns, node.column, node.split, lead > 0, trail, trailed
                        )
                        changed |= column_bit(node.column)
                        at = node.right if lead > 0 else node.left
                        if first[node.column] > last[node.column]:
                            gap = -1.0
                if changed and gap >= 0:
                    continue

            if gap >= 0:
                for column in range(n_columns):
                    cells[column] = min(max(home[column], first[column]), last[column])
                collect_wishes(nodes, trees, 2 * gap + slack, wishes, marks)
                unavoidable, split, side = weigh_wishes(wishes, marks, column_of, wished, cells)
                bounds[depth] = max(bounds[depth], bound + unavoidable)
                if unavoidable > gap:
                    split = -1
                else:
                    found = fixed + value_at(nodes, trees, cells)
                    if found <= limit:
                        _place(forest, boxes, row, home, cells, space.point)
                        if not tight and found >= -slack:
                            found = _own_margin(forest, space, own, rival)
                        if found < upper[row]:
                            upper[row] = found
                            for column in range(n_columns):
                                points[row, column] = space.point[0, column]
                        if tight:
                            limit = upper[row] - 1e-9 * slack

            if split >= 0:
                frames[depth, 0], frames[depth, 1] = split, 1 - side
                frames[depth, 2], frames[depth, 3] = top, trailed
                bounds[depth + 1] = bounds[depth]
                depth += 1
            if not tight and upper[row] < 0:
                lower[task], settled[task] = min(bounds[0], upper[row]), True
                break
            if depth == 0 and split < 0:
                lower[task], settled[task] = limit, True
                break
            if work > budget or stop[0]:
                lower[task] = min(bounds[0], limit)
                break
            if split < 0:  # back to the last branch, and on to its other side
                depth -= 1
                split, side, top = frames[depth, 0], frames[depth, 1], frames[depth, 2]
                while trailed > frames[depth, 3]:
                    trailed -= 1
                    state[trail[trailed, 0]] = trail[trailed, 1]
            trailed = _keep(state, n_columns, column_of[split], split, side > 0, trail, trailed)
            changed = column_bit(column_of[split])
        space.stats[0] += work // (n_trees + 8)


@helper
def _cell(forest: Any, column: int, value: float) -> int:
    low = forest.starts[column]
    high = forest.starts[column + 1] if column + 1 < len(forest.starts) else len(forest.cuts)
    while low < high:
        middle = (low + high) // 2
        if forest.cuts[middle] < value:
            low = middle + 1
        else:
            high = middle
    return int(low)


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
def _place(forest: Any, boxes: Array, row: int, home: Array, cells: Array, point: Array) -> None:
    """A point in these cells: the row's own value where it will do, or else well inside."""
    for column in range(len(cells)):
        cell, value = cells[column], boxes[1, row, column]
        if cell != home[column]:
            low, high = boxes[0, row, column], boxes[2, row, column]
            if cell > forest.starts[column]:
                low = max(low, np.nextafter(forest.cuts[cell - 1], np.inf))
            if cell < len(forest.cuts) and forest.column_of[cell] == column:
                high = min(high, forest.cuts[cell])
            value = min(max(low / 2 + high / 2, low), high)
        point[0, column] = value


@helper
def _own_margin(forest: Any, space: Any, own: int, rival: int) -> float:
    """The margin at `space.point` as the model rounds it, and never 0: a tie goes one way.

    Rounded addition is monotone, so where each tree is at its least leaf this is the least too.
    """
    sums, n_outputs = space.sums, len(forest.base)
    for output in range(n_outputs):
        sums[0, output] = forest.base[output]
    add_leaves(*forest.walk, space.point, sums)
    mine, theirs = sums[0, own] / forest.divisor, sums[0, rival] / forest.divisor
    positive = own == n_outputs - 1 if n_outputs <= 2 else own > rival
    margin = mine - theirs - (forest.cut if positive else -forest.cut)
    return float(margin * forest.divisor or (-1e-300 if positive else 1e-300))


@helper
def _doubled(nodes: Array, needed: int) -> Array:
    larger = np.empty(2 * needed, nodes.dtype)
    for at in range(len(nodes)):
        larger[at] = nodes[at]
    return larger
