"""Rows of separated fields, read by Arrow: CSV, TSV, dense ARFF, KEEL and the like.

A chunk goes to Arrow as it is. Only if its dialect sees something that Arrow would misread, or
Arrow refuses it, is it taken apart in Python, to be tidied or to find the line at fault.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import pyarrow as pa
import pyarrow.csv

from rarewood.tables.batch import Batch, Reread
from rarewood.tables.columns import BadValue, NotNumber
from rarewood.tables.formats.reading import BatchMaker, Reading
from rarewood.tables.formats.textfile import BadLine
from rarewood.tables.header import Kind
from rarewood.tables.kinds import kind_of_text
from rarewood.tables.spelling import MISSING_NUMBER

LEVELS = pa.dictionary(pa.int32(), pa.string())
# Arrow trims the spaces around a number, but not those around a missing value.
_NULLS = [text for mark in MISSING_NUMBER for text in (mark, f" {mark}")]
_MANY_COLUMNS = 2000

# The line of each row (from 0), the rows in a form that Arrow reads, and how it is to read them.
Tidied: TypeAlias = tuple[list[int], list[str], pa.csv.ParseOptions]


class Dialect(Protocol):
    @property
    def decimal(self) -> str: ...

    def plain(self, data: bytes) -> pa.csv.ParseOptions | None:
        """How Arrow can read the chunk as it is, unless the chunk needs tidying first."""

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
    spelt_out: tuple[str, ...] = ()  # numbers known to need parsing in Python: TRUE, 5%

    @property
    def last_field(self) -> str | None:
        return self.names[-1]

    def parser(self, reading: Reading) -> Callable[[bytes], Batch | None]:
        types = dict.fromkeys(reading.used, pa.float32())
        types |= dict.fromkeys([*filter(types.__contains__, self.spelt_out), *reading.text], LEVELS)
        if reading.plan.id is not None:
            types[reading.names[reading.plan.id]] = pa.string()
        maker = BatchMaker(reading, self.dialect.decimal, self.declared)

        def parse(data: bytes) -> Batch | None:
            if (syntax := self.dialect.plain(data)) is not None:
                try:
                    rows = read_fields(data, self.names, syntax, types, self.dialect.decimal)
                    if rows is not None and not _may_have_blank_row(rows, data, syntax.delimiter):
                        return maker.batch(rows)
                except (pa.ArrowInvalid, BadValue):
                    pass
            return self._parse_carefully(data, types, maker)

        return parse

    def _parse_carefully(
        self, data: bytes, types: Mapping[str, pa.DataType], maker: BatchMaker
    ) -> Batch | None:
        tidied = self.dialect.tidy(data)
        rows = read_tidied(tidied, self.names, types, self.dialect.decimal)
        try:
            return None if rows is None else maker.batch(rows)
        except BadValue as bad:
            problem = str(bad)
            reading = maker.reading
            if isinstance(bad, NotNumber) and reading.reopen and bad.column in reading.features:
                late = self._categories(rows, set(reading.features) - set(reading.text))
                if late and (table := reading.reopen(late)):
                    raise Reread(table) from None
                problem += "; correct it, or name the column with --nominal or --ignore"
            raise BadLine(tidied[0][bad.row], problem) from None

    def _categories(self, rows: pa.RecordBatch, numeric: Iterable[str]) -> tuple[str, ...]:
        """The columns that were taken for numbers and here turn out to hold categories."""
        decimal = self.dialect.decimal
        text = [name for name in sorted(numeric) if rows.column(name).type != pa.float32()]
        return tuple(n for n in text if kind_of_text(rows.column(n), decimal) is not Kind.NUMBER)


def _may_have_blank_row(rows: pa.RecordBatch, data: bytes, delimiter: str) -> bool:
    """Spreadsheets save an empty row as bare separators, which Arrow takes for missing values."""
    for j in range(min(rows.num_columns, 8)):
        if rows.column(j).type == pa.float32() and not rows.column(j).null_count:
            return False
    starts = [blank + delimiter.encode() for blank in (b"", b" ", b'""')]
    return any(data.startswith(start) or b"\n" + start in data for start in starts)
