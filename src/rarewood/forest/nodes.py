# mypy: allow-untyped-defs
"""Write a growing tree's leaves and splits into the arrays of `predictors.trees.Trees`."""

import numpy as np

from rarewood.jit import bare_inlined
from rarewood.predictors.walking import MISSING, SET_BYTES

u = np.uint64


@bare_inlined
def estimate_shares(totals, n_rows, smooth, shares):
    """Turn the parent's class `shares` into the node's. If `smooth`, they count as one more row
    beside the node's own.

    A pure leaf of two rows then says less than one of two thousand, and rows that no tree calls
    rare are still ranked by how near they came.
    """
    total = 0.0
    for c in range(len(totals)):
        total += totals[c]
    own = n_rows / (n_rows + u(smooth)) if total else 0.0
    for c in range(len(totals)):
        shares[c] = (1 - own) * shares[c] + own / max(total, 1.0) * totals[c]


@bare_inlined
def write_leaf(shares, n_present, limits, work, out):
    """Returns the leaf's code. Leaves that give everything to one class are stored only once."""
    winner = 0
    for c in range(len(shares)):
        winner = c if shares[c] > shares[winner] else winner
    whole = (limits.hard and n_present > 0) or (n_present == 1 and not limits.smooth)
    if whole and work.pure_leaves[winner]:
        return np.int64(work.pure_leaves[winner])
    leaf = out.used[2]
    out.used[2] += 1
    for c in range(len(shares)):
        out.leaves[leaf, c] = np.float64(c == winner) if whole else shares[c]
    if whole:
        work.pure_leaves[winner] = ~leaf
    return ~leaf


@bare_inlined
def write_split(found, features, work, out):
    """Record the split and fill `work.goes_right`. Values never seen join the heavier side."""
    feature, cut, n, heavier_right = found.feature, found.cut, found.n_bins, found.left_share < 0.5
    order, goes_right, split = work.best_order, work.goes_right, out.used[0]
    out.used[0] += 1
    out.words[4 * split + 1] = features.numbers[feature]
    if features.nominal[feature]:
        for b in range(256):
            goes_right[b] = heavier_right
        for k in range(n):
            goes_right[order[u(k)]] = u(k) >= cut
        level_set = out.used[1]
        out.used[1] += 1
        for byte in range(SET_BYTES):
            bits = 0
            for bit in range(8):
                # Level c has bin c + 1, and the missing level wraps around to bin 0.
                bits |= goes_right[(8 * byte + bit + 1) & MISSING] << bit
            out.sets[level_set, byte] = bits
        out.floats[4 * split], out.rules[split] = np.nan, level_set
        return split
    below, above = np.int64(order[cut - u(1)]), np.int64(order[cut])
    # The threshold lies midway through the bins that the node does not have.
    last_left = (below + above - 1) // 2 if above else np.int64(features.n_bins[feature]) - 1
    missing_right = order[0] != 0 and (order[n - u(1)] == 0 or heavier_right)
    if not below:  # the missing values alone go left: turn the split around
        last_left, missing_right = np.int64(features.n_bins[feature]) - 1, True
    for b in range(256):
        goes_right[b] = b > last_left
    goes_right[0] = out.rules[split] = missing_right
    out.floats[4 * split] = features.edges[features.edge_starts[feature] + last_left]
    return split
