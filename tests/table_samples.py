"""Reading a whole table into arrays, for the tests of every format."""

import pickle
from dataclasses import dataclass

import numpy as np

from rarewood.tables.batch import Table, settled
from rarewood.tables.opening import ReadOptions, open_table
from rarewood.tables.schema import Schema, Tally


@dataclass
class Loaded:
    table: Table
    schema: Schema
    batches: list

    @property
    def X(self):
        matrices = map(self.schema.values, self.batches)
        return np.vstack([X if isinstance(X, np.ndarray) else X.toarray() for X in matrices])

    @property
    def y(self):
        return np.vstack([self.schema.labels(batch) for batch in self.batches])

    @property
    def labels(self):
        return [None if code < 0 else self.schema.classes[0][code] for code in self.y[:, 0]]

    @property
    def ids(self):
        return [name for batch in self.batches for name in batch.ids.to_pylist()]

    @property
    def notes(self):
        return " ".join(self.table.layout.notes)

    def joined(self, field):
        return np.concatenate([getattr(batch, field) for batch in self.batches])

    def cells(self, name):
        """A nominal feature as text."""
        j = self.schema.names.index(name)
        return [
            None if np.isnan(code) else batch.levels[j][int(code)]
            for batch in self.batches
            for code in batch.X[:, j]
        ]


def load(source, y=None, *, schema=None, groups=None, weights=None, **options):
    """Read as a worker would: each part on its own, after a trip through pickle."""
    table = open_table(
        source, y, groups=groups, weights=weights, options=ReadOptions(**options), schema=schema
    )
    table, batches = settled(table, _read)
    schema = schema or Tally.total(map(Tally.of, batches)).schema(table.layout)
    return Loaded(table, schema, batches)


def _read(table):
    parts = [pickle.loads(pickle.dumps(part)) for part in table.parts]
    return table, [batch for part in parts for batch in part.batches()]


def assert_same(found, expected):
    """The two would train the same model."""
    np.testing.assert_array_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.y, expected.y)
    assert (found.schema.nominal, found.schema.levels) == (
        expected.schema.nominal,
        expected.schema.levels,
    )
