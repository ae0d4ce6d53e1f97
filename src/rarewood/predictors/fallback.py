"""A model with a second one in reserve, for rows on which some features have nothing to say."""

from dataclasses import dataclass, replace

import numpy as np

from rarewood.plain import require, require_array
from rarewood.predictors.decision import Calibration, Decision
from rarewood.predictors.layers import softmax
from rarewood.predictors.model import Head
from rarewood.predictors.scorer import Scorer
from rarewood.tables.batch import Matrix

_TINY = 1e-30


@dataclass(frozen=True)
class Fallback(Scorer, kind="fallback"):
    """A weighted mean of two calibrated log odds. Each row of `evidence` lists some features, and
    the reserve's weight is the share of these lists that are all zero."""

    main: Scorer
    main_calibration: Calibration
    reserve: Scorer
    reserve_calibration: Calibration
    width: int  # the reserve reads only this many features, the first
    evidence: np.ndarray  # int64 (n_lists, k)

    def scores(self, X: Matrix) -> np.ndarray:
        logits = np.log(self.main_calibration.probabilities(self.main.scores(X)) + _TINY)
        weight = np.mean([abs(X[:, columns]).sum(axis=1) == 0 for columns in self.evidence], axis=0)
        if len(rows := np.flatnonzero(weight)):
            scores = self.reserve.scores(X[np.ix_(rows, np.arange(self.width))])
            other = np.log(self.reserve_calibration.probabilities(scores) + _TINY)
            logits[rows] += weight[rows, None] * (other - logits[rows])
        return softmax(logits)

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require_array(self.evidence, "the fallback's features", np.int64, None, None)
        inside = self.evidence.size and 0 <= self.evidence.min() <= self.evidence.max() < n_features
        require(inside and 0 < self.width <= n_features, "bad features of the fallback")
        for calibration in (self.main_calibration, self.reserve_calibration):
            require(len(calibration.offsets) == n_classes, "bad calibration")
        self.main.check_shape(n_features, n_classes)
        self.reserve.check_shape(self.width, n_classes)


def with_fallback(main: Head, reserve: Head, width: int, evidence: np.ndarray) -> Head:
    """One head for both. The reserve's odds are scaled so that its threshold falls on the main
    one's: where it has the whole say, it decides as it would alone."""
    own = reserve.decision.calibration
    shift = np.log(_class_weights(reserve.decision) / _class_weights(main.decision))
    scorer = Fallback(
        main.scorer, main.decision.calibration,
        reserve.scorer, replace(own, offsets=own.offsets + shift), width, evidence,
    )  # fmt: skip
    unchanged = Calibration(1.0, np.zeros(len(shift)), _TINY)
    return replace(main, scorer=scorer, decision=replace(main.decision, calibration=unchanged))


def _class_weights(decision: Decision) -> np.ndarray:
    """The factors by which the chosen class has the highest probability."""
    weights = decision.class_weights
    if decision.threshold is not None:
        is_positive = np.arange(2) == decision.positive
        weights = np.where(is_positive, 1 - decision.threshold, decision.threshold)
    return np.maximum(np.asarray(weights), 1e-9)
