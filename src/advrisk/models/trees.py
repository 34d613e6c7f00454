"""The one neutral form of a tree ensemble."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from advrisk.models.margins import MarginBounds
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array, spans
from advrisk.runtime.errors import InputError
from advrisk.runtime.threads import thread_map

TIME_LIMIT = 60.0
"""Seconds that the search for worst margins may take by default."""

_DTYPES = {
    "feature": np.int32,
    "threshold": float,
    "left": np.int32,
    "right": np.int32,
    "value": float,
    "roots": np.int32,
    "base": float,
    "output": np.int32,
    "subset": np.int32,
    "subsets": bool,
}

_LINK = np.dtype(
    [
        ("column", np.uint32),
        ("split", np.int32),  # -1 - subset for a category; the search numbers the others
        ("left", np.uint32),
        ("right", np.uint32),
        ("output", np.int32),
        ("is_leaf", np.uint32),
    ]
)


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """Trees in flat arrays. A row goes left where `row[feature] <= threshold`, in float64.

    Each output is `(base + the sum of its trees' leaves) / divisor`. With one output the score is
    that less `cut`, with two it is their difference less `cut`, and above 0 is positive. With
    more there is a score for each class, and the first of the highest wins.

    Attributes:
        feature: For each node, the column that it tests, or -1 at a leaf.
        threshold, left, right: For each node, its test and its children's positions.
        value: The leaves' values, of shape (nodes,) or (nodes, outputs).
        roots: The position of each tree's root.
        n_features: How many columns a row has.
        base: A number, or one for each output.
        output: For each tree, the first output that its leaves add to. By default 0.
        single: Whether to add in float32, as XGBoost does.
        subset, subsets: A node with `subset >= 0` tests a category, which cannot move. It goes
            left where `subsets[subset, code]`, whose last column stands for unknown codes.

    >>> stump = ([0, -1, -1], [0.5, 0, 0], [1, -1, -1], [2, -1, -1], [0, -1.0, 1.0])
    >>> TreeEnsemble.from_trees([stump], n_features=1).scores(np.array([[0.5], [0.6]]))
    array([-1.,  1.])
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    value: Array
    roots: Array
    n_features: int
    base: Any = 0.0
    output: Any = 0
    divisor: float = 1.0
    cut: float = 0.0
    single: bool = False
    subset: Any = -1
    subsets: Any = ((False,),)

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in _DTYPES}
        given["output"] = np.broadcast_to(self.output, len(self.roots))
        given["subset"] = np.broadcast_to(self.subset, len(self.feature))
        if np.ndim(self.value) == 1:
            given["value"] = np.reshape(self.value, (-1, 1))
        for name, dtype in _DTYPES.items():
            object.__setattr__(self, name, np.array(given[name], dtype, order="C", ndmin=1))
        if not self._is_sound():
            raise InputError("The arrays do not describe trees with finite leaves.")

    @classmethod
    def from_trees(cls, trees: Sequence[Sequence[Any]], n_features: int, **options: Any) -> Self:
        """Join trees, each `(feature, threshold, left, right, value)` with its root at 0."""
        sizes = np.array([len(tree[0]) for tree in trees], int)
        roots = np.cumsum(sizes) - sizes
        feature, threshold, left, right, value = (
            np.concatenate([tree[part] for tree in trees] or [[]]) for part in range(5)
        )
        left, right = np.where(feature < 0, -1, np.stack([left, right]) + np.repeat(roots, sizes))
        feature = np.maximum(feature, -1)
        return cls(feature, threshold, left, right, value, roots, n_features, **options)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`. Other keys are ignored."""
        stored: dict[str, Any] = {f.name: arrays[f.name] for f in dataclasses.fields(cls)}
        return cls(**{key: part if key in _DTYPES else part.item() for key, part in stored.items()})

    def to_arrays(self) -> dict[str, Array]:
        """Every field as an array, for saving."""
        return {f.name: np.asarray(getattr(self, f.name)) for f in dataclasses.fields(self)}

    def to_treelite(self) -> Any:
        """The same trees as a `treelite.Model` whose raw prediction is the score."""
        from advrisk.models.exporting import to_treelite

        return to_treelite(self)

    @cached_property
    def walk(self) -> tuple[Array, Array, Array, Array, Array, bool]:
        """The trees as the kernels read them: the leading arguments of `add_leaves`."""
        links, is_leaf = np.zeros(len(self.feature), _LINK), self.feature < 0
        links["is_leaf"], links["column"] = is_leaf, np.maximum(self.feature, 0)
        links["split"] = np.where(is_leaf | (self.subset < 0), 0, -1 - self.subset)
        children = np.where(is_leaf, np.arange(len(links)), [self.left, self.right])
        links["left"], links["right"] = children  # a leaf leads to itself
        nodes, outputs = self.roots, self.output
        while outputs.any():
            links["output"][nodes] = outputs
            nodes, outputs = nodes[~is_leaf[nodes]], np.tile(outputs[~is_leaf[nodes]], 2)
            nodes = np.concatenate([self.left[nodes], self.right[nodes]])
        return links, self.threshold, self.subsets, self.value, self.roots, bool(self.single)

    @cached_property
    def rounding(self) -> float:
        """The most that rounding can change the difference of two outputs' sums."""
        sizes = np.where(self.feature < 0, np.abs(self.value).max(axis=1), 0.0)
        largest = np.sort(sizes)[::-1][: len(self.roots)].sum() + np.abs(self.base).max()
        unit = 2.0**-24 if self.single else 2.0**-50
        return float(
            2 * (len(self.roots) + 4) * unit * (largest + abs(self.cut) * self.divisor) + 1e-300
        )

    def scores(self, values: Array) -> Array:
        """Of shape (rows,) for two classes, or else (rows, classes)."""
        from advrisk.models.walking import add_leaves

        if np.shape(values)[1:] != (self.n_features,):
            raise InputError(
                f"The trees take rows of {self.n_features} columns, not shape {np.shape(values)}."
            )
        sums = np.tile(self.base, (len(values), 1))
        walk = self.walk

        def add(rows: slice) -> None:
            chunk = np.array(values[rows], float, order="C")
            add_leaves(*walk, chunk, sums[rows])

        thread_map(add, spans(len(values), 256))
        sums /= self.divisor
        if len(self.base) > 2:
            return sums
        return np.asarray(sums[:, -1] - (sums[:, 0] if len(self.base) == 2 else 0) - self.cut)

    def margin_bounds(
        self, problem: Problem, *, tight: bool = False, time_limit: float = TIME_LIMIT
    ) -> MarginBounds:
        """Bounds that settle each row's sign, or with `tight` its worst margin.

        When `time_limit` seconds run out, the bounds are valid but some rows stay open.
        """
        from advrisk.models.branching import bound_margins

        return bound_margins(self, boxes_of(problem), problem.y, tight, time_limit)

    def _is_sound(self) -> bool:
        # Kernels do not check indices, and these arrays may come from a file.
        n_nodes, parts = len(self.feature), (self.feature, self.threshold, self.left, self.right)
        if any(part.shape != (n_nodes,) for part in parts) or self.value.shape[:-1] != (n_nodes,):
            return False
        inner = self.feature >= 0
        reached = np.concatenate([self.roots.ravel(), self.left[inner], self.right[inner]])
        return bool(
            self.roots.ndim == self.base.ndim == 1
            and ((reached >= 0) & (reached < n_nodes)).all()
            and np.bincount(reached).max(initial=0) <= 1  # one parent each, so no cycle is reached
            and self.feature.max(initial=-1) < self.n_features
            and self.output.min(initial=0) >= 0
            and 0 < self.value.shape[1] <= len(self.base) - self.output.max(initial=0)
            and np.isfinite(self.value[~inner]).all()
            and np.isfinite([*self.base, self.cut]).all()
            and not np.isnan(self.threshold[inner]).any()
            and self.divisor > 0
            and self.subsets.ndim == 2
            and self.subsets.size > 0
            and ((self.subset >= -1) & (self.subset < len(self.subsets))).all()
        )


def boxes_of(problem: Problem) -> Array:
    """Each row's low corner, the row and its high corner, of shape (3, rows, columns)."""
    reach = problem.reach
    if not reach.is_box and np.count_nonzero(reach.up, axis=1).max() > 1:
        raise InputError(
            f"Trees are audited exactly under l-inf balls and boxes, not under l{reach.p:g}. Use "
            "norm='inf' or a Box. In Python, audit(model.predict_proba, ...) searches under any "
            "norm, and gives a lower bound only."
        )
    low, high = problem.box()
    return np.stack([low, problem.X, high])
