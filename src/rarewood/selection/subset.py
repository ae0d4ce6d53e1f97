"""Which features of a ranking to keep: so many, those above a weight, or as validation says."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from rarewood.errors import RarewoodError, is_count, refuse

_MOST_CANDIDATES = 8
_LARGEST_PART = 1024  # of a wider table, this many features or all of them


@dataclass(frozen=True)
class Subset:
    """`n_features` is a count or "auto". With `min_weight`, features must also exceed that.

    Between sizes that validate about equally well, "auto" leans to all features, which is the
    safer model, or if `frugal` to the fewest, which is the more useful list.
    """

    n_features: int | str = "auto"
    min_weight: float | None = None
    frugal: bool = False

    def __post_init__(self) -> None:
        if self.n_features != "auto" and not is_count(self.n_features, 1):
            refuse("n_features", self.n_features, "'auto' or a whole number from 1")
        weight = self.min_weight
        if weight is not None and not (isinstance(weight, Real) and 0 <= float(weight) < 1):
            refuse("min_weight", weight, "None or a number from 0 to below 1")

    @property
    def by_validation(self) -> bool:
        return self.n_features == "auto" and self.min_weight is None

    def keeps_all(self, n_features: int) -> bool:
        """Whether every feature is kept, whatever the weights."""
        most = 1 if self.n_features == "auto" else int(self.n_features)
        return self.min_weight is None and n_features <= most

    def size(self, weights: np.ndarray) -> int:
        """How many features pass the count and the weight; it may be none."""
        size = len(weights) if self.min_weight is None else (weights > self.min_weight).sum()
        return int(size if self.n_features == "auto" else min(size, int(self.n_features)))

    def require_some(self, weights: np.ndarray) -> None:
        if not self.size(weights):
            raise RarewoodError(
                f"no feature has a weight above {self.min_weight}; the highest is "
                f"{weights.max():.3f}. Lower the least weight, or give a number of features"
            )


def ranked(weights: np.ndarray) -> np.ndarray:
    """Feature positions from best to worst; among equals, the earlier column goes first."""
    return np.argsort(-weights, kind="stable")


def best_features(weights: np.ndarray, size: int) -> np.ndarray:
    """The positions of the `size` best features, in the table's order."""
    return np.sort(ranked(weights)[:size])


def candidate_sizes(n_features: int) -> list[int]:
    """The sizes that "auto" tries, evenly spaced on a log scale, and last of all every feature."""
    top = min(n_features, _LARGEST_PART)
    n_steps = int(np.clip(round(np.log(top) / np.log(1.6)), 1, _MOST_CANDIDATES))
    sizes = np.geomspace(min(2, max(top - 1, 1)), top, n_steps).round().astype(int)
    return sorted({*sizes.tolist(), n_features})
