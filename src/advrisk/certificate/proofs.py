"""The three proofs in a certificate, and the check of each."""

import itertools
from typing import NamedTuple

import numpy as np

from advrisk.certificate.conflicts import all_conflict, find_conflict
from advrisk.problem import Problem, Sides
from advrisk.problem.containers import row_name
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import VerificationError

LEVEL_TOLERANCE = 1e-9
"""The share of all weight by which the float64 flows of a `LevelProof` may be out of balance."""


class Packing(NamedTuple):
    """A lower bound: sets of rows that all conflict, each with a weight of `amounts / scale`.

    A classifier keeps at most one row of a set. `rows` has a line for each set, padded with -1.
    With two classes the sets are pairs, and the packing is a flow.
    """

    rows: Array
    amounts: Array
    scale: int

    def proved_units(self, units: Array) -> int:
        """The integer weight that every classifier loses, if the sets do conflict."""
        sets, places = np.nonzero(self.rows >= 0)
        load = np.zeros(len(units), np.int64)
        np.add.at(load, self.rows[sets, places], self.amounts[sets])
        gain = np.minimum(load, units * self.scale)
        np.subtract.at(gain, self.rows[:, 0], self.amounts)
        if self.scale > 1:  # each connected part loses a whole number of units
            from scipy.sparse import coo_array, csgraph

            ends = self.rows[sets, 0], self.rows[sets, places]
            links = coo_array((np.ones(len(sets), bool), ends), shape=(len(units),) * 2)
            by_part = np.zeros_like(gain)
            np.add.at(by_part, csgraph.connected_components(links, directed=False)[1], gain)
            gain = -(-by_part // self.scale)
        return int(gain.sum())


class LevelProof(NamedTuple):
    """`eta` by row, and the weight that the positive row of each of `pairs` sends to the other."""

    eta: Array
    pairs: Array
    sent: Array


def check_packing(problem: Problem, packing: Packing, units: Array) -> int:
    """The weight that the packing proves lost."""
    rows, amounts, scale = packing
    _require(
        rows.dtype == amounts.dtype == np.int64
        and rows.ndim == 2
        and rows.shape[1] >= 2
        and amounts.shape == rows.shape[:1]
        and ((rows >= -1) & (rows < problem.n_rows)).all()
        and (rows[:, 0] >= 0).all(),
        "its flow names rows that do not exist",
    )
    _require(
        scale >= 1
        and (amounts >= 0).all()
        and max(amounts.sum(dtype=float), units.sum(dtype=float) * scale) < 2.0**62,
        "its flow has amounts that are negative or too large",
    )
    for one, other in itertools.combinations(rows.T, 2):
        present = (one >= 0) & (other >= 0)
        _check_pairs(problem, one[present], other[present])
    return packing.proved_units(units)


def check_cover(problem: Problem, cover: Array, units: Array) -> int:
    """The weight given up by a classifier that keeps every row outside the cover."""
    _require(cover.dtype == bool and cover.shape == units.shape, "its cover has the wrong shape")
    kept = [
        np.flatnonzero(~cover & (units > 0) & (problem.y == k)) for k in range(len(problem.classes))
    ]
    whole, geometry = np.zeros(problem.n_rows, np.int64), problem.geometry
    for sides in geometry.all_sides:
        if pair := find_conflict(geometry, *sides.rows(kept), geometry.window(sides), whole):
            raise _failure(f"{_names(problem, *pair)} conflict, yet its cover keeps both")
    return int(units[cover].sum())


def check_levels(problem: Problem, proof: LevelProof, units: Array) -> None:
    """The optimality conditions of the isotonic regression, which fix `eta` and so every loss."""
    eta, pairs, sent = proof
    _require(
        len(problem.classes) <= 2
        and eta.dtype == sent.dtype == float
        and pairs.dtype == np.int64
        and eta.shape == units.shape
        and sent.ndim == 1
        and pairs.shape == (len(sent), 2)
        and ((pairs >= 0) & (pairs < len(eta))).all()
        and ((eta >= 0) & (eta <= 1)).all()
        and (sent >= 0).all(),
        "its proof of eta is malformed",
    )
    positive, negative = pairs.T
    _require((problem.y[pairs] == [1, 0]).all(), "its attack pairs rows of the wrong classes")
    _check_pairs(problem, positive, negative)
    _require((eta[positive] == eta[negative]).all(), "its attack pairs rows of different eta")
    multipliers = np.repeat(sent * (1 - eta[positive]), 2)
    imbalance = np.bincount(pairs.ravel(), multipliers, len(eta)) - units * np.abs(problem.y - eta)
    _require(
        np.abs(imbalance).sum() <= LEVEL_TOLERANCE * units.sum(),
        "its attack does not move each row's weight in the proportions of eta",
    )
    # Two ranks first differ at some bit. For each bit, look at the pairs that it puts out of order.
    rank, geometry = np.unique(eta, return_inverse=True)[1], problem.geometry
    window = geometry.window(geometry.all_sides[0])
    for bit in range(int(rank.max()).bit_length()):
        agrees = ((rank >> bit) & 1 == problem.y) & (units > 0)
        high, low = (np.flatnonzero(agrees & (problem.y == code)) for code in (1, 0))
        if pair := find_conflict(geometry, high, low, window, rank >> (bit + 1)):
            raise _failure(f"{_names(problem, *pair)} conflict, yet their eta is out of order")


def _check_pairs(problem: Problem, rows: Array, others: Array) -> None:
    geometry, y = problem.geometry, problem.y
    kinds = geometry.movers[y[rows]] * len(problem.classes) + geometry.movers[y[others]]
    for kind in np.unique(kinds):
        a, b = divmod(int(kind), len(problem.classes))
        these, those = rows[kinds == kind], others[kinds == kind]
        meet = all_conflict(geometry, these, those, geometry.window(Sides((a,), (b,))))
        meet &= y[these] != y[those]
        if not meet.all():
            names = _names(problem, these[meet.argmin()], those[meet.argmin()])
            raise _failure(f"it pairs {names}, which do not conflict")


def _names(problem: Problem, *rows: int) -> str:
    return " and ".join(row_name(problem.features.index, int(row)) for row in rows)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _failure(otherwise)


def _failure(reason: str) -> VerificationError:
    return VerificationError(f"The certificate is not valid: {reason}.")
