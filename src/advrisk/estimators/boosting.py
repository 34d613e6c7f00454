"""Boosted trees, trained on a certified bound on their worst-case loss."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from advrisk.estimators.base import checked_number
from advrisk.estimators.descent.table import LossTable, logistic_table
from advrisk.estimators.growing.greedy import grow, worst_margins
from advrisk.estimators.growing.grid import Grid, Tree
from advrisk.estimators.sampling import make_folds, noise, reweighted, row_weight, validate
from advrisk.estimators.trees_base import MAX_DEPTH, TreeClassifier, Version, versions
from advrisk.losses import as_loss
from advrisk.models.margins import is_right
from advrisk.models.trees import TreeEnsemble
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.progress import progress

ROUNDS, DEPTHS = 320, (2, 4, 8, MAX_DEPTH)
"""Validation tries these depths in order, for as long as deeper trees do better."""

DISTANCE, LONG_STEP = 20.0, 0.25
"""By default the rounds' rates add up to `DISTANCE`, and none is above `LONG_STEP`."""

WARM_UP = 0.3
"""The share of the rounds that use the logistic loss in place of one that is not convex."""

SMOOTHED_ROWS = 4000
ROW_SHARE, COLUMN_SHARE = 0.7, 0.4
"""What each tree sees of the rows, and each node of the columns. Of many columns it sees less."""

RIDGE = 4.0
"""Rows of weight that shrink each leaf towards 0."""

PATIENCE = 12
"""A loss is done with once this many trees in a row fail to lower it."""


class Plan(NamedTuple):
    depth: int
    rounds: int
    rate: float

    def hurried(self) -> "Plan":
        """As far in fewer, longer steps, which is enough to tell depths apart."""
        rate = max(self.rate, LONG_STEP)
        return Plan(self.depth, math.ceil(self.rounds * self.rate / rate), rate)


class RobustBoostingClassifier(TreeClassifier):
    """Gradient boosting on `loss(sum over trees of each tree's worst margin)`.

    That sum never exceeds the ensemble's worst margin, so the training loss is a certified bound
    on the worst-case loss. A tree is kept only if it lowers the bound. A loss that is not convex
    has no slope at the rows that it gives up, so the first rounds use the logistic.

    Args:
        eps, threat: An l-inf budget, or any ball or boxes that `optimal_risk` takes under l-inf,
            in the units of the X that this classifier receives.
        loss: A name, a `Loss` or a function of margins. The default is adversarially consistent.
        n_estimators, max_depth: The rounds, by default 320, and the depth of each tree, by default
            validated. Unless both are given, a small sample may be smoothed with copied rows.
        learning_rate: The largest leaf value, in units of the margin that halves the loss. By
            default 20 over the rounds, and at most 0.25.
        class_weight: `"balanced"`, or a dict by label.
        random_state: Seeds the folds, and the rows and columns that each tree sees.

    Attributes:
        n_estimators_, max_depth_, smoothed_: The settings that were used.

    >>> X, y = [[0], [1], [5], [6]], ["ham", "ham", "spam", "spam"]
    >>> RobustBoostingClassifier(eps=1).fit(X, y).robust_score(X, y)
    1.0
    """

    chosen = ("n_estimators_", "max_depth_", "smoothed_")

    def __init__(
        self,
        eps: Any = None,
        *,
        threat: Any = None,
        loss: Any = "shifted-sigmoid",
        n_estimators: int | None = None,
        max_depth: int | None = None,
        learning_rate: float | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.eps, self.threat, self.loss = eps, threat, loss
        self.n_estimators, self.max_depth = n_estimators, max_depth
        self.learning_rate = learning_rate
        self.class_weight, self.random_state = class_weight, random_state

    def rules(self) -> str:
        """The score as a sum: a base, and for each tree the value of the one rule that holds."""
        trees = self._leaf_rules()
        lines = [f"{self.classes_[1]} if the sum is above 0, else {self.classes_[0]}"]
        lines.append(f"base: {self.model_.base[0]:+.6g}")
        for number, leaves in enumerate(trees, 1):
            lines += [f"tree {number}", *(f"  {rule}: {value:+.6g}" for rule, value in leaves)]
        return "\n".join(lines)

    def _plans(self) -> list[Plan]:
        depths, rounds = list(DEPTHS), ROUNDS
        if self.max_depth is not None:
            depths = [checked_number("max_depth", self.max_depth, 1, MAX_DEPTH)]
        if self.n_estimators is not None:
            rounds = checked_number("n_estimators", self.n_estimators, 1, 100_000)
        rate = min(LONG_STEP, DISTANCE / rounds)
        if self.learning_rate is not None:
            rate = checked_number("learning_rate", self.learning_rate, 1e-6, 10.0)
        return [Plan(depth, rounds, rate) for depth in depths]

    def _learn(self, sample: Problem, rng: np.random.RandomState) -> TreeEnsemble:
        table, plans = LossTable.of(as_loss(self.loss)), self._plans()
        grid, unit = Grid(sample, int(np.clip(sample.n_rows // 40, 63, 255))), row_weight(sample)
        seed = rng.randint(2**31)

        def fit(
            version: Version, plan: Plan, weights: Array, advance: Any = lambda _: None
        ) -> TreeEnsemble:
            base, trees = boost(version, weights, table, plan, unit, seed, advance)
            trees = [tree._replace(value=table.width * tree.value) for tree in trees]
            return grid.ensemble(trees, table.width * base)

        def lost_weight(model: TreeEnsemble, weights: Array) -> float:
            # On new rows the certified bound is loose for deep trees, so ask the verifier.
            rows = reweighted(sample, weights)
            return float(rows.weights @ ~is_right(model.margin_bounds(rows).lower, rows.y))

        def held_out_error(version: Version, plan: Plan) -> float:
            quick = plan.hurried()
            (error,) = validate(lambda weights: [fit(version, quick, weights)], lost_weight, folds)
            return float(error)

        if None not in (self.max_depth, self.n_estimators):
            version, plan = Version(grid.locate(sample), 1), plans[0]
        else:
            folds = make_folds(sample)
            version, *plain = versions(sample, grid, SMOOTHED_ROWS, rng)
            errors: list[float] = []
            for plan in plans:
                errors.append(held_out_error(version, plan))
                # Depth 4 must clearly lose to end the search, since interactions may need more.
                slack = noise(errors[0], sample) / 2 if len(errors) <= 2 else 0
                if len(errors) > 1 and errors[-1] >= min(errors[:-1]) + slack:
                    break
            plan, error = plans[int(np.argmin(errors))], min(errors)
            other = held_out_error(plain[0], plan) if plain else math.inf
            if other <= error - noise(error, sample) / 2:
                version, error = plain[0], other
            self.validation_error_ = error
        self.max_depth_, self.n_estimators_ = plan.depth, plan.rounds
        self.smoothed_ = version.copies > 1
        with progress("Boosting", plan.rounds) as advance:
            return fit(version, plan, sample.weights, advance)


def boost(
    version: Version,
    weights: Array,
    table: LossTable,
    plan: Plan,
    unit: float,
    seed: int,
    advance: Callable[[float], None],
) -> tuple[float, list[Tree]]:
    """A base score and trees, each of which lowers the certified loss, in the table's units."""
    boxes, weights, rng = version.boxes, version.spread(weights), np.random.default_rng(seed)
    columns = np.flatnonzero(boxes.n_cuts)
    n_tried = math.ceil(min(len(columns) * COLUMN_SHARE, max(8, 2 * math.sqrt(len(columns)))))
    negative, positive = np.bincount(boxes.y, weights, 2) + unit / 2
    base = math.log(positive / negative)
    margins, trees = (2.0 * boxes.y - 1) * base, []
    warm_up = 0 if table.convex else math.ceil(WARM_UP * plan.rounds)
    for loss, rounds in (logistic_table(), warm_up), (table, plan.rounds - warm_up):
        (current, pull), failures = loss.mean_and_pull(margins, weights), 0
        for _ in range(rounds):
            drawn = pull * (rng.random(len(pull), np.float32) < ROW_SHARE)
            tree = grow(boxes, drawn, rng.permutation(columns), n_tried, plan.depth, RIDGE * unit)
            tree.value[:] *= plan.rate
            moved = margins + worst_margins(boxes, tree)
            lower, next_pull = loss.mean_and_pull(moved, weights)
            advance(1)
            if lower < current:
                margins, current, pull, failures = moved, lower, next_pull, 0
                if len(tree.value) == 1:
                    base += tree.value[0]
                else:
                    trees.append(tree)
            elif (failures := failures + 1) == PATIENCE:
                break
    return base, trees
