"""The rows that a member trains on: bounded, nearly balanced bags drawn from a view."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarewood.ensemble.preparing import fit_preprocessor
from rarewood.jobs.runner import Runner
from rarewood.predictors.preprocessor import Preprocessor
from rarewood.store.ingest import ingest
from rarewood.store.view import View
from rarewood.tables.batch import Batch, Coded, Layout, Table
from rarewood.tables.schema import Tally

# From this many rare rows, a small part validates alone and each member is fitted only once.
PLENTY_RARE = 15_000

# A class with fewer rows is weighted as if it had this many, so that one row cannot rule a fit.
_FEWEST_WEIGHTED = 4


def inline() -> Runner:
    """A runner for work inside a task, whose memory the outer runner has already set aside."""
    return Runner(1, memory="1000GB")


def balanced(y: np.ndarray, share: np.ndarray, balance: float) -> np.ndarray:
    """Weights with mean 1 under which a class's total is its total `share` to the power
    1 - `balance`: natural frequencies at 0, equal classes at 1."""
    counts = np.maximum(np.bincount(y), 1)
    totals = np.bincount(y, share) * np.maximum(_FEWEST_WEIGHTED / counts, 1)
    weight = share * np.where(totals > 0, totals, 1)[y] ** -balance
    return weight / weight.mean()


def support(counts: np.ndarray) -> int:
    """The size of a typical rare class: the smaller of two, or the median of more."""
    present = np.sort(counts[counts > 0])
    return int(present[(len(present) - 1) // 2])


def class_limits(counts: np.ndarray, n_rows: float, balance: float) -> np.ndarray:
    """How many rows of each class go into a bag of `n_rows`.

    Unless `balance` is 0, the commonest classes give way first, so that the bag is balanced.
    """
    if counts.sum() <= n_rows:
        return counts
    if not balance:
        return np.ceil(np.maximum(counts * (n_rows / counts.sum()), np.minimum(counts, 20)))
    ordered = np.sort(counts)
    levels = (n_rows - (np.cumsum(ordered) - ordered)) / np.arange(len(counts), 0, -1)
    return np.minimum(counts, math.ceil(levels[np.argmax(levels < ordered)]))


@dataclass
class Bag:
    """Training rows, with their classes numbered from 0 without gaps."""

    rows: Any  # the values, or for a large bag the store's `Rows`, which take a quarter the room
    y: np.ndarray
    weight: np.ndarray  # float64 with mean 1, class weights included
    own_weight: np.ndarray  # the user's
    n_levels: np.ndarray  # for each feature; 0 if it is numeric
    known: np.ndarray  # bool: which of the problem's classes occur here
    cache: dict[Any, Any] = field(default_factory=dict)  # shared by a member's settings

    @property
    def n_classes(self) -> int:
        return int(self.known.sum())

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    @property
    def X(self) -> np.ndarray:
        """All the values: float32 (n_rows, n_features), NaN where missing."""
        if not isinstance(self.rows, np.ndarray):
            self.rows = self.rows.values()
        return self.rows

    def values(self, which: Any) -> np.ndarray:
        """The values of some rows, without decoding the others."""
        if isinstance(self.rows, np.ndarray):
            return self.rows[which]
        binning = self.rows.store.plan.binning
        return binning.decode(self.rows.bins, self.rows.positions[which], self.rows.features)

    def prepared(self, style: str) -> tuple[Preprocessor, np.ndarray]:
        """The preprocessor and its output. Only the latest style is held."""
        if style not in self.cache:
            self.cache.clear()
            preprocessor = fit_preprocessor(self.X, self.n_levels, style)
            self.cache[style] = preprocessor, preprocessor.transform(self.X)
        return self.cache[style]

    def view(self, seed: int) -> View:
        """The bag as a small store of its own, for the learners that grow trees on bins."""
        if "view" not in self.cache:
            slab = _Slab(self)
            layout = Layout(tuple(map(str, range(self.n_features))), tuple(slab.levels), ("class",))
            self.cache["view"] = ingest(Table(layout, [slab], self.X.size), inline(), seed)
        return self.cache["view"]


class _Slab:
    """A bag as a table part that claims every level, so that the store keeps the level codes."""

    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self.levels = {
            int(j): tuple(f"{code:03}" for code in range(bag.n_levels[j]))
            for j in np.flatnonzero(bag.n_levels)
        }

    def __len__(self) -> int:
        return len(self.bag.y)

    def batches(self) -> Iterator[Batch]:
        yield self.read()

    def read(self, rows: np.ndarray | None = None) -> Batch:
        bag, at = self.bag, slice(None) if rows is None else rows
        labels = Coded(bag.y[at].astype(np.int32), range(bag.n_classes))
        return Batch(bag.X[at], self.levels, (labels,), None, bag.own_weight[at].astype("f4"))

    def tally(self) -> Tally:
        tally = Tally.of(Batch(None, targets=self.read().targets))
        tally.levels = {j: Counter(levels) for j, levels in self.levels.items()}
        return tally


@dataclass(frozen=True)
class Supply:
    """Everything that one fit of one member may draw on."""

    view: View
    n_rows: int  # of one bag, at most
    balance: float = 1.0
    columns: np.ndarray | None = None  # the features in use, if not all
    against: int | None = None  # if set, the problem is this class against the rest
    repeats: bool = True  # whether a learner that can may go on to further bags
    final: bool = False  # the fit will be kept, so averaging over more trees is worth its cost
    deadline: float = math.inf  # as from `time.time`

    @property
    def seed(self) -> int:
        return int(self.view.seed % 2**30)

    @property
    def n_features(self) -> int:
        return self.view.n_features if self.columns is None else len(self.columns)

    @property
    def counts(self) -> np.ndarray:
        """The rows of each of the problem's classes that there are to draw from."""
        counts = self.view.counts
        return np.bincount(self.labels(np.arange(len(counts))), counts).astype(np.int64)

    @property
    def limits(self) -> np.ndarray:
        """The rows of each of the problem's classes in one bag."""
        return class_limits(self.counts, self.n_rows, self.balance)

    @property
    def n_rare(self) -> int:
        """How many rows of a typical rare class a learner can meet over all its bags."""
        return support(self.counts if self.repeats else self.limits)

    def late(self) -> bool:
        return time.time() > self.deadline

    def labels(self, y: np.ndarray) -> np.ndarray:
        """The problem's class for each of the view's class codes."""
        return y if self.against is None else (y == self.against).astype(np.intp)

    def refill(self, bag: Bag, draw: int) -> None:
        """Replace the bag's rows by those of a later draw, never holding both."""
        bag.rows = None
        vars(bag).update(vars(self.bag(draw, bag.known)))

    def bag(self, draw: int = 0, known: np.ndarray | None = None) -> Bag:
        """Successive draws hold other rows where there are enough, of the `known` classes."""
        counts = self.view.counts
        kept = (self.limits / np.maximum(self.counts, 1))[self.labels(np.arange(len(counts)))]
        rows = self.view.sample(np.where(kept < 1, counts * kept, counts), draw, self.columns)
        y = self.labels(rows.y)
        if known is None:
            known = np.bincount(y, rows.weight, len(self.counts)) > 0
        useful = known[y] & (rows.weight > 0)
        rows, y = rows[useful], (np.cumsum(known) - 1)[y[useful]]
        n_levels = self.view.schema.n_levels
        return Bag(
            rows if rows.store.raw is None else rows.values(),
            y,
            balanced(y, rows.share, self.balance) if len(y) else rows.share,
            rows.weight,
            n_levels if self.columns is None else n_levels[self.columns],
            known,
        )
