"""The ensemble's parameters."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from rarewood.ensemble.pool import members_of
from rarewood.errors import is_count, refuse
from rarewood.jobs.resources import parse_bytes

# "auto" keeps two features for each row, within these bounds: more only let members overfit.
_FEWEST_FEATURES, _MOST_FEATURES = 100, 2000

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
            if getattr(self, name) not in choices:
                refuse(name, getattr(self, name), " or ".join(map(repr, choices)))
        if not is_count(self.n_clusters, 1):
            refuse("n_clusters", self.n_clusters, "a whole number from 1")
        if self.n_features not in ("auto", None) and not is_count(self.n_features, 1):
            refuse("n_features", self.n_features, "'auto', None or a whole number from 1")
        limit: Any = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            refuse("time_limit", limit, "None or a number of seconds above 0")
        if parse_bytes(self.bag_size) < 100_000:
            refuse("bag_size", self.bag_size, "at least 100kB")
        members_of(self.members)

    def n_kept(self, n_rows: int, n_features: int) -> int:
        """How many of a table's features the members may use."""
        auto = min(max(2 * n_rows, _FEWEST_FEATURES), _MOST_FEATURES)
        wanted = auto if self.n_features == "auto" else self.n_features
        return min(n_features, int(wanted or n_features))

    def balance(self, metric: str) -> float:
        """How far training evens out the classes: see `bags.balanced`."""
        if not self.balanced:
            return 0.0
        return 1.0 if metric in ("tpr_tnr", "balanced_accuracy", "auc") else 0.5
