"""Features of a pair from the labelled pairs around it: degrees, neighbours and short paths.

They recognise proteins, so they help with new pairs of known proteins and say nothing about
unknown ones. Pairs are hashed into folds, and a pair sees only the pairs of the other folds. So
it never sees its own label, and it is encoded alike in training and in prediction.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from rarewood.bio.sequences.items import Items, unordered_keys
from rarewood.errors import RarewoodError
from rarewood.jit import kernel
from rarewood.plain import Plain, require, require_array

MAX_CLASSES = 4  # the features grow with the square of their number
N_FOLDS = 32
_BUSIEST = 300  # partners; a path through a larger hub says little and costs much


@dataclass(frozen=True)
class Network(Plain, kind="pair_network"):
    """The distinct labelled pairs of the training data. Proteins go by their letters' digest."""

    proteins: np.ndarray  # uint64, sorted
    edges: np.ndarray  # int64 (n_edges, 3): two positions in `proteins`, and the class
    n_classes: int

    @classmethod
    def of(cls, items: Items) -> "Network":
        if not cls.suits(items):
            raise RarewoodError(
                f"the 'network' encoder needs pairs with one label of 2 to {MAX_CLASSES} classes"
            )
        y = items.classes()
        proteins, position = np.unique(items.sequences.digests(), return_inverse=True)
        edges = np.column_stack([np.sort(position[items.members], axis=1), y])[y >= 0]
        return cls(proteins, np.unique(edges, axis=0), int(y.max()) + 1)

    @staticmethod
    def suits(items: Items) -> bool:
        if not items.paired or len(items.targets) != 1:
            return False
        return bool(1 <= items.classes().max() < MAX_CLASSES)

    def check(self) -> None:
        require(type(self.n_classes) is int and 2 <= self.n_classes <= MAX_CLASSES, "bad network")
        require_array(self.proteins, "network proteins", np.uint64, None)
        require_array(self.edges, "network edges", np.int64, None, 3)
        limits = (len(self.proteins), len(self.proteins), self.n_classes)
        require(len(self.edges) and ((self.edges >= 0) & (self.edges < limits)).all(), "bad edge")

    def names(self) -> list[str]:
        classes = range(self.n_classes)
        each = [f"degree{c}" for c in classes] + [f"odds{c}" for c in classes]
        each += [f"partners{c}_degree{d}" for c, d in product(classes, repeat=2)]
        each += [f"unlike_partners{c}_degree{d}" for c, d in product(classes, repeat=2)]
        names = [f"{side}_{name}" for side in ("a", "b") for name in each]
        names += [f"{kind}_degree{c}" for kind in ("min", "max") for c in classes]
        names += [f"{kind}{c}" for kind in ("odds", "paths2_", "paths3_") for c in classes]
        return [f"network_{name}" for name in names]

    def degree_columns(self) -> np.ndarray:
        """Where each protein's degrees stand among the features, (2, n_classes)."""
        first = [self.names().index(f"network_{side}_degree0") for side in "ab"]
        return np.add.outer(first, np.arange(self.n_classes))

    def encode(self, items: Items) -> np.ndarray:
        """float32 (n_rows, len(names)); the same for either order of a pair."""
        digests = np.sort(items.sequences.digests()[items.members], axis=1)
        n = len(self.proteins)
        at = np.minimum(np.searchsorted(self.proteins, digests), n - 1)
        pairs = np.where(self.proteins[at] == digests, at, n)  # n: unknown, and without partners
        # Each edge in both directions, sorted by its start: (start, end, class, fold).
        edges = np.column_stack([self.edges, _folds(self.proteins[self.edges[:, :2]])])
        arcs = np.vstack([edges, edges[edges[:, 0] != edges[:, 1]][:, [1, 0, 2, 3]]])
        arcs = arcs[np.argsort(arcs[:, 0], kind="stable")]
        starts = np.searchsorted(arcs[:, 0], np.arange(n + 2))
        out = np.empty((len(items), len(self.names())), np.float32)
        folds = _folds(digests)
        for fold in np.unique(folds).tolist():
            out[folds == fold] = self._features(arcs, starts, fold, pairs[folds == fold])
        return out

    def _features(
        self, arcs: np.ndarray, starts: np.ndarray, fold: int, pairs: np.ndarray
    ) -> np.ndarray:
        n, k = len(self.proteins) + 1, self.n_classes
        seen = arcs[:, 3] != fold
        cell, partner = arcs[seen, 0] * k + arcs[seen, 2], arcs[seen, 1]
        counts = np.bincount(cell, minlength=n * k).reshape(n, k)
        degree = np.log1p(counts)
        odds = np.log((counts + 0.5) / (counts.sum(axis=1, keepdims=True) - counts + 0.5))
        sums = [np.bincount(cell, degree[partner, d], n * k).reshape(n, k) for d in range(k)]
        partners = np.stack(sums, axis=2) / np.maximum(counts, 1)[:, :, None]
        # Protein a is the one that leans less to class 0; the digests' order breaks ties.
        swap = odds[pairs[:, 0], 0] > odds[pairs[:, 1], 0]
        a, b = np.where(swap[:, None], pairs[:, ::-1], pairs).T.copy()
        blocks = []
        for own, other in ((a, b), (b, a)):
            unlike = np.abs(partners[own] - degree[other, None]) * (counts[own] > 0)[:, :, None]
            blocks += [degree[own], odds[own], partners[own], unlike]
        paths = np.zeros((len(pairs), 2, k))
        _count_paths(arcs, starts, counts, fold, a, b, paths)
        blocks += [np.minimum(degree[a], degree[b]), np.maximum(degree[a], degree[b])]
        blocks += [odds[a] + odds[b], np.log1p(paths)]
        return np.hstack([block.reshape(len(pairs), -1) for block in blocks])


def _folds(digests: np.ndarray) -> np.ndarray:
    return (unordered_keys(digests) % np.uint64(N_FOLDS)).astype(np.int64)


@kernel
def _count_paths(
    arcs: np.ndarray, starts: np.ndarray, counts: np.ndarray, fold: int, a: np.ndarray,
    b: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Paths of two and of three edges of one class from a to b, outside `fold`.

    A path of three is divided by the root of its inner proteins' degrees, as in the L3 score.
    """
    beside = np.full(counts.shape, -1, np.int64)  # the last pair whose b has this partner
    for i in range(len(a)):
        for arc in range(starts[b[i]], starts[b[i] + 1]):
            if arcs[arc, 3] != fold:
                beside[arcs[arc, 1], arcs[arc, 2]] = i
        for arc in range(starts[a[i]], starts[a[i] + 1]):
            u, label = arcs[arc, 1], arcs[arc, 2]
            if arcs[arc, 3] == fold:
                continue
            out[i, 0, label] += beside[u, label] == i
            if starts[u + 1] - starts[u] > _BUSIEST:
                continue
            for onward in range(starts[u], starts[u + 1]):
                v = arcs[onward, 1]
                if beside[v, label] == i and arcs[onward, 2] == label and arcs[onward, 3] != fold:
                    out[i, 1, label] += 1 / np.sqrt(counts[u, label] * counts[v, label])
