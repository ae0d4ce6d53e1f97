"""Rows as MSRD streams them: from an array in hand, or from a share of a view."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from rarewood.store.view import View, Windows
from rarewood.tables.batch import Matrix

RUN_CELLS = 1 << 21
_PIECE_CELLS = 1 << 25

# Values, class codes and weights of some rows.
Run: TypeAlias = tuple[Matrix, np.ndarray, np.ndarray]


class Piece(Protocol):
    """Some of a table's labelled rows. It can be read many times, on any worker."""

    def runs(self, features: np.ndarray | None = None) -> Iterator[Run]:
        """The rows, a few megabytes at a time, with all the features or only these."""

    def peak_bytes(self, n_features: int) -> int:
        """The memory that reading so many features takes."""


@dataclass(frozen=True)
class ArrayPiece:
    X: Matrix  # dense or CSR
    y: np.ndarray
    weight: np.ndarray
    rows: np.ndarray

    def runs(self, features: np.ndarray | None = None) -> Iterator[Run]:
        dense = isinstance(self.X, np.ndarray)
        width = self.X.shape[1] if features is None else len(features)
        if not dense:
            width = 4 * self.X.nnz // self.X.shape[0] + 1
        step = max(1, RUN_CELLS // width)
        for start in range(0, len(self.rows), step):
            rows = self.rows[start : start + step]
            if features is None:
                X = self.X[rows]
            else:
                X = self.X[np.ix_(rows, features)] if dense else self.X[rows][:, features]
            yield X.astype(np.float32, copy=False), self.y[rows], self.weight[rows]

    def peak_bytes(self, n_features: int) -> int:
        return 12 * RUN_CELLS


@dataclass(frozen=True)
class ViewPiece:
    view: View
    windows: Windows
    n_rows: int

    @classmethod
    def cut(cls, view: View, most_rows: int | None = None) -> list["ViewPiece"]:
        """All the view's rows, or a random `most_rows` of them, at the real class frequencies."""
        share = min(1.0, (most_rows or view.n_rows) / max(view.n_rows, 1))
        n_rows = int(share * view.n_rows)
        # Raw values take four bytes a cell, and bins one.
        cells = n_rows * view.n_features * (1 if view.store.raw is None else 4)
        n_pieces = int(np.clip(-(-cells // _PIECE_CELLS), n_rows // 500_000 + 1, max(n_rows, 1)))
        whole = Windows.of(0, np.full(view.n_classes, share))
        return [cls(view, each, n_rows // n_pieces + 1) for each in whole.split(n_pieces)]

    def runs(self, features: np.ndarray | None = None) -> Iterator[Run]:
        rows = self.view.gather(self.windows, features, bins=self.view.store.raw is None)
        rows = rows[np.argsort(rows.number)]  # sums then do not depend on where the store is kept
        weight, at = rows.weight, 0
        for X in rows.runs() if len(rows) else ():
            own = slice(at, at + X.shape[0])
            yield X, rows.y[own], weight[own]
            at = own.stop

    def peak_bytes(self, n_features: int) -> int:
        store = self.view.store
        values = 4 * RUN_CELLS if store.raw is None else 8 * self.n_rows * self.view.n_features
        if store.raw is not None and not store.in_memory:
            values += 8 * store.n_rows * self.view.n_features
        return self.view.gather_bytes(self.n_rows, n_features) + values
