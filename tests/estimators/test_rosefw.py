"""`ROSEFWClassifier` as users meet it."""

import numpy as np
import pytest
from samples import flattened, mixed_frame, noise, signal, waived
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarewood import ForestClassifier, RarewoodError, ROSEFWClassifier, load


@parametrize_with_checks(
    [
        ROSEFWClassifier(20, n_slices=1, n_features=3, threshold=0.5, n_jobs=1),
        ROSEFWClassifier(20, n_slices=1, n_jobs=1),
    ],
    expected_failed_checks=waived,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_selection_beats_the_forest_among_noise_and_validation_foretells_it():
    (X, y), (X_new, y_new) = (signal(seed, 1500, 200, share=0.1) for seed in (0, 1))
    for each, labels in ((X, y), (X_new, y_new)):
        each[:, :2] -= 1.2 * labels[:, None]  # these two now matter only together
        each[:, 0] = np.copysign(each[:, 0], each[:, 1] * (2 * labels - 1))
    model, forest = (
        kind(100, random_state=0).fit(X, y) for kind in (ROSEFWClassifier, ForestClassifier)
    )
    auc, plain = (roc_auc_score(y_new, m.predict_proba(X_new)[:, 1]) for m in (model, forest))
    assert model.support_[:3].all()
    assert model.support_.sum() < 30
    assert not model.feature_importances_[~model.support_].any()
    assert auc > plain + 0.05
    assert auc - 0.06 < model.validation_["auc"] < auc + 0.01  # folds select on fewer rows


def test_auto_keeps_every_feature_when_all_matter():
    X, y = noise(n_rows=1200, n_features=10, n_positives=300)
    assert ROSEFWClassifier(50, random_state=0).fit(X + 0.5 * y[:, None], y).support_.all()


def test_the_paper_preset_is_the_published_recipe_clipped_to_the_data():
    X, y = signal(n_rows=400, n_features=100, share=0.2)
    model = ROSEFWClassifier.paper(n_generations=20, random_state=0).fit(X, y)
    names = ["n_estimators", "ratio", "n_partitions", "max_features", "criterion", "fitness"]
    assert [getattr(model, name) for name in names] == [192, 1.7, 64, 25, "entropy", "literal"]
    assert model.support_.sum() == 90
    assert model.n_partitions_ < 64
    votes = model.model_.heads[0].scorer.scores(X)[:, 1]
    np.testing.assert_array_equal(model.predict(X), votes > 0.5)


def test_with_nothing_to_select_it_is_the_forest():
    X, y = signal(n_rows=500)
    shared = {"n_estimators": 30, "min_samples_split": 2, "sampling": "mixed", "random_state": 0}
    model = ROSEFWClassifier(n_features=90, **shared).fit(X, y)
    assert model.validation_ == ForestClassifier(**shared).fit(X, y).validation_


def test_a_saved_model_keeps_its_selection(tmp_path):
    frame = mixed_frame(n_rows=600)
    model = ROSEFWClassifier(20, min_weight=0.3, random_state=0)
    model.fit(frame, "class", groups="protein").save(tmp_path / "m.rw")
    loaded = load(tmp_path / "m.rw")
    assert flattened(loaded.model_.heads) == flattened(model.model_.heads)
    assert 0 < loaded.support_.sum() < 8
    np.testing.assert_array_equal(loaded.support_, model.weights_ > 0.3)


def test_each_label_gets_its_own_features():
    X, _ = noise(n_rows=500, n_features=12)
    labels = np.column_stack([X[:, 2] > 1, X[:, 9] < -1, np.zeros(500)]).astype(int)
    model = ROSEFWClassifier(20, n_features=1, n_slices=4, random_state=0).fit(X, labels)
    assert [np.flatnonzero(own).tolist() for own in model.support_] == [[2], [9], []]
    assert (model.predict(X) == labels).mean() > 0.98


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize(
    ("y", "groups"), [([0, 1], None), ([0] * 9 + [1], None), ([0, 1, 2], None), ([0, 1] * 9, 0)]
)
def test_tiny_tables_and_one_giant_group_fit_and_say_why_there_is_no_figure(y, groups, paper):
    X, _ = noise(n_rows=len(y))
    model = ROSEFWClassifier.paper(n_features=2) if paper else ROSEFWClassifier(10)
    model.set_params(random_state=0).fit(X, y, groups=groups if groups is None else [0] * len(y))
    assert "reason" in model.validation_
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    "setting",
    [{"n_features": 0}, {"fitness": "slow"}, {"n_slices": 2.5}, {"min_samples_split": "big"}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(RarewoodError, match=next(iter(setting))):
        ROSEFWClassifier(**setting).fit(*noise())
