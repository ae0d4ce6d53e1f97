"""Pruning, selection and voting on made-up members."""

from itertools import combinations

import numpy as np
import pytest

from rarewood.ensemble.choosing import Candidates, choose
from rarewood.ensemble.hierarchy import circulate, kappa
from rarewood.ensemble.pruning import cluster_by_mistakes, cluster_by_residuals, survivors
from rarewood.ensemble.settings import PTHSSettings
from rarewood.predictors.layers import softmax
from rarewood.predictors.vote import MajorityVote


def candidates_of(margins, y, owners=None):
    scores = np.array([softmax(each[:, None]) for each in margins], np.float32)
    owners = np.arange(len(scores)) if owners is None else np.array(owners)
    return Candidates(scores, owners, y, np.ones(len(y)), np.arange(len(y), dtype="u8"), y)


@pytest.mark.parametrize("seed", range(20))
def test_voting_by_halves_equals_a_plain_vote(seed):
    rng = np.random.default_rng(seed)
    n_members, n_classes = rng.integers(1, 12), rng.integers(2, 5)
    shares = rng.dirichlet(np.ones(n_classes), (n_members, 200))
    votes = rng.integers(1, 3, n_members)
    found = MajorityVote((), votes.astype(float)).join(shares.__getitem__)
    for row in range(200):
        counts = np.bincount(shares[:, row].argmax(axis=1), votes, n_classes)
        means = votes @ shares[:, row]
        assert found[row].argmax() == max(range(n_classes), key=lambda c: (counts[c], means[c]))
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_kappa_follows_its_definition():
    right = np.random.default_rng(0).random((5, 80)) < 0.7
    disagreement = np.mean([np.mean(a != b) for a, b in combinations(right, 2)])
    weight, p = np.full(80, 1 / 80), right.mean()
    assert kappa(right, weight) == pytest.approx(1 - disagreement / (2 * p * (1 - p)))
    assert kappa(right[:1], weight) == np.inf
    assert kappa(right | True, weight) == 1


def test_members_that_err_alike_share_a_cluster_and_its_best_survives():
    rng = np.random.default_rng(0)
    family = np.repeat(np.arange(3), 4)
    wrong = (np.arange(300) // 100 == family[:, None]) & (rng.random((12, 300)) < 0.8)
    by_residuals = cluster_by_residuals(wrong + 0.0, 3, best=5)
    assert len(set(zip(family, by_residuals, strict=True))) == len(set(by_residuals)) == 3
    starts = [cluster_by_mistakes(wrong, 3, np.random.default_rng(seed)) for seed in range(20)]
    assert any(len(set(zip(family, c, strict=True))) == len(set(c)) == 3 for c in starts)
    errors = wrong.sum(axis=1)
    kept = survivors(by_residuals, errors)
    assert errors[kept].tolist() == sorted(errors.reshape(3, 4).min(axis=1))


def test_identical_and_faultless_members_make_one_cluster():
    wrong = np.zeros((6, 50), bool)
    assert not cluster_by_mistakes(wrong, 10, np.random.default_rng(0)).any()
    assert not cluster_by_residuals(wrong + 0.0, 7, 0).any()


def test_circulation_needs_accuracy_and_diversity_and_can_seat_a_member_twice():
    accuracies = {(0,): 0.7, (0, 1): 0.9, (0, 2): 0.75, (0, 2, 0): 0.8}
    chosen = circulate(
        [0, 1, 2], lambda voters: accuracies.get(tuple(voters), 0), lambda voters: 1 in voters
    )
    assert chosen == [0, 2, 0]


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_selection_takes_the_complements_and_leaves_copies_and_noise(voting):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 3000)
    views = 2 * y - 1 + 1.5 * rng.normal(size=(3, 3000))
    copies = views[0] + 0.3 * rng.normal(size=(3, 3000))
    margins = np.vstack([rng.normal(size=(2, 3000)), copies, views])
    candidates = candidates_of(margins, y, [0, 1, 2, 3, 4, 4, 5, 6])
    choice = choose(candidates, PTHSSettings(voting=voting), 1.0, 0)
    assert not choice.votes[:2].any()
    assert choice.votes[5:].all()
    assert np.mean(choice.scores(candidates).argmax(axis=1) == y) > 0.82  # one view gives 0.75
    if voting == "soft":
        assert candidates.setting(choice.tuned[4]) == 1


def test_few_rare_rows_spread_the_votes_and_many_concentrate_them():
    def seated(n_rare):
        rng = np.random.default_rng(0)
        y = (np.arange(4000) < n_rare).astype(int)
        shared = 2.0 * y - 1 + rng.normal(size=4000)
        margins = shared + np.linspace(0, 1, 6)[:, None] * rng.normal(size=(6, 4000))
        return len(choose(candidates_of(margins, y), PTHSSettings(), 1.0, 0).seated)

    assert seated(2000) <= 3 < 5 <= seated(15)


def test_thinning_keeps_rare_rows_and_class_totals():
    y = (np.arange(100_000) % 1000 == 0).astype(int)
    thin = candidates_of(np.zeros((1, len(y))), y).thinned()
    assert thin.y.sum() == 100
    assert len(thin.y) <= 10_100
    assert np.bincount(thin.y, thin.share) == pytest.approx(np.bincount(y), rel=0.001)
