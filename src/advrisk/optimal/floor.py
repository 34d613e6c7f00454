"""`optimal_risk`: Theorem 1 on a sample."""

from typing import Any

from advrisk.optimal.duplicates import merge_duplicates
from advrisk.optimal.resources import make_resources
from advrisk.optimal.result import OptimalRisk
from advrisk.optimal.solving import solve_at
from advrisk.problem import Problem, make_problem, snapshot


def optimal_risk(
    X: Any,
    y: Any,
    eps: Any = None,
    norm: Any = None,
    *,
    threat: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    bounds: Any = None,
    memory_limit: Any = None,
    time_limit: float | None = None,
    client: Any = None,
    device: Any = None,
) -> OptimalRisk:
    """The lowest robust error that any classifier can reach on these rows.

    `min over f of sum_i w_i [f is wrong somewhere in the reachable set of row i]`. Two rows of
    different classes conflict when their reachable sets meet, and the floor is the least weight
    of rows that covers all conflicts.

    Args:
        X: Shape (rows, ...): an array, memory map, pandas or polars frame, tensor or sparse matrix.
            Text columns are locked: rows conflict only where these agree.
        y: One label of any kind for each row, or one-hot rows.
        eps: The budget, in the units of X: a number or `"8/255"`; under l-inf also one per column.
        norm: `1`, `2`, `"inf"` or any p >= 1.
        threat: In place of eps and norm, a `Ball`, a `Box`, or a dict of them by class label.
        sample_weight: A non-negative weight for each row.
        class_weight: `"balanced"`, or a dict of weights by class label.
        bounds: `(low, high)`, to check X against. Bounds that hold X never change the floor.
        memory_limit: Working memory beyond X, in bytes or as `"4GiB"`. The default is 4 GiB.
        time_limit: With many classes, seconds to spend closing the bounds. The default is 30.
        client: A `distributed.Client` to spread the pair search over.
        device: A PyTorch device, such as `"cuda"`, for the pair search.

    >>> best = optimal_risk([0, 1, 2, 4, 5, 6], list("ppnpnn"), eps=1, norm=2)
    >>> best.errors, best.eta.round(2)
    (2, array([0.67, 0.67, 0.67, 0.33, 0.33, 0.33]))
    """
    weights = {"sample_weight": sample_weight, "class_weight": class_weight}
    X = snapshot(X, make_resources(memory_limit).spare_for_rows)
    problem = make_problem(X, y, eps=eps, norm=norm, threat=threat, bounds=bounds, **weights)
    return solve(
        problem, memory_limit=memory_limit, time_limit=time_limit, client=client, device=device
    )


def solve(problem: Problem, **limits: Any) -> OptimalRisk:
    """`optimal_risk` for a problem that is already checked."""
    resources = make_resources(**limits)
    return OptimalRisk(problem, solve_at(problem, merge_duplicates(problem), resources), resources)
