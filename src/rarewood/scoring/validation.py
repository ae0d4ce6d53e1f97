"""Finish a model from its held-out scores, and say how good it is without flattering it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from rarewood.predictors.decision import Calibration
from rarewood.predictors.model import Head
from rarewood.predictors.scorer import Scorer
from rarewood.scoring.calibration import prior_calibration
from rarewood.scoring.decide import fit_decision, plain_decision
from rarewood.scoring.folds import Folds
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import Goal
from rarewood.scoring.outcomes import Outcomes
from rarewood.store.view import View

# Given a mask of the held-out rows that a choice may be made on, the scores of all of them under
# that choice.
Rescore: TypeAlias = Callable[[np.ndarray], np.ndarray]

_CROSS_FITS = 4
FEWEST_GROUPS = 3  # of a class, for it to be validated


def conclude(
    view: View,
    scorer: Scorer,
    held_out: HeldOut | None,
    goal: Goal,
    scheme: str,
    *,
    rescore: Rescore | None = None,
    boost: np.ndarray | None = None,
    details: dict[str, Any] | None = None,
    importances: np.ndarray | None = None,
) -> Head:
    """Calibrate the scorer, choose its threshold, and validate both.

    `scheme` says in words how the scores were held out. If anything else was chosen on them, pass
    `rescore`, so that the choice is cross-fitted too. `boost` is the factor by which training
    raised each class's weight; it serves only if there are too few scores to calibrate on.
    """
    classes = view.schema.classes[view.column]
    n_groups = np.zeros(len(classes), int) if held_out is None else _groups_of_each_class(held_out)
    scarce = (n_groups < FEWEST_GROUPS) & (view.counts > 0)
    account: dict[str, Any] = {"scheme": scheme, "metric": goal.metric}
    if held_out is None or np.count_nonzero(n_groups >= FEWEST_GROUPS) < 2:
        calibration = prior_calibration(np.ones(len(classes)) if boost is None else boost)
        found = ", ".join(f"{classes[c]}: {n_groups[c]}" for c in np.flatnonzero(scarce)[:5])
        account["n_positives"] = int(view.counts[goal.positive])
        account["reason"] = (
            f"validation needs {FEWEST_GROUPS} held-out groups or distinct rows in each of two "
            f"classes ({found})"
        )
        decision = plain_decision(calibration, view.totals, goal)
        return Head(scorer, decision, account, details or {}, importances)
    decision = fit_decision(held_out, goal)
    outcomes = cross_fit(held_out, goal, decision.calibration, rescore, scarce)
    account |= outcomes.figures()
    account["unvalidated_classes"] = [classes[c] for c in np.flatnonzero(scarce)]
    return Head(scorer, decision, account, details or {}, importances, outcomes.curves())


def cross_fit(
    held_out: HeldOut, goal: Goal, calibration: Calibration, rescore: Rescore | None, scarce: Any
) -> Outcomes:
    """Judge each row by a calibration and a threshold that were fitted without its group.

    Rows are ranked under the one final `calibration`, since pooling several would shuffle them.
    """
    fold = Folds.deal(held_out.group, held_out.y, _CROSS_FITS, np.uint64(0)).assign(held_out.group)
    scores, predicted = np.array(held_out.scores, np.float64), np.zeros(len(held_out), np.intp)
    probabilities = calibration.probabilities(scores)
    for k in np.flatnonzero(np.bincount(fold)):
        others, own = fold != k, np.flatnonzero(fold == k)
        rows = held_out if rescore is None else replace(held_out, scores=rescore(others))
        decision = fit_decision(rows[others], goal, calibration if rescore is None else None)
        unseen = decision.calibration.probabilities(rows.scores.take(own, axis=0))
        predicted[own] = decision.choose(unseen)
        if rescore is not None and not np.array_equal(rows.scores[own], scores[own]):
            probabilities[own] = unseen
    outcomes = Outcomes(held_out.n_classes, goal.positive, scarce)
    outcomes.add(replace(held_out, scores=probabilities), predicted)
    return outcomes


def _groups_of_each_class(held_out: HeldOut) -> np.ndarray:
    """Counted only up to the number that is enough."""
    found = np.zeros(held_out.n_classes, int)
    for label in range(held_out.n_classes):
        groups = held_out.group[held_out.y == label]
        while len(groups) and found[label] < FEWEST_GROUPS:
            groups = groups[groups != groups[0]]
            found[label] += 1
    return found
