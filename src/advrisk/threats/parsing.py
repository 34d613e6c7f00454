"""Norms and budgets, from the ways people write them."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from advrisk.runtime.errors import InputError

Budget: TypeAlias = float | tuple[float, ...] | dict[str, float]
"""One number for every column, one per column in order, or one per column by name."""


def parse_norm(norm: object) -> float:
    """The p of an l-p norm, from `2`, `"l2"`, `np.inf`, `"Linf"` and the like."""
    if norm is None:
        raise InputError("Choose a norm: 'inf', 2, 1 or any p >= 1. There is no default.")
    try:
        p = float(str(norm).strip().casefold().removeprefix("l").lstrip("_-").replace("∞", "inf"))
    except ValueError:
        p = math.nan
    if not p >= 1:
        raise InputError(f"The norm must be 'inf', 2, 1 or any p >= 1, not {norm!r}.")
    return p


def parse_budget(budget: Any, name: str = "eps") -> Budget:
    """A budget from a number, a fraction such as `"8/255"`, an array or a mapping by name."""
    if isinstance(budget, Mapping) or hasattr(budget, "iloc"):
        return {
            str(column): parse_amount(amount, f"{name} of column {column!r}")
            for column, amount in budget.items()
        }
    if isinstance(budget, list | tuple) and np.ndim(np.array(budget, dtype=object)) == 1:
        amounts = budget
    elif np.ndim(budget) == 0:
        return parse_amount(budget, name)
    else:
        amounts = list(np.asarray(budget).ravel())
    return tuple(
        parse_amount(amount, f"{name} of column {at}") for at, amount in enumerate(amounts)
    )


def parse_amount(amount: Any, name: str = "eps") -> float:
    """One finite, non-negative number."""
    try:
        if isinstance(amount, str):
            top, slash, bottom = amount.partition("/")
            value = float(top) / float(bottom) if slash else float(top)
        else:
            value = float(amount)
    except (TypeError, ValueError, ZeroDivisionError, OverflowError):
        raise InputError(
            f"{name} must be a number such as 0.03 or a fraction such as '8/255', not {amount!r}."
        ) from None
    if not 0 <= value < math.inf:
        raise InputError(f"{name} must be finite and not negative, but is {value}.")
    if str(getattr(amount, "dtype", "")).endswith("float32") and value % 1:
        # It may have been rounded down from what the user meant, which would break ties.
        return float(np.nextafter(np.float32(value), np.float32(np.inf)))
    return value
