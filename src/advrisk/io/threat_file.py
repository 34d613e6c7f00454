"""The threat as a TOML file: budgets, directions and locks by column name.

norm = "inf"
eps = 0                 # for the columns not named below
locked = ["zip"]
only = ["fraud"]        # the classes that move

[columns]
amount = 50
age = { eps = 2, direction = "up" }
items = { down = 1, up = 3 }
"""

import math
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from advrisk.io.text import decode
from advrisk.runtime.errors import InputError, unknown_name
from advrisk.runtime.storage import PathLike
from advrisk.threats import OTHER_COLUMNS, Ball, Box, Threat, parse_norm
from advrisk.threats.parsing import parse_amount

_BUDGET_KEYS = ("eps", "direction", "down", "up")
_SHAPE_KEYS = (*_BUDGET_KEYS, "norm", "scale", "locked", "columns")


def read_threat(path: PathLike) -> Threat:
    """The `Ball`, `Box` or dict of them by class that a threat file states."""
    source = Path(path)
    text = decode(source.read_bytes(), source)
    try:
        return _threat(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The threat file {path} is not valid TOML: {error}.") from error
    except InputError as error:
        raise InputError(f"In the threat file {path}: {error}") from error


def _threat(stated: dict[str, Any]) -> Threat:
    _check_keys(stated, (*_SHAPE_KEYS, "only", "class"), "the file")
    only, by_class = stated.pop("only", None), stated.pop("class", None)
    if by_class is None:
        return (
            _shape(stated) if only is None else dict.fromkeys(_names(only, "only"), _shape(stated))
        )
    if only is not None or any(key in stated for key in (*_BUDGET_KEYS, "columns")):
        raise InputError(
            "Beside [class.NAME] tables, only norm, scale and locked may stand at the top. Give "
            "each class that moves its own budgets."
        )
    shapes = {}
    for label, own in _table(by_class, "class").items():
        _check_keys(own, _SHAPE_KEYS, f"[class.{label}]")
        shapes[label] = _shape(stated | own)
    return shapes


def _shape(stated: dict[str, Any]) -> Ball | Box:
    columns = dict(_table(stated.get("columns", {}), "columns"))
    for key in {"norm", "locked", "only"} & columns.keys():
        if isinstance(columns[key], list) or columns[key] == "inf":
            raise InputError(f"{key} stands below [columns]. Move it to the top of the file.")
    locked = _names(stated.get("locked", []), "locked")
    locked += [name for name, budget in columns.items() if budget == "locked"]
    scale = stated.get("scale")
    if isinstance(scale, str) and scale != "minmax" and not scale[:1].isdigit():
        raise InputError(f'scale must be "minmax", a number or a table by column, not {scale!r}.')
    budgets = {name: _budget(b, name) for name, b in columns.items() if b != "locked"}
    if default := {key: stated[key] for key in _BUDGET_KEYS if key in stated}:
        budgets[OTHER_COLUMNS] = _budget(default, "the file")
    if not budgets:
        raise InputError("There is no budget. Give eps, or a [columns] table.")

    down, up = ({name: pair[side] for name, pair in budgets.items()} for side in (0, 1))
    uniform = list(budgets) == [OTHER_COLUMNS]
    if uniform and down == up:
        return Ball(up[OTHER_COLUMNS], stated.get("norm"), scale=scale, locked=locked)
    if parse_norm(stated.get("norm", "inf")) != math.inf:
        raise InputError(
            'Directions and budgets by column need norm = "inf". Under another norm, give one eps '
            "and weigh the columns with a [scale] table."
        )
    if down == up:
        return Ball(up, "inf", scale=scale, locked=locked)
    if uniform:
        return Box(down[OTHER_COLUMNS], up[OTHER_COLUMNS], scale=scale, locked=locked)
    return Box(down, up, scale=scale, locked=locked)


def _budget(stated: Any, name: str) -> tuple[float, float]:
    """How far a column may fall and rise."""
    budget = stated if isinstance(stated, dict) else {"eps": stated}
    _check_keys(budget, _BUDGET_KEYS, name)
    amounts = {}
    for key in budget.keys() - {"direction"}:
        if isinstance(budget[key], bool):
            raise InputError(f"{key} of {name} must be a number, not {str(budget[key]).lower()}.")
        amounts[key] = parse_amount(budget[key], f"{key} of {name}")
    if "eps" not in budget and "direction" not in budget and amounts:
        return amounts.get("down", 0.0), amounts.get("up", 0.0)
    if amounts.keys() != {"eps"}:
        raise InputError(f"Give {name} either eps with an optional direction, or down and up.")
    direction = budget.get("direction", "both")
    if direction not in ("up", "down", "both"):
        raise unknown_name("direction", direction, ("up", "down", "both"))
    return amounts["eps"] * (direction != "up"), amounts["eps"] * (direction != "down")


def _check_keys(table: Any, known: Iterable[str], name: str) -> None:
    for key in sorted(_table(table, name).keys() - set(known))[:1]:
        raise unknown_name("key", key, known)


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a table, not {value!r}.")
    return value


def _names(value: Any, key: str) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str | int | float) for name in names):
        raise InputError(f"{key} must be a list of names, not {value!r}.")
    return [str(name).lower() if isinstance(name, bool) else str(name) for name in names]
