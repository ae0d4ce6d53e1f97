"""The one step that imputes, encodes and scales, and the wrappers that put a model behind it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rarewood.jit import kernel
from rarewood.plain import Plain, require, require_array
from rarewood.predictors.scorer import Scorer
from rarewood.tables.batch import Matrix, dense_rows

MISSING = -1.0  # the level of an indicator that marks missing cells

# Rows are made dense and scored in blocks of about this many cells, which stay in the cache.
BLOCK_CELLS = 1 << 19


def by_blocks(function: Callable[[Matrix], np.ndarray], X: Matrix, width: int) -> np.ndarray:
    """Apply `function` to blocks of rows, given that it needs `width` cells for each row."""
    step = max(16, BLOCK_CELLS // max(1, width))
    if X.shape[0] <= step:
        return function(X)
    return np.concatenate([function(X[at : at + step]) for at in range(0, X.shape[0], step)])


@dataclass(frozen=True)
class Preprocessor(Plain, kind="preprocessor"):
    """Turns rows into finite numbers of similar size: numeric columns, then 0/1 indicators.

    A number becomes z = (x - centre) * scale, or 0 if missing, and is then squashed to
    z / sqrt(1 + (z / limit)^2), which keeps its order and bounds the pull of outliers.
    """

    numeric: np.ndarray  # int32 columns
    centres: np.ndarray  # float32, like `numeric`
    scales: np.ndarray  # float32, like `numeric`
    limit: float
    flagged: np.ndarray  # int32: the column that each indicator tests
    levels: np.ndarray  # float32: the level code that it tests for, or MISSING

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.flagged)

    def transform(self, X: Matrix) -> np.ndarray:
        """Float32 (n_rows, width)."""
        out = np.empty((X.shape[0], self.width), np.float32)
        for rows, run in dense_rows(X):
            _prepare(
                run, self.numeric, self.centres, self.scales, np.float32(self.limit),
                self.flagged, self.levels, out[rows],
            )  # fmt: skip
        return out

    def check(self) -> None:
        require_array(self.numeric, "the numeric columns", np.int32, None)
        require_array(self.centres, "the centres", np.float32, len(self.numeric))
        require_array(self.scales, "the scales", np.float32, len(self.numeric))
        require_array(self.flagged, "the indicator columns", np.int32, None)
        require_array(self.levels, "the indicator levels", np.float32, len(self.flagged))
        require(np.isfinite(self.centres).all() and np.isfinite(self.scales).all(), "bad scaling")
        require(1 <= self.limit <= 1e6, "bad scaling limit")


@kernel
def _prepare(
    X: np.ndarray,
    numeric: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    limit: np.float32,
    flagged: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    one, zero, huge = np.float32(1), np.float32(0), np.float32(1e12)
    softness = one / (limit * limit)
    for i in range(len(X)):
        row, numbers, flags = X[i], out[i, : len(numeric)], out[i, len(numeric) :]
        # Gathering first leaves loops of plain arithmetic, which the compiler vectorises.
        for j in range(len(numeric)):
            numbers[j] = row[np.uint32(numeric[j])]
        for j in range(len(numeric)):
            z = (numbers[j] - centres[j]) * scales[j]
            z = min(max(z, -huge), huge) if z == z else zero
            numbers[j] = z / np.sqrt(one + z * z * softness)
        for j in range(len(flagged)):
            flags[j] = row[np.uint32(flagged[j])]
        for j in range(len(flagged)):
            seen = flags[j] != flags[j] if levels[j] < zero else flags[j] == levels[j]
            flags[j] = one if seen else zero


def _require_within(positions: np.ndarray, size: int, what: str) -> None:
    require(((positions >= 0) & (positions < size)).all(), f"{what} is out of range")


@dataclass(frozen=True)
class Prepared(Scorer, kind="prepared"):
    """A model that takes the preprocessor's output."""

    preprocessor: Preprocessor
    scorer: Scorer

    def scores(self, X: Matrix) -> np.ndarray:
        return by_blocks(
            lambda rows: self.scorer.scores(self.preprocessor.transform(rows)),
            X,
            max(X.shape[1], self.preprocessor.width),
        )

    def check(self) -> None:
        require(isinstance(self.preprocessor, Preprocessor), "a preprocessor is missing")
        require(isinstance(self.scorer, Scorer), "a member is not a model")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        _require_within(self.preprocessor.numeric, n_features, "a numeric column")
        _require_within(self.preprocessor.flagged, n_features, "an indicator's column")
        self.scorer.check_shape(self.preprocessor.width, n_classes)


@dataclass(frozen=True)
class Narrowed(Scorer, kind="narrowed"):
    """A model that was trained on some of the features or some of the classes."""

    scorer: Scorer
    columns: np.ndarray | None  # int32 positions among the features; None for all
    known: np.ndarray  # bool (n_classes,); the other classes score 0

    def scores(self, X: Matrix) -> np.ndarray:
        shares = np.zeros((X.shape[0], len(self.known)))
        shares[:, self.known] = self.scorer.scores(
            X if self.columns is None else X[:, self.columns]
        )
        return shares

    def check(self) -> None:
        require(isinstance(self.scorer, Scorer), "a member is not a model")
        require_array(self.known, "a member's classes", np.bool_, None)
        if self.columns is not None:
            require_array(self.columns, "a member's columns", np.int32, None)

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require(len(self.known) == n_classes, "a member has the wrong number of classes")
        if self.columns is not None:
            _require_within(self.columns, n_features, "a member's column")
            n_features = len(self.columns)
        self.scorer.check_shape(n_features, int(self.known.sum()))
