"""The ensemble as a user meets it."""

import json

import numpy as np
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from samples import flattened, mixed_frame, noise, signal, waived
from sklearn.metrics import f1_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarewood import PTHSClassifier, RarewoodError, load
from rarewood.ensemble import boosting, deep, trials
from rarewood.store import ingest

QUICK = ["logistic", "forest", "kernel_ridge"]


@parametrize_with_checks(
    [PTHSClassifier(members=["forest", "kernel_ridge"], threshold=0.5, n_jobs=1)],
    expected_failed_checks=waived,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def frame():
    return mixed_frame(n_rows=700)


@pytest.fixture(scope="module")
def default(frame):
    return PTHSClassifier(random_state=0, n_jobs=1).fit(frame, "class", groups="protein")


def test_default_is_good_and_knows_how_good(default):
    fresh = mixed_frame(1, 4000)
    hit, called = fresh["class"] == "site", default.predict(fresh) == "site"
    tpr_tnr = called[hit].mean() * (~called)[~hit].mean()
    low, high = default.validation_["intervals"]["tpr_tnr"]
    assert tpr_tnr > 0.72
    assert low < tpr_tnr < high
    assert default.predict_proba(fresh)[:, 1].mean() == pytest.approx(hit.mean(), abs=0.02)
    assert default.feature_importances_[[0, 1, 2, 7]].sum() > 0.7


def test_leaderboard_accounts_for_every_member(default):
    rows = json.loads(json.dumps(default.leaderboard_, allow_nan=False))
    kept = [row for row in rows if row["kept"]]
    assert len({row["member"] for row in rows}) == 22
    assert 1 < len(kept) == len(default.model_.heads[0].scorer.members) <= 7
    assert len({row["cluster"] for row in kept}) == len(kept)
    assert sum(row["weight"] for row in rows) == pytest.approx(1)
    assert {row["reason"].split(":")[0] for row in rows} <= {"kept", "pruned", "dropped", "not run"}


def test_saved_model_predicts_the_same(default, frame, tmp_path):
    default.save(tmp_path / "m.rw")
    loaded = load(tmp_path / "m.rw")
    np.testing.assert_array_equal(loaded.predict_proba(frame), default.predict_proba(frame))
    assert loaded.leaderboard_ == default.leaderboard_


def test_threads_and_workers_change_nothing(default, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fitted(**placement):
        model = PTHSClassifier(random_state=0, **placement)
        return flattened(model.fit(frame, "class", groups="protein").model_)

    assert fitted(n_jobs=2) == flattened(default.model_)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, protocol="tcp://", host="127.0.0.1",
            dashboard_address=None, silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        assert fitted(scheduler=client) == flattened(default.model_)


def test_large_table_gives_one_model_from_memory_and_from_disk(monkeypatch):
    monkeypatch.setattr(ingest, "_SAMPLE_CELLS", 1000)
    monkeypatch.setattr(boosting, "MAX_BAGS", 2)
    monkeypatch.setattr(deep, "MAX_ROWS", 40_000)
    X, y = signal(n_rows=40_000, n_features=8, share=0.4)
    model = PTHSClassifier(members=["boosting", "deep_network", "forest"], bag_size="2MB")
    in_memory = flattened(model.set_params(random_state=0).fit(X, y).model_)
    assert model.validation_["scheme"] == "10% held out, then refitted on all rows"
    assert model.validation_["auc"] > 0.91
    assert max(row["n_rows"] for row in model.leaderboard_) < 11_000
    monkeypatch.setattr(ingest, "_MEMORY_SHARE", 1e-6)
    assert flattened(model.fit(X, y).model_) == in_memory


def test_interrupted_fit_reuses_finished_members(tmp_path, monkeypatch):
    X, y = signal(n_rows=300)
    model = PTHSClassifier(members=QUICK, random_state=0, n_jobs=1)
    fits, fit, stop = [], trials._fit, [0]

    def counted(*arguments):
        fits.append(0)
        if len(fits) == stop[0]:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(trials, "_fit", counted)
    expected, n_fits = flattened(model.fit(X, y).model_), len(fits)
    stop[0] = n_fits + 10
    with pytest.raises(KeyboardInterrupt):
        model.set_params(work_dir=tmp_path).fit(X, y)
    assert flattened(model.fit(X, y).model_) == expected
    assert len(fits) == 2 * n_fits + 1


def test_noise_scores_at_chance_with_the_real_frequency():
    models = [
        PTHSClassifier(members=["forest", "naive_bayes", "neighbours"], random_state=0).fit(
            *noise(s)
        )
        for s in range(10)
    ]
    assert np.mean([model.validation_["auc"] for model in models]) < 0.56
    assert np.mean([model.validation_["tpr_tnr"] for model in models]) < 0.3
    for model in models:
        assert model.validation_["n_rows"] == 1000
        assert model.predict_proba(noise(9)[0])[:, 1].mean() == pytest.approx(0.02, abs=0.008)


def test_groups_of_near_copies_score_at_chance():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 20)
    X, y = rng.normal(size=(40, 5))[groups] + 0.01 * rng.normal(size=(800, 5)), groups % 2
    model = PTHSClassifier(members=QUICK, random_state=0)
    assert model.fit(X, y, groups=groups).validation_["auc"] < 0.7
    assert model.fit(X, y).validation_["auc"] > 0.99


def test_features_selected_from_noise_score_at_chance():
    aucs = []
    for seed in range(3):
        X, y = noise(seed, n_rows=100, n_features=3000, n_positives=30)
        model = PTHSClassifier(members=QUICK, n_features=20, random_state=0).fit(X, y)
        aucs.append(model.validation_["auc"])
        assert np.count_nonzero(model.feature_importances_) <= 20
    assert np.mean(aucs) < 0.62


def test_wide_sparse_table_is_screened():
    X = scipy.sparse.random_array((200, 8000), density=0.002, rng=0, format="lil")
    y = np.arange(200) % 4 == 0
    X[np.flatnonzero(y)[5:], 7900] = 1
    model = PTHSClassifier(members=["logistic", "boosting"], random_state=0).fit(X.tocsr(), y)
    assert model.model_.heads[0].details["n_features"] == 400
    assert model.feature_importances_.argmax() == 7900
    assert model.score(X.tocsr(), y) > 0.95


def test_paper_runs_all_22_and_counts_votes(tmp_path):
    X, y = signal(n_rows=300, share=0.4)
    model = PTHSClassifier.paper(random_state=0, n_features=5).fit(X, y)
    assert sum(row["score"] is not None for row in model.leaderboard_) == 22
    assert model.validation_["n_rows"] == 60
    fresh, labels = signal(1, share=0.4)
    vote = model.model_.heads[0].scorer
    counts = vote.votes @ [member.scores(fresh).argmax(axis=1) for member in vote.members]
    decided = 2 * counts != vote.votes.sum()
    assert (model.predict(fresh) == (2 * counts > vote.votes.sum()))[decided].all()
    assert model.score(fresh, labels) > 0.75


@pytest.mark.parametrize("make", [PTHSClassifier, PTHSClassifier.paper])
def test_many_classes_with_one_too_rare_to_validate(make, tmp_path):
    X, _ = noise(n_rows=500)
    y = np.digitize(X[:, 0], [-1, 0.5])
    y[0] = 9
    model = make(members=QUICK, random_state=0).fit(X, y)
    assert model.validation_["unvalidated_classes"] == [9]
    assert model.validation_["accuracy"] > 0.9
    model.save(tmp_path / "m.rw")
    assert load(tmp_path / "m.rw").score(X, y) > 0.95


@pytest.mark.parametrize("make", [PTHSClassifier, PTHSClassifier.paper])
@pytest.mark.parametrize(("n_positives", "groups"), [(1, None), (2, None), (15, np.zeros(60))])
def test_too_little_to_validate_still_fits_and_says_why(make, n_positives, groups):
    X, y = noise(n_rows=60, n_positives=n_positives)
    X[:, 0] += 8 * y
    model = make(random_state=0).fit(X, y, groups=groups)
    assert "validation needs" in model.validation_["reason"]
    assert model.leaderboard_[0]["reason"].startswith("kept untested")
    assert model.predict_proba(X)[y == 1, 1].min() > np.median(model.predict_proba(X)[:, 1])


def test_odd_columns_trouble_no_member():
    X, y = signal(n_rows=200, share=0.2)
    X = X.astype(float)
    X[:, 3], X[:, 4], X[::3, 5], X[::4, 6], X[::5, 6] = 7, np.nan, np.inf, 1e300, -np.inf
    for rows in (X, X[:, 3:5]):
        model = PTHSClassifier(random_state=0, validation="holdout").fit(rows, y)
        assert np.isfinite(model.predict_proba(rows)).all()
        assert not [row for row in model.leaderboard_ if row["reason"].startswith("failed")]


def test_labels_tuned_for_f1_share_the_threshold_that_serves_them_all(tmp_path):
    def table(seed):
        X, hopeless = noise(seed, n_rows=800, n_positives=40)
        return X, np.c_[X[:, 0] + noise(seed + 9, 800)[0][:, 0] > 0, hopeless].astype(int)

    model = PTHSClassifier("f1", members=["logistic"], random_state=0).fit(*table(0))
    model.save(tmp_path / "m.rw")
    X, Y = table(1)
    f1 = f1_score(Y, load(tmp_path / "m.rw").predict(X), average="micro")
    assert f1 > 0.7
    assert model.threshold_ == pytest.approx([f1 / 2] * 2, abs=0.03)
    assert model.validation_[1]["tnr"] > 0.99


def test_own_estimator_joins_the_pool_but_cannot_be_saved(tmp_path):
    X, _ = noise(n_rows=400, n_features=2)
    y = np.hypot(*X.T) < 0.7
    model = PTHSClassifier(members=["logistic", SVC()], random_state=0).fit(X, y)
    assert model.leaderboard_[0]["member"] == "SVC_1"
    assert model.score(X, y) > 0.9
    with pytest.raises(RarewoodError, match="cannot save a SVC"):
        model.save(tmp_path / "m.rw")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "parameters",
    [
        {"members": ["forest", "oracle"]},
        {"members": []},
        {"members": [3]},
        {"time_limit": -1},
        {"n_features": 0.5},
        {"voting": "loud"},
        {"n_clusters": 0},
        {"bag_size": "1kB"},
    ],
)
def test_bad_parameters_are_refused_by_name(parameters):
    with pytest.raises(RarewoodError, match=next(iter(parameters)).removesuffix("s")):
        PTHSClassifier(**parameters).fit("no-such-file.csv")
