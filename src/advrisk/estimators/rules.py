"""A tree's leaves as conditions that a person can read."""

import math

from advrisk.estimators.encoding import Levels
from advrisk.models.trees import TreeEnsemble


def leaf_rules(
    trees: TreeEnsemble, root: int, names: list[str], levels: Levels
) -> list[tuple[str, float]]:
    """For each leaf from left to right, `("if ...", value)`. Thresholds are printed exactly."""
    indicators = [(name, level) for name, known in levels.items() for level in known]

    def condition(column: int, low: float, high: float) -> str:
        if column >= len(names):
            name, level = indicators[column - len(names)]
            return f"{name} {'is not' if high < 1 else 'is'} {level!r}"
        if high == math.inf:
            return f"{names[column]} > {low}"
        return ("" if low == -math.inf else f"{low} < ") + f"{names[column]} <= {high}"

    def below(node: int, ranges: dict[int, tuple[float, float]]) -> list[tuple[str, float]]:
        column, cut = int(trees.feature[node]), float(trees.threshold[node])
        if column < 0:
            parts = " and ".join(condition(column, *ends) for column, ends in ranges.items())
            return [(f"if {parts}" if parts else "always", float(trees.value[node, 0]))]
        low, high = ranges.get(column, (-math.inf, math.inf))
        return [
            *below(trees.left[node], ranges | {column: (low, min(high, cut))}),
            *below(trees.right[node], ranges | {column: (max(low, cut), high)}),
        ]

    return below(root, {})
