"""A table with only some of its features, batch by batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rarewood.tables.batch import Batch, Layout, Table


def reduced_layout(layout: Layout, features: np.ndarray) -> Layout:
    nominal = np.flatnonzero(np.isin(features, layout.nominal))
    names = tuple(layout.features[j] for j in features)
    return replace(layout, features=names, nominal=tuple(nominal.tolist()))


def reduced_batches(table: Table, features: np.ndarray) -> Iterator[Batch]:
    """The source's own values and levels, with its labels, identifiers, groups and weights."""
    for batch in table.batches():
        levels = {k: batch.levels[j] for k, j in enumerate(features.tolist()) if j in batch.levels}
        yield replace(batch, X=batch.X[:, features], levels=levels)
