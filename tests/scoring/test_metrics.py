import numpy as np
import pytest
from sklearn import metrics as theirs

from rarewood.scoring import outcomes
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import rankings, score
from rarewood.scoring.outcomes import Outcomes


def drawn(seed, n_classes, n_rows=400):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, n_classes, n_rows)
    scores = (rng.random((n_rows, n_classes)) + 0.4 * np.eye(n_classes)[y]).round(1)  # with ties
    return y, scores, rng.uniform(0.2, 3, n_rows)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn(seed, n_classes):
    y, scores, weight = drawn(seed, n_classes)
    predicted, w = scores.argmax(axis=1), {"sample_weight": weight}
    labels = [1] if n_classes == 2 else range(n_classes)

    def recall(truth, called):
        return theirs.recall_score(truth, called, **w)

    def mean(function):
        return np.mean([function(y == c, predicted == c, scores[:, c]) for c in labels])

    expected = {
        "accuracy": theirs.accuracy_score(y, predicted, **w),
        "balanced_accuracy": theirs.balanced_accuracy_score(y, predicted, **w),
        "mcc": theirs.matthews_corrcoef(y, predicted, **w),
        "f1": mean(lambda t, p, s: theirs.f1_score(t, p, **w)),
        "tpr_tnr": mean(lambda t, p, s: recall(t, p) * recall(~t, ~p)),
        "auc": mean(lambda t, p, s: theirs.roc_auc_score(t, s, **w)),
        "average_precision": mean(lambda t, p, s: theirs.average_precision_score(t, s, **w)),
    }
    assert {name: score(name, y, scores, weight=weight) for name in expected} == pytest.approx(
        expected
    )


def test_leaving_out_a_block_equals_deleting_its_rows():
    y, scores, weight = drawn(0, 2)
    block = np.arange(len(y)) % 3
    for name, values in rankings(scores, y, weight, 1, block, 3).items():
        rest = [block != k for k in range(4)]
        assert values == pytest.approx(
            [score(name, y[r], scores[r], weight=weight[r]) for r in rest]
        )


def figures(y, margin, group, n_batches=1):
    p = 1 / (1 + np.exp(-margin))
    rows = HeldOut(np.c_[1 - p, p], y, np.ones(len(y)), group.astype(np.uint64))
    found = Outcomes(2, 1)
    for batch in np.array_split(np.arange(len(y)), n_batches):
        found.add(rows[batch], (margin[batch] > 1).astype(int))
    return found.figures()


@pytest.mark.parametrize(("n_positives", "copies"), [(15, 1), (200, 1), (40, 10)])
def test_intervals_cover_the_truth(n_positives, copies):
    """Positives are two deviations up; a group's copies of a row must not narrow the interval."""
    truth, covered = {"tpr_tnr": 0.8413**2, "auc": 0.9214}, []
    for seed in range(150):
        y = (np.arange(600) < n_positives).astype(int)
        margin = np.random.default_rng(seed).normal(2 * y)
        group = np.arange(600) + 1000 * seed
        intervals = figures(*(np.repeat(a, copies) for a in (y, margin, group)))["intervals"]
        covered.append([intervals[name][0] <= v <= intervals[name][1] for name, v in truth.items()])
    assert (np.mean(covered, axis=0) > 0.88).all()
    assert np.ptp(intervals["tpr_tnr"]) < 2.4 / np.sqrt(n_positives)


def test_a_long_stream_keeps_exact_counts_and_samples_the_ranking(monkeypatch):
    y = (np.arange(60_000) % 30 == 0).astype(int)
    data = y, np.random.default_rng(0).normal(2 * y), np.arange(len(y))
    exact = figures(*data)
    monkeypatch.setattr(outcomes, "_RANKED_SCORES", 10_000)
    streamed = figures(*data, n_batches=7)
    assert streamed == figures(*data, n_batches=2)
    assert streamed["confusion"] == exact["confusion"]
    assert streamed["auc"] != exact["auc"]
    assert streamed["auc"] == pytest.approx(exact["auc"], abs=0.005)
    assert streamed["average_precision"] == pytest.approx(exact["average_precision"], abs=0.04)


def test_a_missing_class_has_no_figure():
    found = figures(np.zeros(50, int), np.linspace(-3, 3, 50), np.arange(50))
    assert found["tnr"] == pytest.approx(0.66)
    assert found["tpr"] is found["auc"] is found["tpr_tnr"] is None
