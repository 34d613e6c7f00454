"""The paper's definitions, as functions of a weighted sample with two classes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from advrisk.auditing import audit
from advrisk.losses import as_loss
from advrisk.optimal import risk_curve
from advrisk.problem import Problem, make_problem, read_features
from advrisk.problem.containers import per_row
from advrisk.problem.locks import group_codes
from advrisk.runtime.errors import InputError


def standard_risk(
    f: Callable[[Any], Any], X: Any, y: Any, loss: Any = None, *, sample_weight: Any = None
) -> float:
    """`R(f)` of equation (1), in which a score of 0 predicts the smaller label; with a loss, (2).

    >>> standard_risk(lambda x: x, np.array([-1.0, 0.0, 0.0, 2.0]), [0, 0, 1, 1])
    0.25
    """
    problem = _sample(X, y, sample_weight)
    scores = per_row(f(X), "f(X)", problem.n_rows, None).astype(float)
    if scores.ndim != 1 or np.isnan(scores).any():
        raise InputError("f must give one score for each row, and none may be NaN.")
    if loss is None:
        return problem.share((scores > 0) != problem.y)
    counted = problem.weights > 0
    return float(problem.weights[counted] @ as_loss(loss)((scores * problem.signs)[counted]))


def adversarial_risk(
    model: Any, X: Any, y: Any, loss: Any = None, **options: Any
) -> tuple[float, float]:
    """Bounds on `R^eps(f)` of equation (6) or, with a loss, on (7). `options` are for `audit`.

    The bounds meet for linear models, tree ensembles and the optimal classifiers. For a plain
    function the supremum can only be searched, so only the lower bound says anything.
    """
    report = audit(model, X, y, **options)
    return (report.lower, report.upper) if loss is None else report.surrogate_risk(loss)


def dual_risk(X: Any, y: Any, loss: Any = None, *, sample_weight: Any = None) -> float:
    """The dual objective (8) or, with a loss, (10): `E[C*(eta)]`, pooling identical points.

    >>> dual_risk([0, 0, 0, 5], [0, 1, 1, 1])
    0.25
    """
    problem = _sample(X, y, sample_weight)
    point = np.unique(problem.X, axis=0, return_inverse=True)[1].ravel()
    pooled = point if problem.groups is None else group_codes([point, problem.groups])
    assert pooled is not None
    mass, positive = (np.bincount(pooled, problem.weights * part) for part in (1, problem.y))
    mass, eta = mass[mass > 0], positive[mass > 0] / mass[mass > 0]
    least = np.minimum(eta, 1 - eta) if loss is None else as_loss(loss).min_conditional_risk(eta)
    return float(mass @ least)


def wasserstein_infinity(
    P: Any, Q: Any, norm: Any, *, p_weights: Any = None, q_weights: Any = None
) -> float:
    """The least distance within which all of sample P can be moved onto sample Q.

    Each sample's weights are scaled to sum to 1. Up to 1e-12 of the weight may stay unmatched,
    so that weights which differ only by rounding count as equal.

    >>> wasserstein_infinity([0, 1], [0.5, 4], norm=2)
    3.0
    """
    first = read_features(P)
    samples = first, read_features(Q, first.columns)
    if first.text or samples[1].values.shape[1] != first.values.shape[1]:
        raise InputError("P and Q must have the same columns, all of them numeric.")
    sizes = [len(sample.values) for sample in samples]
    weights = [
        np.ones(size) if given is None else per_row(given, name, size, sample.index)
        for given, name, size, sample in zip(
            (p_weights, q_weights), ("p_weights", "q_weights"), sizes, samples, strict=True
        )
    ]
    if not all(side.any() for side in weights):
        raise InputError("Each sample needs some weight.")
    # P can be matched to Q exactly when, as two classes of equal weight, their floor is 1/2.
    X, y = np.concatenate([sample.values for sample in samples]), np.repeat([0, 1], sizes)
    curve = risk_curve(
        X, y, [0], norm, sample_weight=np.concatenate(weights), class_weight="balanced"
    )
    return 2 * curve.largest_eps(0.5 - 0.5e-12)


def _sample(X: Any, y: Any, sample_weight: Any) -> Problem:
    problem = make_problem(X, y, eps=0, norm="inf", sample_weight=sample_weight)
    if len(problem.classes) != 2:
        raise InputError(f"These risks need two classes; y has {len(problem.classes)}.")
    return problem
