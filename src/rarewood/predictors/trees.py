"""Decision trees as flat arrays, whichever library grew them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.plain import require, require_array
from rarewood.predictors.scorer import Scorer
from rarewood.predictors.walking import MISSING, SET_BYTES, Arrays, Block, walk
from rarewood.tables.batch import Matrix, dense_rows

# Sixteen bytes a split, so that a step of the walk touches one cache line. A child that is not
# negative is a later split; a negative child c is row ~c of the leaves.
SPLIT = np.dtype([("threshold", "<f4"), ("feature", "<u4"), ("children", "<i4", 2)])

_EVERY_TREE = np.empty((0, 0), np.uint64)


@dataclass(frozen=True)
class Trees(Scorer, kind="trees"):
    """Trees whose leaves are vectors; as a scorer, their mean.

    At a numeric split, values above the threshold go to the second child, and missing values to
    child `rules[split]`. A NaN threshold marks a nominal split: levels whose bit is set in
    `sets[rules[split]]` go to the second child.
    """

    roots: np.ndarray  # int32 (n_trees,), coded like a child
    splits: np.ndarray  # SPLIT (n_splits,)
    rules: np.ndarray  # int32 (n_splits,)
    sets: np.ndarray  # uint8 (n_sets, SET_BYTES)
    leaves: np.ndarray  # float32 (n_leaves, width)

    @classmethod
    def from_nodes(
        cls,
        feature: np.ndarray,
        threshold: np.ndarray,
        left: np.ndarray,
        right: np.ndarray,
        value: np.ndarray,
        missing_left: np.ndarray,
        left_levels: dict[int, Sequence[int]] | None = None,
    ) -> "Trees":
        """One tree from arrays over its nodes, laid out as scikit-learn's.

        Node 0 is the root, children follow their parent, and `left` is negative at a leaf. Values
        up to the threshold go left. `left_levels` gives, for each nominal node, the level codes
        that go left. `value` is (n_nodes, width).
        """
        inner = np.asarray(left) >= 0
        code = np.where(inner, np.cumsum(inner) - 1, -np.cumsum(~inner, dtype=np.int64)).astype(
            np.int32
        )
        splits = np.empty(inner.sum(), SPLIT)
        splits["feature"] = np.asarray(feature)[inner]
        splits["children"] = code[np.column_stack([left, right])[inner]]
        exact = np.asarray(threshold, np.float64)[inner]
        with np.errstate(over="ignore"):
            near = exact.astype(np.float32)
        # Rounded down, a float32 threshold parts float32 values exactly as the float64 one did.
        splits["threshold"] = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
        rules = 1 - np.asarray(missing_left, np.int32)[inner]
        goes_right = np.ones((len(left_levels or ()), 8 * SET_BYTES), bool)
        for k, (node, levels) in enumerate((left_levels or {}).items()):
            goes_right[k, list(levels)] = False
            goes_right[k, MISSING] = not missing_left[node]
            splits["threshold"][code[node]], rules[code[node]] = np.nan, k
        sets = np.packbits(goes_right, axis=1, bitorder="little")
        return cls(code[:1], splits, rules, sets, np.asarray(value, np.float32)[~inner])

    @classmethod
    def join(cls, pieces: Sequence["Trees"]) -> "Trees":
        """All the pieces' trees, in order."""
        if len(pieces) == 1:
            return pieces[0]
        names = ("roots", "splits", "rules", "sets", "leaves")
        whole = cls(*(np.concatenate([getattr(p, name) for p in pieces]) for name in names))
        tree = split = level_set = leaf = 0
        for piece in pieces:
            own = slice(split, split + len(piece.splits))
            for codes in (
                whole.roots[tree : tree + len(piece.roots)],
                *whole.splits["children"][own].T,
            ):
                codes += np.where(codes >= 0, np.int32(split), np.int32(-leaf))
            if len(piece.sets):
                whole.rules[own][np.isnan(piece.splits["threshold"])] += level_set
            tree, split = tree + len(piece.roots), own.stop
            level_set, leaf = level_set + len(piece.sets), leaf + len(piece.leaves)
        return whole

    def sums(self, X: Matrix, voters: np.ndarray | None = None) -> np.ndarray:
        """Each row's leaves added up, float64 (n_rows, width).

        `voters`, bool (n_trees, n_rows), says which trees count for which row.
        """
        out = np.zeros((X.shape[0], self.leaves.shape[1]))
        words = self.splits.view(np.int32)
        arrays = Arrays(self.roots, words, words.view(np.float32), self.rules, self.sets)
        block = Block.allocate(*X.shape)
        for rows, run in dense_rows(X):
            wanted = _EVERY_TREE if voters is None else _as_bits(voters[:, rows])
            walk(run, wanted, arrays, self.leaves, block, out[rows])
        return out

    def scores(self, X: Matrix) -> np.ndarray:
        return self.sums(X) / len(self.roots)

    def check(self) -> None:
        require_array(self.roots, "tree roots", np.int32, None)
        require_array(self.splits, "tree splits", SPLIT, None)
        require_array(self.rules, "split rules", np.int32, len(self.splits))
        require_array(self.sets, "level sets", np.uint8, None, SET_BYTES)
        require_array(self.leaves, "tree leaves", np.float32, None, None)
        require(len(self.roots) and np.isfinite(self.leaves).all(), "no trees, or a bad leaf")
        children = self.splits["children"]
        for codes in (self.roots, children) if len(children) else (self.roots,):
            inside = -len(self.leaves) <= codes.min() and codes.max() < len(self.splits)
            require(inside, "a tree points outside itself")
        own = np.arange(len(children), dtype=np.int32)[:, None]
        require(((children < 0) | (children > own)).all(), "a tree has a cycle")
        limit = np.where(np.isnan(self.splits["threshold"]), len(self.sets), 2)
        require(((self.rules >= 0) & (self.rules < limit)).all(), "a split has a bad rule")

    def check_shape(self, n_features: int, n_classes: int) -> None:
        require((self.splits["feature"] < n_features).all(), "a tree uses an unknown feature")
        require(self.leaves.shape[1] == n_classes, "tree leaves have the wrong width")


def _as_bits(flags: np.ndarray) -> np.ndarray:
    bits = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), np.uint8)
    bits[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return bits.view(np.uint64)
