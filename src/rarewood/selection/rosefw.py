"""ROSEFW-RF: weigh the features with DEFW, keep the best, and grow the resampled forest on them.

Out-of-bag scores flatter a forest whose features were chosen on the same rows. So with many
positives a third of the groups play no part in the choice, and only they are scored out of bag.
With few, the whole choice is made again inside each of five folds.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarewood.forest.growing import Forest, grow_forest
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Head
from rarewood.predictors.scorer import Scorer
from rarewood.scoring.heldout import HeldOut, held_out_limits
from rarewood.scoring.metrics import Goal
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
)
from rarewood.selection.defw import DEFWSettings
from rarewood.selection.subset import Subset, best_features, candidate_sizes
from rarewood.store.view import View

DEFAULT_FOREST = ForestSettings(n_trees=300, sampling="mixed", min_samples_split=5)


@dataclass(frozen=True)
class ROSEFWSettings:
    forest: ForestSettings = DEFAULT_FOREST
    defw: DEFWSettings = field(default_factory=DEFWSettings)
    subset: Subset = field(default_factory=Subset)


def fit_scorer(view: View, settings: ROSEFWSettings, runner: Runner) -> Scorer:
    """The trees alone, neither validated nor calibrated, for a caller that holds out rows itself."""
    if settings.subset.keeps_all(view.n_features):
        return grow_forest(view, settings.forest, runner).trees
    selection = select(view, settings.defw, settings.subset, runner)
    return _grow(view, settings, selection, runner).trees


def fit_rosefw(view: View, settings: ROSEFWSettings, goal: Goal, runner: Runner) -> Head:
    """The forest on all the view's rows, with a calibration and a threshold from held-out ones."""
    limits = held_out_limits(view.counts, goal.metric)
    held_out: HeldOut | None
    if settings.subset.keeps_all(view.n_features):
        selection = Selection(np.ones(view.n_features), np.arange(view.n_features), {})
        forest = _grow(view, settings, selection, runner)
        held_out, scheme = forest.out_of_bag(view, runner, limits), "out of bag"
    elif has_many(view):
        (split,) = splits_of(view)
        selection = select(split.training, settings.defw, settings.subset, runner)
        forest = _grow(view, settings, selection, runner)
        held_out = forest.out_of_bag(split.held_out, runner, limits)
        scheme = "out of bag, on a third that was withheld from feature selection"
    else:
        splits = splits_of(view)
        selection, held_out = _cross_validate(view, splits, settings, limits, runner)
        forest = _grow(view, settings, selection, runner)
        scheme = f"{len(splits)} folds, with feature selection inside each"
    return conclude(
        view,
        forest.trees,
        held_out,
        goal,
        scheme,
        boost=forest.bags.boost,
        details=forest.details | {"selection": _as_json(selection)},
        importances=forest.importances,
    )


def _grow(view: View, settings: ROSEFWSettings, selection: Selection, runner: Runner) -> Forest:
    features = columns(selection.weights, len(selection.features))
    return grow_forest(view, settings.forest, runner, features)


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
