"""Judging a finished model on rows of a store."""

from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.outcomes import Outcomes
from rarewood.store.view import View, score_rows

# Past this many rows of a class, a fold is scored on a weighted sample; fewer with many classes.
_SCORED_ROWS = 300_000


def score_view(view: View, head: Head, runner: Runner, *outcomes: Outcomes) -> None:
    """Add the head's predictions for the view's rows to each of `outcomes`."""
    if view.n_rows:
        limit = max(4 * _SCORED_ROWS // view.n_classes**2, 20)
        rows, scores = score_rows(view, [head.scorer], limit, runner, "Scoring")
        probabilities = head.decision.calibration.probabilities(scores[0])
        held_out = HeldOut(probabilities, rows.y, rows.share, rows.group)
        predicted = head.decision.choose(probabilities)
        for each in outcomes:
            each.add(held_out, predicted)
