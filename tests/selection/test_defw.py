"""DEFW's kernels against plain NumPy and Python, and what its weights find."""

import numpy as np
import pandas as pd
import pytest
from samples import signal, view_of

from rarewood.hashing import mixed
from rarewood.jobs.runner import Runner
from rarewood.selection import evolution
from rarewood.selection.defw import Budget, DEFWSettings
from rarewood.selection.fitness import (
    N_NEIGHBOURS,
    Slice,
    fast_problem,
    fitness,
    literal_problem,
)
from rarewood.selection.neighbours import distances, scale, shortlist
from rarewood.selection.subset import best_features


def random_slice(seed, n_classes=2, n_features=7, by_range=False):
    """Numbers, one nominal feature, missing values, unequal weights and groups of two rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(60) % n_classes
    values = rng.normal(size=(60, n_features)) + 0.7 * y[:, None] * (np.arange(n_features) < 3)
    values[:, -1] = rng.integers(0, 4, 60)
    values[rng.random(values.shape) < 0.05] = np.nan
    n_levels = np.append(np.zeros(n_features - 1, np.int64), 4)
    group = np.arange(60, dtype=np.uint64) // 2
    return Slice(*scale(values, n_levels, by_range), y, rng.uniform(0.5, 2, 60), group)


def naive_distances(rows, weights):
    X = rows.columns.T.astype(float)
    return np.minimum((X[:, None] - X) ** 2, rows.caps) @ weights


def pairwise_product(right, y, weight):
    recalls = [np.average(right[y == c], weights=weight[y == c]) for c in np.unique(y)]
    return np.mean([a * b for k, a in enumerate(recalls) for b in recalls[:k]])


def some_weights(seed, n_features=7):
    weights = np.random.default_rng(seed).random(n_features, np.float32)
    weights[1::3] = 0
    return weights


@pytest.mark.parametrize("n_features", [2, 4, 5, 13])
def test_distances_match_numpy(n_features):
    rows, weights = random_slice(0, n_features=n_features), some_weights(1, n_features)
    probes, out = np.array([5, 0, 5, 59]), np.empty((4, 60), np.float32)
    distances(rows.columns, rows.caps, weights, probes, False, out)
    np.testing.assert_allclose(out, naive_distances(rows, weights)[probes], rtol=1e-5)
    out = np.empty((60, 60), np.float32)
    distances(rows.columns, rows.caps, weights, np.arange(60), True, out)
    np.testing.assert_allclose(out, naive_distances(rows, weights), rtol=1e-5)


def test_levels_only_match_or_differ_and_missing_is_a_value_of_its_own():
    values = np.array([[0, 10], [1, 20], [5, 30], [np.nan, np.nan], [np.nan, np.nan]])
    rows = Slice(*scale(values, np.array([6, 0]), by_range=True), None, None, None)
    np.testing.assert_allclose(naive_distances(rows, [1, 0])[0], [0, 1, 1, 1, 1])
    np.testing.assert_allclose(naive_distances(rows, [0, 1])[0], [0, 0.25, 1, 1, 1])
    np.testing.assert_allclose(naive_distances(rows, [1, 1])[3], [2, 2, 2, 0, 0])


def test_an_outlier_or_an_offset_does_not_flatten_a_feature():
    column = np.random.default_rng(0).normal(size=400)
    values = np.column_stack([column, np.append(1e30, column[1:]), column + 1e5])
    columns, _ = scale(values, np.zeros(3, np.int64), by_range=False)
    np.testing.assert_allclose(columns[:, 1:].std(axis=1), 1 / 3, rtol=0.05)


def test_shortlists_put_the_own_group_last_and_repeat_when_short():
    y, group = np.array([0, 0, 0, 1]), np.array([7, 7, 8, 9], np.uint64)
    places = np.arange(4, dtype=np.float32)
    out = np.empty((3, 8), np.uint32)
    shortlist(abs(places[:, None] - places), y, group, out)
    assert out[:, 0].tolist() == [2, 1, 2]
    assert out[:, 4].tolist() == [3, 3, 3]
    assert out[:, 3].tolist() == [3, 3, 3]
    assert out[:, 7].tolist() == [2, 1, 0]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_fast_fitness_matches_numpy(seed, n_classes):
    rows, guide, factors = random_slice(seed, n_classes), some_weights(7), some_weights(seed)
    problem, estimates = fast_problem(rows, guide)
    apart = np.where(rows.group[:, None] == rows.group, np.inf, naive_distances(rows, guide))
    hits, misses = (
        np.take_along_axis(
            naive_distances(rows, np.eye(7)),
            np.where(side, apart, np.inf).argsort(kind="stable")[:, :N_NEIGHBOURS, None],
            axis=1,
        ).sum(axis=1)
        for side in (rows.y[:, None] == rows.y, rows.y[:, None] != rows.y)
    )
    margins = misses - hits
    share = rows.weight / np.bincount(rows.y, rows.weight)[rows.y] / n_classes
    variances = share**2 @ (margins - share @ margins) ** 2
    errors = np.sqrt(0.75 * variances + 0.25 * variances.mean())
    evidence = np.maximum(share @ margins / errors + 1, 0)
    np.testing.assert_allclose(estimates, evidence / (evidence + 4), atol=1e-4)
    x = margins @ (factors * estimates / errors)
    x /= np.sqrt(np.mean(x * x))
    expected = pairwise_product(0.5 + 0.5 * x / np.sqrt(1 + x * x), rows.y, rows.weight)
    assert fitness(problem, factors) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_literal_fitness_matches_numpy(seed, n_classes):
    rows, weights = random_slice(seed, n_classes, by_range=True), some_weights(seed)
    rows.columns[:, 30:40] = rows.columns[:, :10]
    problem = literal_problem(rows, 200, np.random.default_rng(seed))
    probes = problem.probes
    assert np.bincount(rows.y[probes]).tolist() == [10] * n_classes
    apart = naive_distances(rows, weights)[probes]
    right = rows.y[np.where(apart > 0, apart, np.inf).argmin(axis=1)] == rows.y[probes]
    expected = pairwise_product(right, rows.y[probes], rows.weight[probes])
    assert fitness(problem, weights) == pytest.approx(expected)


def naive_evolution(problem, n_generations, rng):
    """The method as its description reads. Returns the members and the searches that ran."""
    members, scores, factors, rates = evolution.populate(problem, rng)[:4]
    best, searches = scores.argmax(), set()

    def trial(i, factor):
        others = [(i + k) % 10 for k in range(1, 10)]
        a, b = (members[others.pop(int(rng.random() * len(others)))] for _ in range(2))
        mutant = members[i] + np.float64(factor) * (members[best] - members[i] + a - b)
        mutant = np.where(mutant <= 0.2, 0, np.minimum(mutant, 1))
        draws = mixed(np.arange(len(a)), np.uint64(rng.random() * 2**53)) / 2**64
        tried = np.where(draws < rates[i], mutant, members[i]).astype(np.float32)
        return fitness(problem, tried), tried

    for i in list(range(10)) * n_generations:
        draw = rng.random()
        if i == best and draw < 0.03:
            searches.add("golden section")
            low, high = 0.1, 1
            for _ in range(8):
                reach = (high - low) / ((1 + 5**0.5) / 2)
                left, right = high - reach, low + reach
                left_wins = trial(i, left)[0] > trial(i, right)[0]
                low, high, factor = (low, right, left) if left_wins else (left, high, right)
        elif i == best and draw < 0.07:
            searches.add("hill climb")
            factor, step = factors[i], 0.5
            for _ in range(20):
                choices = [factor - step, factor, factor + step]
                winner = np.argmax([trial(i, choice)[0] for choice in choices])
                factor, step = choices[winner], step / 2 if winner == 1 else step
        else:
            factors[i] = 0.1 + 0.9 * rng.random() if rng.random() < 0.1 else factors[i]
            rates[i] = rng.random() if rng.random() < 0.1 else rates[i]
            factor = factors[i]
        score, tried = trial(i, factor)
        if score > scores[i]:
            best = i if score > scores[best] else best
            members[i], scores[i] = tried, score
    return members[best], searches


@pytest.mark.parametrize("literal", [False, True])
def test_the_optimiser_takes_the_steps_of_its_description(literal, monkeypatch):
    rows = random_slice(0, n_features=30, by_range=literal)
    problem = (
        literal_problem(rows, 400, np.random.default_rng(0))
        if literal
        else fast_problem(rows, np.ones(30, np.float32))[0]
    )
    expected, searches = naive_evolution(problem, 120, np.random.default_rng(1))
    assert searches == {"golden section", "hill climb"}
    assert fitness(problem, expected) > fitness(problem, np.ones(30, np.float32))
    for work in (1, 1 << 40):
        monkeypatch.setattr(evolution, "_WORK_A_CALL", work)
        found = evolution.evolve(problem, 120, np.random.default_rng(1))
        np.testing.assert_array_equal(found, expected)


def top(X, y, size, runner=None, **settings):
    weights = DEFWSettings(**settings).rank(view_of(X, y), runner or Runner(1))
    assert ((weights >= 0) & (weights <= 1)).all()
    return best_features(weights, size).tolist()


def test_features_that_matter_only_together_are_found():
    X = np.random.default_rng(0).normal(size=(1200, 60))
    assert top(X, X[:, 5] * X[:, 20] * X[:, 41] > 0, 3) == [5, 20, 41]


@pytest.mark.parametrize("seed", range(4))
def test_idle_flags_on_which_neighbours_always_agree_earn_little(seed):
    X, y = signal(seed, n_rows=600, share=0.2)
    X[:, 3:6] = X[:, 3:6] > 0.8
    assert top(X, y, 3) == [0, 1, 2]


def test_the_literal_fitness_finds_a_plain_signal():
    X, y = signal(n_rows=1500, share=0.2)
    settings = {"n_slices": 12, "slice_rows": 600, "n_generations": 30}
    assert top(X * [1, 100, 0.01, 1, 100, 1, 1, 1], y, 3, fitness="literal", **settings) == [
        0,
        1,
        2,
    ]


def test_levels_missingness_and_a_third_class_all_count():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 900, p=[0.8, 0.15, 0.05])
    frame = pd.DataFrame(rng.normal(size=(900, 12))).add_prefix("x")
    frame["x2"] += 2 * (y == 2)
    frame.loc[rng.random(900) < np.where(y == 1, 0.7, 0.05), "x6"] = np.nan
    frame["odd"] = (2 * rng.integers(0, 4, 900) + ((y == 0) ^ (rng.random(900) < 0.1))).astype(str)
    frame["idle"] = rng.integers(0, 8, 900).astype(str)
    assert top(frame, y, 3) == [2, 6, 12]


def test_a_feature_that_only_names_the_group_earns_nothing():
    rng = np.random.default_rng(0)
    group = np.arange(1200) // 12
    y = (rng.random(100) < 0.4)[group]
    X = np.column_stack([rng.normal(size=1200) + y, rng.normal(size=(100, 5))[group]])
    alone, grouped = (
        DEFWSettings().rank(view_of(X, y, groups=groups), Runner(1)) for groups in (None, group)
    )
    assert alone.argmax() != 0
    assert grouped.argmax() == 0


def test_a_wide_table_is_weighed_in_blocks_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 5000)).astype(np.float32), np.arange(80) % 2
    X[:, [7, 2500, 4999]] += 2 * y[:, None]
    X[:, 100:200] = 3
    view = view_of(X, y)
    weights = DEFWSettings().rank(view, Runner(1))
    assert best_features(weights, 3).tolist() == [7, 2500, 4999]
    assert not weights[100:200].any()
    np.testing.assert_array_equal(DEFWSettings().rank(view, Runner(3)), weights)


def test_the_budget_follows_the_data():
    def budget(counts, n_features=631, **settings):
        found = Budget.of(DEFWSettings(**settings), np.array(counts), n_features)
        return found.n_slices, found.class_rows, found.n_generations

    assert budget([1400, 20]) == (24, 40, 15)
    assert budget([31_000_000, 700_000]) == (512, 400, 15)
    assert budget([31_000_000, 700_000], n_features=30) == (30, 400, 15)
    assert budget([31_000_000, 700_000], fitness="literal") == (16, 950, 500)
    assert budget([300, 20], fitness="literal") == (1, 300, 500)
    assert budget([31_000_000, 700_000], fitness="literal", n_slices=32_768)[0] == 32_768
