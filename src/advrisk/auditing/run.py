"""The audit: bound the worst margins, then let the user's own model judge every point found."""

import math
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np

from advrisk.auditing.evidence import Evidence
from advrisk.auditing.opening import bind, classes_by_code, model_classes, model_name, open_model
from advrisk.auditing.result import Audit
from advrisk.auditing.subject import Subject
from advrisk.auditing.supplied import read_examples
from advrisk.models import MarginBounds
from advrisk.models.imported.base import NoExactFormError
from advrisk.models.margins import is_right, pull_inside
from advrisk.models.trees import TIME_LIMIT
from advrisk.optimal import OptimalRisk, solve
from advrisk.optimal.attack import meeting_points
from advrisk.optimal.resources import DEFAULT_SECONDS, Resources
from advrisk.problem import make_problem, snapshot
from advrisk.problem.containers import is_instance, row_name
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.errors import InputError


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    eps: Any = None,
    norm: Any = None,
    threat: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    bounds: Any = None,
    threshold: float | None = None,
    adversarial: Any = None,
    time_limit: float | None = TIME_LIMIT,
    **options: Any,
) -> Audit:
    """Find a trained model's robust error on these rows, and how much of it any model would have.

    The robust error is the weight of the rows that the threat can move to a wrong prediction.

    Args:
        model: A linear classifier or a tree ensemble (audited exactly), the path of a saved one,
            a PyTorch module, or any classifier or function from rows to scores.
        X, y: The rows, of shape (n, ...), and their labels. X may be a DataLoader of both.
        eps, norm, threat, sample_weight, class_weight: As for `optimal_risk`.
        bounds: `(low, high)` that no column may leave, such as `(0, 1)` for pixels.
        threshold: Predict the larger label above this probability; for a model without
            probabilities, above this score. By default the model's own rule.
        adversarial: Examples made elsewhere, shaped like X. They must lie within the threat.
        time_limit: Seconds for the search of trees or of a black box, or None for no limit.
            Rows left undecided are "unknown", and the bounds stay valid.
        **options: For a black box `queries` and `seed`; for a network, its attack's options.

    >>> from advrisk.models import LinearModel
    >>> report = audit(LinearModel([1.0], -1.0), [[0], [3], [9]], [0, 1, 1], eps=1.25, norm=2)
    >>> report.status.tolist(), report.floor
    (['broken', 'robust', 'robust'], 0.0)
    """
    model = open_model(model)
    if is_instance(X, "torch.utils.data", "DataLoader"):
        if y is not None:
            raise InputError("A DataLoader yields the labels too, so leave out y.")
        X, y = import_module("advrisk.torch").collect(X)
    stated = {"eps": eps, "norm": norm, "threat": threat, "bounds": bounds}
    stated |= {"sample_weight": sample_weight, "class_weight": class_weight}
    classes = model_classes(model)
    problem = make_problem(snapshot(X, Resources().spare_for_rows), y, **stated, classes=classes)
    seconds = _seconds(time_limit)
    settings = _threshold(threshold), seconds, options
    subject = bind(model, problem, *settings)
    first = subject.scores(problem.X[:1].astype(float), np.zeros(1, int))
    count = first.shape[1] if first.ndim > 1 else 2
    if classes is None and count != len(problem.classes):
        classes = classes_by_code(problem.classes, count)
        problem = make_problem(problem.features, y, **stated, classes=classes)
        subject = bind(model, problem, *settings)
    if count > 2 and threshold is not None:
        raise InputError(f"threshold needs two classes, but the model has {count}.")
    examples = None if adversarial is None else read_examples(adversarial, problem)
    try:
        return _judge(model_name(model), subject, examples, seconds)
    except NoExactFormError as error:
        raise InputError(
            f"Cannot audit this {model_name(model)} exactly: {error}. In Python, pass its "
            "predict_proba method instead, for a lower bound by search."
        ) from error


def _judge(name: str, subject: Subject, examples: Array | None, time_limit: float) -> Audit:
    problem, found = subject.problem, subject.margin_bounds(False)
    best = solve(problem, time_limit=min(time_limit, DEFAULT_SECONDS))
    evidence, supplied = Evidence(subject, found), None
    if examples is not None:
        supplied = problem.share(evidence.offer(examples, np.arange(problem.n_rows)))
    # Given the very worst points, the model's own rounding decides on the boundary.
    proved = ~evidence.broken if subject.attains else is_right(found.lower, problem.y)
    if not (proved | evidence.broken).all():
        candidates, sources = _meeting_points(best, ~(proved | evidence.broken))
        for chunk in row_chunks(len(sources), problem.X.shape[1], 1 << 22):
            evidence.offer(candidates[chunk], sources[chunk])
    for row in np.flatnonzero(proved & evidence.broken)[:1].tolist():
        raise InputError(
            f"The model is wrong at a point that {row_name(problem.features.index, row)} can "
            "reach, although the bounds rule that out. Its predictions must be deterministic, and "
            "follow from its scores."
        )
    status = np.where(evidence.broken, "broken", np.where(proved, "robust", "unknown"))
    margins = MarginBounds(np.fmin(found.lower, evidence.upper), evidence.upper, evidence.points)
    return Audit(name, best, status, evidence.predictions, margins, supplied, subject)


def _meeting_points(best: OptimalRisk, wanted: Array) -> tuple[Array, Array]:
    """The optimal attack's points for these rows. With them no search falls below the floor."""
    problem = best.problem
    if len(problem.classes) == 2:
        attack = best.attack()
        chosen = wanted[attack.source]
        points, sources = attack.values[chosen].astype(float), attack.source[chosen]
    else:
        sources = np.flatnonzero(wanted & (best.partner >= 0))
        points = meeting_points(problem, sources, best.partner[sources])
    return pull_inside(problem, sources, points), sources


def _threshold(threshold: Any) -> float | None:
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"threshold must be a finite number, not {threshold!r}.")
    return None if threshold is None else float(threshold)


def _seconds(time_limit: Any) -> float:
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) >= 0):
        raise InputError(f"time_limit must be a number of seconds, or None, not {time_limit!r}.")
    return math.inf if time_limit is None else float(time_limit)
