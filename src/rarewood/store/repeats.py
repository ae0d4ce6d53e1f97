"""Which identical rows are copies, to be held out together, and which are equal by chance.

Holding out all the rows of one pattern would leave a table of a few patterns nothing to learn from.
Holding copies out apart flatters every score.
"""

import numpy as np

from rarewood.store.binning import Binning
from rarewood.tables.batch import Matrix, dense_rows

_FEW_REPEATS = 0.02  # of the rows
_DROWNING_TWINS = 50  # so many rows that are equal by chance outweigh a row's own copies
_FEW_PATTERNS = 20


def least_chance(
    sample: Matrix, hashes: np.ndarray, n_distinct: int, binning: Binning, n_rows: int
) -> float:
    """The chance under independent features from which a row's repeats are no leak.

    It is low only if the whole table has no more repeats than chance explains.
    """
    wary = max(0.5 / n_distinct, min(_DROWNING_TWINS / n_rows, 1 / _FEW_PATTERNS))
    if len(hashes) < n_rows or n_distinct > (1 - _FEW_REPEATS) * n_rows:
        return wary
    trusting = 0.1 / n_distinct  # a new row would often equal one of these
    order = np.argsort(hashes)  # several times as fast as the stable sort of `np.unique`
    ends = np.flatnonzero(np.append(np.diff(hashes[order]), 1))
    counts = np.diff(ends, prepend=-1)
    bins, positions = np.empty((n_distinct, sample.shape[1]), np.uint8), np.arange(n_distinct)
    for rows, run in dense_rows(sample[order[ends]]):
        binning.encode(run, bins, positions[rows])
    chances = binning.chances(bins, positions, trusting)
    doubtful = (chances > 0) & (chances < wary)
    if not doubtful.any():
        return wary
    # A row's twins beyond those of chance: 0 on average, and 1 if every row is there twice.
    excess = np.average((counts - 1 - (n_rows - 1) * chances)[doubtful], weights=counts[doubtful])
    return wary if excess > min(0.2 + 2 / np.sqrt(doubtful.sum()), 0.6) else trusting
