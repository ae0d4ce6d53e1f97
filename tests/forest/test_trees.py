"""Each split of a grown tree is the best that a slow search over the same bag finds."""

import itertools

import numpy as np
import pandas as pd
import pytest
from samples import signal, view_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from rarewood import ForestClassifier
from rarewood.forest import bags
from rarewood.forest.growing import ForestSettings, grow_forest
from rarewood.jobs.runner import Runner


def bag_weights(rows, salt):
    identity = rows.facts["content"] + rows.group * bags.GOLDEN * np.uint64(2)
    draws = bags._DRAWS[((identity ^ salt) * bags.GOLDEN) >> np.uint64(56)]
    return draws * ~bags.out_of_bag(rows.group, np.array([salt]))[0] * rows.weight


def impurity(y, weight, criterion):
    p = np.bincount(y, weight) / weight.sum()
    p = p[p > 0]
    return weight.sum() * (-(p * np.log(p)).sum() if criterion == "entropy" else 1 - (p**2).sum())


def every_split(column, nominal):
    values, missing = np.unique(column[~np.isnan(column)]), np.isnan(column)
    if nominal:
        subsets = (s for n in range(len(values) + 1) for s in itertools.combinations(values, n))
        sides = [np.isin(column, subset) for subset in subsets]
    else:
        sides = [column > value for value in values]
    return [side for plain in sides for side in (plain, plain | missing)]


def goes_right(trees, split, X):
    threshold, feature, _ = trees.splits[split]
    column, rule = X[:, feature], trees.rules[split]
    if np.isnan(threshold):
        levels = np.unpackbits(trees.sets[rule], bitorder="little").astype(bool)
        return levels[np.nan_to_num(column, nan=255).astype(int)]
    return np.where(np.isnan(column), bool(rule), column > threshold)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(("n_classes", "nominal"), [(2, False), (2, True), (4, False), (9, False)])
@pytest.mark.parametrize(("seed", "voting"), [(0, "soft"), (1, "smooth")])
def test_every_split_is_the_best_and_every_leaf_is_its_rows(
    criterion, n_classes, nominal, seed, voting
):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, 40, (150, 3)).astype(float), columns=list("abc"))
    if nominal:
        frame["d"] = rng.choice(list("vwxyz"), 150)
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    view = view_of(frame, rng.integers(0, n_classes, 150), seed, weights=rng.uniform(0.5, 2, 150))
    settings = ForestSettings(1, None, "none", criterion=criterion, max_depth=5, voting=voting)
    forest = grow_forest(view, settings, Runner(1))
    rows = view.sample(1000)
    X, weight = rows.values(), bag_weights(rows, forest.salts[0])

    def loss(own, side):
        parts = [own[side], own[~side]]
        return sum(impurity(rows.y[p], weight[p], criterion) for p in parts if len(p))

    waiting = [(forest.trees.roots[0], np.flatnonzero(weight), None)]
    assert waiting[0][0] >= 0
    for node, own, inherited in waiting:
        shares = np.bincount(rows.y[own], weight[own], n_classes) / weight[own].sum()
        if voting == "smooth" and inherited is not None:
            shares = (len(own) * shares + inherited) / (len(own) + 1)
        if node < 0:
            np.testing.assert_allclose(forest.trees.leaves[~node], shares, atol=1e-4)
            continue
        side = goes_right(forest.trees, node, X[own])
        best = min(loss(own, s) for j in range(X.shape[1]) for s in every_split(X[own, j], j == 3))
        assert loss(own, side) == pytest.approx(best, abs=1e-3)
        left, right = forest.trees.splits["children"][node]
        waiting += [(left, own[~side], shares), (right, own[side], shares)]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_sampled_nodes_still_fit_every_row_of_the_bag(n_classes):
    X, y = signal(n_rows=20_000, share=0.02)
    y[::97] = n_classes - 1
    view = view_of(X, y)
    forest = grow_forest(view, ForestSettings(1, sampling="none"), Runner(1))
    seen = bag_weights(view.sample(len(y)), forest.salts[0]) > 0
    assert (forest.trees.scores(X[seen]).argmax(axis=1) == y[seen]).all()


def test_sorting_finds_the_best_cut_among_all_the_bins():
    X = np.arange(300, dtype=np.float32)[:, None]
    view = view_of(X, np.minimum(np.arange(300) % 40, 11) * (np.arange(300) < 240))
    rows = view.sample(1000)
    forest = grow_forest(view, ForestSettings(30, sampling="none", max_depth=1), Runner(1))
    assert len(forest.trees.splits) == 30
    edges = view.store.plan.binning.edges
    for split, salt in zip(forest.trees.roots, forest.salts, strict=True):
        weight = bag_weights(rows, salt)
        x, y, weight = (each[weight > 0] for each in (rows.values()[:, 0], rows.y, weight))

        def loss(edge, x=x, y=y, weight=weight):
            sides = [side for side in (x > edge, x <= edge) if side.any()]
            return sum(impurity(y[side], weight[side], "gini") for side in sides)

        found = loss(forest.trees.splits["threshold"][split])
        assert found == pytest.approx(min(map(loss, edges)), abs=1e-3)


def test_quality_matches_scikit_learn():
    (X, y), (X_test, y_test) = signal(0, 6000), signal(1, 6000)
    ours, theirs = (
        roc_auc_score(y_test, forest.fit(X, y).predict_proba(X_test)[:, 1])
        for forest in (
            ForestClassifier(100, sampling="none", random_state=0),
            RandomForestClassifier(100, random_state=0),
        )
    )
    assert ours > theirs - 0.01


def test_smoothing_ranks_the_rows_that_no_tree_calls_rare():
    (X, y), (X_test, _) = signal(0, 6000, share=0.02), signal(1, 2000)
    smooth, soft = (
        grow_forest(view_of(X, y), ForestSettings(20, sampling="none", voting=v), Runner(1)).trees
        for v in ("smooth", "soft")
    )
    tied = soft.scores(X_test)[:, 1] == 0
    assert tied.mean() > 0.3
    assert len(np.unique(smooth.scores(X_test)[tied, 1])) > 0.9 * tied.sum()


def test_leaves_of_many_classes_are_not_smoothed_so_that_the_model_stays_small():
    X, y = signal()[0], np.arange(len(signal()[1])) % 17
    trees = grow_forest(view_of(X, y), ForestSettings(3), Runner(1)).trees
    assert len(trees.leaves) == 3 * 17


def test_importances_find_the_signal():
    importances = ForestClassifier(random_state=0).fit(*signal()).feature_importances_
    assert set(np.argsort(-importances)[:3]) == {0, 1, 2}
    assert importances.sum() == pytest.approx(1)


def test_hard_votes_are_whole_and_soft_ones_are_not():
    X, y = signal()
    view = view_of(X, y)
    hard, soft = (
        grow_forest(view, ForestSettings(7, max_depth=2, voting=v), Runner(1)).trees.sums(X)
        for v in ("hard", "soft")
    )
    assert (hard == hard.round()).all()
    assert (hard.sum(axis=1) == 7).all()
    assert (soft != soft.round()).any()


def test_levels_are_split_as_sets_in_one_step():
    levels = np.random.default_rng(0).integers(0, 40, 4000)
    X = pd.DataFrame({"level": [f"L{k}" for k in levels]})
    forest = ForestClassifier(10, max_depth=1, random_state=0).fit(X, levels % 3 == 0)
    assert (forest.predict(X) == (levels % 3 == 0)).all()


def test_being_missing_can_be_the_signal():
    X, y = signal(n_features=4)
    X = X[:, 3:]
    X[y == 1] = np.nan
    assert (ForestClassifier(10, max_depth=1, random_state=0).fit(X, y).predict(X) == y).all()


def test_a_very_deep_tree():
    """Each feature peels off one row, so the tree is a chain."""
    n = 3000
    X, y = np.eye(n, dtype=np.float32), np.arange(n) % 2
    view = view_of(X, y)
    forest = grow_forest(view, ForestSettings(1, sampling="none"), Runner(1))
    seen = bag_weights(view.sample(n), forest.salts[0]) > 0
    assert len(forest.trees.splits) > 900
    assert (forest.trees.scores(X[seen]).argmax(axis=1) == y[seen]).all()


def test_a_feature_past_65535():
    X = np.zeros((40, 70_000), np.float32)
    X[:, -1] = np.arange(40)
    y = X[:, -1] > 19
    forest = ForestClassifier(5, random_state=0).fit(X, y)
    assert forest.feature_importances_.argmax() == 69_999
    assert (forest.predict(X) == y).mean() > 0.9
