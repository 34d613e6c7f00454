"""The one place that validates data, codes labels and resolves a threat against them."""

from advrisk.problem.features import Features, read_features
from advrisk.problem.geometry import Geometry, Window
from advrisk.problem.labels import read_labels
from advrisk.problem.problem import Problem, make_problem

__all__ = [
    "Features",
    "Geometry",
    "Problem",
    "Window",
    "make_problem",
    "read_features",
    "read_labels",
]
