# mypy: allow-untyped-defs
"""Find a small node's best Gini split by sorting its rows.

A histogram costs the classes times the bins, nearly all of them empty in a small node of several
classes. Sorting costs the same for any number of classes. A row's place is the count of smaller
keys, which vector instructions find without a branch.
"""

import numpy as np

from rarewood.forest.bags import CLASS_BITS, CLASS_MASK, POSITION_SHIFT, WEIGHT_MASK
from rarewood.intrinsics import count_below
from rarewood.jit import bare_inlined

u = np.uint64

MOST_SORTED = 256  # rows: a key has a byte for the bin and a byte for the row
_ROWS_A_CLASS = u(32)  # up to about here, sorting is the quicker
_LANES = u(32)
KEY_ROOM = MOST_SORTED + int(_LANES)


@bare_inlined
def is_worth_sorting(n_rows, n_present):
    return n_rows <= min(u(MOST_SORTED), _ROWS_A_CLASS * (n_present - u(1)))


@bare_inlined
def try_sorted(bins, stride, start, n, feature, work, totals, n_present, whole, best):
    """As `splitting.try_feature` for a numeric feature, with a bin in the order for each row."""
    best_cut, left_share = u(0), 0.0
    for missing_last in range(2):
        _sort(bins, stride, start, n, feature, u(missing_last), work)
        best, cut, share = _sweep(work, n, totals, n_present, whole, best)
        if cut:
            best_cut, left_share = cut, share
            for k in range(n):
                work.best_order[u(k)] = work.order[u(k)]
        if work.order[0]:
            break
    return best, best_cut, left_share


@bare_inlined
def _sort(bins, stride, start, n, feature, shift, work):
    """Put the rows in `work.spare` and their bins in `work.order`. A `shift` of 1 wraps bin 0,
    the missing values, around to the end."""
    keys, places = work.keys, work.places
    for i in range(n):
        cell = bins[(work.bag[start + u(i)] >> POSITION_SHIFT) * stride + feature]
        # With the top bit flipped, signed comparison gives the unsigned order.
        keys[u(i)], places[u(i)] = np.int16(((cell - shift) << u(8) | u(i)) ^ u(0x8000)), 0
    for i in range(_LANES):
        keys[n + u(i)] = 0x7FFF
    first = u(0)
    while first < n:
        for i in range(n):
            places[u(i)] += count_below(keys, first, keys[u(i)])
        first += _LANES
    for i in range(n):
        work.spare[places[u(i)]] = work.bag[start + u(i)]
        work.order[places[u(i)]] = (u(keys[u(i)] >> 8) + u(0x80) + shift) & u(255)


@bare_inlined
def _sweep(work, n, totals, n_present, whole, best):
    """Move the sorted rows to the left side one at a time. Returns as `splitting.sweep_two`.

    The sums of squared class weights are exact: so few rows weigh under 2^30.
    """
    lefts, order = work.lefts, work.order
    total = right_squares = 0
    for c in range(n_present):
        label = work.present[u(c)]
        lefts[label], of_class = 0, np.int64(totals[label])
        total, right_squares = total + of_class, right_squares + of_class * of_class
    cut, weight, left, left_squares, top = u(0), 0, 0, 0, 0.0
    for k in range(n - u(1)):
        entry = work.spare[u(k)]
        label, moved = entry & CLASS_MASK, np.int64(entry >> CLASS_BITS & WEIGHT_MASK)
        twice = 2 * lefts[label] + moved
        lefts[label] += moved
        left, left_squares = left + moved, left_squares + moved * twice
        right_squares -= moved * (2 * np.int64(totals[label]) - twice)
        near, far = float(left), float(total - left)
        score = (left_squares * far + right_squares * near) / (near * far)
        work.sums[0, u(k)] = score = score * (order[u(k)] != order[u(k) + u(1)])
        top = score if score > top else top
    if top <= max(best - whole + total, 0.0):
        return best, u(0), 0.0
    while True:
        weight += np.int64(work.spare[cut] >> CLASS_BITS & WEIGHT_MASK)
        cut += u(1)
        if work.sums[0, cut - u(1)] == top:
            return whole - total + top, cut, weight / total
