"""The arrays that the tree-growing kernel reads, works in and fills."""

from typing import NamedTuple

import numpy as np

from rarewood.forest.lists import Lists
from rarewood.forest.sorting import KEY_ROOM, MOST_SORTED
from rarewood.forest.splitting import PLANE, SLOTS
from rarewood.predictors.trees import SPLIT
from rarewood.predictors.walking import SET_BYTES

# The smaller child is grown first, so no more than log2(rows) nodes ever wait.
_MOST_WAITING = 40


class Features(NamedTuple):
    """The columns of the bins that trees grow on."""

    numbers: np.ndarray  # in the schema
    nominal: np.ndarray
    n_bins: np.ndarray  # uint64
    edge_starts: np.ndarray
    edges: np.ndarray
    lists: Lists


class Limits(NamedTuple):
    features_a_node: int
    max_depth: int
    min_samples_split: int
    entropy: bool
    hard: bool
    smooth: bool  # see `nodes.estimate_shares`


class Work(NamedTuple):
    """Scratch arrays, allocated once for all of a task's trees."""

    bag: np.ndarray
    spare: np.ndarray
    chosen: np.ndarray
    hist: np.ndarray
    deck: np.ndarray  # the features, shuffled as they are drawn
    drawn: np.ndarray
    slots: np.ndarray
    unlisted: np.ndarray  # those of `drawn` that are tallied row by row, and their slots
    tallied: np.ndarray  # each class's weight in the rows that are marked
    order: np.ndarray
    best_order: np.ndarray
    keys: np.ndarray
    places: np.ndarray
    lefts: np.ndarray  # each class's weight to the left of a cut
    goes_right: np.ndarray
    running: np.ndarray
    sums: np.ndarray
    present: np.ndarray  # the classes in the node
    class_ends: np.ndarray
    factors: np.ndarray  # from each class's tallied weight to its weight in the node
    pure_leaves: np.ndarray  # each class's leaf in this tree, which all its pure nodes share
    waiting: np.ndarray  # start, stop and depth of a node, and the word that will point to it
    waiting_totals: np.ndarray
    waiting_shares: np.ndarray  # its parent's estimate of the classes' shares, then its own
    gains: np.ndarray

    @classmethod
    def allocate(cls, n_rows: int, n_features: int, n_classes: int) -> "Work":
        return cls(
            np.empty(n_rows + 1, np.uint64),
            np.empty(n_rows + 1, np.uint64),
            np.empty(n_rows + 1, np.uint32),
            np.zeros(n_classes * int(PLANE), np.uint32),
            np.empty(n_features, np.uint64),
            np.empty(SLOTS, np.uint64),
            np.empty(SLOTS, np.uint64),
            np.empty((2, SLOTS), np.uint64),
            np.empty(n_classes, np.uint64),
            np.zeros(256, np.uint32),
            np.zeros(256, np.uint32),
            np.empty(KEY_ROOM, np.int16),
            np.empty(MOST_SORTED, np.uint32),
            np.empty(n_classes, np.int64),
            np.empty(256, np.uint8),
            np.empty(256, np.uint32),
            np.empty((3, 256)),
            np.empty(n_classes, np.uint64),
            np.empty(n_classes, np.uint64),
            np.empty(n_classes),
            np.empty(n_classes, np.int32),
            np.empty((_MOST_WAITING, 4), np.int64),
            np.empty((_MOST_WAITING, n_classes), np.uint64),
            np.empty((_MOST_WAITING, n_classes)),
            np.empty(n_features),
        )


class Grown(NamedTuple):
    """Room for finished trees. `used` counts the splits, sets and leaves written so far."""

    words: np.ndarray  # the splits, as int32
    floats: np.ndarray  # the same memory, as float32
    rules: np.ndarray
    sets: np.ndarray
    leaves: np.ndarray
    used: np.ndarray

    @classmethod
    def allocate(cls, capacity: int, n_classes: int) -> "Grown":
        words = np.empty(capacity, SPLIT).view(np.int32)
        return cls(
            words,
            words.view(np.float32),
            np.empty(capacity, np.int32),
            np.empty((capacity, SET_BYTES), np.uint8),
            np.empty((capacity, n_classes), np.float32),
            np.zeros(3, np.int64),
        )
