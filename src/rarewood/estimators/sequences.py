"""Training on sequences or pairs, where the encoder learns from labels too.

The `network` and `homology` features of a row are made from other rows' labels in a way that a
learner can partly decode, so a split of the finished table would flatter. Scores of pairs, and of
proteins with relatives, therefore come from an encoder and a model fitted without the scored rows.
"""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.items import Items, unordered_keys
from rarewood.bio.sequences.options import SequenceOptions
from rarewood.bio.sequences.preparing import for_training
from rarewood.hashing import mixed, salt_for
from rarewood.jobs.runner import Runner
from rarewood.predictors.fallback import with_fallback
from rarewood.predictors.model import Head, Model
from rarewood.report.results import Judged, judge
from rarewood.scoring.folds import Folds
from rarewood.scoring.views import score_view
from rarewood.store.ingest import ingest
from rarewood.store.view import View

if TYPE_CHECKING:
    from rarewood.estimators.base import RarewoodClassifier

_TRAIN, _UNUSED, _TEST = range(3)  # a pair's role, by how many of its proteins are held out
# Each third of the proteins is held out in turn: 4/9 of the pairs train, and 1/9 are scored.
_PROTEIN_FOLDS = 3
_TRAINING_FOLDS = 5
# `train` stops adding folds once about this many pairs, or rare-class proteins, are scored.
_ENOUGH_USUAL, _ENOUGH_UNSEEN, _ENOUGH_RARE = 1000, 300, 200
# Only a protein with a relative outside its group can be decoded. So few hardly move a score.
_FEW_RELATED, _PROBED_ROWS = 0.05, 400
_RESERVE = "A second model, of the sequences alone, stands in for proteins with no training pair."


class Study:
    """Labelled items, and the fits that make their model and its scores.

    Unless `related`, near-duplicates may be held out apart from each other.
    """

    def __init__(
        self, items: Items, options: SequenceOptions, estimator: "RarewoodClassifier",
        related: bool = True,
    ) -> None:  # fmt: skip
        self.estimator, self.seed = estimator, estimator.seed()
        self.families = items.families(options.identity) if items.paired else None
        if not related:
            items = replace(items, groups=np.arange(len(items), dtype=np.uint64), group_name=None)
        self.items = for_training(items, options.identity, self.families)
        self.encoder = Encoder.fit(self.items, options.encoders, learning=True)
        self.table = self.encoder.table(self.items, training=True)
        self._plain = self.encoder.without_network()

    def ingest(self, runner: Runner, rows_a_fit: float = 1.0) -> View:
        """The view of all the items. `refit` and `unseen` need this done first.

        `rows_a_fit` is the largest share of the rows that will be trained on at once.
        """
        self._runner = runner
        self._view = self.estimator.ingest(self.table, runner, self.seed, rows_a_fit)
        self.estimator.check_classes(self._view)
        if self.encoder.network:
            self._plain_view = ingest(self._plain.table(self.items), runner, self.seed)
        self._held = runner.held
        return self._view

    def train(self, runner: Runner) -> Model:
        """The model of all the items. A time limit covers it all; the lesser fits share half."""
        self._started = runner.started
        self.ingest(runner)
        return self._train_pairs() if self.items.paired else self._train_singles()

    def _train_pairs(self) -> Model:
        n_pairs, networked = len(self.items), self.encoder.network is not None
        n_unseen = min(_PROTEIN_FOLDS, math.ceil(_ENOUGH_UNSEEN * _PROTEIN_FOLDS**2 / n_pairs))
        n_usual = _folds_for(_ENOUGH_USUAL / n_pairs)
        share = 0.5 / (n_unseen + (2 * n_usual + 1) * networked)
        unseen = self.unseen(n_unseen, share)
        if networked:
            (usual,) = self._judge(self._usual_fits(n_usual, 2 * share))
            self._runner.prefix = "Sequences alone: "
            reserve = self._fit(self._plain_view, share)
            model = self._validated(self._joined(self._fit_all(_RESERVE), reserve), usual, n_usual)
        else:  # the model's own validation is sound
            model = self._fit_all()
        return replace(model, heads=tuple(map(_with_unseen, model.heads, unseen)))

    def _train_singles(self) -> Model:
        if not self._has_relatives():  # the model's own validation is sound
            return self._fit_all()
        counts = self._view.counts[self._view.counts > 0]
        n_usual = _folds_for(max(_ENOUGH_USUAL / counts.sum(), _ENOUGH_RARE / counts.min()))
        (usual,) = self._judge(self._usual_fits(n_usual, 0.5 / n_usual))
        model = self._fit_all()
        if "reason" in model.heads[0].validation:  # too few groups for any score
            return model
        return self._validated(model, usual, n_usual)

    def _fit_all(self, *notes: str) -> Model:
        """The final fit, in the time that the others have left."""
        self._runner.started, self._runner.prefix = self._started, ""
        notes = (*self.table.layout.notes, *notes)
        return self.estimator.train(self._view, self._runner, notes, self.encoder)

    def _has_relatives(self) -> bool:
        """Whether in some class more than a few proteins have one, by a sample of each."""
        if self.encoder.homology is None:
            return False
        order = np.argsort(self.items.keys(), kind="stable")
        y = self.items.classes()[order]
        classes = np.unique(y[y >= 0])
        size = max(_PROBED_ROWS // len(classes), 1)
        rows = np.concatenate([np.flatnonzero(y == c)[:size] for c in classes])
        related = self.encoder.homology.has_relative(self.items.take(order[rows]))
        return bool((np.bincount(y[rows], related) > _FEW_RELATED * np.bincount(y[rows])).any())

    def _validated(self, model: Model, usual: Judged, n_folds: int) -> Model:
        """The model with the figures of refits in place of its own."""
        scheme = f"{n_folds} of {_TRAINING_FOLDS} folds by {self.items.group_name}"
        (head,) = model.heads
        lasting = ("metric", "n_positives", "unvalidated_classes")
        kept = {name: value for name, value in head.validation.items() if name in lasting}
        validation = {"scheme": scheme} | kept | usual.figures
        return replace(model, heads=(replace(head, validation=validation, curves=usual.curves),))

    def refit(self, folds: Folds, fold: int, share: float = 1.0) -> tuple[Model, View]:
        """The model without a fold, and all the items as it encodes them."""
        view = self._view
        if self.encoder.network or self.encoder.homology:
            kept = np.flatnonzero(folds.assign(np.asarray(self.items.groups)) != fold)
            table = self.encoder.refit(self.items.take(kept)).table(self.items, training=True)
            view = ingest(table, self._runner, self.seed)
        if self.encoder.network:
            both = (self._fit(v.without(folds, fold), share / 2) for v in (view, self._plain_view))
            model = self._joined(*both)
        else:
            model = self._fit(view.without(folds, fold), share)
        self._runner.held = self._held
        return model, view

    def unseen(self, n_folds: int = _PROTEIN_FOLDS, share: float = 1.0) -> list[dict[str, Any]]:
        """Each label's figures on pairs whose proteins have no near-duplicate in training."""
        found = self._judge(self._unseen_fits(n_folds, share))
        self._runner.held = self._held
        return [{"scheme": "pairs of two unseen proteins"} | each.figures for each in found]

    def _usual_fits(self, n_folds: int, share: float) -> Iterator[tuple[Model, View]]:
        folds = Folds.of(self._view, _TRAINING_FOLDS)
        for k in range(n_folds):
            if _usable(self._view.without(folds, k), self._view.within(folds, k)):
                self._runner.prefix = f"Fold {k + 1}: "
                model, view = self.refit(folds, k, share)
                yield model, view.within(folds, k)

    def _unseen_fits(self, n_folds: int, share: float) -> Iterator[tuple[Model, View]]:
        """The network has no say on such pairs, so these fits leave it out."""
        assert self.families is not None
        distinct, family = np.unique(self.families, return_inverse=True)
        turn = np.argsort(np.argsort(mixed(distinct, salt_for(self.seed, "proteins"))))
        sides = (turn % _PROTEIN_FOLDS)[family][self.items.members]
        keys = unordered_keys(self.families[self.items.members])
        view = ingest(self._plain.table(replace(self.items, groups=keys)), self._runner, self.seed)
        groups, first = np.unique(keys, return_index=True)
        for k in range(n_folds):
            roles = Folds(3, np.uint64(0), groups, (sides[first] == k).sum(axis=1))
            training, test = view.within(roles, _TRAIN), view.within(roles, _TEST)
            if _usable(training, test):
                self._runner.prefix = f"Unseen proteins {k + 1}: "
                yield self._fit(training, share), test

    def _fit(self, view: View, share: float) -> Model:
        """A model that takes this share of any time limit."""
        estimator = clone(self.estimator)
        if limit := estimator.get_params().get("time_limit"):
            estimator.set_params(time_limit=limit * share)
        self._runner.started = time.monotonic()
        return estimator.train(view, self._runner)

    def _joined(self, model: Model, reserve: Model) -> Model:
        """The model of the sequences alone stands in for proteins that have no known pairs."""
        assert self.encoder.network is not None
        width = len(self._plain.names)
        degrees = width + self.encoder.network.degree_columns()
        head = with_fallback(model.heads[0], reserve.heads[0], width, degrees)
        return replace(model, heads=(head,))

    def _judge(self, fits: Iterable[tuple[Model, View]]) -> list[Judged]:
        """Each label's figures over all the rows that these models are to score."""
        schema = self._view.schema
        targets = map(self._view.target, range(len(schema.targets)))
        pooled = [self.estimator.outcomes(own) for own in targets]
        for model, test in fits:
            for k, head in enumerate(model.heads):
                score_view(test.target(k), head, self._runner, pooled[k])
        units = "pairs" if self.items.paired else "groups"
        too_few = {"reason": f"there are too few {units} to hold any out"}
        return [
            replace(each, figures=too_few) if "reason" in each.figures else each
            for each in judge(schema, pooled)
        ]


def _folds_for(share: float) -> int:
    """How many folds hold this share of the rows."""
    return min(_TRAINING_FOLDS, math.ceil(share * _TRAINING_FOLDS))


def _usable(training: View, test: View) -> bool:
    """Whether there is something to learn and something to score."""
    fewest = 2 if len(training.schema.targets) == 1 else 1
    return test.n_rows > 0 and int(np.count_nonzero(training.counts)) >= fewest


def _with_unseen(head: Head, unseen: dict[str, Any]) -> Head:
    return replace(head, validation=head.validation | {"unseen": unseen})
