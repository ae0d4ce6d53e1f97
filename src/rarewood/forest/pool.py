"""The rows that a task's trees draw their bags from, laid out for the kernels."""

from typing import NamedTuple

import numpy as np

from rarewood.forest.bags import CLASS_BITS, POSITION_SHIFT, WEIGHT_MASK
from rarewood.hashing import GOLDEN
from rarewood.jit import inlined, kernel
from rarewood.store.view import Rows

_MOST_DRAWS = 6


class Pool(NamedTuple):
    """Rows in order of class."""

    class_starts: np.ndarray  # int64 (n_classes + 1,)
    entries: np.ndarray  # uint64: bag entries without their weight
    weights: np.ndarray  # float32, scaled to fill an entry's bits
    keys: np.ndarray
    groups: np.ndarray
    identities: np.ndarray  # equal for identical rows of one group, which share their luck


def make_pool(rows: Rows, class_weights: np.ndarray, heaviest: float, merge: bool) -> Pool:
    """`heaviest` is the largest weight in the view. With `merge`, identical rows of one group
    and class become one."""
    fields = [rows.facts[name] for name in ("weight", "key", "group", "content")]
    order = _ranks(rows.y, merge, rows.facts["number"], *fields[2:]).argsort().astype(np.uint32)
    pool = Pool(*_reordered(order, merge, len(class_weights), rows.positions, rows.y, *fields))
    heaviest = float(pool.weights.max(initial=heaviest))
    scale = float(WEIGHT_MASK) / (_MOST_DRAWS * heaviest * class_weights.max())
    for label, factor in enumerate(class_weights * scale):
        own = pool.weights[pool.class_starts[label] : pool.class_starts[label + 1]]
        np.multiply(own, factor, out=own, casting="same_kind")
    return pool


@inlined
def _identity(content: np.uint64, group: np.uint64) -> np.uint64:
    return content + group * GOLDEN * np.uint64(2)


@kernel
def _ranks(
    y: np.ndarray, merge: bool, number: np.ndarray, group: np.ndarray, content: np.ndarray
) -> np.ndarray:
    """An order that owes nothing to the store's blocks, as large nodes are sampled by position."""
    ranks = np.empty(len(y), np.uint64)
    for i in range(len(y)):
        rank = _identity(content[i], group[i]) >> CLASS_BITS if merge else np.uint64(number[i])
        ranks[i] = np.uint64(y[i]) << (np.uint64(64) - CLASS_BITS) | rank
    return ranks


@kernel
def _reordered(
    order: np.ndarray,
    merge: bool,
    n_classes: int,
    position: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    key: np.ndarray,
    group: np.ndarray,
    content: np.ndarray,
) -> tuple[np.ndarray, ...]:
    size, starts = len(order), np.empty(n_classes + 1, np.int64)
    weights, keys = np.empty(size, np.float32), np.empty(size, np.uint32)
    entries, groups = np.empty(size, np.uint64), np.empty(size, np.uint64)
    identities = np.empty(size, np.uint64)
    n, label, total = 0, -1, 0.0
    for i in order:
        identity = _identity(content[i], group[i])
        same = merge and y[i] == label and identities[n - 1] == identity
        while label < y[i]:
            label += 1
            starts[label] = n
        n, total = n + 1 - same, total * same + weight[i]
        entries[n - 1] = np.uint64(position[i]) << POSITION_SHIFT | np.uint64(label)
        weights[n - 1], keys[n - 1] = total, key[i]
        groups[n - 1], identities[n - 1] = group[i], identity
    for later in range(label + 1, n_classes + 1):
        starts[later] = n
    return starts, entries[:n], weights[:n], keys[:n], groups[:n], identities[:n]
