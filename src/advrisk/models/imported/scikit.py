"""scikit-learn's linear classifiers, trees, forests and boosted trees."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from advrisk.models.imported.base import (
    Imported,
    NoExactFormError,
    class_codes,
    log_odds,
    probability,
)
from advrisk.models.imported.treelites import float32_edge, from_treelite
from advrisk.models.linear import LinearModel
from advrisk.models.margins import TIE
from advrisk.models.trees import TreeEnsemble
from advrisk.problem.containers import is_instance, to_array
from advrisk.runtime.arrays import Array

_FORESTS = ("RandomForestClassifier", "ExtraTreesClassifier", "BaggingClassifier")
_BOOSTED = ("GradientBoostingClassifier", "HistGradientBoostingClassifier")


def import_scikit(model: Any, threshold: float | None) -> Imported:
    """A fitted classifier in neutral form. `threshold` is a probability if it has those."""
    if not isinstance(getattr(model, "classes_", None), np.ndarray):
        raise NoExactFormError("it is neither linear nor a sum of trees")
    if _is_tree(model) or is_instance(model, "sklearn.ensemble", *_FORESTS):
        return _import_forest(model, threshold)
    form: LinearModel | TreeEnsemble
    one_vs_rest = is_instance(model, "sklearn.multiclass", "OneVsRestClassifier")
    parts = model.estimators_ if one_vs_rest else [model]
    cut = 0.0 if threshold is None else _cut(parts[0], threshold)
    predict = partial(_predict, model, threshold)
    if is_instance(model, "sklearn.ensemble", *_BOOSTED):
        if getattr(model, "is_categorical_", None) is not None:
            return _import_with_categories(model, cut, predict)
        ties_positive = threshold is None and not type(model).__name__.startswith("Hist")
        form = replace(_boosted(model), cut=-TIE if ties_positive else cut)
    elif is_instance(model, "sklearn.ensemble", "AdaBoostClassifier"):
        form = replace(_voting(model), cut=cut)
    elif all(hasattr(part, "coef_") and hasattr(part, "decision_function") for part in parts):
        if len(model.classes_) > 2 and hasattr(model, "support_vectors_"):
            raise NoExactFormError("it predicts by votes between pairs of classes")
        coef = np.vstack([to_array(part.coef_, "coef_") for part in parts])
        intercept = np.hstack([part.intercept_ for part in parts]).astype(float) - cut
        form = LinearModel(coef, intercept) if len(coef) > 1 else LinearModel(coef[0], intercept[0])
    else:
        raise NoExactFormError("it is neither linear nor a sum of trees")
    return Imported(form, predict, lambda matrix: model.decision_function(matrix) - cut)


def _predict(model: Any, threshold: float | None, table: Any) -> Array:
    if threshold is None:
        return class_codes(model.predict(table), model.classes_)
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(table)[:, 1] > threshold, int)
    return np.asarray(model.decision_function(table) > threshold, int)


def _is_tree(model: Any) -> bool:
    return is_instance(model, "sklearn.tree", "DecisionTreeClassifier")


def _cut(model: Any, threshold: float) -> float:
    """The decision function's value at the user's threshold."""
    if not hasattr(model, "predict_proba"):
        return threshold
    loss = getattr(model, "loss", None)
    if loss == "modified_huber":
        return 2 * probability(threshold) - 1
    if hasattr(model, "support_vectors_"):
        raise NoExactFormError("its probabilities are fitted apart from its scores")
    halved = loss == "exponential"
    return log_odds(threshold) / (2 if halved else 1)


def _import_forest(model: Any, threshold: float | None) -> Imported:
    """Forests average probabilities. The score is p1 - p0, or 2 (p1 - threshold)."""
    members = [model] if _is_tree(model) else model.estimators_
    n_classes = len(model.classes_)
    if n_classes < 2:
        raise NoExactFormError("it was fitted on one class")
    form = _joined(model, members, lambda _, shares: shares, len(members))
    if threshold is not None:
        halved = {"divisor": len(members) / 2, "cut": 2 * probability(threshold)}
        form = replace(form, value=form.value[:, 1], base=0.0, **halved)  # type: ignore[arg-type]

    def scores(matrix: Array) -> Array:
        shares = model.predict_proba(matrix)
        if n_classes > 2:
            return np.asarray(shares)
        return np.asarray(
            shares[:, 1] - shares[:, 0] if threshold is None else 2 * (shares[:, 1] - threshold)
        )

    return Imported(form, partial(_predict, model, threshold), scores)


def _voting(model: Any) -> TreeEnsemble:
    """AdaBoost: each tree gives its weight to one class, and takes it from the others."""
    n_classes, weights = len(model.classes_), model.estimator_weights_

    def votes(member: int, shares: Array) -> Array:
        chosen = shares.argmax(axis=1)[:, None] == np.arange(n_classes)
        return np.asarray(np.where(chosen, 1, -1 / (n_classes - 1)) * weights[member])

    return _joined(model, model.estimators_, votes, weights.sum())


def _joined(model: Any, members: list[Any], leaves: Any, divisor: float) -> TreeEnsemble:
    """Classification trees, which treelite does not read, with `leaves(position, shares)`."""
    if not all(map(_is_tree, members)):
        raise NoExactFormError("its members are not decision trees")
    trees, n_classes = [], len(model.classes_)
    for at, member in enumerate(members):
        tree, feature, shares = member.tree_, member.tree_.feature, member.tree_.value[:, 0]
        if hasattr(model, "estimators_features_"):  # bagging may leave out columns and classes
            feature = np.where(feature < 0, -1, model.estimators_features_[at][feature.clip(0)])
            shares = shares @ np.eye(n_classes)[member.classes_]
        children = tree.children_left, tree.children_right
        trees.append((feature, tree.threshold, *children, leaves(at, shares)))
    options = {"base": np.zeros(n_classes), "divisor": float(divisor)}
    joined = TreeEnsemble.from_trees(trees, model.n_features_in_, **options)
    return replace(joined, threshold=float32_edge(joined.threshold))


def _import_with_categories(model: Any, cut: float, predict: Any) -> Imported:
    """Histogram boosting codes its categories and moves them to the front; treelite reads the rest.

    A category that it never saw is coded as missing.
    """
    inner = copy.copy(model)
    inner._preprocessor = None
    order = np.argsort(~model.is_categorical_, kind="stable")
    trees = _boosted(inner)
    feature = np.where(trees.feature < 0, -1, order[trees.feature])

    def encode(table: Any) -> Array:
        codes = model._preprocessor.transform(table)
        return np.asarray(np.nan_to_num(codes, nan=-1)[:, np.argsort(order)], float)

    def scores(matrix: Array) -> Array:
        codes = np.where(model.is_categorical_ & (matrix < 0), np.nan, matrix)
        return np.asarray(inner.decision_function(codes[:, order]) - cut)

    return Imported(replace(trees, feature=feature, cut=cut), predict, scores, encode, recodes=True)


def _boosted(model: Any) -> TreeEnsemble:
    import treelite.sklearn

    try:
        converted = treelite.sklearn.import_model(model)
    except (NotImplementedError, ValueError, treelite.TreeliteError) as error:
        raise NoExactFormError(f"treelite cannot read it ({error})") from error
    is_binned = type(model).__name__.startswith("Hist")
    trees = from_treelite(converted, float32_inputs=not is_binned, unseen_is_missing=is_binned)
    # With init="zero" treelite gives two classes two base scores.
    return replace(trees, base=trees.base[:1]) if len(model.classes_) == 2 else trees
