"""CASP's measure of a contact map: how many of its most confident pairs are right."""

import numpy as np

from rarewood.bio.proteins.chain import MAX_LENGTH, MIN_SEPARATION

# The separations of each range, both ends included.
RANGES = {"short": (MIN_SEPARATION, 11), "medium": (12, 23), "long": (24, MAX_LENGTH)}
# A list holds the L / divisor best pairs of a chain with L observed residues.
DIVISORS = {"top_l": 1, "top_l2": 2, "top_l5": 5}
KEYS = tuple(f"{span}_{top}" for span in RANGES for top in DIVISORS)


def likeliest(probability: np.ndarray, top: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The `top` best pairs i < j of a map (L, L) that is NaN elsewhere, or all; the best first."""
    cells = np.flatnonzero(~np.isnan(probability))
    order = np.argsort(-probability.ravel()[cells], kind="stable")[:top]
    return np.divmod(cells[order], len(probability))


def top_precisions(
    separation: np.ndarray, score: np.ndarray, contact: np.ndarray, length: int
) -> np.ndarray:
    """One chain's precisions in the order of `KEYS`; NaN for a range in which it has no pair."""
    precisions = []
    for low, high in RANGES.values():
        inside = (separation >= low) & (separation <= high)
        for divisor in DIVISORS.values():
            precisions.append(_precision(score[inside], contact[inside], length // divisor))
    return np.array(precisions)


def _precision(score: np.ndarray, contact: np.ndarray, size: int) -> float:
    if not len(score):
        return np.nan
    size = min(max(size, 1), len(score))
    cut = np.partition(score, -size)[-size]
    above = score > cut
    # Pairs that tie for the last places share them, so the order of the rows does not matter.
    return (contact[above].sum() + (size - above.sum()) * contact[score == cut].mean()) / size


def summarise_precisions(
    by_chain: np.ndarray,
) -> tuple[dict[str, float | None], dict[str, list[float]]]:
    """Means of rows of `top_precisions`, and their 95% intervals, over the chains with a range."""
    from scipy.special import stdtrit

    means: dict[str, float | None] = {}
    intervals = {}
    for key, column in zip(KEYS, by_chain.T, strict=True):
        known = column[~np.isnan(column)]
        means[key] = float(known.mean()) if len(known) else None
        if len(known) > 1:
            reach = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / len(known) ** 0.5
            intervals[key] = np.clip(known.mean() + np.array([-reach, reach]), 0, 1).tolist()
    return means, intervals
