"""Linear models and tree ensembles in a neutral form, with their worst margins."""

from advrisk.models.linear import LinearModel
from advrisk.models.margins import Bounded, MarginBounds
from advrisk.models.trees import TreeEnsemble

__all__ = ["Bounded", "LinearModel", "MarginBounds", "TreeEnsemble"]
