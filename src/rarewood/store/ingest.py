"""Turn a table into a store: read it, choose bins from a sample, and write the blocks."""

import itertools
import pickle
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.hashing import mixed, row_hashes, salt_for
from rarewood.jobs.keeping import bytes_in, fingerprint, run_once, stamps
from rarewood.jobs.resources import require_disk
from rarewood.jobs.runner import Runner
from rarewood.store.binning import Binning
from rarewood.store.blocks import DiskBlock, MemoryBlock, Plan, fill_block, write_block
from rarewood.store.repeats import least_chance
from rarewood.store.staging import Allowance, stage
from rarewood.store.view import Store, View
from rarewood.tables.batch import BATCH_CELLS, Matrix, Slab, Table, dense_rows, settled
from rarewood.tables.schema import Schema, Tally

# Bins are chosen from this many cells. A table no larger than that also keeps its raw values.
_SAMPLE_CELLS = 1 << 23
_SAMPLE_ROWS = (2048, 1 << 16)
_SLAB_BYTES = 10 * BATCH_CELLS  # to read one slab and work on it
_ROW_BYTES = 40  # of facts
_MEMORY_SHARE = 1 / 3
_BLOCK_BYTES = 32_000_000


def ingest(table: Table, runner: Runner, seed: int, related: bool = True) -> View:
    """Read the table once and return the view of all its rows.

    The store stays in memory if it takes at most a third of what the budget leaves. Unless
    `related`, groups and repeats are ignored, and every row may be held out on its own.
    """
    runner.require_files(table.files)
    return settled(table, lambda each: View(_Ingest(each, runner, seed, related).store()))


class _Ingest:
    def __init__(self, table: Table, runner: Runner, seed: int, related: bool) -> None:
        self.table, self.runner, self.seed, self.related = table, runner, seed, related
        self.n_features = len(table.layout.features)
        self.streamed = not all(issubclass(kind, Slab) for kind in set(map(type, table.parts)))
        self.row_bytes = self.n_features + _ROW_BYTES + 2 * len(table.layout.targets)
        self.store_bytes = table.n_cells // self.n_features * self.row_bytes
        self.allowance = int(runner.room * _MEMORY_SHARE) if runner.shares_memory else 0
        self.name, self.on_disk = "", False
        if runner.resumable:
            self.name = fingerprint(stamps(table.files), table.layout, table.parts, seed, related)

    def store(self) -> Store:
        if self.store_bytes <= self.allowance:
            store = self._build(self.allowance)
        else:
            folder = self._folder()
            needed = self.store_bytes + 2 * self.table.n_cells * self.streamed
            require_disk(folder, needed, bytes_in(folder))
            # Once the blocks exist, a resumed run has no use for what came before them.
            store = run_once(folder / "store", self._build, 0)
        if self.on_disk:
            shutil.rmtree(self._folder() / "staged", ignore_errors=True)
        return store

    def _folder(self, inner: str = "") -> Path:
        self.name, self.on_disk = self.name or np.random.default_rng().bytes(8).hex(), True
        folder = self.runner.folder / self.name / inner
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _build(self, allowance: int) -> Store:
        held = self.runner.held
        slabs, tally = self._read(allowance)
        firsts = np.cumsum([0, *map(len, slabs)])
        if not firsts[-1]:
            raise RarewoodError("the table has no rows")
        schema = tally.schema(self.table.layout)
        for name, classes in zip(schema.targets, schema.classes, strict=True):
            if not classes:
                raise RarewoodError(f"label column {name!r} is empty in all {firsts[-1]:,} rows")
        sample = self._sample(slabs, firsts, schema)
        local = Runner(self.runner.n_workers if self.runner.shares_memory else 1)
        binning = Binning.fit(sample, schema.n_levels, local)
        hashes = np.concatenate([row_hashes(run) for _, run in dense_rows(sample)])
        n_distinct = 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
        common = least_chance(sample, hashes, n_distinct, binning, int(firsts[-1]))
        plan = Plan(schema, binning, salt_for(self.seed, "keys"), self.related, common)
        sparse = not isinstance(sample, np.ndarray)
        raw: Any = sample if len(hashes) == firsts[-1] else None
        del sample
        blocks: Sequence[MemoryBlock | DiskBlock]
        if firsts[-1] * self.row_bytes <= allowance:
            held += int(firsts[-1]) * self.row_bytes
            blocks = [self._bin_in_memory(plan, slabs, firsts)]
        else:
            blocks = self._bin_on_disk(plan, slabs, firsts)
            if raw is not None:
                (self._folder() / "raw").write_bytes(pickle.dumps(raw, protocol=5))
                raw = self._folder() / "raw"
        self.runner.held = held
        repeated = 1 - n_distinct / len(hashes)
        return Store(
            plan, tuple(blocks), int(firsts[-1]), self.seed, self.name, raw, sparse, repeated,
            tally.notes(schema),
        )  # fmt: skip

    def _read(self, allowance: int) -> tuple[list[Any], Tally]:
        parts, runner = self.table.parts, self.runner
        if not self.streamed:
            slabs = [part for part in parts if len(part)]  # type: ignore[arg-type]
            groups = [(slabs[k : k + 256],) for k in range(0, len(slabs), 256)]
            return slabs, Tally.total(runner.map("Reading", _tally, groups, keep=not allowance))
        shared = Allowance(allowance, lambda: self._folder("staged"))
        home = shared if allowance else shared.folder()
        tasks = [(part, str(k), home) for k, part in enumerate(parts)]
        needed = self.table.part_bytes + _SLAB_BYTES // 2
        kept = min(allowance, 4 * self.table.n_cells)
        read = runner.map("Reading", stage, tasks, needed, kept, keep=not allowance)
        runner.held += allowance - shared.left
        return [slab for slabs, _ in read for slab in slabs], Tally.total(t for _, t in read)

    def _sample(self, slabs: list[Any], firsts: np.ndarray, schema: Schema) -> Matrix:
        """One row from each of many equal stretches of the table, in order."""
        n_rows = int(firsts[-1])
        size = min(n_rows, int(np.clip(_SAMPLE_CELLS // self.n_features, *_SAMPLE_ROWS)))
        numbers = np.arange(size)
        if size < n_rows:
            bounds = np.arange(size + 1) * n_rows // size
            jitter = mixed(numbers, salt_for(self.seed, "sample")) >> np.uint64(1)
            numbers = bounds[:-1] + jitter.astype(np.int64) % np.diff(bounds)
        cuts = np.searchsorted(numbers, firsts)
        wanted = [
            (slab, numbers[start:stop] - first)
            for slab, first, start, stop in zip(slabs, firsts, cuts, cuts[1:], strict=False)
            if stop > start
        ]
        step = -(-len(wanted) // 32)
        tasks = [(schema, wanted[k : k + step]) for k in range(0, len(wanted), step)]
        return _stack(
            self.runner.map("Sampling", _sample_rows, tasks, 0, 8 * size * self.n_features, False)
        )

    def _bin_in_memory(self, plan: Plan, slabs: list[Any], firsts: np.ndarray) -> MemoryBlock:
        facts = np.empty(firsts[-1], plan.facts_type)
        bins = np.empty((firsts[-1], self.n_features), np.uint8)
        tasks = [
            (plan, [slab], start, facts[start:stop], bins[start:stop])
            for slab, start, stop in zip(slabs, firsts, firsts[1:], strict=False)
        ]
        needed = max(map(len, slabs)) * (5 * self.n_features + 3 * _ROW_BYTES)
        directories = self.runner.map("Binning", fill_block, tasks, needed, bins.nbytes, keep=False)
        return MemoryBlock(facts, bins, np.array(directories) + firsts[:-1, None])

    def _bin_on_disk(self, plan: Plan, slabs: list[Any], firsts: np.ndarray) -> list[DiskBlock]:
        folder, total = self._folder(), int(firsts[-1]) * self.row_bytes
        written = bytes_in(folder) - bytes_in(folder / "staged")
        require_disk(folder, total, written)
        size = min(_BLOCK_BYTES, total // 16 + 1)
        runs = itertools.groupby(range(len(slabs)), lambda k: firsts[k] * self.row_bytes // size)
        tasks = []
        for _, run in runs:
            members = list(run)
            first = int(firsts[members[0]])
            tasks.append((plan, [slabs[k] for k in members], first, folder / f"{first}.block"))
        most = max(sum(map(len, task[1])) for task in tasks)
        needed = _SLAB_BYTES + most * (2 * self.row_bytes + 2 * _ROW_BYTES)
        return self.runner.map("Binning", write_block, tasks, needed)


def _tally(slabs: Sequence[Any]) -> Tally:
    return Tally.total(slab.tally() for slab in slabs)


def _sample_rows(schema: Schema, wanted: Sequence[tuple[Any, np.ndarray]]) -> Matrix:
    return _stack([schema.values(slab.read(rows)) for slab, rows in wanted])


def _stack(matrices: Sequence[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices)
    import scipy.sparse

    return scipy.sparse.vstack([scipy.sparse.csr_array(m) for m in matrices], format="csr")
