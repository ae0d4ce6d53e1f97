"""What every source of rows looks like to the rest of the program.

A `Table` is a list of parts that can be read independently, on any thread or worker. A part
yields `Batch`es. Each batch carries its own dictionary of nominal levels and labels, because no
part knows what the others hold; a `Schema` maps them to the model's codes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np

T = TypeVar("T")

# float32 (n_rows, n_features), NaN where missing: a NumPy array of any memory order, or SciPy CSR.
Matrix: TypeAlias = Any

# Readers aim at batches of about this many cells (16 MB of float32).
BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class Coded:
    """One label column of a batch: int32 positions in `levels`, -1 where the label is missing."""

    codes: np.ndarray
    levels: Sequence[Any]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A nominal cell of column j of `X` holds a position in `levels[j]`."""

    X: Matrix
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    targets: tuple[Coded, ...] = ()
    groups: np.ndarray | None = None  # uint64, equal for equal group names in any batch
    weights: np.ndarray | None = None  # float32
    ids: Any = None  # a PyArrow string array
    group_names: Any = None  # a PyArrow array of what `groups` stands for; files have it

    def __len__(self) -> int:
        return int(self.X.shape[0])


@dataclass(frozen=True)
class Layout:
    """What is known of a table before its rows are read."""

    features: tuple[str, ...]
    nominal: tuple[int, ...] = ()  # positions among the features
    targets: tuple[str, ...] = ()  # several for multi-label data, none for unlabelled
    group: str | None = None
    id: str | None = None
    named: bool = True  # False where the feature names were made up: x0, x1, ...
    notes: tuple[str, ...] = ()  # for the user: columns left out, and the like
    weight: str | None = None


class Part(Protocol):
    """A picklable piece of a table, read from its start to its end."""

    def batches(self) -> Iterator[Batch]: ...


@runtime_checkable
class Slab(Protocol):
    """A part of one batch whose rows are cheap to read again, in any order.

    The store reads these in place. It first copies any other part into slabs of its own.
    """

    def batches(self) -> Iterator[Batch]: ...

    def __len__(self) -> int: ...

    def read(self, rows: np.ndarray | None = None) -> Batch:
        """The rows at these sorted positions, or all of them."""

    def tally(self) -> Any:
        """The `Tally` of all its rows."""


@dataclass(frozen=True)
class Table:
    """Rows in their original order, as independent parts."""

    layout: Layout
    parts: Sequence[Part]
    n_cells: int  # rows times features; an estimate where only reading would tell
    files: tuple[str, ...] = ()  # absolute paths of everything that the parts read
    part_bytes: int = 16 * BATCH_CELLS  # peak memory of reading one part

    def batches(self) -> Iterator[Batch]:
        for part in self.parts:
            yield from part.batches()


class Reread(Exception):
    """A part found that a column's type was misjudged; start again with `table` instead."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.table = table

    def __str__(self) -> str:
        return "a column of numbers turned out to hold categories; read the table with `settled`"


def settled(table: Table, read: Callable[[Table], T]) -> T:
    """What `read` makes of the table, once its column types have stopped changing."""
    while True:
        try:
            return read(table)
        except Reread as reread:
            table = reread.table


def dense_rows(X: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of rows in the one form that kernels are compiled for: C-ordered, float32, read-only.

    Input already in that order is viewed; any other is copied a run at a time.
    """
    dense = isinstance(X, np.ndarray)
    ready = dense and X.flags.c_contiguous and X.dtype == np.float32
    step = max(1, X.shape[0] if ready else BATCH_CELLS // 8 // X.shape[1])
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        run = np.ascontiguousarray(X[rows] if dense else X[rows].toarray(), np.float32).view()
        run.flags.writeable = False
        yield rows, run
