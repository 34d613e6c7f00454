"""Why a model falls short of the floor: the three terms of Propositions 4 and 5."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from advrisk.losses import Loss, check_loss
from advrisk.models import MarginBounds
from advrisk.models.margins import margins_of
from advrisk.runtime.arrays import Array

if TYPE_CHECKING:
    from advrisk.auditing.result import Audit

DEFAULT_WIDTH = 0.1
"""What counts as near 0 for a loss without a gap, which has no width of its own."""


@dataclass(frozen=True)
class Split:
    """The excess of a robust risk over its optimum, as three terms that are never negative.

    With P* the optimal attack and S the worst case over each reachable set,

        excess = E*[C(eta*, f) - C*(eta*)] + (E1[S phi(f)] - E1*[phi(f)])
                 + (E0[S phi(-f)] - E0*[phi(-f)]).

    Attributes:
        loss: "0-1", or the surrogate's name.
        calibration: What the model loses on the optimal attack's own points.
        positive_slack, negative_slack: What more an attack aimed at this model takes from the
            rows of each class. Unless `exact`, these and `total` are lower bounds.
        risk: The model's robust risk under the loss, as (low, high).
        optimum: The least that any model's can be on these rows.
        excess_bound: For a surrogate whose risk is certified, the most that Theorem 4 and its
            extensions allow the 0-1 excess to be; otherwise None.
        near_zero: For a surrogate, the share of P* with a score within `width` of 0. If the loss
            is consistent, `width` is the c of Lemma 3 and the share vanishes with the excess.
    """

    loss: str
    calibration: float
    positive_slack: float
    negative_slack: float
    exact: bool
    risk: tuple[float, float]
    optimum: float
    excess_bound: float | None = None
    near_zero: float | None = None
    width: float | None = None

    @property
    def total(self) -> float:
        return self.calibration + self.positive_slack + self.negative_slack

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain JSON values."""
        return {**dataclasses.asdict(self), "risk": list(self.risk), "total": self.total}

    def __str__(self) -> str:
        show = "{:.2%}".format if self.loss == "0-1" else "{:.4g}".format
        least = "" if self.exact else "at least "
        lines = [
            f"Excess under the {self.loss} loss: {least}{show(self.total)}",
            f"  on the optimal attack's points   {show(self.calibration)}",
            f"  slack in the positive class      {least}{show(self.positive_slack)}",
            f"  slack in the negative class      {least}{show(self.negative_slack)}",
        ]
        if self.excess_bound is not None:
            lines.append(f"  so the 0-1 excess is at most     {self.excess_bound:.2%}")
        if self.near_zero is not None:
            lines.append(f"  {f'scores within {self.width:.3g} of 0':33}{self.near_zero:.2%}")
        return "\n".join(lines)


def error_split(report: "Audit", attack: Any, wrong: Array) -> Split:
    """The terms under the 0-1 loss, given which of the attack's points the model gets wrong."""
    lost = report.status == "broken"
    lost[attack.source[wrong]] = True
    terms = _terms(attack, wrong, lost, report.floor)
    return Split("0-1", *terms, report.exact, (report.lower, report.upper), report.floor)


def surrogate_split(
    report: "Audit", attack: Any, scores: Array, bounds: MarginBounds, loss: Loss
) -> Split:
    """The terms under a surrogate, given the scores at the attack's points."""
    problem, best = report.problem, report.best
    margins, worst = margins_of(scores, attack.y), np.fmin(bounds.upper, report.margins.upper)
    np.fmin.at(worst, attack.source, margins)
    optimum, proved = best.surrogate_risk(loss), np.minimum(bounds.lower, worst)
    with np.errstate(over="ignore"):
        terms = _terms(attack, loss(margins), loss(worst), optimum)
        certified = np.isfinite(proved[problem.weights > 0]).all()
        low = _weighted(problem.weights, loss(worst))
        high = _weighted(problem.weights, loss(np.nan_to_num(proved))) if certified else np.inf
    exact = bool(certified and (worst - proved <= report.subject.tolerance).all())
    bound = best.excess_bound(loss, max(0.0, high - optimum)) if np.isfinite(high) else None
    width = check_loss(loss).c or DEFAULT_WIDTH
    near_zero = report.near_zero(width)
    return Split(str(loss), *terms, exact, (low, high), optimum, bound, near_zero, width)


def _terms(
    attack: Any, at_points: Array, worst: Array, optimum: float
) -> tuple[float, float, float]:
    # A row's points carry its whole weight, so each slack is a sum of non-negative differences.
    with np.errstate(invalid="ignore"):
        more = np.where(
            worst[attack.source] == at_points, 0, worst[attack.source] - 1.0 * at_points
        )
    negative, positive = (_weighted(attack.weights * (attack.y == code), more) for code in (0, 1))
    calibration = _weighted(attack.weights, at_points) - optimum
    return (0.0 if abs(calibration) < 1e-12 else calibration), positive, negative


def _weighted(weights: Array, values: Array) -> float:
    """A weighted sum in which 0 times infinity is 0."""
    return float(weights[weights > 0] @ values[weights > 0])
