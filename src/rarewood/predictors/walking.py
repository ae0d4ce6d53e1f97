# mypy: allow-untyped-defs
"""Walk blocks of rows through trees.

Near the root, many of a block's rows are at one split, and vector instructions send 64 of them at
a time, as bits. Where they have thinned out, each row goes on alone; but all take one step before
any takes the next, without a branch, so that the processor overlaps their cache misses.
"""

from typing import NamedTuple

import numpy as np

from rarewood.intrinsics import (
    bits_above,
    bits_at_most,
    count_bits,
    fill_where,
    lowest_bit,
    prefetch,
)
from rarewood.jit import bare_inlined, bare_kernel

u = np.uint64  # unsigned indices spare Numba's check for negative ones

# A level set has a bit for each level code; the last bit stands for a missing or unknown level.
MISSING = 255
SET_BYTES = 32

_BLOCK_CELLS = 160_000  # stay in the second-level cache
_WIDE = u(128)  # columns, from which a step's cells are worth asking for before they are read
_MOST_COLUMNS = 8192  # copied; on a sparse table, crowds stay together for hundreds of splits
_MOST_WAITING = 64


class Arrays(NamedTuple):
    roots: np.ndarray
    words: np.ndarray  # the splits, as int32
    floats: np.ndarray  # the same memory, as float32
    rules: np.ndarray
    sets: np.ndarray


class Block(NamedTuple):
    """Scratch for one block of rows."""

    columns: np.ndarray  # copies of the columns that crowded splits have asked for
    copied: np.ndarray  # which features those are
    places: np.ndarray  # for each feature, its place among them, from 1
    waiting: np.ndarray  # a stack of nodes,
    crowds: np.ndarray  # each with its rows as bits; last, the rows that go on alone
    rows: np.ndarray  # the rows that walk alone,
    at: np.ndarray  # and where each is
    reached: np.ndarray  # each row's last known node

    @classmethod
    def allocate(cls, n_rows: int, n_features: int) -> "Block":
        n_words = min(max(_BLOCK_CELLS // 64 // n_features, 4), 16, n_rows // 64 + 1)
        n_columns = min(n_features, _MOST_COLUMNS)
        return cls(
            np.empty(n_columns * 64 * n_words, np.float32),
            np.empty(n_columns, np.uint32),
            np.zeros(n_features, np.uint16),
            np.empty(_MOST_WAITING, np.int32),
            np.empty((_MOST_WAITING + 1, n_words), u),
            np.empty(64 * n_words, np.uint32),
            *np.empty((2, 64 * n_words), np.int32),
        )


@bare_kernel
def walk(X, voters, trees, leaves, block, out):
    """Add each tree's leaf to `out`. `voters` is empty, or has a bit for each tree and row."""
    size, width = len(block.rows), leaves.shape[1]
    # Copying a column pays sooner if other trees will ask for it too.
    reuse = 4.0 + 64.0 * len(trees.roots) / X.shape[1]
    for start in range(0, len(X), size):
        rows, sums = X[start : start + size], out[start : start + size]
        n_columns = np.int64(0)  # a literal would have the callee compiled twice
        for tree in range(len(trees.roots)):
            for w in range(size // 64):
                left = len(rows) - 64 * w
                bits = ~u(0) if left >= 64 else (u(1) << u(max(left, 0))) - u(1)
                if len(voters) and bits:
                    bits &= voters[tree, start // 64 + w]
                block.crowds[0, w] = bits
            for i in range(len(rows)):
                block.reached[i] = 0
            block.waiting[0] = trees.roots[tree]
            n_alone, n_columns = _walk_in_crowds(rows, trees, block, n_columns, reuse)
            _walk_alone(rows, trees, block, n_alone)
            for i in range(len(rows)):
                prefetch(leaves, u(max(~block.reached[i], 0)) * u(width))
            for i in range(len(rows)):
                code = block.reached[i]
                leaf, counts = np.uint32(max(~code, 0)), np.float32(code < 0)
                if width == 2:
                    first, second = leaves[leaf, 0] * counts, leaves[leaf, 1] * counts
                    sums[u(i), 0] += first
                    sums[u(i), 1] += second
                else:
                    for c in range(width):
                        sums[u(i), u(c)] += leaves[leaf, u(c)] * counts
        for k in range(n_columns):
            block.places[block.copied[k]] = 0


@bare_inlined
def _walk_in_crowds(rows, trees, block, n_columns, reuse):
    """Returns how many rows are left to walk alone, and how many columns are now copied."""
    crowds, size = block.crowds, u(len(block.rows))
    n_words, n_alone, top = size >> u(6), u(0), 0
    alone = crowds[_MOST_WAITING]
    for w in range(n_words):
        alone[u(w)] = 0
    while top >= 0:
        node, crowd = block.waiting[u(top)], crowds[u(top)]
        count = u(0)
        for w in range(n_words):
            count += count_bits(crowd[u(w)])
        if node >= 0 and count > u(8) + n_words and top + 1 < _MOST_WAITING:
            split = u(node) << u(2)
            feature, threshold = np.uint32(trees.words[split + u(1)]), trees.floats[split]
            place = u(block.places[feature])
            if not place and count * reuse > size and n_columns < len(block.copied):
                for i in range(len(rows)):
                    block.columns[u(n_columns) * size + u(i)] = rows[u(i), feature]
                block.copied[n_columns] = feature
                n_columns += 1
                block.places[feature] = place = u(n_columns)
            if place and not np.isnan(threshold):
                column, right = (place - u(1)) * size, crowds[u(top + 1)]
                missing_right = trees.rules[u(node)]
                for w in range(n_words):
                    at = column + (u(w) << u(6))
                    if missing_right:
                        above = ~bits_at_most(block.columns, at, threshold)
                    else:
                        above = bits_above(block.columns, at, threshold)
                    right[u(w)] = crowd[u(w)] & above
                    crowd[u(w)] &= ~above
                block.waiting[u(top)] = trees.words[split + u(2)]
                block.waiting[u(top + 1)] = trees.words[split + u(3)]
                top += 1
                continue
        for w in range(n_words if count else u(0)):
            fill_where(block.reached, u(w) << u(6), crowd[u(w)], node)
            alone[u(w)] |= crowd[u(w)] if node >= 0 else u(0)
        top -= 1
    for w in range(n_words):
        bits = alone[u(w)]
        while bits:
            row = (u(w) << u(6)) + lowest_bit(bits)
            block.rows[n_alone], block.at[n_alone] = row, block.reached[row]
            n_alone += u(1)
            bits &= bits - u(1)
    return n_alone, n_columns


@bare_inlined
def _walk_alone(rows, trees, block, n):
    words, floats, width = trees.words, trees.floats, u(rows.shape[1])
    while n:
        for k in range(n if width >= _WIDE else u(0)):
            split = u(np.uint32(block.at[u(k)])) << u(2)
            prefetch(rows, block.rows[u(k)] * width + np.uint32(words[split + u(1)]))
        kept = u(0)
        for k in range(n):
            row, split = block.rows[u(k)], u(np.uint32(block.at[u(k)])) << u(2)
            value, threshold = rows[row, np.uint32(words[split + u(1)])], floats[split]
            side = u(value > threshold)
            if np.isnan(value) | np.isnan(threshold):
                side = u(trees.rules[split >> u(2)])
                if np.isnan(threshold):
                    level = u(value) if 0 <= value < MISSING else u(MISSING)
                    side = u(trees.sets[side, level >> u(3)]) >> (level & u(7)) & u(1)
            block.at[kept] = block.reached[row] = child = words[split + u(2) + side]
            block.rows[kept] = row
            prefetch(words, u(max(child, 0)) << u(2))  # a large forest does not fit in the cache
            kept += u(child >= 0)
        n = kept
