"""The conflict rule column by column, so that a k-d tree can apply it to boxes as to points.

A rule prices a move that must fall or rise so far in one column, and a conflict costs 1 at most.
Prices are monotone in floating point too, so a box is never farther than a point in it. Each kind
of rule, and each small number of columns, is compiled apart, for speed.
"""

from typing import Any, NamedTuple

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array
from advrisk.solvers.graph import compile_method


class BoxRule(NamedTuple):
    limits: Any
    below: Any

    def cost(self, column: int, fall: float, rise: float) -> float:
        return 2.0 * ((fall > self.below[column]) | (rise > self.limits[column]))  # type: ignore[no-any-return]


class BallRule(NamedTuple):
    limits: Any  # inverse radii

    def cost(self, column: int, fall: float, rise: float) -> float:
        share: float = max(fall, rise, 0.0) * self.limits[column]
        return share * share


class PowerRule(NamedTuple):
    limits: Any  # inverse radii
    p: float

    def cost(self, column: int, fall: float, rise: float) -> float:
        share: float = max(fall, rise, 0.0) * self.limits[column]
        return share if self.p == 1 else share**self.p


compile_method(BoxRule.cost)


Rule = BoxRule | BallRule | PowerRule


def column_rule(window: Window) -> Rule:
    def held(limits: Array) -> Any:
        return tuple(limits.tolist()) if len(limits) in (2, 3) else limits

    if window.p == np.inf:
        return BoxRule(held(window.above), held(window.below))
    inverse = held(1 / window.above)
    return BallRule(inverse) if window.p == 2 else PowerRule(inverse, window.p)
