"""The columns and classes that a model was trained on, and the mapping of batches onto them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.plain import Plain, require
from rarewood.tables.batch import Batch, Layout, Matrix
from rarewood.tables.limits import MAX_CLASSES, MAX_DISTINCT_LEVELS
from rarewood.tables.spelling import MISSING_NUMBER, Spelt, classes_of, folded, label_key

# One byte a cell leaves room for this many levels and for "missing", which rarer levels join.
MAX_LEVELS = 254
_UNKNOWN = -2


@dataclass(frozen=True)
class Schema(Plain, kind="schema"):
    """Feature names, the levels of the nominal ones, and each target's sorted classes."""

    names: tuple[str, ...]
    nominal: tuple[int, ...]
    levels: tuple[tuple[str, ...], ...]  # one entry for each of `nominal`
    targets: tuple[str, ...]
    classes: tuple[tuple[Any, ...], ...]  # one entry for each of `targets`
    group: str | None = None
    id: str | None = None
    named: bool = True
    weight: str | None = None

    @property
    def n_levels(self) -> np.ndarray:
        """Each feature's number of levels; 0 for numeric features."""
        counts = np.zeros(len(self.names), np.int64)
        counts[list(self.nominal)] = [max(1, len(levels)) for levels in self.levels]
        return counts

    @property
    def unused(self) -> list[int]:
        """The features that only keep a place: identifiers and dates in a data frame."""
        return [j for j, levels in zip(self.nominal, self.levels, strict=True) if not levels]

    def values(self, batch: Batch) -> Matrix:
        """The batch's features with this schema's level codes; an unknown level is missing."""
        X = batch.X
        for column, levels in zip(self.nominal, self.levels, strict=True):
            if tuple(batch.levels[column]) == levels:
                continue
            if X is batch.X:
                X = X.copy(order="K")
            lookup = _level_positions(batch.levels[column], levels).astype(np.float32)
            lookup[lookup < 0] = np.nan
            X[:, column] = lookup[np.nan_to_num(X[:, column], nan=-1).astype(np.intp)]
        return X

    def n_unknown(self, batch: Batch, values: Matrix) -> dict[str, int]:
        """For each feature that has any, the cells that became missing in the batch's `values`."""
        lost = {
            self.names[j]: int(np.isnan(values[:, j]).sum() - np.isnan(batch.X[:, j]).sum())
            for j, levels in zip(self.nominal, self.levels, strict=True)
            if levels and values is not batch.X
        }
        return {name: n for name, n in lost.items() if n}

    def labels(self, batch: Batch) -> np.ndarray:
        """Class codes, int32 (n_rows, n_targets); -1 where the label is missing."""
        y = np.empty((len(batch), len(self.targets)), np.int32)
        for k, (target, classes) in enumerate(zip(batch.targets, self.classes, strict=True)):
            y[:, k] = _class_positions(target.levels, classes)[target.codes]
            for code in target.codes[y[:, k] == _UNKNOWN][:1]:
                raise RarewoodError(
                    f"label {target.levels[code]!r} in column {self.targets[k]!r} is not one of "
                    f"the model's classes: {', '.join(map(str, classes[:20]))}"
                )
        return y

    def check(self) -> None:
        require(len(self.nominal) == len(self.levels), "nominal columns and levels disagree")
        require(all(0 <= j < len(self.names) for j in self.nominal), "bad nominal column")
        require(all(len(levels) <= MAX_LEVELS for levels in self.levels), "too many levels")
        require(len(self.targets) == len(self.classes), "targets and classes disagree")


@dataclass
class Tally:
    """How often each nominal level and each label occurs. Tallies of parts add up."""

    levels: dict[int, Counter[str]] = field(default_factory=dict)
    labels: dict[int, Counter[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: Batch) -> "Tally":
        return cls(
            {j: _count(batch.X[:, j], levels) for j, levels in batch.levels.items()},
            {k: _count(target.codes, target.levels) for k, target in enumerate(batch.targets)},
        )

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            for mine, theirs in ((total.levels, tally.levels), (total.labels, tally.labels)):
                for key, counts in theirs.items():
                    mine.setdefault(key, Counter()).update(counts)
                    if len(mine[key]) > MAX_DISTINCT_LEVELS:
                        column = "the label" if mine is total.labels else f"feature {key + 1}"
                        raise RarewoodError(
                            f"{column} has over {MAX_DISTINCT_LEVELS:,} different values, the "
                            "limit for categories; leave the column out with --ignore"
                        )
        return total

    def class_counts(self, schema: Schema, target: int = 0) -> np.ndarray:
        """The number of rows of each of the schema's classes."""
        found, classes = self.labels.get(target, Counter()), schema.classes[target]
        codes = _class_positions(list(found), classes)[:-1]
        counts = np.array(list(found.values()))
        return np.bincount(codes[codes >= 0], counts[codes >= 0], len(classes)).astype(np.int64)

    def schema(self, layout: Layout) -> Schema:
        """The schema of the whole table; it does not depend on how the table was cut."""
        levels = tuple(_most_frequent(self.levels.get(j, Counter())) for j in layout.nominal)
        classes = tuple(
            classes_of(self.labels.get(k, Counter())) for k in range(len(layout.targets))
        )
        for name, found in zip(layout.targets, classes, strict=True):
            check_classes(name, found)
        if len(classes) > 1:
            pairs = [found for found in classes if len(found) == 2]
            classes = tuple(
                _two_classes(name, found, pairs) if found else found
                for name, found in zip(layout.targets, classes, strict=True)
            )
        return Schema(
            layout.features, layout.nominal, levels, layout.targets, classes,
            layout.group, layout.id, layout.named, layout.weight,
        )  # fmt: skip

    def notes(self, schema: Schema) -> tuple[str, ...]:
        """For the user: spellings that became one class, and a class that may mean "missing"."""
        notes = []
        for k, classes in enumerate(schema.classes):
            spelt = sorted(label for label in self.labels.get(k, ()) if isinstance(label, Spelt))
            codes = _class_positions(spelt, classes)[:-1].tolist()
            sizes = Counter(codes)
            if merged := [s for s, c in zip(spelt, codes, strict=True) if c >= 0 and sizes[c] > 1]:
                notes.append(
                    f"Labels that differ only in spelling count as one ({', '.join(merged[:8])}); "
                    "rename them if they are not."
                )
            notes += [
                f"The label {label!r} is a class; if it means 'unknown', leave those cells empty."
                for label in spelt
                if label in classes and label in MISSING_NUMBER and label not in ("-", "None")
            ]
        return tuple(notes[:5])


def _two_classes(name: str, found: tuple[Any, ...], pairs: list[Any]) -> tuple[Any, ...]:
    """One label of several is yes or no, even if every row has the same answer."""
    if len(found) == 2:
        return found
    keys = set(map(label_key, found))
    for pair in (*pairs, (0, 1), ("no", "yes")):
        if keys <= set(map(label_key, pair)):
            return tuple(pair)
    raise RarewoodError(
        f"each of several labels needs two values, such as 0 and 1, and {name!r} has "
        f"{', '.join(map(repr, found[:5]))}"
    )


def check_classes(name: str, classes: Sequence[Any]) -> None:
    """Refuse a label column that holds measurements, or more classes than any task has."""
    advice = "if it is not the label, name the right column with --label"
    if len(classes) > 10 and sum(label_key(label)[1] % 1 > 0 for label in classes[:100]) > 5:
        raise RarewoodError(
            f"column {name!r} holds continuous values, such as {classes[1]}, not classes; {advice}"
        )
    if len(classes) > MAX_CLASSES:
        raise RarewoodError(
            f"column {name!r} has over {MAX_CLASSES:,} different labels, the limit; {advice}"
        )


def _count(codes: np.ndarray, levels: Sequence[Any]) -> Counter[Any]:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(levels))
    return Counter({level: int(n) for level, n in zip(levels, counts, strict=True) if n})


def _most_frequent(counts: Counter[str]) -> tuple[str, ...]:
    return tuple(sorted(sorted(counts, key=lambda level: (-counts[level], level))[:MAX_LEVELS]))


def _positions(found: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Where each found level stands among the known ones, or -1; then -1 for "missing"."""
    position = {level: k for k, level in enumerate(known)}
    return np.array([position.get(level, -1) for level in found] + [-1], np.int32)


def _level_positions(found: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """As `_positions`, but in any letter case, unless case tells some of the levels apart."""
    positions = _positions(found, levels)
    if (positions[:-1] < 0).any() and len(set(known := list(map(folded, levels)))) == len(levels):
        return _positions(list(map(folded, found)), known)
    return positions


def _class_positions(found: Sequence[Any], classes: Sequence[Any]) -> np.ndarray:
    """As `_positions`, but in any spelling, and with `_UNKNOWN` for a label that is no class."""
    positions = _positions(found, classes)
    if (positions[:-1] < 0).any():
        by_key = {label_key(name): k for k, name in enumerate(classes)}
        for at in np.flatnonzero(positions[:-1] < 0).tolist():
            missing = isinstance(found[at], Spelt) and found[at] in MISSING_NUMBER
            positions[at] = by_key.get(label_key(found[at]), -1 if missing else _UNKNOWN)
    return positions
