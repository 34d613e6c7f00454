"""What an importer hands back, and the check that it agrees with the original."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advrisk.models.linear import LinearModel
from advrisk.models.trees import TreeEnsemble
from advrisk.problem.containers import to_array
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError

PROBES = 128


class NoExactFormError(InputError):
    """The model is neither linear nor a sum of trees that we can read; the message says why."""


def as_matrix(table: Any) -> Array:
    """An array, sparse matrix or frame of numbers in float64."""
    try:
        return np.asarray(to_array(table, "X"), float)
    except (TypeError, ValueError) as error:
        raise NoExactFormError(f"its input is not all numbers ({error})") from error


@dataclass(frozen=True, eq=False)
class Imported:
    """A model in neutral form, beside the original.

    Attributes:
        form: Scores above 0 where the original, at the user's threshold, predicts positive.
        predict: The original's class codes, for a table of its inputs.
        scores: The original's scores in the units of `form`, for an encoded table.
        encode: A table of inputs as the matrix that `form` reads.
        missing: A number that the original reads as a missing value.
        notes: What the user should know of the import.
        recodes: Whether `encode` changes even a matrix of numbers.
    """

    form: LinearModel | TreeEnsemble
    predict: Callable[[Any], Array]
    scores: Callable[[Array], Array]
    encode: Callable[[Any], Array] = as_matrix
    missing: float = np.nan
    notes: tuple[str, ...] = ()
    recodes: bool = False

    def check(self, matrix: Array) -> None:
        """Compare the scores on some rows, for trees moved onto thresholds and just past them."""
        rng = np.random.default_rng(0)
        rows = matrix[rng.integers(len(matrix), size=PROBES)]
        if isinstance(self.form, TreeEnsemble) and len(self.form.roots):
            rows = _onto_thresholds(self.form, rows, rng)
        rows = rows[~is_missing(rows, rows, self.missing).any(axis=1)]
        ours, theirs = self.form.scores(rows), self.scores(rows)
        if ours.shape != theirs.shape:
            raise NoExactFormError(f"its scores have the unexpected shape {theirs.shape}")
        if not np.allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max(initial=1e-2)):
            raise NoExactFormError(
                f"its own scores differ from the imported ones by {np.abs(ours - theirs).max():.3g}"
            )


def is_missing(low: Array, high: Array, missing: float) -> Array:
    """Where these intervals hold a value that a library takes for `missing`."""
    width = abs(missing) * 2.0**-23 + 2e-35
    return np.asarray((low <= missing + width) & (high >= missing - width))


def class_codes(labels: Any, classes: Array) -> Array:
    """The positions of predicted labels among a model's classes, which need not be sorted."""
    order = np.argsort(classes)
    return np.asarray(order[np.searchsorted(classes, np.ravel(labels), sorter=order)])


def predicted(scores: Array) -> Array:
    """The class codes that scores stand for."""
    return np.asarray((scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1))


def log_odds(threshold: float) -> float:
    """The score at which a logistic model's probability is `threshold`."""
    return float(np.log(probability(threshold) / (1 - threshold)))


def probability(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise InputError(
            f"For this model, threshold is a probability between 0 and 1, not {threshold:g}."
        )
    return threshold


def _onto_thresholds(trees: TreeEnsemble, rows: Array, rng: np.random.Generator) -> Array:
    # Each row goes part of the way down one tree, so that the split it is put on does matter.
    nodes, each = rng.choice(trees.roots, len(rows)), np.arange(len(rows))
    for _ in range(6):
        goes_left = rows[each, trees.feature[nodes]] <= trees.threshold[nodes]
        below = np.where(goes_left, trees.left[nodes], trees.right[nodes])
        onward = (trees.feature[nodes] >= 0) & (rng.random(len(rows)) < 0.5)
        nodes = np.where(onward & (trees.feature[below * onward] >= 0), below, nodes)
    usable = (trees.feature >= 0) & (trees.subset < 0) & (np.abs(trees.threshold) < 1e38)
    each, nodes = each[usable[nodes]], nodes[usable[nodes]]
    on, past = rows.copy(), rows.copy()
    on[each, trees.feature[nodes]] = trees.threshold[nodes]
    past[each, trees.feature[nodes]] = np.nextafter(trees.threshold[nodes], np.inf)
    return np.concatenate([on, past])
