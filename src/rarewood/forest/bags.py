"""Which rows a tree sees, and with what weight. No row is copied.

Resampling gives each class a factor: how many copies of a row the resampled table would hold.
Cutting that table into M partitions leaves factor / M copies of a row in each. Below one copy,
that is a window of the class's keys; above, it is the whole class with a weight. So the order is
the paper's, oversample first and partition second, and each partition sees most of the rare rows.

The bootstrap draws whole groups. Whether a tree has seen a row then follows from the row's group
and the tree's salt alone, so copies and relatives of a row are out of bag together.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarewood.forest.settings import ForestSettings
from rarewood.hashing import GOLDEN, mix
from rarewood.jit import bare_inlined, inlined, kernel
from rarewood.scoring.heldout import without_strays
from rarewood.store.blocks import KEYS
from rarewood.store.view import Windows

# A bag entry packs a row's position, its weight and its class, so that one move sorts all three.
CLASS_BITS = np.uint64(10)
CLASS_MASK = np.uint64((1 << 10) - 1)
WEIGHT_MASK = np.uint64((1 << 22) - 1)
POSITION_SHIFT = np.uint64(32)

IN_BAG = 1 - math.exp(-1)
_IN_BAG_BELOW = np.uint64(int(IN_BAG * 2.0**64))
# How often a drawn row was drawn: a Poisson variable with mean 1, given that it is not 0.
_CHANCES = np.cumsum([math.exp(-1) / math.factorial(k) / IN_BAG for k in range(1, 6)])
_DRAWS = (1 + np.searchsorted(_CHANCES, (np.arange(256) + 0.5) / 256)).astype(np.float32)

# "auto" makes partitions no larger than this, whatever the machine.
_PARTITION_BYTES = 200_000_000
_ROW_BYTES = 100
_FEWEST_ROWS = 25  # of the largest class in a partition


@dataclass(frozen=True)
class Bags:
    """Every tree's windows and class weights."""

    n_trees: int
    n_partitions: int
    widths: np.ndarray  # the share of each class in one tree's window
    weights: np.ndarray  # of each class's rows
    roving: np.ndarray  # bool: classes that are undersampled afresh for each tree
    skipped: np.ndarray  # the share of each class that the bootstrap misses within drawn groups

    @classmethod
    def plan(cls, settings: ForestSettings, counts: np.ndarray, n_features: int) -> "Bags":
        """Partitions are clipped so that each has a tree and some rows."""
        kept, copies, costs = class_factors(settings, counts)
        # An undersampled class is drawn wider, to have its full number of distinct rows in bag.
        drawn = np.minimum(kept / IN_BAG, 1.0)

        def bags(n_partitions: int) -> "Bags":
            each = drawn * copies / n_partitions
            # A bootstrap of the oversampled table seldom misses a row that has many copies, and
            # misses 37% of the others. Within the drawn groups, those proportions are kept.
            hit = -np.expm1(-(np.maximum(each, 1) ** (settings.sampling == "over")))
            hit /= hit[counts > 0].max()
            weights = np.maximum(each, 1) * costs * kept / drawn / hit
            widths = np.minimum(each, 1)
            return cls(
                settings.n_trees, n_partitions, widths, weights, drawn < 1, (1 - hit).clip(0)
            )

        most = max(1, min(settings.n_trees, int((counts * kept).max()) // _FEWEST_ROWS))
        if settings.n_partitions != "auto":
            return bags(min(int(settings.n_partitions), most))
        fitting = (
            n for n in range(1, most) if bags(n).bytes_for(counts, n_features) <= _PARTITION_BYTES
        )
        return bags(next(fitting, most))

    def bytes_for(self, counts: np.ndarray, n_features: int) -> float:
        """The memory of the rows in one tree's windows."""
        return float(self.widths @ counts * (n_features + _ROW_BYTES))

    @property
    def boost(self) -> np.ndarray:
        """By how much each class's frequency is multiplied in a bag."""
        return self.widths * self.weights * (1 - self.skipped)

    def trees_of(self, partition: int) -> range:
        n, total = self.n_partitions, self.n_trees
        return range(partition * total // n, (partition + 1) * total // n)

    def windows(self, partition: int, trees: range) -> tuple[Windows, Windows]:
        """The windows of some trees of one partition, a row for each, and their union."""
        width = Windows.of(0, self.widths).widths
        fixed = partition * KEYS // self.n_partitions
        starts = np.where(self.roving, np.array(trees)[:, None] * self._strides, fixed) % KEYS
        return Windows(starts, width), Windows(starts[0], self.union(len(trees)))

    def union(self, n_trees: int) -> np.ndarray:
        """How many keys of each class the windows of so many consecutive trees cover."""
        return np.minimum(Windows.of(0, self.widths).widths + (n_trees - 1) * self._strides, KEYS)

    @property
    def _strides(self) -> np.ndarray:
        """A roving window goes round its class at most once, so the forest reads it only once."""
        return Windows.of(0, np.minimum(self.widths, 1 / self.n_trees) * self.roving).widths


def class_factors(
    settings: ForestSettings, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: the share of rows kept, the copies of each, and the cost of each copy."""
    ones = np.ones(len(counts))
    if settings.sampling == "none":
        return ones, ones, ones
    present, counts = counts > 0, np.maximum(without_strays(counts), 1)
    fewest, (second, most) = counts[present].min(), np.sort(counts)[[-2 % len(counts), -1]]
    ceiling: dict[str, Any] = {"under": fewest / settings.ratio, "mixed": math.sqrt(second * most)}
    sizes: np.ndarray = np.where(
        counts > fewest, np.minimum(counts, ceiling.get(settings.sampling, np.inf)), counts
    )
    if settings.sampling == "under":
        return sizes / counts, ones, ones
    raised = np.where(counts < most, np.maximum(settings.ratio * sizes.max() / sizes, 1), 1)
    return (ones, ones, raised) if settings.sampling == "cost" else (sizes / counts, raised, ones)


@inlined
def in_bag(group: np.uint64, salt: np.uint64) -> bool:
    return mix(group ^ salt) < _IN_BAG_BELOW


@kernel
def out_of_bag(groups: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """bool (n_trees, n_rows): the trees that saw nothing of each row's group."""
    out = np.empty((len(salts), len(groups)), np.bool_)
    for tree in range(len(salts)):
        for i in range(len(groups)):
            out[tree, i] = not in_bag(groups[i], salts[tree])
    return out


@bare_inlined
def draw_bag(pool, starts, widths, skipped, salt, chosen, bag):  # type: ignore[no-untyped-def]
    """Fill `bag` from a pool sorted by class. Returns its size and the salt that drew it.

    A bootstrap that leaves fewer than two classes, as one of very few groups may, is drawn again.
    """
    u = np.uint64
    n = u(0)
    for attempt in range(16):
        salt = mix(salt + GOLDEN)
        n, n_classes = u(0), 0
        for label in range(len(starts)):
            start, width, before = np.uint32(starts[label]), u(widths[label]), n
            first, last = u(pool.class_starts[label]), u(pool.class_starts[label + 1])
            least = u(skipped[label] * 2.0**32)
            for i in range(first, last):  # on its own, this loop is vectorised
                inside = np.uint32(pool.keys[i] - start) < width
                lucky = (pool.identities[i] ^ salt) * GOLDEN >> u(16) & u(KEYS - 1) >= least
                bag[i] = inside & lucky & in_bag(pool.groups[i], salt)
            for i in range(first, last):
                chosen[n] = i
                n += bag[i]
            n_classes += n > before
        if n_classes > 1 or (n and attempt > 7):
            break
    # Weights become whole numbers, whose sums do not depend on the order of the rows.
    total = u(0)
    for k in range(n):
        row = chosen[u(k)]
        draws = _DRAWS[((pool.identities[row] ^ salt) * GOLDEN) >> u(56)]
        weight = u(np.int64(min(pool.weights[row] * draws, np.float32(WEIGHT_MASK - u(1))))) + u(1)
        bag[u(k)] = pool.entries[row] | weight << CLASS_BITS
        total += weight
    shift = u(0)
    while (total >> shift) + n >= u(KEYS):
        shift += u(1)
    for k in range(n if shift else u(0)):
        entry = bag[u(k)]
        weight = max((entry >> CLASS_BITS & WEIGHT_MASK) >> shift, u(1))
        bag[u(k)] = entry & ~(WEIGHT_MASK << CLASS_BITS) | weight << CLASS_BITS
    return n, salt
