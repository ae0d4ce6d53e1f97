"""Which rows validate the members, and which features each fold may use."""

import math
from dataclasses import dataclass

import numpy as np

from rarewood.ensemble.bags import PLENTY_RARE, Supply, balanced, support
from rarewood.ensemble.settings import PTHSSettings
from rarewood.jobs.resources import parse_bytes
from rarewood.jobs.runner import Runner
from rarewood.scoring.folds import Folds
from rarewood.scoring.heldout import held_out_limits
from rarewood.selection.msrd import MSRDSettings, msrd_scores
from rarewood.selection.subset import best_features
from rarewood.store.view import Rows, View

_FOLDS = 5
_ENOUGH_RARE = 1000  # held-out rows of all rare classes: more would hardly sharpen any choice
_ENOUGH_EACH = 60  # and of the smallest class
_FEWEST_GROUPS = 20  # with rare rows, for some folds to validate without the others
# With plenty of rare rows, one part in so many is held out, if it has so many such groups.
_SMALL_PARTS = ((40, 200), (20, 100), (10, _FEWEST_GROUPS))
_SPARE_RARE = 40_000  # from this many rare rows, that part is not missed enough to repay a refit
_HELD_OUT_ROWS = (10_000, 100_000)  # of a common class, that every candidate scores
_SCORE_CELLS = 1 << 21  # held-out rows times classes, which each candidate's scores take
_RANKING_CELL_BYTES = 10


@dataclass(frozen=True)
class Split:
    training: View
    held: View
    limits: np.ndarray  # of the held-out rows that are scored, for each class
    rows: Rows  # those rows, without their values


@dataclass(frozen=True)
class Scheme:
    splits: tuple[Split, ...]
    refit: bool  # the chosen members are fitted again on all rows
    n_folds: int

    def words(self, n_used: int, refitted: bool) -> str:
        """How the scores were held out, if time allowed `n_used` of the splits."""
        n = self.n_folds
        held = f"{n} folds" if n_used == n else f"{n_used / n:.0%} held out"
        return held + ", then refitted on all rows" * refitted


def plan_scheme(view: View, settings: PTHSSettings, metric: str) -> Scheme:
    """The cheapest way of holding rows out that leaves enough rare rows and groups to judge by."""
    if settings.validation == "holdout":
        return Scheme(_splits(view, _FOLDS, 1, metric), False, _FOLDS)
    n_rare, present = support(view.counts), view.counts[view.counts > 0]
    if n_rare >= PLENTY_RARE:
        refit = n_rare < _SPARE_RARE and settings.time_limit is None
        for n_folds, n_groups in _SMALL_PARTS:
            if n_folds <= max(10, n_rare // (2 * _ENOUGH_RARE)):
                splits = _splits(view, n_folds, 1, metric)
                if _can_stand_alone(splits, view, n_groups):
                    return Scheme(splits, refit, n_folds)
    share = max(_ENOUGH_RARE / (n_rare * max(len(present) - 1, 1)), _ENOUGH_EACH / present.min())
    for n_used in range(min(_FOLDS, math.ceil(_FOLDS * share)), _FOLDS + 1):
        splits = _splits(view, _FOLDS, n_used, metric)
        if n_used < _FOLDS and _can_stand_alone(splits, view, _FEWEST_GROUPS):
            break
    return Scheme(splits, True, _FOLDS)


def _splits(view: View, n_folds: int, n_used: int, metric: str) -> tuple[Split, ...]:
    folds, splits = Folds.of(view, n_folds), []
    limit = held_out_limits(np.ceil(view.counts * n_used / n_folds), metric)
    limit = min(np.clip(limit, *_HELD_OUT_ROWS), max(20, _SCORE_CELLS // view.n_classes**2))
    limits = np.full(view.n_classes, math.ceil(limit / n_used))
    for fold in range(n_used):
        training, held = view.divided(folds, fold)
        if training.n_rows and held.n_rows:
            rows = held.sample(limits, bins=False)
            splits += [Split(training, held, limits, rows)] * bool(len(rows))
    return tuple(splits)


def _can_stand_alone(splits: tuple[Split, ...], view: View, n_groups: int) -> bool:
    rare = np.flatnonzero(view.counts == support(view.counts))[0]
    groups = [np.unique(split.rows.group[split.rows.y == rare]) for split in splits]
    return sum(map(len, groups)) >= n_groups and all(
        split.training.counts[rare] >= 2 * split.held.counts[rare] for split in splits
    )


def choose_features(
    views: list[View], n_kept: int, settings: PTHSSettings, balance: float, runner: Runner
) -> list[np.ndarray | None]:
    """MSRD's choice for each view, made on that view's rows alone; None where all are kept."""
    width = views[0].n_features
    if n_kept == width:
        return [None] * len(views)
    n_rows = max(200, parse_bytes(settings.bag_size) // (_RANKING_CELL_BYTES * width))
    tasks = [(Supply(view, n_rows, balance), n_kept, settings.msrd == "literal") for view in views]
    needed = _RANKING_CELL_BYTES * width * min(n_rows, max(view.n_rows for view in views))
    return runner.map("Ranking features", _rank, tasks, needed)


def _rank(supply: Supply, n_kept: int, literal: bool) -> np.ndarray | None:
    view = supply.view
    rows = view.sample(supply.limits)
    weight = balanced(rows.y, rows.share, supply.balance)
    scores = msrd_scores(
        rows.values(sparse=True),
        rows.y,
        weight,
        view.schema.n_levels,
        MSRDSettings(literal=literal),
    )
    return best_features(scores, n_kept).astype(np.int32)
