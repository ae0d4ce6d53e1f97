"""Subset sizes, and what ROSEFW-RF holds out while it chooses."""

import numpy as np
import pytest
from samples import flattened, noise, signal, view_of
from sklearn.metrics import roc_auc_score

from rarewood import RarewoodError, ROSEFWClassifier
from rarewood.forest.growing import grow_forest
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import Goal
from rarewood.selection import choosing, rosefw, trials
from rarewood.selection.choosing import Trial, choose_size, select
from rarewood.selection.defw import DEFWSettings
from rarewood.selection.rosefw import ROSEFWSettings, fit_rosefw
from rarewood.selection.subset import Subset, best_features, candidate_sizes
from rarewood.selection.trials import has_many, splits_of, trial_forest, try_forests
from rarewood.store import ingest

QUICK = ROSEFWSettings(ForestSettings(30), DEFWSettings(n_slices=4, slice_rows=200))


def test_counts_and_weights_limit_the_subset_together():
    weights = np.array([0.3, 0.9, 0.3, 0.5, 0.1])
    assert best_features(weights, 3).tolist() == [0, 1, 3]
    sizes = [Subset(*rule).size(weights) for rule in [(2,), (9,), ("auto", 0.3), (1, 0.3)]]
    assert sizes == [2, 5, 2, 1]
    with pytest.raises(RarewoodError, match=r"the highest is 0\.900"):
        Subset(min_weight=0.95).require_some(weights)


@pytest.mark.parametrize("n_features", [1, 2, 3, 8, 631, 100_000])
def test_candidate_sizes_rise_to_every_feature(n_features):
    sizes = candidate_sizes(n_features)
    assert sizes == sorted(set(sizes))
    assert sizes[0] >= 1
    assert sizes[-1] == n_features
    assert min(n_features, 2) <= len(sizes) <= 9


def trial(*shifts):
    """Each size's scores share most of their noise, as those of nested subsets do."""
    rng = np.random.default_rng(0)
    y, shared = np.arange(600) % 2, rng.normal(size=600)
    scores = [shared + 0.5 * rng.normal(size=600) + shift * y for shift in shifts]
    group = np.arange(600, dtype=np.uint64)
    held = [HeldOut(np.column_stack([-own, own]), y, np.ones(600), group) for own in scores]
    return Trial(np.ones(8), {0: dict(zip([2, 4, 8][-len(held) :], held, strict=True))})


@pytest.mark.parametrize(
    ("shifts", "safe", "frugal"), [((0, 2, 1), 4, 4), ((0, 1, 2), 8, 8), ((0, 9, 9), 4, 4)]
)
def test_a_clear_winner_is_chosen(shifts, safe, frugal):
    assert choose_size([trial(*shifts)], [2, 4, 8])[0] == safe
    assert choose_size([trial(*shifts)], [2, 4, 8], frugal=True)[0] == frugal


def test_a_near_tie_goes_to_all_features_or_if_frugal_to_the_fewest():
    plain = choose_size([trial(1, 1)], [4, 8])[1]
    # The shift that closes the gap which chance left between the two.
    even = trial(1 + 4 * (plain[8] - plain[4]), 1)
    assert choose_size([even], [4, 8])[0] == 8
    assert choose_size([even], [4, 8], frugal=True)[0] == 4
    assert choose_size([], [4, 8]) == (8, {})


@pytest.fixture
def watched(monkeypatch):
    """The groups that each ranking saw, each size trial was judged on, and validation scored."""
    seen = {"ranked": [], "judged": [], "validated": []}

    def watch(owner, name, key, groups):
        real = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, **k: seen[key].append(set(groups(*a))) or real(*a, **k)
        )

    def of_view(view):
        return np.concatenate([facts["group"] for facts in view.facts()])

    watch(DEFWSettings, "rank", "ranked", lambda _, view, *rest: of_view(view))
    for module in (choosing, rosefw):
        watch(module, "try_forests", "judged", lambda split, *rest: of_view(split.held_out))
    watch(rosefw, "score_rows", "judged", lambda view, *rest: of_view(view))
    watch(rosefw, "conclude", "validated", lambda view, trees, held_out, *rest: held_out.group)
    return seen


def test_with_many_positives_no_choice_sees_the_validation_groups(watched):
    X, y = signal(n_rows=9000, share=0.3)
    head = fit_rosefw(view_of(X, y, groups=np.arange(9000) // 30), QUICK, Goal(), Runner(1))
    (validated,) = watched["validated"]
    assert len(validated) == pytest.approx(300 / 3, abs=10)
    assert len(watched["ranked"]) == len(watched["judged"]) == 2
    assert not validated & set().union(*watched["ranked"], *watched["judged"])
    assert "withheld" in head.validation["scheme"]
    assert head.details["min_samples_split"] > 2


def test_with_few_positives_each_fold_is_ranked_without_its_rows(watched):
    X, y = signal(n_rows=600, n_features=100)
    head = fit_rosefw(view_of(X, y, groups=np.arange(600) // 6), QUICK, Goal(), Runner(1))
    everything, *by_fold = watched["ranked"]
    assert len(by_fold) == 5
    for ranked, judged in zip(by_fold * 2, watched["judged"], strict=True):
        assert judged == everything - ranked
    assert head.validation["n_positives"] == y.sum()


def test_a_model_that_keeps_every_feature_is_validated_out_of_bag(watched):
    X, y = noise(n_rows=3000, n_features=6, n_positives=900)
    head = fit_rosefw(view_of(X + y[:, None] / 2, y), QUICK, Goal(), Runner(1))
    assert head.validation["scheme"] == "out of bag"
    assert head.details["selection"]["features"] == list(range(6))


def test_a_large_first_fold_rules_out_sizes_and_spares_the_other_folds():
    X, y = noise(n_rows=5000, n_features=8, n_positives=1500)
    found = select(view_of(X + y[:, None], y), QUICK.defw, Subset(), Runner(1))
    assert (found.sizes, len(found.trials)) == ([8], 1)
    assert list(found.aucs) == candidate_sizes(8)
    found = select(view_of(*signal(n_rows=5000, share=0.3)), QUICK.defw, Subset(), Runner(1))
    assert 2 not in found.sizes
    assert len(found.trials) == 5


def test_trials_on_samples_score_as_one_forest_on_all_the_rows_does(monkeypatch):
    (split,) = splits_of(view_of(*signal(n_rows=30_000, share=0.2)), many=True)
    forest = trial_forest(split.training)
    trees = grow_forest(split.training, forest, Runner(1)).trees
    monkeypatch.setattr(trials, "_TRIAL_ROWS", 3000)
    every, idle = try_forests(split, [(forest, None), (forest, np.arange(3, 8))], Runner(1))
    rows = split.held_out.sample(10_000)
    np.testing.assert_array_equal(every.group, rows.group)
    expected = roc_auc_score(rows.y, trees.scores(rows.values())[:, 1])
    assert roc_auc_score(every.y, every.scores[:, 1]) == pytest.approx(expected, abs=0.005)
    assert roc_auc_score(idle.y, idle.scores[:, 1]) == pytest.approx(0.5, abs=0.03)
    np.testing.assert_allclose(every.scores.sum(axis=1), 1, atol=1e-5)


def test_many_rows_in_few_groups_are_not_many():
    X, y = signal(n_rows=9000, share=0.3)
    assert has_many(view_of(X, y))
    assert not has_many(view_of(X, y, groups=np.arange(9000) % 6))


def test_clean_classes_keep_small_leaves():
    X = np.random.default_rng(0).random((9000, 2))
    y = (X * 12).astype(int).sum(axis=1) % 2
    settings = ROSEFWSettings(ForestSettings(10), subset=Subset(2))
    assert fit_rosefw(view_of(X, y), settings, Goal(), Runner(1)).details["min_samples_split"] <= 8


@pytest.mark.parametrize("n_features", [20, "auto"])
def test_features_selected_from_noise_validate_at_chance(n_features):
    models = [
        ROSEFWClassifier(60, n_features=n_features, n_slices=8, random_state=seed).fit(
            *noise(seed, n_rows=150, n_features=3000, n_positives=30)
        )
        for seed in range(3)
    ]
    assert np.mean([model.validation_["auc"] for model in models]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_threads_spilling_and_how_folds_are_shared_out_change_nothing(share, monkeypatch):
    X, y = signal(n_rows=40_000, share=share)

    def fitted(**placement):
        model = ROSEFWClassifier(12, n_slices=4, slice_rows=200, random_state=0, **placement)
        return flattened(model.fit(X, y).model_.heads)

    monkeypatch.setattr(trials, "TRIAL_TREES", 8)
    expected = fitted(n_jobs=1)
    monkeypatch.setattr(choosing, "_SMALL_CELLS", 0)
    monkeypatch.setattr(ingest, "_MEMORY_SHARE", 0.001)
    assert fitted(n_jobs=2, memory="500MB") == expected
