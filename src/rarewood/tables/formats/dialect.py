"""How a delimited file separates and quotes its fields."""

import codecs
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rarewood.tables.formats.fields import Tidied
from rarewood.tables.formats.scanning import byte_meanings
from rarewood.tables.formats.textfile import BadLine, decoded

SPACES = " "  # as a delimiter: any run of spaces and tabs
_QUOTED = r'"(?:[^"]++|"")*+"'
_WORD = re.compile(rf"(?:{_QUOTED})[^ \t\r]*+|[^ \t\r]++")


@dataclass(frozen=True)
class Delimited:
    """The `Dialect` of CSV and its relatives."""

    delimiter: str
    decimal: str = "."
    width: int = 0  # fields in a row, once known
    header: str = ""  # skipped wherever it comes again, as it does in shards joined by `cat`

    @property
    def _field(self) -> str:
        return rf"(?: *+{_QUOTED})?+[^{re.escape(self.delimiter)}\n]*+"

    def records(self, text: str) -> list[tuple[int, str]]:
        """Each record that has a value, with its first line, counted from 0."""
        if '"' in text:
            pattern = rf"({self._field}(?:{re.escape(self.delimiter)}{self._field})*+)(?:\n|\Z)"
            pieces = re.findall(pattern, text)
        else:
            pieces = text.split("\n")
        has_value = re.compile(rf'[^\s"\ufeff{self.delimiter}]')
        found, line = [], 0
        for piece in pieces:
            if has_value.search(piece):
                found.append((line, piece.rstrip("\r").lstrip("\ufeff")))
            line += piece.count("\n") + 1
        return found

    def raw_fields(self, record: str) -> list[str]:
        if self.delimiter == SPACES:
            return _WORD.findall(record) if '"' in record else record.split()
        if '"' not in record:
            return record.split(self.delimiter)
        return re.findall(rf"({self._field}){re.escape(self.delimiter)}", record + self.delimiter)

    def fields(self, record: str) -> list[str]:
        """The values of a record, without their quotes and padding."""
        fields = [text.strip() for text in self.raw_fields(record)]
        if '"' not in record:
            return fields
        return [
            text[1:-1].replace('""', '"').strip() if re.fullmatch(_QUOTED, text) else text
            for text in fields
        ]

    def meanings(self, data: bytes) -> np.ndarray | None:
        if self.delimiter == SPACES or (self.header and self.header[:200].encode() in data):
            return None
        # Joined shards each bring their mark. One byte is far quicker to look for than three.
        if codecs.BOM_UTF8[:1] in data and codecs.BOM_UTF8 in data:
            return None
        return byte_meanings(self.delimiter, self.decimal, '"', multiline=True)

    def tidy(self, data: bytes) -> Tidied:
        delimiter = "\t" if self.delimiter == SPACES else self.delimiter
        lines, rows = [], []
        for line, record in self.records(decoded(data)):
            if record == self.header or self.is_comment(record):
                continue
            if "\r" in record and "\r" in re.sub(_QUOTED, "", record):
                raise BadLine(line, "the line holds a stray carriage return; remove it")
            if self.delimiter == SPACES or ' "' in record:
                record = delimiter.join(text.strip(" ") for text in self.raw_fields(record))
            lines.append(line)
            rows.append(record)
        return lines, rows, pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)

    def is_comment(self, record: str) -> bool:
        """A row may start with # too (#N/A, #12), but then it has a row's fields."""
        if not record.startswith("#"):
            return False
        if self.width:
            return len(self.raw_fields(record)) != self.width
        return record[1:2] in ("", " ", "#") or self.delimiter not in record
