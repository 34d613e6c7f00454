"""Pictures of results. Each function takes an optional `ax` and returns the matplotlib axes.

`result.plot()` picks the most telling one, and `result.plot(kind)` another:

    OptimalRisk   "plane" (two columns), "pairs" (images), "projection", "classes"
    RiskCurve     "curve"; `audits=` adds models
    LossCheck     "both", "loss", "conditional"
    Audit         "errors", "margins", "split"
"""

from collections.abc import Callable
from typing import Any

from advrisk.plots.audits import plot_errors, plot_margins, plot_split
from advrisk.plots.curves import plot_curve
from advrisk.plots.images import image_shape, plot_pairs
from advrisk.plots.losses import plot_conditional_risk, plot_loss, plot_loss_check
from advrisk.plots.rows import plot_classes, plot_plane, plot_projection
from advrisk.runtime.errors import InputError, unknown_name

__all__ = [
    "plot",
    "plot_classes",
    "plot_conditional_risk",
    "plot_curve",
    "plot_errors",
    "plot_loss",
    "plot_loss_check",
    "plot_margins",
    "plot_pairs",
    "plot_plane",
    "plot_projection",
    "plot_split",
]

# By class name, so that drawing a loss does not load the solver. The first kind is the default.
_KINDS: dict[str, dict[str, Callable[..., Any]]] = {
    "OptimalRisk": {
        "projection": plot_projection,
        "plane": plot_plane,
        "pairs": plot_pairs,
        "classes": plot_classes,
    },
    "RiskCurve": {"curve": plot_curve},
    "LossCheck": {"both": plot_loss_check, "loss": plot_loss, "conditional": plot_conditional_risk},
    "Audit": {"errors": plot_errors, "margins": plot_margins, "split": plot_split},
}


def plot(result: Any, kind: str | None = None, **options: Any) -> Any:
    """Draw a result. `options` go to the function for that `kind`."""
    kinds = _KINDS.get(type(result).__name__)
    if kinds is None:
        raise InputError(f"There is no plot for a {type(result).__name__}.")
    if kind is None:
        kind = floor_kind(result, options.get("shape")) if "plane" in kinds else next(iter(kinds))
    if kind not in kinds:
        raise unknown_name("plot", kind, kinds)
    return kinds[kind](result, **options)


def floor_kind(best: Any, shape: Any = None) -> str:
    """The picture that suits the data of a floor."""
    features = best.problem.features
    if (shape or image_shape(features)) and (best.partner >= 0).any():
        return "pairs"
    return {0: "classes", 1: "projection", 2: "plane"}.get(len(features.names), "projection")
