"""Losses from the ways people give them, and to and from JSON."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from advrisk.losses import catalogue
from advrisk.losses.base import Loss
from advrisk.losses.capped import Capped
from advrisk.losses.custom import Custom
from advrisk.losses.piecewise import PiecewiseLinear
from advrisk.losses.sharpened import Sharpened
from advrisk.runtime.errors import InputError, unknown_name

NAMED_LOSSES: dict[str, Any] = {
    kind.name: kind
    for kind in (
        catalogue.Logistic,
        catalogue.Hinge,
        catalogue.SquaredHinge,
        catalogue.ModifiedHuber,
        catalogue.Exponential,
        catalogue.Savage,
        catalogue.Sigmoid,
        catalogue.SymmetricRamp,
        catalogue.RhoMargin,
        catalogue.ShiftedSigmoid,
        catalogue.ShiftedRamp,
        catalogue.CappedHinge,
    )
}
_SPELLINGS = {name.replace("-", ""): kind for name, kind in NAMED_LOSSES.items()} | {
    "crossentropy": catalogue.Logistic,
    "logloss": catalogue.Logistic,
}


def as_loss(loss: Any) -> Loss:
    """A `Loss` that meets Assumption 1, from a loss, a function on margins or a name.

    A parameter follows a colon, and `capped-` before a name caps that loss.

    >>> as_loss("shifted-sigmoid:0.5"), as_loss("capped-logistic:1")
    (ShiftedSigmoid(tau=0.5), Capped(loss=Logistic(), cap=1.0))
    """
    made = unchecked_loss(loss)
    if made.violation:
        raise InputError(
            f"{made} cannot serve as a loss: {made.violation}. A loss of the margin must be "
            "continuous, non-increasing and non-negative."
        )
    return made


def unchecked_loss(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str):
        return _from_text(loss)
    if isinstance(loss, type) and loss in NAMED_LOSSES.values():
        return loss()  # type: ignore[no-any-return]
    if callable(loss):
        return Custom(loss)
    raise InputError(
        f"loss must be a name such as 'rho-margin', a Loss or a function of margins, not {loss!r}."
    )


def _from_text(text: str) -> Loss:
    name, colon, parameter = text.partition(":")
    key = re.sub(r"[-_\s]", "", name).casefold()
    if key == "ramp":
        raise InputError(
            "'ramp' names losses with opposite verdicts. Choose 'rho-margin' or 'shifted-ramp', "
            "which are adversarially consistent, or 'symmetric-ramp', which is not."
        )
    parameters: list[Any] = [parameter] if colon else []
    if key not in _SPELLINGS:
        if key.removeprefix("capped") not in _SPELLINGS:
            raise unknown_name("loss", name, NAMED_LOSSES)
        return Capped(_from_text(key.removeprefix("capped")), *parameters)
    kind = _SPELLINGS[key]
    if parameters and not dataclasses.fields(kind):
        raise InputError(f"The {kind.name} loss takes no parameter, but got {parameter!r}.")
    made: Loss = kind(*parameters)
    return made


def loss_to_json(loss: Loss) -> dict[str, Any]:
    """The loss as plain JSON values. Of a user's function, only the name is kept."""
    if isinstance(loss, Custom):
        return {"name": loss.name, "function": str(loss)}
    if isinstance(loss, PiecewiseLinear):
        knots = [[str(margin), str(value)] for margin, value in loss.knots]
        return {"name": loss.name, "knots": knots, "left_slope": str(loss.left_slope)}
    values = {field.name: getattr(loss, field.name) for field in dataclasses.fields(loss)}  # type: ignore[arg-type]
    if "loss" in values:
        values["loss"] = loss_to_json(values["loss"])
    return {"name": loss.name, **values}


def loss_from_json(stored: Mapping[str, Any]) -> Loss:
    """The inverse of `loss_to_json`, for every loss but a user's function."""
    kinds = NAMED_LOSSES | {kind.name: kind for kind in (Capped, Sharpened, PiecewiseLinear)}
    try:
        fields = dict(stored)
        name = fields.pop("name")
        if name == Custom.name:
            raise InputError(f"The loss {fields['function']!r} was a function; code is not stored.")
        if "loss" in fields:
            fields["loss"] = loss_from_json(fields["loss"])
        return as_loss(kinds[name](**fields))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{stored!r} does not describe a loss.") from None
