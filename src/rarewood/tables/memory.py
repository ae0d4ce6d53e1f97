"""Tables in memory, as slabs that view the caller's data and convert it only when read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.tables.batch import BATCH_CELLS, Batch, Coded, Layout, Matrix, Table
from rarewood.tables.schema import Schema, Tally
from rarewood.tables.vectors import checked_weights, coded_groups, coded_targets

Levels: TypeAlias = Mapping[int, Sequence[str]]

_FEWEST_ROWS, _FEWEST_CELLS = 64, 1 << 18  # of a slab that is cut only to occupy another thread


class Cells(Protocol):
    """The features of some rows, in whatever form the caller holds them."""

    def __len__(self) -> int: ...

    def cut(self, rows: slice) -> "Cells":
        """A view of these rows that pickles without the others."""

    def read(self, rows: np.ndarray | None) -> tuple[Matrix, Levels]:
        """These rows, or all, as `Batch.X` and `Batch.levels`."""


@dataclass(frozen=True)
class MemorySlab:
    """A `Slab` of `cells`, with the labels, groups, weights and ids of the same rows."""

    cells: Cells
    any_nominal: bool
    targets: tuple[Coded, ...] = ()
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    ids: Any = None

    def __len__(self) -> int:
        return len(self.cells)

    def batches(self) -> Iterator[Batch]:
        yield self.read()

    def read(self, rows: np.ndarray | None = None) -> Batch:
        X, levels = self.cells.read(rows)
        kept = self if rows is None else self._beside(self.cells, rows)
        return Batch(X, levels, kept.targets, kept.groups, kept.weights, kept.ids)

    def tally(self) -> Tally:
        if self.any_nominal:
            return Tally.of(self.read())
        return Tally.of(Batch(None, targets=self.targets))

    def cut(self, rows: slice) -> "MemorySlab":
        return self._beside(self.cells.cut(rows), rows)

    def _beside(self, cells: Cells, rows: slice | np.ndarray) -> "MemorySlab":
        ids = self.ids
        if ids is not None:  # taken, because an Arrow slice pickles its whole buffer
            ids = ids.take(np.arange(*rows.indices(len(ids))) if isinstance(rows, slice) else rows)
        return MemorySlab(
            cells,
            self.any_nominal,
            tuple(Coded(target.codes[rows], target.levels) for target in self.targets),
            None if self.groups is None else self.groups[rows],
            None if self.weights is None else self.weights[rows],
            ids,
        )


def memory_table(
    cells: Cells,
    layout: Layout,
    y: Any,
    groups: Any,
    weights: Any,
    schema: Schema | None,
    ids: Any = None,
) -> Table:
    """Cut `cells` into slabs. Labels may be missing only if `layout` names their columns."""
    n_rows, n_features = len(cells), len(layout.features)
    targets = () if y is None else coded_targets(y, n_rows, allow_missing=bool(layout.targets))
    if targets and not layout.targets:
        layout = replace(layout, targets=target_names(y, len(targets), schema))
    if groups is not None and layout.group is None:
        layout = replace(layout, group="group")
    whole = MemorySlab(
        cells,
        bool(layout.nominal),
        targets,
        None if groups is None else coded_groups(groups, n_rows),
        None if weights is None else checked_weights(weights, n_rows),
        ids,
    )
    # Prediction divides a few slabs further by itself.
    step = _rows_a_slab(n_rows, n_features) if schema is None else rows_a_batch(n_features)
    starts = range(0, n_rows, step)
    parts = [whole] if n_rows <= step else [whole.cut(slice(at, at + step)) for at in starts]
    return Table(layout, parts, n_rows * n_features, part_bytes=16 * min(step, n_rows) * n_features)


def rows_a_batch(n_features: int) -> int:
    """Rows that make about `BATCH_CELLS`, and at most 65,536, so that narrow tables divide too."""
    return min(max(1, BATCH_CELLS // max(n_features, 16)), 1 << 16)


def _rows_a_slab(n_rows: int, n_features: int) -> int:
    """Equal slabs, in a number that shares out evenly among threads if they would not be tiny."""
    n_slabs = -(-n_rows // rows_a_batch(n_features))
    affordable = min(n_rows // _FEWEST_ROWS, n_rows * n_features // _FEWEST_CELLS)
    even = next((n for n in (16, 8, 4, 2) if n <= affordable), 1)
    return -(-n_rows // (-(-n_slabs // even) * even))


def require_cells(shape: tuple[int, ...]) -> None:
    """Refuse anything but a matrix with rows and columns, in scikit-learn's words."""
    if len(shape) != 2:
        raise RarewoodError(
            f"Expected 2D array, got {len(shape)}D array instead. Reshape your data, with "
            "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row"
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if not size:
            raise RarewoodError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )


def target_names(y: Any, count: int, schema: Schema | None) -> tuple[str, ...]:
    """The model's names for the labels, else those of the frame or series, else made-up ones."""
    if schema is not None:
        if count != len(schema.targets):
            raise RarewoodError(
                f"y has {count} label column(s), but the model has {len(schema.targets)}"
            )
        return schema.targets
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if len(names) == count and all(isinstance(name, str) and name for name in names):
        return tuple(names)
    return ("class",) if count == 1 else tuple(f"label_{k}" for k in range(count))
