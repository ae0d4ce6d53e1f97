"""The rows of ARFF and KEEL files, dense or sparse."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Batch
from rarewood.tables.columns import arrow_text, parse_number
from rarewood.tables.formats.arff_header import QUOTED, Declarations, split_values, unquoted
from rarewood.tables.formats.fields import Fields, Tidied
from rarewood.tables.formats.reading import Reading
from rarewood.tables.formats.scanning import byte_meanings
from rarewood.tables.formats.spans import TextSource
from rarewood.tables.formats.sparse import Entries, SparseMaker
from rarewood.tables.formats.textfile import BadLine, TextFile, decoded
from rarewood.tables.header import Header, Kind
from rarewood.tables.kinds import (
    SAMPLE_BYTES,
    SAMPLE_ROWS,
    identifier_candidates,
    is_identifier,
    kind_of_text,
)
from rarewood.tables.spelling import csv_field

WEIGHT = "instance weight"  # the column made of the {0.5} that may end a row

_FEW_ROWS = 50
_WEIGHT = re.compile(r"(?:,|(?<=\}))\s*\{\s*([-+.0-9eE]+)\s*\}\Z")
_ENTRY = re.compile(rf"\s*+([0-9]{{1,9}})\s++({QUOTED}|[^,}}]*+)\s*+([,}}])")
_SPECIAL = re.compile(r"""['"{%\r]""")
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")


@dataclass(frozen=True)
class Rows:
    """The `Dialect` of ARFF. `defaults` holds what a sparse row means by leaving a column out."""

    defaults: tuple[str, ...]
    weighted: bool = False
    decimal: str = "."

    def meanings(self, data: bytes) -> np.ndarray | None:
        return None if self.weighted else byte_meanings(",", ".", "'\"", "%", "\\{")

    def tidy(self, data: bytes) -> Tidied:
        lines, rows = [], []
        for line, text in data_lines(data):
            if not _SPECIAL.search(text) and ("," in text or len(self.defaults) == 1):
                row = text + ",1" * self.weighted
            else:
                row = ",".join(map(csv_field, self.values(line, text))) or '""'
            lines.append(line)
            rows.append(row)
        return lines, rows, pa.csv.ParseOptions(newlines_in_values=True)

    def values(self, line: int, text: str) -> list[str]:
        """Every value of a dense or sparse row, then its weight if the file has weights."""
        weight = _WEIGHT.search(text, max(0, len(text) - 64))
        if weight and not self.weighted:
            raise BadLine(line, "the row has a weight, unlike the first rows; give those {1}")
        text = text[: weight.start()].rstrip() if weight else text
        try:
            values = self._sparse(text) if text.startswith("{") else self._dense(text)
        except ValueError as error:
            raise BadLine(line, str(error)) from None
        return values + [weight[1] if weight else "1"] * self.weighted

    def _dense(self, text: str) -> list[str]:
        if "," in (_WORD.sub("", text) if "'" in text or '"' in text else text):
            return split_values(text)
        words = _WORD.findall(text)
        comment = next((k for k, word in enumerate(words) if word.startswith("%")), None)
        return [unquoted(word) for word in words[:comment]]

    def _sparse(self, text: str) -> list[str]:
        values, seen = list(self.defaults), set()
        at, closed = 1, bool(re.match(r"\{\s*\}", text))
        while not closed:
            entry = _ENTRY.match(text, at)
            if entry is None:
                raise ValueError("a sparse row is {index value, ...}; this one is cut or damaged")
            index = int(entry[1])
            if index >= len(values) or index in seen:
                raise ValueError(f"index {index} is repeated or past the last attribute")
            seen.add(index)
            values[index] = unquoted(entry[2])
            at, closed = entry.end(), entry[3] == "}"
        return values


def data_lines(data: bytes) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers from 0."""
    for line, piece in enumerate(io.BytesIO(data)):
        # Old comments are often not UTF-8.
        if not piece.lstrip().startswith(b"%") and (text := decoded(piece, line).strip()):
            yield line, text


@dataclass(frozen=True)
class SparseRows:
    """The `Syntax` of a file whose rows are `{index value, ...}`."""

    names: tuple[str, ...]
    dialect: Rows
    declared: Mapping[str, Sequence[str]]
    last_field = None

    def parser(self, reading: Reading) -> Callable[[bytes], Batch | None]:
        defaults = (*self.dialect.defaults, "1")[: len(self.names)]
        maker = SparseMaker(reading, self.names, defaults, self.declared)

        def parse(data: bytes) -> Batch | None:
            rows = list(data_lines(data))
            if not rows:
                return None
            entries = self._simple([text for _, text in rows]) or self._general(rows, defaults)
            return maker.batch(entries, [line for line, _ in rows])

        return parse

    def _simple(self, rows: list[str]) -> Entries | None:
        """Rows as Weka writes them, without quotes or weights, are split by Arrow."""
        if not all(text[0] == "{" and text[-1] == "}" for text in rows):
            return None
        bodies = [text[1:-1].strip() for text in rows]
        joined = ",".join(filter(None, bodies))
        if any(mark in joined for mark in "'\"{}%"):
            return None
        counts = np.array([body.count(",") + 1 if body else 0 for body in bodies])
        entries = Entries.parse(joined.replace(", ", ",").replace(",", "\n").encode(), " ", counts)
        usable = entries and entries.first_disorder(len(self.dialect.defaults)) is None
        return entries if usable else None

    def _general(self, rows: list[tuple[int, str]], defaults: tuple[str, ...]) -> Entries:
        pairs, counts = [], []
        for line, text in rows:
            values = self.dialect.values(line, text)
            if len(values) != len(defaults):
                raise BadLine(line, f"the row has {len(values):,} field(s), not {len(defaults):,}")
            given = [f"{j},{csv_field(v)}" for j, v in enumerate(values) if v != defaults[j]]
            pairs += given
            counts.append(len(given))
        entries = Entries.parse("\n".join(pairs).encode(), ",", np.array(counts), quoted=True)
        assert entries is not None
        return entries


class ArffSource(TextSource):
    """An ARFF or KEEL file, or bare rows whose header is in another file."""

    def __init__(self, file: TextFile, declared: Declarations, label_file: Path | None) -> None:
        self.file = file
        self.first = declared.end if declared.path == file.path else 0
        rows = self._first_rows(_FEW_ROWS)
        if not rows and declared.path == file.path:
            raise RarewoodError(
                f"{file.path} declares columns but has no rows; if it is the header of another "
                "file, give it with --header"
            )
        self.row_bytes = sum(len(text) + 1 for text in rows) / max(1, len(rows))
        self.sparse = bool(rows) and rows[0].startswith("{")
        header = replace(declared.header(label_file), where=file.path)
        if declared.path != file.path and rows and not self.sparse:
            header = _without_absent_labels(header, rows[0])
        levels = declared.levels
        defaults = tuple(levels[name][0] if name in levels else "0" for name in header.names)
        if self.sparse:  # indicator columns count as numbers, so that the table stays sparse
            flags = [j for j, name in enumerate(header.names) if levels.get(name) == ("0", "1")]
            header = header.with_kind(Kind.NUMBER, flags)
        dialect = Rows(
            defaults, any(text[-1] == "}" and _WEIGHT.search(text[-64:]) for text in rows)
        )
        # A few rows clear most files. A column that looks like identifiers there is judged by more.
        if _identifiers(header, levels, dialect, rows[:_FEW_ROWS]):
            rows = self._first_rows(SAMPLE_ROWS)[:SAMPLE_ROWS]
            header = header.with_kind(Kind.IDENTIFIER, _identifiers(header, levels, dialect, rows))
        if dialect.weighted:
            names, all_kinds = (*header.names, WEIGHT), (*header.kinds, Kind.NUMBER)
            header = replace(header, names=names, kinds=all_kinds, weight=len(defaults))
        self._header = header
        self.syntax = (SparseRows if self.sparse else Fields)(header.names, dialect, levels)

    def _first_rows(self, count: int) -> list[str]:
        """About `count` rows, or more where braces may mean weights, within `SAMPLE_BYTES`."""
        rows: list[str] = []
        for offset, data in self.file.chunks(self.first, None, 1 << 18):
            with self.file.locating(offset):
                lines = islice(data_lines(data), None if b"}" in data else count - len(rows))
                rows += [text for _, text in lines]
            if len(rows) >= count or (rows and offset + len(data) > self.first + SAMPLE_BYTES):
                break
        return rows

    def header(self, following: Sequence["ArffSource"]) -> Header:
        return self._header


def _identifiers(
    header: Header, levels: Mapping[str, Sequence[str]], dialect: Rows, rows: list[str]
) -> set[int]:
    """ARFF has no type for identifiers: they come as strings, as numbers or as a level a row."""
    names, kinds = header.names, header.kinds
    many = {j for j, name in enumerate(names) if len(levels.get(name, ())) >= 20}
    many |= {j for j, kind in enumerate(kinds) if kind is Kind.TEXT}
    candidates = sorted({*many, *identifier_candidates(names)} - {*header.labels})
    sample, found = [], set[int]()
    for text in rows:
        with suppress(BadLine, IndexError):  # reported, with its line, when the rows are read
            values = dialect.values(0, text)
            sample.append([values[j] for j in candidates])
    for j, cells in zip(candidates, zip(*sample, strict=True), strict=False):
        numbers = np.array([parse_number(cell) for cell in cells if kinds[j] is Kind.NUMBER], float)
        if is_identifier(names[j], numbers, len(found) == j) or (
            j in many and kind_of_text(arrow_text(cells), typed=True) is Kind.IDENTIFIER
        ):
            found.add(j)
    return found


def _without_absent_labels(header: Header, row: str) -> Header:
    """Rows to predict may lack the labels that their separate header declares."""
    labels = header.labels or (len(header.names) - 1,)
    width = len(row.split(",") if "," in row else row.split())
    if width != len(header.names) - len(labels):
        return header
    kept = [j for j in range(len(header.names)) if j not in labels]
    return replace(
        header,
        names=tuple(header.names[j] for j in kept),
        kinds=tuple(header.kinds[j] for j in kept),
        labels=(),
        label_doubt=f"{header.where} has {width:,} columns, which leaves none for the label",
    )
