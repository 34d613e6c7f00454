"""The floor as a function of eps."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from advrisk.losses import Loss, as_loss
from advrisk.optimal import radii
from advrisk.optimal.duplicates import Merged, merge_duplicates
from advrisk.optimal.resources import Resources, make_resources
from advrisk.optimal.result import OptimalRisk
from advrisk.optimal.sweep import Sweep
from advrisk.problem import Problem, make_problem, snapshot
from advrisk.runtime.arrays import Array
from advrisk.runtime.display import Displayable
from advrisk.runtime.errors import InputError, LimitError
from advrisk.runtime.progress import progress
from advrisk.runtime.threads import thread_imap
from advrisk.threats import threat_to_json
from advrisk.threats.parsing import parse_amount

DEFAULT_RADII = 20
MAX_RADII = 10_000
_SECONDS_A_RADIUS = 3.0


@dataclass(frozen=True, eq=False, repr=False)
class RiskCurve(Displayable):
    """The floor at each radius, in the order given.

    Attributes:
        problem: The sample at eps 1.
        risk: The floor; with many classes, a proved lower bound on it.
        upper: An error that some classifier attains; for two classes, `risk`.
        surrogate: The least surrogate risk of `loss`, if one was given.
    """

    problem: Problem
    eps: Array
    risk: Array
    upper: Array
    loss: Loss | None
    surrogate: Array | None
    _merged: Merged
    _resources: Resources

    @property
    def lower(self) -> Array:
        return self.risk

    @property
    def exact(self) -> Array:
        return np.asarray(self.risk == self.upper)

    @property
    def constant_risk(self) -> float:
        return self.problem.constant_risk

    @cached_property
    def first_conflict(self) -> float:
        """The least eps at which the floor is above 0; infinite if it never is."""
        return radii.first_conflict(self.problem, self._merged, self._resources)

    def largest_eps(self, error: float) -> float:
        """The floor is at most `error` at every eps below this, and above it from here on.

        Infinite if the floor never passes `error`; 0 if it does without any attack.
        """
        if not 0 <= error <= 1:
            raise InputError(f"error must be a share from 0 to 1, such as 0.05, not {error}.")
        total = int(self.problem.units.sum())
        allowed = math.floor(Fraction(error) * total * (1 + Fraction(1, 2**50)))
        if allowed == 0 or error >= self.constant_risk:
            return math.inf if error >= self.constant_risk else self.first_conflict
        start = self.eps[self.upper <= error].max(initial=self.first_conflict)
        return radii.first_reaching(self.problem, self._merged, self._resources, allowed + 1, start)

    def to_dict(self) -> dict[str, Any]:
        """The curve as JSON-ready values."""
        arrays = {name: getattr(self, name) for name in ("eps", "risk", "lower", "upper", "exact")}
        return {name: values.tolist() for name, values in arrays.items()} | {
            "loss": self.loss and str(self.loss),
            "surrogate": None if self.surrogate is None else self.surrogate.tolist(),
            "constant_risk": self.constant_risk,
            "first_conflict": self.first_conflict if self.first_conflict < math.inf else None,
            "n_rows": self.problem.n_rows,
            "threat": threat_to_json(self.problem.threat),
        }

    def __repr__(self) -> str:
        lines = [f"{'eps':>10}  {'floor':>7}" + (f"  {self.loss}" if self.loss else "")]
        for at, (eps, lower, upper) in enumerate(zip(self.eps, self.risk, self.upper, strict=True)):
            line = f"{eps:10.4g}  {lower:7.2%}" + (f" to {upper:.2%}" if upper > lower else "")
            lines.append(line + ("" if self.surrogate is None else f"  {self.surrogate[at]:.6f}"))
        title = (
            f"Floor on {self.problem.n_rows:,} rows (constant classifier: {self.constant_risk:.2%})"
        )
        return "\n".join([title, *lines])


def risk_curve(
    X: Any,
    y: Any,
    eps: Any = None,
    norm: Any = None,
    *,
    threat: Any = None,
    loss: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    memory_limit: Any = None,
    time_limit: float | None = None,
    client: Any = None,
    device: Any = None,
) -> RiskCurve:
    """The floor at many radii, with the pair search shared among them.

    Args:
        eps: The radii. By default, 20 from the first conflict to where the floor stops rising.
        threat: In place of `norm`, any threat. Each eps then multiplies its budgets.
        loss: Also find the least surrogate risk of this loss (two classes).
        time_limit: With many classes, seconds for each radius; 3 by default.

    The other arguments are those of `optimal_risk`.

    >>> risk_curve([0, 1, 5, 8], [0, 1, 0, 1], eps=[2, 0.5, 0], norm=2).risk
    array([0.5 , 0.25, 0.  ])
    """
    weights = {"sample_weight": sample_weight, "class_weight": class_weight}
    X = snapshot(X, make_resources(memory_limit).spare_for_rows)
    problem = make_problem(X, y, eps=None if threat else 1, norm=norm, threat=threat, **weights)
    resources = {"memory_limit": memory_limit, "client": client, "device": device}
    return solve_curve(problem, eps, loss, time_limit=time_limit, **resources)


def solve_curve(
    problem: Problem, eps: Any = None, loss: Any = None, time_limit: Any = None, **limits: Any
) -> RiskCurve:
    """`risk_curve` for a problem that is already checked; each eps multiplies its threat."""
    resources = make_resources(
        time_limit=_SECONDS_A_RADIUS if time_limit is None else time_limit, **limits
    )
    loss = None if loss is None else as_loss(loss)
    if loss is not None and len(problem.classes) > 2:
        raise InputError(f"A surrogate optimum needs two classes; y has {len(problem.classes)}.")
    merged = merge_duplicates(problem)
    asked = _default_radii(problem, merged, resources) if eps is None else _read_radii(eps)
    factors, position = np.unique(asked, return_inverse=True)
    table = np.full((len(factors), 3), problem.constant_risk)
    sweep = Sweep(problem, merged, resources, factors[-1])

    def figures(factor: float) -> tuple[float, float, float]:
        best = OptimalRisk(problem, sweep.solve(factor), resources)
        return best.lower, best.upper, best.surrogate_risk(loss) if loss else 0

    each = thread_imap if sweep.can_solve_side_by_side else map
    with progress("Tracing the curve", len(factors)) as advance:
        for at, found in enumerate(each(figures, factors.tolist())):
            table[at] = found
            if loss is None and found[0] == problem.constant_risk:
                break
            advance(1)
    # The floor never falls, so a bound at one radius also holds at its neighbours.
    lower = np.maximum.accumulate(table[:, 0])[position]
    upper = np.minimum.accumulate(table[::-1, 1])[::-1][position]
    surrogate = table[position, 2] if loss else None
    return RiskCurve(problem, asked, lower, upper, loss, surrogate, merged, resources)


def _read_radii(eps: Any) -> Array:
    values = list(eps) if isinstance(eps, list | tuple) or np.ndim(eps) else [eps]
    if not values:
        raise InputError("eps is empty. Give at least one radius, or leave it out.")
    if len(values) > MAX_RADII:
        raise LimitError(f"eps has {len(values):,} radii; the limit is {MAX_RADII:,}.")
    return np.array([parse_amount(value) for value in values])


def _default_radii(problem: Problem, merged: Merged, resources: Resources) -> Array:
    first = radii.first_conflict(problem, merged, resources)
    if first == math.inf:
        return np.zeros(1)
    last = radii.last_rise(problem, merged, resources, first)
    return np.unique(np.linspace(first, last, DEFAULT_RADII))
