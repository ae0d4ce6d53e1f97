"""Choose the calibration and the threshold, or the class weights, from held-out scores."""

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.predictors.decision import Calibration, Curve, Decision
from rarewood.scoring.calibration import fit_calibration
from rarewood.scoring.heldout import HeldOut, without_strays
from rarewood.scoring.metrics import RANKING_METRICS, RATES, Goal, confusion, rates

# With this many rows of the rarer class, the labels and the calibration count equally.
_TRUSTED_ROWS = 100
_POWERS = np.linspace(0, 1.25, 6)


def fit_decision(held_out: HeldOut, goal: Goal, start: Calibration | None = None) -> Decision:
    calibration = fit_calibration(held_out, start)
    if goal.threshold != "auto":
        return plain_decision(calibration, held_out.totals, goal)
    metric = "tpr_tnr" if goal.metric in RANKING_METRICS else goal.metric
    probabilities = calibration.probabilities(held_out.scores)
    if held_out.n_classes > 2:
        weights = _best_weights(held_out, probabilities, metric)
        return Decision(calibration, goal.positive, class_weights=weights)
    curve = sweep(probabilities[:, goal.positive], held_out.y == goal.positive, held_out.weight)
    rarer = held_out.counts.min()
    threshold = best_threshold(curve, metric, trust=rarer / (rarer + _TRUSTED_ROWS))
    return Decision(calibration, goal.positive, threshold)


def plain_decision(calibration: Calibration, totals: np.ndarray, goal: Goal) -> Decision:
    """The rule that needs no sweep: the user's threshold, the scorer's vote, or theory's."""
    if goal.threshold == "vote":
        weights = np.exp(calibration.offsets.min() - calibration.offsets)
    elif goal.threshold == "auto":
        weights = _class_weights(totals, _theory(goal.metric))
    elif len(totals) == 2:
        return Decision(calibration, goal.positive, float(goal.threshold))
    elif goal.threshold == 0.5:
        weights = np.ones(len(totals))
    else:
        raise RarewoodError(
            f"a threshold of {goal.threshold} needs two classes, and there are {len(totals)}; "
            "use 'auto', or 0.5 for the most probable class"
        )
    if len(totals) != 2:
        return Decision(calibration, goal.positive, class_weights=weights)
    # A tied vote goes to the negative class, whatever the rounding.
    threshold = weights[1 - goal.positive] / weights.sum() * (1 + 1e-12)
    return Decision(calibration, goal.positive, min(float(threshold), 1.0))


def sweep(probability: np.ndarray, hit: np.ndarray, weight: np.ndarray) -> Curve:
    """Every threshold that makes a difference, each midway between two neighbouring rows."""
    order = np.argsort(-probability)
    probability, hit, weight = probability[order], hit[order], weight[order]
    lasts = np.flatnonzero(np.append(probability[1:] != probability[:-1], True))
    levels = probability[lasts]
    # Midway on the scale of odds, on which scores are spread evenly near 0 and 1.
    above, below = np.sqrt(levels[:-1] * levels[1:]), np.sqrt((1 - levels[:-1]) * (1 - levels[1:]))
    middles = np.clip(
        above / np.maximum(above + below, 1e-300), levels[1:], np.nextafter(levels[:-1], 0)
    )
    sums = (np.cumsum(weight * part)[lasts] for part in (hit, ~hit, probability))
    return Curve(np.append(middles, 0.0), *sums)


def best_threshold(curve: Curve, metric: str, trust: float = 1.0) -> float:
    """The exact best threshold. Below full `trust`, the labels are blended with the probabilities,
    which shrinks the choice toward the threshold that is best if the calibration is right."""
    called = np.append(0.0, curve.hits + curve.false_alarms)
    tp = np.append(0.0, trust * curve.hits + (1 - trust) * curve.expected)
    fp = called - tp
    values = RATES[metric](tp, fp, tp[-1] - tp, fp[-1] - fp)
    # Calling no row positive is a choice too, and the only one if all rows are tied.
    none = max(0.5, (curve.expected[0] / called[1] + 1) / 2)
    return float(np.append(min(none, 1.0), curve.thresholds)[np.argmax(values)])


def _theory(metric: str) -> float:
    """The power of its frequency by which a class's probability is best divided."""
    return {"accuracy": 0.0, "mcc": 0.25, "f1": 0.25}.get(metric, 1.0)


def _class_weights(totals: np.ndarray, power: float) -> np.ndarray:
    frequencies = np.where(totals > 0, totals, totals[totals > 0].min()) / totals.sum()
    return frequencies**-power


def _best_weights(held_out: HeldOut, probabilities: np.ndarray, metric: str) -> np.ndarray:
    """One power for all classes: a weight for each would overfit the rare ones."""
    totals = without_strays(held_out.counts, held_out.totals)
    candidates = [_class_weights(totals, power) for power in _POWERS]
    # A class that wins a row at the least power and at the greatest wins it at all of them.
    predicted, last = ((probabilities * candidates[k]).argmax(axis=1) for k in (0, -1))
    moving = np.flatnonzero(predicted != last)
    probabilities, matrices = probabilities[moving], []
    for weights in candidates:
        predicted[moving] = (probabilities * weights).argmax(axis=1)
        matrices.append(confusion(held_out.y, predicted, held_out.weight, len(weights))[0])
    doubt = 0.5 / np.sqrt(len(held_out)) * abs(_POWERS - _theory(metric))
    return candidates[np.argmax(rates(np.array(matrices), 0, [metric])[metric] - doubt)]
