"""Small tables that refer to sequences by identifier: lists of labels, and lists of pairs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from rarewood.bio.sequences.fasta import open_text
from rarewood.errors import RarewoodError
from rarewood.tables.batch import Coded
from rarewood.tables.formats.dialect import SPACES, Delimited
from rarewood.tables.header import Names, check_names, made_up_names
from rarewood.tables.options import ReadOptions
from rarewood.tables.spelling import MISSING, folded, label_text
from rarewood.tables.vectors import checked_weights

MAX_COLUMNS = 2000
_JUDGED = 2000  # rows from which the separator and the identifier columns are told
_LABEL_NAMES = ("class", "label", "target", "y")

_Rows = list[tuple[int, list[str]]]  # each with its line


@dataclass(frozen=True)
class Listing:
    """The cells of a table as text, and which columns hold identifiers."""

    path: str
    names: tuple[str, ...]
    named: bool  # False where the names were made up
    lines: list[int]
    columns: list[tuple[str, ...]]
    keys: tuple[int, ...]

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], known: Mapping[str, int], n_keys: int,
        options: ReadOptions,
    ) -> "Listing":  # fmt: skip
        """The `known` identifiers show the separator, their columns and any header."""
        path = os.fspath(path)
        rows = _rows(path, known, options)
        # A title, like the sheet's row that a spreadsheet pads it to, fills one cell.
        start = next((k for k, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), None)
        if start is None:
            raise RarewoodError(
                f"{path} has no row of two columns; separate them by tabs or commas"
            )
        if lone := next(((line, row) for line, row in rows[:start] if row[0] in known), None):
            raise RarewoodError(f"{path}, line {lone[0]}: {lone[1][0]!r} stands alone on its line")
        rows = rows[start:]
        named = _has_header(rows, known) if options.has_header is None else options.has_header
        header = rows.pop(0)[1] if named else None
        if not rows:
            raise RarewoodError(f"{path} has a header and no rows")
        width = _width(path, rows)
        names = made_up_names(width)
        if header is not None:
            # R writes no name above its row names.
            header = [""] * (len(header) == width - 1) + header
            names = tuple(a or b for a, b in zip_longest(header[:width], names))
            check_names(names, path)
        columns = list(islice(zip_longest(*(row for _, row in rows), fillvalue=""), width))
        keys = Names(names, path).find_all(options.id) or _key_columns(columns, known, n_keys)
        if len(keys) != n_keys:
            raise RarewoodError(
                f"{path} needs {('one column', 'two columns')[n_keys - 1]} of the FASTA file's "
                f"identifiers, such as {next(iter(known))!r}; line {rows[0][0]} has "
                f"{', '.join(repr(cell[:40]) for cell in rows[0][1][:4])}"
            )
        return cls(path, names, named, [line for line, _ in rows], columns, keys)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def find(self, column: object) -> tuple[int, ...]:
        return Names(self.names, self.path).find_all(column)  # type: ignore[arg-type]

    def weights(self, column: int, rows: np.ndarray) -> np.ndarray:
        values = []
        for row in rows.tolist():
            try:
                values.append(float(self.columns[column][row]))
            except ValueError:
                values.append(np.nan)
            if not 0 <= values[-1] < np.inf:
                raise RarewoodError(
                    f"{self.place(row)}: the weight {self.columns[column][row]!r:.40} must be a "
                    "number from 0, written like 1.5"
                )
        return checked_weights(values, len(rows))

    def label_columns(self, options: ReadOptions) -> tuple[int, ...]:
        """Those that the user named; else one with a label's name; else the last spare one."""
        taken = (*self.keys, *self.find(options.group), *self.find(options.weight))
        spare = [j for j in range(self.keys[0], len(self.names)) if j not in taken]
        spare = spare or [j for j in range(self.keys[0]) if j not in taken]
        named = [j for j in spare if folded(self.names[j]) in _LABEL_NAMES]
        return self.find(options.label) or tuple((named or spare)[-1:])


def coded_labels(cells: Sequence[str]) -> Coded:
    """Labels as a file spells them; an empty one, or `?`, is missing."""
    labels = {cell: label_text(cell) for cell in set(cells) - set(MISSING)}
    levels = sorted(set(labels.values()))
    code = {label: k for k, label in enumerate(levels)}
    return Coded(
        np.array([code[labels[c]] if c in labels else -1 for c in cells], np.int32), levels
    )


def _rows(path: str, known: Mapping[str, int], options: ReadOptions) -> _Rows:
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _parquet_rows(path)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        from rarewood.tables.formats.spreadsheet import SheetSource

        text = (SheetSource(path, options).file.content or b"").decode()
    else:
        with open_text(path) as file:
            text = file.read()
    if "\0" in text:
        raise RarewoodError(f"{path} is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')")

    def rows_of(dialect: Delimited, text: str) -> _Rows:
        return [
            (line + 1, [cell.removeprefix(">") for cell in dialect.fields(record)])
            for line, record in dialect.records(text)
            if not dialect.is_comment(record)
        ]

    def hits(dialect: Delimited) -> tuple[int, int]:
        rows = [row for _, row in rows_of(dialect, text[: 100 * _JUDGED]) if len(row) > 1]
        return sum(cell in known for row in rows for cell in row), len(rows)

    return rows_of(max(map(Delimited, ("\t", ",", ";", SPACES)), key=hits), text)


def _parquet_rows(path: str) -> _Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(path).read()
    except (OSError, pa.ArrowException) as error:
        raise RarewoodError(f"cannot read {path}: {error}") from error
    cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
    rows = [["" if cell is None else str(cell) for cell in row] for row in cells]
    return list(enumerate([table.column_names, *rows]))


def _has_header(rows: _Rows, known: Mapping[str, int]) -> bool:
    """A header ends in no label of the rows below, and names a label column or no sequence."""
    first = [cell for cell in rows[0][1] if cell]
    last = len(rows[0][1]) - 1 - rows[0][1][::-1].index(first[-1])
    recurs = any(row[last : last + 1] == first[-1:] for _, row in rows[1:])
    if folded(first[-1]) in _LABEL_NAMES and first[-1] not in known:
        return not recurs
    return not recurs and not any(cell in known for cell in first)


def _width(path: str, rows: _Rows) -> int:
    """The number of columns. Every row has them, and at most empty cells beyond."""
    filled = [max((j + 1 for j, cell in enumerate(row) if cell), default=0) for _, row in rows]
    counts = np.bincount(filled)
    width = max(2, len(counts) - 1 - int(counts[::-1].argmax()))
    # A last column that is mostly empty still counts if every row has a cell for it.
    width = max(width, min(max(filled), min(len(row) for _, row in rows)))
    if width > MAX_COLUMNS:
        raise RarewoodError(f"{path} has {width:,} columns and the limit is {MAX_COLUMNS:,}")
    for (line, row), n_filled in zip(rows, filled, strict=True):
        if len(row) < width or n_filled > width:
            raise RarewoodError(
                f"{path}, line {line}: {len(row)} field(s) where the other rows have {width}"
            )
    return width


def _key_columns(
    columns: list[tuple[str, ...]], known: Mapping[str, int], n_keys: int
) -> tuple[int, ...]:
    """The columns that name the most sequences; of equals, the first."""
    scores = [
        (sum(cell in known for cell in column) > len(column) / 2, len(known.keys() & set(column)))
        for column in columns
    ]
    best = sorted(range(len(columns)), key=scores.__getitem__, reverse=True)[:n_keys]
    return tuple(sorted(j for j in best if scores[j][1]))
