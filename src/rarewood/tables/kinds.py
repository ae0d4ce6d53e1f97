"""What a column holds, judged from its type, its name and its first rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rarewood.tables.columns import factorise, is_numeric, is_text, numbers, parse_number
from rarewood.tables.header import ROW_NAMES, Kind, some
from rarewood.tables.spelling import MISSING

SAMPLE_ROWS = 2_000
SAMPLE_BYTES = 2 << 20  # of text; long rows are judged by fewer
# Whole numbers of no more kinds than this may be codes, as chromosomes are beside X and Y.
MAX_CODES = 64
_LONGEST_NAME = 64  # on average; longer unique values are descriptions or sequences
_LEADING_COLUMNS = 4  # where a count of the rows is looked for
_PERCENTAGES = 101  # the most values of a `pct_id`

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|rowid|identifier))|.*[a-z](Id|ID)")
_INDEX_NAME = re.compile(r"(?i:(.*[ _.-])?(index|row))")
# Numbers that cannot be read without a guess: 1,234 and $12.
_FORMATTED = re.compile(
    r"[-+]?\d{1,3}([,.]\d{3})+|[-+]?\d+,\d\d+|-?[$€£] ?-?[\d.,]+|[\d.,]+ ?[$€£]"
)
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T]\d\d?:\d\d.*)?"
)


def kind_of_type(kind: pa.DataType) -> Kind | None:
    """The kind that an Arrow type settles, or None for text."""
    if is_text(kind):
        return None
    if pa.types.is_dictionary(kind):
        return Kind.NOMINAL
    if (
        is_numeric(kind)
        or kind in (pa.bool_(), pa.null(), pa.float16())
        or pa.types.is_decimal(kind)
    ):
        return Kind.NUMBER
    return Kind.DATE if pa.types.is_temporal(kind) else Kind.OTHER


def kind_of_text(column: pa.Array, decimal: str = ".", typed: bool = False) -> Kind:
    """Judge cells of text. Where the source could have held numbers (`typed`), "1" is a level."""
    values, codes = factorise(column)
    counts = np.bincount(codes, minlength=len(values)).tolist()
    cells = [(text.strip(), n) for text, n in zip(values, counts, strict=True) if text and n]
    cells = [(text, n) for text, n in cells if text not in MISSING]
    parsed = [parse_number(text, decimal) for text, _ in cells]
    found = np.array([value for value in parsed if value is not None])
    n_cells = sum(n for _, n in cells)
    words = [cell for cell, value in zip(cells, parsed, strict=True) if value is None]
    n_words = sum(n for _, n in words)
    if not typed and all(_FORMATTED.fullmatch(text) for text, _ in words):
        return Kind.NUMBER
    # A stray word among measurements is a mistake to report, not a reason to call them categories.
    if 2 * n_words < n_cells and not could_be_codes(found) and not (typed and n_words):
        return Kind.NUMBER
    if cells and all(_DATE.fullmatch(text) for text, _ in cells):
        return Kind.DATE
    if n_cells >= 8 and len(cells) >= (0.95 if n_cells >= 50 else 1) * n_cells:
        long = sum(len(text) for text, _ in cells) > _LONGEST_NAME * len(cells)
        return Kind.TEXT if long else Kind.IDENTIFIER
    return Kind.NOMINAL


def mixed_note(columns: str) -> str:
    return f"Read {columns} as categories: words stand among the numbers."


def underflow_notes(names: Sequence[str], values: np.ndarray) -> list[str]:
    """Name the columns of a float64 matrix, such as E-values, that float32 cannot hold."""
    lost = np.flatnonzero(((values != 0) & (abs(values) < 1e-44)).any(axis=0))
    columns = some([names[j] for j in lost.tolist()])
    note = f"Values under 1e-44 in {columns} are read as 0; give their logarithms to keep them."
    return [note] * bool(len(lost))


def could_be_codes(values: np.ndarray) -> bool:
    distinct = np.unique(values[np.isfinite(values)])
    return len(distinct) <= MAX_CODES and bool((distinct == np.round(distinct)).all())


def identifier_candidates(names: Sequence[str]) -> list[int]:
    """The columns worth showing to `is_identifier`."""
    return [j for j, name in enumerate(names) if j < _LEADING_COLUMNS or _named_as_id(name)]


def leads(kinds: Sequence[Kind], j: int) -> bool:
    """Whether only identifiers stand before column j."""
    return j < _LEADING_COLUMNS and all(kind is Kind.IDENTIFIER for kind in kinds[:j])


def is_identifier(name: str, values: np.ndarray, may_count: bool) -> bool:
    """Whether numbers only tell rows apart. In a table sorted by class they would give it away.

    If the column `may_count` the rows, it needs no telling name.
    """
    if name in ROW_NAMES or name.lower() == "id":
        return True
    if len(values) < 8 or not (values == np.round(values)).all():
        return False
    n_distinct, steps = len(np.unique(values)), np.diff(values)
    if _named_as_id(name) and n_distinct == len(values):
        return True
    # A patient's rows share a number.
    many = n_distinct > _PERCENTAGES or (n_distinct >= 20 and bool((steps >= 0).all()))
    if ends_in_id(name) and many and 8 * n_distinct > len(values):
        return True
    return may_count and len(values) >= 20 and bool((steps == 1).all())


def ends_in_id(name: str) -> bool:
    return name[-1:] in "dDrR" and _ID_NAME.fullmatch(name) is not None


def _named_as_id(name: str) -> bool:
    return name in ROW_NAMES or ends_in_id(name) or _INDEX_NAME.fullmatch(name) is not None


def kinds_of_typed(schema: pa.Schema, sample: pa.Table, numbered_rows: bool) -> list[Kind]:
    """Judge typed columns. `sample` has the first rows of at least `columns_to_sample`."""
    types, names = schema.types, schema.names
    by_type = {kind.id: kind_of_type(kind) for kind in {kind.id: kind for kind in types}.values()}
    kinds = [
        by_type[kind.id] or kind_of_text(sample.column(name).combine_chunks(), typed=True)
        for name, kind in zip(names, types, strict=True)
    ]
    for j in identifier_candidates(names):
        column = sample.column(names[j]).combine_chunks()
        values = numbers(column, names[j]) if is_numeric(types[j]) else np.empty(0)
        if is_identifier(names[j], values, numbered_rows and leads(kinds, j)):
            kinds[j] = Kind.IDENTIFIER
    return kinds


def columns_to_sample(schema: pa.Schema) -> list[str]:
    """The typed columns whose kind depends on their values."""
    names, candidates = schema.names, set(identifier_candidates(schema.names))
    text = {pa.string().id, pa.large_string().id, pa.string_view().id}
    return [names[j] for j, kind in enumerate(schema.types) if kind.id in text or j in candidates]
