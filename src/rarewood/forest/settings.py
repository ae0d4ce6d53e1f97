"""The forest's parameters."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from rarewood.errors import is_count, refuse

SAMPLINGS = ("over", "under", "mixed", "cost", "none")
CRITERIA = ("gini", "entropy")
VOTINGS = ("smooth", "soft", "hard")


@dataclass(frozen=True)
class ForestSettings:
    """See `rarewood.ForestClassifier`, whose parameters these are."""

    n_trees: int = 200
    max_features: int | float | str | None = "sqrt"
    sampling: str = "under"
    ratio: float = 1.0
    n_partitions: int | str = "auto"
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int = 2
    voting: str = "smooth"

    @classmethod
    def of(cls, estimator: Any) -> "ForestSettings":
        """From an estimator's parameters of the same names."""
        names = [field.name for field in fields(cls)[1:]]
        return cls(estimator.n_estimators, *(getattr(estimator, name) for name in names))

    def __post_init__(self) -> None:
        for name, choices in (
            ("sampling", SAMPLINGS),
            ("criterion", CRITERIA),
            ("voting", VOTINGS),
        ):
            if getattr(self, name) not in choices:
                refuse(name, getattr(self, name), f"one of {', '.join(choices)}")
        if not is_count(self.n_trees, 1):
            refuse("the number of trees", self.n_trees, "a whole number from 1")
        if self.n_partitions != "auto" and not is_count(self.n_partitions, 1):
            refuse("n_partitions", self.n_partitions, "'auto' or a whole number from 1")
        if self.max_depth is not None and not is_count(self.max_depth, 1):
            refuse("max_depth", self.max_depth, "None or a whole number from 1")
        if not is_count(self.min_samples_split, 2):
            refuse("min_samples_split", self.min_samples_split, "a whole number from 2")
        if not (isinstance(self.ratio, Real) and 0 < float(self.ratio) <= 1e6):
            refuse("ratio", self.ratio, "above 0 and at most a million, such as 1.3 for 130%")
        self.features_a_node(1)

    def features_a_node(self, n_features: int) -> int:
        wanted: Any = self.max_features
        if wanted is None or wanted in ("sqrt", "log2"):
            wanted = {"sqrt": math.sqrt, "log2": math.log2, None: float}[wanted](n_features)
        elif (
            isinstance(wanted, Real) and not isinstance(wanted, Integral) and 0 < float(wanted) <= 1
        ):
            wanted = wanted * n_features
        elif not is_count(wanted, 1):
            refuse("max_features", wanted, "'sqrt', 'log2', None, a count, or a share up to 1.0")
        return min(max(int(wanted), 1), n_features)
