"""The format of libsvm and SVMlight: `label [qid:group] index:value ...`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.tables.batch import Batch
from rarewood.tables.columns import arrow_text
from rarewood.tables.formats.reading import Reading
from rarewood.tables.formats.spans import SPARSE_CHUNK_BYTES, TextSource
from rarewood.tables.formats.sparse import Entries, SparseMaker
from rarewood.tables.formats.textfile import BadLine, TextFile, decoded
from rarewood.tables.header import Header, Kind, wrong_width
from rarewood.tables.limits import MAX_CLASSES, MAX_COLUMNS
from rarewood.tables.schema import Schema

_START = re.compile(r"(?:([^\s:]+)(?:\s+|\Z))?(?:qid:(\S+)\s*)?")
_PAIR = re.compile(r"[0-9]{1,9}:[^\s:]+")


def _rows(data: bytes) -> list[tuple[int, str, str, str]]:
    """The line number, label, group and pairs of each row."""
    rows = []
    for line, text in enumerate(decoded(data).split("\n")):
        if text := text.partition("#")[0].strip():
            start = _START.match(text)
            assert start is not None
            rows.append((line, start[1] or "", start[2] or "", text[start.end() :]))
    return rows


@dataclass
class Survey:
    """What the format leaves to be found by reading every line: its width and its labels."""

    lowest: int = 1
    highest: int = 0
    grouped: bool = False
    several_labels: bool = False
    labels: frozenset[str] = frozenset()

    def add(self, file: TextFile) -> float:
        """Take in another file, and return the mean length of its rows."""
        n_rows = 0
        for offset, data in file.chunks(0, None, SPARSE_CHUNK_BYTES):
            with file.locating(offset):
                rows = _rows(data)
                for line, _, _, pairs in rows:
                    self._add_pairs(line, pairs)
            n_rows += len(rows)
            self.grouped |= any(group for _, _, group, _ in rows)
            labels = {label for _, label, _, _ in rows}
            self.several_labels |= any("," in label for label in labels)
            if len(self.labels) <= MAX_CLASSES:
                self.labels |= {piece for label in labels for piece in label.split(",") if piece}
        return file.size() / n_rows if n_rows else 0

    def _add_pairs(self, line: int, pairs: str) -> None:
        if not pairs:
            return
        ends = [pairs.split(None, 1)[0], pairs.rsplit(None, 1)[-1]]
        _check_pairs(line, ends)
        first, last = (int(pair.partition(":")[0]) for pair in ends)
        if last > MAX_COLUMNS:
            raise BadLine(line, f"index {last:,} is past the limit of {MAX_COLUMNS:,} columns")
        self.lowest, self.highest = min(self.lowest, first), max(self.highest, last)


def _check_pairs(line: int, pairs: Sequence[str]) -> None:
    for pair in pairs:
        if not _PAIR.fullmatch(pair):
            raise BadLine(line, f"{pair[:40]!r} is not index:value; the file is cut or damaged")


@dataclass(frozen=True)
class Pairs:
    """The `Syntax` of libsvm. Index `lowest` is the first of `n_features` leading columns."""

    names: tuple[str, ...]
    lowest: int
    n_features: int
    label_sets: tuple[str, ...]  # the labels of a multi-label file
    last_field = None

    def parser(self, reading: Reading) -> Callable[[bytes], Batch | None]:
        maker = SparseMaker(reading, self.names, ["0"] * len(self.names), {})

        def parse(data: bytes) -> Batch | None:
            rows = _rows(data)
            if not rows:
                return None
            lines, labels, groups, bodies = zip(*rows, strict=True)
            given = {"class": arrow_text(labels), "qid": arrow_text(groups)}
            sets = [label.split(",") for label in labels] if self.label_sets else []
            for name in self.label_sets:
                given[f"label_{name}"] = arrow_text(["01"[name in found] for found in sets])
            return maker.batch(self._entries(lines, bodies), lines, given)

        return parse

    def _entries(self, lines: Sequence[int], bodies: Sequence[str]) -> Entries:
        counts = np.array([body.count(":") for body in bodies])
        pairs = "\n".join(bodies).encode().translate(bytes.maketrans(b" \t", b"\n\n"))
        entries = Entries.parse(pairs, ":", counts) if b":\n" not in pairs else None
        if entries is None:
            for line, body in zip(lines, bodies, strict=True):
                _check_pairs(line, re.split("[ \t]+", body) if body else [])
            raise BadLine(lines[0], "the rows from here on are not index:value pairs")
        if (row := entries.first_disorder(self.lowest + self.n_features)) is not None:
            raise BadLine(lines[row], "the indices of a row must rise from left to right")
        return Entries(entries.n_rows, entries.rows, entries.columns - self.lowest, entries.values)


class LibsvmSource(TextSource):
    """One of the libsvm files of a table; they share their columns."""

    first, sparse = 0, True

    def __init__(self, file: TextFile, syntax: Pairs, row_bytes: float) -> None:
        self.file, self.row_bytes = file, row_bytes
        self.syntax: Pairs = syntax

    def header(self, following: Sequence["LibsvmSource"]) -> Header:
        names, n_features = self.names, self.syntax.n_features
        labels = tuple(j for j in range(n_features, len(names)) if names[j] != "qid")
        group = len(names) - 1 if names[-1] == "qid" else None
        kinds = (Kind.NUMBER,) * n_features + (Kind.NOMINAL,) * (len(names) - n_features)
        return Header(self.path, names, kinds, False, labels, group=group)


def open_libsvm(files: Sequence[TextFile], schema: Schema | None) -> list[LibsvmSource]:
    """Feature `f7` is index 7. Indices that a model never saw are read and left unused."""
    survey = Survey()
    row_bytes = [survey.add(file) for file in files]
    lowest, highest = survey.lowest, survey.highest
    label_sets = (
        sorted(survey.labels, key=lambda label: (len(label), label)) * survey.several_labels
    )
    if schema is not None:
        known = [int(name[1:]) for name in schema.names if re.fullmatch("f[0-9]{1,7}", name)]
        if len(known) == len(schema.names):
            lowest, highest = min(lowest, *known), max(highest, *known)
        elif highest - lowest >= len(schema.names):
            raise wrong_width(files[0].path, highest - lowest + 1, schema)
        else:
            highest = lowest + len(schema.names) - 1
        if len(schema.targets) > 1:
            label_sets = [name.removeprefix("label_") for name in schema.targets]
    features = [f"f{index}" for index in range(lowest, highest + 1)]
    labels = [f"label_{name}" for name in label_sets] or ["class"]
    names = (*features, *labels, *["qid"] * survey.grouped)
    syntax = Pairs(names, lowest, len(features), tuple(label_sets))
    return [LibsvmSource(file, syntax, size) for file, size in zip(files, row_bytes, strict=True)]
