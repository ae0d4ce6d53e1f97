"""Folds, partitions and samples of a store, which name rows without copying them."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from rarewood.hashing import mixed, salt_for
from rarewood.jobs.keeping import Shared, fingerprint
from rarewood.jobs.runner import Runner
from rarewood.predictors.scorer import Scorer
from rarewood.store.blocks import KEYS, DiskBlock, MemoryBlock, Plan, join, take
from rarewood.tables.batch import BATCH_CELLS, Matrix
from rarewood.tables.schema import Schema

# Rows are scored from runs of this many cells, and a task takes up to this many bytes of bins.
_RUN_CELLS = BATCH_CELLS // 4
_TASK_CELLS = 1 << 25


class Division(Protocol):
    def assign(self, group: np.ndarray) -> np.ndarray:
        """The fold of each row, from its group."""


@dataclass(frozen=True)
class _DrawnBlock(MemoryBlock):
    """Some rows of `bins`, in no order, so that any bucket may be anywhere."""

    positions: np.ndarray

    def locate(self, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.positions, self.facts


@dataclass(frozen=True)
class Store:
    plan: Plan
    blocks: tuple[MemoryBlock | DiskBlock, ...]
    n_rows: int
    seed: int
    name: str  # differs whenever the contents do, if the job can be resumed
    raw: Any  # of a small table, every row's values, or the file that holds them; else None
    sparse: bool
    repeated: float  # about what share of the rows copy another
    notes: tuple[str, ...]  # for the user, on how the labels were read

    def fingerprint(self) -> str:
        return self.name

    @property
    def in_memory(self) -> bool:
        return isinstance(self.blocks[0], MemoryBlock)


@dataclass(frozen=True)
class Windows:
    """For each class, the keys from `starts` to `starts + widths`, wrapping around at KEYS."""

    starts: np.ndarray  # int64 (n_classes,)
    widths: np.ndarray

    @classmethod
    def of(cls, starts: Any, widths: Any) -> "Windows":
        """From shares of a class, between 0 and 1."""
        widths = np.ceil(np.minimum(widths, 1.0) * KEYS).astype(np.int64)
        return cls(((starts + 0.0 * widths) * KEYS).astype(np.int64) % KEYS, widths)

    @property
    def whole(self) -> bool:
        return bool(self.widths.min() >= KEYS)

    def split(self, n: int) -> list["Windows"]:
        cuts = [self.widths * k // n for k in range(n + 1)]
        return [Windows((self.starts + cuts[k]) % KEYS, cuts[k + 1] - cuts[k]) for k in range(n)]

    def hold(self, keys: np.ndarray, y: np.ndarray) -> np.ndarray:
        return keys - self.starts.astype(np.uint32)[y] < self.widths[y]

    def buckets(self, plan: Plan) -> np.ndarray:
        """The (first, past-last) ranges of a block's buckets that cover the windows."""
        n = plan.n_buckets
        if self.whole:
            return np.array([[0, n * plan.n_strata]])
        first = self.starts * n // KEYS
        length = -(-(self.starts + self.widths) * n // KEYS) - first
        covered = (np.arange(n) - first[:, None]) % n < length[:, None]
        if plan.n_strata == 1:
            covered = covered.any(axis=0)
        return np.flatnonzero(np.diff(covered.ravel(), prepend=False, append=False)).reshape(-1, 2)


@dataclass(frozen=True)
class Rows:
    """Rows taken from a view. Row i's bins are `bins[positions[i]]`, if bins were asked for."""

    store: Store
    facts: np.ndarray
    y: np.ndarray  # class codes
    stands_for: np.ndarray  # for each class, how many of the view's rows one of these stands for
    bins: np.ndarray
    positions: np.ndarray
    features: np.ndarray | None = None  # the columns of `bins`, if not all

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: Any) -> "Rows":
        chosen = np.arange(len(self))[which]
        return replace(
            self, facts=take(self.facts, chosen), y=self.y[chosen], positions=self.positions[chosen]
        )

    @property
    def weight(self) -> np.ndarray:
        """The user's weights."""
        return self.facts["weight"].astype(np.float64)

    @property
    def share(self) -> np.ndarray:
        """Weights under which these rows have the class frequencies of the view."""
        return self.facts["weight"] * self.stands_for[self.y]

    @property
    def group(self) -> np.ndarray:
        return self.facts["group"].copy()

    @property
    def number(self) -> np.ndarray:
        return self.facts["number"].copy()

    def values(self, sparse: bool = False) -> Matrix:
        """float32 (n_rows, n_features): raw if the table is small, else the bins' centres.

        With `sparse`, a table that came sparse is returned as CSR.
        """
        raw, sparse = self.store.raw, sparse and self.store.sparse
        if raw is not None:
            raw = pickle.loads(raw.read_bytes()) if isinstance(raw, Path) else raw
            X = raw[self.number if self.features is None else np.ix_(self.number, self.features)]
            return X if sparse else np.ascontiguousarray(X.toarray() if self.store.sparse else X)
        if not sparse:
            return self.store.plan.binning.decode(self.bins, self.positions, self.features)
        import scipy.sparse

        return scipy.sparse.vstack([scipy.sparse.csr_array(X) for X in self.runs()], format="csr")

    def runs(self) -> Iterator[Matrix]:
        """The values in order, a few megabytes at a time."""
        if self.store.raw is not None:
            yield self.values(sparse=True)
            return
        step = max(1, _RUN_CELLS // (self.bins.shape[1] + len(self.stands_for)))
        for start in range(0, max(len(self), 1), step):
            run = self.positions[start : start + step]
            yield self.store.plan.binning.decode(self.bins, run, self.features)


@dataclass(frozen=True, eq=False)
class View:
    """The labelled rows of a store that lie inside or outside some folds, with one target."""

    store: Store
    column: int = 0
    filters: tuple[tuple[Division, int, bool], ...] = ()

    def fingerprint(self) -> str:
        return self._name

    @cached_property
    def _name(self) -> str:
        return fingerprint(self.store, self.column, self.filters)

    def within(self, folds: Division, fold: int) -> "View":
        return replace(self, filters=(*self.filters, (folds, fold, True)))

    def without(self, folds: Division, fold: int) -> "View":
        return replace(self, filters=(*self.filters, (folds, fold, False)))

    def divided(self, folds: Division, fold: int) -> tuple["View", "View"]:
        """The rows outside a fold and those inside it, both counted in one pass."""
        views = self.without(folds, fold), self.within(folds, fold)
        sums = self._sums_by(lambda facts: folds.assign(facts["group"]) == fold, 2)
        for view, own in zip(views, sums, strict=True):
            vars(view)["_sums"] = own
        return views

    def target(self, column: int) -> "View":
        return self if column == self.column else replace(self, column=column)

    @property
    def schema(self) -> Schema:
        return self.store.plan.schema

    @property
    def seed(self) -> int:
        return self.store.seed

    @property
    def n_features(self) -> int:
        return len(self.schema.names)

    @property
    def n_classes(self) -> int:
        return len(self.schema.classes[self.column])

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def counts(self) -> np.ndarray:
        """The number of rows of each class."""
        return self._sums[0].astype(np.int64)

    @property
    def totals(self) -> np.ndarray:
        """The weight of each class."""
        return self._sums[1]

    @property
    def heaviest(self) -> float:
        """The largest weight of a row."""
        return float(self._sums[2].max())

    @cached_property
    def _sums(self) -> np.ndarray:
        return self._sums_by(lambda facts: 0, 1)[0]

    def _sums_by(self, part_of: Callable[[np.ndarray], Any], n_parts: int) -> np.ndarray:
        """(n_parts, 3, n_classes): each part's rows and weight by class, and its heaviest row."""
        sums = np.zeros((3, n_parts * self.n_classes))
        for facts in self.facts():
            cells = facts["y"][:, self.column] + part_of(facts) * np.intp(self.n_classes)
            weight = facts["weight"].astype(np.float64)
            sums[:2] += [np.bincount(cells, each, sums.shape[1]) for each in (None, weight)]
            np.maximum.at(sums[2], cells, weight)
        # Rounded, so that the order of the additions leaves no trace.
        sums[1] = sums[1].astype(np.float32)
        return sums.reshape(3, n_parts, -1).swapaxes(0, 1)

    def facts(self) -> Iterator[np.ndarray]:
        """The facts of all the rows, a block at a time."""
        return (facts for _, _, facts in self._locate(Windows.of(0, np.ones(self.n_classes))))

    def _locate(self, windows: Windows) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        buckets = windows.buckets(self.store.plan)
        for block in self.store.blocks:
            positions, facts = block.locate(buckets)
            y = facts["y"][:, self.column]
            keep = y >= 0
            if not windows.whole:
                keep &= windows.hold(facts["key"], y)
            for folds, fold, inside in self.filters:
                keep[keep] = (folds.assign(facts["group"][keep]) == fold) == inside
            if not keep.all():
                positions, facts = positions[keep], take(facts, keep)
            yield block, positions, facts

    def gather(self, windows: Windows, features: Any = None, bins: bool = True) -> Rows:
        """The rows in the windows, in no fixed order. Bins in memory are shared if they can be."""
        located = list(self._locate(windows))
        facts = join([facts for _, _, facts in located])
        features = None if features is None else np.array(features, np.int64)
        if self.store.in_memory and features is None:
            cells, positions = located[0][0].bins, located[0][1]
        else:
            width = self.n_features if features is None else len(features)
            cells, positions = np.empty((len(facts), width * bins), np.uint8), np.arange(len(facts))
            at = 0
            for block, own, _ in located:
                if bins and len(own):
                    block.copy_bins(own, features, cells[at : at + len(own)])
                at += len(own)
        y = facts["y"][:, self.column].astype(np.intp)
        return Rows(self.store, facts, y, np.ones(self.n_classes), cells, positions, features)

    def windows(self, limits: Any, draw: int = 0) -> Windows:
        """Windows that hold about `limits` rows of each class; successive draws do not overlap
        until a class is used up."""
        widths = np.minimum(np.divide(limits, np.maximum(self.counts, 1)), 1.0)
        return Windows.of(draw * widths % 1, widths)

    def sample(self, limits: Any, draw: int = 0, features: Any = None, bins: bool = True) -> Rows:
        """About `limits[c]` rows of each class c, or all of them, in the source's order."""
        rows = self.gather(self.windows(limits, draw), features, bins)
        return self._as_sample(rows)[np.argsort(rows.number)]

    def drawn(self, limits: Any, draw: int) -> "View":
        """A sample as a view of its own, in this process's memory, with a seed of its own."""
        rows = self.gather(self.windows(limits, draw))
        salt, facts = salt_for(self.seed, "drawn", draw), take(rows.facts, np.arange(len(rows)))
        # The sample's keys fill only its windows; new ones let it be sampled in its turn.
        facts["key"] = mixed(facts["number"], salt) >> np.uint64(32)
        block = _DrawnBlock(facts, rows.bins, np.empty(0), rows.positions)
        return View(replace(self.store, blocks=(block,), seed=int(salt)), self.column)

    def _as_sample(self, rows: Rows) -> Rows:
        found = np.bincount(rows.y, minlength=self.n_classes)
        return replace(rows, stands_for=self.counts / np.maximum(found, 1))

    def gather_bytes(self, n_rows: float, n_features: int | None = None) -> int:
        """The memory that gathering so many rows takes, with all or only some features."""
        facts = 2 * self.store.plan.facts_type.itemsize + 24
        if self.store.in_memory:
            return int(n_rows * (facts + (n_features or 0)))
        block = max(each.n_rows for each in self.store.blocks)  # type: ignore[union-attr]
        bins = n_rows * (n_features or self.n_features) + min(block, 64 * n_rows) * self.n_features
        return int(n_rows * facts + bins)


def score_rows(
    view: View, scorers: Sequence[Any], limits: Any, runner: Runner, title: str = "Validating"
) -> tuple[Rows, np.ndarray]:
    """A sample of the view, without bins, and its scores (n_scorers, n_rows, n_classes).

    In place of a `Scorer`, a function of a run's values and facts will do.
    """
    n_rows = int(np.minimum(view.counts, limits).sum())
    n_tasks = max(
        -(-n_rows * view.n_features // _TASK_CELLS), min(runner.n_workers, n_rows // 1500), 1
    )
    shared = runner.share(scorers)
    tasks = [(view, windows, shared) for windows in view.windows(limits).split(n_tasks)]
    needed = view.gather_bytes(n_rows / n_tasks) + 16 * min(_RUN_CELLS, n_rows * view.n_features)
    scores_bytes = 3 * 8 * n_rows * view.n_classes * len(scorers)
    found = runner.map(title, _score_windows, tasks, needed, scores_bytes, keep=False)
    facts, scores = zip(*found, strict=True)
    joined = join(facts)
    order = np.argsort(joined["number"])
    joined = take(joined, order)
    y, nothing = joined["y"][:, view.column].astype(np.intp), np.empty((len(joined), 0), np.uint8)
    rows = Rows(view.store, joined, y, np.ones(view.n_classes), nothing, np.arange(len(y)))
    return view._as_sample(rows), np.concatenate(scores, axis=1).take(order, axis=1)


def _score_windows(
    view: View, windows: Windows, shared: Shared[Sequence[Any]]
) -> tuple[np.ndarray, np.ndarray]:
    rows, scorers = view.gather(windows), shared.value
    scores = np.empty((len(scorers), len(rows), view.n_classes))
    at = 0
    for X in rows.runs() if len(rows) else ():
        own = slice(at, at + X.shape[0])
        for k, scorer in enumerate(scorers):
            is_plain = isinstance(scorer, Scorer)
            scores[k, own] = scorer.scores(X) if is_plain else scorer(X, rows.facts[own])
        at = own.stop
    return rows.facts, scores
