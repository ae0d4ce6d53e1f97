"""CSV, TSV and other delimited text, with or without a header."""

import codecs
import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from rarewood.errors import RarewoodError
from rarewood.tables.formats.descriptor import Descriptor
from rarewood.tables.formats.dialect import Delimited
from rarewood.tables.formats.fields import Fields, read_tidied
from rarewood.tables.formats.sample import Sample
from rarewood.tables.formats.sniffing import ROWS_JUDGED, FirstRows, sniff_dialect, usual_width
from rarewood.tables.formats.spans import TextSource
from rarewood.tables.formats.textfile import BadLine, TextFile, decoded
from rarewood.tables.header import Header, Kind, check_names, check_width, made_up_names, some
from rarewood.tables.kinds import SAMPLE_BYTES, SAMPLE_ROWS, mixed_note
from rarewood.tables.limits import MAX_COLUMNS, MAX_LINE_BYTES
from rarewood.tables.spelling import unguarded

_UNNAMED = "column "  # and its number: what a column with an empty name is called


class DelimitedSource(TextSource):
    """A delimited file, opened as far as its header."""

    def __init__(
        self,
        file: TextFile,
        has_header: bool | None = None,
        descriptor: Descriptor | None = None,
        dialect: Delimited | None = None,
    ) -> None:
        self.descriptor = descriptor
        start = len(codecs.BOM_UTF8) if file.peek(3) == codecs.BOM_UTF8 else 0
        with file.locating(start):
            head = _first_lines(file, start)
            text = decoded(head)
            self.dialect = dialect or sniff_dialect(text)
            self.file = replace(file, delimiter=self.dialect.delimiter.encode())
            records = self._first_records(text)
            rows = [self.dialect.fields(record) for _, record in records]
            first_rows = FirstRows(rows, self.dialect.decimal)
            at = first_rows.table_start()
            self.named = first_rows.is_header(at) if has_header is None else has_header
            line, record = records[at]
            names = self._names(rows[at:], line)
        self.where = f"{file.path}, line {line + 1}"
        check_names(names, self.where)
        self.n_titles = sum(not self.dialect.is_comment(record) for _, record in records[:at])
        self.dialect = replace(self.dialect, width=len(names))
        body = records[at + self.named :]
        if self.named:
            line += record.count("\n") + 1
            self.dialect = replace(self.dialect, header=record if len(names) > 1 else "")
        self.first = start + len(head) - len(b"".join(head.split(b"\n", line)[line:]))
        self._start = file.peek(self.first)
        self.row_bytes = float(np.mean([len(record) + 1 for _, record in body])) if body else 0
        self.syntax = Fields(names, self.dialect)

    def shard(self, file: TextFile) -> "DelimitedSource":
        """Another file of the same table. Judging each of thousands afresh would take long."""
        start = file.peek(self.first + 64)
        if (
            not self.named
            or start[: self.first] != self._start
            or not start[self.first :].strip()
            or not self.row_bytes
        ):
            return DelimitedSource(file, self.named, self.descriptor)
        shard = copy.copy(self)
        shard.file = replace(file, delimiter=self.file.delimiter)
        return shard

    def _first_records(self, text: str) -> list[tuple[int, str]]:
        """Comments are dropped, but for the last one if it is the header (`# a,b,c`)."""
        dialect = self.dialect
        records = dialect.records(text)
        rows = [row for row in records if not dialect.is_comment(row[1])][:ROWS_JUDGED]
        if not rows:
            raise RarewoodError(f"{self.file.path} has no rows")
        for line, comment in [row for row in records if row[0] < rows[0][0]][-1:]:
            names = comment.lstrip("# ")
            below = FirstRows([dialect.fields(record) for _, record in rows], dialect.decimal)
            if len(dialect.fields(names)) == below.width > 1 and not below.is_header(0):
                return [(line, names), *rows]
        return rows

    def _names(self, rows: Sequence[list[str]], line: int) -> tuple[str, ...]:
        width = usual_width(rows[1:] or rows)
        if not self.named:
            return made_up_names(width)
        names = [unguarded(name) for name in rows[0]]
        while len(names) > width and not names[-1]:
            names.pop()
        if len(names) == width - 1:
            ends_empty = not any(row[-1] for row in rows[1:])
            firsts = [row[0] for row in rows[1:]]
            if ends_empty or len(set(firsts)) == len(firsts):
                names = [*names, ""] if ends_empty else ["", *names]
        if len(names) < width or (len(names) > width and len(rows) > 3):
            raise BadLine(line, f"the header has {len(names):,} field(s) and the rows {width:,}")
        return tuple(name or (f"{_UNNAMED}{j + 1}" if j else "") for j, name in enumerate(names))

    def _sample(self, following: Sequence["DelimitedSource"]) -> Sample:
        """The first rows, checked for width while their lines are still known."""
        alike = (
            source
            for source in (self, *following)
            if source.names == self.names and source.dialect.delimiter == self.dialect.delimiter
        )
        chunks = ((s, *chunk) for s in alike for chunk in s.file.chunks(s.first, None, 1 << 18))
        rows: list[str] = []
        size = 0
        for source, offset, data in chunks:
            with source.file.locating(offset):
                _, more, syntax = tidied = source.dialect.tidy(data)
                read_tidied(tidied, self.names, {self.names[0]: pa.string()})
            rows += more[: SAMPLE_ROWS - len(rows)]
            size += len(data)
            if len(rows) == SAMPLE_ROWS or (size > SAMPLE_BYTES and len(rows) >= 8):
                break
        if not rows:
            raise RarewoodError(f"{self.path} has no rows")
        return Sample((list(range(len(rows))), rows, syntax), self.names, self.dialect.decimal)

    def header(self, following: Sequence["DelimitedSource"]) -> Header:
        names, sample = self.names, self._sample(following)
        unnamed = [j for j, name in enumerate(names) if not name or name.startswith(_UNNAMED)]
        blank = filter(sample.is_empty, unnamed if self.named else (0, len(names) - 1))
        notes = []
        if self.n_titles:
            notes.append(f"Skipped {self.n_titles} line(s) above the table.")
        if not self.named:
            notes.append("The first row is data, so the columns are x0, x1, ...")
        if mixed := [name for name in sample.mixed() if name != names[-1]]:
            notes.append(mixed_note(some(mixed)))
        header = Header(
            self.path,
            names,
            tuple(sample.kinds),
            self.named,
            holds_codes=sample.holds_codes,
            notes=(*notes, *sample.notes()),
        ).with_kind(Kind.BLANK, blank)
        return header if self.descriptor is None else self.descriptor.applied(header)


def _first_lines(file: TextFile, start: int) -> bytes:
    """Whole lines, enough to hold a title, the header and some rows, however long they are."""
    pieces, size, n_rows = [], 0, 0
    for _, data in file.chunks(start, None, 1 << 16):
        lines = data.splitlines()
        if len(data) > MAX_COLUMNS:
            check_width(max(map(lines[0].count, (b",", b"\t", b";"))) + 1, file.path)
        pieces.append(data)
        size += len(data)
        n_rows += sum(bool(line.strip(b" \t,;")) and line[:2] != b"##" for line in lines)
        if n_rows >= (ROWS_JUDGED if size < 1 << 18 else 6) or size > MAX_LINE_BYTES:
            break
    return b"".join(pieces)
