"""FASTA files, with their labels in any of the usual places, as `Items`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.bio.sequences.fasta import Record, by_id, read_fasta, split_source
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.labels import (
    Header,
    class_of_file,
    file_labels,
    split_header,
)
from rarewood.bio.sequences.letters import Sequences, alphabet_of
from rarewood.bio.sequences.listing import Listing, coded_labels
from rarewood.bio.sequences.options import SequenceOptions
from rarewood.bio.sequences.pssm import find_profiles, spellings
from rarewood.errors import RarewoodError
from rarewood.tables.files import find_files
from rarewood.tables.header import some
from rarewood.tables.options import ReadOptions
from rarewood.tables.schema import Schema
from rarewood.tables.vectors import coded_groups

_HOW_TO_LABEL = (
    "give one FASTA file for each class, headers such as '>name|1' (--labels headers takes any "
    "last field), or a table of identifiers and labels (--labels FILE)"
)


def read_items(
    sources: Sequence[Any],
    options: SequenceOptions,
    columns: ReadOptions,
    labelled: bool | None,
    schema: Schema | None = None,
) -> Items:
    """Read FASTA files and whatever labels or pairs them.

    Labels are required if `labelled`, read where there are any if it is None, and else left
    alone. `columns` applies to a table of labels or pairs. `schema` is a fitted model's.
    """
    given: dict[str, str | None] = {}
    for label, pattern in map(split_source, sources):
        for path in find_files(pattern):
            if given.setdefault(path, label) != label:
                raise RarewoodError(f"{path} is given twice, as different classes; name it once")
    records = [record for path in given for record in read_fasta(path)]
    headers = [split_header(record, options.labels == "headers") for record in records]
    labels_elsewhere = labelled is False or len(given) > 1 or options.labels or options.pairs
    if options.labels != "headers" and _only_names(records, headers, bool(labels_elsewhere)):
        headers = [Header(record.id) for record in records]
    files = _Files(given, records, headers).part(options.part)
    items = files.items(options.alphabet)
    if options.pairs is not None:
        items = _with_pairs(items, files.index(), options.pairs, columns, labelled, schema)
    elif labelled is not False and options.labels not in (None, "headers", "files"):
        items = _with_table(items, files.index(), options.labels, columns, labelled, schema)
    elif labelled is not False and (columns.label, columns.group, columns.weight) != (None,) * 3:
        raise RarewoodError("FASTA has no columns; name their table with --labels FILE or --pairs")
    elif labelled is not False:
        classes = None if schema is None else schema.classes[0]
        items = files.labelled(items, options.labels, labelled, classes)
    if schema is not None and items.targets:
        if len(items.targets) != len(schema.targets):
            raise RarewoodError(f"the model needs the labels {some(schema.targets)}; use --labels")
        items = replace(items, target_names=schema.targets)
    if options.pssm is not None:
        items = replace(items, profiles=find_profiles(options.pssm, items.names.tolist()))
    return items


def _only_names(records: list[Record], headers: list[Header], labels_elsewhere: bool) -> bool:
    """Whether what looks like labels is part of the names.

    So it is if most headers lack it, or if it is all that tells gene|1 from gene|2 in a file.
    """
    if 2 * sum(header.label is not None for header in headers) < len(headers):
        return True
    names = {(record.path, header.id) for record, header in zip(records, headers, strict=True)}
    ilearn = any(header.part for header in headers)
    return labels_elsewhere and not ilearn and len(names) < len(records)


@dataclass(frozen=True)
class _Files:
    given: dict[str, str | None]  # each path, with the label that the user gave it
    records: list[Record]
    headers: list[Header]
    notes: tuple[str, ...] = ()

    def items(self, alphabet: str) -> Items:
        """Every sequence as a row without a label."""
        texts, notes = {}, list(self.notes)
        for path, own in groupby(zip(self.records, self.headers, strict=True), lambda r: r[0].path):
            named = [(record._replace(id=header.id), header.part) for record, header in own]
            texts[path] = [record.letters for record, _ in named]
            try:
                by_id(record for record, _ in named)
            except RarewoodError as repeat:
                # iLearn's own sets repeat names. Each header holds its label, so none is at stake.
                if not all(part for _, part in named):
                    raise
                notes.append(f"{str(repeat).partition(';')[0]}. Both sequences are kept.")
        alphabet = alphabet_of(texts, alphabet)
        sequences = Sequences.of([record.letters for record in self.records], alphabet)
        names = np.array([header.id for header in self.headers], object)
        rows = np.arange(len(names))[:, None]
        notes = [*sequences.notes(names), *notes]
        return Items(sequences, names, rows, files=tuple(self.given), notes=tuple(notes))

    def index(self) -> dict[str, int]:
        """The position of each sequence, under every name by which a table may refer to it."""
        pairs = zip(self.records, self.headers, strict=True)
        names = list(by_id(record._replace(id=header.id) for record, header in pairs))
        claims: dict[str, set[int]] = {}
        for k, (name, record) in enumerate(zip(names, self.records, strict=True)):
            for alias in (*spellings(name)[2:], record.id, record.header):
                claims.setdefault(alias, set()).add(k)
        aliases = {alias: min(owners) for alias, owners in claims.items() if len(owners) == 1}
        exact = {name: k for k, name in enumerate(names)}
        return exact | aliases | exact

    def labelled(
        self, items: Items, where: Any, required: bool | None, classes: Sequence[Any] | None
    ) -> Items:
        in_headers = {header.label for header in self.headers} - {None}
        paths = list(self.given)
        if where is None and any(self.given.values()):
            where = "files"
        elif where is None and len(in_headers) > (len(paths) > 1):
            where = "headers"
        elif where is None and (len(paths) > 1 or (required and classes)):
            where = "files"
        if where == "headers":
            for record, header in zip(self.records, self.headers, strict=True):
                if header.label is None:
                    raise RarewoodError(
                        f"{record.place}: the header {record.header[:60]!r} has no label; "
                        "write each as '>name|label'"
                    )
            labels = [header.label or "" for header in self.headers]
            note = "The labels are those in the headers."
        elif where == "files":
            named = dict(zip(paths, file_labels(paths), strict=True))
            for path, label in named.items():
                named[path] = self.given[path] or (
                    label if classes is None else class_of_file(label, classes, path)
                )
            labels = [named[record.path] for record in self.records]
            listed = ", ".join(f"{Path(path).name} is {named[path]!r}" for path in paths[:8])
            note = f"Each file is one class: {listed}{', ...' * (len(paths) > 8)}."
        elif required:
            raise RarewoodError(f"{paths[0]} has no labels; {_HOW_TO_LABEL}")
        else:
            return items
        return replace(items, targets=(coded_labels(labels),), target_names=("class",)).noting(note)

    def part(self, wanted: str | None) -> "_Files":
        """Keep to iLearn's `training` or `testing` sequences, where there are both."""
        parts = {header.part for header in self.headers}
        if wanted in (None, "all") or not parts >= {"training", "testing"}:
            return self
        kept = [k for k, header in enumerate(self.headers) if header.part in (wanted, None)]
        note = (
            f"Left out {len(self.headers) - len(kept):,} sequences that are not marked {wanted}; "
            "--part all keeps them."
        )
        records, headers = [self.records[k] for k in kept], [self.headers[k] for k in kept]
        return _Files(self.given, records, headers, (note,))


def _with_pairs(
    items: Items, index: dict[str, int], path: Any, columns: ReadOptions, labelled: bool | None,
    schema: Schema | None,
) -> Items:  # fmt: skip
    listing = Listing.read(path, index, 2, columns)
    columns = _for_model(columns, listing, schema, labelled)
    members = np.array([[index.get(name, -1) for name in listing.columns[j]] for j in listing.keys])
    for row, side in np.argwhere(members.T < 0)[:1].tolist():
        raise RarewoodError(
            f"{listing.place(row)}: {listing.columns[listing.keys[side]][row]!r} is not in "
            f"{some(items.files)}; add its sequence, or remove the pair"
        )
    items = replace(items, members=members.T, files=(*items.files, str(Path(path).absolute())))
    if labelled and not listing.label_columns(columns):
        raise RarewoodError(
            f"{path} has no labels; add a third column, with 1 for pairs that interact and 0 for "
            "pairs that do not"
        )
    if labelled is not False:
        items = _with_columns(items, listing, columns, np.arange(len(items)))
    header = f", below the header {some(listing.names)}" if listing.named else ""
    return items.take(np.arange(len(items))).noting(f"Read {len(items):,} pairs{header}.")


def _with_table(
    items: Items, index: dict[str, int], path: Any, columns: ReadOptions, labelled: bool | None,
    schema: Schema | None,
) -> Items:  # fmt: skip
    listing = Listing.read(path, index, 1, columns)
    columns = _for_model(columns, listing, schema, labelled)
    names = listing.columns[listing.keys[0]]
    row_of = np.full(len(items), -1)
    strangers = []
    for row, name in enumerate(names):
        if name not in index:
            strangers.append(row)
        elif row_of[index[name]] >= 0:
            raise RarewoodError(
                f"{listing.place(row)}: the identifier {name!r} is repeated (first at line "
                f"{listing.lines[row_of[index[name]]]}); give each sequence one row"
            )
        else:
            row_of[index[name]] = row
    unlisted = items.names[row_of < 0].tolist()
    # Either file may cover more than the other. If both do, a name is probably misspelt.
    if strangers and unlisted:
        raise RarewoodError(
            f"{listing.place(strangers[0])}: {names[strangers[0]]!r} is not in the FASTA file, and "
            f"the table has no row for {some(unlisted, 3)}; make the identifiers agree"
        )
    if strangers:
        items = items.noting(f"{len(strangers):,} rows of {Path(path).name} name no sequence.")
    if unlisted:
        items = items.noting(f"Left out, having no row in {Path(path).name}: {some(unlisted, 3)}.")
    items = replace(items, files=(*items.files, str(Path(path).absolute())))
    if not listing.label_columns(columns):
        raise RarewoodError(f"{path} has no column of labels beside the identifiers")
    return _with_columns(
        items.take(np.flatnonzero(row_of >= 0)), listing, columns, row_of[row_of >= 0]
    )


def _for_model(
    columns: ReadOptions, listing: Listing, schema: Schema | None, labelled: bool | None
) -> ReadOptions:
    """Unless the user names others, take the model's label columns, and where labels are
    required, its group and weight columns too."""
    if schema is None:
        return columns
    if columns.label is None and set(schema.targets) <= set(listing.names):
        columns = replace(columns, label=schema.targets)
    if not (labelled and listing.named):
        return columns
    # Identity clusters go by the name "cluster", and so may a column of labels.
    taken = (*listing.find(columns.label), *listing.find(columns.ignore))
    spare = {name for j, name in enumerate(listing.names) if j not in taken}
    if columns.group is None and schema.group in spare:
        columns = replace(columns, group=schema.group)
    if columns.weight is None and schema.weight in spare:
        columns = replace(columns, weight=schema.weight)
    return columns


def _with_columns(items: Items, listing: Listing, columns: ReadOptions, rows: np.ndarray) -> Items:
    """Take labels, groups and weights from these rows of the listing."""

    def cells(j: int) -> list[str]:
        return [listing.columns[j][row] for row in rows.tolist()]

    chosen = listing.label_columns(columns)
    names = tuple(listing.names[j] if listing.named or len(chosen) > 1 else "class" for j in chosen)
    items = replace(
        items, targets=tuple(coded_labels(cells(j)) for j in chosen), target_names=names
    )
    for j in listing.find(columns.group)[:1]:
        items = replace(
            items, groups=coded_groups(cells(j), len(rows)), group_name=listing.names[j]
        )
    for j in listing.find(columns.weight)[:1]:
        items = replace(items, weights=listing.weights(j, rows), weight_name=listing.names[j])
    return items
