"""The cases of the training benchmark: a table, an l-inf radius, and its folds."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    group: str
    table: str
    eps: float

    def __str__(self):
        return f"{self.table} {self.eps:g}"


# Each case was chosen before any model was fitted to it. No default was tuned on a "held out" or
# "large" table.
RADII = {
    "hard": {
        "breast_cancer": [0.1],
        "digits_3v8": [0.2, 0.3],
        "pima": [0.05],
        "breast_w": [0.2, 0.3],
        "spam": [0.05, 0.1],
        "credit": [0.05],
        "banknote": [0.1],
        "wine": [0.05],
        "diabetes": [0.05],
        "diamonds": [0.02],
    },
    "small": {
        "breast_cancer": [0.02],
        "banknote": [0.03],
        "spam": [0.005],
        "churn": [0.01],
        "wine": [0.005, 0.01],
        "diamonds": [0.005],
        "mnist_3v7": [0.1],
    },
    "held out": {
        "concrete": [0.01, 0.05],
        "orange_juice": [0.1],
        "cells": [0.005, 0.05],
        "ames": [0.01, 0.05],
        "hpc": [0.002],
        "computers": [0.01, 0.1],
        "hotel_rates": [0.005, 0.05],
        "fashion_2v4": [0.02],
    },
    "large": {
        "check_times": [0.005],
        "deliveries": [0.005],
        "flights": [0.005],
        "movies": [0.005],
        "weather": [0.005],
        "fashion_0v6": [0.02],
        "fashion_7v9": [0.02],
    },
}
CASES = [
    Case(group, table, eps)
    for group, tables in RADII.items()
    for table, radii in tables.items()
    for eps in radii
]


def folds(X, y):
    """(train, test) rows of five stratified folds; past 250,000 values, the first two."""
    order = np.random.default_rng(0).permutation(len(y))
    fold = np.empty(len(y), int)
    fold[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % 5
    scored = range(2 if X.size > 250_000 else 5)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in scored]
