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
THIN_RATIO, THIN_FLOOR, THIN_CEILING = u(6), u(256), u(4096)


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
def sort_by_share(work, slot, n, label, n_present):
    """Order levels by their share of one class; with two classes the best set is then a prefix."""
    hist, order, shares = work.hist, work.order, work.sums[0]
    for k in range(n):
        level, total = order[u(k)], 0.0
        for c in range(n_present):
            other = work.present[u(c)]
            total += hist[other * PLANE + slot + level] * work.factors[other]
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
def sweep_two(work, slot, n, totals, entropy, whole, best):
    """The best cut of `work.order` in a node of two classes, if its gain beats `best`.

    Returns the gain, the number of bins before the cut (0 if no cut does), and their share of
    the node's weight.
    """
    hist, order, zero, one = work.hist, work.order, work.present[0], work.present[1]
    zeros, ones = zero * PLANE + slot, one * PLANE + slot
    all0, all1 = float(totals[zero]), float(totals[one])
    factor0, factor1, total = work.factors[zero], work.factors[one], all0 + all1
    # Gini's gain is skew^2 / (left * right) times this scale. For entropy the same expression
    # (chi-squared) bounds the gain from above, so logarithms are taken only for the contenders.
    scale = total / (all0 * all1) if entropy else 2 / total
    bar, cut, weight = best / scale, u(0), 0.0
    sum0 = sum1 = 0
    for k in range(n - u(1)):
        sum0 += np.int64(hist[zeros + order[u(k)]])
        sum1 += np.int64(hist[ones + order[u(k)]])
        left0, left1 = sum0 * factor0, sum1 * factor1
        skew, left = left1 * all0 - left0 * all1, left0 + left1
        sizes = left * (total - left)
        if skew * skew > bar * sizes:
            if entropy:
                gain = whole - xlogx(left) - xlogx(total - left)
                gain += xlogx(left0) + xlogx(left1) + xlogx(all0 - left0) + xlogx(all1 - left1)
            else:
                gain = skew * skew / sizes * scale
            if gain > best:
                best, bar, cut, weight = gain, gain / scale, u(k) + u(1), left
    return best, cut, weight / total


@bare_inlined
def sweep_many(work, slot, n, n_present, totals, entropy, whole, best):
    """As `sweep_two`, for any number of classes."""
    hist, order, sums = work.hist, work.order, work.sums
    for k in range(n):
        sums[0, u(k)] = sums[1, u(k)] = sums[2, u(k)] = 0.0
    total = 0.0
    for c in range(n_present):
        label = work.present[u(c)]
        plane, of_class, factor = label * PLANE + slot, float(totals[label]), work.factors[label]
        total += of_class
        running = 0
        for k in range(n - u(1)):  # apart, so that the arithmetic below is vectorised
            running += np.int64(hist[plane + order[u(k)]])
            work.running[u(k)] = running
        before, left_term, right_term = -1.0, 0.0, 0.0
        for k in range(n - u(1)):
            left = work.running[u(k)] * factor
            if not entropy:
                left_term, right_term = left * left, (of_class - left) ** 2
            elif left != before:
                before, left_term, right_term = left, xlogx(left), xlogx(of_class - left)
            sums[0, u(k)] += left
            sums[1, u(k)] += left_term
            sums[2, u(k)] += right_term
    cut, weight = u(0), 0.0
    for k in range(n - u(1)):
        left, left_terms, right_terms = sums[0, u(k)], sums[1, u(k)], sums[2, u(k)]
        if entropy:
            gain = whole - xlogx(left) - xlogx(total - left) + left_terms + right_terms
        else:
            gain = whole - total + left_terms / left + right_terms / (total - left)
        if gain > best:
            best, cut, weight = gain, u(k) + u(1), left
    return best, cut, weight / total


@bare_inlined
def try_feature(work, slot, n_bins, nominal, totals, n_present, entropy, whole, best):
    """Try each way to order one feature's bins. If a cut beats `best`, its order is kept in
    `work.best_order`. Returns as the sweeps do, and the number of occupied bins."""
    order = work.order
    n = list_occupied(work.hist, slot, n_bins, work.present, n_present, order)
    best_cut, left_share = u(0), 0.0
    # Missing values (bin 0) are tried first and last; levels in the order of each leading class.
    n_orders = 1 + (order[0] == 0)
    if nominal:
        n_orders = 1 if n_present == 2 else min(np.int64(n_present), 4)
    for attempt in range(n_orders if n > 1 else 0):
        if nominal:
            sort_by_share(work, slot, n, work.present[u(attempt)], n_present)
        elif attempt:
            for k in range(n - u(1)):
                order[u(k)] = order[u(k) + u(1)]
            order[n - u(1)] = 0
        if n_present == 2:
            best, cut, share = sweep_two(work, slot, n, totals, entropy, whole, best)
        else:
            best, cut, share = sweep_many(work, slot, n, n_present, totals, entropy, whole, best)
        if cut:
            best_cut, left_share = cut, share
            for k in range(n):
                work.best_order[u(k)] = order[u(k)]
    return best, best_cut, left_share, n


@bare_inlined
def clear(hist, present, n_present, n_cells):
    for c in range(n_present):
        plane = present[u(c)] * PLANE
        for k in range(n_cells):
            hist[plane + u(k)] = 0


@bare_inlined
def thin(work, start, stop, totals, n_present, luck):
    """Copy an even sample of a large node to `work.spare`, and return its size, or 0 for none.

    Thousands of common rows say little more about a split than the few rare ones allow. So a class
    keeps only so many rows for each row outside the largest class, and `work.factors` restores its
    weight. The split that is found still divides all the node's rows.
    """
    bag, ends = work.bag, work.class_ends
    first, largest = start, u(0)
    for c in range(n_present):  # rows stay in order of class, as the classes in `present` are
        low, high = first, stop
        while low < high:
            middle = (low + high) >> u(1)
            if bag[middle] & CLASS_MASK <= work.present[u(c)]:
                low = middle + u(1)
            else:
                high = middle
        ends[u(c)], largest, first = low, max(largest, low - first), low
    most = min(max(THIN_RATIO * (stop - start - largest), THIN_FLOOR), THIN_CEILING)
    if u(2) * largest < u(3) * most:
        return u(0)
    n, first = u(0), start
    for c in range(n_present):
        size, weight = ends[u(c)] - first, u(0)
        step = (size << u(32)) // min(size, most)
        at = (first << u(32)) + luck % step
        for _ in range(min(size, most)):
            work.spare[n] = entry = bag[at >> u(32)]
            weight += entry >> CLASS_BITS & WEIGHT_MASK
            n, at = n + u(1), at + step
        work.factors[work.present[u(c)]] = totals[work.present[u(c)]] / weight
        first = ends[u(c)]
    return n
