"""Text files as chunks of whole records, and as spans that can be read independently."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from rarewood.errors import RarewoodError
from rarewood.tables.limits import MAX_LINE_BYTES, MAX_QUOTED_BYTES

COMPRESSION = {".gz": "gzip", ".bgz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}

_ODD_QUOTES = re.compile(rb'"(?<!"")(?:"")*+(?!")')


class BadLine(Exception):
    """A line of a chunk that cannot be read, counted from 0. The reader adds where the chunk is."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem


def decoded(data: bytes, first_line: int = 0) -> str:
    """The text, less any byte-order mark at its start."""
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise BadLine(line, "the text is not UTF-8; save the file as UTF-8") from None


@dataclass(frozen=True)
class TextFile:
    """A plain or compressed file, or text made from one (`content`). Offsets count plain bytes."""

    path: str
    content: bytes | None = field(default=None, repr=False)
    newline: bytes = b"\n"
    # Set where double quotes may hold line breaks: the character that separates fields.
    delimiter: bytes = b""

    @property
    def compression(self) -> str | None:
        return COMPRESSION.get(Path(self.path).suffix.lower())

    @property
    def divisible(self) -> bool:
        return self.content is None and self.compression is None

    def size(self) -> int:
        """Plain bytes; a guess for a compressed file."""
        if self.content is not None:
            return len(self.content)
        return Path(self.path).stat().st_size * (4 if self.compression else 1)

    @contextmanager
    def _open(self, start: int) -> Iterator[Any]:
        if self.content is not None:
            yield io.BytesIO(self.content[start:])
            return
        with Path(self.path).open("rb") as raw:
            if not self.compression:
                raw.seek(start)
                yield raw
                return
            with pa.CompressedInputStream(raw, self.compression) as stream:
                while start > 0 and (skipped := len(self._read(stream, min(start, 1 << 20)))):
                    start -= skipped
                yield stream

    def _read(self, stream: Any, size: int) -> bytes:
        try:
            data: bytes = stream.read(size)
        except OSError as error:
            if not self.compression:
                raise
            raise RarewoodError(
                f"{self.path}, after line {self._readable_lines():,}: the {self.compression} data "
                f"is cut short or damaged ({error}); copy or download the file again"
            ) from None
        return data if self.newline == b"\n" else data.replace(self.newline, b"\n")

    def _readable_lines(self) -> int:
        count = 0
        with self._open(0) as stream:
            try:
                while data := stream.read(1 << 12):
                    count += data.count(self.newline)
            except OSError:
                pass
        return count

    def peek(self, size: int, start: int = 0) -> bytes:
        with self._open(start) as stream:
            return self._read(stream, size)

    def error(self, offset: int, line: int, problem: str) -> RarewoodError:
        """An error at `line` (from 0) of the chunk at `offset`. Lines are only counted for this."""
        with self._open(0) as stream:
            while offset > 0 and (data := self._read(stream, min(offset, 1 << 22))):
                line += data.count(b"\n")
                offset -= len(data)
        return RarewoodError(f"{self.path}, line {line + 1:,}: {problem}")

    @contextmanager
    def locating(self, offset: int) -> Iterator[None]:
        """Turn a `BadLine` of the chunk at `offset` into an error with the file and line."""
        try:
            yield
        except BadLine as bad:
            raise self.error(offset, bad.line, bad.problem) from None

    def chunks(self, start: int, end: int | None, size: int) -> Iterator[tuple[int, bytes]]:
        """Whole records, about `size` bytes at a time, each chunk with its offset."""
        pending = b""
        with self._open(start) as stream:
            while True:
                wanted = max(size, len(pending))  # doubling, so that a long line costs no more
                wanted = min(wanted, MAX_LINE_BYTES + 1 - len(pending))
                if end is not None:
                    wanted = min(wanted, end - start - len(pending))
                more = self._read(stream, wanted) if wanted > 0 else b""
                if not more:
                    break
                pending += more
                if cut := self._last_record_end(pending):
                    yield start, pending[:cut]
                    start, pending = start + cut, pending[cut:]
                    if self.divisible:  # reading a line again is cheaper than joining a chunk to it
                        stream.seek(start)
                        pending = b""
        if self._open_quote(pending, len(pending)) is not None:
            raise self.error(start, 0, "a quote is never closed; the file is cut or damaged")
        if len(pending) > MAX_LINE_BYTES:
            raise self.error(start, 0, f"the line is over {MAX_LINE_BYTES >> 20} MB, the limit")
        if pending:
            yield start, pending

    def record_start(self, offset: int, first: int) -> int:
        """The first start of a record at or after `offset`, given that one starts at `first`."""
        if offset <= first:
            return first
        base = max(first, offset - MAX_QUOTED_BYTES) if self.delimiter else offset - 1
        ahead = 1 << 16
        while ahead <= 2 * MAX_LINE_BYTES:
            data = self.peek(offset - base + ahead, base)
            at = data.find(b"\n", offset - base - 1)
            while at >= 0 and self._open_quote(data, at) is not None:
                closing = _ODD_QUOTES.search(data, at)
                at = data.find(b"\n", closing.end()) if closing else -1
            if at >= 0 or len(data) < offset - base + ahead:
                return base + (at + 1 if at >= 0 else len(data))
            ahead *= 4
        return offset  # inside a line past the limit, which the span before this one refuses

    def _last_record_end(self, data: bytes) -> int:
        at = data.rfind(b"\n")
        while at >= 0 and (opening := self._open_quote(data, at)) is not None:
            at = data.rfind(b"\n", 0, opening)
        return at + 1

    def _open_quote(self, data: bytes, end: int) -> int | None:
        """The position of the quote that is open at `end`, if any, found by looking back.

        An even run of quotes changes nothing. An odd run after ordinary text closes a field or
        is literal (5" disk); one that starts a field and is followed by text opens it. Either
        settles the matter. Any other odd run flips the state.
        """
        if not self.delimiter:
            return None
        edges = self.delimiter + b"\r\n"
        latest, inside = None, False
        stop, size = data.rfind(b'"', 0, end) + 1, 256
        while stop > 0:
            start = max(0, stop - size)
            while start and data[start - 1] == ord('"'):
                start -= 1
            for run in reversed(list(_ODD_QUOTES.finditer(data, start, stop))):
                latest = run.start() if latest is None else latest
                before = data[max(0, run.start() - 64) : run.start()]
                if before.rstrip(b"" if self.delimiter == b" " else b" ")[-1:] not in edges:
                    return latest if inside else None
                inside = not inside
                if data[run.end() : run.end() + 1] not in edges + b" ":
                    return latest if inside else None
            stop, size = start, 8 * size
        return latest if inside else None
