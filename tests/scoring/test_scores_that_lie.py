"""Ways in which scores come out too good, each with the result that is right."""

import numpy as np
import pandas as pd
import pytest
from samples import noise, signal, view_of

import rarewood as package
from rarewood import ForestClassifier, RarewoodError
from rarewood.predictors.operating import at_operating_point
from rarewood.scoring.decide import best_threshold, sweep
from rarewood.scoring.folds import Folds
from rarewood.scoring.metrics import score

CLASSIFIERS = ["ForestClassifier", "ROSEFWClassifier", "PTHSClassifier"]


def near_copies(seed, spread):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(40), 20)
    X = rng.normal(size=(40, 5))[group] + spread * rng.normal(size=(800, 5))
    return X, (rng.permutation(40) < 15)[group], group


@pytest.mark.parametrize("sampling", ["over", "under", "mixed", "cost", "none"])
def test_noise_scores_chance_out_of_bag_on_every_row_at_its_real_frequency(sampling):
    aucs = []
    for seed in range(8):
        forest = ForestClassifier(100, sampling=sampling, random_state=seed).fit(*noise(seed))
        assert (forest.validation_["n_rows"], forest.validation_["n_positives"]) == (1000, 20)
        assert forest.predict_proba(noise(99)[0])[:, 1].mean() == pytest.approx(0.02, abs=0.006)
        aucs.append(forest.validation_["auc"])
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.08)


def test_rows_that_the_user_oversampled_share_their_bag():
    X, y = noise()
    copies = np.repeat(np.arange(1000), 1 + 48 * y)
    assert ForestClassifier(random_state=0).fit(X[copies], y[copies]).validation_["auc"] < 0.7


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_groups_of_near_copies_score_chance(name):
    aucs = []
    for seed in range(3):
        X, y, group = near_copies(seed, 0.01)
        model = getattr(package, name)(random_state=seed).fit(X, y, groups=group)
        aucs.append(model.validation_["auc"])
    assert np.mean(aucs) < 0.68


def test_near_copies_do_flatter_without_their_groups():
    X, y, _ = near_copies(0, 0.01)
    assert ForestClassifier(random_state=0).fit(X, y).validation_["auc"] > 0.99


def test_selecting_among_noise_scores_chance_in_cv_and_in_validation(rarewood):
    X, y = noise(0, 100, 3000, 40)
    pd.DataFrame(X).add_prefix("f").assign(label=y).to_parquet("noise.parquet")
    selecting = ["noise.parquet", "--method", "rosefw", "--set", "n_features=20", "--json"]
    assert rarewood("train", *selecting, "-o", "m.rw")["auc"] < 0.68
    assert rarewood("cv", *selecting, "--folds", 3)["auc"] < 0.68


def test_the_threshold_sweep_is_exact():
    probability = np.array([0.001] * 50 + [0.002] * 5 + [0.9])
    curve = sweep(probability, probability > 0.001, np.ones(56))
    assert 0.001 < best_threshold(curve, "tpr_tnr") < 0.002


def test_a_repeated_row_has_one_fold_unless_groups_say_otherwise():
    X, y = (np.concatenate([a, a]) for a in signal(n_rows=300))
    for groups, together in ((None, True), (np.arange(600), False)):
        view = view_of(X, y, groups=groups)
        folds = Folds.of(view, 5).assign(view.sample(600).group)
        assert (folds[:300] == folds[300:]).all() == together


def test_conflicting_labels_are_reported_and_random_splits_flatter(rarewood):
    X, y, _ = near_copies(0, 0)
    y[0] = ~y[0]
    pd.DataFrame(X).add_prefix("f").assign(label=y).to_csv("copies.csv", index=False)
    honest = rarewood("cv", "copies.csv", "--method", "forest", "--json")
    assert (honest["data"]["repeated_rows"], honest["data"]["conflicting_rows"]) == (760, 20)
    assert honest["auc"] < 0.75
    assert (
        rarewood("cv", "copies.csv", "--method", "forest", "--split", "random", "--json")["auc"]
        > 0.99
    )
    assert "20 rows have the same features but conflicting" in rarewood(
        "train", "copies.csv", "--method", "forest", "-o", "m.rw"
    )


def test_copies_are_caught_among_mostly_zero_rows():
    X, y = noise(n_features=40)
    X *= np.random.default_rng(1).random(X.shape) > 0.9
    copies = np.repeat(np.arange(1000), 1 + y)
    assert ForestClassifier(random_state=0).fit(X[copies], y[copies]).validation_["auc"] < 0.7


def test_precision_is_not_flattered_by_sampling_the_negatives():
    forest = ForestClassifier(50, random_state=0).fit(*signal(0, 100_000, 4, 0.001))
    X, y = signal(1, 100_000, 4, 0.001)
    tested = score("average_precision", y, forest.predict_proba(X))
    assert forest.validation_["average_precision"] < tested + 0.06
    with pytest.raises(RarewoodError, match="no threshold reached"):
        at_operating_point(forest.model_, min_precision=0.9)


def test_a_stray_label_spoils_neither_the_model_nor_its_scores(rarewood):
    X, _ = noise(n_rows=5000)
    y = (X[:, 0] * X[:, 1] > 0.5).astype(int)
    y[0] = 2
    pd.DataFrame(X).add_prefix("f").assign(label=y).to_parquet("t.parquet")
    for command in (["train", "-o", "m.rw"], ["cv"]):
        found = rarewood(*command, "t.parquet", "--method", "forest", "--trees", 50, "--json")
        assert found["unvalidated_classes"] == [2]
        assert min(found["auc"], found["accuracy"]) > 0.96


def test_rows_that_must_repeat_are_not_taken_for_copies():
    X = np.random.default_rng(0).integers(0, 2, (400, 2))
    y = X[:, 0] ^ X[:, 1]
    forest = ForestClassifier(random_state=0).fit(X, y)
    assert forest.validation_["accuracy"] == 1
    assert (forest.predict(X) == y).all()


def test_validation_foretells_the_test_score_and_probabilities_are_calibrated():
    forest = ForestClassifier(random_state=0).fit(*signal(0, 8000))
    X, y = signal(1, 30_000)
    predicted, p = forest.predict(X), forest.predict_proba(X)[:, 1]
    tested = predicted[y == 1].mean() * (1 - predicted[y == 0].mean())
    assert forest.validation_["tpr_tnr"] == pytest.approx(tested, abs=0.04)
    for own in (p < 0.03, (p > 0.1) & (p < 0.3), p > 0.5):
        assert y[own].mean() == pytest.approx(p[own].mean(), rel=0.3, abs=0.005)


def genotypes(seed, n_rows, n_features):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 3, (n_rows, n_features)), rng.random(n_rows) < 0.2


@pytest.mark.parametrize(("n_rows", "n_features"), [(200, 6), (3000, 9), (100, 4)])
@pytest.mark.parametrize(("of_rare", "of_common"), [(2, 2), (4, 4), (4, 1)])
def test_copies_are_caught_in_narrow_discrete_tables(n_rows, n_features, of_rare, of_common):
    aucs = []
    for seed in range(4):
        X, y = genotypes(seed, n_rows, n_features)
        copies = np.repeat(np.arange(n_rows), np.where(y, of_rare, of_common))
        forest = ForestClassifier(50, random_state=0).fit(X[copies], y[copies])
        aucs.append(forest.validation_["auc"])
    assert np.mean(aucs) < 0.62


def test_repeats_that_chance_explains_show_an_interaction_and_are_counted():
    X, _ = genotypes(0, 800, 4)
    forest = ForestClassifier(50, random_state=0).fit(X, X.sum(axis=1) % 3 == 0)
    assert forest.validation_["auc"] > 0.99
    assert forest.model_.training.summary["repeats_held_out_apart"] == 800 - 3**4


def test_evaluate_counts_the_rows_of_groups_that_were_trained_on(rarewood):
    X, y, group = near_copies(0, 0.01)
    frame = pd.DataFrame(X).add_prefix("f").assign(patient=[f"p{g}" for g in group], label=y)
    frame[:600:2].to_csv("train.csv", index=False)
    frame[501::2].to_csv("test.csv", index=False)
    frame[600:].to_csv("new.csv", index=False)
    rarewood("train", "train.csv", "-o", "m.rw", "--method", "forest", "--group", "patient")
    assert "50 of these rows have a group that training" in rarewood("evaluate", "m.rw", "test.csv")
    assert rarewood("evaluate", "m.rw", "new.csv", "--json")["data"]["rows_of_training_groups"] == 0
