"""Write a model's predictions for a table, in input order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.predictors.applying import Scored, apply_model, unknown_level_notes
from rarewood.predictors.explaining import Explainer
from rarewood.predictors.model import Model
from rarewood.tables.batch import Coded
from rarewood.tables.writing import output_format, record_batch, write_records
from rarewood.workflows.inputs import Data, open_for_model
from rarewood.workflows.job import Job, check_outputs


def predict(
    model: Model, data: Data, output: Path | None, job: Job, explain: bool = False
) -> tuple[int, tuple[str, ...]]:
    """Returns the number of rows and the reader's notes. Without `output`, prints CSV."""
    output_format(output)
    table = open_for_model(data, model, labelled=False)
    check_outputs([output], table.files)
    with job.reader(table, output, "predict") as runner:
        scored = apply_model(model, table, runner, Explainer() if explain else None)
        unknown: Counter[str] = Counter()
        n_rows = write_records(output, _records(model, scored, unknown))
    return n_rows, (*table.layout.notes, *unknown_level_notes(unknown))


def _records(model: Model, batches: Iterable[Scored], unknown: Counter[str]) -> Iterator[Any]:
    schema, done = model.schema, 0
    for scored in batches:
        numbers = np.arange(done + 1, done + 1 + len(scored))
        columns = {"row": numbers} if scored.ids is None else {"id": scored.ids}
        for k, (head, classes) in enumerate(zip(model.heads, schema.classes, strict=True)):
            found = scored.probabilities[k]
            suffix = "" if len(model.heads) == 1 else f"_{schema.targets[k]}"
            columns[f"prediction{suffix}"] = Coded(head.decision.choose(found), classes)  # type: ignore[assignment]
            if suffix:
                columns[f"p{suffix}"] = found[:, head.decision.positive].copy()
            else:
                columns |= {f"p_{label}": found[:, c].copy() for c, label in enumerate(classes)}
            if scored.extra:
                columns[f"explanation{suffix}"] = scored.extra[k]
        done += len(scored)
        unknown.update(scored.unknown)
        yield record_batch(columns)
