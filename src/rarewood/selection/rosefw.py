"""ROSEFW-RF: weigh the features with DEFW, keep the best, and grow the resampled forest on them.

Out-of-bag scores flatter a forest whose features were chosen on the same rows. So with many
positives a third of the groups play no part in the choice, and only they are scored out of bag.
With few, the whole choice is made again inside each of five folds.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rarewood.forest.bags import Bags
from rarewood.forest.growing import grow_forest
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head
from rarewood.scoring.heldout import HeldOut, held_out_limits
from rarewood.scoring.metrics import Goal, score
from rarewood.scoring.validation import conclude
from rarewood.selection.choosing import (
    Selection,
    Split,
    choose_size,
    columns,
    for_each,
    has_many,
    run_trial,
    score_held_out,
    select,
    splits_of,
    trial_forest,
    usual_split_size,
)
from rarewood.selection.defw import DEFWSettings
from rarewood.selection.subset import Subset, best_features, candidate_sizes
from rarewood.store.view import View

DEFAULT_FOREST = ForestSettings(n_trees=300, sampling="mixed")

# Noisy classes want large leaves and clean ones small, which only a large table can tell apart.
_SPLIT_SIZES = (2, 8, 32, 128)
_MOST_LEAVES = 8000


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
    if many and (selects or settings.auto_split_size):
        (split,) = splits_of(view, many)
        selection, chosen = _choose(split.training, view, settings, many, runner)
        unseen, scheme = split.held_out, "out of bag, on a third withheld from selection"
    elif selects:
        splits, chosen = splits_of(view, many), _usual_forest(view, settings)
        selection, held_out = _cross_validate(
            view, splits, replace(settings, forest=chosen), limits, runner
        )
        unseen, scheme = None, f"{len(splits)} folds, with selection inside each"
    else:
        selection, chosen = _choose(view, view, settings, many, runner)
        scheme = "out of bag"
    forest = grow_forest(view, chosen, runner, _columns(selection))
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


def _choose(
    view: View, whole: View, settings: ROSEFWSettings, many: bool, runner: Runner
) -> tuple[Selection, ForestSettings]:
    """The features, and the settings for a forest on `whole`, from the rows of `view` alone."""
    if settings.subset.keeps_all(view.n_features):
        selection = Selection(np.ones(view.n_features), np.arange(view.n_features), {})
    else:
        selection = select(view, settings.defw, settings.subset, runner, many=many)
    if not (many and settings.auto_split_size):
        return selection, _usual_forest(view, settings)
    # The features have seen this split's held-out rows, but that favours no split size.
    (split,) = splits_of(view, many)
    trial = replace(trial_forest(split.training), criterion=settings.forest.criterion)
    scorers = [
        grow_forest(
            split.training, replace(trial, min_samples_split=size), runner, _columns(selection)
        ).trees
        for size in _SPLIT_SIZES
    ]
    scored = score_held_out(split.held_out, scorers, held_out_limits(view.counts), runner)
    aucs = [score("auc", own.y, own.scores, weight=own.weight) for own in scored]
    size = _SPLIT_SIZES[np.argmax(aucs)]
    if size > _SPLIT_SIZES[0]:
        # On noisy classes a tree grows with its bag, which may be far larger than the trials'.
        bags = Bags.plan(settings.forest, whole.counts, len(selection.features))
        size = max(size, int(bags.widths @ whole.counts) // _MOST_LEAVES)
    return selection, replace(settings.forest, min_samples_split=size)


def _usual_forest(view: View, settings: ROSEFWSettings) -> ForestSettings:
    if not settings.auto_split_size:
        return settings.forest
    return replace(settings.forest, min_samples_split=usual_split_size(view))


def _columns(selection: Selection) -> np.ndarray | None:
    return columns(selection.weights, len(selection.features))


def _cross_validate(
    view: View, splits: list[Split], settings: ROSEFWSettings, limits: int, runner: Runner
) -> tuple[Selection, HeldOut | None]:
    """The selection for all the rows, and each fold's scores from a selection made without it."""
    subset, weights = settings.subset, settings.defw.rank(view, runner)
    subset.require_some(weights)
    sizes, targets = candidate_sizes(view.n_features), [view.column] * subset.by_validation
    tasks = [(split, settings.defw, sizes, targets) for split in splits]
    trials = for_each("Selecting in each fold", run_trial, tasks, view, runner)
    if subset.by_validation:
        size, aucs = choose_size(trials, sizes)
        own_sizes = [
            choose_size(trials[:k] + trials[k + 1 :], sizes)[0] for k in range(len(trials))
        ]
    else:
        size, aucs = subset.size(weights), {}
        own_sizes = [subset.size(trial.weights) for trial in trials]
    folds = [
        (split, settings.forest, columns(trial.weights, own), -(-limits // len(splits)))
        for split, trial, own in zip(splits, trials, own_sizes, strict=True)
    ]
    pieces = for_each("Validating in each fold", _score_fold, folds, view, runner)
    selection = Selection(weights, best_features(weights, size), aucs)
    return selection, HeldOut.join(pieces) if pieces else None


def _score_fold(
    split: Split, forest: ForestSettings, features: np.ndarray | None, limits: int, runner: Runner
) -> HeldOut:
    trees = grow_forest(split.training, forest, runner, features).trees
    return score_held_out(split.held_out, [trees], limits, runner)[0]


def _as_json(selection: Selection) -> dict[str, Any]:
    return {
        "weights": selection.weights.round(6).tolist(),
        "features": selection.features.tolist(),
        "sizes": list(selection.aucs),
        "aucs": list(selection.aucs.values()),
    }
