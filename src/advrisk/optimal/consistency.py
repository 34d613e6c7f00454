"""Whether a loss is adversarially consistent on one sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.certificate import LevelProof
from advrisk.losses import Loss, check_loss
from advrisk.optimal.classifiers import BadClassifier
from advrisk.optimal.resources import Resources
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Consistency:
    """A loss is consistent on a sample exactly when no row's eta has `C*(eta) = phi(0)`.

    This describes the sample, not the population that it came from.

    Attributes:
        verdict: "consistent", "inconsistent", or "undecided" for a callable whose values cannot
            show which.
        ambiguous: By row, whether a score of 0 is optimal there (or, if undecided, may be).
    """

    problem: Problem
    resources: Resources
    levels: LevelProof
    loss: Loss
    verdict: str
    ambiguous: Array

    @property
    def mass(self) -> float:
        """The weight of the ambiguous rows."""
        return self.problem.share(self.ambiguous)

    @property
    def rows(self) -> Array:
        """The ambiguous rows, under the user's index."""
        return np.asarray(self.problem.features.row_labels[self.ambiguous])

    @property
    def excess(self) -> float:
        """How far above the floor the bad sequence's robust error stays."""
        eta = self.levels.eta[self.ambiguous]
        lost = np.maximum(eta, 1 - eta) if _can_move(self.problem) else np.abs(2 * eta - 1)
        return float(self.problem.weights[self.ambiguous] @ lost)

    def mass_near_half(self, width: Any) -> Any:
        """The weight of the rows with `abs(eta - 1/2) <= width`, for a number or an array."""
        distance = np.abs(self.levels.eta - 0.5)
        order = np.argsort(distance)
        totals = np.concatenate([[0], np.cumsum(self.problem.weights[order])])
        return totals[np.searchsorted(distance[order], width, side="right")]

    def bad_sequence(self, n: float) -> BadClassifier:
        """The n-th classifier of a sequence that minimises the surrogate risk but not the error."""
        if self.verdict != "inconsistent":
            raise InputError(f"There is no bad sequence to give: the verdict is {self.verdict}.")
        if not 0 < n < np.inf:
            raise InputError(f"n must be positive and finite, not {n}.")
        context = self.problem, self.resources, self.levels, self.loss
        # The step must not outgrow the scores of the other rows.
        others = np.abs(self.loss.minimiser(np.unique(self.levels.eta[~self.ambiguous])))
        return BadClassifier(*context, self.ambiguous, others[others > 0].min(initial=1 / n))

    def to_dict(self) -> dict[str, Any]:
        return {
            "loss": str(self.loss),
            "verdict": self.verdict,
            "mass": self.mass,
            "n_ambiguous": int(self.ambiguous.sum()),
            "excess": self.excess,
        }

    def __repr__(self) -> str:
        if self.verdict == "consistent":
            return f"{self.loss} is consistent on these rows: minimising it reaches the floor."
        rows = f"{self.ambiguous.sum():,} rows ({self.mass:.2%} of the weight)"
        if self.verdict == "undecided":
            return f"{self.loss} is undecided on these rows: a score of 0 may be optimal on {rows}."
        return (
            f"{self.loss} is inconsistent on these rows: a score of 0 is optimal on {rows}, so a "
            f"minimising sequence can stay {100 * self.excess:.2f} points above the floor."
        )


def consistency(
    problem: Problem, resources: Resources, levels: LevelProof, loss: Loss
) -> Consistency:
    values, level = np.unique(levels.eta, return_inverse=True)
    suspect = np.asarray(loss.is_ambiguous(values))
    if not _can_move(problem):  # at 1/2 either label is optimal, unless an attacker picks both
        suspect = suspect & (values != 0.5)
    proved = loss.exact
    if suspect.any() and not proved:
        general = check_loss(loss).verdict
        suspect = suspect & (general != "consistent")
        proved = general == "inconsistent" and bool((values[suspect] == 0.5).any())
    ambiguous = suspect[level] & (problem.units > 0)
    verdict = "consistent" if not ambiguous.any() else "inconsistent" if proved else "undecided"
    return Consistency(problem, resources, levels, loss, verdict, ambiguous)


def _can_move(problem: Problem) -> bool:
    return bool(problem.reach.down.any() or problem.reach.up.any())
