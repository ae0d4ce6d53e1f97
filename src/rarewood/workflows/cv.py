"""Cross-validation, with the whole of training inside each fold."""

import time
from collections.abc import Callable

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.estimators.base import RarewoodClassifier
from rarewood.hashing import salt_for
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Model
from rarewood.report.results import FIGURES, Result, judge
from rarewood.scoring.folds import Folds
from rarewood.scoring.views import score_view
from rarewood.store.training import summarise
from rarewood.store.view import View
from rarewood.tables.header import some
from rarewood.workflows.inputs import Data, open_training
from rarewood.workflows.job import Job

_DEALT_ROWS = 100_000  # of all the labels' classes together; hashing evens out the rest


def cross_validate(
    data: Data, estimator: RarewoodClassifier, job: Job, n_folds: int = 5, split: str = "group"
) -> Result:
    """`split` is "group", which keeps groups and identical rows in one fold, or "random"."""
    if data.is_fasta():
        from rarewood.workflows.sequences import cross_validate_sequences

        return cross_validate_sequences(data, estimator, job, n_folds, split)
    table = open_training(data)
    with job.runner(table.files, None, repr(estimator), n_folds, split) as runner:
        share = 1 - 1 / max(n_folds, 2)
        view = estimator.ingest(table, runner, estimator.seed(), share, related=split != "random")
        by = "row, at random" if split == "random" else table.layout.group or "distinct row"
        return cross_validate_view(view, estimator, runner, n_folds, by, table.layout.notes)


def cross_validate_view(
    view: View,
    estimator: RarewoodClassifier,
    runner: Runner,
    n_folds: int,
    by: str,
    notes: tuple[str, ...] = (),
    refit: Callable[[Folds, int], tuple[Model, View]] | None = None,
) -> Result:
    """Every row is judged once, by a model that was selected, tuned and thresholded without it.

    Where features are learnt from labels, `refit` makes each fold's model and view.
    """
    if n_folds < 2:
        raise RarewoodError(f"cross-validation needs at least 2 folds, not {n_folds}")
    estimator.check_classes(view)
    labels = [view.target(k) for k in range(len(view.schema.targets))]
    folds = Folds.of(view, n_folds) if len(labels) == 1 else _folds_of_labels(labels, n_folds)
    notes = (*notes, *_check_folds(labels, folds))
    pooled = [estimator.outcomes(label) for label in labels]
    by_fold = []
    for fold in range(n_folds):
        runner.started, runner.prefix = time.monotonic(), f"Fold {fold + 1}: "
        if refit is None:
            model, rows = estimator.train(view.without(folds, fold), runner), view
        else:
            model, rows = refit(folds, fold)
        own = [estimator.outcomes(label) for label in labels]
        for k, head in enumerate(model.heads):
            score_view(rows.within(folds, fold).target(k), head, runner, pooled[k], own[k])
        figures = Result("", "", view.schema, judge(view.schema, own), {}).overall
        by_fold.append({name: figures.get(name) for name in FIGURES})
    return Result(
        f"Cross-validation ({estimator.method})",
        f"{n_folds} folds by {by}",
        view.schema,
        judge(view.schema, pooled),
        summarise(view, notes).summary,
        extra={"method": estimator.method, "folds": by_fold},
    )


def _folds_of_labels(labels: list[View], n_folds: int) -> Folds:
    """A row counts once for each of its labels, so a group is dealt by the rarest that it has."""
    groups, classes = [], []
    for label in labels:
        rows = label.sample(max(_DEALT_ROWS // len(labels), 200), bins=False)
        groups.append(rows.group)
        classes.append(2 * label.column + rows.y)
    salt = salt_for(labels[0].seed, "folds")
    return Folds.deal(np.concatenate(groups), np.concatenate(classes), n_folds, salt)


def _check_folds(labels: list[View], folds: Folds) -> list[str]:
    """Refuse an empty fold, or one that leaves nothing to learn. Returns a note that names the
    labels, of several, that some fold cannot learn."""
    varied = [label for label in labels if np.count_nonzero(label.counts) > 1]
    starved: set[int] = set()
    for fold in range(folds.n_folds):
        held = {label.column: label.within(folds, fold).counts for label in labels}
        if not any(counts.any() for counts in held.values()):
            raise RarewoodError(
                f"{folds.n_folds} folds need as many groups or distinct rows, and there are "
                f"{len(folds.groups)}; lower --folds"
            )
        own = [each for each in varied if np.count_nonzero(each.counts - held[each.column]) < 2]
        if own and len(own) == len(varied):
            pairs = zip(own[0].schema.classes[own[0].column][:20], own[0].counts, strict=False)
            counts = ", ".join(f"{name}: {n:,}" for name, n in pairs)
            raise RarewoodError(
                f"a class has all its rows in one group, so a fold would be left with nothing to "
                f"learn it from (rows of each class: {counts}); use finer groups or, for "
                "sequences, a higher --identity"
            )
        starved.update(each.column for each in own)
    if not starved:
        return []
    names = [labels[0].schema.targets[column] for column in sorted(starved)]
    return [
        f"The label(s) {some(names)} have a class in only one fold, where it cannot be learnt "
        "and counts as missed."
    ]
