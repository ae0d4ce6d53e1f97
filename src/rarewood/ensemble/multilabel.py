"""Thresholds that serve all the labels together.

Tuned one by one for F1, a rare label that is hard to predict gets a very low threshold, and its
false alarms swamp the F1 over all labels (micro-F1). On calibrated probabilities, that F1 is
highest when every label is called above half of the best value that it can reach.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from rarewood.predictors.model import Head

_THRESHOLDS = np.linspace(0, 0.5, 101)


@dataclass(frozen=True)
class Draft(Head):
    """A label's head that can be concluded again, and validated, at another threshold."""

    at_threshold: Callable[[float], Head] | None = None

    @classmethod
    def of(cls, head: Head, at_threshold: Callable[[float], Head]) -> "Draft":
        return cls(*(getattr(head, field.name) for field in fields(Head)), at_threshold)  # type: ignore[call-arg]


def share_threshold(heads: Sequence[Head]) -> tuple[Head, ...]:
    """The heads, with each draft replaced by its head at the threshold that is best for all."""
    hits, sizes = np.zeros((2, len(_THRESHOLDS)))
    for curve in (head.curves[0] for head in heads if head.curves):
        rising = curve.thresholds[::-1]
        own = np.interp(_THRESHOLDS, rising, curve.hits[::-1], right=0)
        hits += own
        sizes += own + np.interp(_THRESHOLDS, rising, curve.false_alarms[::-1], right=0)
        sizes += curve.hits[-1]
    threshold = float(np.max(hits / np.maximum(sizes, 1e-300)))
    return tuple(
        head.at_threshold(threshold) if isinstance(head, Draft) and head.at_threshold else head
        for head in heads
    )
