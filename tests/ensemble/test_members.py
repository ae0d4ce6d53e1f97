"""Each frozen member predicts what the library that fitted it would."""

import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from samples import mixed_frame, signal, view_of
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from rarewood.ensemble import deep, feeding, kernels, learners
from rarewood.ensemble.bags import Supply, balanced, class_limits
from rarewood.ensemble.freezing import freeze_lightgbm
from rarewood.ensemble.pool import POOL
from rarewood.ensemble.trials import Order, run_trial
from rarewood.plain import pack, unpack
from rarewood.predictors.layers import softmax
from rarewood.scoring.metrics import score
from rarewood.store import ingest

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MEMBERS = {member.name: member for member in POOL}


def supply_of(n_classes, n_rows=400, seed=0):
    """Numbers, missing values and a nominal column."""
    frame = mixed_frame(seed, n_rows).drop(columns="protein")
    y = (frame.pop("class") == "site").to_numpy(int)
    y[(frame["f0"] < -0.8) & (n_classes > 2)] = 2
    return Supply(view_of(frame, y), n_rows)


@pytest.fixture(scope="module", params=[2, 3])
def problem(request):
    return supply_of(request.param), supply_of(request.param, seed=1).bag()


def test_the_pool_has_22_members():
    assert len(MEMBERS) == len(POOL) == 22


@pytest.mark.parametrize("name", MEMBERS)
def test_member_learns_and_survives_saving(problem, name, monkeypatch):
    monkeypatch.setattr(deep, "_FEWEST_STEPS", 100)
    (supply, fresh), member = problem, MEMBERS[name]
    order = pickle.loads(pickle.dumps(Order(member, member.grid[-1:], supply)))
    trial = run_trial(order)
    assert trial.failure is None
    scorer = unpack(pack(trial.models[0].scorer))
    scorer.check_shape(fresh.n_features, fresh.n_classes)
    shares = scorer.scores(fresh.X)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(scorer.scores(fresh.X[7:8]), shares[7:8], atol=1e-9)
    assert score("auc", fresh.y, shares) > 0.6


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("logistic", "LogisticRegression"),
        ("linear_svm", "LinearSVC"),
        ("naive_bayes", "GaussianNB"),
        ("network", "MLPClassifier"),
        ("tree", "DecisionTreeClassifier"),
        ("random_tree", "ExtraTreeClassifier"),
        ("extra_trees", "ExtraTreesClassifier"),
        ("bagging", "BaggingClassifier"),
        ("adaboost_stumps", "AdaBoostClassifier"),
        ("adaboost_trees", "AdaBoostClassifier"),
    ],
)
def test_frozen_equals_scikit_learn(problem, name, library, monkeypatch):
    (supply, fresh), kind, fitted = problem, getattr(learners, library), []
    fit = kind.fit
    monkeypatch.setattr(kind, "fit", lambda own, *data: fitted.append(own) or fit(own, *data))
    frozen = MEMBERS[name].learn(supply.bag(), supply, **MEMBERS[name].grid[-1]).scorer
    Z, (model,) = frozen.preprocessor.transform(fresh.X), fitted
    if name == "linear_svm":
        expected = softmax(learners.MARGIN_GAIN * model.decision_function(Z).reshape(len(Z), -1))
    else:
        expected = model.predict_proba(Z)
    scorer = replace(frozen.scorer, softening=1.0) if name == "naive_bayes" else frozen.scorer
    np.testing.assert_allclose(scorer.scores(Z), expected, atol=1e-5)


def test_frozen_kernel_machines_equal_scikit_learn(problem):
    supply, fresh = problem
    bag = supply.bag()
    preprocessor, Z = bag.prepared("robust")
    new = preprocessor.transform(fresh.X)
    svm = kernels.rbf_svm(bag, supply, C=3, gamma=1).scorer.scorer
    peer = SVC(C=3, gamma=svm.gamma).fit(Z, bag.y == bag.n_classes - 1, bag.weight)
    margins = svm.margins(new)[:, -1] / learners.MARGIN_GAIN
    np.testing.assert_allclose(margins, peer.decision_function(new), atol=0.03)  # its tolerance

    ridge = kernels.kernel_ridge(bag, supply, alpha=2).scorer.scorer
    peer = KernelRidge(2, kernel="precomputed")

    def laplace(rows):
        return np.exp(-np.sqrt(ridge.gamma) * np.linalg.norm(rows[:, None] - Z, axis=2))

    peer.fit(laplace(Z), (bag.y == 0) - 1 / bag.n_classes, bag.weight)
    gain = learners.MARGIN_GAIN * (2 + np.log(bag.n_classes / 2))
    np.testing.assert_allclose(
        ridge.margins(new)[:, 0] / gain, peer.predict(laplace(new)), atol=1e-3
    )


@pytest.mark.parametrize("by_distance", [False, True])
def test_frozen_neighbours_equal_scikit_learn(problem, by_distance):
    supply, fresh = replace(problem[0], balance=0), problem[1]
    bag = supply.bag()
    preprocessor, Z = bag.prepared("robust")
    peer = KNeighborsClassifier(5, weights="distance" if by_distance else "uniform").fit(Z, bag.y)
    found = learners.neighbours(bag, supply, 5, by_distance).scorer.scores(fresh.X)
    np.testing.assert_allclose(
        found, peer.predict_proba(preprocessor.transform(fresh.X)), atol=1e-5
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("smallest_leaf", [3, 5000])
def test_frozen_lightgbm_equals_lightgbm(n_classes, smallest_leaf):
    """With level sets of several words, values missing only at prediction, and bare leaves."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5)).astype(np.float32)
    X[:, 0], X[:, 1] = rng.integers(0, 90, 3000), rng.integers(0, 3, 3000)
    y = (X[:, 0] % 3 + X[:, 1] + (X[:, 2] > 0.3) + (X[:, 3] > -1)).astype(int) % n_classes
    X[::7, 0] = X[::5, 2] = X[2000::3, 3] = X[2000::4, 1] = np.nan
    X[2000::9, 0] = 200
    parameters = {"objective": "multiclass", "num_class": 3} if n_classes > 2 else {}
    parameters = {"objective": "binary", "verbose": -1, "num_threads": 1} | parameters
    parameters |= {"min_data_in_leaf": smallest_leaf, "min_data_per_group": 3}
    parameters |= {"feature_pre_filter": False}
    rows = lightgbm.Dataset(X[:2000], y[:2000], categorical_feature=[0, 1], params=parameters)
    booster = lightgbm.train(parameters, rows, 15)
    frozen = unpack(pack(freeze_lightgbm(booster)))
    expected = booster.predict(X, raw_score=True, num_threads=1).reshape(len(X), -1)
    np.testing.assert_allclose(frozen.margins(X), expected, atol=1e-5)
    assert bool(len(frozen.parts[0].sets)) == (smallest_leaf == 3)


@pytest.fixture
def binned(monkeypatch):
    """A table that counts as too large to keep its raw values, with bags of a third of it."""
    monkeypatch.setattr(ingest, "_SAMPLE_CELLS", 1000)
    frame = mixed_frame(n_rows=9000).drop(columns="protein")
    view = view_of(frame, "class")
    assert view.store.raw is None
    return Supply(view, 500)


def test_boosting_goes_on_through_fresh_bags_in_silence(binned, monkeypatch, capfd):
    seen, start = [], feeding.start_booster
    monkeypatch.setattr(
        feeding,
        "start_booster",
        lambda bag, *rest: seen.append(set(bag.rows.number)) or start(bag, *rest),
    )
    (short, full), _ = MEMBERS["boosting"].fit(binned, MEMBERS["boosting"].grid)
    assert len(seen) == 3
    assert not seen[0] & seen[1]
    (trees,) = full.scorer.parts
    assert len(trees.roots) > 2.5 * len(short.scorer.parts[0].roots)
    assert len(trees.sets)  # the nominal column is split as sets
    everything = replace(binned, n_rows=9000).bag()
    shares = full.scorer.scores(everything.X)
    assert score("auc", everything.y, shares) > 0.93
    # Were each stretch to start afresh, the summed margins would be far too bold.
    assert np.abs(np.log(shares[:, 1] / shares[:, 0])).mean() < 6
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["boosting", "deep_network"])
def test_iterative_members_stop_at_the_deadline_with_a_model(binned, name, monkeypatch):
    checks = []
    monkeypatch.setattr(Supply, "late", lambda _: checks.append(0) or len(checks) > 5)
    models, _ = MEMBERS[name].fit(binned, MEMBERS[name].grid)
    bag = binned.bag()
    assert len(checks) <= 7
    assert all(score("auc", bag.y, model.scorer.scores(bag.X)) > 0.8 for model in models)


def test_frozen_deep_network_is_the_mean_of_scikit_learns():
    X, y = signal(n_rows=512, share=0.4)
    centres, gains = np.linspace(-1, 1, 8, dtype="f4"), np.linspace(0.5, 2, 8, dtype="f4")
    networks, Z = [deep._Network(200, 2, seed) for seed in range(3)], (X - centres) * gains
    for network in networks:
        network.learn(Z, y, np.ones(len(y), "f4"))
    odds = [np.divide(*network.model.predict_proba(Z).T[::-1]) for network in networks]
    found = deep._side_by_side(networks, centres, gains).outputs(X)[:, 0]
    np.testing.assert_allclose(found, np.log(odds).mean(axis=0), atol=1e-4)


def test_bags_keep_the_rare_rows_and_fit_their_size():
    counts = np.array([100_000, 30, 4000, 0])
    assert class_limits(counts, 5030, 1).tolist() == [2500, 30, 2500, 0]
    assert class_limits(counts, 10_030, 1).tolist() == [6000, 30, 4000, 0]
    assert class_limits(counts, 1e6, 1).tolist() == counts.tolist()
    assert class_limits(counts, 10_403, 0).tolist() == pytest.approx([10_000, 20, 400, 0], abs=1)
    X, y = signal(n_rows=20_000, share=0.01)
    bag = Supply(view_of(X, y), 1000).bag()
    assert bag.y.sum() == 200
    assert len(bag.y) == pytest.approx(1000, rel=0.1)
    assert bag.weight[bag.y == 1].sum() == pytest.approx(bag.weight[bag.y == 0].sum())


def test_class_weights_run_from_natural_to_equal_and_spare_lone_rows():
    y, share = np.repeat([0, 1, 2], [50, 10, 1]), np.repeat([20.0, 1, 1], [50, 10, 1])
    natural, equal = (np.bincount(y, balanced(y, share, balance)) for balance in (0, 1))
    assert natural / natural[1] == pytest.approx([100, 1, 0.1])
    assert equal / equal[1] == pytest.approx([1, 1, 0.25])
