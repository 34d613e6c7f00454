"""Keeping the most weight with at most 1 from each set of vertices, by HiGHS."""

from functools import partial
from typing import NamedTuple

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.threads import interruptible


class Kept(NamedTuple):
    shares: Array | None  # the best solution found
    most: float  # no solution keeps more units, to the solver's tolerance
    optimal: bool


def keep_most(sets: list[Array], units: Array, whole: bool, seconds: float) -> Kept:
    """`sets` holds arrays with a line of vertices for each set, padded with -1."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array, vstack

    blocks = []
    for lines in sets:
        line, place = np.nonzero(lines >= 0)
        entries = np.ones(len(line)), (line, lines[line, place])
        blocks.append(csr_array(entries, shape=(len(lines), len(units))))
    scale = max(1.0, units.max() / 2**20)  # HiGHS has absolute tolerances
    solve = partial(
        milp,
        -units / scale,
        constraints=LinearConstraint(vstack(blocks), ub=1),
        integrality=np.full(len(units), whole),
        bounds=Bounds(0, 1),
        options={"time_limit": max(seconds, 0.0), "mip_rel_gap": 0},
    )
    solution = interruptible(solve)
    bound = (
        solution.fun if solution.status == 0 else solution.get("mip_dual_bound") if whole else None
    )
    return Kept(solution.x, np.inf if bound is None else -bound * scale, solution.status == 0)
