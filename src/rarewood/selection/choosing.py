"""Rank a view's features and keep the best, trying several sizes on held-out groups if need be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from rarewood.jobs.runner import Runner
from rarewood.scoring.folds import Folds
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import rankings
from rarewood.selection.subset import Subset, best_features, candidate_sizes
from rarewood.selection.trials import Split, has_many, splits_of, trial_forest, try_forests
from rarewood.store.view import View

T = TypeVar("T")

_TRIAL_LABELS = 8  # of multi-label data, the most balanced ones judge the sizes
_JACKKNIFE_BLOCKS = 16

# A fold with this many rows outside its largest class can rule out a size that trails by so many
# standard errors and so much AUC. The latter allows for the luck of that fold's ranking.
_RACING_ROWS = 100
_RACING_ERRORS = 2.5
_RACING_MARGIN = 0.005

# Up to this size the steps of a fold are too short to share out, so the whole fold is one task.
_SMALL_CELLS = 1 << 22
_WIDE_FACTOR = 4  # few rows make for short steps, however many features there are


class Ranker(Protocol):
    def rank(self, view: View, runner: Runner) -> np.ndarray:
        """A weight for each feature, higher for better ones."""


@dataclass(frozen=True)
class Trial:
    """A ranking from one split's training rows, and how each size did on its held-out rows."""

    weights: np.ndarray
    scores: dict[int, dict[int, HeldOut]]  # by target, then by size


@dataclass(frozen=True)
class Selection:
    weights: np.ndarray  # float64 (n_features,)
    features: np.ndarray  # the positions of those kept, in the table's order
    aucs: dict[int, float] = field(default_factory=dict)  # of the sizes that were tried, held out
    sizes: Sequence[int] = ()  # those that the first split did not rule out
    trials: Sequence[Trial] = ()  # of the splits in order, as far as they were needed

    @property
    def columns(self) -> np.ndarray | None:
        return columns(self.weights, len(self.features))


def columns(weights: np.ndarray, size: int) -> np.ndarray | None:
    """The best features as `grow_forest` takes them: None for all, which spares it a copy."""
    return None if size >= len(weights) else best_features(weights, max(size, 1))


def select(
    view: View,
    ranker: Ranker,
    subset: Subset,
    runner: Runner,
    targets: Sequence[int] = (),
    splits: Sequence[Split] | None = None,
) -> Selection:
    """Rank on all the view's rows. "auto" is judged on `targets`, by default the view's own, and
    on these `splits` of the view, by default those that suit its size."""
    if not subset.by_validation or view.n_features == 1:
        weights = ranker.rank(view, runner)
        subset.require_some(weights)
        return Selection(weights, best_features(weights, subset.size(weights)))
    sizes = candidate_sizes(view.n_features)
    judges = sorted(targets or [view.column], key=lambda k: -view.target(k).counts.min())
    chief, judges = view.target(judges[0]), judges[:_TRIAL_LABELS]
    splits = splits_of(chief, has_many(chief)) if splits is None else splits
    first, aucs = list[Trial](), dict[int, float]()
    if len(splits) > 1 and np.sort(splits[0].held_out.counts)[:-1].sum() >= _RACING_ROWS:
        first = [_run_trial(splits[0], ranker, sizes, judges, runner)]
        aucs, sizes = choose_size(first, sizes)[1], _contenders(first, sizes)
    rest = splits[len(first) :] if len(sizes) > 1 else ()
    # The ranking of all the rows goes along as a trial with nothing to judge.
    tasks = [(Split(view, view), ranker, (), ()), *((each, ranker, sizes, judges) for each in rest)]
    whole, *later = for_each("Trying subset sizes", _run_trial, tasks, view, runner)
    trials = first + later
    size, pooled = choose_size(trials, sizes, subset.frugal)
    features = best_features(whole.weights, size)
    return Selection(whole.weights, features, aucs | pooled, sizes, trials)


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
    most_cells = _SMALL_CELLS * (_WIDE_FACTOR if view.n_features > view.n_rows else 1)
    if len(arguments) == 1 or cells > most_cells or task_bytes > runner.room:
        return [function(*each, runner) for each in arguments]
    return runner.map(title, _inline, [(function, *each) for each in arguments], task_bytes)


def _inline(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments, Runner(1))


def _run_trial(
    split: Split, ranker: Ranker, sizes: Sequence[int], targets: Sequence[int], runner: Runner
) -> Trial:
    """Rank on the training rows, then grow a small forest of each size for each target."""
    weights = ranker.rank(split.training, runner)
    scores = {}
    for target in targets:
        if (own := split.target(target)).is_usable:
            candidates = [(trial_forest(own.training), columns(weights, size)) for size in sizes]
            scores[target] = dict(zip(sizes, try_forests(own, candidates, runner), strict=True))
    return Trial(weights, scores)


def choose_size(
    trials: Sequence[Trial], sizes: Sequence[int], frugal: bool = False
) -> tuple[int, dict[int, float]]:
    """The size to keep, and each size's held-out AUC. `sizes` rise.

    Each size's gain over the largest is discounted by its standard error, and the best gain wins.
    If `frugal`, the smallest size within a standard error of the best AUC wins instead.
    """
    aucs = _aucs(trials, sizes)
    if aucs is None:
        return sizes[-1], {}
    gains, errors = _gains(aucs, aucs[:, -1].argmax() if frugal else -1)
    best = np.argmax(gains + errors >= 0 if frugal else gains - errors)
    return sizes[int(best)], dict(zip(sizes, aucs[:, -1].tolist(), strict=True))


def _contenders(trials: Sequence[Trial], sizes: list[int]) -> list[int]:
    aucs = _aucs(trials, sizes)
    if aucs is None:
        return sizes
    gains, errors = _gains(aucs, aucs[:, -1].argmax())
    return np.compress(gains + _RACING_ERRORS * errors + _RACING_MARGIN >= 0, sizes).tolist()


def _aucs(trials: Sequence[Trial], sizes: Sequence[int]) -> np.ndarray | None:
    """For each size, the AUC without each block of groups in turn, and last with all of them.

    It is the mean over the targets that have enough rows to tell; None if none has.
    """
    usable = []
    for target in sorted({target for trial in trials for target in trial.scores}):
        own = [trial.scores[target] for trial in trials if target in trial.scores]
        by_size = [HeldOut.join([each[size] for each in own]) for size in sizes]
        y, weight, group = by_size[0].y, by_size[0].weight, by_size[0].group
        block = Folds.deal(group, y, _JACKKNIFE_BLOCKS, np.uint64(0)).assign(group)
        aucs = [rankings(e.scores, y, weight, 1, block, _JACKKNIFE_BLOCKS)["auc"] for e in by_size]
        if np.isfinite(aucs).all():
            usable.append(aucs)
    return np.mean(usable, axis=0) if usable else None


def _gains(aucs: np.ndarray, baseline: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each size's AUC less that of the size at `baseline`, and the standard error of that."""
    gains = aucs - aucs[baseline]
    return gains[:, -1], np.sqrt((_JACKKNIFE_BLOCKS - 1) * gains[:, :-1].var(axis=1))
