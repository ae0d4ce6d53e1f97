"""Linear models and small neural networks: matrices with ReLU between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.plain import require, require_array
from rarewood.predictors.scorer import Scorer


def softmax(margins: np.ndarray) -> np.ndarray:
    """Class shares from margins (n_rows, n_classes). One column is the second class's logit."""
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    # Classes first: NumPy reduces along a short last axis many times more slowly.
    odds = np.array(margins.T, np.float64, order="C")
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


def require_margins(n_outputs: int, n_classes: int) -> None:
    """Require as many margins as `softmax` turns into `n_classes` shares."""
    require(n_outputs > 0 and max(n_outputs, 2) == n_classes, "wrong number of outputs")


@dataclass(frozen=True)
class Layers(Scorer, kind="layers"):
    """A network on dense, complete input. One layer is a linear model."""

    weights: tuple[np.ndarray, ...]  # float32 (n_in, n_out) each
    biases: tuple[np.ndarray, ...]  # float32 (n_out,) each

    @classmethod
    def of(cls, weights: Sequence[np.ndarray], biases: Sequence[np.ndarray]) -> "Layers":
        """Copy matrices of any precision, such as scikit-learn's `coefs_` and `intercepts_`."""
        return cls(
            tuple(np.array(matrix, np.float32, order="C") for matrix in weights),
            tuple(np.array(bias, np.float32, ndmin=1) for bias in biases),
        )

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """The last layer's raw values, float64 (n_rows, n_out)."""
        # In float32, BLAS's rounding would make a row's result depend visibly on its batch.
        values = X.astype(np.float64, copy=False)
        for depth, (matrix, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                np.maximum(values, 0, out=values)
            values = values @ matrix.astype(np.float64)
            values += bias
        return values

    def scores(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.outputs(X))

    def check(self) -> None:
        require(len(self.weights) == len(self.biases) > 0, "layers and biases disagree")
        width = None
        for matrix, bias in zip(self.weights, self.biases, strict=True):
            require_array(matrix, "a layer", np.float32, width, None)
            width = matrix.shape[1]
            require_array(bias, "a layer's bias", np.float32, width)
            require(np.isfinite(matrix).all() and np.isfinite(bias).all(), "a weight is not finite")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require(len(self.weights[0]) == n_features, "a layer has the wrong number of inputs")
        require_margins(len(self.biases[-1]), n_classes)
