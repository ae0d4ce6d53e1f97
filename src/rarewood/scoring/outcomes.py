"""Metrics with intervals, from any number of rows seen a batch at a time."""

from typing import Any

import numpy as np

from rarewood.hashing import GOLDEN, mixed
from rarewood.predictors.decision import Curve
from rarewood.scoring.decide import sweep
from rarewood.scoring.heldout import HeldOut
from rarewood.scoring.metrics import confusion, rankings, rates

# Groups are hashed into this many blocks, and intervals come from leaving out each in turn.
N_BLOCKS = 20
# Student's t at 97.5%, by degrees of freedom.
_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 10: 2.23, 14: 2.14, 19: 2.09}
# Past this many scores a class, AUC, average precision and the curves come from a sample.
_RANKED_SCORES = 1_000_000
_CURVE_POINTS = 300


class Outcomes:
    """The true and predicted classes of held-out rows."""

    def __init__(self, n_classes: int, positive: int, scarce: np.ndarray | None = None) -> None:
        """Beyond two classes, `scarce` ones are left out of the means over classes."""
        self.n_classes, self.positive = n_classes, positive
        self.judged = np.ones(n_classes, bool)
        if scarce is not None and n_classes > 2 and (~scarce).sum() > 1:
            self.judged = ~scarce
        self.counts = np.zeros(n_classes, np.int64)
        self._matrices = np.zeros((N_BLOCKS, n_classes, n_classes))
        self._kept: list[HeldOut] = []
        self._luck: list[np.ndarray] = []
        self._halvings = np.zeros(n_classes, np.uint64)

    def add(self, rows: HeldOut, predicted: np.ndarray) -> None:
        """`rows.scores` are calibrated probabilities."""
        blocks = _blocks(rows.group)
        self._matrices += confusion(
            rows.y, predicted, rows.weight, self.n_classes, blocks, N_BLOCKS
        )
        self._luck.append(mixed(self.counts.sum() + np.arange(len(rows)), GOLDEN))
        self._kept.append(rows)
        self.counts += rows.counts
        most = 2 * _RANKED_SCORES // self.n_classes**2 + 50
        halvings = np.ceil(np.log2(np.maximum(self.counts / most, 1))).astype(np.uint64)
        stale = 0 if (halvings != self._halvings).any() else len(self._kept) - 1
        self._halvings = halvings
        for k in range(stale, len(self._kept) * halvings.any()):
            stays = self._luck[k] <= ~np.uint64(0) >> halvings[self._kept[k].y]
            self._kept[k], self._luck[k] = self._kept[k][stays], self._luck[k][stays]

    @property
    def matrix(self) -> np.ndarray:
        """Weights by true and predicted class."""
        return self._matrices.sum(axis=0)

    def _ranked(self) -> HeldOut:
        rows = HeldOut.join(self._kept)
        return HeldOut(rows.scores, rows.y, rows.weight * 2.0 ** self._halvings[rows.y], rows.group)

    def figures(self) -> dict[str, Any]:
        """Each metric, or None where a class is missing, and its 95% interval by group."""
        rows = self._ranked()
        without = np.concatenate([self.matrix - self._matrices, self.matrix[None]])
        estimates = rates(without, self.positive, judged=self.judged) | rankings(
            rows.scores,
            rows.y,
            rows.weight,
            self.positive,
            _blocks(rows.group),
            N_BLOCKS,
            self.judged,
        )
        used = self._matrices.any(axis=(1, 2))
        table, n = np.array(list(estimates.values())), used.sum()
        whole, others = table[:, -1], table[:, :-1][:, used]
        others = np.where(np.isfinite(others), others, whole[:, None])
        variance = (n - 1) * others.var(axis=1) + self._granularity(list(estimates)) ** 2
        reach = np.interp(n - 1, list(_T), list(_T.values())) * np.sqrt(variance) if n > 1 else 2
        floors = [-1.0 if name == "mcc" else 0.0 for name in estimates]
        limits = np.column_stack([np.maximum(whole - reach, floors), np.minimum(whole + reach, 1)])
        known = [name for name in estimates if self._defined(name)]
        values = dict(zip(estimates, whole.tolist(), strict=True))
        intervals = dict(zip(estimates, limits.tolist(), strict=True))
        return {name: values[name] if name in known else None for name in estimates} | {
            "intervals": {name: intervals[name] for name in known},
            "n_rows": int(self.counts.sum()),
            "n_positives": int(self.counts[self.positive]),
            "class_counts": self.counts.tolist(),
            "confusion": self.matrix.round(6).tolist(),
        }

    def _defined(self, name: str) -> bool:
        if name == "accuracy" or np.count_nonzero(self.counts) > 1:
            return True
        return name == ("tpr" if self.counts[self.positive] or self.n_classes > 2 else "tnr")

    def _granularity(self, names: list[str]) -> np.ndarray:
        """How far one more mistake would move each metric. Without it, ten positives that were
        all found would give an interval of no width."""
        steps = 1 / np.maximum(self.counts, 1)
        if self.n_classes > 2:
            present = (self.counts > 0) & self.judged
            usual, own = np.linalg.norm(steps[present]) / max(present.sum(), 1), {}
        else:
            usual, own = steps.max(), {"tpr": steps[self.positive], "tnr": steps[1 - self.positive]}
        own["accuracy"] = 1 / self.counts.sum()
        return np.array([own.get(name, usual) for name in names])

    def curves(self) -> tuple[Curve, ...]:
        """The positive class's curve, or each class's, thinned to a few hundred thresholds."""
        rows = self._ranked()
        labels = [self.positive] if self.n_classes == 2 else range(self.n_classes)
        return tuple(_thinned(sweep(rows.scores[:, c], rows.y == c, rows.weight)) for c in labels)


def _blocks(group: np.ndarray) -> np.ndarray:
    return (mixed(group, GOLDEN) >> np.uint64(32)).astype(np.int64) * N_BLOCKS >> 32


def _thinned(curve: Curve) -> Curve:
    length = curve.tpr + 1 - curve.tnr
    kept = np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS))
    kept[-1] = len(length) - 1
    kept = kept[np.append(True, kept[1:] > kept[:-1])]
    arrays = (curve.thresholds, curve.hits, curve.false_alarms, curve.expected)
    return Curve(*(np.asarray(array[kept], np.float64) for array in arrays))
