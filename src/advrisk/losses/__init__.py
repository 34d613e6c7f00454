"""Margin losses for NumPy and PyTorch, and the test of their adversarial consistency."""

from advrisk.losses.base import Loss
from advrisk.losses.capped import Capped
from advrisk.losses.catalogue import (
    CappedHinge,
    Exponential,
    Hinge,
    Logistic,
    ModifiedHuber,
    RhoMargin,
    Savage,
    ShiftedRamp,
    ShiftedSigmoid,
    Sigmoid,
    SquaredHinge,
    SymmetricRamp,
)
from advrisk.losses.check import LossCheck, check_loss
from advrisk.losses.counterexample import Counterexample
from advrisk.losses.custom import Custom
from advrisk.losses.naming import NAMED_LOSSES, as_loss, loss_from_json, loss_to_json
from advrisk.losses.piecewise import PiecewiseLinear
from advrisk.losses.sharpened import Sharpened

__all__ = [
    "NAMED_LOSSES",
    "Capped",
    "CappedHinge",
    "Counterexample",
    "Custom",
    "Exponential",
    "Hinge",
    "Logistic",
    "Loss",
    "LossCheck",
    "ModifiedHuber",
    "PiecewiseLinear",
    "RhoMargin",
    "Savage",
    "Sharpened",
    "ShiftedRamp",
    "ShiftedSigmoid",
    "Sigmoid",
    "SquaredHinge",
    "SymmetricRamp",
    "as_loss",
    "check_loss",
    "loss_from_json",
    "loss_to_json",
]
