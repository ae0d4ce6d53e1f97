"""MSRD against its formulas written with whole matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import view_of
from scipy.spatial.distance import cdist

from rarewood.jobs.runner import Runner
from rarewood.selection import msrd, pieces, separation
from rarewood.selection.msrd import MSRDSettings, msrd_scores
from rarewood.selection.separation import DISTANCES
from rarewood.selection.subset import best_features


def table(seed=0, n_rows=90, n_features=23, n_classes=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features)) + y[:, None] * rng.normal(size=n_features)
    X *= (rng.random(X.shape) < 0.6) * 10 ** rng.uniform(-1, 1, n_features)
    return X.astype(np.float32), y


def naive(X, labels, settings):
    X, labels = X.astype(float), labels.reshape(len(X), -1).T
    X = X if settings.literal else (X - X.min(axis=0)) / np.ptp(X, axis=0)
    relevance, parts = 0, []
    for y in labels:
        own = [np.corrcoef(y, X.T)[0, 1:] ** 2]
        if not settings.literal and y.max() > 1:
            between = [np.mean(y == c) * (X[y == c].mean(0) - X.mean(0)) ** 2 for c in set(y)]
            own = list(between / X.var(axis=0))
        relevance += np.sqrt(np.sum(own, axis=0)) / len(labels)
        parts += own
    inner = X.T @ X
    squares = np.diag(inner)
    measures = {
        "euclidean": cdist(X.T, X.T),
        "cosine": inner / np.sqrt(np.outer(squares, squares)),
        "tanimoto": inner / (squares[:, None] + squares - inner),
    }
    if not settings.literal:
        measures = {
            name: each / np.sqrt(len(X)) if name == "euclidean" else 1 - each
            for name, each in measures.items()
        }
    measure = measures.get(settings.distance, np.mean(list(measures.values()), axis=0))
    apart = (measure.sum(axis=1) - np.diag(measure)) / len(measure)
    if not settings.literal:
        relevance, apart = ((each - each.min()) / np.ptp(each) for each in (relevance, apart))
    scores = relevance + settings.weight_of_distance * apart
    scores = scores if settings.literal else in_turn(scores, np.array(parts), np.corrcoef(X.T))
    return scores / scores.max()


def in_turn(scores, parts, correlations):
    out, taken = np.zeros(len(scores)), []
    while len(taken) < len(scores):
        need = 1 / (1 + parts[:, taken].sum(axis=1))
        now = scores * np.sqrt(need @ parts / parts.sum(axis=0) / need.mean())
        now /= 1 + (correlations[taken] ** 4).sum(axis=0) / 4
        now[taken] = -1
        out[now.argmax()] = min([now.max(), *out[taken]])
        taken.append(now.argmax())
    return out


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("distance", DISTANCES)
def test_scores_match_the_formulas_whatever_the_tiles_and_runs(distance, literal, monkeypatch):
    (X, y), settings = table(), MSRDSettings(distance, literal)
    expected = naive(X, y, settings)
    np.testing.assert_allclose(msrd_scores(X, y, settings=settings), expected, atol=1e-4)
    monkeypatch.setattr(separation, "_TILE_FEATURES", 5)
    monkeypatch.setattr(separation, "_TILE_REFERENCES", 7)
    monkeypatch.setattr(separation, "_SPARSE_SHARE", 1)
    monkeypatch.setattr(separation, "RUN_CELLS", 100)
    monkeypatch.setattr(pieces, "RUN_CELLS", 300)
    monkeypatch.setattr(pieces, "_PIECE_CELLS", 2000)
    for form in (X, scipy.sparse.csr_array(X)):
        np.testing.assert_allclose(msrd_scores(form, y, settings=settings), expected, atol=1e-4)
        np.testing.assert_allclose(settings.rank(view_of(form, y), Runner(2)), expected, atol=1e-4)


@pytest.mark.parametrize("literal", [False, True])
def test_several_labels_share_the_relevance(literal):
    (X, y), settings = table(), MSRDSettings(literal=literal, distance_weight=1)
    labels = np.column_stack([y == 0, X[:, 4] > 0, X[:, 9] < 0]).astype(int)
    expected = naive(X, labels, settings)
    np.testing.assert_allclose(msrd_scores(X, labels, settings=settings), expected, atol=1e-4)
    np.testing.assert_allclose(settings.rank(view_of(X, labels), Runner(1)), expected, atol=1e-4)


@pytest.mark.parametrize("literal", [False, True])
def test_a_weight_acts_as_repetition_and_a_gap_as_the_mean(literal, monkeypatch):
    monkeypatch.setattr(separation, "_SPARSE_SHARE", 1)
    (X, y), settings = table(), MSRDSettings("mean", literal)
    rng = np.random.default_rng(1)
    copies, gaps = rng.integers(0, 4, len(y)), rng.random(X.shape) < 0.1
    X[gaps] = np.nan
    repeated = pd.DataFrame(X.repeat(copies, axis=0))
    expected = naive(repeated.fillna(repeated.mean()).to_numpy(), y.repeat(copies), settings)
    for form in (X, scipy.sparse.csr_array(X)):
        found = msrd_scores(form, y, copies, settings=settings)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_units_and_the_order_of_classes_and_levels_change_nothing():
    X, y = table(n_rows=302)
    rng = np.random.default_rng(1)
    X[:, 0] = 2 * y + rng.integers(0, 2, len(y))
    n_levels = np.append(6, np.zeros(22, int))
    other = X * np.logspace(-20, 20, 23).astype(np.float32)
    other[:, 0] = np.array([3, 0, 5, 2, 1, 4])[X[:, 0].astype(int)]
    scores = msrd_scores(X, y, None, n_levels, MSRDSettings(distance_weight=0))
    assert scores.argmax() == 0
    moved = msrd_scores(other, (y + 1) % 3, None, n_levels, MSRDSettings(distance_weight=0))
    np.testing.assert_allclose(moved, scores, atol=1e-5)
    scores, moved = (msrd_scores(each, y, None, n_levels) for each in (X, other))
    np.testing.assert_allclose(moved, scores, atol=1e-4)


def test_two_levels_are_as_relevant_as_two_numbers_and_many_earn_nothing_by_chance():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 400)
    flag = y ^ (rng.random(400) < 0.35)
    X = np.column_stack([flag, flag, rng.integers(0, 100, 400), rng.normal(size=400)])
    scores = msrd_scores(X, y, None, np.array([0, 2, 100, 0]), MSRDSettings(distance_weight=0))
    assert sorted(scores[:2]) == pytest.approx([0.8, 1], abs=1e-4)  # one is discounted as a copy
    assert scores[2] < 0.6


def test_distance_prefers_the_feature_that_has_no_copies():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    first = rng.normal(size=400) + y
    second = first.copy()
    second[y == 0], second[y == 1] = (rng.permutation(first[y == c]) for c in (0, 1))
    X = np.column_stack([first] * 6 + [second, rng.normal(size=400)])
    for distance in DISTANCES:
        assert msrd_scores(X, y, settings=MSRDSettings(distance)).argmax() == 6


def test_a_weak_class_gets_a_marker_ahead_of_the_thousandth_of_a_strong_one():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [130, 130, 40])
    X = rng.normal(size=(300, 1500))
    X[:, :1000] += 3 * (y == 0)[:, None]
    X[:, -1] += 2 * (y == 2)
    scores = msrd_scores(X, y)
    assert 1499 in best_features(scores, 10)
    assert scores[:1000].min() > 0
    assert len(np.unique(scores)) == 1500


@pytest.mark.parametrize("literal", [False, True])
def test_odd_columns_give_finite_scores(literal):
    X, y = table()
    X[:, 0], X[:, 1], X[:, 2], X[0, 3], X[:2, 4] = 0, 7, np.nan, np.inf, (3e38, -3e38)
    scores = msrd_scores(X, y, settings=MSRDSettings("mean", literal))
    assert np.isfinite(scores).all()
    assert literal or scores[:3].max() < scores[3:].min()


def test_sampled_references_and_rows_leave_the_ranking_nearly_alone(monkeypatch):
    (X, y), settings = table(n_rows=4000, n_features=400), MSRDSettings(distance_weight=1)
    exact = msrd_scores(X, y, settings=settings)
    monkeypatch.setattr(msrd, "_MOST_REFERENCES", 150)
    monkeypatch.setattr(msrd, "_MOST_PRODUCTS", 1)
    for scores in (msrd_scores(X, y, settings=settings), settings.rank(view_of(X, y), Runner(1))):
        assert 0.99 < np.corrcoef(scores, exact)[0, 1] < 1 - 1e-9


def test_a_wide_sparse_table_is_never_made_dense():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    X = scipy.sparse.random_array((1000, 70_000), density=0.001, dtype=np.float32, rng=rng)
    X = scipy.sparse.hstack([X, y[:, None].astype(np.float32)], format="csr")
    msrd_scores(X[:10, :10], y[:10])
    tracemalloc.start()
    scores = msrd_scores(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert best_features(scores, 1) == [70_000]
    assert peak < 4 * 1000 * 70_000 / 5
