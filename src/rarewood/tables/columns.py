"""Arrow columns as the arrays of a `Batch`.

Nothing here builds an Arrow value from a Python one, because PyArrow then imports pandas, which
takes longer than predicting a small file.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rarewood.tables.limits import as_float32
from rarewood.tables.spelling import MISSING, MISSING_NUMBER, TRUTH, is_number, level_text


class BadValue(Exception):
    """A cell that cannot be read. The reader adds the file and the line."""

    def __init__(self, column: str, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, row, problem


class NotNumber(BadValue):
    """Text in a column that was taken for numbers."""


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


def factorise(column: pa.Array) -> tuple[list[Any], np.ndarray]:
    """The distinct values, then None; and each cell's int32 position among them."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values = [*column.dictionary.to_pylist(), None]
    indices = column.indices if column.type.index_type == pa.int32() else column.indices.cast("i4")
    if not len(indices):
        return values, np.empty(0, np.int32)
    validity, data = indices.buffers()
    codes = np.frombuffer(data, np.int32, len(indices), 4 * indices.offset)
    if indices.null_count:
        bits = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
        codes = np.where(bits[indices.offset :][: len(codes)], codes, np.int32(len(values) - 1))
    return values, codes


def coded(column: pa.Array, spell: Callable[[Any], str]) -> tuple[list[str], np.ndarray]:
    """The distinct spellings, and each cell's int32 position among them; -1 if it is missing."""
    values, codes = factorise(column)
    position: dict[str, int] = {}
    texts = ("" if value is None or value != value else spell(value) for value in values)
    lookup = [-1 if text in MISSING else position.setdefault(text, len(position)) for text in texts]
    return list(position), np.array(lookup, np.int32)[codes]


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The number that a cell spells, NaN for a missing value, or None if it is other text."""
    text = text.strip()
    if text in MISSING_NUMBER or text.lower() == "nan":
        return np.nan
    text = text.replace("\N{MINUS SIGN}", "-")
    if decimal != ".":
        if "." in text:
            return None  # beside decimal commas, 1.234 may mean a thousand and more
        text = text.replace(decimal, ".")
    return float(text) if is_number(text) else TRUTH.get(text.lower())


def numbers(column: pa.Array, name: str, decimal: str = ".") -> np.ndarray:
    """Any column as floats, NaN where missing. Text is parsed once for each distinct value."""
    if is_text(column.type) and decimal == ".":
        try:
            column = column.cast(pa.float64())
        except pa.ArrowInvalid:
            return _parsed(column, name, decimal)
    elif pa.types.is_boolean(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if not is_numeric(column.type):
        return _parsed(column, name, decimal)
    return _matrix(pa.RecordBatch.from_arrays([column], [name]))[:, 0]


def _parsed(column: pa.Array, name: str, decimal: str) -> np.ndarray:
    values, codes = factorise(column)
    parsed = [np.nan if value is None else parse_number(str(value), decimal) for value in values]
    for row in np.flatnonzero(np.array([value is None for value in parsed])[codes])[:1]:
        raise NotNumber(name, int(row), f"holds {str(values[codes[row]])[:60]!r}, not a number")
    return np.array(parsed, np.float64)[codes]


def _matrix(numeric: pa.RecordBatch) -> np.ndarray:
    """Numeric columns side by side in column-major order, in one call whatever their number."""
    if not numeric.num_rows:
        return np.empty((0, numeric.num_columns), np.float32)
    return numeric.to_tensor(null_to_nan=True, row_major=False).to_numpy()


class FeatureReader:
    """Turns record batches of one Arrow schema into `Batch.X` and `Batch.levels`."""

    def __init__(
        self, schema: pa.Schema, features: Sequence[int], nominal: Sequence[int], decimal: str = "."
    ) -> None:
        """`features` are columns of the record batches; `nominal` are positions among those."""
        self.features, self.nominal, self.decimal = features, set(nominal), decimal
        types = schema.types
        plain = {kind.id: is_numeric(kind) for kind in {kind.id: kind for kind in types}.values()}
        self.plain: list[int] = []
        self.other: list[int] = []
        for k, j in enumerate(features):
            (self.plain if plain[types[j].id] and k not in self.nominal else self.other).append(k)

    def read(self, rows: pa.RecordBatch) -> tuple[np.ndarray, dict[int, list[str]]]:
        levels: dict[int, list[str]] = {}
        if not self.other:
            return as_float32(_matrix(rows.select(self.features))), levels
        X = np.empty((rows.num_rows, len(self.features)), np.float32, order="F")
        if self.plain:
            X[:, self.plain] = as_float32(
                _matrix(rows.select([self.features[k] for k in self.plain]))
            )
        for k in self.other:
            column = rows.column(self.features[k])
            if k in self.nominal:
                levels[k], codes = coded(column, level_text)
                X[:, k] = np.where(codes < 0, np.nan, codes)
            else:
                name = rows.schema.field(self.features[k]).name
                X[:, k] = as_float32(numbers(column, name, self.decimal))
        return X, levels
