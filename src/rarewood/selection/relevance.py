"""MSRD's first pass over the rows: each feature's range, and its correlation with the label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.jit import inlined, kernel
from rarewood.jobs.runner import Runner
from rarewood.selection.pieces import Piece
from rarewood.tables.batch import Matrix


@dataclass(frozen=True)
class Moments:
    """Weighted sums over rows, float64. Those of several pieces add up."""

    classes: np.ndarray  # (2, n_classes): each class's rows, and their weight
    sums: np.ndarray  # (n_classes, n_features)
    missing: np.ndarray  # (n_classes, n_features): the weight of rows without a value
    squares: np.ndarray  # (n_features,)
    low: np.ndarray
    high: np.ndarray
    levels: np.ndarray  # (n_slots, n_classes): each nominal feature's levels, then "missing"

    @classmethod
    def of(
        cls, pieces: Sequence[Piece], n_levels: np.ndarray, n_classes: int, runner: Runner
    ) -> "Moments":
        total = cls.empty(n_levels, n_classes)
        task_bytes = pieces[0].peak_bytes(len(n_levels)) + 4 * total.sums.nbytes
        tasks = [(piece, n_levels, n_classes) for piece in pieces]
        for own in runner.stream("Measuring relevance", _measure, tasks, task_bytes):
            for name in ("classes", "sums", "missing", "squares", "levels"):
                getattr(total, name)[:] += getattr(own, name)
            np.minimum(total.low, own.low, out=total.low)
            np.maximum(total.high, own.high, out=total.high)
        return total

    @classmethod
    def empty(cls, n_levels: np.ndarray, n_classes: int) -> "Moments":
        n = len(n_levels)
        return cls(
            np.zeros((2, n_classes)), np.zeros((n_classes, n)), np.zeros((n_classes, n)),
            np.zeros(n), np.full(n, np.inf), np.full(n, -np.inf),
            np.zeros((level_starts(n_levels)[-1], n_classes)),
        )  # fmt: skip

    @property
    def totals(self) -> np.ndarray:
        return self.classes[1]

    @property
    def varies(self) -> np.ndarray:
        return self.high > self.low

    @property
    def means(self) -> np.ndarray:
        known = self.totals.sum() - self.missing.sum(axis=0)
        return self.sums.sum(axis=0) / np.where(known > 0, known, 1)

    def correlations(self, codings: np.ndarray) -> np.ndarray:
        """|Pearson's r| (n_codings, n_features) with the label, read as the numbers in each row of
        `codings` (n_codings, n_classes). A missing value counts as the feature's mean."""
        means, totals = self.means, self.totals
        centred = self.sums - (totals[:, None] - self.missing) * means
        variation = np.maximum(self.squares - self.sums.sum(axis=0) * means, 0) * self.varies
        codings = codings - (codings @ totals / totals.sum())[:, None]
        scale = np.sqrt(np.outer(codings**2 @ totals, variation))
        return np.minimum(np.abs(codings @ centred) / np.where(scale > 0, scale, np.inf), 1)

    def explained(self, n_levels: np.ndarray) -> np.ndarray:
        """Each class's part of each feature's squared relevance, (n_present, n_features).

        A number's parts add up to the share of its variance that lies between the classes. Two
        classes have one part, the squared correlation.
        """
        present = np.flatnonzero(self.totals)
        if len(present) < 2:
            return np.zeros((1, len(n_levels)))
        by_class = self.correlations(np.eye(len(self.totals))[present])
        if n_levels.any():
            by_class[:, n_levels > 0] = self._correlation_ratios(n_levels, present).T
        parts = (1 - self.totals[present, None] / self.totals.sum()) * by_class**2
        return parts if len(present) > 2 else parts.sum(axis=0, keepdims=True)

    def _correlation_ratios(self, n_levels: np.ndarray, present: np.ndarray) -> np.ndarray:
        """The correlation that the best numbering of its levels gives each nominal feature, less
        what each level past the second would add by chance: (n_nominal, n_present)."""
        starts = level_starts(n_levels)[:-1][n_levels > 0]
        tallies, total = self.levels[:, present], self.totals.sum()
        sizes, rates = tallies.sum(axis=1, keepdims=True), self.totals[present] / total
        between = (tallies - sizes * rates) ** 2 / np.where(sizes > 0, sizes, 1)
        explained = np.add.reduceat(between, starts) / (total * rates * (1 - rates))
        spare = np.maximum(np.add.reduceat((sizes > 0).astype(int), starts) - 2, 0)
        chance = spare / max(self.classes[0].sum() - 1, 1)
        return np.sqrt(np.clip((explained - chance) / (1 - chance), 0, 1))


def level_starts(n_levels: np.ndarray) -> np.ndarray:
    """Where each feature's slots start in `Moments.levels`, and last their number."""
    return np.append(0, np.cumsum(np.where(n_levels > 0, n_levels + 1, 0)))


def level_slots(codes: Matrix, n_levels: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The slot of each cell of some nominal columns, whose `n_levels` and `starts` these are."""
    codes = codes if isinstance(codes, np.ndarray) else codes.toarray()
    return starts + np.where((codes >= 0) & (codes < n_levels), codes, n_levels).astype(np.intp)


def _measure(piece: Piece, n_levels: np.ndarray, n_classes: int) -> Moments:
    own = Moments.empty(n_levels, n_classes)
    out = (own.sums, own.missing, own.squares, own.low, own.high)
    nominal = np.flatnonzero(n_levels)
    starts = level_starts(n_levels)[nominal]
    for X, y, weight in piece.runs():
        own.classes[:] += [np.bincount(y, each, n_classes) for each in (None, weight)]
        if isinstance(X, np.ndarray):
            _add_dense(np.require(X, requirements=["C", "W"]), y, weight, out)
        else:
            X.sum_duplicates()
            _add_sparse(X.data, X.indices.astype(np.intp), X.indptr.astype(np.intp), y, weight, out)
            has_zero = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
            np.minimum(own.low, 0, out=own.low, where=has_zero)
            np.maximum(own.high, 0, out=own.high, where=has_zero)
        if len(nominal):
            cells = level_slots(X[:, nominal], n_levels[nominal], starts) * n_classes + y[:, None]
            tally = np.bincount(cells.ravel(), np.repeat(weight, len(nominal)), own.levels.size)
            own.levels[:] += tally.reshape(-1, n_classes)
    return own


@kernel
def _add_dense(X: np.ndarray, y: np.ndarray, weight: np.ndarray, out: tuple) -> None:
    sums, missing, squares, low, high = out
    for i in range(len(X)):
        row, own_sums, own_missing, w = X[i], sums[y[i]], missing[y[i]], weight[i]
        for j in range(len(row)):
            _add(np.float64(row[j]), w, j, own_sums, own_missing, squares, low, high)


@kernel
def _add_sparse(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    out: tuple,
) -> None:
    sums, missing, squares, low, high = out
    for i in range(len(y)):
        own_sums, own_missing, w = sums[y[i]], missing[y[i]], weight[i]
        for k in range(starts[i], starts[i + 1]):
            _add(np.float64(values[k]), w, columns[k], own_sums, own_missing, squares, low, high)


@inlined
def _add(value, weight, j, sums, missing, squares, low, high):  # type: ignore[no-untyped-def]
    known = abs(value) < np.inf
    counted = value if known else 0.0
    sums[j] += weight * counted
    squares[j] += weight * counted * counted
    missing[j] += 0.0 if known else weight
    low[j] = value if known & (value < low[j]) else low[j]
    high[j] = value if known & (value > high[j]) else high[j]
