"""A loss, its best conditional risk C*, and the gap that decides its consistency."""

from typing import Any

import numpy as np

from advrisk.losses import Loss, as_loss
from advrisk.plots import style
from advrisk.plots.style import BLUE, GREEN, GREY, ORANGE


def plot_loss_check(check: Any, ax: Any = None) -> Any:
    """`plot_loss` beside `plot_conditional_risk`. `ax` is a pair of axes."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(1, 2, figsize=(9.6, style.SIZE[1]), layout="constrained")[1]
    plot_loss(check, ax[0])
    if getattr(check, "verdict", None) == "invalid":  # C* means nothing for it
        ax[1].set_axis_off()
    else:
        plot_conditional_risk(check, ax[1])
    return ax


def plot_loss(loss: Any, ax: Any = None) -> Any:
    """phi, and its mean over both labels. It is consistent if that mean dips below phi(0)."""
    loss = _loss(loss)
    witness = abs(float(loss.minimiser(0.5))) if loss.violation is None and loss.gap > 0 else 0.0
    span = 2.5 * witness if 0 < witness < 0.2 or 2 < witness < np.inf else 3.0
    t = np.linspace(-span, span, 601)
    values = loss(t)
    ax = style.axes(ax, "margin t", "loss")
    ax.plot(t, values, color=BLUE, linewidth=2, label="φ(t)")
    ax.plot(
        t, (values + values[::-1]) / 2, color=ORANGE, linewidth=2, label="(φ(t) + φ(\u2212t)) / 2"
    )
    ax.axhline(loss.at_zero, color=GREY, linestyle=":", linewidth=1, label="φ(0)")
    if loss.violation is None:
        ax.set_ylim(0, 1.08 * min(values.max(), 3 * loss.at_zero) or 1)
    if witness:
        _mark_gap(ax, min(witness, 0.7 * span), loss, " in the limit" * (witness == np.inf))
    style.legend(ax)
    return ax


def plot_conditional_risk(loss: Any, ax: Any = None) -> Any:
    """C*(eta), the least expected loss where the positive class has probability eta."""
    loss, eta = _loss(loss), np.linspace(0, 1, 201)
    ax = style.axes(ax, "η = P(positive class)", "least expected loss")
    ax.plot(eta, loss.min_conditional_risk(eta), color=BLUE, linewidth=2, label="C*(η)")
    ax.axhline(loss.at_zero, color=GREY, linestyle=":", linewidth=1, label="φ(0)")
    ax.set(xlim=(0, 1), ylim=(0, 1.15 * loss.at_zero or 1))
    if loss.gap > 0:
        _mark_gap(ax, 0.5, loss)
    else:
        ax.annotate(
            "no gap" if loss.exact else "no gap found",
            (0.5, loss.at_zero),
            (0, 5),
            textcoords="offset points",
            ha="center",
            fontsize=9,
        )
    style.legend(ax)
    return ax


def _loss(given: Any) -> Loss:
    loss = given.loss if hasattr(given, "verdict") else given
    return loss if isinstance(loss, Loss) else as_loss(loss)


def _mark_gap(ax: Any, at: float, loss: Loss, where: str = "") -> None:
    ax.plot([at, at], [loss.at_zero - loss.gap, loss.at_zero], color=GREEN, linewidth=2, marker="_")
    ax.annotate(
        f"gap {loss.gap:.3g}{where}",
        (at, loss.at_zero),
        (0, 5),
        textcoords="offset points",
        ha="center",
        fontsize=9,
        color=GREEN,
    )
