"""The lowest robust error that any classifier can reach on your data, with proofs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from advrisk.auditing import Audit as Audit
    from advrisk.auditing import audit as audit
    from advrisk.certificate import Certificate as Certificate
    from advrisk.estimators import RobustBoostingClassifier as RobustBoostingClassifier
    from advrisk.estimators import RobustLinearClassifier as RobustLinearClassifier
    from advrisk.estimators import RobustScorer as RobustScorer
    from advrisk.estimators import RobustTreeClassifier as RobustTreeClassifier
    from advrisk.estimators import load_model as load_model
    from advrisk.losses import check_loss as check_loss
    from advrisk.optimal import OptimalRisk as OptimalRisk
    from advrisk.optimal import RiskCurve as RiskCurve
    from advrisk.optimal import optimal_risk as optimal_risk
    from advrisk.optimal import risk_curve as risk_curve
    from advrisk.optimal.population import density_optimum as density_optimum
    from advrisk.optimal.population import gaussian_optimum as gaussian_optimum
    from advrisk.runtime.errors import InputError as InputError
    from advrisk.runtime.errors import LimitError as LimitError
    from advrisk.runtime.errors import UnitsWarning as UnitsWarning
    from advrisk.runtime.errors import VerificationError as VerificationError
    from advrisk.threats import Ball as Ball
    from advrisk.threats import Box as Box

__version__ = "0.1.0"

# Names load on first use, so that the command starts without NumPy, numba or scikit-learn.
_HOMES = {
    "density_optimum": "optimal.population",
    "gaussian_optimum": "optimal.population",
    "UnitsWarning": "runtime.errors",
    "VerificationError": "runtime.errors",
    "LimitError": "runtime.errors",
    "Certificate": "certificate",
    "RiskCurve": "optimal",
    "risk_curve": "optimal",
    "OptimalRisk": "optimal",
    "optimal_risk": "optimal",
    "check_loss": "losses",
    "Audit": "auditing",
    "audit": "auditing",
    "Ball": "threats",
    "Box": "threats",
    "InputError": "runtime.errors",
    "RobustBoostingClassifier": "estimators",
    "RobustLinearClassifier": "estimators",
    "RobustScorer": "estimators",
    "RobustTreeClassifier": "estimators",
    "load_model": "estimators",
}
_SUBPACKAGES = ("definitions", "io", "losses", "plots", "torch")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"advrisk.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'advrisk' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"advrisk.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBPACKAGES])
