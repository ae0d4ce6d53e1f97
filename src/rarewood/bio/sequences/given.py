"""Sequences as Python code gives them: strings, pairs of strings, a dict, or FASTA paths."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.bio.profiles import AnyPath
from rarewood.bio.sequences.fasta import FASTA_ENDING, NOT_A_LETTER, names_fasta
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.letters import Sequences, alphabet_of
from rarewood.bio.sequences.options import SequenceOptions
from rarewood.bio.sequences.reading import read_items
from rarewood.errors import RarewoodError
from rarewood.tables.options import ReadOptions
from rarewood.tables.vectors import checked_weights, coded_groups, coded_targets


def read_sequences(
    source: Any,
    *,
    labels: AnyPath | None = None,
    pairs: AnyPath | None = None,
    pssm: AnyPath | None = None,
    alphabet: str = "auto",
    part: str = "all",
) -> Items:
    """Read FASTA files for `fit`, `predict` or `SequenceEncoder`, with any labels they have.

    The arguments are the command line's options of the same names. The result has `ids()`,
    `labels()`, and `families(identity)` for use as groups.
    """
    options = SequenceOptions(labels, pairs, pssm, part, alphabet)
    sources = source if isinstance(source, list | tuple) else [source]
    return read_items(sources, options, ReadOptions(), labelled=None)


def holds_sequences(X: Any, pairs: bool = False) -> bool:
    """Whether `X` is sequences or names FASTA files, as opposed to a table."""
    if isinstance(X, Items):
        return True
    if paths := _paths(X):
        return names_fasta(paths)
    if hasattr(X, "toarray"):
        return False  # a sparse matrix, one kind of which is also a dict
    if isinstance(X, Mapping):
        X = list(X.values())
    if isinstance(X, str):
        return True
    shape = getattr(X, "shape", None)
    if shape is None:
        first = X[0] if isinstance(X, list | tuple) and X else None
        first = first[0] if pairs and isinstance(first, list | tuple) and len(first) == 2 else first
    elif shape[1:] in ([(), (1,), (2,)] if pairs else [()]) and shape[:1] > (0,):
        first = np.asarray(X).flat[0]
    else:
        return False
    return isinstance(first, str)


def as_items(X: Any, alphabet: str = "auto", labelled: bool = False) -> Items:
    """`X` in any of its forms. If `labelled`, FASTA files must carry labels."""
    if isinstance(X, Items):
        if alphabet != "auto" and Sequences.of([], alphabet).is_protein != X.sequences.is_protein:
            raise RarewoodError(f"expected {alphabet} sequences, not {X.sequences.alphabet}")
        chosen = X.sequences.alphabet if alphabet == "auto" else alphabet
        return replace(X, sequences=replace(X.sequences, alphabet=chosen))
    if paths := _paths(X):
        options = SequenceOptions(alphabet=alphabet, part="training" if labelled else "all")
        return read_items(paths, options, ReadOptions(), labelled)
    names = list(map(str, X)) if isinstance(X, Mapping) else None
    cells = np.array(list(X.values()) if isinstance(X, Mapping) else X, object, ndmin=1)
    if not cells.size or cells.shape[1:] not in ((), (1,), (2,)):
        raise RarewoodError(
            f"expected sequences, pairs of sequences or FASTA paths, not the shape {cells.shape}"
        )
    width = cells.size // len(cells)
    texts = [_letters(text, k // width) for k, text in enumerate(cells.flat)]
    members = np.arange(len(texts))
    if width == 2:  # each distinct sequence is encoded once
        position: dict[str, int] = {}
        members = np.array([position.setdefault(text, len(position)) for text in texts])
        texts, names = list(position), None
    sequences = Sequences.of(texts, alphabet_of({"X": texts}, alphabet))
    names = names or [str(k + 1) for k in range(len(texts))]
    return Items(sequences, np.array(names, object), members.reshape(-1, width))


def with_labels(items: Items, y: Any, groups: Any = None, weights: Any = None) -> Items:
    """The items with whichever of these are given, each a value for every row."""
    if y is not None:
        targets = coded_targets(y, len(items))
        names = ("class",) if len(targets) == 1 else (f"label_{k}" for k in range(len(targets)))
        items = replace(items, targets=targets, target_names=tuple(names))
    if groups is not None:
        items = replace(items, groups=coded_groups(groups, len(items)), group_name="group")
    if weights is not None:
        items = replace(items, weights=checked_weights(weights, len(items)))
    return items


def training_items(X: Any, y: Any, groups: Any, weights: Any) -> Items:
    """The labelled items that a classifier's `fit` was given."""
    if isinstance(y, str):
        raise RarewoodError(f"sequences have no column {y!r}; give a label for each, or none")
    items = with_labels(as_items(X, labelled=y is None), y, groups, weights)
    if not items.targets:
        raise RarewoodError("fit requires y to be passed, but the target y is None")
    return items


def _paths(X: Any) -> list[Any]:
    """`X` as a list of paths, or an empty one if its first entry reads as a sequence."""
    listed = list(X) if isinstance(X, list | tuple) else [X]
    first = listed[0] if listed else None
    if isinstance(first, os.PathLike):
        return listed
    if not isinstance(first, str) or not first:
        return []
    # No word of letters alone is a file unless it exists; "." may be a gap, but not in ".csv".
    named = "/" in first or FASTA_ENDING.search(first) or Path(first).suffix[1:].islower()
    return listed if named or (len(first) < 256 and os.path.exists(first)) else []  # noqa: PTH110


def _letters(text: Any, row: int) -> str:
    if not isinstance(text, str):
        raise RarewoodError(f"row {row} of X holds {text!r:.40}, not a sequence; give strings")
    letters = "".join(text.split())
    if not letters:
        raise RarewoodError(f"row {row} of X holds an empty sequence; remove it")
    if stray := NOT_A_LETTER.search(letters):
        raise RarewoodError(
            f"row {row} of X holds {stray[0]!r}, which cannot be part of a sequence; "
            f"{text[:40]!r} is not the name of a file either"
        )
    return letters
