"""Turning other libraries' fitted trees into arrays."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from rarewood.predictors.boosted import Boosted
from rarewood.predictors.trees import Trees


def freeze_tree(
    model: Any, features: np.ndarray | None = None, leaves: np.ndarray | None = None
) -> Trees:
    """A scikit-learn tree fitted on the columns `features`, with other `leaves` if given."""
    tree = model.tree_
    return Trees.from_nodes(
        tree.feature if features is None else features[np.maximum(tree.feature, 0)],
        tree.threshold,
        tree.children_left,
        tree.children_right,
        tree.value[:, 0] if leaves is None else leaves,
        tree.missing_go_to_left,
    )


def freeze_average(model: Any) -> Trees:
    """A scikit-learn tree, forest or bag of trees."""
    trees = getattr(model, "estimators_", [model])
    features = getattr(model, "estimators_features_", [None] * len(trees))
    return Trees.join([freeze_tree(*each) for each in zip(trees, features, strict=True)])


def freeze_adaboost(model: Any) -> Boosted:
    """scikit-learn's SAMME: a tree adds its weight to one class and takes it from the others."""
    others = model.n_classes_ - 1
    ballots = np.where(np.eye(model.n_classes_), 1, -1 / others) / others
    says = model.estimator_weights_ / model.estimator_weights_.sum()
    trees = [
        freeze_tree(tree, leaves=say * ballots[tree.tree_.value[:, 0].argmax(axis=1)])
        for tree, say in zip(model.estimators_, says, strict=False)  # it may have stopped early
    ]
    return Boosted((Trees.join(trees),))


def freeze_lightgbm(booster: Any) -> Boosted:
    """A LightGBM booster, read from its text form, which is many times faster than its JSON."""
    blocks = booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
    n_outputs = booster.num_model_per_iteration()
    return Boosted(tuple(_read_trees("".join(blocks[k::n_outputs])) for k in range(n_outputs)))


def _field(text: str, name: str, dtype: type) -> np.ndarray:
    """The numbers on all the lines `name=...`, in order."""
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)


def _read_trees(text: str) -> Trees:
    """All the trees as one list of nodes: every split, and then every leaf."""
    n_leaves = _field(text, "num_leaves", int)
    n_splits = n_leaves - 1
    first_leaf, first_split = np.cumsum(n_leaves) - n_leaves, np.cumsum(n_splits) - n_splits
    owner = np.repeat(np.arange(len(n_leaves)), n_splits)

    def nodes(name: str) -> np.ndarray:
        child = _field(text, name, int)
        return np.where(
            child >= 0, first_split[owner] + child, len(owner) + first_leaf[owner] + ~child
        )

    def padded(values: np.ndarray) -> np.ndarray:
        return np.append(values, np.full(n_leaves.sum(), -1))

    threshold, flags = _field(text, "threshold", float), _field(text, "decision_type", int)
    nominal, default_left, saw_missing = flags & 1 > 0, flags & 2 > 0, flags & 12 > 0
    # LightGBM reads a missing value as 0 where training had none, and as no level in a set.
    missing_left = np.where(saw_missing, default_left, threshold >= 0) & ~nominal
    trees = Trees.from_nodes(
        padded(_field(text, "split_feature", int)),
        padded(threshold),
        padded(nodes("left_child")),
        padded(nodes("right_child")),
        np.append(np.zeros(len(owner)), _field(text, "leaf_value", float))[:, None],
        padded(missing_left),
        dict(zip(np.flatnonzero(nominal).tolist(), _level_sets(text), strict=True)),
    )
    return replace(trees, roots=np.where(n_splits > 0, first_split, ~first_leaf).astype(np.int32))


def _level_sets(text: str) -> list[Any]:
    """The levels that go left at each nominal split, from bit sets of 32-bit words."""
    bounds = _field(text, "cat_boundaries", int)
    sizes = np.diff(bounds)[bounds[1:] > 0]  # each tree's bounds start again at 0
    words = _field(text, "cat_threshold", int).astype("<u4")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return [np.flatnonzero(each) for each in np.split(bits, 32 * np.cumsum(sizes))[:-1]]
