"""From a scorer's shares to calibrated probabilities, and from those to a class."""

from dataclasses import dataclass

import numpy as np

from rarewood.plain import Plain, require, require_array


@dataclass(frozen=True)
class Calibration(Plain, kind="calibration"):
    """softmax(slope * log(scores + floor) + offsets): with two classes, Platt's scaling.

    The floor keeps a share of zero, which forests often give, from meaning "impossible".
    """

    slope: float
    offsets: np.ndarray  # float64 (n_classes,)
    floor: float

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        # Class by class: NumPy is slow along a short last axis.
        logits = np.add(scores.T, self.floor, order="C", dtype=np.float64)
        np.log(logits, out=logits)
        logits *= self.slope
        logits += self.offsets[:, None]
        logits -= logits.max(axis=0)
        np.exp(logits, out=logits)
        logits /= logits.sum(axis=0)
        return logits.T

    def check(self) -> None:
        require_array(self.offsets, "calibration offsets", np.float64, None)
        numbers = [self.slope, self.floor, *self.offsets]
        require(np.isfinite(numbers).all() and self.floor > 0, "bad calibration")


@dataclass(frozen=True)
class Decision(Plain, kind="decision"):
    """With two classes, predict `positive` above `threshold`; with more, weigh the classes."""

    calibration: Calibration
    positive: int
    threshold: float | None = None
    class_weights: np.ndarray | None = None  # float64 (n_classes,)

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """The class code of each row."""
        if self.threshold is None:
            return np.argmax(probabilities * self.class_weights, axis=1)
        above = probabilities[:, self.positive] > self.threshold
        return (above if self.positive else ~above).astype(np.intp)

    def check(self) -> None:
        n_classes = len(self.calibration.offsets)
        require(type(self.positive) is int and 0 <= self.positive < n_classes, "bad class")
        if self.threshold is None:
            require_array(self.class_weights, "class weights", np.float64, n_classes)
        else:
            require(n_classes == 2 and 0 <= self.threshold <= 1, "bad threshold")


@dataclass(frozen=True)
class Curve(Plain, kind="curve"):
    """One class against the rest, over falling thresholds on its probability.

    Each array is the weight of the rows above the threshold; the last entry covers all rows.
    """

    thresholds: np.ndarray
    hits: np.ndarray  # rows of the class
    false_alarms: np.ndarray  # other rows
    expected: np.ndarray  # the hits that the probabilities promise

    @property
    def tpr(self) -> np.ndarray:
        return self.hits / (self.hits[-1] or 1)

    @property
    def tnr(self) -> np.ndarray:
        return 1 - self.false_alarms / (self.false_alarms[-1] or 1)

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    def check(self) -> None:
        require(len(self.thresholds), "an empty curve")
        for array in (self.thresholds, self.hits, self.false_alarms, self.expected):
            require_array(array, "a curve", np.float64, len(self.thresholds))
