"""Calibration and class weights against plain searches."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from rarewood.scoring.calibration import FLOOR, fit_calibration
from rarewood.scoring.decide import fit_decision
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import Goal, score


def held_out(n_classes, seed, n_rows=6000):
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, n_rows, p=softmax(-0.7 * np.arange(n_classes)))
    scores = softmax(rng.normal(size=(n_rows, n_classes)) + 1.5 * np.eye(n_classes)[y], axis=1)
    return HeldOut(scores, y, rng.uniform(0.5, 2, n_rows), np.arange(n_rows, dtype=np.uint64))


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_calibration_is_the_most_likely_one(n_classes):
    rows = held_out(n_classes, n_classes)

    def logs(point):
        return log_softmax(point[-1] * np.log(rows.scores + FLOOR) + point[:-1], axis=1)

    def loss(point):
        return -np.average(logs(point)[np.arange(len(rows)), rows.y], weights=rows.weight)

    expected = np.exp(logs(minimize(loss, np.ones(n_classes + 1)).x))
    found = fit_calibration(rows).probabilities(rows.scores)
    np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize("seed", range(3))
def test_no_power_of_the_frequencies_is_clearly_better_than_the_chosen_weights(metric, seed):
    rows = held_out(5, seed)
    decision = fit_decision(rows, Goal(metric))
    probabilities = decision.calibration.probabilities(rows.scores)

    def value(weights):
        return score(metric, rows.y, probabilities * weights, weight=rows.weight)

    values = [value(rows.totals**-power) for power in np.linspace(0, 1.25, 6)]
    assert value(decision.class_weights) > max(values) - 0.005 > min(values)
