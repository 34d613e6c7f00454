"""Threats as users state them: balls and boxes, for all rows or by class."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from advrisk.runtime.errors import InputError
from advrisk.threats.parsing import Budget, parse_budget, parse_norm

OTHER_COLUMNS = "*"
"""In a budget by name, the key that stands for every column not named."""

Scale: TypeAlias = Budget | Literal["minmax"] | None


@dataclass(frozen=True, init=False)
class Ball:
    """A row may move by any `delta` with `norm(delta / scale) <= eps`.

    Args:
        eps: A number or a fraction such as `"8/255"`. Under l-inf also one per column, as an
            array or a dict by name, in which `"*"` stands for the other columns and 0 locks one.
        norm: `1`, `2`, `"inf"` or any p >= 1.
        scale: The unit of each column; `"minmax"` takes its range in the data. By default eps
            is in the units of the data.
        locked: Columns that cannot change. Text columns are always locked.

    >>> Ball("8/255", "Linf")
    Ball(eps=0.03137254901960784, norm=inf, scale=None, locked=())
    """

    eps: Budget
    norm: float
    scale: Scale
    locked: tuple[str, ...]

    def __init__(self, eps: Any, norm: Any, *, scale: Any = None, locked: Iterable[Any] = ()):
        _assign(self, scale, locked, eps=parse_budget(eps), norm=parse_norm(norm))
        if self.norm != math.inf and not isinstance(self.eps, float):
            raise InputError(
                f"One eps per column needs norm='inf'. Under l{self.norm:g}, give one eps and "
                "weigh the columns with Ball(eps, norm, scale=...)."
            )

    def __str__(self) -> str:
        return f"l{self.norm:g} ball, eps {_describe(self.eps)}".replace("linf", "l-inf", 1) + (
            _qualifiers(self)
        )


@dataclass(frozen=True, init=False)
class Box:
    """Each column may fall by `down` and rise by `up`, both non-negative.

    Each is a number, an array or a dict by name. `scale` and `locked` are as for `Ball`.

    >>> print(Box(down=0, up={"amount": 50, "*": 0}))
    box, down 0, up amount: 50, *: 0
    """

    down: Budget
    up: Budget
    scale: Scale
    locked: tuple[str, ...]

    def __init__(self, down: Any, up: Any, *, scale: Any = None, locked: Iterable[Any] = ()):
        _assign(self, scale, locked, down=parse_budget(down, "down"), up=parse_budget(up, "up"))

    def __str__(self) -> str:
        return f"box, down {_describe(self.down)}, up {_describe(self.up)}{_qualifiers(self)}"


Threat: TypeAlias = Ball | Box | Mapping[Any, Ball | Box]
"""One shape for every row, or a shape by class label; classes that are left out do not move."""


def as_threat(eps: Any = None, norm: Any = None, threat: Any = None) -> Threat:
    """The threat meant by the `eps=`, `norm=` and `threat=` arguments of a public function."""
    if threat is None:
        if eps is None:
            raise InputError("Give eps and norm, or threat=Ball(...) or threat=Box(...).")
        return Ball(eps, norm)
    if eps is not None or norm is not None:
        raise InputError("Give either threat, or eps and norm, not both.")
    if isinstance(threat, Ball | Box):
        return threat
    if isinstance(threat, Mapping) and all(isinstance(s, Ball | Box) for s in threat.values()):
        return dict(threat)
    raise InputError(
        f"threat must be a Ball, a Box or a dict of them by class label, not {threat!r}."
    )


def describe_threat(threat: Threat) -> str:
    """The threat in a few words."""
    if isinstance(threat, Ball | Box):
        return str(threat)
    return "; ".join(f"class {label}: {shape}" for label, shape in threat.items()) or "no movement"


def threat_to_json(threat: Threat) -> dict[str, Any]:
    """The threat as plain JSON values."""
    if isinstance(threat, Ball | Box):
        fields = dataclasses.asdict(threat)
        if fields.get("norm") == math.inf:
            fields["norm"] = "inf"
        return {"shape": type(threat).__name__.lower(), **fields}
    return {
        "by_class": [
            [label.item() if hasattr(label, "item") else label, threat_to_json(shape)]
            for label, shape in threat.items()
        ]
    }


def threat_from_json(stored: Mapping[str, Any]) -> Threat:
    """The inverse of `threat_to_json`."""
    if "by_class" in stored:
        return {label: _shape_from_json(shape) for label, shape in stored["by_class"]}
    return _shape_from_json(stored)


def _shape_from_json(stored: Mapping[str, Any]) -> Ball | Box:
    fields = dict(stored)
    return Ball(**fields) if fields.pop("shape") == "ball" else Box(**fields)


def _assign(shape: Ball | Box, scale: Any, locked: Iterable[Any], **fields: object) -> None:
    named_scale = scale is None or (isinstance(scale, str) and scale == "minmax")
    fields["scale"] = scale if named_scale else parse_budget(scale, "scale")
    fields["locked"] = (locked,) if isinstance(locked, str) else tuple(map(str, locked))
    for name, value in fields.items():
        object.__setattr__(shape, name, value)


def _describe(budget: Budget) -> str:
    if isinstance(budget, float):
        return f"{budget:g}"
    if len(budget) > 6:
        amounts = list(budget.values() if isinstance(budget, dict) else budget)
        return f"{min(amounts):g} to {max(amounts):g} by column"
    if isinstance(budget, dict):
        return ", ".join(f"{column}: {amount:g}" for column, amount in budget.items())
    return ", ".join(f"{amount:g}" for amount in budget)


def _qualifiers(shape: Ball | Box) -> str:
    units = "" if shape.scale is None else " in scaled units"
    if shape.scale == "minmax":
        units = " of each column's range"
    return units + (f", locked: {', '.join(shape.locked)}" if shape.locked else "")
