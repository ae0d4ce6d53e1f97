import numpy as np
import pytest
import scipy.sparse
from samples import mixed_frame, signal
from sklearn.tree import DecisionTreeClassifier

from rarewood import ForestClassifier
from rarewood.predictors import walking
from rarewood.predictors.explaining import contributions
from rarewood.predictors.trees import Trees
from rarewood.tables.opening import open_table


def walk_slowly(trees, row, node):
    while node >= 0:
        threshold, feature, children = trees.splits[node]
        value, rule = row[feature], trees.rules[node]
        if np.isnan(threshold):
            side = np.unpackbits(trees.sets[rule], bitorder="little")[
                int(np.nan_to_num(value, nan=255))
            ]
        else:
            side = rule if np.isnan(value) else int(value > threshold)
        node = children[side]
    return trees.leaves[~node]


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 1100])
def test_the_walk_agrees_with_one_row_at_a_time(n_rows):
    frame = mixed_frame().drop(columns="protein")
    model = ForestClassifier(4, random_state=0).fit(frame, "class").model_
    trees = model.heads[0].scorer
    X = model.schema.values(next(open_table(frame[:n_rows], schema=model.schema).batches()))
    leaves = np.array([[walk_slowly(trees, row, root) for row in X] for root in trees.roots], float)
    voters = np.random.default_rng(0).random(leaves.shape[:2]) < 0.5
    assert len(trees.sets)
    np.testing.assert_array_equal(trees.sums(X), leaves.sum(axis=0))
    np.testing.assert_array_equal(trees.sums(X, voters), (leaves * voters[..., None]).sum(axis=0))
    np.testing.assert_array_equal(trees.sums(scipy.sparse.csr_array(X)), leaves.sum(axis=0))


def test_frozen_and_joined_trees_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(walking, "_MOST_COLUMNS", 20)  # crowds run out of copied columns
    X, y = signal(n_features=1500)
    X[::7, :4], y[::5] = np.nan, 2
    theirs = [DecisionTreeClassifier(max_features=9, random_state=k).fit(X, y) for k in range(3)]
    ours = Trees.join([
        Trees.from_nodes(t.feature, t.threshold, t.children_left, t.children_right,
                         t.value[:, 0], t.missing_go_to_left)
        for t in (each.tree_ for each in theirs)
    ])  # fmt: skip
    ours.check()
    X = X[::-1] + X
    np.testing.assert_allclose(
        ours.scores(X), np.mean([t.predict_proba(X) for t in theirs], axis=0)
    )


def test_contributions_add_up_and_point_at_the_cause():
    X, y = signal()
    model = ForestClassifier(50, random_state=0).fit(X, y).model_
    head, typical = model.heads[0], model.training.typical
    row = typical + np.array([0, 3, 0, 0.1, 0, 0, 0.1, 0], np.float32)
    credit = contributions(head, row, typical, 1)
    p = head.probabilities(np.array([typical, row]))[:, 1]
    assert credit.sum() == pytest.approx(np.diff(np.log(p / (1 - p)))[0])
    assert credit.argmax() == 1
    assert credit[0] == 0
