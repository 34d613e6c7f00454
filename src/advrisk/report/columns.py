"""How each column was read and how far it may move, in words."""

import numpy as np

from advrisk.problem import Problem
from advrisk.runtime.errors import listing
from advrisk.threats import Ball, Box


def describe_units(problem: Problem) -> str:
    """In what units the budgets apply."""
    threat = problem.threat
    shapes = [threat] if isinstance(threat, Ball | Box) else list(threat.values())
    scale = shapes[0].scale if shapes else None
    if any(shape.scale != scale for shape in shapes) or isinstance(scale, dict | tuple):
        units = "in the unit that the threat gives each column"
    elif scale is None:
        units = "in the data's own units; nothing is rescaled"
    else:
        units = "a share of each column's range" if scale == "minmax" else f"in units of {scale:g}"
    shared = f" The columns share one l{problem.reach.p:g} budget."
    return f"eps is {units}.{'' if problem.reach.is_box else shared}"


def describe_columns(problem: Problem, most: int) -> list[tuple[str, str, str]]:
    """(name, how it was read, how far it may move), text columns last; about `most` rows."""
    features = problem.features

    def numbers(name: str, columns: slice) -> tuple[str, str, str]:
        kind = "numbers" if features.precision[columns].any() else "whole numbers"
        low, high = features.low[columns].min(), features.high[columns].max()
        return name, f"{kind}, {low:g} to {high:g}", _movement(problem, columns)

    names = features.names
    if features.columns is None and len(names) > most:
        return [numbers(f"all {len(names):,}", slice(None))]
    shown = len(names) if len(names) <= 2 * most else most
    rows = [numbers(name, slice(at, at + 1)) for at, name in enumerate(names[:shown])]
    if shown < len(names):
        rows.append(numbers(f"({len(names) - shown:,} more)", slice(shown, None)))
    for name, column in features.text.items():
        levels = listing((level[:20] for level in column.levels.tolist()), most=3)
        rows.append((name, f"text: {levels}", "locked"))
    return rows


def _short(amount: float) -> str:
    """Four digits, without an exponent for everyday sizes."""
    return f"{float(f'{amount:.4g}'):.9g}"


def _movement(problem: Problem, columns: slice) -> str:
    down, up = problem.stated_reach.down[:, columns], problem.stated_reach.up[:, columns]

    def of_class(code: int) -> str:
        fall, rise = down[code].max(), up[code].max()
        if not fall and not rise:
            return "locked"
        even = np.ptp(down[code]) == np.ptp(up[code]) == 0 and problem.stated_reach.is_box
        if fall and rise:
            size = f"±{_short(rise)}" if fall == rise else f"-{_short(fall)} to +{_short(rise)}"
        else:
            size = f"+{_short(rise)}" if rise else f"-{_short(fall)}"
        return size if even else f"at most {size}"

    if (down == down[0]).all() and (up == up[0]).all():
        return of_class(0)
    moving = np.flatnonzero((down + up).any(axis=1))
    return "; ".join(f"{of_class(code)} in class {problem.classes[code]}" for code in moving[:4])
