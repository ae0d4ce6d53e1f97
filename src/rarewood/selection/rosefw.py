"""ROSEFW-RF: weigh the features with DEFW, keep the best, and grow the resampled forest on them.

Out-of-bag scores flatter a forest whose features were chosen on the same rows. So with many
positives a third of the groups play no part in the choice, and only they are scored out of bag.
With few, the whole choice is made again inside each of five folds, unless every feature is kept.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rarewood.forest.bags import IN_BAG, Bags
from rarewood.forest.growing import grow_forest
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head
from rarewood.scoring.heldout import HeldOut, held_out_limits
from rarewood.scoring.metrics import Goal, score
from rarewood.scoring.validation import conclude
from rarewood.selection.choosing import Selection, choose_size, columns, for_each, select
from rarewood.selection.defw import DEFWSettings
from rarewood.selection.subset import Subset
from rarewood.selection.trials import (
    TRIAL_TREES,
    Split,
    has_many,
    splits_of,
    trial_forest,
    try_forests,
    usual_split_size,
)
from rarewood.store.view import View, score_rows

DEFAULT_FOREST = ForestSettings(n_trees=300, sampling="mixed")

# Noisy classes want large leaves and clean ones small, which only a large table can tell apart.
_SPLIT_SIZES = (2, 8, 32, 128)
_MOST_LEAVES = 8000
_AS_GOOD = 1.02  # times the least 1 - AUC; among such sizes the largest gives the smallest model


@dataclass(frozen=True)
class ROSEFWSettings:
    forest: ForestSettings = DEFAULT_FOREST
    defw: DEFWSettings = field(default_factory=DEFWSettings)
    subset: Subset = field(default_factory=Subset)
    auto_split_size: bool = True  # whether to replace the forest's `min_samples_split`


def fit_rosefw(view: View, settings: ROSEFWSettings, goal: Goal, runner: Runner) -> Head:
    """The forest on all the view's rows, with a calibration and a threshold from held-out ones."""
    limits, many = held_out_limits(view.counts, goal.metric), has_many(view)
    selects = not settings.subset.keeps_all(view.n_features)
    unseen: View | None = view
    held_out: HeldOut | None = None
    scheme, chosen = "out of bag", settings.forest
    if many and (selects or settings.auto_split_size):
        (outer,) = splits_of(view, many)
        (inner,) = splits_of(outer.training, many)
        selection = _select(outer.training, [inner], settings, runner)
        if settings.auto_split_size:
            size = _best_split_size(inner, view, selection, chosen, runner)
            chosen = replace(chosen, min_samples_split=size)
        unseen, scheme = outer.held_out, "out of bag, on a third withheld from selection"
    else:
        if settings.auto_split_size:
            chosen = replace(chosen, min_samples_split=usual_split_size(view))
        splits = splits_of(view, many) if selects else []
        selection = _select(view, splits, settings, runner)
        if selection.columns is not None:
            in_folds = replace(settings, forest=chosen)
            held_out = _cross_validate(view, splits, selection, in_folds, limits, runner)
            unseen, scheme = None, f"{len(splits)} folds, with selection inside each"
    forest = grow_forest(view, chosen, runner, selection.columns)
    if unseen is not None:
        held_out = forest.out_of_bag(unseen, runner, limits)
    details = {"min_samples_split": int(chosen.min_samples_split), "selection": _as_json(selection)}
    return conclude(
        view,
        forest.trees,
        held_out,
        goal,
        scheme,
        boost=forest.bags.boost,
        details=forest.details | details,
        importances=forest.importances,
    )


def _select(view: View, splits: list[Split], settings: ROSEFWSettings, runner: Runner) -> Selection:
    if settings.subset.keeps_all(view.n_features):
        return Selection(np.ones(view.n_features), np.arange(view.n_features))
    return select(view, settings.defw, settings.subset, runner, splits=splits)


def _best_split_size(
    split: Split, whole: View, selection: Selection, forest: ForestSettings, runner: Runner
) -> int:
    """The `min_samples_split` for a forest on `whole`. The features have seen the split's
    held-out rows, but that favours no split size."""
    trial = replace(trial_forest(split.training), criterion=forest.criterion, voting=forest.voting)
    candidates = [(replace(trial, min_samples_split=n), selection.columns) for n in _SPLIT_SIZES]
    scored = try_forests(split, candidates, runner)
    errors = np.array([1 - score("auc", e.y, e.scores, weight=e.weight) for e in scored])
    size = _SPLIT_SIZES[max(np.flatnonzero(errors <= _AS_GOOD * errors.min()), default=0)]
    if size == _SPLIT_SIZES[0]:
        return size
    # On noisy classes a tree grows with its bag, which may be far larger than the trials'.
    bags = Bags.plan(forest, whole.counts, len(selection.features))
    return max(size, int(bags.widths @ whole.counts) // _MOST_LEAVES)


def _cross_validate(
    view: View,
    splits: list[Split],
    selection: Selection,
    settings: ROSEFWSettings,
    limits: int,
    runner: Runner,
) -> HeldOut | None:
    """Each fold's scores, from a ranking and a size that were found without it."""
    # As many trees as vote on a row out of bag, which calibrates a forest well enough.
    forest, trials = settings.forest, list(selection.trials)
    n_partitions = 1 if forest.n_partitions == "auto" else int(forest.n_partitions)
    enough = max(round((1 - IN_BAG) * forest.n_trees), TRIAL_TREES, n_partitions)
    forest = replace(forest, n_trees=min(forest.n_trees, enough))
    tasks = []
    for k, split in enumerate(splits):
        subset = settings.subset
        if subset.by_validation:
            subset = Subset(choose_size(trials[:k] + trials[k + 1 :], selection.sizes)[0])
        weights = trials[k].weights if k < len(trials) else None
        own = replace(settings, forest=forest, subset=subset)
        tasks.append((split, own, weights, -(-limits // len(splits))))
    pieces = for_each("Validating in each fold", _score_fold, tasks, view, runner)
    return HeldOut.join(pieces) if pieces else None


def _score_fold(
    split: Split, settings: ROSEFWSettings, weights: np.ndarray | None, limits: int, runner: Runner
) -> HeldOut:
    weights = settings.defw.rank(split.training, runner) if weights is None else weights
    features = columns(weights, settings.subset.size(weights))
    trees = grow_forest(split.training, settings.forest, runner, features).trees
    rows, scores = score_rows(split.held_out, [trees], limits, runner)
    return HeldOut(scores[0], rows.y, rows.share, rows.group)


def _as_json(selection: Selection) -> dict[str, Any]:
    return {
        "weights": selection.weights.round(6).tolist(),
        "features": selection.features.tolist(),
        "sizes": list(selection.aucs),
        "aucs": list(selection.aucs.values()),
    }
