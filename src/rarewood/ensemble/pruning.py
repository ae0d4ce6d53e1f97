"""Pruning the pool by k-means: members that err alike form a cluster, and its best survives."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

# Distances (n_a, n_b) between two sets of members, each given as a row of per-row errors.
Distance: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

_ROUNDS = 100


def cluster_by_mistakes(wrong: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """The published form. `wrong` is bool (n_members, n_rows); returns each member's cluster.

    Two members are the closer the more rows both get wrong. The start is random distinct members,
    and a cluster's centre is the member nearest to its row-by-row majority.
    """
    vectors = wrong.astype(np.float64)
    distinct = list({row.tobytes(): m for m, row in enumerate(wrong)}.values())
    start = rng.choice(distinct, min(k, len(distinct)), replace=False)
    return _k_means(vectors, start, _shared_mistakes, lambda rows: 1.0 * (rows.mean(axis=0) > 0.5))


def cluster_by_residuals(residuals: np.ndarray, k: int, best: int) -> np.ndarray:
    """The default form, on real-valued errors (n_members, n_rows), with Euclidean distance.

    It starts from the `best` member, then takes each time the one farthest from those taken.
    """
    distances = _squared_distances(residuals, residuals)
    start = [best]
    while len(start) < k and (gaps := distances[start].min(axis=0)).max() > 1e-9:
        start.append(int(gaps.argmax()))
    return _k_means(residuals, np.array(start), _squared_distances, lambda rows: rows.mean(axis=0))


def survivors(clusters: np.ndarray, losses: np.ndarray) -> list[int]:
    """The member of least loss in each cluster, best first."""
    order = np.argsort(losses, kind="stable")
    _, firsts = np.unique(clusters[order], return_index=True)
    return order[np.sort(firsts)].tolist()


def _k_means(
    vectors: np.ndarray,
    centres: np.ndarray,
    distance: Distance,
    middle: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Lloyd's rounds, with members as the centres. Empty clusters are dropped."""
    distances = distance(vectors, vectors)
    for _ in range(_ROUNDS):
        _, clusters = np.unique(distances[:, centres].argmin(axis=1), return_inverse=True)
        moved = []
        for cluster in range(clusters.max() + 1):
            inside = np.flatnonzero(clusters == cluster)
            gaps = distance(vectors[inside], middle(vectors[inside])[None])
            moved.append(inside[gaps.round(9).argmin()])
        if np.array_equal(moved, centres):
            break
        centres = np.array(moved)
    return clusters


def _shared_mistakes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return 1 / (a @ b.T)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sum(a * a, axis=1)[:, None] + np.sum(b * b, axis=1) - 2 * a @ b.T
