"""One decision tree, trained on its exact robust error."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from advrisk.estimators.base import checked_number
from advrisk.estimators.growing.greedy import grow, worst_margins
from advrisk.estimators.growing.grid import Grid, Tree
from advrisk.estimators.growing.refining import refine
from advrisk.estimators.sampling import make_folds, noise, row_weight, validate
from advrisk.estimators.trees_base import MAX_DEPTH, TreeClassifier, Version, versions
from advrisk.models.trees import TreeEnsemble
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array

SPLIT_COSTS = (0.4, 0.8, 1.5, 2.5, 4.5, 8.5, 16.5)
SMOOTHED_ROWS = 15_000


class RobustTreeClassifier(TreeClassifier):
    """A tree that minimises `robust error + split_cost * splits`, by local search.

    Its leaves hold -1 or +1, so its robust error is its worst-case rho-margin loss, which is
    adversarially consistent. It is grown greedily; then each node in turn is given its best test,
    or is removed.

    Args:
        eps, threat: An l-inf budget, or any ball or boxes that `optimal_risk` takes under l-inf,
            in the units of the X that this classifier receives.
        max_depth: The most tests on a path.
        split_cost: How many rows a split must save. None validates it, and on a small sample also
            whether to train on smoothed copies of the rows.
        class_weight: `"balanced"`, or a dict by label.
        random_state: Seeds the folds and the copies.

    Attributes:
        split_cost_, smoothed_: The settings that were used.

    >>> tree = RobustTreeClassifier(eps=1).fit([[0], [1], [5], [6]], ["ham", "ham", "spam", "spam"])
    >>> print(tree.rules())
    if x[0] <= 3.0: ham
    if x[0] > 3.0: spam
    """

    chosen = ("split_cost_", "smoothed_")

    def __init__(
        self,
        eps: Any = None,
        *,
        threat: Any = None,
        max_depth: int = 14,
        split_cost: float | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.eps, self.threat = eps, threat
        self.max_depth, self.split_cost = max_depth, split_cost
        self.class_weight, self.random_state = class_weight, random_state

    def rules(self) -> str:
        """One line for each leaf: its conditions and its class."""
        (leaves,) = self._leaf_rules()
        return "\n".join(f"{rule}: {self.classes_[int(value > 0)]}" for rule, value in leaves)

    def _learn(self, sample: Problem, rng: np.random.RandomState) -> TreeEnsemble:
        depth = checked_number("max_depth", self.max_depth, 1, MAX_DEPTH)
        grid, unit = Grid(sample, 255), row_weight(sample)

        def path(version: Version, weights: Array, costs: Sequence[float]) -> Iterator[Tree]:
            """A tree for each cost, each refined from the one before."""
            boxes, weights = version.boxes, version.spread(weights)
            columns = np.flatnonzero(boxes.n_cuts)
            tree = grow(boxes, weights, columns, len(columns), depth, unit)
            for cost in costs:
                tree = refine(boxes, weights, tree, cost * unit, depth)
                yield tree

        if self.split_cost is None:
            choices = versions(sample, grid, SMOOTHED_ROWS, rng)
            errors = validate(
                lambda weights: [t for each in choices for t in path(each, weights, SPLIT_COSTS)],
                lambda tree, weights: weights @ (worst_margins(choices[-1].boxes, tree) < 0),
                make_folds(sample),
            ).reshape(len(choices), -1)
            which, last = _choose(errors, noise(errors.min(), sample))
            version, costs = choices[which], SPLIT_COSTS[: last + 1]
            self.validation_error_ = float(errors[which, last])
        else:
            version = Version(grid.locate(sample), 1)
            costs = (checked_number("split_cost", self.split_cost, 0.0, 1e9),)
        self.split_cost_, self.smoothed_ = costs[-1], version.copies > 1
        *_, tree = path(version, sample.weights, costs)
        return grid.ensemble([tree])


def _choose(errors: Array, noise: float) -> tuple[int, int]:
    """The version and cost with the least held-out error, averaged with its neighbours' errors."""
    padded = np.pad(errors, ((0, 0), (1, 1)), "edge")
    steadier = (padded[:, :-2] + 2 * errors + padded[:, 2:]) / 4
    # Smoothing stays unless it clearly hurts, or the plain rows make no error either.
    steadier[1:] += noise / 2 - 1e-12
    which, from_end = np.unravel_index(steadier[:, ::-1].argmin(), errors.shape)
    return int(which), errors.shape[1] - 1 - int(from_end)
