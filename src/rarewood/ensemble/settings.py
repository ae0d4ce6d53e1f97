"""The ensemble's parameters."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from rarewood.ensemble.pool import members_of
from rarewood.errors import RarewoodError
from rarewood.jobs.resources import parse_bytes

_CHOICES: dict[str, tuple[Any, ...]] = {
    "selection": ("hierarchical", "best", "all"),
    "voting": ("soft", "hard"),
    "validation": ("auto", "holdout"),
    "balanced": (True, False),
    "racing": (True, False),
    "multiclass": ("native", "one_vs_rest"),
    "msrd": ("corrected", "literal"),
}


@dataclass(frozen=True)
class PTHSSettings:
    """See `rarewood.PTHSClassifier`, whose parameters these are."""

    members: Any = "auto"
    selection: str = "hierarchical"
    voting: str = "soft"
    n_clusters: int = 7
    validation: str = "auto"
    balanced: bool = True
    racing: bool = True
    multiclass: str = "native"
    n_features: int | str | None = "auto"
    msrd: str = "corrected"
    bag_size: int | str = "240MB"
    time_limit: float | None = None

    @classmethod
    def of(cls, estimator: Any) -> "PTHSSettings":
        return cls(*(getattr(estimator, field.name) for field in fields(cls)))

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            self._require(name, getattr(self, name) in choices, " or ".join(map(repr, choices)))
        self._require("n_clusters", _is_count(self.n_clusters), "a whole number from 1")
        counted = self.n_features in ("auto", None) or _is_count(self.n_features)
        self._require("n_features", counted, "'auto', None or a whole number from 1")
        limit: Any = self.time_limit
        timed = limit is None or (isinstance(limit, Real) and float(limit) > 0)
        self._require("time_limit", timed, "None or a number of seconds above 0")
        self._require("bag_size", parse_bytes(self.bag_size) >= 100_000, "at least 100kB")
        members_of(self.members)

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise RarewoodError(f"{name} must be {wanted}, not {getattr(self, name)!r}")

    def balance(self, metric: str) -> float:
        """How far training evens out the classes: see `bags.balanced`."""
        if not self.balanced:
            return 0.0
        return 1.0 if metric in ("tpr_tnr", "balanced_accuracy", "auc") else 0.5


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1
