"""All that an audit knows of a model: two-sided bounds on each row's worst margin."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from advrisk.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class MarginBounds:
    """For each row, bounds on the least margin over its reachable set.

    A margin is the score times -1 or +1, or with many classes the row's own score less the best
    other. A side that is not proved is infinite, so a failed attack never counts as proof.

    Attributes:
        lower: Proved for every reachable point.
        upper: The margin at `points`.
        points: The worst reachable point found for each row, of shape (rows, numeric columns).
    """

    lower: Array
    upper: Array
    points: Array


@runtime_checkable
class Bounded(Protocol):
    """A model that bounds its own worst margins."""

    def margin_bounds(self, problem: Any) -> MarginBounds: ...
