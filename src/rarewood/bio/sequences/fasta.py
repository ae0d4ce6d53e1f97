"""The syntax of FASTA: records, with the line that each starts on.

Biotite's reader gives no line numbers and drops any text before the first header without a
word, and the messages here need both.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pyarrow as pa

from rarewood.errors import RarewoodError
from rarewood.tables.files import find_files
from rarewood.tables.formats.textfile import COMPRESSION

MAX_LETTERS = 50_000_000  # in one sequence, and so in one line
NOT_A_LETTER = re.compile(r"[^A-Za-z*.?~-]")
FASTA_ENDING = re.compile(r"\.(fasta|fas?|f[afnrs]a|ffn|mfa|pep)(\.(b?gz|zstd?|bz2))?$", re.I)
# The second line keeps out a table whose first column is named ">50K".
_FASTA_START = re.compile(
    r"(?:\s++|[;#][^\n]*+)*+>[^\n]*+\s*+(?:[>;A-Za-z*-][^,\t\n]*+(?:\s|\Z)|\Z)"
)


class Record(NamedTuple):
    """One entry. `letters` keeps its case and gaps; only white space is taken out."""

    id: str  # the header up to its first space
    header: str
    letters: str
    path: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"


def read_fasta(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Stream the records of a FASTA or A3M file, which may be compressed.

    Identifiers may repeat; `by_id` refuses that.
    """
    name = os.fspath(path)
    with open_text(name) as text:
        yield from parse_fasta(iter(partial(text.readline, MAX_LETTERS + 2), ""), name)


@contextmanager
def open_text(path: str) -> Iterator[TextIO]:
    """A UTF-8 file, decompressed according to its ending."""
    compression = COMPRESSION.get(Path(path).suffix.lower())
    try:
        with io.TextIOWrapper(pa.input_stream(path, compression), "utf-8-sig", "replace") as text:
            yield text
    except OSError as error:
        raise RarewoodError(f"cannot read {path}: {error}") from error


def names_fasta(sources: Sequence[Any]) -> bool:
    """Whether the first file of these paths, patterns or folders is FASTA, by name or start."""
    first = split_source(sources[0])[1]
    if FASTA_ENDING.search(os.fspath(first)):
        return True
    try:
        path = find_files(first)[0]
        with open_text(path) as text:
            return bool(FASTA_ENDING.search(path) or _FASTA_START.match(text.read(1 << 16)))
    except RarewoodError:
        return False  # the table readers say what is wrong with it


def split_source(source: Any) -> tuple[str | None, Any]:
    """The label and the path of `LABEL=FILE`; no label for any other path."""
    match = re.fullmatch(r"([^=/\\]+)=(.+)", str(source), re.S)
    return (match[1], match[2]) if match and not Path(source).exists() else (None, source)


def parse_fasta(lines: Iterable[str], path: str) -> Iterator[Record]:
    """The records in these lines. Empty lines and comments (`;` or `#`) are skipped."""
    header, start, length = None, 0, 0
    pieces: list[str] = []
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LETTERS + 1:
            raise RarewoodError(f"{path}, line {number}: over {MAX_LETTERS:,} characters long")
        # Files joined with `cat` keep their byte-order marks.
        line = line.strip().lstrip("\ufeff")
        if not line or line[0] in ";#":
            continue
        if line[0] == ">":
            if header is not None:
                yield _record(header, pieces, path, start)
            header, start, length, pieces = line[1:].strip(), number, 0, []
            continue
        if header is None:
            raise RarewoodError(
                f"{path}, line {number}: expected a FASTA header such as '>name', found "
                f"{line[:30]!r}; the file must be FASTA, saved as plain UTF-8 text"
            )
        if not (line.isascii() and line.isalpha()):
            line = "".join(line.split())
            if stray := NOT_A_LETTER.search(line):
                raise RarewoodError(
                    f"{path}, line {number}: {stray[0]!r} cannot be part of a sequence; "
                    + ("start each header on a new line" if stray[0] == ">" else "remove it")
                )
        length += len(line)
        if length > MAX_LETTERS:
            raise RarewoodError(
                f"{path}, line {start}: the sequence has over {MAX_LETTERS:,} letters; "
                "cut it into windows"
            )
        pieces.append(line)
    if header is None:
        raise RarewoodError(f"{path} holds no sequences")
    yield _record(header, pieces, path, start)


def by_id(records: Iterable[Record]) -> dict[str, Record]:
    """The records in order, under their identifiers, which must all differ."""
    found: dict[str, Record] = {}
    for record in records:
        first = found.setdefault(record.id, record)
        if first is not record:
            raise RarewoodError(
                f"{record.place}: the identifier {record.id!r} is repeated (first at "
                f"{first.place}); give each sequence its own name, before the first space"
            )
    return found


def _record(header: str, pieces: list[str], path: str, line: int) -> Record:
    if not header:
        raise RarewoodError(f"{path}, line {line}: the identifier is empty; put a name after '>'")
    record = Record(header.split(maxsplit=1)[0], header, "".join(pieces), path, line)
    if not pieces:
        raise RarewoodError(
            f"{record.place}: {record.id!r} has no sequence; remove the header, or check that "
            "the file is whole"
        )
    return record
