# mypy: allow-untyped-defs
"""Find a node's best split from histograms of its rows.

The histogram array has one plane for each class; within a plane, each feature being tried has a
slot of its bins. It is all zeros between uses. Indices are unsigned throughout, which spares
Numba's check for negative ones.
"""

import numpy as np

from rarewood.forest.bags import CLASS_BITS, CLASS_MASK, POSITION_SHIFT, WEIGHT_MASK
from rarewood.intrinsics import lowest_bit, nonzero_bits, prefetch
from rarewood.jit import bare_inlined

u = np.uint64

SLOTS = 32  # features tallied in one pass over the rows
PLANE = u(SLOTS * 256 + 16)  # the 16 keeps the classes' planes out of each other's cache sets
AHEAD = u(12)  # rows between asking for a cell and using it


@bare_inlined
def unpack(entry, stride):
    """A bag entry's first cell in the bins, its class's plane, and its weight."""
    weight = np.uint32(entry >> CLASS_BITS & WEIGHT_MASK)
    return (entry >> POSITION_SHIFT) * stride, (entry & CLASS_MASK) * PLANE, weight


@bare_inlined
def tally_far(bins, stride, bag, start, stop, features, slots, n_features, hist):
    """For rows too many to be in the cache: visit each once, and ask for later ones early."""
    for i in range(start, stop):
        row, plane, weight = unpack(bag[u(i)], stride)
        later = (bag[min(u(i) + AHEAD, stop - u(1))] >> POSITION_SHIFT) * stride
        for k in range(n_features):
            feature = features[u(k)]
            prefetch(bins, later + feature)
            hist[plane + slots[u(k)] + bins[row + feature]] += weight


@bare_inlined
def tally_near(bins, stride, bag, start, stop, features, slots, n_features, hist):
    """For rows in the cache: four features a pass, held in registers."""
    k = u(0)
    while k + u(4) <= n_features:
        f0, f1, f2, f3 = features[k], features[k + u(1)], features[k + u(2)], features[k + u(3)]
        s0, s1, s2, s3 = slots[k], slots[k + u(1)], slots[k + u(2)], slots[k + u(3)]
        for i in range(start, stop):
            row, plane, weight = unpack(bag[u(i)], stride)
            b0, b1, b2, b3 = bins[row + f0], bins[row + f1], bins[row + f2], bins[row + f3]
            hist[plane + s0 + b0] += weight
            hist[plane + s1 + b1] += weight
            hist[plane + s2 + b2] += weight
            hist[plane + s3 + b3] += weight
        k += u(4)
    while k < n_features:
        feature, slot = features[k], slots[k]
        for i in range(start, stop):
            row, plane, weight = unpack(bag[u(i)], stride)
            hist[plane + slot + bins[row + feature]] += weight
        k += u(1)


@bare_inlined
def list_occupied(hist, slot, n_bins, present, n_present, order):
    """Write a slot's bins that hold any row to `order`, rising. Returns their number."""
    n = first = u(0)
    while first < n_bins:
        bits = u(0)
        for c in range(n_present):
            at = present[u(c)] * PLANE + slot + first
            bits |= nonzero_bits(hist, at)
            if first + u(32) < n_bins:
                bits |= nonzero_bits(hist, at + u(32)) << u(32)
        while bits:
            order[n] = first + lowest_bit(bits)
            n += u(1)
            bits &= bits - u(1)
        first += u(64)
    return n


@bare_inlined
def sort_by_share(hist, slot, label, present, n_present, order, n, shares):
    """Order levels by their share of one class; with two classes the best set is then a prefix."""
    for k in range(n):
        level, total = order[u(k)], 0.0
        for c in range(n_present):
            total += hist[present[u(c)] * PLANE + slot + level]
        share, at = hist[label * PLANE + slot + level] / total, u(k)
        while at and shares[at - u(1)] > share:
            shares[at], order[at] = shares[at - u(1)], order[at - u(1)]
            at -= u(1)
        shares[at], order[at] = share, level


@bare_inlined
def xlogx(x):
    return x * np.log(x) if x > 0 else 0.0


@bare_inlined
def impurity(totals, present, n_present, entropy):
    """A node's impurity times its weight: the gain of a split that leaves both sides pure."""
    total = terms = 0.0
    for c in range(n_present):
        weight = float(totals[present[u(c)]])
        total += weight
        terms += xlogx(weight) if entropy else weight * weight
    return xlogx(total) - terms if entropy else total - terms / total


@bare_inlined
def sweep_two(hist, slot, order, n, present, totals, entropy, whole, best):
    """The best cut of `order` in a node of two classes, if its gain beats `best`.

    Returns the gain and the number of bins before the cut, which is 0 if none does.
    """
    zeros, ones = present[0] * PLANE + slot, present[1] * PLANE + slot
    all0, all1 = float(totals[present[0]]), float(totals[present[1]])
    total = all0 + all1
    # Gini's gain is skew^2 / (left * right) times this scale. For entropy the same expression
    # (chi-squared) bounds the gain from above, so logarithms are taken only for the contenders.
    scale = total / (all0 * all1) if entropy else 2 / total
    bar, cut = best / scale, u(0)
    left0 = left1 = 0.0
    for k in range(n - u(1)):
        left0 += hist[zeros + order[u(k)]]
        left1 += hist[ones + order[u(k)]]
        skew, left = left1 * all0 - left0 * all1, left0 + left1
        sizes = left * (total - left)
        if skew * skew > bar * sizes:
            if entropy:
                gain = whole - xlogx(left) - xlogx(total - left)
                gain += xlogx(left0) + xlogx(left1) + xlogx(all0 - left0) + xlogx(all1 - left1)
            else:
                gain = skew * skew / sizes * scale
            if gain > best:
                best, bar, cut = gain, gain / scale, u(k) + u(1)
    return best, cut


@bare_inlined
def sweep_many(hist, slot, order, n, present, n_present, totals, entropy, whole, best, sums):
    """As `sweep_two`, for any number of classes. `sums` is scratch, (3, 256)."""
    for k in range(n):
        sums[0, u(k)] = sums[1, u(k)] = sums[2, u(k)] = 0.0
    total = 0.0
    for c in range(n_present):
        plane, of_class = present[u(c)] * PLANE + slot, float(totals[present[u(c)]])
        total += of_class
        left = left_term = 0.0
        right_term = xlogx(of_class) if entropy else 0.0
        for k in range(n - u(1)):
            added = hist[plane + order[u(k)]]
            left += added
            if not entropy:
                left_term, right_term = left * left, (of_class - left) ** 2
            elif added:
                left_term, right_term = xlogx(left), xlogx(of_class - left)
            sums[0, u(k)] += left
            sums[1, u(k)] += left_term
            sums[2, u(k)] += right_term
    cut = u(0)
    for k in range(n - u(1)):
        left, left_terms, right_terms = sums[0, u(k)], sums[1, u(k)], sums[2, u(k)]
        if entropy:
            gain = whole - xlogx(left) - xlogx(total - left) + left_terms + right_terms
        else:
            gain = whole - total + left_terms / left + right_terms / (total - left)
        if gain > best:
            best, cut = gain, u(k) + u(1)
    return best, cut


@bare_inlined
def try_feature(work, slot, n_bins, nominal, totals, n_present, entropy, whole, best):
    """Try each way to order one feature's bins, and clear its slot.

    If a cut beats `best`, its order goes to `work.best_order` and its left side's class weights to
    `work.left`. Returns the gain, the bins before the cut (0 if there is none) and in all.
    """
    hist, order, present = work.hist, work.order, work.present
    n = list_occupied(hist, slot, n_bins, present, n_present, order)
    best_cut = u(0)
    # Missing values (bin 0) are tried first and last; levels in the order of each leading class.
    n_orders = (
        (1 if n_present == 2 else min(np.int64(n_present), 4)) if nominal else 1 + (order[0] == 0)
    )
    for attempt in range(n_orders if n > 1 else 0):
        if nominal:
            label = present[u(attempt)]
            sort_by_share(hist, slot, label, present, n_present, order, n, work.sums[0])
        elif attempt:
            for k in range(n - u(1)):
                order[u(k)] = order[u(k) + u(1)]
            order[n - u(1)] = 0
        if n_present == 2:
            best, cut = sweep_two(hist, slot, order, n, present, totals, entropy, whole, best)
        else:
            best, cut = sweep_many(
                hist, slot, order, n, present, n_present, totals, entropy, whole, best, work.sums
            )
        if cut:
            best_cut = cut
            for k in range(n):
                work.best_order[u(k)] = order[u(k)]
            for c in range(n_present):
                left = u(0)
                for k in range(cut):
                    left += hist[present[u(c)] * PLANE + slot + order[u(k)]]
                work.left[present[u(c)]] = left
    for c in range(n_present):
        plane = present[u(c)] * PLANE + slot
        for k in range(n):
            hist[plane + order[u(k)]] = 0
    return best, best_cut, n
