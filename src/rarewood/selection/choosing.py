"""Rank a view's features and keep the best, trying several sizes on held-out groups if need be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from rarewood.forest.growing import grow_forest
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.predictors.scorer import Scorer
from rarewood.scoring.folds import Folds
from rarewood.scoring.heldout import HeldOut, held_out_limits
from rarewood.scoring.metrics import rankings
from rarewood.selection.subset import Subset, best_features, candidate_sizes
from rarewood.store.view import View, score_rows

T = TypeVar("T")

# With this many rows and groups of every class, one held-out part says as much as folds would.
_MANY_ROWS = 2000
_MANY_GROUPS = 30
_HELD_OUT_PARTS = 3
_FOLDS = 5

_TRIAL_TREES = 48
_TRIAL_ROWS = 16_000  # of a class, in one tree's bag
_TRIAL_LABELS = 8  # of multi-label data, the most balanced ones judge the sizes
_JACKKNIFE_BLOCKS = 16

# Up to this size the steps of a fold are too short to share out, so the whole fold is one task.
_SMALL_CELLS = 1 << 22


class Ranker(Protocol):
    def rank(self, view: View, runner: Runner) -> np.ndarray:
        """A weight for each feature, higher for better ones."""


@dataclass(frozen=True)
class Selection:
    weights: np.ndarray  # float64 (n_features,)
    features: np.ndarray  # the positions of those kept, in the table's order
    aucs: dict[int, float]  # of the sizes that were tried, held out


@dataclass(frozen=True)
class Split:
    """Rows to learn from, and other groups' rows to be judged on."""

    training: View
    held_out: View


@dataclass(frozen=True)
class Trial:
    """A ranking from one split's training rows, and how each size did on its held-out rows."""

    weights: np.ndarray
    scores: dict[int, list[HeldOut]]  # by target, then by size


def has_many(view: View) -> bool:
    """Whether every class is large enough for one held-out part to do the work of folds."""
    present = np.flatnonzero(view.counts)
    if view.counts[present].min() < _MANY_ROWS:
        return False
    rows = view.sample(_MANY_ROWS, bins=False)
    return all(len(np.unique(rows.group[rows.y == c])) >= _MANY_GROUPS for c in present)


def splits_of(view: View, many: bool) -> list[Split]:
    """One split if `many`, else five folds less any with nothing to learn from or be judged on."""
    folds = Folds.of(view, _HELD_OUT_PARTS if many else _FOLDS)
    splits = [
        Split(view.without(folds, k), view.within(folds, k)) for k in range(1 if many else _FOLDS)
    ]
    return [s for s in splits if np.count_nonzero(s.training.counts) > 1 and s.held_out.n_rows]


def for_each(
    title: str,
    function: Callable[..., T],
    arguments: Sequence[tuple[Any, ...]],
    view: View,
    runner: Runner,
) -> list[T]:
    """`function(*each, runner)` for each tuple of arguments; the results do not depend on how."""
    cells = view.n_rows * (view.n_features + 64)
    task_bytes = 24_000_000 + 40 * cells
    if cells > _SMALL_CELLS or task_bytes > runner.room:
        return [function(*each, runner) for each in arguments]
    return runner.map(title, _inline, [(function, *each) for each in arguments], task_bytes)


def _inline(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments, Runner(1))


def score_held_out(
    view: View, scorers: Sequence[Scorer], limits: int, runner: Runner
) -> list[HeldOut]:
    """Each scorer's scores on one and the same sample of the view."""
    rows, scores = score_rows(view, scorers, limits, runner)
    return [HeldOut(own, rows.y, rows.share, rows.group) for own in scores]


def usual_split_size(view: View) -> int:
    """A `min_samples_split` that grows with the rarest class: large tables can afford to smooth."""
    return int(np.clip(view.counts[view.counts > 0].min() // 200, 2, 32))


def trial_forest(view: View) -> ForestSettings:
    """A small forest, whose cost stops growing once the classes are large."""
    counts = view.counts[view.counts > 0]
    return ForestSettings(
        _TRIAL_TREES,
        sampling="mixed",
        n_partitions=int(np.sqrt(float(counts.min()) * counts.max()) // _TRIAL_ROWS) + 1,
        min_samples_split=usual_split_size(view),
    )


def run_trial(
    split: Split, ranker: Ranker, sizes: Sequence[int], targets: Sequence[int], runner: Runner
) -> Trial:
    """Rank on the training rows, then grow a small forest of each size for each target."""
    weights = ranker.rank(split.training, runner)
    scores = {}
    for target in targets:
        training, held_out = split.training.target(target), split.held_out.target(target)
        if np.count_nonzero(training.counts) > 1 and held_out.n_rows:
            forest = trial_forest(training)
            scorers = [
                grow_forest(training, forest, runner, columns(weights, size)).trees
                for size in sizes
            ]
            limits = held_out_limits(training.counts)
            scores[target] = score_held_out(held_out, scorers, limits, runner)
    return Trial(weights, scores)


def columns(weights: np.ndarray, size: int) -> np.ndarray | None:
    """The best features as `grow_forest` takes them: None for all, which spares it a copy."""
    return None if size >= len(weights) else best_features(weights, max(size, 1))


def choose_size(
    trials: Sequence[Trial], sizes: Sequence[int], frugal: bool = False
) -> tuple[int, dict[int, float]]:
    """The size to keep, and each size's held-out AUC. The last of `sizes` is every feature.

    Each size's gain over keeping everything is discounted by its standard error, and the best gain
    wins. If `frugal`, the smallest size within a standard error of the best AUC wins instead.
    """
    by_target = []
    for target in sorted({target for trial in trials for target in trial.scores}):
        by_size = zip(*(t.scores[target] for t in trials if target in t.scores), strict=True)
        by_target.append([_jackknife_aucs(HeldOut.join(pieces)) for pieces in by_size])
    usable = [aucs for aucs in by_target if np.isfinite(aucs).all()]
    if not usable:
        return sizes[-1], {}
    aucs = np.mean(usable, axis=0)
    gains = aucs - aucs[aucs[:, -1].argmax() if frugal else -1]
    errors = np.sqrt((_JACKKNIFE_BLOCKS - 1) * gains[:, :-1].var(axis=1))
    best = np.argmax(gains[:, -1] + errors >= 0 if frugal else gains[:, -1] - errors)
    return sizes[int(best)], dict(zip(sizes, aucs[:, -1].tolist(), strict=True))


def _jackknife_aucs(rows: HeldOut) -> np.ndarray:
    """The AUC without each block of groups in turn, and last with all of them."""
    block = Folds.deal(rows.group, rows.y, _JACKKNIFE_BLOCKS, np.uint64(0)).assign(rows.group)
    return rankings(rows.scores, rows.y, rows.weight, 1, block, _JACKKNIFE_BLOCKS)["auc"]


def select(
    view: View,
    ranker: Ranker,
    subset: Subset,
    runner: Runner,
    targets: Sequence[int] = (),
    many: bool = False,
) -> Selection:
    """Rank on all the view's rows. "auto" is judged on `targets`, by default the view's own.

    `many` says that one held-out part will do, even if the view falls a little short of that.
    """
    weights = ranker.rank(view, runner)
    subset.require_some(weights)
    size, aucs = subset.size(weights), dict[int, float]()
    if subset.by_validation and view.n_features > 1:
        sizes = candidate_sizes(view.n_features)
        judges = sorted(targets or [view.column], key=lambda k: -view.target(k).counts.min())
        chief = view.target(judges[0])
        splits = splits_of(chief, many or has_many(chief))
        tasks = [(split, ranker, sizes, judges[:_TRIAL_LABELS]) for split in splits]
        trials = for_each("Trying subset sizes", run_trial, tasks, view, runner)
        size, aucs = choose_size(trials, sizes, subset.frugal)
    return Selection(weights, best_features(weights, size), aucs)
