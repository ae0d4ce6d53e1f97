"""MSRD's second pass: how far, on average, each feature's column lies from the other columns.

Every distance follows from the columns' inner products. A task adds those up over the rows for one
tile of features against reference features, and returns one sum a feature, so no
features-by-features matrix is ever held.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from rarewood.jit import kernel
from rarewood.jobs.runner import Runner
from rarewood.selection.pieces import RUN_CELLS, Piece
from rarewood.selection.relevance import Moments, level_slots, level_starts
from rarewood.tables.batch import Matrix

# How much of the Euclidean, the cosine and the Tanimoto measure each distance takes.
DISTANCES = {
    "euclidean": (1.0, 0.0, 0.0),
    "cosine": (0.0, 1.0, 0.0),
    "tanimoto": (0.0, 0.0, 1.0),
    "mean": (1 / 3, 1 / 3, 1 / 3),
}
_TILE_FEATURES = 4096
_TILE_REFERENCES = 1024
_SPARSE_SHARE = 0.1  # of the cells; a fuller table is multiplied sooner when made dense
_TINY = 1e-10  # a ratio with a smaller denominator counts as 0


@dataclass(frozen=True)
class Columns:
    """Some features. Column j is compared as `offset + unit * (x - centre) / span`.

    Products are taken of the last factor alone, which is small and centred, so float32 will do.
    """

    features: np.ndarray
    centre: np.ndarray
    span: np.ndarray
    offset: np.ndarray
    unit: np.ndarray
    n_levels: np.ndarray
    starts: np.ndarray  # of a nominal feature's slots in `numbering`
    numbering: np.ndarray  # the number that stands for each level; not indexed by feature

    @classmethod
    def of(cls, moments: Moments, n_levels: np.ndarray, raw: bool) -> "Columns":
        """The features as they are if `raw`; else those that vary, each scaled from 0 to 1."""
        centre, varies = moments.means, moments.varies
        low, span = np.where(varies, moments.low, 0), np.ones(len(centre))
        np.subtract(moments.high, moments.low, out=span, where=varies)
        starts, numbering = level_starts(n_levels), np.zeros(len(moments.levels), np.float32)
        rarest = np.where(moments.totals > 0, moments.totals, np.inf).argmin()
        for j in np.flatnonzero(n_levels):
            # Levels have no order of their own: they take that of their share of the rarest class.
            tallies = moments.levels[starts[j] : starts[j + 1]]
            seen = np.flatnonzero(tallies.any(axis=1))
            sizes = tallies[seen].sum(axis=1)
            places = np.argsort(np.lexsort((sizes, tallies[seen, rarest] / sizes)))
            numbering[starts[j] + seen] = places
            centre[j], low[j] = np.average(places, weights=sizes), 0
            varies[j], span[j] = len(seen) > 1, max(len(seen) - 1, 1)
        offset, unit = (centre, span) if raw else ((centre - low) / span, np.ones(len(span)))
        every = cls(np.arange(len(span)), centre, span, offset, unit, n_levels, starts, numbering)
        return every[np.flatnonzero(varies | raw)]

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, which: np.ndarray | slice) -> "Columns":
        own = {field.name: getattr(self, field.name)[which] for field in fields(self)[:-1]}
        return Columns(**own, numbering=self.numbering)

    def centred(self, X: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """float32 rows whose plain inner products are the weighted ones. `X` is overwritten."""
        nominal = np.flatnonzero(self.n_levels)
        slots = level_slots(X[:, nominal], self.n_levels[nominal], self.starts[nominal])
        X[:, nominal] = self.numbering[slots]
        _centre(X, self.centre, 1 / self.span, np.sqrt(weight))
        return X

    def sparse_products(
        self, X: Matrix, weight: np.ndarray, centred: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The products of these numeric columns with some `centred` ones, and their sums of
        squares, from CSR rows. Only the cells that are set cost anything."""
        j, roots = X.indices, np.sqrt(weight)
        row = np.repeat(np.arange(len(weight)), np.diff(X.indptr))
        zero = -self.centre / self.span  # what an empty cell becomes
        steps = np.where(np.isfinite(X.data), X.data / self.span[j], -zero[j])
        squares = np.bincount(j, weight[row] * steps * (steps + 2 * zero[j]), len(self))
        scaled = type(X)(((steps * roots[row]).astype(np.float32), j, X.indptr), X.shape)
        products = scaled.T @ centred
        products += np.outer(zero.astype(np.float32), roots.astype(np.float32) @ centred)
        return products, squares + zero**2 * weight.sum()


@kernel
def _centre(X: np.ndarray, centre: np.ndarray, factor: np.ndarray, roots: np.ndarray) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            value = X[i, j]
            X[i, j] = (value - centre[j]) * factor[j] * roots[i] if abs(value) < np.inf else 0.0


def summed_distances(
    pieces: Sequence[Piece],
    columns: Columns,
    references: Columns,
    distance: str,
    literal_rows: float,
    runner: Runner,
) -> np.ndarray:
    """For each column, the sum of its distances to the references other than itself.

    With `literal_rows` above 0, columns count as that many rows long, and cosine and Tanimoto are
    the similarities themselves. Otherwise they count as one row long, and those are taken from 1.
    """
    tiles = [
        (slice(first, first + _TILE_FEATURES), slice(other, other + _TILE_REFERENCES))
        for first in range(0, len(columns), _TILE_FEATURES)
        for other in range(0, len(references), _TILE_REFERENCES)
    ]
    mix = DISTANCES[distance]
    tasks = [(pieces, columns[own], references[other], mix, literal_rows) for own, other in tiles]
    height, width = min(len(columns), _TILE_FEATURES), min(len(references), _TILE_REFERENCES)
    sums = np.zeros(len(columns))
    found = runner.map("Measuring distances", _tile, tasks, _tile_bytes(pieces, height, width))
    for (own, _), part in zip(tiles, found, strict=True):
        sums[own] += part
    return sums


def correlations(pieces: Sequence[Piece], columns: Columns, runner: Runner) -> np.ndarray:
    """Pearson's r between each two of a few columns, float64."""
    needed = _tile_bytes(pieces, len(columns), len(columns))
    ((products, (squares, _), _),) = runner.map(
        "Measuring redundancy", _products, [(pieces, columns, columns)], needed
    )
    norms = np.sqrt(np.maximum(squares, _TINY))
    return products / np.outer(norms, norms)


def _tile_bytes(pieces: Sequence[Piece], height: int, width: int) -> int:
    return pieces[0].peak_bytes(height + width) + 12 * height * width + 8 * RUN_CELLS


def _products(
    pieces: Sequence[Piece], columns: Columns, references: Columns
) -> tuple[np.ndarray, list[np.ndarray], float]:
    """The centred columns' products with the references, each side's sums of squares, and the
    weight of the rows."""
    wanted = np.union1d(columns.features, references.features)
    places = [np.searchsorted(wanted, side.features) for side in (columns, references)]
    products = np.zeros((len(columns), len(references)), np.float32)
    squares, total = [np.zeros(len(columns)), np.zeros(len(references))], 0.0
    for X, _, weight in (run for piece in pieces for run in piece.runs(wanted)):
        is_sparse = not (isinstance(X, np.ndarray) or columns.n_levels.any())
        is_sparse = is_sparse and X.nnz < _SPARSE_SHARE * X.shape[0] * X.shape[1]
        step = max(1, RUN_CELLS // len(references if is_sparse else wanted))
        for start in range(0, len(weight), step):
            rows, own = X[start : start + step], weight[start : start + step]
            right = references.centred(_dense(rows, places[1]), own)
            if is_sparse:
                found, left_squares = columns.sparse_products(rows[:, places[0]], own, right)
            else:
                same = columns is references
                left = right if same else columns.centred(_dense(rows, places[0]), own)
                found, left_squares = left.T @ right, np.einsum("ij,ij->j", left, left)
            products += found
            squares[0] += left_squares
            squares[1] += np.einsum("ij,ij->j", right, right)
        total += weight.sum()
    return products, squares, total


def _dense(rows: Matrix, places: np.ndarray) -> np.ndarray:
    return rows.take(places, axis=1) if isinstance(rows, np.ndarray) else rows[:, places].toarray()


def _tile(
    pieces: Sequence[Piece],
    columns: Columns,
    references: Columns,
    mix: tuple[float, float, float],
    literal_rows: float,
) -> np.ndarray:
    products, squares, total = _products(pieces, columns, references)
    length = literal_rows or 1.0
    sides = []
    for side, own in zip((columns, references), squares, strict=True):
        unit, offset = side.unit * np.sqrt(length / total), side.offset * np.sqrt(length)
        sides.append((side.features, unit, offset, own * unit**2))
    sums = np.empty(len(columns))
    _sum_distances(products, sides[0], sides[1], mix, literal_rows > 0, sums)
    return sums


def _sum_distances(
    products: np.ndarray, own: tuple, others: tuple, mix: tuple, literal: bool, out: np.ndarray
) -> None:
    """Each side is (features, units, offsets, variations), scaled to the columns' length."""
    features, units, offsets, variations = others
    squares = variations + offsets * offsets
    norms = np.sqrt(squares)
    sign, base = (1.0, 0.0) if literal else (-1.0, mix[1] + mix[2])
    for i in range(len(out)):
        feature, unit, offset, variation = own[0][i], own[1][i], own[2][i], own[3][i]
        square, row, total = variation + offset * offset, products[i], 0.0
        norm = np.sqrt(square)
        for j in range(len(row)):
            covariation = row[j] * unit * units[j]
            apart = variation + variations[j] - 2 * covariation + (offset - offsets[j]) ** 2
            apart = apart if apart > 0 else 0.0
            inner, lengths = covariation + offset * offsets[j], norm * norms[j]
            cosine = inner / lengths if lengths >= _TINY else 0.0
            tanimoto = inner / (apart + inner) if apart + inner >= _TINY else 0.0
            measure = mix[0] * np.sqrt(apart) + base + sign * (mix[1] * cosine + mix[2] * tanimoto)
            total += measure if features[j] != feature else 0.0
        out[i] = total


# Reordering the sum is what lets the square roots and divisions run several at a time.
_sum_distances = kernel(_sum_distances, fastmath={"reassoc"})
