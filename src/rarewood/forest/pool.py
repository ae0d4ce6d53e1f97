"""The rows that a task's trees draw their bags from, laid out for the kernels."""

from typing import NamedTuple

import numpy as np

from rarewood.forest.bags import CLASS_BITS, POSITION_SHIFT, WEIGHT_MASK
from rarewood.hashing import GOLDEN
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
    order = np.argsort(rows.y.astype(np.uint64) << (64 - CLASS_BITS) | rank.view(np.uint64))
    y, weight, groups, contents = (
        column[order] for column in (rows.y, facts["weight"], facts["group"], facts["content"])
    )
    if merge and len(y):
        differs = (y[1:] != y[:-1]) | (contents[1:] != contents[:-1]) | (groups[1:] != groups[:-1])
        firsts = np.flatnonzero(np.append(True, differs))
        weight = np.add.reduceat(weight, firsts, dtype=np.float64).astype(np.float32)
        order, y, groups, contents = (a[firsts] for a in (order, y, groups, contents))
        heaviest = float(weight.max())
    scale = float(WEIGHT_MASK) / (_MOST_DRAWS * heaviest * class_weights.max())
    return Pool(
        np.searchsorted(y, np.arange(len(class_weights) + 1)),
        rows.positions[order].astype(np.uint64) << POSITION_SHIFT | y.astype(np.uint64),
        (weight * (class_weights * scale)[y]).astype(np.float32),
        facts["key"][order],
        groups,
        contents,
    )
