"""What the best of all classifiers achieves: the floor, surrogate optima and curves."""

from advrisk.optimal.attack import Attack
from advrisk.optimal.classifiers import OptimalClassifier
from advrisk.optimal.curve import RiskCurve, risk_curve, solve_curve
from advrisk.optimal.floor import optimal_risk, solve
from advrisk.optimal.result import OptimalRisk

__all__ = [
    "Attack",
    "OptimalClassifier",
    "OptimalRisk",
    "RiskCurve",
    "optimal_risk",
    "risk_curve",
    "solve",
    "solve_curve",
]
