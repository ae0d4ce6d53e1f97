"""Boosted trees: leaves that add up to margins."""

from dataclasses import dataclass

import numpy as np

from rarewood.plain import require
from rarewood.predictors.layers import require_margins, softmax
from rarewood.predictors.scorer import Scorer
from rarewood.predictors.trees import Trees
from rarewood.tables.batch import Matrix


@dataclass(frozen=True)
class Boosted(Scorer, kind="boosted"):
    """Side by side, the sums of the parts are one margin for each class, or a single logit."""

    parts: tuple[Trees, ...]

    def margins(self, X: Matrix) -> np.ndarray:
        return np.hstack([part.sums(X) for part in self.parts])

    def scores(self, X: Matrix) -> np.ndarray:
        return softmax(self.margins(X))

    def check(self) -> None:
        require(all(isinstance(part, Trees) for part in self.parts), "boosted trees are missing")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        for part in self.parts:
            part.check_shape(n_features, part.leaves.shape[1])
        require_margins(sum(part.leaves.shape[1] for part in self.parts), n_classes)
