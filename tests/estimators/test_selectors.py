"""`DEFWSelector` and `MSRDSelector` as users meet them."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from samples import mixed_frame, noise, signal
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarewood import DEFWSelector, ForestClassifier, MSRDSelector, RarewoodError

both = pytest.mark.parametrize("kind", [DEFWSelector, MSRDSelector])


@parametrize_with_checks([DEFWSelector(2, n_slices=2, n_jobs=1), MSRDSelector(n_jobs=1)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@both
def test_auto_keeps_the_signal_and_little_else(kind):
    selector = kind(random_state=0).fit(*signal(n_rows=1000, n_features=80, share=0.15))
    assert sorted(selector.ranking_[:3]) == [1, 2, 3]
    assert 3 <= selector.n_features_ <= 10
    assert selector.size_aucs_[selector.n_features_] > selector.size_aucs_[80]


@both
def test_every_container_gives_one_ranking_and_comes_back_in_kind(kind, tmp_path):
    frame = mixed_frame(n_rows=600)
    frame.to_csv(tmp_path / "t.csv", index=False)
    expected = kind(4, random_state=0).fit(frame, "class", groups="protein")
    names = list(expected.get_feature_names_out())
    assert names == ["f0", "f1", "f2", "tissue"]
    for X in (frame, pl.from_pandas(frame), pa.table(frame), tmp_path / "t.csv"):
        selector = kind(4, random_state=0)
        reduced = selector.fit_transform(X, "class", groups="protein")
        np.testing.assert_array_equal(selector.weights_, expected.weights_)
        assert type(reduced) is (pa.Table if isinstance(X, Path) else type(X))
        found = reduced if isinstance(reduced, pd.DataFrame) else reduced.to_pandas()
        assert list(found.columns) == names
        np.testing.assert_array_equal(found[names[:3]], frame[names[:3]])
        assert list(found["tissue"]) == list(frame["tissue"])


@both
def test_sparse_stays_sparse(kind):
    X, y = signal(n_rows=400, n_features=20, share=0.3)
    X[X < 0.5] = 0
    dense, sparse = (kind(3, random_state=0).fit(x, y) for x in (X, scipy.sparse.csr_array(X)))
    np.testing.assert_allclose(sparse.weights_, dense.weights_, atol=1e-6)
    np.testing.assert_array_equal(sparse.transform(scipy.sparse.csr_array(X)).toarray(), X[:, :3])


def test_columns_are_matched_by_name_in_a_pipeline():
    frame = mixed_frame(n_rows=600).drop(columns="protein")
    y = frame.pop("class")
    pipeline = make_pipeline(MSRDSelector(4), ForestClassifier(20, random_state=0)).fit(frame, y)
    moved = frame[frame.columns[::-1]].drop(columns="f5")
    np.testing.assert_array_equal(pipeline.predict_proba(moved), pipeline.predict_proba(frame))
    with pytest.raises(RarewoodError, match="tissue"):
        pipeline.predict(frame.drop(columns="tissue"))


@both
def test_one_subset_serves_all_labels(kind):
    X, _ = noise(n_rows=500, n_features=12)
    labels = np.column_stack([np.zeros(500), X[:, 2] > 1, X[:, 9] < -1]).astype(int)
    selector = kind(random_state=0).fit(X, labels)
    assert sorted(selector.ranking_[[2, 9]]) == [1, 2]
    assert 2 <= selector.n_features_ <= 3


@both
def test_odd_columns_rank_last_and_disturb_nothing(kind):
    X, y = signal(n_rows=600, share=0.2)
    X = X.astype(float)
    X[:, 3], X[:, 4], X[::3, 5], X[::4, 6], X[::5, 6] = 7, np.nan, np.inf, 1e300, -np.inf
    selector = kind(3, random_state=0).fit(X, y)
    assert selector.support_[:3].all()
    assert not selector.weights_[3:5].any()
    assert np.isfinite(selector.weights_).all()


@pytest.mark.xdist_group("cluster")
def test_a_cluster_gives_the_same_selection(tmp_path):
    mixed_frame(n_rows=500).drop(columns="protein").to_parquet(tmp_path / "t.parquet")
    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, protocol="tcp", **options) as cluster, Client(cluster) as client:
        for kind in (DEFWSelector, MSRDSelector):
            here, there = (
                kind(random_state=0, scheduler=each, work_dir=tmp_path).fit(tmp_path / "t.parquet")
                for each in (None, client)
            )
            np.testing.assert_array_equal(there.weights_, here.weights_)
            assert there.size_aucs_ == here.size_aucs_


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (MSRDSelector(distance="manhattan"), "distance must be one of"),
        (MSRDSelector(distance_weight=-1), "distance_weight"),
        (DEFWSelector(n_features=0.5), "n_features"),
        (DEFWSelector(min_weight=1.5), "min_weight"),
        (DEFWSelector(min_weight=0.99), "no feature has a weight above"),
    ],
)
def test_bad_settings_are_named(selector, message):
    with pytest.raises(RarewoodError, match=message):
        selector.fit(*noise())
