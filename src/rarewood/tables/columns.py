"""Arrow columns as the arrays of a `Batch`.

Nothing here builds an Arrow value from a Python one, because PyArrow then imports pandas, which
takes longer than predicting a small file.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rarewood.tables.limits import as_float32
from rarewood.tables.spelling import FORMULA, MISSING, MISSING_NUMBER, TRUTH, is_number, level_text

# The types that Arrow can set side by side in one call.
_PLAIN = {pa.from_numpy_dtype(np.dtype(code)).id for code in "bhiqBHIQfd"}
# Thousands set apart in a way that has one reading: 1,234.5 and 1.234,5 and 1 234.
_GROUPED = re.compile(
    r"(?P<whole>[-+]?[1-9][0-9]{0,2}(?P<mark>[,.'\s])[0-9]{3}(?:(?P=mark)[0-9]{3})*)"
    r"(?:(?!(?P=mark))[.,](?P<fraction>[0-9]+)|(?<![.,][0-9]{3}))"
)


class BadValue(Exception):
    """A cell that cannot be read. The reader adds the file and the line."""

    def __init__(self, column: str, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, row, problem

    def __str__(self) -> str:
        return f"column {self.column!r} {self.problem}"


class NotNumber(BadValue):
    """Text in a column that was taken for numbers."""


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_numeric(kind: pa.DataType) -> bool:
    return kind.id in _PLAIN


def arrow_array(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """A vector of numbers in Arrow's form, null where `missing`."""
    values = np.ascontiguousarray(values)
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(values)])


def arrow_text(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))
    )


def trimmed(column: pa.Array) -> pa.Array:
    """Any column as text, without padding or the apostrophe that guards a formula."""
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    if pc.any(pc.starts_with(text, "'")).as_py():
        return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")
    return text


def factorise(column: pa.Array) -> tuple[list[Any], np.ndarray]:
    """The distinct values, then None; and each cell's int32 position among them."""
    if not pa.types.is_dictionary(column.type):
        column = (
            column.cast(pa.string()) if column.type == pa.null() else column
        ).dictionary_encode()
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


def sorted_levels(
    values: Sequence[Any], spell: Callable[[Any], str]
) -> tuple[list[str], list[int]]:
    """The sorted spellings, and each value's position among them; -1 if it is missing.

    Sorted, so that a batch with every level already has the codes of the schema.
    """
    texts = ["" if value is None or value != value else spell(value) for value in values]
    position = {text: k for k, text in enumerate(sorted(set(texts).difference(MISSING)))}
    return list(position), [position.get(text, -1) for text in texts]


def coded(column: pa.Array, spell: Callable[[Any], str]) -> tuple[list[str], np.ndarray]:
    """The `sorted_levels` of a column, and each cell's int32 position among them."""
    values, codes = factorise(column)
    levels, positions = sorted_levels(values, spell)
    return levels, np.array(positions, np.int32)[codes]


def level_codes(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """A nominal feature's levels, and its column of `Batch.X`."""
    levels, codes = coded(column, level_text)
    return levels, np.where(codes < 0, np.float32(np.nan), codes.astype(np.float32))


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The number that a cell spells, NaN for a missing value, or None if it is other text."""
    text = text.strip()
    if text in MISSING_NUMBER or text.lower() == "nan":
        return np.nan
    text = text.replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(text):
        text = re.sub(r"[^-0-9]", "", grouped["whole"]) + "." + (grouped["fraction"] or "0")
    elif decimal != ".":
        if re.fullmatch(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}", text):
            return None  # beside decimal commas, 1.234 may mean a thousand and more
        text = text.replace(decimal, ".")
    if text.endswith("%") and is_number(text[:-1].rstrip()):
        return float(text[:-1]) / 100
    return float(text) if is_number(text) else TRUTH.get(text.lower())


def numbers(column: pa.Array, name: str, decimal: str = ".") -> np.ndarray:
    """Any column as floats, NaN where missing. Text is parsed once for each distinct value."""
    if is_text(column.type) and decimal == ".":
        try:
            column = column.cast(pa.float64())
        except pa.ArrowInvalid:
            return _parsed(column, name, decimal)
    elif column.type in (pa.bool_(), pa.float16()) or pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if not is_numeric(column.type):
        return _parsed(column, name, decimal)
    return side_by_side(pa.RecordBatch.from_arrays([column], [name]))[:, 0]


def _parsed(column: pa.Array, name: str, decimal: str) -> np.ndarray:
    values, codes = factorise(column)
    parsed = [np.nan if value is None else parse_number(str(value), decimal) for value in values]
    for row in np.flatnonzero(np.array([value is None for value in parsed])[codes])[:1]:
        raise NotNumber(name, int(row), f"holds {str(values[codes[row]])[:60]!r}, not a number")
    return np.array(parsed, np.float64)[codes]


def side_by_side(numeric: pa.RecordBatch) -> np.ndarray:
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
        types = [kind.id for kind in schema.types]
        self.other = [
            k for k, j in enumerate(features) if k in self.nominal or types[j] not in _PLAIN
        ]

    def read(self, rows: pa.RecordBatch) -> tuple[np.ndarray, dict[int, list[str]]]:
        chosen = rows.select(self.features)
        levels: dict[int, list[str]] = {}
        if self.other:
            columns, names = chosen.columns, chosen.schema.names
            for k in self.other:
                if pa.types.is_nested(columns[k].type):
                    raise BadValue(names[k], 0, "holds lists or records, not numbers or categories")
                if k in self.nominal:
                    levels[k], values = level_codes(columns[k])
                else:
                    values = as_float32(numbers(columns[k], names[k], self.decimal))
                columns[k] = arrow_array(values)
            chosen = pa.RecordBatch.from_arrays(columns, names)
        return as_float32(side_by_side(chosen)), levels
