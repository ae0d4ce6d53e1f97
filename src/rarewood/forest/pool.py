"""The rows that a task's trees draw their bags from, laid out for the kernels."""

from typing import NamedTuple

import numpy as np

from rarewood.forest.bags import CLASS_BITS, CLASS_MASK, POSITION_SHIFT, WEIGHT_MASK
from rarewood.hashing import GOLDEN
from rarewood.jit import kernel
from rarewood.store.view import Rows

_MOST_DRAWS = 6


class Pool(NamedTuple):
    """Rows in order of class."""

    class_starts: np.ndarray  # int64 (n_classes + 1,)
    entries: np.ndarray  # uint64: bag entries without their weight
    weights: np.ndarray  # float32, scaled to fill an entry's bits
    keys: np.ndarray
    groups: np.ndarray
    contents: np.ndarray


def make_pool(rows: Rows, class_weights: np.ndarray, heaviest: float, merge: bool) -> Pool:
    """`heaviest` is the largest weight in the view. With `merge`, identical rows of one group
    and class become one."""
    facts = rows.facts
    # An order that owes nothing to the store's blocks, since large nodes are sampled by position.
    rank = (facts["content"] + facts["group"] * GOLDEN) >> CLASS_BITS if merge else facts["number"]
    order = np.argsort(rows.y.view(np.uint64) << (64 - CLASS_BITS) | rank.view(np.uint64))
    entries = rows.positions.view(np.uint64) << POSITION_SHIFT | rows.y.view(np.uint64)
    fields = (facts[name] for name in ("weight", "key", "group", "content"))
    entries, weights, *rest = _reordered(order, merge, entries, *fields)
    y = (entries & CLASS_MASK).view(np.int64)
    heaviest = float(np.float32(weights.max(initial=heaviest)))
    scale = float(WEIGHT_MASK) / (_MOST_DRAWS * heaviest * class_weights.max())
    weights = (weights.astype(np.float32) * (class_weights * scale)[y]).astype(np.float32)
    return Pool(np.searchsorted(y, np.arange(len(class_weights) + 1)), entries, weights, *rest)


@kernel
def _reordered(
    order: np.ndarray,
    merge: bool,
    entry: np.ndarray,
    weight: np.ndarray,
    key: np.ndarray,
    group: np.ndarray,
    content: np.ndarray,
) -> tuple[np.ndarray, ...]:
    size = len(order)
    entries, weights, keys = np.empty(size, np.uint64), np.empty(size), np.empty(size, np.uint32)
    groups, contents = np.empty(size, np.uint64), np.empty(size, np.uint64)
    n, total = 0, 0.0
    for i in order:
        same = (
            merge
            and n > 0
            and (
                (contents[n - 1] == content[i])
                & (groups[n - 1] == group[i])
                & ((entries[n - 1] ^ entry[i]) & CLASS_MASK == 0)
            )
        )
        n, total = n + 1 - same, total * same + weight[i]
        entries[n - 1], weights[n - 1], keys[n - 1] = entry[i], total, key[i]
        groups[n - 1], contents[n - 1] = group[i], content[i]
    return entries[:n], weights[:n], keys[:n], groups[:n], contents[:n]
