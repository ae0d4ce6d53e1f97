"""Judge a saved model on labelled rows."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.predictors.applying import Scored, apply_model, unknown_level_notes
from rarewood.predictors.file import read_model
from rarewood.predictors.model import Model
from rarewood.report.results import Result, judge
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.outcomes import Outcomes
from rarewood.tables.batch import Layout
from rarewood.workflows.inputs import Data, open_for_model
from rarewood.workflows.job import Job


def evaluate(model_path: Path, data: Data, job: Job) -> Result:
    model = read_model(model_path)
    if data.is_fasta():
        from rarewood.workflows.sequences import evaluate_sequences

        return evaluate_sequences(model, data, job)
    table = open_for_model(data, model, labelled=True)
    with job.reader(table, None, "evaluate", model_path) as runner:
        return evaluate_scored(model, apply_model(model, table, runner), table.layout)


def evaluate_scored(
    model: Model,
    batches: Iterable[Scored],
    layout: Layout,
    each: Callable[[Scored], None] = lambda scored: None,
) -> Result:
    """The figures at the model's own thresholds. `each` sees every batch on its way."""
    outcomes = [
        Outcomes(len(classes), head.decision.positive)
        for classes, head in zip(model.schema.classes, model.heads, strict=True)
    ]
    n_read = n_used = n_known = n_related = 0
    unknown: Counter[str] = Counter()
    for scored in batches:
        each(scored)
        if scored.y is None or scored.hashes is None:
            raise RarewoodError("the rows have no labels to compare with")
        weights = np.ones(len(scored)) if scored.weights is None else scored.weights
        # Rows are resampled by group; without groups, a copy of a row is no further evidence.
        groups = scored.hashes if scored.groups is None else scored.groups
        if scored.groups is None and not model.training.summary.get("repeats_are_copies"):
            groups = np.arange(n_read, n_read + len(scored), dtype=np.uint64)
        usable = (scored.y >= 0) & (weights > 0)[:, None]
        for k, head in enumerate(model.heads):
            rows = HeldOut(scored.probabilities[k], scored.y[:, k].astype(np.intp), weights, groups)
            rows = rows[usable[:, k]]
            outcomes[k].add(rows, head.decision.choose(rows.scores))
        n_read, n_used = n_read + len(scored), n_used + int(usable.any(axis=1).sum())
        n_known += int(model.training.knows(scored.hashes).sum())
        unknown.update(scored.unknown)
        # An encoder's groups are clusters, numbered afresh for each file.
        if scored.groups is not None and model.encoder is None:
            n_related += int(model.training.knows_groups(scored.groups).sum())
    if not n_used:
        wanted = f"a weight above 0 in {layout.weight!r} and " if layout.weight else ""
        raise RarewoodError(f"none of the {n_read:,} rows has {wanted}a label to compare with")
    share = (model.training.hash_limit + 1) / 2**64
    notes = [*layout.notes, *unknown_level_notes(unknown)]
    if model.schema.weight and not layout.weight:
        notes.append(
            f"Training weighted its rows by {model.schema.weight!r}; these figures are unweighted."
        )
    summary = {
        "rows": n_used,
        "unused_rows": n_read - n_used,
        "class_counts": [found.counts.tolist() for found in outcomes],
        "rows_seen_in_training": min(round(n_known / share), n_read),
        "rows_of_training_groups": n_related,
        "repeats_estimated": share < 1,
        "notes": notes,
    }
    thresholds = [head.decision.threshold for head in model.heads]
    weighted = f", weighted by {layout.weight}" if layout.weight else ""
    return Result(
        f"Evaluation ({model.method})",
        f"test rows{weighted}; intervals by {layout.group or 'distinct row'}",
        replace(model.schema, weight=layout.weight),
        judge(model.schema, outcomes, thresholds),
        summary,
        model.importances,
    )
