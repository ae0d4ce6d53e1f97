"""What `train`, `cv` and `evaluate` do for sequences."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rarewood.bio.sequences.preparing import grouped
from rarewood.predictors.applying import Scored, apply_model
from rarewood.predictors.file import write_model
from rarewood.predictors.model import Model
from rarewood.report.results import Result
from rarewood.workflows.evaluate import evaluate_scored
from rarewood.workflows.inputs import Data, items_for_model
from rarewood.workflows.job import Job, check_outputs

# Training imports scikit-learn, which `evaluate` does without.
if TYPE_CHECKING:
    from rarewood.estimators.base import RarewoodClassifier


def train_sequences(data: Data, output: Path, estimator: "RarewoodClassifier", job: Job) -> Model:
    from rarewood.estimators.sequences import Study

    study = Study(data.items(), data.sequences, estimator)
    check_outputs([output], study.table.files)
    with job.runner(study.table.files, output) as runner:
        model = study.train(runner)
        write_model(model, output)
    return model


def cross_validate_sequences(
    data: Data, estimator: "RarewoodClassifier", job: Job, n_folds: int, split: str
) -> Result:
    from rarewood.estimators.sequences import Study
    from rarewood.workflows.cv import cross_validate_view

    study = Study(data.items(), data.sequences, estimator, related=split != "random")
    by, notes = study.items.group_name or "row, at random", study.table.layout.notes
    with job.runner(study.table.files, None, repr(estimator), n_folds, split) as runner:
        view = study.ingest(runner, 1 - 1 / max(n_folds, 2))
        result = cross_validate_view(view, estimator, runner, n_folds, by, notes, study.refit)
        return _with_unseen(result, study.unseen()) if study.items.paired else result


def evaluate_sequences(model: Model, data: Data, job: Job) -> Result:
    """The usual figures, the overlap with training, and the figures without it."""
    encoder, items = items_for_model(data, model, labelled=True)
    table = encoder.table(grouped(items, data.sequences.identity))
    with job.reader(table, None, "evaluate") as runner:
        batches = list(apply_model(model, table, runner))
    result = evaluate_scored(model, batches, table.layout)
    known = encoder.knows(items)
    n_known = known.sum(axis=1)
    summary: dict[str, Any]
    if items.paired:
        counts = np.bincount(n_known, minlength=3).tolist()
        n_seen = len(np.unique(items.members[known]))
        note = (
            f"{n_seen:,} of the {len(items.sequences):,} proteins were in the training data: "
            f"{counts[2]:,} pairs have two of them, {counts[1]:,} one, and {counts[0]:,} none."
        )
        summary = {"proteins_seen_in_training": n_seen, "pairs_by_proteins_seen": counts}
        summary["notes"] = [*result.summary["notes"], note]
    else:
        summary = {"rows_seen_in_training": int(n_known.sum()), "repeats_estimated": False}
    if encoder.homology:  # the model has the training sequences, and not only their digests
        near = encoder.homology.resembles(items, data.sequences.identity) & (n_known == 0)
        n_known, summary["rows_near_training"] = n_known + near, int(near.sum())
        if near.any():
            note = (
                f"{near.sum():,} sequences are near-duplicates of training sequences; the score "
                "on unseen sequences leaves them out."
            )
            summary["notes"] = [*result.summary["notes"], note]
    result = replace(result, summary=result.summary | summary)
    if not n_known.any():
        return result
    scheme = "pairs of two unseen proteins" if items.paired else "sequences not seen in training"
    fresh = _only(batches, n_known == 0)
    if any(np.any(np.asarray(scored.y) >= 0) for scored in fresh):
        found = [each.figures for each in evaluate_scored(model, fresh, table.layout).labels]
    else:
        found = [{"reason": "there are none"}] * len(model.heads)
    return _with_unseen(result, [{"scheme": scheme} | figures for figures in found])


def _with_unseen(result: Result, unseen: Sequence[dict[str, Any]]) -> Result:
    """Put each label's figures on unseen sequences beside its usual ones."""
    labels = zip(result.labels, unseen, strict=True)
    return replace(
        result, labels=tuple(replace(a, figures=a.figures | {"unseen": b}) for a, b in labels)
    )


def _only(batches: list[Scored], kept: np.ndarray) -> list[Scored]:
    """The same batches, with the labels of all other rows taken away."""
    masks = np.split(kept, np.cumsum([len(scored) for scored in batches])[:-1])
    return [
        replace(scored, y=np.where(mask[:, None], scored.y, -1))  # type: ignore[arg-type]
        for scored, mask in zip(batches, masks, strict=True)
    ]
