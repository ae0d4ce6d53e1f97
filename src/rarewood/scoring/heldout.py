"""Scores of rows that the scorer never saw."""

from dataclasses import dataclass
from typing import Any

import numpy as np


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

    Rates within a class are limited by the rarest class long before. Metrics that involve
    precision hang on the few false alarms among very many rows, and need more.
    """
    rarest = counts[counts > 0].min()
    limit = int(np.clip(5 * rarest, 2000, min(most, 10_000)))
    return limit if metric in ("tpr_tnr", "balanced_accuracy", "auc") else 25 * limit
