"""Models that compare a row with stored rows: kernel machines and nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from rarewood.plain import require, require_array
from rarewood.predictors.layers import Layers, softmax
from rarewood.predictors.preprocessor import by_blocks
from rarewood.predictors.scorer import Scorer

# Squared distances this close count as equal. It is far above the rounding of a float64 matrix
# product on prepared input, so ties do not depend on which rows share a batch.
_TIE = 1e-8


class Anchors:
    """Stored rows, ready to have distances measured to them."""

    def __init__(self, rows: np.ndarray, dtype: type = np.float64) -> None:
        self.rows: np.ndarray = rows.astype(dtype, copy=False)
        self.norms = np.einsum("ij,ij->i", self.rows, self.rows)

    def squared_distances(self, X: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_anchors). Values within rounding of zero are exactly zero."""
        X = X.astype(self.rows.dtype, copy=False)
        squares = (-2 * X) @ self.rows.T
        squares += self.norms
        squares += np.einsum("ij,ij->i", X, X)[:, None]
        np.copyto(squares, 0, where=squares < _TIE)
        return squares


def similarities(squares: np.ndarray, gamma: float, shape: str) -> np.ndarray:
    """exp(-gamma d^2) for the "gaussian" shape, and exp(-sqrt(gamma) d) for "laplace"."""
    exponents = squares * gamma
    if shape == "laplace":
        np.sqrt(exponents, out=exponents)
    # Far smaller values would be subnormal in float32, where arithmetic is very slow.
    np.minimum(exponents, 30, out=exponents)
    return np.exp(np.negative(exponents, out=exponents), out=exponents)


def _require_rows(rows: np.ndarray) -> None:
    require_array(rows, "the stored rows", np.float32, None, None)
    require(len(rows) and np.isfinite(rows).all(), "the stored rows are missing or not finite")


@dataclass(frozen=True)
class KernelMachine(Scorer, kind="kernel"):
    """A linear model on a row's similarities to the stored rows."""

    rows: np.ndarray  # float32 (n_stored, n_features)
    gamma: float
    shape: str
    head: Layers
    gains: np.ndarray  # float32 (n_features,): multiply a row to put it on the stored rows' scale

    def margins(self, X: np.ndarray) -> np.ndarray:
        anchors = Anchors(self.rows)

        def block(rows: np.ndarray) -> np.ndarray:
            squares = anchors.squared_distances(rows * self.gains)
            return self.head.outputs(similarities(squares, self.gamma, self.shape))

        return by_blocks(block, X, len(self.rows))

    def scores(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.margins(X))

    def check(self) -> None:
        _require_rows(self.rows)
        require_array(self.gains, "the kernel's gains", np.float32, self.rows.shape[1])
        require((np.abs(self.gains) < 1e6).all(), "bad kernel gain")
        require(self.shape in ("gaussian", "laplace") and 0 < self.gamma < 1e30, "bad kernel")
        require(isinstance(self.head, Layers), "a kernel machine has no coefficients")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require(self.rows.shape[1] == n_features, "the stored rows have the wrong width")
        self.head.check_shape(len(self.rows), n_classes)


@dataclass(frozen=True)
class Neighbours(Scorer, kind="neighbours"):
    """A vote of the `k` nearest stored rows, and of every row as near as the last of them."""

    rows: np.ndarray  # float32 (n_stored, n_features)
    votes: np.ndarray  # float32 (n_stored, n_classes): each row's weight, under its class
    k: int
    by_distance: bool  # divide each vote by its distance

    def scores(self, X: np.ndarray) -> np.ndarray:
        anchors, votes = Anchors(self.rows), self.votes.astype(np.float64)

        def block(rows: np.ndarray) -> np.ndarray:
            squares = anchors.squared_distances(rows)
            reach = np.partition(squares, self.k - 1, axis=1)[:, self.k - 1 : self.k]
            near = (squares <= reach + _TIE).astype(np.float64)
            if self.by_distance:
                near /= np.sqrt(np.maximum(squares, _TIE**2, out=squares), out=squares)
            tally = near @ votes
            return tally / tally.sum(axis=1, keepdims=True)

        return by_blocks(block, X, len(self.rows))

    def check(self) -> None:
        _require_rows(self.rows)
        require_array(self.votes, "the neighbours' votes", np.float32, len(self.rows), None)
        require(isinstance(self.k, int) and 1 <= self.k <= len(self.rows), "bad neighbour count")
        require(np.isfinite(self.votes).all() and (self.votes >= 0).all(), "bad neighbour vote")
        require((self.votes.sum(axis=1) > 0).all(), "a neighbour has no vote")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require(self.rows.shape[1] == n_features, "the stored rows have the wrong width")
        require(self.votes.shape[1] == n_classes, "neighbours vote for the wrong classes")
