"""A weighted conflict graph of many classes, in which the aim is a cover of least weight."""

from typing import NamedTuple

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.solvers.flow import MaxFlow, max_flow
from advrisk.solvers.lists import ListGraph


class Undirected(NamedTuple):
    """Vertex v meets `targets[starts[v]:starts[v + 1]]`, in rising order."""

    starts: Array
    targets: Array
    units: Array

    @classmethod
    def from_edges(cls, one: Array, other: Array, units: Array) -> "Undirected":
        vertices, ends = np.arange(len(units)), (one, other)
        lists = ListGraph.from_edges(vertices, vertices, *map(np.concatenate, (ends, ends[::-1])))
        return cls(*lists.transposed, units)  # transposing sorts each list

    @property
    def degrees(self) -> Array:
        return np.diff(self.starts)

    def double_cover(self) -> ListGraph:
        """Each vertex v as row v on the left and as row n + v on the right."""
        vertices = np.arange(len(self.units))
        return ListGraph(vertices, vertices + len(vertices), self.starts, self.targets)

    def pairwise_flow(self) -> MaxFlow:
        """Twice the optimum of the linear program with one constraint for each edge."""
        return max_flow(self.double_cover(), np.tile(self.units, 2))

    def between(self, left: Array, right: Array) -> ListGraph:
        """The edges from one mask of vertices to another."""
        lists = self.double_cover().within(np.concatenate([left, right]).astype(np.int64) - 1)
        return ListGraph(lists.left, lists.right - len(left), lists.starts, lists.targets)

    def induced(self, chosen: Array) -> "Undirected":
        lists = self.between(chosen, chosen)
        return Undirected(lists.starts, lists.targets, self.units[chosen])

    def components(self) -> Array:
        from scipy.sparse import csgraph, csr_array

        ones, shape = np.ones(len(self.targets), np.int8), (len(self.units),) * 2
        matrix = csr_array((ones, self.targets, self.starts), shape=shape)
        return np.asarray(csgraph.connected_components(matrix, connection="strong")[1])
