"""Writing a tree ensemble as a treelite model, for serving outside advrisk."""

from typing import TYPE_CHECKING, Any

import numpy as np
from treelite import model_builder

from advrisk.runtime.errors import InputError

if TYPE_CHECKING:
    from advrisk.models.trees import TreeEnsemble


def to_treelite(trees: "TreeEnsemble") -> Any:
    """A float64 `treelite.Model` whose raw prediction is `trees.scores`."""
    if (trees.subset >= 0).any():
        raise InputError("Trees with categorical splits cannot be exported.")
    n_outputs, width = len(trees.base), trees.value.shape[1]
    n_scores = n_outputs if n_outputs > 2 else 1
    to_scores = np.eye(n_outputs) if n_outputs != 2 else np.array([[-1.0], [1.0]])
    to_scores /= trees.divisor
    builder = model_builder.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=model_builder.Metadata(
            num_feature=trees.n_features,
            task_type="kMultiClf" if n_scores > 1 else "kBinaryClf",
            average_tree_output=False,
            num_target=1,
            num_class=[n_scores],
            leaf_vector_shape=(1, n_scores),
        ),
        tree_annotation=model_builder.TreeAnnotation(
            len(trees.roots), [0] * len(trees.roots), [-1 if n_scores > 1 else 0] * len(trees.roots)
        ),
        postprocessor=model_builder.PostProcessorFunc("identity"),
        base_scores=(trees.base @ to_scores - trees.cut).tolist(),
    )
    for root, output in zip(trees.roots.tolist(), trees.output.tolist(), strict=True):
        builder.start_tree()
        pending = [root]
        while pending:
            node = pending.pop()
            builder.start_node(node)
            if trees.feature[node] < 0:
                leaf = (trees.value[node] @ to_scores[output : output + width]).tolist()
                builder.leaf(leaf if n_scores > 1 else leaf[0])
            else:
                pending += [int(trees.right[node]), int(trees.left[node])]
                builder.numerical_test(
                    int(trees.feature[node]),
                    float(trees.threshold[node]),
                    default_left=True,
                    opname="<=",
                    left_child_key=pending[-1],
                    right_child_key=pending[-2],
                )
            builder.end_node()
        builder.end_tree()
    return builder.commit()
