"""Arrow rows as CSV, TSV or ARFF text."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rarewood.tables.batch import BATCH_CELLS
from rarewood.tables.columns import arrow_text, factorise, is_numeric
from rarewood.tables.spelling import csv_field, guarded, label_key

# Text that needs neither quotes nor a guard in any of the formats.
_HARMLESS = r"^\w[\w.|:/+-]*$"
_ARFF_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


def write_delimited(
    stream: BinaryIO, schema: pa.Schema, records: Iterable[pa.RecordBatch], delimiter: str
) -> None:
    """Only what needs quotes gets them, and text that a spreadsheet would run stays text."""

    def spell(text: str) -> str:
        field = csv_field(guarded(text), delimiter)
        return f'"{field}"' if field.startswith("#") else field  # or a row would be a comment

    stream.write((delimiter.join(map(spell, schema.names)) + "\n").encode())
    for rows in records:
        _write_rows(stream, rows, delimiter, "", spell)


def write_arff(
    stream: BinaryIO,
    schema: pa.Schema,
    records: Iterable[pa.RecordBatch],
    n_labels: int,
    folder: Path | None,
) -> None:
    """The header must list every level, so the rows wait in a file in `folder` until the end."""
    levels: dict[int, set[str]] = {
        j: set() for j, field in enumerate(schema) if pa.types.is_dictionary(field.type)
    }
    with tempfile.TemporaryFile(dir=folder) as body:
        for rows in records:
            for j, found in levels.items():
                found.update(rows.column(j).dictionary.cast(pa.string()).to_pylist())
            _write_rows(body, rows, ",", "?", _arff_value)
        lines = [f"@relation 'rarewood: -C -{n_labels}'" if n_labels > 1 else "@relation rarewood"]
        for j, field in enumerate(schema):
            kind = "numeric" if is_numeric(field.type) else "string"
            if j in levels:
                ordered = sorted(levels[j] or {"none"}, key=lambda level: (label_key(level), level))
                kind = "{" + ",".join(map(_arff_value, ordered)) + "}"
            lines.append(f"@attribute {_arff_value(field.name)} {kind}")
        stream.write("\n".join([*lines, "@data\n"]).encode())
        body.seek(0)
        shutil.copyfileobj(body, stream, 1 << 22)


def _arff_value(text: str) -> str:
    if re.fullmatch(r"[^\s,'\"\\%{}?]+", text):
        return text
    return f"'{text.translate(_ARFF_ESCAPES)}'"


def _write_rows(
    stream: Any, rows: pa.RecordBatch, delimiter: str, missing: str, spell: Callable[[str], str]
) -> None:
    between, newline, nothing = arrow_text([delimiter, "\n", ""])
    step = max(16, BATCH_CELLS // 4 // rows.num_columns)
    for start in range(0, len(rows), step):
        cells = [_text(column, spell) for column in rows.slice(start, step).columns]
        joined = pc.binary_join_element_wise(
            *cells, between, null_handling="replace", null_replacement=missing
        )
        lines = pc.binary_join_element_wise(joined, nothing, newline)
        _, ends, characters = lines.buffers()
        stream.write(characters[: int(np.frombuffer(ends, np.int32)[len(lines)])])


def _text(column: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    if is_numeric(column.type):
        return column.cast(pa.string())
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.string())
        if pc.all(pc.match_substring_regex(column, _HARMLESS)).as_py():
            return column
        column = column.dictionary_encode()
    spelt = arrow_text([spell(str(value)) for value in factorise(column)[0][:-1]])
    return spelt.take(column.indices)
