"""What a table holds, from one streaming pass."""

from functools import reduce
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner
from rarewood.tables.batch import Batch, Part, Table, dense_rows, settled
from rarewood.tables.schema import Tally
from rarewood.workflows.inputs import Data, open_training
from rarewood.workflows.job import Job

# For each feature: rows, missing cells, sum, minimum and maximum; and how two such arrays combine.
_COMBINE = (np.add, np.add, np.add, np.fmin, np.fmax)


def describe_table(data: Data, job: Job) -> dict[str, Any]:
    table = open_training(data)
    with job.reader(table, None, "describe") as runner:
        return settled(table, lambda each: _describe(each, runner))


def _describe(table: Table, runner: Runner) -> dict[str, Any]:
    runner.require_files(table.files)
    found = runner.map("Reading", _survey, [(part,) for part in table.parts], table.part_bytes)
    found = [each for each in found if each]
    if not found:
        raise RarewoodError("the table has no rows")
    (rows, missing, sums, lows, highs), tally = reduce(_combined, found)
    schema = tally.schema(table.layout)
    columns = []
    for j, name in enumerate(schema.names):
        column = {"name": name, "type": "numeric", "missing": int(missing[j])}
        if j in tally.levels:
            common = sorted(tally.levels[j].items(), key=lambda item: (-item[1], item[0]))
            column |= {"type": "nominal", "levels": len(common), "commonest": dict(common[:5])}
        elif missing[j] < rows[j]:
            mean = sums[j] / (rows[j] - missing[j])
            shown = (float(f"{value:.7g}") for value in (lows[j], mean, highs[j]))
            column |= dict(zip(("min", "mean", "max"), shown, strict=True))
        columns.append(column)
    labels = [
        {"label": name, "classes": list(classes), "counts": tally.class_counts(schema, k).tolist()}
        for k, (name, classes) in enumerate(zip(schema.targets, schema.classes, strict=True))
    ]
    return {
        "rows": int(rows[0]),
        "labels": labels,
        "group": schema.group,
        "id": schema.id,
        "weight": schema.weight,
        "features": columns,
        "notes": [*table.layout.notes, *tally.notes(schema)],
    }


def _survey(part: Part) -> Any:
    total = None
    for batch in filter(len, part.batches()):
        own = (_statistics(batch), Tally.of(batch))
        total = _combined(total, own) if total else own
    return total


def _statistics(batch: Batch) -> np.ndarray:
    runs = [batch.X] if isinstance(batch.X, np.ndarray) else (X for _, X in dense_rows(batch.X))
    found = (
        np.array([
            np.full(X.shape[1], len(X)), np.isnan(X).sum(axis=0), np.nansum(X, 0, np.float64),
            np.fmin.reduce(X), np.fmax.reduce(X),
        ])
        for X in runs
    )  # fmt: skip
    return reduce(_both, found)


def _both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([combine(a, b) for combine, a, b in zip(_COMBINE, first, second, strict=True)])


def _combined(first: Any, second: Any) -> tuple[np.ndarray, Tally]:
    return _both(first[0], second[0]), Tally.total([first[1], second[1]])
