import numpy as np
import pytest
from samples import noise, signal, view_of

from rarewood import ForestClassifier, RarewoodError
from rarewood.forest.bags import IN_BAG, Bags
from rarewood.forest.growing import ForestSettings, grow_forest
from rarewood.jobs.runner import Runner
from rarewood.store.view import Windows


@pytest.fixture(scope="module")
def view():
    return view_of(*noise(n_rows=20_000, n_positives=1000))


@pytest.mark.parametrize("n_partitions", [1, 4, 40])
@pytest.mark.parametrize(
    ("sampling", "ratio", "expected"),
    [
        ("none", 1.0, 1 / 19),
        ("over", 1.0, 1.0),
        ("over", 1.7, 1.7),
        ("over", 0.01, 1 / 19),
        ("under", 1.0, 1.0),
        ("under", 0.25, 0.25),
        ("mixed", 1.3, 1.3),
        ("cost", 1.0, 1.0),
    ],
)
def test_bags_have_the_ratio_asked_for(view, sampling, ratio, expected, n_partitions):
    """One leaf a tree shows each bag's class weights."""
    settings = ForestSettings(200, 1, sampling, ratio, n_partitions, min_samples_split=10**6)
    negatives, positives = grow_forest(view, settings, Runner(1)).trees.leaves.mean(axis=0)
    assert positives / negatives == pytest.approx(expected, rel=0.06)


def test_oversampling_comes_before_partitioning(view):
    """A partition holds its own share of the negatives, and about one copy of most positives."""
    bags = Bags.plan(ForestSettings(25, sampling="over", n_partitions=25), view.counts, 5)
    parts = [view.gather(bags.windows(p, bags.trees_of(p))[1]) for p in range(25)]
    appearances = np.bincount(np.concatenate([part.number for part in parts]))
    y = view.sample(10**6).y
    assert (appearances[y == 0] == 1).all()
    assert (appearances[y == 1] == 19).all()


def test_undersampled_trees_use_up_the_common_class(view):
    bags = Bags.plan(ForestSettings(13, sampling="under"), view.counts, 5)
    each, _ = bags.windows(0, bags.trees_of(0))
    parts = [view.gather(Windows(starts, each.widths)) for starts in each.starts]
    assert len(np.unique(np.concatenate([part.number for part in parts]))) == view.n_rows
    assert np.mean([(p.y == 0).sum() for p in parts]) * IN_BAG == pytest.approx(1000, rel=0.02)


@pytest.mark.parametrize(("n_trees", "asked", "used"), [(3, 8, 3), (11, 4, 4), (200, 500, 73)])
def test_every_tree_is_built_and_every_partition_used(n_trees, asked, used):
    forest = ForestClassifier(n_trees, sampling="over", n_partitions=asked, n_jobs=6)
    assert forest.fit(*signal()).n_partitions_ == used
    assert len(forest.model_.heads[0].scorer.roots) == n_trees


def test_automatic_partitions_depend_on_the_data_alone():
    counts = np.array([31_305_192, 687_729])
    assert Bags.plan(ForestSettings(sampling="over"), counts // 1000, 631).n_partitions == 1
    bags = Bags.plan(ForestSettings(500, sampling="over"), counts, 631)
    assert 100e6 < bags.widths @ counts * 631 < 200e6


def test_zero_weight_is_absence_and_large_weight_wins():
    X = np.repeat(np.arange(50.0), 2)[:, None]
    y = np.tile([0, 1], 50)
    truth = X[:, 0] > 24
    for wrong in (0, 1e-3):
        forest = ForestClassifier(50, sampling="none", threshold=0.5, random_state=0)
        forest.fit(X, y, sample_weight=np.where(y == truth, 1.0, wrong))
        assert (forest.predict(X) == truth).mean() > 0.95


@pytest.mark.parametrize(
    "bad",
    [{"n_estimators": 0}, {"sampling": "smote"}, {"ratio": 0}, {"max_features": 1.5},
     {"n_partitions": "all"}, {"threshold": 2}, {"metric": "r2"}, {"pos_label": 7}],
)  # fmt: skip
def test_bad_parameters_are_named(bad):
    with pytest.raises(RarewoodError, match=str(*bad.values())):
        ForestClassifier(**bad).fit(*signal(n_rows=100))
