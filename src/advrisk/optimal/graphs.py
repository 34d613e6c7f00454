"""Choosing how to find and hold the conflicts between two sets of rows."""

import math

import numpy as np

from advrisk.optimal.resources import Resources, describe_bytes
from advrisk.problem import Geometry, Window
from advrisk.runtime.arrays import Array
from advrisk.runtime.bits import words_for
from advrisk.runtime.errors import LimitError
from advrisk.search import PairSearch, Words, plan_search, sampled_density
from advrisk.solvers.bitrows import SPARSE_DENSITY, BitGraph, set_bits
from advrisk.solvers.graph import Graph
from advrisk.solvers.implicit import ImplicitGraph
from advrisk.solvers.lists import BYTES_PER_EDGE, ListGraph

MAX_WORK = 1e15
"""Pairs to filter, times columns, for each machine: about three hours on two cores."""

MAX_UNSTORED_WORK = 1e12
"""Pairs times columns, where a k-d tree must stand in for stored conflicts in many dimensions."""

_TREE_COLUMNS = 12  # beyond this a k-d tree rules out little
_SMALL = 1 << 24  # pairs; up to here bits are as fast as lists at any density
_BIT_COPIES = 4  # both directions, and again for the parts that are solved for eta


def conflict_graph(
    geometry: Geometry, left: Array, right: Array, window: Window, resources: Resources
) -> Graph:
    """The conflicts between two sets of rows, in the fastest form that fits the memory limit."""
    if not (len(left) and len(right)):
        return ListGraph.from_edges(left, right, *np.zeros((2, 0), np.int32))
    n_rows, n_pairs, columns = len(left) + len(right), len(left) * len(right), geometry.dimension
    room = resources.memory * 3 // 4
    most_edges, bit_bytes = room // BYTES_PER_EDGE, _BIT_COPIES * n_pairs / 8
    tree_fits = n_rows * (32 * columns + 64) <= room and (
        columns <= _TREE_COLUMNS or n_pairs * columns <= MAX_UNSTORED_WORK
    )
    elsewhere = resources.client is not None or resources.device is not None

    if elsewhere or not (tree_fits and tree_is_faster(n_pairs, window)):
        small = n_pairs < _SMALL and bit_bytes <= room
        edges = n_pairs * (1 if small else sampled_density(geometry, left, right, window))
        if bit_bytes <= room or edges <= most_edges:
            search = plan_search(geometry, left, right, window, resources.device)
            _refuse_long_search(search, resources)
            sparse = bit_bytes > room or edges <= SPARSE_DENSITY * n_pairs
            if sparse and (lists := _as_lists(search, resources, most_edges)) is not None:
                return lists
            if bit_bytes <= room:
                return _as_bits(search, resources)
        if not tree_fits:
            edges = max(edges, most_edges)
            raise too_many_conflicts(edges, min(bit_bytes, edges * BYTES_PER_EDGE), resources)
        most_edges = 0

    points = geometry.take(left), geometry.take(right)
    tree = ImplicitGraph.build((left, right), points, geometry.groups, window)
    # With more conflicts a row than this, asking the tree beats listing them.
    most_edges = min(most_edges, n_rows * 3 ** min(columns, _TREE_COLUMNS))
    return tree.listed_if_sparse(most_edges) if most_edges else tree


def stored_edges(
    graph: Graph, resources: Resources, bytes_per_edge: int, already: int = 0
) -> ListGraph:
    """The graph as lists, for a solver that needs `bytes_per_edge` for every conflict."""
    count = graph.count() + already
    if count * bytes_per_edge > resources.memory:
        raise too_many_conflicts(count, count * bytes_per_edge, resources)
    return graph.as_lists()


def tree_is_faster(n_pairs: int, window: Window) -> bool:
    """The sizes at which a k-d tree overtakes the tiles, as measured on Gaussian samples."""
    columns = len(window.above)
    if columns <= 3:
        return n_pairs > (1 << 20 if columns <= 2 else 1 << 24)
    rows_a_side = 25_000 * 1.6 ** (min(columns, 100) - 4) * (2.5 if window.p == math.inf else 1)
    return columns <= _TREE_COLUMNS and n_pairs > rows_a_side**2


def _as_bits(search: PairSearch, resources: Resources) -> BitGraph:
    rows = np.zeros((len(search.left), words_for(len(search.right))), np.uint64)
    for block in search.run(resources.memory // 4, resources.client):
        for row, word, bits in block:
            rows[row : row + len(bits), word : word + bits.shape[1]] = bits
    return BitGraph(search.left, search.right, rows)


def _as_lists(search: PairSearch, resources: Resources, most_edges: int) -> ListGraph | None:
    found, count = [], 0
    for block in search.run(resources.memory // 4, resources.client):
        for words in block:
            found.append((words.word, _edges(words)))
            count += found[-1][1].shape[1]
            if count > most_edges:
                return None
    found.sort(key=lambda part: part[0])  # a cluster answers in any order
    edges = np.concatenate([np.zeros((2, 0), np.int32), *(part for _, part in found)], axis=1)
    return ListGraph.from_edges(search.left, search.right, edges[0], edges[1])


def _edges(words: Words) -> Array:
    positions = set_bits(words.bits.reshape(1, -1), int(np.bitwise_count(words.bits).sum()))
    rows, columns = np.divmod(positions, 64 * words.bits.shape[1])
    return np.stack([rows + words.row, columns + 64 * words.word])


def _refuse_long_search(search: PairSearch, resources: Resources) -> None:
    work = search.n_pairs * max(search.geometry.dimension, 16)
    machines = len(resources.client.nthreads()) if resources.client else 1
    if work > MAX_WORK * max(1, machines) * (100 if resources.device else 1):
        raise LimitError(
            f"This search would compare {search.n_pairs:.1e} pairs of rows in "
            f"{search.geometry.dimension:,} columns: roughly {work / MAX_WORK * 3:,.0f} hours on "
            f"two cores. The limit is {MAX_WORK:.0e} pairs times columns for each machine. Use a "
            "sample of the rows, a smaller eps, or a Dask cluster with client=."
        )


def too_many_conflicts(edges: float, size: float, resources: Resources) -> LimitError:
    return LimitError(
        f"Some {edges:.1e} pairs of rows, or more, conflict. Holding them needs a memory_limit "
        f"of about {describe_bytes(size * 1.5)}, and it is {describe_bytes(resources.memory)}. "
        "Raise memory_limit, lower eps, or use a sample of the rows."
    )
