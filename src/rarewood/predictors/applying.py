"""Apply a model to a table of any size, in input order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rarewood.hashing import row_hashes
from rarewood.jobs.keeping import Shared
from rarewood.jobs.runner import Runner
from rarewood.predictors.model import Model
from rarewood.tables.batch import BATCH_CELLS, Batch, Part, Table, dense_rows
from rarewood.tables.header import some

# Fewer rows than this are not worth a thread of their own.
_FEWEST_ROWS = 400
_MOST_SCORES = 1 << 19  # of one task


@dataclass(frozen=True)
class Scored:
    """Consecutive rows, without their features."""

    probabilities: tuple[np.ndarray, ...]  # (n_rows, n_classes) for each of the model's heads
    ids: Any = None
    y: np.ndarray | None = None  # class codes (n_rows, n_heads), if the table has labels
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    hashes: np.ndarray | None = None  # of the rows' contents, if the table has labels
    extra: Any = None  # what the caller's `also` made of the rows
    unknown: dict[str, int] = field(default_factory=dict)  # by feature, cells with a new level

    def __len__(self) -> int:
        return len(self.probabilities[0])


def apply_model(model: Model, table: Table, runner: Runner, also: Any = None) -> Iterator[Scored]:
    """Score every row. `also(model, X, probabilities)` runs in the same task, on the features."""
    runner.require_files(table.files)
    shared, width = runner.share(model), sum(map(len, model.schema.classes))
    results = 8 * width * table.n_cells // len(model.schema.names) // max(len(table.parts), 1)
    if runner.shares_memory and (len(table.parts) < 2 * runner.n_workers or results > 1 << 24):
        # Too few parts to go round, or too long ones: this thread reads, and the others score.
        pieces: Any = (
            (shared, piece, also)
            for batch in table.batches()
            for piece in _cut(batch, width, runner.n_workers)
        )
        small = table.n_cells <= BATCH_CELLS
        needed = 0 if small else 4 * BATCH_CELLS
        return runner.stream("Predicting", _score_batch, list(pieces) if small else pieces, needed)
    tasks = [(shared, part, also) for part in table.parts]
    by_part = runner.stream("Predicting", _score_part, tasks, table.part_bytes + results, keep=True)
    return (scored for each in by_part for scored in each)


def unknown_level_notes(unknown: Counter[str]) -> list[str]:
    """For the user, from the sum of `Scored.unknown`."""
    if not unknown:
        return []
    columns = some([name for name, _ in unknown.most_common()])
    return [
        f"{unknown.total():,} cells of {columns} hold a level that the model does not know, "
        "and count as missing."
    ]


def _cut(batch: Batch, width: int, n_workers: int) -> Iterator[Batch]:
    n = max(1 + len(batch) * width // _MOST_SCORES, min(n_workers, len(batch) // _FEWEST_ROWS))
    for k in range(n if len(batch) else 0):
        own = slice(k * len(batch) // n, (k + 1) * len(batch) // n)
        targets = tuple(replace(target, codes=target.codes[own]) for target in batch.targets)
        columns = (None if c is None else c[own] for c in (batch.groups, batch.weights, batch.ids))
        yield Batch(batch.X[own], batch.levels, targets, *columns)


def _score_part(model: Shared[Model], part: Part, also: Any) -> list[Scored]:
    return [_score_batch(model, batch, also) for batch in part.batches() if len(batch)]


def _score_batch(shared: Shared[Model], batch: Batch, also: Any) -> Scored:
    model = shared.value
    X = model.schema.values(batch)
    probabilities = tuple(head.probabilities(X) for head in model.heads)
    extra, unknown = also and also(model, X, probabilities), model.schema.n_unknown(batch, X)
    scored = Scored(probabilities, batch.ids, extra=extra, unknown=unknown)
    if not batch.targets:
        return scored
    hashes = np.concatenate([row_hashes(run) for _, run in dense_rows(X)])
    y = model.schema.labels(batch)
    return replace(scored, y=y, weights=batch.weights, groups=batch.groups, hashes=hashes)
