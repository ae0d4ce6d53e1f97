"""Tables and predictions as CSV, TSV, Parquet or ARFF: streamed, and whole or not at all."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from rarewood.errors import RarewoodError
from rarewood.outputs import STANDARD_OUTPUT, atomic, require_writable
from rarewood.tables.batch import BATCH_CELLS, Batch, Coded, Layout
from rarewood.tables.columns import arrow_array, arrow_text
from rarewood.tables.formats.text_output import write_arff, write_delimited
from rarewood.tables.formats.textfile import COMPRESSION
from rarewood.tables.memory import rows_a_batch

_FORMATS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", "": ","}
_FORMATS |= {".arff": "arff", ".parquet": "parquet", ".pq": "parquet"}

Destination = str | os.PathLike[str] | None


def output_format(path: Destination) -> str:
    """A delimiter, "parquet" or "arff". Call it first, to refuse a bad name before long work."""
    if path is None or os.fspath(path) in STANDARD_OUTPUT:
        return ","
    target = Path(path)
    compressed = target.suffix.lower() in COMPRESSION
    form = _FORMATS.get((target.with_suffix("") if compressed else target).suffix.lower())
    if form is None or (compressed and form == "parquet"):
        raise RarewoodError(
            f"cannot tell in which format to write {target}; end its name with .csv, .tsv, "
            ".arff (each also with .gz or .zst) or .parquet"
        )
    require_writable(target)
    return form


def record_batch(columns: Mapping[str, Any]) -> pa.RecordBatch:
    """Named columns as Arrow rows, without the import of pandas that `pa.record_batch` causes.

    A column is a NumPy vector of numbers (NaN is missing), a `Coded`, strings, or an Arrow array.
    """
    return pa.RecordBatch.from_arrays(list(map(_column, columns.values())), list(columns))


def _column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, Coded):
        codes = arrow_array(values.codes.astype(np.int32), values.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, arrow_text(list(map(str, values.levels))))
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        missing = np.isnan(values)
        return arrow_array(values, missing if missing.any() else None)
    return arrow_text(list(map(str, values)))


def write_records(path: Destination, records: Iterable[pa.RecordBatch]) -> int:
    """Write record batches of one schema and return the number of rows.

    The ending of `path` chooses the format; None or "-" is CSV on standard output.
    """
    return _write(path, iter(records), n_labels=1)


def write_table(path: Destination, layout: Layout, batches: Iterable[Batch]) -> int:
    """Write the id, group, weight, features and labels of each row; return the number of rows.

    Each batch's own levels and labels are written, so none is pooled or respelt.
    """
    return _write(path, _records(layout, batches), len(layout.targets))


def _records(layout: Layout, batches: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
    taken = {*layout.features, *layout.targets}
    id_name = _unused(layout.id or "id", taken)
    group_name = _unused(layout.group or "group", {*taken, id_name})
    weight_name = _unused("weight", {*taken, id_name, group_name})
    step = rows_a_batch(len(layout.features))
    for batch in batches:
        groups = batch.groups if batch.group_names is None else batch.group_names.cast(pa.string())
        roles = {"id": id_name, "group": group_name, "weight": weight_name}
        beside = {id_name: batch.ids, group_name: groups, weight_name: batch.weights}
        beside = {name: values for name, values in beside.items() if values is not None}
        recorded = {role: name if name in beside else None for role, name in roles.items()}
        metadata = {"rarewood": json.dumps(recorded | {"labels": layout.targets})}
        for start in range(0, len(batch), step):
            rows = slice(start, start + step)
            X = batch.X[rows]
            X = np.asfortranarray(X) if isinstance(X, np.ndarray) else X.toarray(order="F")
            columns: dict[str, Any] = {name: values[rows] for name, values in beside.items()}
            columns.update(zip(layout.features, X.T, strict=True))
            for j in layout.nominal:
                columns[layout.features[j]] = Coded(np.nan_to_num(X[:, j], nan=-1), batch.levels[j])
            for name, target in zip(layout.targets, batch.targets, strict=True):
                columns[name] = Coded(target.codes[rows], target.levels)
            yield record_batch(columns).replace_schema_metadata(metadata)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _write(path: Destination, records: Iterator[pa.RecordBatch], n_labels: int) -> int:
    form = output_format(path)
    first = next(records, None)
    if first is None:
        raise RarewoodError("there are no rows to write")
    n_rows = 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal n_rows
        for rows in chain([first], records):
            n_rows += len(rows)
            yield rows

    with _output(path) as (stream, folder):
        if form == "parquet":
            _write_parquet(stream, first.schema, counted())
        elif form == "arff":
            write_arff(stream, first.schema, counted(), n_labels, folder)
        else:
            write_delimited(stream, first.schema, counted(), form)
    return n_rows


@contextmanager
def _output(path: Destination) -> Iterator[tuple[BinaryIO, Path | None]]:
    """A stream to write to, and a folder on the same disk."""
    if path is None or os.fspath(path) in STANDARD_OUTPUT:
        sys.stdout.flush()
        yield sys.stdout.buffer, None
        sys.stdout.buffer.flush()
        return
    compression = COMPRESSION.get(Path(path).suffix.lower())
    with atomic(path) as scratch, scratch.open("wb") as file:
        folder = scratch.parent if scratch.is_file() else None
        yield (_Compressed(file, compression) if compression else file), folder  # type: ignore[misc]


class _Compressed(io.RawIOBase):
    """Compresses each write on its own, at a quick level. Both formats allow joined frames."""

    def __init__(self, file: BinaryIO, compression: str) -> None:
        self.file, self.compression = file, compression

    def write(self, data: Any) -> int:
        if self.compression == "bz2":
            import bz2

            return self.file.write(bz2.compress(data))
        return self.file.write(pa.Codec(self.compression, 3).compress(data))


def _write_parquet(stream: BinaryIO, schema: pa.Schema, records: Iterable[pa.RecordBatch]) -> None:
    """Row groups of about two batches: small enough to read in parallel and in little memory."""
    import pyarrow.parquet as pq

    coded = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(stream, schema, compression="zstd", use_dictionary=coded) as writer:
        waiting: list[pa.RecordBatch] = []
        for rows in records:
            waiting.append(rows)
            if sum(map(len, waiting)) * max(16, len(schema)) >= 2 * BATCH_CELLS:
                writer.write_table(pa.Table.from_batches(waiting).unify_dictionaries())
                waiting = []
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting).unify_dictionaries())
