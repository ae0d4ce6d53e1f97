"""Gaussian naive Bayes."""

from dataclasses import dataclass

import numpy as np

from rarewood.plain import require, require_array
from rarewood.predictors.layers import softmax
from rarewood.predictors.scorer import Scorer


@dataclass(frozen=True)
class NaiveBayes(Scorer, kind="bayes"):
    """Independent normal distributions for each class and feature, on dense, complete input."""

    means: np.ndarray  # float64 (n_classes, n_features)
    variances: np.ndarray  # float64, like `means`
    priors: np.ndarray  # float64 (n_classes,)
    softening: float = 1.0  # divides the log odds, which correlated features inflate

    def scores(self, X: np.ndarray) -> np.ndarray:
        X = X.astype(np.float64)
        precisions = 1 / self.variances
        constants = np.log(self.priors) - 0.5 * np.sum(
            np.log(self.variances) + self.means**2 * precisions, axis=1
        )
        margins = X @ (self.means * precisions).T - 0.5 * (X * X) @ precisions.T + constants
        return softmax(margins / self.softening)

    def check(self) -> None:
        require_array(self.means, "the class means", np.float64, None, None)
        require_array(self.variances, "the class variances", np.float64, *self.means.shape)
        require_array(self.priors, "the class priors", np.float64, len(self.means))
        require((np.abs(self.means) < 1e30).all(), "a class mean is not finite")
        for positive in (self.variances, self.priors, np.array(self.softening)):
            require(((positive > 1e-30) & (positive < 1e30)).all(), "bad variance or prior")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require(self.means.shape == (n_classes, n_features), "naive Bayes has the wrong shape")
