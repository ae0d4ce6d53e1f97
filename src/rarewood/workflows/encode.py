"""Write the features of sequences or pairs as a table, for any other tool."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rarewood.bio.sequences.catalogue import HOMOLOGY, choose_blocks
from rarewood.bio.sequences.encoder import Encoder
from rarewood.bio.sequences.preparing import grouped
from rarewood.errors import RarewoodError
from rarewood.predictors.model import Model
from rarewood.tables.batch import Batch, Part
from rarewood.tables.writing import output_format, write_table
from rarewood.workflows.inputs import Data, items_for_model
from rarewood.workflows.job import Job, check_outputs


def encode(
    data: Data, output: Path | None, job: Job, model: Model | None = None, clusters: bool = False
) -> tuple[int, tuple[str, ...]]:
    """Returns the number of rows and the reader's notes. Without `output`, prints CSV.

    With a `model`, its encoder is used. `clusters` adds a column of identity clusters; so
    does fitting the `homology` encoder, which hides from each row its own cluster's labels.
    """
    output_format(output)
    if model is None:
        items = data.items(labelled=None, part="all")
        clusters |= HOMOLOGY in choose_blocks(data.sequences.encoders, items, learning=False)
    elif (data.sequences.encoders, data.sequences.alphabet) != ("auto", "auto"):
        raise RarewoodError("--model fixes the encoders and the alphabet; leave those options out")
    else:
        encoder, items = items_for_model(data, model, labelled=None)
        if encoder.homology and (n_known := np.count_nonzero(encoder.knows(items))):
            items = items.noting(
                f"{n_known:,} sequences were in the model's training data, so their 'homology' "
                "features give away their labels. For a table to train on, leave out --model."
            )
    if clusters:
        items = grouped(items, data.sequences.identity)
    if items.groups is not None:  # numbered from 1, in the order in which they first occur
        _, first, group = np.unique(items.groups, return_index=True, return_inverse=True)
        items = replace(items, groups=np.argsort(np.argsort(first))[group].astype(np.uint64) + 1)
    if model is None:
        encoder = Encoder.fit(items, data.sequences.encoders)
    table = encoder.table(items, training=model is None)
    check_outputs([output], table.files)
    with job.reader(table, output, "encode") as runner:
        tasks = [(part,) for part in table.parts]
        batches: Iterator[Batch] = runner.stream("Encoding", _encoded, tasks, table.part_bytes)
        return write_table(output, table.layout, batches), table.layout.notes


def _encoded(part: Part) -> Batch:
    (batch,) = part.batches()
    return batch
