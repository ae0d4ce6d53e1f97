# mypy: allow-untyped-defs
"""Grow trees, depth first, into the arrays of `predictors.trees.Trees`."""

from typing import NamedTuple

import numpy as np

from rarewood.forest.bags import CLASS_BITS, CLASS_MASK, POSITION_SHIFT, WEIGHT_MASK, draw_bag
from rarewood.forest.lists import mark, spread, tally_listed
from rarewood.forest.nodes import estimate_shares, write_leaf, write_split
from rarewood.forest.sorting import is_worth_sorting, try_sorted
from rarewood.forest.splitting import (
    SLOTS,
    THIN_FLOOR,
    clear,
    impurity,
    tally_far,
    tally_near,
    thin,
    try_feature,
)
from rarewood.hashing import GOLDEN, mix
from rarewood.intrinsics import prefetch
from rarewood.jit import bare_inlined, bare_kernel

u = np.uint64

_CACHE_BYTES = u(600_000)
_FEW_BINS = u(32)  # make a histogram cheaper than any sorting
_IMPORTANCE_UNITS = 2.0**40


class _Split(NamedTuple):
    gain: float
    feature: np.uint64
    cut: np.uint64  # how many of `Work.best_order` go left; 0 if there is no split
    left_share: float
    n_bins: np.uint64  # in `Work.best_order`


@bare_kernel
def grow_trees(
    bins, pool, starts, widths, skipped, features, limits, work, out, salts, roots, importances
):
    """Grow a tree for each row of `starts`, while `out` has room. Returns how many were grown.

    Each of `salts` is replaced by the salt that drew its tree's bag.
    """
    for tree in range(len(starts)):
        if max(out.used[0], out.used[2]) + len(work.bag) > len(out.rules):
            return tree
        n, salts[tree] = draw_bag(
            pool, starts[tree], widths, skipped, salts[tree], work.chosen, work.bag
        )
        roots[tree] = _grow(bins, n, salts[tree], features, limits, work, out)
        total = 0.0
        for gain in work.gains:
            total += gain
        # Whole numbers add up to the same sum however the trees are shared among tasks.
        for j in range(len(work.gains) if total > 0 else 0):
            importances[j] += np.int64(work.gains[j] / total * _IMPORTANCE_UNITS)
    return len(starts)


@bare_inlined
def _grow(bins, n_rows, state, features, limits, work, out):
    """Grow one tree on the first `n_rows` entries of the bag, and return its root."""
    waiting, n_classes = work.waiting, len(work.present)
    for j in range(len(work.deck)):
        work.deck[j], work.gains[j] = j, 0.0
    for c in range(n_classes):
        work.pure_leaves[c], work.waiting_shares[0, c] = 0, 1 / n_classes
    _add_up(work.bag, u(0), n_rows, work.waiting_totals[0])
    waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = 0, n_rows, 0, -1
    top = root = 0
    while top >= 0:
        start, stop, depth, word = (
            u(waiting[top, 0]),
            u(waiting[top, 1]),
            waiting[top, 2],
            waiting[top, 3],
        )
        totals, n_present = work.waiting_totals[top], u(0)
        for c in range(n_classes):
            if totals[c]:
                work.present[n_present] = c
                n_present += u(1)
        split = _Split(0.0, u(0), u(0), 0.0, u(0))
        deep, small = depth >= limits.max_depth, stop - start < u(limits.min_samples_split)
        # Should a sample of the rows offer no split, all of them are asked.
        for sampled in (True, False):
            if n_present > 1 and not (split.cut or deep or small):
                if sampled and stop - start <= THIN_FLOOR:
                    continue
                state += GOLDEN
                split = _best_split(
                    bins,
                    start,
                    stop,
                    sampled,
                    totals,
                    n_present,
                    mix(state),
                    features,
                    limits,
                    work,
                )
        shares = work.waiting_shares[top]
        if limits.smooth or not split.cut:
            estimate_shares(totals, stop - start, limits.smooth and depth > 0, shares)
        if not split.cut:
            node = write_leaf(shares, n_present, limits, work, out)
            top -= 1
        else:
            work.gains[split.feature] += max(split.gain, 0.0)
            node = write_split(split, features, work, out)
            middle = _partition(bins, split.feature, start, stop, features.lists, work)
            left = top + (middle - start <= stop - middle)
            right = 2 * top + 1 - left
            smaller = work.waiting_totals[top + 1]
            first, last = (start, middle) if left > top else (middle, stop)
            _add_up(work.bag, first, last, smaller)
            for c in range(n_classes):
                totals[c] -= smaller[c]
                work.waiting_shares[top + 1, c] = shares[c]
            waiting[left, 0], waiting[left, 1], waiting[left, 3] = start, middle, 4 * node + 2
            waiting[right, 0], waiting[right, 1], waiting[right, 3] = middle, stop, 4 * node + 3
            waiting[left, 2] = waiting[right, 2] = depth + 1
            top += 1
        if word < 0:
            root = node
        else:
            out.words[word] = node
    return root


@bare_inlined
def _add_up(bag, start, stop, totals):
    """Each class's weight. Rows are in order of class, so the running sum stays in a register."""
    for c in range(len(totals)):
        totals[c] = 0
    label = total = u(0)
    for i in range(start, stop):
        entry = bag[u(i)]
        total = total * u(entry & CLASS_MASK == label) + (entry >> CLASS_BITS & WEIGHT_MASK)
        label = entry & CLASS_MASK
        totals[label] = total


@bare_inlined
def _best_split(bins, start, stop, sampled, totals, n_present, state, features, limits, work):
    """Draw features without replacement; go past their number only while none can split."""
    deck, stride, rows, at_hand = work.deck, u(len(work.deck)), work.bag, stop - start
    for c in range(n_present):
        work.factors[work.present[u(c)]] = 1.0
    n_sampled = thin(work, start, stop, totals, n_present, state) if sampled else u(0)
    if n_sampled:
        rows, start, stop = work.spare, u(0), n_sampled
    whole = impurity(totals, work.present, n_present, limits.entropy)
    best = _Split(-1.0 - whole, u(0), u(0), 0.0, u(0))
    wanted, tried = u(limits.features_a_node), u(0)
    # A tiny node is often split perfectly by one of its first features.
    most = u(4) if at_hand < u(10) else u(SLOTS)
    sorting = not limits.entropy and is_worth_sorting(at_hand, n_present)
    marked = stop - start > features.lists.fewest_rows
    if marked:
        mark(features.lists, rows, start, stop, u(1))
        _add_up(rows, start, stop, work.tallied)
    while tried < stride and (tried < wanted or not best.cut) and best.gain < whole * (1 - 1e-12):
        slot = n = u(0)
        for _ in range(min(most, wanted - tried if tried < wanted else wanted, stride - tried)):
            state = state * u(6364136223846793005) + u(1442695040888963407)
            pick = tried + ((state >> u(32)) * (stride - tried) >> u(32))
            feature = deck[pick]
            deck[pick], deck[tried] = deck[tried], feature
            tried += u(1)
            if sorting and features.n_bins[feature] > _FEW_BINS and not features.nominal[feature]:
                gain, cut, left_share = try_sorted(
                    bins, stride, start, at_hand, feature, work, totals, n_present, whole, best.gain
                )
                if cut:
                    best = _Split(gain, feature, cut, left_share, at_hand)
            else:
                work.drawn[n], work.slots[n] = feature, slot
                slot += (features.n_bins[feature] + u(31)) & ~u(31)
                n += u(1)
        if n and n_present > 2:
            _lead_with_heaviest(totals, work.present, n_present)
        drawn, slots, n_left = work.drawn, work.slots, n
        if marked:
            n_left = tally_listed(features, stop - start, n, n_present, work)
            drawn, slots = work.unlisted[0], work.unlisted[1]
        if n_left > 2 and at_hand * min(stride, u(64) * n_left) > _CACHE_BYTES:
            tally_far(bins, stride, rows, start, stop, drawn, slots, n_left, work.hist)
        else:
            tally_near(bins, stride, rows, start, stop, drawn, slots, n_left, work.hist)
        for k in range(n):
            feature = work.drawn[u(k)]
            gain, cut, left_share, n_occupied = try_feature(
                work, work.slots[u(k)], features.n_bins[feature], features.nominal[feature],
                totals, n_present, limits.entropy, whole, best.gain,
            )  # fmt: skip
            if cut:
                best = _Split(gain, feature, cut, left_share, n_occupied)
        clear(work.hist, work.present, n_present, slot)
    if marked:
        mark(features.lists, rows, start, stop, u(0))
    return best


@bare_inlined
def _lead_with_heaviest(totals, present, n_present):
    for k in range(1, np.int64(n_present)):
        label, at = present[k], k
        while at and totals[present[at - 1]] < totals[label]:
            present[at] = present[at - 1]
            at -= 1
        present[at] = label


@bare_inlined
def _partition(bins, feature, start, stop, lists, work):
    """Move the left rows to the front, keeping their order. Each entry is written to both sides,
    and only one side's end advances: there is no branch to mispredict."""
    bag, spare, goes_right = work.bag, work.spare, work.goes_right
    middle, n_right = start, u(0)
    stride, column, flip = u(len(work.deck)), feature, u(0)
    listed = lists.lengths[feature] < stop - start
    if listed:
        spread(lists, feature, u(1))
        bins, stride, column, flip = lists.column, u(1), u(0), u(lists.usual[feature])
    far = (stop - start) * min(stride, u(256)) > _CACHE_BYTES and stride > u(16)
    for i in range(start, stop):
        entry = bag[u(i)]
        if far:
            prefetch(
                bins, (bag[min(u(i) + u(48), stop - u(1))] >> POSITION_SHIFT) * stride + column
            )
        side = u(goes_right[bins[(entry >> POSITION_SHIFT) * stride + column] ^ flip])
        bag[middle] = spare[n_right] = entry
        middle += u(1) - side
        n_right += side
    for i in range(n_right):
        bag[middle + u(i)] = spare[u(i)]
    if listed:
        spread(lists, feature, u(0))
    return middle
