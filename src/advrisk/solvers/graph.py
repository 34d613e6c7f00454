"""What a solver may ask of a bipartite conflict graph, however the graph is held."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numba import types
from numba.extending import overload_method

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import HELPER_OPTIONS

if TYPE_CHECKING:
    from advrisk.solvers.lists import ListGraph

Index: TypeAlias = Any
"""An int64. Kernels convert to it explicitly, so that each method is compiled once."""

DEAD = 2**31 - 2
"""The label of a vertex from which no spare capacity can be reached."""


class Side(Protocol):
    """The edges from one side of a graph (sources) to the other (targets), for kernels.

    A side is a named tuple of arrays whose methods numba compiles. It indexes the targets by an
    integer label, and serves one solve at a time. Its methods must not allocate.
    """

    def index_labels(self, labels: Array) -> None:
        """Start afresh from these labels of the targets."""

    def lowest(self, source: Index, at_least: Index, labels: Array) -> int:
        """A neighbour of least label, known to be `at_least` or more; -1 if all are `DEAD`."""

    def raised(self, target: Index, old: Index, labels: Array) -> None:
        """Note that a target's label has risen from `old`."""

    def take(self, source: Index, labels: Array, queue: Array, tail: Index) -> Index:
        """Where labels are 0 or `DEAD`: queue the neighbours at 0, kill them, return the tail."""


def compile_method(model: Callable[..., Any]) -> None:
    """Let kernels call the method named like `model` on any named tuple of this package."""
    name = model.__name__

    def choose(side: Any, *arguments: Any) -> Any:
        if side.instance_class.__module__.startswith(__package__):
            return getattr(side.instance_class, name)
        return None

    choose.__signature__ = inspect.signature(model)  # type: ignore[attr-defined]
    # Without reference counts, which would cost more than most of these calls.
    options = {**HELPER_OPTIONS, "_nrt": False}
    overload_method(types.BaseNamedTuple, name, jit_options=options, strict=False)(choose)


for _method in (Side.index_labels, Side.lowest, Side.raised, Side.take):
    compile_method(_method)


@dataclass(frozen=True, eq=False)
class Graph(ABC):
    """Conflicts between two sets of rows. Left vertex `i` is row `left[i]`; so on the right."""

    left: Array
    right: Array

    @abstractmethod
    def sides(self) -> tuple[Side, Side]:
        """Fresh structures for the edges from the left and from the right."""

    def hardest_first(self) -> Array:
        """The left vertices, in a good order for choosing partners greedily."""
        return np.arange(len(self.left))

    @abstractmethod
    def count(self) -> int:
        """The number of edges."""

    @abstractmethod
    def as_lists(self) -> "ListGraph":
        """The same graph with every edge stored."""

    @abstractmethod
    def within(self, block: Array) -> "Graph":
        """The edges whose rows share a block. `block` is by row; -1 leaves a row out."""
