"""The metrics, from weighted counts. Beyond two classes, each is a mean of one against the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.jit import kernel

RANKING_METRICS = ("auc", "average_precision")
METRICS = ("tpr_tnr", "accuracy", "balanced_accuracy", "mcc", "f1", *RANKING_METRICS)


@dataclass(frozen=True)
class Goal:
    """What a model is tuned for. `threshold` is "auto", a probability, or "vote" (the scorer's own
    arg max). `positive` is a class code, and matters only with two classes."""

    metric: str = "tpr_tnr"
    threshold: float | str = "auto"
    positive: int = 1

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise RarewoodError(f"metric must be one of {', '.join(METRICS)}, not {self.metric!r}")
        number = isinstance(self.threshold, int | float | np.floating) and 0 <= self.threshold <= 1
        if not number and self.threshold not in ("auto", "vote"):
            raise RarewoodError(
                f"threshold must be 'auto', 'vote' or a number from 0 to 1, not {self.threshold!r}"
            )


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.inf)


# Each takes the weights of true positives, false positives, false negatives and true negatives.
RATES: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "tpr": lambda tp, fp, fn, tn: _share(tp, tp + fn),
    "tnr": lambda tp, fp, fn, tn: _share(tn, tn + fp),
    "tpr_tnr": lambda tp, fp, fn, tn: _share(tp * tn, (tp + fn) * (tn + fp)),
    "precision": lambda tp, fp, fn, tn: _share(tp, tp + fp),
    "f1": lambda tp, fp, fn, tn: _share(2 * tp, 2 * tp + fp + fn),
    "accuracy": lambda tp, fp, fn, tn: _share(tp + tn, tp + fp + fn + tn),
    "balanced_accuracy": lambda tp, fp, fn, tn: (_share(tp, tp + fn) + _share(tn, tn + fp)) / 2,
    "mcc": lambda tp, fp, fn, tn: _share(
        tp * tn - fp * fn, np.sqrt(abs((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))
    ),
}


def confusion(
    y: np.ndarray,
    predicted: np.ndarray,
    weight: Any,
    n_classes: int,
    block: Any = 0,
    n_blocks: int = 1,
) -> np.ndarray:
    """Weights by block, true class and predicted class."""
    cells = (block * n_classes + y) * n_classes + predicted
    sums = np.bincount(cells, weight, n_blocks * n_classes**2)
    return sums.reshape(n_blocks, n_classes, n_classes).astype(np.float64)


def rates(
    matrices: np.ndarray, positive: int, names: Any = tuple(RATES), judged: Any = True
) -> dict[str, np.ndarray]:
    """Metrics of confusion matrices (..., n_classes, n_classes). Means cover the classes that are
    present and `judged`."""
    tp = np.einsum("...ii->...i", matrices)
    actual, called = matrices.sum(axis=-1), matrices.sum(axis=-2)
    total = actual.sum(axis=-1)
    cells = (tp, called - tp, actual - tp, total[..., None] - actual - called + tp)
    if matrices.shape[-1] == 2:
        return {name: RATES[name](*(c[..., positive] for c in cells)) for name in names}

    def mean(name: str) -> np.ndarray:
        counted = (actual > 0) & judged
        return _share((RATES[name](*cells) * counted).sum(axis=-1), counted.sum(axis=-1))

    spreads = (total**2 - (called**2).sum(axis=-1)) * (total**2 - (actual**2).sum(axis=-1))
    whole = {
        "accuracy": _share(tp.sum(axis=-1), total),
        "balanced_accuracy": mean("tpr"),
        "mcc": _share(tp.sum(-1) * total - (actual * called).sum(-1), np.sqrt(abs(spreads))),
    }
    return {name: whole[name] if name in whole else mean(name) for name in names}


def rankings(
    scores: np.ndarray,
    y: np.ndarray,
    weight: Any,
    positive: int,
    block: Any = None,
    n_blocks: int = 0,
    judged: Any = True,
) -> dict[str, np.ndarray]:
    """AUC and average precision: without each block in turn, and last with all the rows."""
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, np.float64)
    block = np.full(len(y), -1) if block is None else block
    found = []
    for label in (
        [positive]
        if scores.shape[1] == 2
        else np.flatnonzero(judged & np.ones(scores.shape[1], bool))
    ):
        own = scores[:, label].astype(np.float64)
        order = np.argsort(-own)
        found.append(np.empty((2, n_blocks + 1)))
        _rank(own[order], y[order] == label, weight[order], block[order], found[-1])
    known = np.isfinite(found)
    with np.errstate(invalid="ignore"):
        means = np.where(known, found, 0).sum(axis=0) / known.sum(axis=0)
    return dict(zip(RANKING_METRICS, means, strict=True))


@kernel
def _rank(
    scores: np.ndarray, hit: np.ndarray, weight: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    """Rows come in falling order of score; tied rows are passed together."""
    n = out.shape[1]
    sums = np.empty((6, n))
    for k in range(n):
        for row in range(6):
            sums[row, k] = 0.0
    tp, fp, last_tp, last_fp, area, precision = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    gained = False
    for i in range(len(scores)):
        side, left_out, own = tp if hit[i] else fp, block[i], weight[i]
        for k in range(n):
            side[k] += own if k != left_out else 0.0
        gained |= hit[i]
        if i + 1 == len(scores) or scores[i + 1] != scores[i]:
            for k in range(n if gained else 0):
                area[k] += (tp[k] - last_tp[k]) * (fp[k] + last_fp[k]) / 2
                precision[k] += (tp[k] - last_tp[k]) * tp[k] / max(tp[k] + fp[k], 1e-300)
                last_tp[k] = tp[k]
            for k in range(n):
                last_fp[k] = fp[k]
            gained = False
    for k in range(n):
        out[0, k], out[1, k] = 1 - area[k] / (tp[k] * fp[k]), precision[k] / tp[k]


def score(
    metric: str,
    y: np.ndarray,
    scores: np.ndarray,
    predicted: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    positive: int = 1,
) -> float:
    """One metric of scores (n_rows, n_classes) and predicted codes (default: the arg max)."""
    if metric in RANKING_METRICS:
        return float(rankings(scores, y, weight, positive)[metric][0])
    predicted = scores.argmax(axis=1) if predicted is None else predicted
    return float(
        rates(confusion(y, predicted, weight, scores.shape[1]), positive, [metric])[metric][0]
    )
