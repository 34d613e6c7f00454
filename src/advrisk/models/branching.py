"""Worst margins of a tree ensemble: the search run on all cores, within a time limit."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from advrisk.models.descent import search_boxes
from advrisk.models.margins import TIE, MarginBounds, is_right, margins_of
from advrisk.models.subtrees import NODE
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import cores, thread_imap

if TYPE_CHECKING:
    from advrisk.models.trees import TreeEnsemble

STEPS_PER_SECOND = 2e7
"""Roughly; it only decides how the time is shared among rows."""


class Forest(NamedTuple):
    """An ensemble with its splits numbered, as the search reads it."""

    links: Array
    threshold: Array
    subsets: Array
    value: Array
    roots: Array
    single: bool
    cuts: Array  # for each split, its threshold
    column_of: Array  # for each split
    starts: Array  # for each column its first split, and then their number
    offsets: Array  # what each output adds to a margin beside its leaves
    slack: float  # how far the model's own rounding can move a margin
    base: Array
    divisor: float
    cut: float


class Workspace(NamedTuple):
    """One thread's scratch arrays."""

    nodes: Array
    state: Array  # holds the next three
    first: Array  # for each column, the box's first cell
    last: Array
    roots: Array  # of the trees that are not constant on the box
    queue: Array
    inner: Array
    leaves: Array
    trail: Array  # changes to the state, to be undone
    frames: Array  # for each open branch: split, other side, end of nodes, end of trail
    stack: Array
    home: Array
    cells: Array
    wishes: Array
    marks: Array
    wished: Array
    point: Array
    sums: Array


def bound_margins(
    trees: "TreeEnsemble", boxes: Array, y: Array, tight: bool, time_limit: float
) -> MarginBounds:
    """Bound each row's worst margin; `boxes` stacks low corners, rows and high corners."""
    categories = np.unique(trees.feature[trees.subset >= 0])
    for column in categories[np.ptp(boxes[:, :, categories], axis=0).any(axis=0)][:1]:
        raise InputError(
            f"The trees treat their column {column} as a category, so it cannot move. Lock it: "
            "give it the budget 0."
        )
    forest, n_outputs = _numbered(trees), len(trees.base)
    n_rivals = max(1, n_outputs - 1)
    rows = np.repeat(np.arange(len(y)), n_rivals)
    rivals = (y[rows] + 1 + np.tile(np.arange(n_rivals), len(y))) % (n_rivals + 1)
    tasks = np.stack([rows, y[rows], rivals], axis=1)
    if n_outputs == 1:  # the negative class has a last output, without leaves
        tasks[:, 1:] = 1 - tasks[:, 1:]
    points = boxes[1].copy()
    clean = trees.scores(points)
    upper = margins_of(clean, y) * trees.divisor
    wrong = (clean > 0 if clean.ndim == 1 else clean.argmax(axis=1)) != y
    upper = np.where(wrong, np.minimum(upper, -TIE), np.maximum(upper, TIE))
    lower = np.full(len(tasks), -np.inf)
    stop, space = np.zeros(1, bool), _workspace(forest)
    # Without tasks this only compiles, which must not count against the time limit.
    search_boxes(forest, space, boxes, tasks[:0], tight, 0.0, stop, lower, upper, points, stop)
    deadline = time.monotonic() + time_limit

    def search(tight: bool) -> Array:
        settled, budget = np.zeros(len(tasks), bool), 0.0

        def run(chosen: Array) -> int:
            found, done = np.full(len(chosen), -np.inf), settled[chosen]
            space = _workspace(forest)
            search_boxes(
                forest, space, boxes, tasks[chosen], tight, budget, stop, found, upper, points, done
            )
            lower[chosen], settled[chosen] = np.maximum(lower[chosen], found - forest.slack), done
            return int(done.sum())

        with progress("Searching the trees", len(tasks)) as advance:
            while not stop[0]:
                waiting = np.flatnonzero(~settled & (tight | (upper[rows] >= 0)))
                if not len(waiting):
                    break
                # Each task gets half its share of the time left, and starts afresh with more.
                share = min(deadline - time.monotonic(), 3600) * cores() / len(waiting)
                budget = max(4 * budget, share / 2 * STEPS_PER_SECOND, 1e4)
                # The tasks of a row stay in one piece, as they share its worst point.
                size = min(1024, 1 + len(waiting) // (8 * cores()))
                starts = np.unique(np.searchsorted(rows[waiting], rows[waiting[::size]]))
                for done in thread_imap(run, np.split(waiting, starts[1:])):
                    advance(done)
        return np.asarray(settled.reshape(-1, n_rivals).all(axis=1))

    def search_all() -> Array:
        robust = search(False) & (upper >= 0)
        if tight:
            search(True)
        return robust

    robust = _until(deadline, stop, search_all)
    attained, moved = margins_of(clean, y), (points != boxes[1]).any(axis=1)
    attained[moved] = margins_of(trees.scores(points[moved]), y[moved])
    proved = np.minimum(lower.reshape(-1, n_rivals).min(axis=1) / trees.divisor, attained)
    return MarginBounds(np.where(robust & ~is_right(proved, y), TIE, proved), attained, points)


def _until(deadline: float, stop: Array, work: Callable[[], Array]) -> Array:
    """Run `work`, and set `stop` for it at the deadline or on Ctrl-C."""
    seconds = min(deadline - time.monotonic(), threading.TIMEOUT_MAX)
    stop[0] = seconds <= 0
    timer = threading.Timer(seconds, stop.fill, [True])
    # Only the main thread gets Ctrl-C, and not while it runs a kernel. Any other works in place:
    # it may belong to the pool, which would then wait for itself.
    with ThreadPoolExecutor(1) as aside:
        try:
            timer.start()
            if threading.current_thread() is not threading.main_thread():
                return work()
            running = aside.submit(work)
            while not running.done():
                wait([running], 0.1)
            return running.result()
        finally:
            stop[0] = True
            timer.cancel()


def _numbered(trees: "TreeEnsemble") -> Forest:
    inner = np.flatnonzero((trees.feature >= 0) & (trees.subset < 0))
    inner = inner[np.lexsort((trees.threshold[inner], trees.feature[inner]))]
    columns, cuts = trees.feature[inner], trees.threshold[inner]
    fresh = np.ones(len(inner), bool)
    fresh[1:] = (columns[1:] != columns[:-1]) | (cuts[1:] != cuts[:-1])
    links = trees.walk[0].copy()
    links["split"][inner] = np.cumsum(fresh) - 1
    offsets = np.append(trees.base, 0.0)
    offsets[len(trees.base) - 1] -= trees.cut * trees.divisor
    return Forest(
        links,
        *trees.walk[1:],
        cuts[fresh],
        columns[fresh],
        np.searchsorted(columns[fresh], np.arange(trees.n_features + 1)),
        offsets,
        trees.rounding,
        trees.base,
        float(trees.divisor),
        float(trees.cut),
    )


def _workspace(forest: Forest) -> Workspace:
    n_nodes, n_splits, n_columns = len(forest.links), len(forest.cuts), len(forest.starts) - 1
    state = np.empty(2 * n_columns + len(forest.roots), np.int32)
    return Workspace(
        nodes=np.empty(2 * n_nodes + 1, NODE),
        state=state,
        first=state[:n_columns],
        last=state[n_columns : 2 * n_columns],
        roots=state[2 * n_columns :],
        queue=np.empty((n_nodes + 2, 2), np.uint32),
        inner=np.empty(n_nodes + 1, np.uint32),
        leaves=np.empty(n_nodes + 1, np.uint32),
        trail=np.empty((n_nodes + 2 * n_splits + 4, 2), np.int32),
        frames=np.empty((n_splits + 1, 4), np.int64),
        stack=np.empty((n_nodes, 2), np.int32),
        home=np.empty(n_columns, np.int32),
        cells=np.empty(n_columns, np.int32),
        wishes=np.zeros((n_splits, 2, 2)),
        marks=np.zeros(n_splits // 64 + 1, np.int64),
        wished=np.empty(n_splits, np.int32),
        point=np.empty((1, n_columns)),
        sums=np.zeros((1, len(forest.base) + 1)),
    )
