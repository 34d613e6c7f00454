"""Theorem 3: a loss is adversarially consistent iff `C*(1/2) < phi(0)`."""

import textwrap
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from advrisk.losses import constants
from advrisk.losses.base import Loss
from advrisk.losses.capped import Capped
from advrisk.losses.counterexample import Counterexample
from advrisk.losses.custom import Custom
from advrisk.losses.naming import unchecked_loss
from advrisk.losses.sampling import TOLERANCE
from advrisk.losses.sharpened import Sharpened
from advrisk.runtime.display import Displayable
from advrisk.runtime.errors import InputError

_STEPS = (1, 10, 100, 1000)


@dataclass(frozen=True, repr=False)
class LossCheck(Displayable):
    """Whether a loss is safe for adversarial training, with the evidence.

    Attributes:
        verdict: "consistent" and "inconsistent" are proved, given Assumption 1. "undecided" is a
            black box in which no gap was found. "invalid" is outside Assumption 1.
        reason: The argument for the verdict, in words.
        gap: `(low, high)` around `phi(0) - C*(1/2)`; equal if the loss has a formula or knots.
        assumption: Assumption 1 "holds", is "violated", or on a black box is "not refuted".
        witness: A margin t with `phi(t) + phi(-t) < 2 phi(0)`, which proves the gap.
        calibrated: Whether the loss is consistent with no attacker (Propositions 1 and 3); None
            if that is not proved either way.
        ambiguous: The interval of eta in which a score of 0 is optimal, if any.
        a: Lemma 1: no minimiser of any conditional risk is nearer to 0. It may be infinite.
        c, delta: Lemma 3: scores within c of 0 have an excess conditional risk of at least delta.
        excess_constant: `1 / (2 gap)`. The excess robust error is at most this times the excess
            adversarial surrogate risk, on every distribution.
        counterexample: Proposition 2's example, for a valid loss with no proved gap.
    """

    loss: Loss
    verdict: Literal["consistent", "inconsistent", "undecided", "invalid"]
    reason: str
    gap: tuple[float, float]
    assumption: Literal["holds", "not refuted", "violated"]
    witness: float | None = None
    calibrated: bool | None = None
    ambiguous: tuple[float, float] | None = None
    a: float | None = None
    c: float | None = None
    delta: float | None = None
    excess_constant: float | None = None
    counterexample: Counterexample | None = None
    notes: tuple[str, ...] = ()

    @property
    def relative_gap(self) -> tuple[float, float]:
        """The gap as a share of the loss's fall from 0 on: at most 1/2, and free of units."""
        if self.verdict == "invalid":
            return self.gap
        fall = (self.loss.at_zero - self.loss.limit) or 1.0
        return self.gap[0] / fall, min(self.gap[1] / fall, 0.5)

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= {"loss": str(self.loss), "relative_gap": self.relative_gap}
        if example := self.counterexample:
            values["counterexample"] = {
                "eps": example.eps,
                "n": list(_STEPS),
                "surrogate_risk": example.surrogate_risk(_STEPS).tolist(),
                "optimal_surrogate_risk": example.optimal_surrogate_risk,
                "error": example.error(_STEPS).tolist(),
                "optimal_error": example.optimal_error,
            }
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def __repr__(self) -> str:
        lines = [f"{self.loss}: {self.verdict}", *textwrap.wrap(self.reason, 88)]
        if self.verdict != "invalid":
            lines += [f"  {name:<18}{text}" for name, text in self._facts().items()]
        for note in self.notes:
            lines += textwrap.wrap(note, 88)
        return "\n".join(lines)

    def _facts(self) -> dict[str, str]:
        facts = {
            "Assumption 1": self.assumption,
            "gap": f"{_interval(self.gap)} (relative: {_interval(self.relative_gap)})",
            "with no attacker": {True: "consistent", False: "inconsistent", None: "not proved"}[
                self.calibrated
            ],
        }
        if self.ambiguous:
            facts["0 is optimal at"] = f"eta = {_interval(self.ambiguous)}"
        if self.excess_constant is not None:
            delta = "too small to compute" if self.delta is None else f"{self.delta:.6g}"
            facts["Lemmas 1 and 3"] = f"a = {self.a:.6g}, c = {self.c:.6g}, delta = {delta}"
            facts["excess error"] = f"at most {self.excess_constant:.6g} x excess surrogate risk"
        if example := self.counterexample:
            risks = ", ".join(f"{risk:.4g}" for risk in example.surrogate_risk(_STEPS))
            facts["counterexample"] = (
                f"surrogate risk {risks} ... (optimum {example.optimal_surrogate_risk:.4g}) "
                "at robust error 1 (optimum 0.5)"
            )
        return facts


def check_loss(loss: Any, *, tolerance: float = TOLERANCE) -> LossCheck:
    """Decide whether minimising the adversarial risk of `loss` minimises the robust error.

    For eps > 0 that holds on every distribution iff `inf_t (phi(t) + phi(-t)) / 2 < phi(0)`.
    Named and piecewise-linear losses are decided exactly. Samples of a function can prove a gap,
    but never that there is none.

    Args:
        loss: A `Loss`, a name such as `"shifted-sigmoid:0.2"`, or a function on arrays of margins.
        tolerance: For a function, the width to which to narrow the gap, as a share of `phi(0)`.
            The search also ends after two million samples.

    >>> check = check_loss("rho-margin")
    >>> check.verdict, check.gap, check.excess_constant
    ('consistent', (0.5, 0.5), 1.0)
    """
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance must lie between 0 and 1, not {tolerance!r}.")
    phi = unchecked_loss(loss)
    if isinstance(phi, Custom) and tolerance != TOLERANCE:
        phi = replace(phi, tolerance=tolerance)
    if phi.violation:
        reason = (
            f"Theorem 3 does not cover this loss: {phi.violation}. Assumption 1 asks for a "
            "continuous, non-increasing, non-negative function of the margin."
        )
        return LossCheck(phi, "invalid", reason, (0.0, float("inf")), "violated")

    gap = phi.gap, _greatest_gap(phi)
    check = LossCheck(phi, "undecided", "", gap, "holds" if phi.exact else "not refuted")
    if phi.limit > 1e-12 * phi.at_zero:
        note = (
            f"The loss tends to {phi.limit:.6g} and not to 0. Subtracting that constant meets "
            "Assumption 1 and changes no minimiser, so the verdict stands."
        )
        check = replace(check, notes=(note,))
    return _with_gap(check) if gap[0] > 0 else _without_gap(check)


def _greatest_gap(loss: Loss) -> float:
    if isinstance(loss, Capped | Sharpened):
        return max(loss.gap, _greatest_gap(loss.loss))
    return loss.gap_bounds.high if isinstance(loss, Custom) else loss.gap


def _with_gap(check: LossCheck) -> LossCheck:
    loss = check.loss
    a = constants.least_minimiser(loss)
    c, delta = constants.margin_constants(loss, a)
    sampled = loss.gap_bounds.witness if isinstance(loss, Custom) else None
    witness = sampled or constants.finite_witness(loss, a)
    notes = check.notes
    if check.relative_gap[1] < 1e-3:
        notes += ("The gap is so small that the guarantee is of little use in practice.",)
    return replace(
        check,
        verdict="consistent",
        reason=f"At the margin t = {witness:.6g}, (phi(t) + phi(-t)) / 2 is {loss.gap:.6g} below "
        "phi(0). By Theorem 3, driving the adversarial surrogate risk to its infimum does the same "
        "to the robust error, on every distribution.",
        witness=witness,
        calibrated=True,
        a=a,
        c=c,
        delta=delta,
        excess_constant=1 / (2 * loss.gap),
        notes=notes,
    )


def _without_gap(check: LossCheck) -> LossCheck:
    loss = check.loss
    ambiguous = constants.ambiguous_range(loss)
    calibrated = ambiguous == (0.5, 0.5) if loss.exact else None
    check = replace(
        check, ambiguous=ambiguous, calibrated=calibrated, counterexample=Counterexample(loss)
    )
    if check.gap[1] > 0:
        return replace(
            check,
            reason=f"No gap was found, and any gap is at most {check.gap[1]:.3g}, so do not rely "
            "on this loss to be consistent. Samples cannot prove that a gap is 0; for a proof, "
            "give the loss by name or by its knots, or declare it convex.",
        )
    cause = "The loss is convex, so" if loss.convex else "For this loss,"
    notes = check.notes
    if loss.at_zero > loss.limit:
        cap = 2 * loss.at_zero - loss.limit
        notes += (f"Capping it below {cap:.6g} makes it consistent; see advrisk.losses.Capped.",)
    return replace(
        check,
        verdict="inconsistent",
        reason=f"{cause} (phi(t) + phi(-t)) / 2 is never below phi(0). By Proposition 2, on some "
        "distribution its adversarial risk can be minimised while the robust error is not. That "
        "distribution need not be yours.",
        notes=notes,
    )


def _interval(ends: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:.7g}" for end in ends))
