"""Models that compare a row with stored rows: kernel machines and nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarewood.jit import kernel
from rarewood.plain import require, require_array
from rarewood.predictors.layers import Layers, softmax
from rarewood.predictors.preprocessor import by_blocks
from rarewood.predictors.scorer import Scorer

# Squared distances this close count as equal. It is far above the rounding of a float64 matrix
# product on prepared input, so ties do not depend on which rows share a batch.
_TIE = 1e-8
_THIN_SHARE = 0.08  # of a column's cells that are not zero


class Anchors:
    """Stored rows, ready to have distances measured to them.

    A matrix product covers most columns. Those that are nearly all zero, such as the indicators of
    levels, are held as lists of their other cells, and cost next to nothing.
    """

    def __init__(self, rows: np.ndarray) -> None:
        filled = rows != 0
        thin = filled.sum(axis=0, dtype=np.int32) < _THIN_SHARE * len(rows)
        owners, columns = np.divmod(np.flatnonzero(filled & thin), rows.shape[1])
        order = np.argsort(columns, kind="stable")
        self.starts = np.searchsorted(columns[order], np.arange(rows.shape[1] + 1))
        self.owners, self.cells = owners[order].astype(np.uint32), rows[owners, columns][order]
        self.full = np.flatnonzero(~thin)
        self.rows = rows.take(self.full, axis=1) if thin.any() else rows
        self.norms = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)

    def squared_distances(self, X: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """Shape (n_rows, n_anchors). Values within rounding of zero are exactly zero."""
        X = np.array(X, np.float32, order="C")
        full: np.ndarray = X.take(self.full, axis=1).astype(dtype)
        squares = full @ self.rows.astype(full.dtype, copy=False).T
        _products_to_squares(X, self.starts, self.owners, self.cells, self.norms, squares)
        return squares


@kernel
def _products_to_squares(
    X: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    cells: np.ndarray,
    norms: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add the thin columns' part to each row's dot products, then turn those into distances."""
    for i in range(len(X)):
        out, norm = products[i], 0.0
        for j in range(X.shape[1]):
            value = np.float64(X[i, j])
            if value:
                norm += value * value
                for k in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    out[owners[k]] += value * cells[k]
        for anchor in range(len(out)):
            square = norms[anchor] + norm - 2.0 * out[anchor]
            out[anchor] = square if square >= _TIE else 0.0


def similarities(squares: np.ndarray, gamma: float, shape: str) -> np.ndarray:
    """exp(-gamma d^2) for the "gaussian" shape, and exp(-sqrt(gamma) d) for "laplace"."""
    exponents = squares * gamma
    if shape == "laplace":
        np.sqrt(exponents, out=exponents)
    # Far smaller values would be subnormal in float32, where arithmetic is very slow.
    np.minimum(exponents, 30, out=exponents)
    return np.exp(np.negative(exponents, out=exponents), out=exponents)


@dataclass(frozen=True)
class Remembering(Scorer):
    """What every model with stored rows has."""

    rows: np.ndarray  # float32 (n_stored, n_features)

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors(self.rows)

    def check(self) -> None:
        require_array(self.rows, "the stored rows", np.float32, None, None)
        require(len(self.rows) and np.isfinite(self.rows).all(), "no stored rows, or a bad one")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require(self.rows.shape[1] == n_features, "the stored rows have the wrong width")


@dataclass(frozen=True)
class KernelMachine(Remembering, kind="kernel"):
    """A linear model on a row's similarities to the stored rows."""

    gamma: float
    shape: str
    head: Layers
    gains: np.ndarray  # float32 (n_features,): multiply a row to put it on the stored rows' scale

    def margins(self, X: np.ndarray) -> np.ndarray:
        def block(rows: np.ndarray) -> np.ndarray:
            squares = self.anchors.squared_distances(rows * self.gains)
            return self.head.outputs(similarities(squares, self.gamma, self.shape))

        return by_blocks(block, X, len(self.rows))

    def scores(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.margins(X))

    def check(self) -> None:
        super().check()
        require_array(self.gains, "the kernel's gains", np.float32, self.rows.shape[1])
        require((np.abs(self.gains) < 1e6).all(), "bad kernel gain")
        require(self.shape in ("gaussian", "laplace") and 0 < self.gamma < 1e30, "bad kernel")
        require(isinstance(self.head, Layers), "a kernel machine has no coefficients")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        super().check_shape(n_features, n_classes)
        self.head.check_shape(len(self.rows), n_classes)


@dataclass(frozen=True)
class Neighbours(Remembering, kind="neighbours"):
    """A vote of the `k` nearest stored rows, and of every row as near as the last of them."""

    votes: np.ndarray  # float32 (n_stored, n_classes): each row's weight, under its class
    k: int
    by_distance: bool  # divide each vote by its distance

    def scores(self, X: np.ndarray) -> np.ndarray:
        votes = self.votes.astype(np.float64)

        def block(rows: np.ndarray) -> np.ndarray:
            squares = self.anchors.squared_distances(rows)
            reach = np.partition(squares, self.k - 1, axis=1)[:, self.k - 1 : self.k]
            near = (squares <= reach + _TIE).astype(np.float64)
            if self.by_distance:
                near /= np.sqrt(np.maximum(squares, _TIE**2, out=squares), out=squares)
            tally = near @ votes
            return tally / tally.sum(axis=1, keepdims=True)

        return by_blocks(block, X, len(self.rows))

    def check(self) -> None:
        super().check()
        require_array(self.votes, "the neighbours' votes", np.float32, len(self.rows), None)
        require(isinstance(self.k, int) and 1 <= self.k <= len(self.rows), "bad neighbour count")
        require(np.isfinite(self.votes).all() and (self.votes >= 0).all(), "bad neighbour vote")
        require((self.votes.sum(axis=1) > 0).all(), "a neighbour has no vote")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        super().check_shape(n_features, n_classes)
        require(self.votes.shape[1] == n_classes, "neighbours vote for the wrong classes")
