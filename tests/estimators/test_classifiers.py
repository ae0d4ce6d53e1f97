"""What every classifier promises, tested on the quickest."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import flattened, mixed_frame, noise, signal, waived
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarewood import ForestClassifier, RarewoodError


@parametrize_with_checks(
    [ForestClassifier(20, threshold=0.5), ForestClassifier(20)], expected_failed_checks=waived
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("labels", [(3, 11), (-1.0, 1.0), ("no", "yes"), (True, False)])
def test_labels_come_back_as_given_and_the_rarest_is_positive(labels):
    X, y = signal(n_rows=300)
    forest = ForestClassifier(20, random_state=0).fit(X, np.array(labels)[y])
    assert forest.predict(X).dtype == np.array(labels).dtype
    assert set(forest.predict(X)) == set(labels)
    assert forest.pos_label_ == labels[1]
    column = list(forest.classes_).index(labels[1])
    above = forest.predict_proba(X)[:, column] > forest.threshold_
    np.testing.assert_array_equal(forest.predict(X) == labels[1], above)


def test_every_container_gives_one_model(tmp_path):
    frame = mixed_frame(n_rows=600)
    frame.to_csv(tmp_path / "t.csv.gz", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    sources = [
        frame,
        pl.from_pandas(frame),
        pa.table(frame),
        tmp_path / "t.csv.gz",
        f"{tmp_path}/*.parquet",
    ]
    heads = {
        flattened(
            ForestClassifier(9, random_state=0).fit(X, "class", groups="protein").model_.heads
        )
        for X in sources
    }
    assert len(heads) == 1


def test_columns_are_matched_by_name():
    frame = mixed_frame(n_rows=600).drop(columns="protein")
    forest = ForestClassifier(9, random_state=0).fit(frame, "class")
    moved = frame[frame.columns[::-1]].assign(extra=1)
    np.testing.assert_array_equal(forest.predict_proba(moved), forest.predict_proba(frame))
    new, missing = (forest.predict_proba(frame.assign(tissue=level)) for level in ("eye", None))
    np.testing.assert_array_equal(new, missing)
    with pytest.raises(RarewoodError, match="f2"):
        forest.predict(frame.drop(columns="f2"))


def test_odd_columns_give_finite_scores():
    X, y = signal(n_rows=400)
    X = X.astype(float)
    X[:, 3], X[:, 4], X[::3, 5], X[::4, 6], X[::5, 6] = 7, np.nan, np.inf, 1e300, -np.inf
    forest = ForestClassifier(50, random_state=0).fit(X, y)
    assert np.isfinite(forest.predict_proba(X)).all()
    assert forest.validation_["auc"] > 0.8
    assert not forest.feature_importances_[3:5].any()


def test_over_255_levels():
    rng = np.random.default_rng(0)
    level = np.where(rng.random(6000) < 0.7, rng.integers(0, 20, 6000), rng.integers(20, 700, 6000))
    X, y = pd.DataFrame({"level": level.astype(str)}), level < 5
    assert (ForestClassifier(20, random_state=0).fit(X, y).predict(X) == y).all()


def test_rows_sorted_by_label_lose_nothing():
    X, y = signal(n_rows=80_000, n_features=4, share=0.02)
    shuffled, ordered = (
        ForestClassifier(30, sampling="under", n_partitions=3, random_state=0).fit(X[o], y[o])
        for o in (np.arange(len(y)), np.argsort(y))
    )
    assert ordered.validation_["auc"] == pytest.approx(shuffled.validation_["auc"], abs=0.015)


def test_too_little_to_validate_still_fits_and_says_why():
    X, y = noise(n_rows=200, n_positives=1)
    forest = ForestClassifier(sampling="over", n_partitions=4, random_state=0).fit(X, y)
    assert "1: " in forest.validation_["reason"]
    assert forest.predict(X)[y == 1] == 1
    X, y = signal()
    forest = ForestClassifier(random_state=0).fit(X, y, groups=np.zeros(len(y)))
    assert "groups" in forest.validation_["reason"]
    assert forest.score(*signal(1)) > 0.75


def test_one_class_is_refused_with_its_count():
    with pytest.raises(RarewoodError, match="all 1,000 usable rows have one class"):
        ForestClassifier().fit(noise()[0], np.zeros(1000))


def test_many_classes_with_one_too_rare_to_validate():
    X, _ = noise(n_rows=900)
    y = np.digitize(X[:, 0], [-1.5, 0, 1])
    y[0] = 9
    forest = ForestClassifier(random_state=0).fit(X, y)
    assert forest.validation_["unvalidated_classes"] == [9]
    assert forest.validation_["tpr_tnr"] > 0.9
    assert forest.threshold_ is None


def test_multi_label_targets_get_a_threshold_each():
    X, _ = noise(n_rows=600)
    Y = np.c_[X[:, 0] > 0, X[:, 1] > 1.5, np.zeros(600)].astype(int)
    forest = ForestClassifier(50, random_state=0).fit(X, Y)
    assert (forest.predict(X) == Y).mean() > 0.97
    assert forest.predict_proba(X).mean(axis=0) == pytest.approx(Y.mean(axis=0), abs=0.02)
    assert forest.threshold_[0] != forest.threshold_[1]
