"""The one place that validates data, codes labels and resolves a threat against them."""

from advrisk.problem.features import Features, read_features, snapshot
from advrisk.problem.geometry import Geometry, Sides, Window
from advrisk.problem.labels import read_labels
from advrisk.problem.problem import Problem, make_problem

__all__ = [
    "Features",
    "Geometry",
    "Problem",
    "Sides",
    "Window",
    "make_problem",
    "read_features",
    "read_labels",
    "snapshot",
]
