"""NumPy arrays, nested lists and SciPy sparse matrices as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.tables.batch import Layout, Matrix, Table
from rarewood.tables.header import Names, made_up_names, wrong_width
from rarewood.tables.limits import as_float32
from rarewood.tables.memory import Cells, Levels, memory_table, require_cells
from rarewood.tables.options import ReadOptions
from rarewood.tables.schema import Schema
from rarewood.tables.spelling import level_text


@dataclass(frozen=True)
class DenseCells:
    """A matrix of any numeric type. In the `nominal` columns each number is a level."""

    values: np.ndarray
    nominal: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.values)

    def cut(self, rows: slice) -> "DenseCells":
        return DenseCells(self.values[rows], self.nominal)

    def read(self, rows: np.ndarray | None) -> tuple[Matrix, Levels]:
        values = self.values if rows is None else self.values[rows]
        X = as_float32(values)
        if self.nominal and X is values:
            X = X.copy(order="K")
        levels = {}
        for j in self.nominal:
            distinct, codes = np.unique(values[:, j], return_inverse=True)
            X[:, j] = np.where(np.isnan(distinct)[codes], np.nan, codes)
            levels[j] = [level_text(value) for value in distinct[~np.isnan(distinct)]]
        return X, levels


@dataclass(frozen=True)
class SparseCells:
    """The three arrays of a CSR matrix, kept apart because SciPy copies a slice of rows."""

    data: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    n_features: int
    nominal: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def cut(self, rows: slice) -> "SparseCells":
        starts = self.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return SparseCells(
            self.data[span], self.indices[span], starts - starts[0], self.n_features, self.nominal
        )

    def read(self, rows: np.ndarray | None) -> tuple[Matrix, Levels]:
        from scipy.sparse import csr_array

        X = csr_array((self.data, self.indices, self.starts), (len(self), self.n_features))
        if rows is not None:
            X = X[rows]
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        if self.nominal:
            return DenseCells(X.toarray(), self.nominal).read(None)
        X.data = as_float32(X.data)
        return X, {}


def open_array(
    source: Any, y: Any, groups: Any, weights: Any, options: ReadOptions, schema: Schema | None
) -> Table:
    """Every column is a feature, and a model's features are matched by position."""
    sparse = hasattr(source, "tocsr")
    X = source if sparse else _dense(source)
    require_cells(X.shape)
    if X.dtype.kind == "c":
        raise RarewoodError("Complex data not supported: X holds complex numbers")
    width = X.shape[1]
    if schema is not None and width != len(schema.names):
        raise wrong_width("X", width, schema)
    if X.dtype.kind not in "biuf":
        from rarewood.tables.frames import open_frame

        return open_frame(X, y, groups, weights, options, schema)
    if schema is not None:
        layout = Layout(schema.names, schema.nominal, named=schema.named)
    else:
        names = made_up_names(width)
        nominal = sorted(Names(names, "X").find_all(options.nominal))
        layout = Layout(names, tuple(nominal), named=False)
    cells: Cells
    if sparse:
        X = source.tocsr()
        cells = SparseCells(X.data, X.indices, X.indptr, width, layout.nominal)
    else:
        cells = DenseCells(X, layout.nominal)
    return memory_table(cells, layout, y, groups, weights, schema)


def _dense(source: Any) -> np.ndarray:
    if isinstance(source, np.ma.MaskedArray):
        return np.ma.filled(source.astype(np.result_type(source.dtype, np.float32)), np.nan)
    try:
        X = np.asarray(source)
    except ValueError:
        raise RarewoodError("the rows of X differ in length; give each the same features") from None
    if X.dtype.kind == "U" and X is not source:
        return np.array(source, object)  # NumPy would turn the numbers beside text into text
    return X
