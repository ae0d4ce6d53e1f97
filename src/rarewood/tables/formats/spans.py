"""The parts of a text file, whatever its syntax."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rarewood.tables.batch import Batch, Part
from rarewood.tables.formats.reading import FIRST_USE_BYTES, Reading
from rarewood.tables.formats.textfile import TextFile
from rarewood.tables.spelling import label_key

CHUNK_BYTES = 4 << 20
SPARSE_CHUNK_BYTES = 1 << 20
CHUNKS_A_PART = 4
BYTES_A_COLUMN = 128
_PROBES = 8


class Syntax(Protocol):
    """A picklable way of writing rows."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def last_field(self) -> str | None:
        """The column whose value ends each line, if the lines have no other closing mark."""

    def parser(self, reading: Reading) -> Callable[[bytes], Batch | None]:
        """Reads a chunk of whole records, None if it has no rows, or raises `BadLine`."""


@dataclass(frozen=True)
class Span:
    """The records of `file` that start at offsets from `start` up to `end`."""

    file: TextFile
    syntax: Syntax
    reading: Reading
    first: int  # the offset of the file's first row
    start: int
    end: int | None
    chunk_bytes: int

    def batches(self) -> Iterator[Batch]:
        for offset, data, batch in self._parsed(self.start, self.end):
            if not data.endswith((b"\n", b"\r", b'"', b"'", b"?")):
                self._check_last_line(offset, batch)
            yield batch

    def _parsed(self, start: int, end: int | None) -> Iterator[tuple[int, bytes, Batch]]:
        parse = self.syntax.parser(self.reading)
        start = self.file.record_start(start, self.first)
        end = None if end is None else self.file.record_start(end, self.first)
        for offset, data in self.file.chunks(start, end, self.chunk_bytes):
            with self.file.locating(offset):
                batch = parse(data)
            if batch is not None:
                yield offset, data, batch

    def _check_last_line(self, offset: int, last: Batch) -> None:
        """A file cut inside its last field parses, but leaves a label that is empty or new."""
        targets = [self.reading.names[j] for j in self.reading.plan.targets]
        if self.syntax.last_field not in targets:
            return
        k = targets.index(self.syntax.last_field)
        code = last.targets[k].codes[-1]
        label = last.targets[k].levels[code] if code >= 0 else ""
        if label and (self.reading.classes_known or self._occurs_before(k, label, offset)):
            return
        raise self.file.error(
            offset,
            0,
            f"the last line has no line end and its label {label!r} is "
            f"{'new' if label else 'empty'}, so the file looks cut short; if it is whole, "
            "end it with a line break",
        )

    def _occurs_before(self, k: int, label: str, offset: int) -> bool:
        """Search near the end of the file first, then all of it."""
        key = label_key(label)
        near = max(self.start, offset - self.chunk_bytes) if self.file.divisible else self.first
        for start in dict.fromkeys((near, self.first)):
            for at, _, batch in self._parsed(start, None):
                target = batch.targets[k]
                same = [code for code, level in enumerate(target.levels) if label_key(level) == key]
                if at < offset and np.isin(target.codes, same).any():
                    return True
        return offset == self.first


class TextSource:
    """Base of the text formats: `syntax` reads the rows of `file` from offset `first` on."""

    file: TextFile
    syntax: Syntax
    first: int
    row_bytes: float  # the mean length of the first rows; 0 if there are none
    sparse = False  # whether rows are pairs of index and value

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def names(self) -> tuple[str, ...]:
        return self.syntax.names

    @property
    def chunk_bytes(self) -> int:
        """Larger for very wide tables, where each chunk costs microseconds a column."""
        if self.sparse:
            return SPARSE_CHUNK_BYTES
        return max(CHUNK_BYTES, min(BYTES_A_COLUMN * len(self.names), 8 * CHUNK_BYTES))

    def n_rows(self) -> int:
        """An estimate. Too high a one could get a job refused, so the first rows, which may be
        unusually short, are checked against lines from all over a long file."""
        if not self.row_bytes:
            return 0
        length = self.file.size() - self.first
        a_byte, size = 1 / self.row_bytes, max(1 << 12, round(32 * self.row_bytes))
        if self.file.divisible and length > 10 * _PROBES * size:
            starts = (self.first + length * (2 * k + 1) // (2 * _PROBES) for k in range(_PROBES))
            n_lines = sum(self.file.peek(size, start).count(b"\n") for start in starts)
            a_byte = min(a_byte, (n_lines + 1) / (_PROBES * size))
        return max(1, round(length * a_byte))

    def parts(self, reading: Reading) -> list[Part]:
        length = self.file.size() - self.first
        count = -(-length // (CHUNKS_A_PART * self.chunk_bytes))
        # A file of a few chunks is still worth several threads.
        count = max(count, min(8, 2 * length // self.chunk_bytes)) if self.file.divisible else 1
        starts = [self.first + length * k // count for k in range(count)]
        return [
            Span(self.file, self.syntax, reading, self.first, start, end, self.chunk_bytes)
            for start, end in zip(starts, [*starts[1:], None], strict=True)
        ]

    def part_bytes(self, reading: Reading) -> int:
        text = min(max(self.chunk_bytes, 2 * self.row_bytes), self.file.size())
        n_rows, width = text / max(self.row_bytes, 1), len(self.names)
        if self.sparse:
            # A pair of four characters becomes 100 bytes of arrays; some columns are made whole.
            whole = len(reading.used if reading.plan.layout.nominal else reading.text)
            return int(32 * text + 16 * whole * n_rows) + 300 * width + FIRST_USE_BYTES
        # An irregular chunk: copies of the text and cells, and Arrow's objects for each column.
        return int(8 * text + 20 * n_rows * width) + 5000 * width + FIRST_USE_BYTES
