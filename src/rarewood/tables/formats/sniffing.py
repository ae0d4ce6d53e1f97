"""What the first lines of a delimited file show: its separator, decimal mark, title and header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from rarewood.tables.columns import parse_number
from rarewood.tables.formats.dialect import SPACES, Delimited
from rarewood.tables.header import LABEL_NAMES
from rarewood.tables.spelling import MISSING_NUMBER, folded

Row: TypeAlias = Sequence[str]

ROWS_JUDGED = 60
_FIELDS_JUDGED = 200  # enough of a very wide row
_DELIMITERS = ("\t", ";", ",", "|")


def sniff_dialect(text: str) -> Delimited:
    """The separator that cuts the later lines into equal rows with the most numbers."""
    scored: list[tuple[tuple[int, int, int], Delimited, list[list[str]]]] = []
    for rank, delimiter in enumerate((*_DELIMITERS, SPACES)):
        if delimiter not in text or (delimiter == SPACES and scored):
            continue
        dialect = Delimited(delimiter)
        records = [record for _, record in dialect.records(text) if not dialect.is_comment(record)]
        rows = [dialect.fields(record) for record in records[:ROWS_JUDGED]]
        if (width := usual_width(rows)) > 1:
            last = _judged(next(row for row in reversed(rows) if len(row) == width))
            n_numbers = sum(_is_value(cell, ".") or _is_value(cell, ",") for cell in last)
            n_equal = sum(len(row) == width for row in rows)
            scored.append(((n_numbers, n_equal, -rank), dialect, rows))
    if not scored:
        return Delimited(",")
    _, dialect, rows = max(scored, key=lambda candidate: candidate[0])
    return replace(dialect, decimal=_decimal(dialect.delimiter, rows))


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields in the later half of the rows; of equals, the largest."""
    counts = Counter(len(row) for row in rows[(len(rows) - 1) // 2 :])
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _decimal(delimiter: str, rows: Sequence[Row]) -> str:
    cells = [cell for row in rows for cell in _judged(row)]
    commas = [
        cell
        for cell in cells
        if "," in cell and re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?%?", cell)
    ]
    if not commas and delimiter != ";":
        return "."
    n_points = sum(bool(re.fullmatch(r"[-+]?\d*\.\d+([eE][-+]?\d+)?%?", cell)) for cell in cells)
    if delimiter == ";":
        return "." if n_points > len(commas) else ","
    certain = any(not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    return "," if certain and not n_points else "."


class FirstRows:
    """Tells a title and a header from data, by how they differ from the rows further down."""

    def __init__(self, rows: Sequence[Row], decimal: str) -> None:
        self.rows, self.decimal = rows, decimal
        self.width = usual_width(rows)
        full = [_judged(row) for row in rows if len(row) == self.width]
        body = full[len(full) // 2 :]
        self.n_filled = max(map(_filled, body))
        self.numeric = [
            j
            for j, cells in enumerate(zip(*body, strict=True))
            if not any(map(self._is_word, cells)) and any(_is_value(c, decimal) for c in cells)
        ]

    def table_start(self) -> int:
        """The position of the first row that is not part of a title."""
        rows = self.rows
        return next((k for k in range(len(rows) - 1) if not self._is_title(k)), len(rows) - 1)

    def is_header(self, at: int) -> bool:
        if len(self.rows[at]) != self.width:
            return True
        row = _judged(self.rows[at])
        body = [_judged(other) for other in self.rows[at + 1 :] if len(other) == self.width]
        words = [j for j in self.numeric if self._is_word(row[j])]
        if len(row) - 1 in words or 2 * len(words) >= max(1, len(self.numeric)):
            return True

        def recurs(j: int) -> bool:
            return any(folded(other[j]) == folded(row[j]) for other in body)

        if any(folded(row[j]) in (*LABEL_NAMES, "y") and not recurs(j) for j in (0, -1)):
            return True
        if self.numeric:
            # Columns may be named by numbers: pandas' 0, 1, 2, or wavelengths.
            counted = [cell for cell in row[:100] if _is_value(cell, self.decimal)]
            if len(counted) > 2 and counted == [str(j) for j in range(len(counted))]:
                return True
            named_label = self._is_word(row[-1]) and not recurs(-1)
            return named_label and self._rises(row) and 2 * sum(map(self._rises, body)) <= len(body)
        return 2 * sum(map(recurs, range(len(row)))) < len(row)

    def _is_title(self, at: int) -> bool:
        row, below = self.rows[at], self.rows[at + 1]
        cells = _judged(row)
        few = 2 * _filled(cells) <= self.n_filled
        # Without numeric columns, a header looks like any other row.
        header_below = bool(self.numeric) and len(below) >= self.width - 1 and self._is_names(below)
        if len(row) > 1 and not any(map(self._is_word, cells)):
            return False
        if len(row) == self.width:
            # A spreadsheet pads a title to the table's width; a sentence may have as many commas.
            gaps = _filled(cells) < min(self.n_filled, _filled(_judged(below)))
            prose = _n_words(cells) >= _n_words(_judged(below)) + max(3, len(cells) // 2)
            padded = (
                few
                and not cells[-1]
                and not any(_is_value(cells[j], self.decimal) for j in self.numeric)
            )
            return padded or (header_below and (gaps or prose))
        if len(row) == self.width - 1 and all(row):  # R leaves out the name of its row names
            return header_below
        return few or header_below or len(below) != self.width

    def _is_names(self, row: Row) -> bool:
        """Whether a row is nearly full, and has words where most numbers should be."""
        cells = _judged(row)
        n_values = sum(_is_value(cell, self.decimal) for cell in cells)
        n_words = sum(map(self._is_word, cells))
        return 2 * n_values < len(self.numeric) and n_words >= max(2, self.n_filled - 1) - n_values

    def _rises(self, row: Row) -> bool:
        values = np.array([parse_number(row[j], self.decimal) for j in self.numeric], float)
        return len(values) > 2 and bool((np.diff(values) > 0).all())

    def _is_word(self, cell: str) -> bool:
        return parse_number(cell, self.decimal) is None


def _judged(row: Row) -> Row:
    return row if len(row) <= _FIELDS_JUDGED else [*row[: _FIELDS_JUDGED - 1], row[-1]]


def _n_words(row: Row) -> int:
    return len(" ".join(row).split())


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_value(cell: str, decimal: str) -> bool:
    return cell not in MISSING_NUMBER and parse_number(cell, decimal) is not None
