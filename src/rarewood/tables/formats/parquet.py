"""Parquet files, read by row group."""

import json
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rarewood.errors import RarewoodError
from rarewood.tables import kinds as judge
from rarewood.tables.batch import BATCH_CELLS, Batch
from rarewood.tables.columns import BadValue, FeatureReader, is_text
from rarewood.tables.formats.reading import FIRST_USE_BYTES, BatchMaker, Reading
from rarewood.tables.header import Header, Kind, check_names
from rarewood.tables.memory import rows_a_batch

# The key under which our own files record their label, group, id and weight columns.
ROLES_KEY = b"rarewood"

_PART_CELLS = 2 * BATCH_CELLS
# Arrow spends microseconds on each column of each batch, which doubles the time of a wide table.
# So a part of one, up to this many cells, is decoded a few whole columns at a time.
_WIDE_COLUMNS = 200
_MOST_HELD_CELLS = 1 << 25
_STRIP_CELLS = 1 << 19
_BUFFER_BYTES = 1 << 16
# Writers close a page, and give up on a dictionary, at about this size.
_PAGE_BYTES = 1 << 20
_MOST_PAGE_BYTES = 128 << 20  # held at once, over all columns


@contextmanager
def _opened(path: str, as_levels: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    """Without `pre_buffer=False` and a buffer, Arrow holds whole row groups in memory."""
    try:
        status = Path(path).stat()
        footer = _footer(path, status.st_mtime_ns, status.st_size)
        with pq.ParquetFile(
            path,
            metadata=footer,
            read_dictionary=list(as_levels),
            pre_buffer=False,
            buffer_size=_BUFFER_BYTES,
            page_checksum_verification=True,
        ) as file:
            yield file
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise RarewoodError(
            f"{path} is cut short, damaged or not Parquet ({str(error).strip()[:200]}); "
            "copy or write it again"
        ) from None


@lru_cache(maxsize=2)
def _footer(path: str, modified: int, size: int) -> Any:
    """Kept between parts: with many columns and row groups it takes longer to parse than a part."""
    return pq.read_metadata(path)


@dataclass(frozen=True)
class RowGroups:
    """Consecutive row groups of one file."""

    path: str
    groups: range
    rows: range  # of the file
    reading: Reading
    as_levels: Sequence[str]  # columns of text to read as dictionaries
    by_columns: bool

    def batches(self) -> Iterator[Batch]:
        return self._by_columns() if self.by_columns else self._by_rows()

    @contextmanager
    def _locating(self, first_row: int) -> Iterator[None]:
        try:
            yield
        except BadValue as bad:
            row = self.rows.start + first_row + bad.row + 1
            raise RarewoodError(f"{self.path}, row {row:,}: {bad}") from None

    def _by_columns(self) -> Iterator[Batch]:
        features, nominal = self.reading.features, set(self.reading.plan.layout.nominal)
        width = max(1, _STRIP_CELLS // len(self.rows))
        strips, levels = [], dict[int, list[str]]()
        with _opened(self.path, self.as_levels) as file, self._locating(0):

            def read(names: list[str]) -> pa.RecordBatch:
                table = file.read_row_groups(self.groups, names, use_threads=False)
                return table.select(names).combine_chunks().to_batches()[0]

            for at in range(0, len(features), width):
                rows = read(features[at : at + width])
                own = range(rows.num_columns)
                reader = FeatureReader(rows.schema, own, [k for k in own if at + k in nominal])
                X, found = reader.read(rows)
                strips.append(X.T)
                levels |= {at + k: names for k, names in found.items()}
            others = read(self.reading.others)
        maker, size = BatchMaker(self.reading), _batch_rows(len(features))
        for start in range(0, len(self.rows), size):
            X = np.concatenate([strip[:, start : start + size] for strip in strips]).T
            with self._locating(start):
                batch = maker.beside(X, levels, others.slice(start, size))
            yield batch

    def _by_rows(self) -> Iterator[Batch]:
        maker, row = BatchMaker(self.reading), 0
        with _opened(self.path) as file:
            strips = _strips(file.metadata, self.groups, self.reading.used)
        for rows in self._records([names for names, _ in strips]):
            with self._locating(row):
                batch = maker.batch(rows)
            row += len(batch)
            del rows
            yield batch

    def _records(self, strips: list[list[str]]) -> Iterator[pa.RecordBatch]:
        """Parquet cannot seek to a row, so all strips but the last wait in temporary files."""
        size = _batch_rows(sum(map(len, strips)))

        def read(names: list[str]) -> Iterator[pa.RecordBatch]:
            # Dictionaries end a batch at each row group, which would put strips out of step.
            with _opened(self.path, self.as_levels if len(strips) == 1 else ()) as file:
                yield from file.iter_batches(size, self.groups, names, use_threads=False)

        with ExitStack() as stack:
            waiting = []
            for names in strips[:-1]:
                spool = stack.enter_context(tempfile.TemporaryFile())
                for rows in read(names):
                    pickle.dump(rows, spool, protocol=5)
                spool.seek(0)
                waiting.append(spool)
            for rows in read(strips[-1]):
                if waiting:
                    pieces = [*map(pickle.load, waiting), rows]
                    rows = pa.RecordBatch.from_arrays(
                        [column for piece in pieces for column in piece.columns],
                        [name for piece in pieces for name in piece.schema.names],
                    )
                yield rows


def _strips(footer: Any, groups: Sequence[int], used: list[str]) -> list[tuple[list[str], int]]:
    """Sets of columns that can be read together, with the bytes that each set holds meanwhile.

    Every column holds a dictionary, a page and a buffer, whatever the size of a batch. With
    hundreds of columns and row groups of a million rows, that comes to over a gigabyte.
    """
    group = max(map(footer.row_group, groups), key=lambda group: group.num_rows)
    held = dict.fromkeys(used, 0)  # a list or struct goes by other names, and is refused later
    for column in map(group.column, range(group.num_columns)):
        pages = min(2 * column.total_uncompressed_size, 3 * _PAGE_BYTES)
        held[column.path_in_schema] = pages + min(column.total_compressed_size, _BUFFER_BYTES)
    strips: list[tuple[list[str], int]] = []
    names, total = list[str](), 0
    for name in used:
        if names and total + held[name] > _MOST_PAGE_BYTES:
            strips.append((names, total))
            names, total = [], 0
        names.append(name)
        total += held[name]
    return [*strips, (names, total)]


def _batch_rows(n_columns: int) -> int:
    """Half the usual batch, since Arrow's columns and ours are in memory together."""
    return max(64, rows_a_batch(n_columns) // 2)


class ParquetSource:
    """A Parquet file, opened as far as its footer."""

    def __init__(self, path: str) -> None:
        self.path = path
        with _opened(path) as file:
            footer = file.metadata
            self.schema = file.schema_arrow
            self.sizes = [footer.row_group(k).num_rows for k in range(footer.num_row_groups)]
        self.names = tuple(self.schema.names)
        check_names(self.names, path)

    def n_rows(self) -> int:
        return sum(self.sizes)

    def header(self, following: Sequence["ParquetSource"]) -> Header:
        columns = judge.columns_to_sample(self.schema)
        pieces: list[pa.RecordBatch] = []
        for source in (self, *following):
            wanted = judge.SAMPLE_ROWS - sum(map(len, pieces))
            if wanted and source.schema.equals(self.schema):
                with _opened(source.path) as file:
                    pieces += [next(file.iter_batches(wanted, None, columns, False))]
        kinds = judge.kinds_of_typed(self.schema, pa.Table.from_batches(pieces), True)
        return self._with_recorded_roles(Header(self.path, self.names, tuple(kinds)))

    def _with_recorded_roles(self, header: Header) -> Header:
        """Other tools keep the record when they drop columns, so it counts only while it fits."""
        try:
            roles = json.loads((self.schema.metadata or {})[ROLES_KEY])
            labels = tuple(map(self.names.index, roles["labels"]))
            group, row_id, weight = (
                None if roles[role] is None else self.names.index(roles[role])
                for role in ("group", "id", "weight")
            )
        except (KeyError, TypeError, ValueError):
            return header
        header = header.with_kind(Kind.IDENTIFIER, [row_id])
        return replace(header, labels=labels, group=group, weight=weight)

    def parts(self, reading: Reading) -> list[RowGroups]:
        cuts, width = [], max(16, len(reading.used))
        start = first_row = n_rows = 0
        for end, size in enumerate(self.sizes, 1):
            n_rows += size
            if n_rows and (n_rows * width >= _PART_CELLS or end == len(self.sizes)):
                cuts.append((range(start, end), range(first_row, first_row + n_rows)))
                start, first_row, n_rows = end, first_row + n_rows, 0
        fit = all(len(rows) * width <= _MOST_HELD_CELLS for _, rows in cuts)
        by_columns = fit and width >= _WIDE_COLUMNS
        text = [name for name in reading.text if is_text(self.schema.field(name).type)]
        as_levels = [name for name in text if name != reading.plan.layout.id]
        return [RowGroups(self.path, *cut, reading, as_levels, by_columns) for cut in cuts]

    def part_bytes(self, reading: Reading) -> int:
        used, longest = reading.used, max(self.parts(reading), key=lambda part: len(part.rows))
        cells = min(_batch_rows(len(used)), self.n_rows()) * len(used)
        if longest.by_columns:
            row_bytes = 4 * len(used) + 64 * len(reading.others)
            held = len(longest.rows) * row_bytes + 28 * min(_STRIP_CELLS, cells) + 16 * cells
        else:
            with _opened(self.path) as file:
                strips = _strips(file.metadata, range(len(self.sizes)), used)
            held = max(pages for _, pages in strips) + 28 * cells
        return held + (12 << 10) * len(used) + FIRST_USE_BYTES
