"""Schemes, racing, time limits, memory and faults."""

import time

import numpy as np
import pytest
from samples import signal, view_of
from sklearn.linear_model import LogisticRegression

from rarewood import PTHSClassifier, RarewoodError
from rarewood.ensemble import contest, pool, trials
from rarewood.ensemble.settings import PTHSSettings
from rarewood.ensemble.splits import plan_scheme
from rarewood.ensemble.timing import fair_share


def reasons(model):
    return {row["member"]: row["reason"] for row in model.leaderboard_}


@pytest.mark.parametrize(
    ("n_rare", "n_groups", "words"),
    [
        (100, 500, "5 folds, then refitted on all rows"),
        (3000, 500, "40% held out, then refitted on all rows"),
        (20_000, 500, "10% held out, then refitted on all rows"),
        (50_000, 5000, "5% held out"),
        (50_000, 500, "10% held out"),
        (20_000, 60, "40% held out, then refitted on all rows"),
        (20_000, 12, "5 folds, then refitted on all rows"),
    ],
)
def test_scheme_follows_the_rare_rows_and_keeps_groups_whole(n_rare, n_groups, words):
    X, y = signal(n_rows=110_000, n_features=3, share=n_rare / 110_000)
    scheme = plan_scheme(view_of(X, y, groups=np.arange(len(y)) % n_groups), PTHSSettings(), "auc")
    assert scheme.words(len(scheme.splits), scheme.refit) == words
    for split in scheme.splits:
        assert not set(split.training.sample(len(y)).group) & set(split.rows.group)


@pytest.mark.parametrize(("smallest", "n_splits"), [(200, 2), (40, 5)])
def test_many_classes_need_fewer_folds_unless_one_is_small(smallest, n_splits):
    y = np.repeat(np.arange(30), [smallest] + [200] * 29)
    view = view_of(signal(n_rows=len(y), n_features=3)[0], y)
    assert len(plan_scheme(view, PTHSSettings(), "auc").splits) == n_splits


@pytest.mark.parametrize(
    ("wanted", "n_rows", "kept"),
    [("auto", 20, 100), ("auto", 300, 600), ("auto", 9000, 2000), (7, 20, 7), (None, 20, 5000)],
)
def test_few_rows_get_few_features(wanted, n_rows, kept):
    assert PTHSSettings(n_features=wanted).n_kept(n_rows, 5000) == kept


def test_bags_fit_their_budget_on_any_table():
    for counts, n_features in (([39_000_000, 765_000], 631), ([10**9, 10**8], 3), ([999] * 90, 50)):
        shape = pool.Shape(np.array(counts), 1.0, n_features, 2 * n_features)
        for member in pool.POOL:
            rows = member.rows_within(240_000_000, shape)
            assert rows > 3000
            assert member.bytes_for(rows, shape) <= 250_000_000


def test_too_little_memory_is_refused_before_any_member_runs(monkeypatch):
    monkeypatch.setattr(contest, "run_trial", None)
    X, y = signal(n_rows=20_000, share=0.3)
    with pytest.raises(RarewoodError, match="bag_size"):
        PTHSClassifier(memory="500MB").fit(X, y)


def test_weak_members_are_raced_out_by_rows_or_by_scores(monkeypatch):
    X, _ = signal(n_rows=6000, n_features=4)
    y = X[:, 0] * X[:, 3] > 0.6
    members = ["logistic", "forest", "boosting"]
    model = PTHSClassifier(members=members, random_state=0)
    assert reasons(model.fit(X, y))["logistic"].startswith("raced out after one fold")
    monkeypatch.setattr(contest, "_HEAT_FROM_CELLS", 0)
    assert reasons(model.fit(X, y))["logistic"].startswith("raced out on 2,000 rows")
    assert model.leaderboard_[-1]["score"] < 0.5 < 0.9 < model.validation_["tpr_tnr"]


class Broken(LogisticRegression):
    def fit(self, X, y):
        raise FloatingPointError("it diverged")


def test_a_member_that_throws_is_recorded_and_the_others_go_on():
    X, y = signal(n_rows=300)
    model = PTHSClassifier(members=[Broken(), "forest"], random_state=0).fit(X, y)
    assert reasons(model) == {
        "forest": "kept: the best member",
        "Broken_0": "failed with FloatingPointError: it diverged",
    }
    with pytest.raises(RarewoodError, match=r"no member .* it diverged"):
        PTHSClassifier(members=[Broken()]).fit(X, y)


def test_a_member_whose_refit_fails_keeps_its_first_model(monkeypatch):
    fit = trials._fit
    monkeypatch.setattr(trials, "_fit", lambda o, supply: 1 / 0 if supply.final else fit(o, supply))
    model = PTHSClassifier(members=["logistic"], random_state=0).fit(*signal())
    assert model.validation_["scheme"] == "5 folds"
    assert model.score(*signal(1)) > 0.8


@pytest.fixture
def clock(monkeypatch):
    """A clock that only members move: the forest by 2 ms a row, the others by 0.1 ms."""
    now, fit = [0.0], trials._fit
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slow_fit(order, supply):
        now[0] += supply.limits.sum() * (2e-3 if order.member.name == "forest" else 1e-4)
        return fit(order, supply)

    monkeypatch.setattr(trials, "_fit", slow_fit)
    return now


@pytest.mark.parametrize("limit", [5, 30, 60, 2000])
def test_time_limit_shrinks_slow_members_to_fit(clock, limit):
    X, y = signal(n_rows=8000)
    model = PTHSClassifier(members=["logistic", "forest"], racing=False, time_limit=limit)
    model.set_params(n_jobs=1, random_state=0).fit(X, y)
    rows = {row["member"]: row["n_rows"] for row in model.leaderboard_}
    assert clock[0] <= limit
    assert model.validation_["auc"] > 0.88
    if limit >= 30:
        assert rows["logistic"] == 8000
        assert (rows["forest"] == 8000) == (limit == 2000)


def test_short_time_goes_to_the_best_members(clock):
    members = ["logistic", "naive_bayes", "forest"]
    model = PTHSClassifier(members=members, time_limit=40, n_jobs=1, random_state=0)
    assert reasons(model.fit(*signal(n_rows=8000)))["forest"].startswith("out of time: behind on")
    assert model.validation_["scheme"] == "5 folds, then refitted on all rows"


def test_an_impossible_limit_still_gives_a_validated_model(clock):
    model = PTHSClassifier(time_limit=0.001, n_jobs=1, random_state=0).fit(*signal(n_rows=8000))
    assert reasons(model)["boosting"] == "out of time"
    assert model.validation_["auc"] > 0.85
    assert model.validation_["scheme"] == "20% held out"


def test_labels_share_one_time_limit(clock):
    X, _ = signal(n_rows=4000)
    model = PTHSClassifier(members=["logistic", "forest"], time_limit=40, n_jobs=1, random_state=0)
    assert model.fit(X, X[:, :3] > 1).score(X, X[:, :3] > 1) > 0.9
    assert clock[0] <= 40


def test_those_who_ask_little_leave_more_for_the_rest():
    assert fair_share([1, 2, 50, np.inf], 13) == 5
    assert fair_share([1, 2], 13) == np.inf
