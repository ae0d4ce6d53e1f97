"""Blocks of binned rows, ordered so that a share of a class is a run of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.hashing import mixed, row_hashes
from rarewood.jit import kernel
from rarewood.outputs import atomic
from rarewood.store.binning import Binning
from rarewood.tables.batch import dense_rows
from rarewood.tables.schema import Schema

KEYS = 1 << 32


def facts_type(n_targets: int) -> np.dtype:
    """What is kept about a row beside its bins."""
    return np.dtype(
        [
            ("number", "<i8"),  # in the source
            ("content", "<u8"),  # equal for identical rows
            ("group", "<u8"),  # rows of a group are held out together
            ("key", "<u4"),
            ("weight", "<f4"),
            ("y", "<i2", (n_targets,)),  # -1 where the row is not to be learnt from
        ],
        align=True,
    )


@dataclass(frozen=True)
class Plan:
    """How rows become blocks."""

    schema: Schema
    binning: Binning
    salt: np.uint64
    related: bool  # whether groups and repeats are held out together
    common: float  # a row that arises with this chance repeats by nature, not by being copied

    @property
    def facts_type(self) -> np.dtype:
        return facts_type(len(self.schema.targets))

    @property
    def n_strata(self) -> int:
        """Rows are ordered by class only if there is one label column."""
        return len(self.schema.classes[0]) if len(self.schema.targets) == 1 else 1

    @property
    def n_buckets(self) -> int:
        """Within a stratum, rows are ordered by key to this resolution."""
        return 256 if self.n_strata <= 32 else 16


@dataclass(frozen=True)
class MemoryBlock:
    facts: np.ndarray
    bins: np.ndarray
    directories: np.ndarray  # for each run of rows binned together, where each bucket starts

    def locate(self, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions and facts of the rows in these (first, past-last) ranges of buckets."""
        spans = self.directories[:, buckets].reshape(-1, 2)
        if (spans[:, 1] - spans[:, 0]).sum() == len(self.facts):
            return np.arange(len(self.facts)), self.facts
        positions = _expand(spans)
        return positions, take(self.facts, positions)

    def copy_bins(
        self, positions: np.ndarray, features: np.ndarray | None, out: np.ndarray
    ) -> None:
        _copy_cells(self.bins, positions, features, out)


@dataclass(frozen=True)
class DiskBlock:
    """A file of one directory, then the facts, then the bins. It is read, never mapped."""

    path: Path
    n_rows: int
    n_features: int
    n_entries: int  # of the directory
    facts_type: np.dtype

    def locate(self, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spans = np.fromfile(self.path, np.int64, self.n_entries)[buckets]
        positions = _expand(spans)
        facts = np.empty(len(positions), self.facts_type)
        self._read(8 * self.n_entries, spans, facts.view(np.uint8).reshape(-1, facts.itemsize))
        return positions, facts

    def copy_bins(
        self, positions: np.ndarray, features: np.ndarray | None, out: np.ndarray
    ) -> None:
        # Skipping less than a few pages saves nothing, so such gaps are read through.
        breaks = np.flatnonzero(
            np.diff(positions) * self.n_features > max(1 << 14, self.n_features)
        )
        breaks = np.union1d(breaks, np.flatnonzero(np.diff(positions) < 0))
        firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(positions) - 1)
        spans = np.column_stack([positions[firsts], positions[lasts] + 1])
        lengths = spans[:, 1] - spans[:, 0]
        bins = np.empty((lengths.sum(), self.n_features), np.uint8)
        self._read(8 * self.n_entries + self.n_rows * self.facts_type.itemsize, spans, bins)
        shifts = np.repeat(spans[:, 0] - (np.cumsum(lengths) - lengths), lasts - firsts + 1)
        _copy_cells(bins, positions - shifts, features, out)

    def _read(self, offset: int, spans: np.ndarray, out: np.ndarray) -> None:
        at = 0
        with self.path.open("rb") as file:
            for start, stop in spans.tolist():
                file.seek(offset + start * out.shape[1])
                wanted = out[at : at + stop - start].reshape(-1)
                if file.readinto(wanted.data) != wanted.nbytes:
                    raise OSError(f"{self.path} is cut short; delete the work folder")
                at += stop - start


def take(facts: np.ndarray, which: np.ndarray) -> np.ndarray:
    """`facts[which]`, several times faster: NumPy would copy the records field by field."""
    positions = np.flatnonzero(which) if which.dtype == bool else which
    rows = facts.view(np.uint8).reshape(-1, facts.itemsize)
    return rows.take(positions, axis=0).reshape(-1).view(facts.dtype)


def join(facts: Sequence[np.ndarray]) -> np.ndarray:
    if len(facts) == 1:
        return facts[0]
    return np.concatenate([each.view(np.uint8) for each in facts]).view(facts[0].dtype)


def fill_block(
    plan: Plan, slabs: Sequence[Any], first_number: int, facts: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    """Bin consecutive slabs into `facts` and `bins`, in block order. Returns the directory."""
    alone = len(slabs) == 1
    loose_facts = np.zeros(len(facts), facts.dtype)
    loose_bins = bins if alone else np.empty_like(bins)
    loose_facts["number"] = numbers = np.arange(first_number, first_number + len(facts))
    noise = mixed(numbers, plan.salt)
    loose_facts["key"] = noise >> np.uint64(32)
    at = 0
    for slab in slabs:
        batch = slab.read()
        own = slice(at, at + len(batch))
        loose = loose_facts[own]
        loose["y"] = plan.schema.labels(batch)
        loose["weight"] = 1 if batch.weights is None else batch.weights
        if batch.weights is not None:
            loose["y"][batch.weights == 0] = -1
        # One slab's order is known before it is binned, which saves moving its bins again.
        places = _places(plan, loose)[0] if alone else np.arange(own.start, own.stop)
        for rows, run in dense_rows(plan.schema.values(batch)):
            plan.binning.encode(run, loose_bins, places[rows])
            loose["content"][rows] = row_hashes(run)
        if plan.related and batch.groups is not None:
            loose["group"] = batch.groups
        else:
            free = (plan.binning.chances(loose_bins, places, plan.common) > 0) | (not plan.related)
            loose["group"] = np.where(free, noise[own], loose["content"])
        at = own.stop
    places, directory = _places(plan, loose_facts)
    order = np.empty_like(places)
    order[places] = np.arange(len(places))
    facts.view(np.uint8)[:] = take(loose_facts, order).view(np.uint8)
    if not alone:
        loose_bins.take(order, axis=0, out=bins, mode="clip")
    return directory


def write_block(plan: Plan, slabs: Sequence[Any], first_number: int, path: Path) -> DiskBlock:
    n_rows, n_features = sum(map(len, slabs)), len(plan.schema.names)
    facts, bins = np.empty(n_rows, plan.facts_type), np.empty((n_rows, n_features), np.uint8)
    directory = fill_block(plan, slabs, first_number, facts, bins)
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines((directory.data, facts.view(np.uint8).data, bins.data))
    return DiskBlock(path, n_rows, n_features, len(directory), plan.facts_type)


def _places(plan: Plan, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    buckets = facts["key"].astype(np.int64) * plan.n_buckets >> 32
    if plan.n_strata > 1:
        buckets += np.maximum(facts["y"][:, 0], 0).astype(np.int64) * plan.n_buckets
    return _counting_sort(buckets, plan.n_strata * plan.n_buckets)


@kernel
def _counting_sort(buckets: np.ndarray, n_buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place, and where each bucket starts."""
    starts = np.empty(n_buckets + 2, np.int64)
    for k in range(len(starts)):
        starts[k] = 0
    for bucket in buckets:
        starts[bucket + 2] += 1
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    for i in range(len(buckets)):
        bucket = buckets[i]
        buckets[i] = starts[bucket + 1]
        starts[bucket + 1] += 1
    return buckets, starts[:-1]


def _expand(spans: np.ndarray) -> np.ndarray:
    """Every position in the (start, stop) spans."""
    lengths = spans[:, 1] - spans[:, 0]
    return np.repeat(spans[:, 1] - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def _copy_cells(
    bins: np.ndarray, positions: np.ndarray, features: np.ndarray | None, out: np.ndarray
) -> None:
    if features is None:
        bins.take(positions, axis=0, out=out, mode="clip")
    else:
        _copy_columns(bins, positions, features, out)


@kernel
def _copy_columns(
    bins: np.ndarray, positions: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(positions)):
        row = bins[positions[i]]
        for j in range(len(features)):
            out[i, j] = row[np.uint64(features[j])]
