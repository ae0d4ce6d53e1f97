# mypy: allow-untyped-defs
"""Tally a column that nearly always holds one value from a list of its other cells.

In a table of counts or indicators, a large node has far more rows than a column has such cells.
The usual bin gets whatever weight is left, so the histograms, and the trees, are the same.
"""

from typing import NamedTuple

import numpy as np

from rarewood.forest.bags import POSITION_SHIFT
from rarewood.forest.splitting import PLANE, unpack
from rarewood.intrinsics import lowest_bit, nonzero_bits
from rarewood.jit import bare_inlined, bare_kernel
from rarewood.store.binning import Binning

u = np.uint64

_MOST_UNUSUAL = 0.04  # of a listed column's cells
_FEWEST_LISTED = 0.25  # of the columns, for lists to repay their making
_SLACK = 2  # a task's rows may have more unusual cells than the table's sample
_CELLS_A_ROW = u(4)  # so many cells of a list are tallied in the time of one row of a node
_UNLISTED = u(1 << 40)  # a length that no node reaches


class Lists(NamedTuple):
    """For each feature, the cells of a task's rows that are outside its usual bin."""

    usual: np.ndarray  # uint8 (n_features,)
    starts: np.ndarray  # uint64 (n_features + 1,)
    lengths: np.ndarray  # uint64 (n_features,)
    positions: np.ndarray  # uint32: a cell's row in the bins
    cells: np.ndarray  # uint8
    marks: np.ndarray  # uint32: for each row of the bins, its weight and class if it is in the node
    column: np.ndarray  # uint8, likewise: see `spread`
    fewest_rows: np.uint64  # of a node that is worth marking


def _room(binning: Binning, numbers: np.ndarray, n_rows: float) -> int:
    """How many cells of so many rows may be listed."""
    unusual = -np.expm1(binning.commonness[binning.starts[numbers] + binning.usual[numbers]])
    thin = unusual < _MOST_UNUSUAL
    return int(_SLACK * n_rows * unusual[thin].sum()) if thin.mean() > _FEWEST_LISTED else 0


def lists_bytes(binning: Binning, numbers: np.ndarray, n_rows: float, n_positions: int) -> int:
    """The memory of `make_lists` for so many rows, among `n_positions` rows of bins."""
    room = _room(binning, numbers, n_rows)
    return room and 5 * (room + n_positions)


def make_lists(
    binning: Binning, numbers: np.ndarray, bins: np.ndarray, positions: np.ndarray
) -> Lists:
    """`bins` has a column for each of the features `numbers`; its rows at `positions` are used."""
    usual, sizes = binning.usual[numbers], np.zeros(len(numbers), u)
    flags = np.zeros(len(numbers) + 32, np.uint32)
    if room := _room(binning, numbers, len(positions)):
        counting = _blank(usual, sizes, 0)
        _fill(bins, positions, flags, counting)
        counts, order = counting.lengths, np.argsort(counting.lengths)
        sizes = counts * (counts < _MOST_UNUSUAL * len(positions))
        sizes[order[np.cumsum(counts[order]) > room]] = 0
    lists = _blank(usual, sizes, len(bins) if sizes.any() else 0)
    if not sizes.any():
        return lists._replace(lengths=np.full(len(sizes), _UNLISTED))
    _fill(bins, positions, flags, lists)
    listed = lists.lengths == sizes
    lists.lengths[~listed] = _UNLISTED
    return lists._replace(fewest_rows=u(2 * sizes[listed].mean() / _CELLS_A_ROW))


def _blank(usual: np.ndarray, sizes: np.ndarray, n_positions: int) -> Lists:
    starts = np.append(u(0), np.cumsum(sizes))
    by_cell, by_row = (
        (np.zeros(n, np.uint32), np.zeros(n, np.uint8)) for n in (starts[-1], n_positions)
    )
    return Lists(usual, starts, np.zeros_like(sizes), *by_cell, *by_row, _UNLISTED)


@bare_kernel
def _fill(bins, positions, unusual, lists):
    """Count each feature's unusual cells, and write down those that its list has room for."""
    for position in positions:
        row = bins[position]
        for j in range(len(row)):
            unusual[j] = row[j] != lists.usual[j]
        for first in range(0, len(row), 32):
            bits = nonzero_bits(unusual, first)
            while bits:
                j = u(first) + lowest_bit(bits)
                bits &= bits - u(1)
                at = lists.starts[j] + lists.lengths[j]
                lists.lengths[j] += u(1)
                if at < lists.starts[j + u(1)]:
                    lists.positions[at], lists.cells[at] = position, row[j]


@bare_inlined
def mark(lists, bag, start, stop, inside):
    """Put these entries' rows in the node if `inside` is 1, or take them out again if 0."""
    for i in range(start, stop):
        lists.marks[bag[u(i)] >> POSITION_SHIFT] = np.uint32(bag[u(i)] * inside)


@bare_inlined
def spread(lists, feature, shown):
    """Make `lists.column` a feature's bins XOR its usual one if `shown` is 1, or zeros if 0.

    Unlike a column of a wide table, it stays in the cache.
    """
    for k in range(lists.starts[feature], lists.starts[feature + u(1)]):
        lists.column[lists.positions[u(k)]] = (lists.cells[u(k)] ^ lists.usual[feature]) * shown


@bare_inlined
def tally_listed(features, n_rows, n_drawn, n_present, work):
    """Tally the marked rows for the drawn features whose lists are short enough.

    The others go to `work.unlisted`. Returns their number.
    """
    lists, hist, n_others = features.lists, work.hist, u(0)
    for turn in range(n_drawn):
        feature, slot = work.drawn[u(turn)], work.slots[u(turn)]
        if lists.lengths[feature] > _CELLS_A_ROW * n_rows:
            work.unlisted[0, n_others], work.unlisted[1, n_others] = feature, slot
            n_others += u(1)
            continue
        for k in range(lists.starts[feature], lists.starts[feature + u(1)]):
            _, plane, weight = unpack(u(lists.marks[lists.positions[u(k)]]), u(0))
            hist[plane + slot + lists.cells[u(k)]] += weight
        for c in range(n_present):
            label = work.present[u(c)]
            at, rest = label * PLANE + slot, np.uint32(work.tallied[label])
            for b in range(features.n_bins[feature]):
                rest = np.uint32(rest - hist[at + u(b)])
            hist[at + lists.usual[feature]] = rest
    return n_others
