"""Reading treelite's models, and each library's way of comparing a value with a threshold."""

import struct
from typing import Any

import numpy as np

from advrisk.models.imported.base import NoExactFormError
from advrisk.models.trees import TreeEnsemble
from advrisk.runtime.arrays import Array

_LEAF, _CATEGORICAL, _LESS = 0, 2, 2

# The arrays of a tree in treelite's serialisation format v4, with their dtypes.
_TREE_ARRAYS = {
    "node_type": "i1",
    "cleft": "i4",
    "cright": "i4",
    "split_index": "i4",
    "default_left": "?",
    "leaf_value": "float",
    "threshold": "float",
    "cmp": "i1",
    "category_list_right_child": "?",
    "leaf_vector": "float",
    "leaf_vector_begin": "u8",
    "leaf_vector_end": "u8",
    "category_list": "u4",
    "category_list_begin": "u8",
    "category_list_end": "u8",
    "data_count": "u8",
    "data_count_present": "?",
    "sum_hess": "f8",
    "sum_hess_present": "?",
    "gain": "f8",
    "gain_present": "?",
}


def float32_edge(threshold: Array, strict: bool = False) -> Array:
    """The largest float64 that, rounded to float32, is at most (or below) each threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        last = threshold.astype(np.float32)
        too_high = last >= threshold if strict else last > threshold
        last = np.where(too_high, np.nextafter(last, np.float32(-np.inf)), last)
        edge = last.astype(float) / 2 + np.nextafter(last, np.float32(np.inf)).astype(float) / 2
        rounds_up = edge.astype(np.float32) > last
    return np.asarray(np.where(rounds_up, np.nextafter(edge, -np.inf), edge))


def header(model: Any, name: str) -> Any:
    """A copy of a header field, which outlives the model."""
    found = model.get_header_accessor().get_field(name)
    return found if isinstance(found, str) else found.copy()


def from_treelite(
    model: Any, *, float32_inputs: bool, unseen_is_missing: bool = False
) -> TreeEnsemble:
    """The raw scores of a treelite model in neutral form."""
    if header(model, "num_target")[0] != 1:
        raise NoExactFormError("it predicts several targets")
    fields, sizes = _tree_arrays(model)
    roots, kind = np.cumsum(sizes) - sizes, fields["node_type"]
    leaves, shift = kind == _LEAF, np.repeat(roots, sizes)
    value = fields["leaf_value"].astype(float)
    if len(fields["leaf_vector"]):
        value = np.zeros((len(kind), header(model, "leaf_vector_shape")[1]))
        value[leaves] = fields["leaf_vector"].reshape(leaves.sum(), -1)
    threshold, strict = fields["threshold"].astype(float), (fields["cmp"] == _LESS).any()
    if float32_inputs:
        threshold = float32_edge(threshold, strict)
    output = np.maximum(header(model, "class_id"), 0)
    base, single = header(model, "base_scores"), model.output_type == "float32"
    return TreeEnsemble(
        feature=np.where(leaves, -1, fields["split_index"]),
        threshold=threshold,
        left=fields["cleft"] + shift,
        right=fields["cright"] + shift,
        value=value,
        roots=roots,
        n_features=model.num_feature,
        base=base.astype(np.float32) if single else base,
        output=output,
        divisor=float((output == 0).sum()) if header(model, "average_tree_output")[0] else 1.0,
        single=single,
        **_subsets(fields, unseen_is_missing),
    )


def _tree_arrays(model: Any) -> tuple[dict[str, Array], Array]:
    """Each array, joined over the trees, and the trees' sizes.

    One pass over the serialised model is several times faster than treelite's accessors.
    """
    data = model.serialize_bytes()
    if struct.unpack_from("i", data)[0] != 4:
        raise NoExactFormError("this treelite has a newer format than version 4")
    at = 14 + 8 + 4 + 1 + 1 + 4  # versions, types, trees, columns, task, averaging, targets
    for item_size, then in ((4, 0), (4, 0), (4, 0), (4, 0), (1, 8), (8, 0), (1, 4)):
        at += 8 + item_size * struct.unpack_from("Q", data, at)[0] + then
    dtypes = [np.dtype(model.input_type if t == "float" else t) for t in _TREE_ARRAYS.values()]
    pieces: list[list[bytes]] = [[] for _ in dtypes]
    layout = [(part.append, dtype.itemsize) for part, dtype in zip(pieces, dtypes, strict=True)]
    length = struct.Struct("Q").unpack_from
    for _ in range(model.num_tree):
        at += 5  # the number of nodes, and whether any is categorical
        for append, item_size in layout:
            start = at + 8
            at = start + item_size * length(data, at)[0]
            append(data[start:at])
        if length(data, at)[0]:
            raise NoExactFormError("its trees carry optional treelite fields")
        at += 8
    joined = (np.frombuffer(b"".join(part), t) for part, t in zip(pieces, dtypes, strict=True))
    return dict(zip(_TREE_ARRAYS, joined, strict=True)), np.array(list(map(len, pieces[0])), int)


def _subsets(fields: dict[str, Array], unseen_is_missing: bool) -> dict[str, Any]:
    nodes = np.flatnonzero(fields["node_type"] == _CATEGORICAL)
    if not len(nodes):
        return {}
    listed = fields["category_list"]
    # Codes that were seen, which fit in a byte, must not share the last place with unseen ones.
    width = int(listed.max(initial=255 if unseen_is_missing else 0)) + 2
    if len(nodes) * width > 1 << 30:
        raise NoExactFormError(f"its category codes run up to {width - 2:,}")
    counts = (fields["category_list_end"] - fields["category_list_begin"])[nodes].astype(int)
    subsets = np.zeros((len(nodes), width), bool)
    subsets[np.repeat(np.arange(len(nodes)), counts), listed] = True
    subset = np.full(len(fields["node_type"]), -1)
    subset[nodes] = np.arange(len(nodes))
    subsets ^= fields["category_list_right_child"][nodes, None]
    if unseen_is_missing:
        subsets[:, -1] = fields["default_left"][nodes]
    return {"subset": subset, "subsets": subsets}
