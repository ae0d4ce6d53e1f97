"""The preprocessor against a plain twin, and the checks that frozen members make on loading."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

from rarewood import RarewoodError
from rarewood.ensemble.preparing import fit_preprocessor
from rarewood.jobs.keeping import fingerprint
from rarewood.plain import pack, unpack
from rarewood.predictors.bayes import NaiveBayes
from rarewood.predictors.boosted import Boosted
from rarewood.predictors.distances import Anchors, KernelMachine, Neighbours
from rarewood.predictors.layers import Layers
from rarewood.predictors.preprocessor import Narrowed, Prepared
from rarewood.predictors.vote import Blend, MajorityVote, OneAgainstRest


def odd_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 7)).astype(np.float32)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = 7, np.nan, rng.integers(0, 3, 300), rng.integers(0, 4, 300)
    X[::9, 0] = X[::8, 3] = np.nan
    X[0, 5], X[1, 5], X[:, 6] = 3e38, -3e38, X[:, 6] * 1e-42
    return X, np.array([0, 0, 0, 3, 0, 0, 0])


@pytest.mark.parametrize("style", ["standard", "robust", "graded"])
def test_preprocessor_equals_its_plain_twin(style):
    X, n_levels = odd_table()
    made = unpack(pack(fit_preprocessor(X, n_levels, style)))
    assert made.numeric.tolist() == [0, 4, 5, 6]
    assert made.flagged.tolist() == [0, 3, 3, 3, 3] + [4] * 4 * (style == "graded")
    z = np.nan_to_num((X[:, made.numeric].astype(float) - made.centres) * made.scales)
    flags = np.nan_to_num(X[:, made.flagged], nan=-1) == made.levels
    expected = np.hstack([z / np.sqrt(1 + (z / made.limit) ** 2), flags])
    for rows in (X, np.asfortranarray(X), scipy.sparse.csr_array(X)):
        np.testing.assert_allclose(made.transform(rows), expected, atol=1e-5)


def test_indicators_are_limited_to_the_commonest_levels():
    X = np.random.default_rng(0).geometric(0.02, (3000, 40)).astype(np.float32) % 254
    made = fit_preprocessor(X, np.full(40, 254), "robust")
    assert made.width == 2000
    assert made.levels.max() < 120


@pytest.mark.parametrize("filled", [[0.02], [0.0, 0.03, 0.5, 1.0], [1.0]])
def test_distances_equal_scipys_however_many_cells_are_zero(filled):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(260, 40)).astype(np.float32)
    X *= rng.random(X.shape) < np.resize(filled, 40)
    anchors, expected = Anchors(X[:200]), cdist(X[150:], X[:200], "sqeuclidean")
    found = anchors.squared_distances(X[150:])
    np.testing.assert_allclose(found, expected, atol=1e-8)
    assert not found[np.arange(50), np.arange(150, 200)].any()
    np.testing.assert_allclose(anchors.squared_distances(X[150:], np.float32), expected, atol=1e-3)


def test_predicting_leaves_a_fingerprint_as_it_was():
    machine = replace(KERNEL)
    before = fingerprint(machine)
    machine.scores(ROWS)
    assert fingerprint(machine) == before


def test_neighbours_at_equal_distance_all_vote():
    rows, votes = np.float32([[0], [2], [2], [9]]), np.float32([[1, 0], [0, 1], [0, 1], [1, 0]])
    shares = Neighbours(rows, votes, 1, False).scores(np.float32([[1], [8]]))
    np.testing.assert_allclose(shares, [[1 / 3, 2 / 3], [1, 0]])


LINEAR = Layers.of([np.ones((3, 1))], [np.zeros(1)])
ROWS, ONES = np.eye(3, dtype=np.float32), np.ones(3, np.float32)
KERNEL = KernelMachine(ROWS, 1.0, "laplace", LINEAR, ONES)
NEIGHBOURS = Neighbours(ROWS, ROWS[:, :2] + 1, 2, True)
BAYES = NaiveBayes(np.zeros((2, 3)), np.ones((2, 3)), np.ones(2))
PREPARED = Prepared(fit_preprocessor(ROWS, np.zeros(3), "robust"), LINEAR)
NARROWED = Narrowed(LINEAR, np.int32([2, 1, 0]), np.ones(2, bool))
BLEND = Blend((LINEAR, KERNEL), np.ones(2), np.zeros(2), 0.01)
VOTE = MajorityVote((LINEAR, BAYES), np.ones(2))


@pytest.mark.parametrize(
    ("sound", "damage"),
    [
        (LINEAR, {"weights": (np.ones((4, 1), np.float32),)}),
        (LINEAR, {"biases": (np.float32([np.nan]),)}),
        (LINEAR, {"weights": (), "biases": ()}),
        (KERNEL, {"rows": ROWS[:2]}),
        (KERNEL, {"gamma": -1.0}),
        (KERNEL, {"gains": ONES[:2]}),
        (KERNEL, {"head": BAYES}),
        (NEIGHBOURS, {"k": 4}),
        (NEIGHBOURS, {"votes": 0 * ROWS[:, :2]}),
        (BAYES, {"variances": np.zeros((2, 3))}),
        (BAYES, {"softening": 0.0}),
        (PREPARED, {"preprocessor": replace(PREPARED.preprocessor, numeric=np.int32([0, 1, 3]))}),
        (PREPARED, {"preprocessor": replace(PREPARED.preprocessor, numeric=np.int32([0, 1, -1]))}),
        (PREPARED, {"preprocessor": replace(PREPARED.preprocessor, scales=ONES[:2])}),
        (PREPARED, {"scorer": PREPARED.preprocessor}),
        (NARROWED, {"columns": np.int32([0, 1, 3])}),
        (NARROWED, {"known": np.array([True, False])}),
        (BLEND, {"slopes": np.ones(3)}),
        (BLEND, {"floor": 0.0}),
        (BLEND, {"members": (LINEAR, Boosted(()))}),
        (BLEND, {"members": (LINEAR, Boosted((LINEAR,)))}),
        (VOTE, {"votes": np.zeros(2)}),
        (OneAgainstRest((LINEAR, VOTE)), {"members": (LINEAR,)}),
    ],
)
def test_damage_is_refused_on_loading(sound, damage):
    def load(scorer):
        loaded = unpack(pack(scorer))
        loaded.check_shape(3, 2)
        return loaded

    np.testing.assert_array_equal(load(sound).scores(ROWS), sound.scores(ROWS))
    with pytest.raises(RarewoodError, match="damaged"):
        load(replace(sound, **damage))
