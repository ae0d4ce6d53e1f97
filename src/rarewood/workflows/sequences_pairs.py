"""Train on pairs and validate them: the usual way, and on pairs of two unseen proteins.

The `network` features of a row are made from other rows' labels, so a split of the finished table
would flatter. Every score here comes from an encoder and a model that were both fitted without
the scored rows.
"""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.items import Items, unordered_keys
from rarewood.bio.sequences.preparing import for_training
from rarewood.estimators.base import RarewoodClassifier
from rarewood.hashing import mixed, salt_for
from rarewood.jobs.runner import Runner
from rarewood.predictors.file import write_model
from rarewood.predictors.model import Model
from rarewood.report.results import Judged, Result, judge
from rarewood.scoring.folds import Folds
from rarewood.scoring.outcomes import Outcomes
from rarewood.store.ingest import ingest
from rarewood.store.view import View
from rarewood.workflows.cv import cross_validate_view, score_view
from rarewood.workflows.inputs import Data
from rarewood.workflows.job import Job, check_outputs
from rarewood.workflows.sequences import with_unseen

_TRAIN, _TEST, _UNUSED = range(3)
# Each third of the proteins is held out in turn: 4/9 of the pairs train, and 1/9 are scored.
_PROTEIN_FOLDS = 3
_TRAINING_FOLDS = 5
# `train` stops adding folds once about this many pairs are scored.
_ENOUGH_USUAL, _ENOUGH_UNSEEN = 1000, 300
_TOO_FEW: dict[str, Any] = {"reason": "there are too few pairs to hold any out"}


def train_pairs(data: Data, output: Path, estimator: RarewoodClassifier, job: Job) -> Model:
    study = _Study(data, estimator, related=True)
    check_outputs([output], study.table.files)
    n_pairs = len(study.items)
    n_usual = min(_TRAINING_FOLDS, math.ceil(_ENOUGH_USUAL * _TRAINING_FOLDS / n_pairs))
    n_usual *= study.encoder.network is not None  # else the model's own validation is sound
    n_unseen = min(_PROTEIN_FOLDS, math.ceil(_ENOUGH_UNSEEN * _PROTEIN_FOLDS**2 / n_pairs))
    # A time limit covers the whole job. The refits share half of it, and the model has the rest.
    if limit := estimator.get_params().get("time_limit"):
        study.estimator.set_params(time_limit=limit / 2 / (n_usual + n_unseen))
    with job.runner(study.table.files, output) as runner:
        started = runner.started
        view = study.ingest(runner)
        usual, unseen = study.usual(n_usual), study.unseen(n_unseen)
        runner.started, runner.prefix = started, ""
        model = estimator.train(view, runner, study.table.layout.notes, study.encoder)
        heads = []
        for head, found, beside in zip(model.heads, usual, unseen, strict=True):
            if n_usual:
                scheme = f"{n_usual} of {_TRAINING_FOLDS} folds by {study.items.group_name}"
                about = {"scheme": scheme, "metric": estimator.metric}
                head = replace(head, validation=about | found.figures, curves=found.curves)
            heads.append(replace(head, validation=head.validation | {"unseen": beside}))
        model = replace(model, heads=tuple(heads))
        write_model(model, output)
    return model


def cross_validate_pairs(
    data: Data, estimator: RarewoodClassifier, job: Job, n_folds: int, split: str
) -> Result:
    study = _Study(data, estimator, related=split != "random")
    with job.runner(study.table.files, None, repr(estimator), n_folds, split) as runner:
        result = cross_validate_view(
            study.ingest(runner), estimator, runner, n_folds,
            study.items.group_name or "row, at random", study.table.layout.notes,
            lambda folds, k: study.encoded_on(study.items, folds.assign(study.groups) != k),
        )  # fmt: skip
        return with_unseen(result, study.unseen(_PROTEIN_FOLDS))


class _Study:
    """The pairs, and the refits that score parts of them."""

    def __init__(self, data: Data, estimator: RarewoodClassifier, related: bool) -> None:
        items, options = data.items(), data.sequences
        self.estimator, self.seed = clone(estimator), estimator.seed()
        self.families = items.families(options.identity)
        if not related:
            items = replace(items, groups=np.arange(len(items), dtype=np.uint64), group_name=None)
        self.items = for_training(items, options.identity, self.families)
        self.groups = np.asarray(self.items.groups)
        self.encoder = Encoder.fit(self.items, options.encoders, network=True)
        self.table = self.encoder.table(self.items)

    def ingest(self, runner: Runner) -> View:
        self.runner, self.view = runner, ingest(self.table, runner, self.seed)
        self.held = runner.held
        self.estimator.check_classes(self.view)
        return self.view

    def encoded_on(self, items: Items, training: np.ndarray) -> View:
        """The view of all the items, under an encoder that was fitted to the `training` ones."""
        if self.encoder.network is None and items is self.items:
            return self.view
        encoder = self.encoder.refit(items.take(np.flatnonzero(training)))
        self.runner.held = self.held  # the last refit's store is gone
        return ingest(encoder.table(items), self.runner, self.seed)

    def usual(self, n_folds: int) -> list[Judged]:
        fold = Folds.of(self.view, _TRAINING_FOLDS).assign(self.groups)
        splits = [np.where(fold == k, _TEST, _TRAIN) for k in range(n_folds)]
        return self._judge("Fold", self.items, splits)

    def unseen(self, n_folds: int) -> list[dict[str, Any]]:
        """Each label's figures on pairs whose proteins have no near-duplicate in training."""
        distinct, family = np.unique(self.families, return_inverse=True)
        turn = np.argsort(np.argsort(mixed(distinct, salt_for(self.seed, "proteins"))))
        sides = (turn % _PROTEIN_FOLDS)[family][self.items.members]
        roles = np.array([_TRAIN, _UNUSED, _TEST])  # by how many of a pair are held out
        splits = [roles[(sides == k).sum(axis=1)] for k in range(n_folds)]
        items = replace(self.items, groups=unordered_keys(self.families[self.items.members]))
        found = self._judge("Unseen proteins", items, splits)
        return [{"scheme": "pairs of two unseen proteins"} | each.figures for each in found]

    def _judge(self, title: str, items: Items, splits: list[np.ndarray]) -> list[Judged]:
        """Refit and score for each split, which gives all rows of a group one role.

        A split with nothing to learn or to score is skipped.
        """
        runner, schema, y = self.runner, self.view.schema, items.classes()
        targets = list(map(self.view.target, range(len(schema.targets))))
        pooled = [Outcomes(own.n_classes, self.estimator.positive_class(own)) for own in targets]
        groups, first = np.unique(np.asarray(items.groups), return_index=True)
        for number, roles in enumerate(splits, 1):
            n_classes = len(np.unique(y[(roles == _TRAIN) & (y >= 0)]))
            if _TEST not in roles or n_classes < (2 if len(targets) == 1 else 1):
                continue
            runner.started, runner.prefix = time.monotonic(), f"{title} {number}: "
            view = self.encoded_on(items, roles == _TRAIN)
            division = Folds(3, np.uint64(0), groups, roles[first])
            model = self.estimator.train(view.within(division, _TRAIN), runner)
            for k, head in enumerate(model.heads):
                score_view(view.within(division, _TEST).target(k), head, runner, pooled[k])
        runner.held = self.held
        return [
            replace(each, figures=_TOO_FEW) if "reason" in each.figures else each
            for each in judge(schema, pooled)
        ]
