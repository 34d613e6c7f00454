"""LightGBM models, from the text that the library writes."""

import json
import tempfile
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from advrisk.models.imported.base import NoExactFormError
from advrisk.models.imported.boosters import (
    Booster,
    converted_by_treelite,
    steepness_of,
    treelite_scores,
)
from advrisk.models.imported.treelites import from_treelite
from advrisk.runtime.arrays import Array

_ZERO = float(np.float32(1e-35))
"""LightGBM reads anything up to this size as 0."""


def read_lightgbm(text: str, own: Any = None) -> Booster:
    """A saved model, with the `lightgbm.Booster` that wrote it, if any."""
    if "\nis_linear=1" in text:
        raise NoExactFormError("its leaves hold linear models")
    if "\nend of trees" not in text:
        raise NoExactFormError("its text is cut short")
    converted = converted_by_treelite(partial(_load, text))
    trees = from_treelite(converted, float32_inputs=False)
    edges = np.where(trees.threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    trees = replace(
        trees, threshold=np.where(abs(trees.threshold) <= _ZERO, edges, trees.threshold)
    )
    if own is None and find_spec("lightgbm"):
        own = import_module("lightgbm").Booster(model_str=text)

    def raw(matrix: Array) -> Array:
        if own is None:
            return treelite_scores(converted, np.where(np.abs(matrix) <= _ZERO, 0.0, matrix))
        return np.asarray(own.predict(matrix, raw_score=True) / trees.divisor)

    names = text.partition("\nfeature_names=")[2].partition("\n")[0].split(" ")
    _, has_levels, levels = text.rpartition("\npandas_categorical:")
    return Booster(
        "LightGBM",
        trees,
        raw,
        steepness_of(converted),
        names,
        (has_levels and json.loads(levels)) or [],
        missing=0.0 if "\n[zero_as_missing: 1]" in text else np.nan,
        has_library=own is not None,
    )


def _load(text: str) -> Any:
    from treelite import frontend

    # treelite takes the text only from a file, or from an object of the installed library.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.txt")
        path.write_bytes(text.encode())
        return frontend.load_lightgbm_model(path)
