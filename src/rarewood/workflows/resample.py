"""Write an over- or undersampled, shuffled copy of a table, of any size, for other tools.

One pass counts the classes. The next gives each copy of a row a random key and writes runs of
copies in key order. Merging the runs, one range of keys at a time, shuffles the whole.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.forest.bags import class_factors
from rarewood.forest.settings import ForestSettings
from rarewood.hashing import mixed, salt_for
from rarewood.jobs.keeping import bytes_in, fingerprint
from rarewood.jobs.resources import require_disk
from rarewood.jobs.runner import Runner
from rarewood.outputs import atomic
from rarewood.tables.batch import Batch, Coded, Part, Table, dense_rows, settled
from rarewood.tables.columns import arrow_array, arrow_text
from rarewood.tables.schema import Schema, Tally
from rarewood.tables.writing import output_format, write_table
from rarewood.workflows.inputs import Data, open_training
from rarewood.workflows.job import Job, check_outputs

_RUN_BYTES = 16_000_000


@dataclass(frozen=True)
class _Plan:
    schema: Schema  # with every level, however many
    before: np.ndarray  # rows of each class
    after: np.ndarray
    seed: int
    n_ranges: int
    rows_a_run: int

    def copies(self, label: int, ranks: np.ndarray) -> np.ndarray:
        """How often the class's rows are written; the class gets exactly its planned number."""
        n, (each, extra) = int(self.before[label]), divmod(self.after[label], self.before[label])
        # A stride near the golden section visits every rank once, with no period of its own.
        stride = next(k for k in range(int(0.618 * n), 2 * n) if math.gcd(k, n) == 1)
        return each + ((ranks * stride + int(salt_for(self.seed, "copies", label)) % n) % n < extra)


@dataclass(frozen=True)
class _Run:
    path: Path
    dtype: np.dtype
    bounds: np.ndarray  # where each range of keys starts


def resample(
    data: Data, output: Path | None, sampling: str, ratio: float, seed: int, job: Job
) -> dict[Any, tuple[int, int]]:
    """Returns each class's number of rows before and after. Unlabelled rows are left out."""
    settings = ForestSettings(sampling=sampling, ratio=ratio)
    output_format(output)
    table = open_training(data)
    if len(table.layout.targets) != 1:
        raise RarewoodError("resampling needs one label column; choose it with --label")
    check_outputs([output], table.files)
    with job.runner(table.files, output, "resample") as runner:
        runner.require_files(table.files)
        return settled(table, lambda each: _resample(each, output, settings, seed, runner))


def _resample(
    table: Table, output: Path | None, settings: ForestSettings, seed: int, runner: Runner
) -> dict[Any, tuple[int, int]]:
    tallies = runner.map("Counting", _tally, [(part,) for part in table.parts], table.part_bytes)
    total = Tally.total(tallies)
    schema = total.schema(table.layout)
    levels = tuple(tuple(sorted(total.levels.get(j, ()))) for j in schema.nominal)
    counts = np.array([tally.class_counts(schema) for tally in tallies])
    before = counts.sum(axis=0)
    if len(before) < 2:
        raise RarewoodError(f"column {schema.targets[0]!r} has fewer than two classes")
    kept, copies, _ = class_factors(settings, before)
    after = np.maximum(np.rint(before * kept * copies), 1).astype(np.int64)
    row_bytes = 4 * len(schema.names) + 64
    size = int(after.sum()) * row_bytes
    require_disk(runner.folder, 2 * size, bytes_in(runner.folder))
    plan = _Plan(
        replace(schema, levels=levels), before, after, seed,
        -(-size // _RUN_BYTES), max(1, _RUN_BYTES // row_bytes),
    )  # fmt: skip
    firsts = np.cumsum(counts, axis=0) - counts
    tasks = [(plan, *each, runner.folder) for each in zip(table.parts, firsts, strict=True)]
    by_part = runner.map("Resampling", _write_runs, tasks, table.part_bytes + 3 * _RUN_BYTES)
    runs = [run for each in by_part for run in each]
    ranges = (
        (plan.schema, [(run.path, run.dtype, *run.bounds[k : k + 2]) for run in runs])
        for k in range(plan.n_ranges)
    )
    write_table(output, table.layout, runner.stream("Shuffling", _merge, ranges, 6 * _RUN_BYTES))
    return dict(
        zip(schema.classes[0], zip(before.tolist(), after.tolist(), strict=True), strict=True)
    )


def _tally(part: Part) -> Tally:
    return Tally.total(map(Tally.of, part.batches()))


def _write_runs(plan: _Plan, part: Part, first_ranks: np.ndarray, folder: Path) -> list[_Run]:
    runs: list[_Run] = []
    waiting: list[np.ndarray] = []
    name = fingerprint(plan, first_ranks)

    def flush() -> None:
        records = _in_key_order(waiting)
        ranges = (records["key"] >> np.uint64(32)).astype(np.int64) * plan.n_ranges >> 32
        bounds = np.searchsorted(ranges, np.arange(plan.n_ranges + 1)).astype(np.int32)
        runs.append(_Run(folder / f"{name}.{len(runs)}", records.dtype, bounds))
        with atomic(runs[-1].path) as scratch:
            scratch.write_bytes(records.view(np.uint8).data)
        waiting.clear()

    for records in _copies(plan, part, first_ranks.copy()):
        waiting.append(records)
        if sum(map(len, waiting)) >= plan.rows_a_run // 2:
            flush()
    if waiting:
        flush()
    return runs


def _copies(plan: _Plan, part: Part, ranks: np.ndarray) -> Iterator[np.ndarray]:
    """A record for each copy of each row. `ranks` counts the rows of each class before the part."""
    offsets = np.cumsum(plan.before) - plan.before
    for batch in filter(len, part.batches()):
        y = plan.schema.labels(batch)[:, 0]
        copies, identity = np.zeros((2, len(batch)), np.int64)
        for label in np.unique(y[y >= 0]):
            own = np.flatnonzero(y == label)
            own_ranks = ranks[label] + np.arange(len(own))
            copies[own], identity[own] = plan.copies(label, own_ranks), offsets[label] + own_ranks
            ranks[label] += len(own)
        beside = {"y": y, "weight": batch.weights}
        groups = batch.group_names
        if groups is None and batch.groups is not None:  # clusters have only numbers
            groups = arrow_array(batch.groups)
        for name, texts in (("id", batch.ids), ("group", groups)):
            if texts is not None:
                beside[name] = np.array(
                    [str(t or "").encode() for t in texts.cast("string").to_pylist()]
                )
        for rows, X in dense_rows(plan.schema.values(batch)):
            _require_exact(X, plan.schema)
            ends = np.cumsum(copies[rows])
            for start in range(0, ends[-1], plan.rows_a_run):
                made = np.arange(start, min(start + plan.rows_a_run, ends[-1]))
                source = np.searchsorted(ends, made, "right")
                copy = identity[rows][source] + (ends[source] - made) * plan.before.sum()
                fields = {"key": mixed(copy, salt_for(plan.seed, "shuffle")), "X": X[source]}
                fields |= {k: v[rows][source] for k, v in beside.items() if v is not None}
                records = np.empty(
                    len(made), [(k, v.dtype, v.shape[1:]) for k, v in fields.items()]
                )
                for name, values in fields.items():
                    records[name] = values
                yield records


def _require_exact(X: np.ndarray, schema: Schema) -> None:
    """Features pass through float32, which would move a genomic position by a few bases."""
    for j in np.flatnonzero(((abs(X) >= 2**24) & (abs(X) < 2**53)).any(axis=0))[:1]:
        name = schema.names[j]
        raise RarewoodError(
            f"column {name!r} has numbers of 16,777,216 and more, whose last digits would be "
            f"lost; copy it as text with --nominal {name}, or leave it out with --ignore"
        )


def _in_key_order(pieces: list[np.ndarray]) -> np.ndarray:
    records = np.concatenate(pieces)
    return records.take(np.argsort(records["key"]))


def _merge(schema: Schema, spans: list[tuple[Path, np.dtype, int, int]]) -> Batch:
    pieces = [
        np.fromfile(path, dtype, stop - start, offset=int(start) * dtype.itemsize)
        for path, dtype, start, stop in spans
    ]
    records = _in_key_order(pieces)
    found = {name: records[name] for name in records.dtype.names or ()}
    ids, groups = (
        arrow_text([text.decode() for text in found[name]]) if name in found else None
        for name in ("id", "group")
    )
    levels = dict(zip(schema.nominal, schema.levels, strict=True))
    weights = found["weight"].copy() if "weight" in found else None
    targets = (Coded(found["y"], schema.classes[0]),)
    return Batch(found["X"], levels, targets, None, weights, ids, groups)
