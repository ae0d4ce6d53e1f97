"""MSRD: rank features by relevance to the label plus distance from the other features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from rarewood.errors import refuse
from rarewood.hashing import mixed
from rarewood.jobs.runner import Runner
from rarewood.selection.pieces import ArrayPiece, Piece, ViewPiece
from rarewood.selection.redundancy import discounted, shortlist
from rarewood.selection.relevance import Moments
from rarewood.selection.separation import DISTANCES, Columns, correlations, summed_distances
from rarewood.store.view import View
from rarewood.tables.batch import Matrix

# A mean distance settles long before the features or the rows of a large table run out. It is taken
# from this many features, over as many rows as this many multiplications allow.
_MOST_REFERENCES = 256
_MOST_PRODUCTS = 1 << 33
_FEWEST_ROWS = 2048


@dataclass(frozen=True)
class MSRDSettings:
    """See `rarewood.MSRDSelector`, whose parameters these are."""

    distance: str = "euclidean"
    literal: bool = False
    distance_weight: float | str = "auto"

    def __post_init__(self) -> None:
        if self.distance not in tuple(DISTANCES):
            refuse("distance", self.distance, f"one of {', '.join(DISTANCES)}")
        weight = self.distance_weight
        if weight != "auto" and not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            refuse("distance_weight", weight, "'auto' or a number from 0")

    @property
    def weight_of_distance(self) -> float:
        if self.distance_weight != "auto":
            return float(self.distance_weight)
        # Rescaling stretches even trivial differences in distance from 0 to 1. At equal weights,
        # those carry noise past relevant features.
        return 1.0 if self.literal else 0.25

    def rank(self, view: View, runner: Runner) -> np.ndarray:
        """A score for each feature, at most 1, for all the view's labels together."""
        targets = [view.target(k) for k in range(len(view.schema.targets))]
        return _scores(
            lambda k, most_rows: ViewPiece.cut(targets[k], most_rows),
            [target.n_classes for target in targets], view.schema.n_levels, self, runner,
        )  # fmt: skip


def msrd_scores(
    X: Matrix,
    y: np.ndarray,
    weight: np.ndarray | None = None,
    n_levels: np.ndarray | None = None,
    settings: MSRDSettings | None = None,
) -> np.ndarray:
    """The scores of an array's features, float64 (n_features,), worked out on this thread.

    `X` is dense or sparse, with NaN where missing. `y` holds class codes, (n_rows,) or
    (n_rows, n_labels), with -1 for "unlabelled". `n_levels` is 0 for each numeric feature.
    """
    X = X if isinstance(X, np.ndarray) else X.tocsr()
    labels = np.asarray(y, np.intp).reshape(X.shape[0], -1).T
    weights = np.ones(X.shape[0]) if weight is None else np.asarray(weight, np.float64)

    def pieces(k: int, most_rows: int | None) -> list[Piece]:
        rows = np.flatnonzero((labels[k] >= 0) & (weights > 0))
        if most_rows and len(rows) > most_rows:
            rows = np.sort(_shuffled(rows)[:most_rows])
        return [ArrayPiece(X, labels[k], weights, rows)]

    n_levels = np.zeros(X.shape[1], np.int64) if n_levels is None else n_levels
    n_classes = np.maximum(labels.max(axis=1) + 1, 1).tolist()
    return _scores(pieces, n_classes, n_levels, settings or MSRDSettings(), Runner(1))


def _scores(
    pieces: Callable[[int, int | None], Sequence[Piece]],
    n_classes: Sequence[int],
    n_levels: np.ndarray,
    settings: MSRDSettings,
    runner: Runner,
) -> np.ndarray:
    """`pieces(k, most_rows)` gives the rows that have label k: all, or a sample."""
    literal, scores = settings.literal, np.zeros(len(n_levels))
    if literal:
        n_levels = np.zeros_like(n_levels)  # level codes are read as numbers, like class codes
    relevance, explained, fullest = np.zeros(len(n_levels)), [], None
    for k, own_classes in enumerate(n_classes):
        moments = Moments.of(pieces(k, None), n_levels, own_classes, runner)
        if not moments.totals.any():
            continue
        if literal:
            explained.append(moments.correlations(np.arange(own_classes)[None]) ** 2)
        else:
            explained.append(moments.explained(n_levels))
        relevance += np.sqrt(explained[-1].sum(axis=0)) / len(n_classes)
        if fullest is None or moments.classes[0].sum() > fullest[1].classes[0].sum():
            fullest = (k, moments)
    if fullest is None:
        return scores
    k, moments = fullest
    columns = Columns.of(moments, n_levels, raw=literal)
    if not len(columns):
        return scores

    if literal:
        length = float(moments.totals.sum())
        sums = summed_distances(
            pieces(k, None), columns, columns, settings.distance, length, runner
        )
        scores = relevance + settings.weight_of_distance * sums / len(columns)
    else:
        by_class = np.concatenate(explained)[:, columns.features]
        scores[columns.features] = _corrected(
            partial(pieces, k), columns, relevance[columns.features], by_class, settings, runner
        )
    return scores / (scores.max() if scores.max() > 0 else 1)


def _corrected(
    pieces: Callable[[int], Sequence[Piece]],
    columns: Columns,
    relevance: np.ndarray,
    explained: np.ndarray,
    settings: MSRDSettings,
    runner: Runner,
) -> np.ndarray:
    """The default scores of the features that vary. All are above 0, the constant ones' score."""

    def rows_for(n_pairs: int) -> Sequence[Piece]:
        return pieces(max(_MOST_PRODUCTS // n_pairs, _FEWEST_ROWS))

    chosen = np.sort(_shuffled(np.arange(len(columns)))[:_MOST_REFERENCES])
    rows = rows_for(len(columns) * len(chosen))
    sums = summed_distances(rows, columns, columns[chosen], settings.distance, 0.0, runner)
    n_others = len(chosen) - np.isin(np.arange(len(columns)), chosen)
    apart = _rescaled(sums / np.maximum(n_others, 1))
    scores = np.maximum(_rescaled(relevance) + settings.weight_of_distance * apart, 1e-9)
    listed = shortlist(scores, explained)
    among = correlations(rows_for(len(listed) ** 2), columns[listed], runner)
    return discounted(scores, explained, listed, among)


def _shuffled(numbers: np.ndarray) -> np.ndarray:
    """The same order every time: MSRD has no seed."""
    return numbers[np.argsort(mixed(numbers, np.uint64(1)))]


def _rescaled(values: np.ndarray) -> np.ndarray:
    """From 0 to 1. Values that differ only by rounding all give 0."""
    span = np.ptp(values)
    return (values - values.min()) / span if span > 1e-6 else np.zeros(len(values))
