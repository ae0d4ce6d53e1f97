"""Which format a file is in, by its ending and its first bytes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rarewood.errors import RarewoodError
from rarewood.tables.formats.arff import ArffSource
from rarewood.tables.formats.arff_header import Declarations, mulan_file
from rarewood.tables.formats.delimited import DelimitedSource
from rarewood.tables.formats.descriptor import Descriptor
from rarewood.tables.formats.libsvm import open_libsvm
from rarewood.tables.formats.reading import Source
from rarewood.tables.formats.textfile import TextFile
from rarewood.tables.options import ReadOptions
from rarewood.tables.schema import Schema

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_START = rb"(?:\xef\xbb\xbf)?"
_ARFF = re.compile(_START + rb"(?:\s++|%[^\n]*+)*+@+(?:relation|attribute)\b", re.I)
_LIBSVM = re.compile(
    _START + rb"(?:\s++|#[^\n]*+|[-+.,0-9]++(?=[ \t\r]*\n))*+"
    rb"(?:[^\s:;]++[ \t]++)?(?:qid:\S++[ \t]++)?[0-9]++:[-+.0-9a-zA-Z]++"
    rb"[ \t\r]*+(?:[0-9]++:|[#\n]|\Z)"
)
_REFUSED = (
    (rb"\xff\xfe|\xfe\xff", "is UTF-16 text; save it as UTF-8 (in Excel, 'CSV UTF-8')"),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd", "is compressed; end its name with .gz or .zst"),
    (rb"PK\x03\x04", "is a zip archive; unpack it, or end its name with .xlsx if it is a workbook"),
    (rb"(?s).{0,4096}?\x00", "is not text, Parquet or a workbook; save the table as CSV"),
    (_START + rb"\s*>[^\n]*\n[A-Za-z*-]+\s", "holds FASTA sequences, not a table"),
    (_START + rb'\s*\[?\s*\{\s*"', "holds JSON; save the table as CSV or Parquet"),
    (_START + rb"\s*<[?!a-z]\w{2}", "holds XML or a web page, not a table"),
)


@dataclass(frozen=True)
class _Companion:
    """What `ReadOptions.header` turned out to be."""

    descriptor: Descriptor | None = None
    declared: Declarations | None = None
    label_file: Path | None = None


def open_sources(paths: Sequence[str], options: ReadOptions, schema: Schema | None) -> list[Source]:
    companion = _companion(options.header)
    opened: list[Any] = []
    for path in paths:
        opened.append(_open(path, options, companion, opened[0] if opened else None))
    # libsvm files only learn their columns from each other.
    libsvm = [file for file in opened if isinstance(file, TextFile)]
    sources = iter(open_libsvm(libsvm, schema) if libsvm else ())
    return [next(sources) if isinstance(file, TextFile) else file for file in opened]


def _open(path: str, options: ReadOptions, companion: _Companion, first: Any) -> Any:
    suffix = Path(path).suffix.lower()
    if suffix in _WORKBOOKS:
        from rarewood.tables.formats.spreadsheet import SheetSource

        return SheetSource(path, options)
    file, start = _text_file(path)
    if suffix in (".parquet", ".pq") or (start.startswith(b"PAR1\x15") and file.divisible):
        from rarewood.tables.formats.parquet import ParquetSource

        return ParquetSource(path)
    for pattern, problem in _REFUSED:
        if re.match(pattern, start):
            raise RarewoodError(f"{path} {problem}")
    if _ARFF.match(start) or ".arff" in Path(path.lower()).suffixes[-2:]:
        return ArffSource(file, Declarations.read(file), companion.label_file or mulan_file(path))
    if companion.declared is not None:
        return ArffSource(file, companion.declared, None)
    if _LIBSVM.match(start):
        return file
    if type(first) is DelimitedSource:
        return first.shard(file)
    return DelimitedSource(file, options.has_header, companion.descriptor)


def _text_file(path: str) -> tuple[TextFile, bytes]:
    """The file and its first bytes. Excel for the Mac still ends lines with a carriage return."""
    start = TextFile(path).peek(1 << 16)
    if b"\r" in start[:-1] and b"\n" not in start:
        return TextFile(path, newline=b"\r"), start.replace(b"\r", b"\n")
    return TextFile(path), start


def _companion(header: str | os.PathLike[str] | None) -> _Companion:
    if header is None:
        return _Companion()
    text = os.fspath(header)
    if descriptor := Descriptor.parse(text):
        return _Companion(descriptor)
    if not Path(text).is_file():
        raise RarewoodError(
            f"the header {text!r} is neither a file nor a descriptor like 'I 9 N L'"
        )
    file, start = _text_file(text)
    if _ARFF.match(start):
        return _Companion(declared=Declarations.read(file))
    if b"<labels" in start:
        return _Companion(label_file=Path(text))
    if descriptor := Descriptor.parse(start.decode("utf-8-sig", "replace")):
        return _Companion(descriptor)
    raise RarewoodError(
        f"{text} is not a KEEL header, a Mulan label file or a descriptor in text; for Mahout's "
        "binary .info file, give the descriptor that made it, such as '10 N L'"
    )
