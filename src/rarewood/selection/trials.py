"""Small forests that compare candidates, such as subsets of the features, on held-out groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from rarewood.forest.growing import grow_forest, listing_bytes
from rarewood.forest.settings import ForestSettings
from rarewood.jobs.runner import Runner
from rarewood.scoring.folds import Folds
from rarewood.scoring.heldout import HeldOut, held_out_limits
from rarewood.store.view import View

TRIAL_TREES = 48

# With this many rows and groups of every class, one held-out part says as much as folds would.
_MANY_ROWS = 2000
_MANY_GROUPS = 30
_HELD_OUT_PARTS = 3
_FOLDS = 5

_TRIAL_ROWS = 20_000  # of a class, in one task's sample
_ROWS_WORTH_SHARING = 1500
_TREE_BYTES_A_ROW = 8
_RUN_BYTES = 16_000_000

# A forest's settings, and its features: None for all.
Candidate: TypeAlias = tuple[ForestSettings, np.ndarray | None]


@dataclass(frozen=True)
class Split:
    """Rows to learn from, and other groups' rows to be judged on."""

    training: View
    held_out: View

    def target(self, column: int) -> "Split":
        return Split(self.training.target(column), self.held_out.target(column))

    @property
    def is_usable(self) -> bool:
        return bool(np.count_nonzero(self.training.counts) > 1 and self.held_out.n_rows)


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
    splits = (Split(*view.divided(folds, k)) for k in range(1 if many else _FOLDS))
    return [split for split in splits if split.is_usable]


def usual_split_size(view: View) -> int:
    """A `min_samples_split` that grows with the rarest class: large tables can afford to smooth."""
    return int(np.clip(view.counts[view.counts > 0].min() // 200, 2, 32))


def trial_forest(view: View) -> ForestSettings:
    return ForestSettings(
        TRIAL_TREES, sampling="mixed", n_partitions=1, min_samples_split=usual_split_size(view)
    )


def try_forests(split: Split, candidates: Sequence[Candidate], runner: Runner) -> list[HeldOut]:
    """Each candidate's scores on one and the same sample of the held-out rows.

    A task reads one sample of the training rows and grows its share of every candidate's trees on
    it. So the rows are read once for all the candidates, and no tree leaves its task.
    """
    training, held_out = split.training, split.held_out
    limits = held_out_limits(training.counts)
    n_drawn = int(np.minimum(training.counts, _TRIAL_ROWS).sum())
    n_held = int(np.minimum(held_out.counts, limits).sum())
    n_tasks = 8 if n_drawn < training.n_rows else 4 if n_drawn >= _ROWS_WORTH_SHARING else 1
    own = [(replace(each, n_trees=-(-each.n_trees // n_tasks)), at) for each, at in candidates]
    widest = max(0 if features is None else len(features) for _, features in candidates)
    growing = training.gather_bytes(n_drawn) + n_drawn * (widest + 120)
    growing += listing_bytes(training, n_drawn)
    scoring = held_out.gather_bytes(n_held) + min(_RUN_BYTES, 16 * n_held * held_out.n_features)
    trees = sum(each.n_trees for each, _ in own) * n_drawn * _TREE_BYTES_A_ROW
    scores = 12 * n_held * training.n_classes * len(candidates)
    tasks = [(split, own, limits, draw) for draw in range(n_tasks)]
    needed = max(growing, scoring) + trees + scores
    found = runner.stream("Growing trial forests", _try_some, tasks, needed, keep=True)
    rows = held_out.sample(limits, bins=False)
    mean = sum(found, np.float64(0)) / n_tasks
    return [HeldOut(each, rows.y, rows.share, rows.group) for each in np.asarray(mean)]


def _try_some(split: Split, candidates: Sequence[Candidate], limits: int, draw: int) -> np.ndarray:
    """float32 (n_candidates, n_rows, n_classes)."""
    sample, inline = split.training.drawn(_TRIAL_ROWS, draw), Runner(1)
    forests = [grow_forest(sample, each, inline, features).trees for each, features in candidates]
    del sample
    runs = split.held_out.sample(limits).runs()
    scores = [np.array([forest.scores(X) for forest in forests], np.float32) for X in runs]
    return np.concatenate(scores, axis=1)
