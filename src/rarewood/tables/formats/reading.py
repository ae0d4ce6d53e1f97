"""What every file format shares: the decisions made on opening, and Arrow rows as a `Batch`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from rarewood.tables.batch import Batch, Coded, Part, Table
from rarewood.tables.columns import (
    BadValue,
    FeatureReader,
    coded,
    factorise,
    numbers,
    trimmed,
)
from rarewood.tables.header import Header
from rarewood.tables.limits import LARGEST
from rarewood.tables.planning import Plan
from rarewood.tables.schema import check_classes
from rarewood.tables.spelling import group_keys, label_key, label_text

# What Arrow's allocator and code take on a thread that has not read before.
FIRST_USE_BYTES = 16 << 20


@dataclass(frozen=True)
class Reading:
    """How to read the files of one table. Columns go by name, so shards may order them freely."""

    names: tuple[str, ...]  # the first file's columns, to which `plan` refers
    plan: Plan
    classes_known: bool = False  # from a model, which refuses any other label
    # Opens the table again with these columns as nominal, unless its first rows show that they
    # hold measurements. Absent where types are not guesses.
    reopen: Callable[[tuple[str, ...]], Table | None] | None = None

    @property
    def features(self) -> list[str]:
        return [self.names[j] for j in self.plan.features]

    @property
    def text(self) -> list[str]:
        """The columns in use whose cells are names: levels, labels, groups and identifiers."""
        plan = self.plan
        nominal = [plan.features[k] for k in plan.layout.nominal]
        return self._named(*nominal, *plan.targets, plan.group, plan.id)

    @property
    def others(self) -> list[str]:
        """The labels, group, identifier and weight."""
        plan = self.plan
        return self._named(*plan.targets, plan.group, plan.id, plan.weight)

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(self.features + self.others))

    def _named(self, *columns: int | None) -> list[str]:
        return list(dict.fromkeys(self.names[j] for j in columns if j is not None))


class Source(Protocol):
    """One file of any format, opened as far as its column names."""

    @property
    def path(self) -> str: ...

    @property
    def names(self) -> tuple[str, ...]: ...

    def header(self, following: Sequence[Any]) -> Header:
        """Its columns, judged by its first rows and, if they are few, by the next shards'."""

    def n_rows(self) -> int:
        """Its rows: an estimate for text, but 0 only if there are none."""

    def parts(self, reading: Reading) -> Sequence[Part]: ...

    def part_bytes(self, reading: Reading) -> int: ...


@dataclass
class BatchMaker:
    """Turns record batches that have the columns `Reading.used` into `Batch`es."""

    reading: Reading
    decimal: str = "."
    declared: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the allowed levels
    _schema: pa.Schema | None = None

    def batch(self, rows: pa.RecordBatch) -> Batch:
        if self._schema is None or not rows.schema.equals(self._schema):
            self._schema = rows.schema
            position = {name: j for j, name in enumerate(rows.schema.names)}
            features = [position[name] for name in self.reading.features]
            nominal = self.reading.plan.layout.nominal
            self._features = FeatureReader(rows.schema, features, nominal, self.decimal)
        X, levels = self._features.read(rows)
        return self.beside(X, levels, rows)

    def beside(self, X: Any, levels: Mapping[int, Sequence[str]], rows: pa.RecordBatch) -> Batch:
        """A batch of these features, with the labels, groups, weights and ids of `rows`."""
        plan, names = self.reading.plan, self.reading.names
        for k, found in levels.items() if self.declared else ():
            self._check_declared(plan.features[k], found, X[:, k])
        targets = tuple(self._target(j, rows.column(names[j])) for j in plan.targets)
        groups = group_names = weights = ids = None
        if plan.group is not None:
            group_names = rows.column(names[plan.group])
            found, codes = factorise(group_names)
            if pa.types.is_signed_integer(group_names.type) and not group_names.null_count:
                groups = group_keys(np.array(found[:-1], np.int64))[codes]
            else:
                groups = group_keys(["" if name is None else name for name in found])[codes]
        if plan.weight is not None:
            weights = self._weights(names[plan.weight], rows.column(names[plan.weight]))
        if plan.id is not None:
            ids = trimmed(rows.column(names[plan.id]))
        return Batch(X, levels, targets, groups, weights, ids, group_names)

    def _target(self, j: int, column: pa.Array) -> Coded:
        name = self.reading.names[j]
        levels, codes = coded(column, label_text)
        self._check_declared(j, levels, codes)
        check_classes(name, levels)
        if len(self.reading.plan.targets) > 1 and len(set(map(label_key, levels))) > 3:
            raise BadValue(name, 0, "has several classes, but each of several labels has two")
        return Coded(codes, levels)

    def _weights(self, name: str, column: pa.Array) -> np.ndarray:
        weights = numbers(column, name, self.decimal)
        for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))[:1]:
            raise BadValue(name, int(row), f"holds {weights[row]}; a weight is 0 or more")
        return weights.astype(np.float32)

    def _check_declared(self, j: int, levels: Sequence[str], codes: np.ndarray) -> None:
        name = self.reading.names[j]
        allowed = self.declared.get(name)
        if allowed is None or not set(levels).difference(allowed):
            return
        keys = set(map(label_key, allowed))
        unknown = [k for k, level in enumerate(levels) if label_key(level) not in keys]
        for row in np.flatnonzero(np.isin(codes, unknown))[:1]:
            value = levels[int(codes[row])][:60]
            raise BadValue(name, int(row), f"holds {value!r}, which the header does not declare")
