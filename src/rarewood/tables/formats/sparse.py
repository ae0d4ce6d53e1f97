"""Rows written as pairs of index and value, as in sparse ARFF and libsvm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rarewood.tables.batch import Batch
from rarewood.tables.columns import BadValue, arrow_array, arrow_text, level_codes, numbers
from rarewood.tables.formats.fields import read_fields
from rarewood.tables.formats.reading import BatchMaker, Reading
from rarewood.tables.formats.textfile import BadLine
from rarewood.tables.limits import as_float32


@dataclass(frozen=True)
class Entries:
    """For each given cell, its row, its column and its text."""

    n_rows: int
    rows: np.ndarray
    columns: np.ndarray
    values: pa.Array

    @classmethod
    def parse(
        cls, pairs: bytes, separator: str, counts: np.ndarray, quoted: bool = False
    ) -> "Entries | None":
        """From a pair on each line and the number of pairs in each row; None if they are not."""
        rows = np.repeat(np.arange(len(counts)), counts)
        if not pairs.strip():
            return None if len(rows) else cls(len(counts), rows, rows, arrow_text([]))
        syntax = pa.csv.ParseOptions(
            delimiter=separator, quote_char='"' if quoted else False, newlines_in_values=quoted
        )
        types = {"index": pa.uint32(), "value": pa.string()}
        try:
            table = read_fields(pairs, list(types), syntax, types)
        except pa.ArrowInvalid:
            return None
        if table is None or len(table) != len(rows) or table.column(0).null_count:
            return None
        columns = np.frombuffer(table.column(0).buffers()[1], np.uint32, len(rows))
        return cls(len(counts), rows, columns.astype(np.int64), table.column(1))

    def first_disorder(self, width: int) -> int | None:
        """The first row whose indices do not rise, or reach `width`."""
        wrong = self.columns >= width
        wrong[1:] |= (np.diff(self.columns) <= 0) & (np.diff(self.rows) == 0)
        return int(self.rows[wrong.argmax()]) if wrong.any() else None


class SparseMaker:
    """Turns `Entries` into batches, which stay sparse unless some feature is nominal."""

    def __init__(
        self,
        reading: Reading,
        names: Sequence[str],
        defaults: Sequence[str],
        declared: Mapping[str, Sequence[str]],
    ) -> None:
        self.names, self.defaults, self.reading = names, defaults, reading
        self.maker = BatchMaker(reading, declared=declared)
        position = {name: j for j, name in enumerate(names)}
        features = reading.features
        numeric = sorted(set(range(len(features))) - set(reading.plan.layout.nominal))
        # The feature that each numeric column becomes, or -1.
        self.feature_of = np.full(len(names), -1)
        self.feature_of[[position[features[k]] for k in numeric]] = numeric
        others = set(reading.used) - {features[k] for k in numeric} | set(reading.text)
        self.others = sorted(position[name] for name in others)

    def batch(
        self, entries: Entries, lines: Sequence[int], given: Mapping[str, pa.Array] | None = None
    ) -> Batch:
        """`given` holds whole columns that are not written as entries."""
        try:
            X = self._numbers(entries)
            columns = self._whole_columns(entries, given or {})
            rows = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            levels = {}
            if self.reading.plan.layout.nominal:
                X = X.toarray(order="F")
                for k in self.reading.plan.layout.nominal:
                    name = self.reading.names[self.reading.plan.features[k]]
                    levels[k], X[:, k] = level_codes(columns[name])
            return self.maker.beside(X, levels, rows)
        except BadValue as bad:
            raise BadLine(lines[bad.row], str(bad)) from None

    def _numbers(self, entries: Entries) -> Any:
        from scipy.sparse import csr_array

        features = self.feature_of[entries.columns]
        kept = np.flatnonzero(features >= 0)
        text = entries.values
        try:
            values = numbers(text if len(kept) == len(text) else text.take(arrow_array(kept)), "")
        except BadValue as bad:
            at = kept[bad.row]
            raise BadValue(self.names[entries.columns[at]], entries.rows[at], bad.problem) from None
        starts = np.searchsorted(entries.rows[kept], np.arange(entries.n_rows + 1))
        X = csr_array(
            (as_float32(values), features[kept].astype(np.int32), starts.astype(np.int32)),
            (entries.n_rows, len(self.reading.plan.features)),
        )
        X.sort_indices()
        return X

    def _whole_columns(
        self, entries: Entries, given: Mapping[str, pa.Array]
    ) -> dict[str, pa.Array]:
        """The labels, groups and nominal features, with the omitted cells filled in."""
        at = np.flatnonzero(np.isin(entries.columns, self.others))
        at = at[np.argsort(entries.columns[at], kind="stable")]
        ends = np.searchsorted(entries.columns[at], self.others, side="right")
        columns = {}
        for j, own in zip(self.others, np.split(at, ends), strict=False):
            if self.names[j] in given:
                columns[self.names[j]] = given[self.names[j]]
                continue
            values = pa.concat_arrays(
                [entries.values.take(arrow_array(own)), arrow_text([self.defaults[j]])]
            )
            picks = np.full(entries.n_rows, len(own))
            picks[entries.rows[own]] = np.arange(len(own))
            columns[self.names[j]] = values.take(arrow_array(picks))
        return columns
