"""Rows of separated fields: CSV, TSV, dense ARFF, KEEL and the like.

A chunk is first scanned as it is. Only if something in it is irregular is it taken apart in
Python, to be tidied for Arrow's reader or to find the line at fault.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rarewood.tables.batch import Batch, Reread
from rarewood.tables.columns import BadValue, NotNumber, arrow_array, parse_number, sorted_levels
from rarewood.tables.formats.reading import BatchMaker, Reading
from rarewood.tables.formats.scanning import scan
from rarewood.tables.formats.textfile import BadLine
from rarewood.tables.header import Kind
from rarewood.tables.kinds import kind_of_text
from rarewood.tables.limits import as_float32
from rarewood.tables.spelling import MISSING_NUMBER, level_text

# Arrow trims the spaces around a number, but not those around a missing value.
_NULLS = [text for mark in MISSING_NUMBER for text in (mark, f" {mark}")]
_MANY_COLUMNS = 2000

# The line of each row (from 0), the rows in a form that Arrow reads, and how it is to read them.
Tidied: TypeAlias = tuple[list[int], list[str], pa.csv.ParseOptions]


class Dialect(Protocol):
    @property
    def decimal(self) -> str: ...

    def meanings(self, data: bytes) -> np.ndarray | None:
        """The `byte_meanings` with which to scan the chunk, unless it needs tidying first."""

    def tidy(self, data: bytes) -> Tidied:
        """The chunk without blank lines and comments, and in quotes that Arrow knows."""


def read_fields(
    data: bytes,
    names: Sequence[str],
    syntax: pa.csv.ParseOptions,
    types: Mapping[str, pa.DataType] | None,
    decimal: str = ".",
) -> pa.RecordBatch | None:
    """The columns in `types`, or all with Arrow's own guesses, read on the calling thread."""
    table = pa.csv.read_csv(
        pa.BufferReader(data if data.endswith(b"\n") else data + b"\n"),
        pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
        syntax,
        pa.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types or ()),
            null_values=_NULLS if len(names) < _MANY_COLUMNS else _nulls_in(data),
            decimal_point=decimal,
        ),
    )
    return table.combine_chunks().to_batches()[0] if table.num_rows else None


def _nulls_in(data: bytes) -> list[str]:
    """Arrow builds a search tree of the marks for every column, of 10 kB if it has them all."""
    return [mark for mark in _NULLS if mark[-1:].encode() in data and mark.encode() in data]


def read_tidied(
    tidied: Tidied,
    names: Sequence[str],
    types: Mapping[str, pa.DataType] | None,
    decimal: str = ".",
) -> pa.RecordBatch | None:
    """As `read_fields`, but a row of the wrong width raises `BadLine`, and numbers that Arrow
    cannot read come as text."""
    lines, rows, syntax = tidied
    if not rows:
        return None
    data = "\n".join(rows).encode()
    wrong: list[Any] = []

    def remember(row: Any) -> str:
        wrong.append(row)
        return "error"

    syntax.invalid_row_handler = remember
    for attempt in (types, dict.fromkeys(types or names, pa.string())):
        try:
            return read_fields(data, names, syntax, attempt, decimal)
        except pa.ArrowInvalid as error:
            problem = f"the rows from here on cannot be read: {str(error)[:200]}"
        for row in wrong:
            cause = "put quotes around any value that holds the separator"
            if row.actual_columns < len(names):
                cause = "the file is cut, or the line is no part of the table"
            raise BadLine(
                lines[min(row.number, len(lines)) - 1],
                f"the row has {row.actual_columns:,} field(s) instead of {len(names):,}; {cause}",
            )
    raise BadLine(lines[0], problem)


@dataclass(frozen=True)
class Fields:
    """The `Syntax` of a file of separated fields."""

    names: tuple[str, ...]
    dialect: Dialect
    declared: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def last_field(self) -> str | None:
        return self.names[-1]

    def parser(self, reading: Reading) -> Callable[[bytes], Batch | None]:
        maker = BatchMaker(reading, self.dialect.decimal, self.declared)
        scanner = _Scanner(self.names, maker)

        def parse(data: bytes) -> Batch | None:
            batch = None
            if (meanings := self.dialect.meanings(data)) is not None:
                with suppress(pa.ArrowInvalid, BadValue):
                    batch = scanner.batch(data, meanings)
            return batch or self._parse_carefully(data, maker)

        return parse

    def _parse_carefully(self, data: bytes, maker: BatchMaker) -> Batch | None:
        reading, tidied = maker.reading, self.dialect.tidy(data)
        types = dict.fromkeys(reading.used, pa.float64()) | dict.fromkeys(reading.text, pa.string())
        rows = read_tidied(tidied, self.names, types, self.dialect.decimal)
        try:
            return None if rows is None else maker.batch(rows)
        except BadValue as bad:
            problem = str(bad)
            if isinstance(bad, NotNumber) and reading.reopen and bad.column in reading.features:
                late = self._categories(rows, set(reading.features) - set(reading.text))
                if late and (table := reading.reopen(late)):
                    raise Reread(table) from None
                problem += "; correct it, or name the column with --nominal or --ignore"
            raise BadLine(tidied[0][bad.row], problem) from None

    def _categories(self, rows: pa.RecordBatch, numeric: Iterable[str]) -> tuple[str, ...]:
        """The columns that were taken for numbers and here turn out to hold categories."""
        decimal = self.dialect.decimal
        text = [name for name in sorted(numeric) if rows.column(name).type != pa.float64()]
        return tuple(n for n in text if kind_of_text(rows.column(n), decimal) is not Kind.NUMBER)


class _Scanner:
    """Makes batches of what `scan` finds. Its columns are `Reading.used`, features first."""

    def __init__(self, names: Sequence[str], maker: BatchMaker) -> None:
        self.maker, reading = maker, maker.reading
        position = {name: k for k, name in enumerate(reading.used)}
        self.columns = np.array([position.get(name, -1) for name in names], np.int32)
        self.others = {name: position[name] for name in reading.others}
        self.nominal = set(reading.plan.layout.nominal)
        self.is_text = np.zeros(len(position), bool)
        self.is_text[[*self.nominal, *self.others.values()]] = True

    def batch(self, data: bytes, meanings: np.ndarray) -> Batch | None:
        """None if the chunk must be read carefully."""
        scanned = scan(data, meanings, self.columns, self.is_text)
        if scanned is None:
            return None
        words, n_features = scanned.words, len(self.maker.reading.plan.features)
        others = [words.take(arrow_array(scanned.word_numbers(k))) for k in self.others.values()]
        in_features = np.flatnonzero(scanned.owners < n_features)
        found: dict[int, dict[int, str]] = defaultdict(dict)
        for at, k, word in zip(
            in_features.tolist(),
            scanned.owners[in_features].tolist(),
            words.take(arrow_array(in_features)).to_pylist(),
            strict=True,
        ):
            found[k][at] = word
        values, levels = np.zeros(len(words)), {}
        for k, own in found.items():
            if k in self.nominal:
                levels[k], codes = sorted_levels(list(own.values()), level_text)
                meant: list[Any] = [code if code >= 0 else np.nan for code in codes]
            elif None in (meant := [_number(word, self.maker.decimal) for word in own.values()]):
                return None
            values[list(own)] = meant
        X = as_float32(scanned.matrix(n_features, as_float32(values)))
        return self.maker.beside(X, levels, pa.RecordBatch.from_arrays(others, list(self.others)))


_number = lru_cache(maxsize=64)(parse_number)  # every column has the same marks for missing values
