"""Scores of rows that the scorer never saw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_STRAY_ROWS = 4
_MOST_SCORES = 1_000_000


@dataclass(frozen=True)
class HeldOut:
    scores: np.ndarray  # (n_rows, n_classes), from a `Scorer`
    y: np.ndarray  # class codes
    weight: np.ndarray  # under which the rows have the real class frequencies: `Rows.share`
    group: np.ndarray  # uint64

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: Any) -> "HeldOut":
        chosen = np.arange(len(self))[which]
        return HeldOut(
            self.scores.take(chosen, axis=0),
            self.y[chosen],
            self.weight[chosen],
            self.group[chosen],
        )

    @classmethod
    def join(cls, pieces: Any) -> "HeldOut":
        names = ("scores", "y", "weight", "group")
        return cls(*(np.concatenate([getattr(p, name) for p in pieces]) for name in names))

    @property
    def n_classes(self) -> int:
        return self.scores.shape[1]

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y, minlength=self.n_classes)

    @property
    def totals(self) -> np.ndarray:
        return np.bincount(self.y, self.weight, self.n_classes)


def held_out_limits(counts: np.ndarray, metric: str = "tpr_tnr", most: int = 10_000) -> int:
    """How many rows of a class are worth scoring.

    Rates within a class are limited by the rarest class long before. Precision hangs on a few
    false alarms, so a sampled common row may stand for no more than a hundredth of the rare ones,
    and for far fewer if the model is tuned for it.
    """
    rarest = without_strays(counts)[counts > 0].min()
    limit = int(np.clip(5 * rarest, 2000, min(most, 10_000)))
    limit *= 1 if metric in ("tpr_tnr", "balanced_accuracy", "auc") else 25
    limit = max(limit, int(100 * counts.max() / rarest))
    # Each row has a score for each class.
    n_classes = len(counts)
    while limit > 10 and np.minimum(counts, limit).sum() * n_classes > _MOST_SCORES:
        limit = limit * 7 // 8
    return limit


def without_strays(counts: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """The classes' sizes (by default their counts), with those of a few rows, such as a mistyped
    label, raised to the rarest real class's. Rules that go by the rarest class use these."""
    sizes = counts if sizes is None else sizes
    real = counts > _STRAY_ROWS
    return np.where(real, sizes, sizes[real].min()) if real.sum() > 1 else sizes
