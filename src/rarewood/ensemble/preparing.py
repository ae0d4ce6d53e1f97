"""Fitting the preprocessor."""

import numpy as np

from rarewood.predictors.preprocessor import BLOCK_CELLS, MISSING, Preprocessor

# Centres and scales come from this many rows, or as many as fit in _SAMPLE_CELLS.
_SAMPLE_ROWS = 4000
_SAMPLE_CELLS = 1 << 22

# Indicators are limited to this many, or to six for each column if that is more. Rarer levels
# get none, so that many columns of many levels cannot blow up the width.
_INDICATORS = 2000
_GRADES = 6


def fit_preprocessor(X: np.ndarray, n_levels: np.ndarray, style: str) -> Preprocessor:
    """Choose the scaling of the rows X, float32 (n_rows, n_features), whose order is arbitrary.

    The "standard" style uses mean and standard deviation, and squashes only far outliers. The
    "robust" style uses the median and the spread of the middle of the data, and squashes firmly,
    which spreads skewed columns out; it leaves two-valued columns as far apart as indicators.
    "graded" is "robust" plus an indicator for each value of a column of a few small whole numbers.
    Constant columns are dropped.
    """
    low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    numeric = np.flatnonzero((n_levels == 0) & (low < high))
    n_sampled = max(200, min(_SAMPLE_ROWS, _SAMPLE_CELLS // X.shape[1]))
    sample = X[:: -(-len(X) // n_sampled)]
    centres, spreads = np.zeros((2, len(numeric)))
    step = max(1, BLOCK_CELLS // len(sample))
    for at in range(0, len(numeric), step):
        columns = numeric[at : at + step]
        centres[at : at + step], spreads[at : at + step] = _locate(sample[:, columns].T, style)
    # A column can vary and still be constant in the sample.
    ranges = np.minimum(high[numeric].astype(np.float64) - low[numeric], 1e38)
    spreads = np.where(spreads > 0, spreads, ranges)
    discrete = n_levels > 0
    if style == "graded":
        whole = ~(sample != np.rint(sample)).any(axis=0, where=~np.isnan(sample))
        discrete |= whole & (low >= 0) & (high >= low + 2) & (high < _GRADES)
    flagged, levels = _indicators(X, discrete)
    if not len(numeric) + len(flagged):
        flagged, levels = np.zeros(1), np.full(1, MISSING)  # learners need one column
    return Preprocessor(
        numeric.astype(np.int32),
        centres.astype(np.float32),
        np.clip(1 / spreads, 1e-37, 1e37).astype(np.float32),
        10.0 if style == "standard" else 3.0,
        flagged.astype(np.int32),
        levels.astype(np.float32),
    )


def _locate(columns: np.ndarray, style: str) -> tuple[np.ndarray, np.ndarray]:
    """The centre and spread of the finite values in each row of `columns`."""
    finite = np.isfinite(columns)
    counts = np.maximum(finite.sum(axis=1), 1)
    values = np.where(finite, columns, 0).astype(np.float64)
    means = values.sum(axis=1) / counts
    deviations = np.sqrt(np.sum(((values - means[:, None]) * finite) ** 2, axis=1) / counts)
    if style == "standard":
        return means, deviations
    ordered = np.sort(np.where(finite, columns, np.float32(np.nan)), axis=1)
    ranks = np.rint((counts[:, None] - 1) * np.array([0, 0.16, 0.5, 0.84, 1])).astype(np.intp)
    low, lower, median, upper, high = np.nan_to_num(
        np.take_along_axis(ordered, ranks, axis=1).astype(np.float64)
    ).T
    spreads = np.where(upper > lower, (upper - lower) / 2, deviations)
    two_valued = ((values == low[:, None]) | (values == high[:, None]) | ~finite).all(axis=1)
    return median, np.where(two_valued, (high - low) / np.sqrt(2), spreads)


def _indicators(X: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and level of each indicator: nominal levels, and missing cells of any column."""
    found = [np.empty((0, 3))]
    for column in np.flatnonzero(discrete | np.isnan(X.min(axis=0))):
        cells = X[:, column]
        counts = np.array([np.isnan(cells).sum()])
        if discrete[column]:
            counts = np.append(counts, np.bincount(cells[cells >= 0].astype(np.intp)))
        seen = np.flatnonzero((counts > 0) & (counts < len(X)))
        found.append(np.column_stack([np.full(len(seen), column), seen + MISSING, counts[seen]]))
    table = np.concatenate(found)
    commonest = np.argsort(-table[:, 2], kind="stable")[: max(_INDICATORS, 6 * X.shape[1])]
    return table[np.sort(commonest), 0], table[np.sort(commonest), 1]
