"""Decision trees as flat arrays, whichever library grew them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.jit import kernel
from rarewood.plain import require, require_array
from rarewood.predictors.scorer import Scorer
from rarewood.tables.batch import Matrix, dense_rows

# Sixteen bytes a split, so that a step of the walk touches one cache line. A child that is not
# negative is a later split; a negative child c is row ~c of the leaves.
SPLIT = np.dtype([("threshold", "<f4"), ("feature", "<u4"), ("children", "<i4", 2)])

# A level set has a bit for each level code; the last bit stands for a missing or unknown level.
MISSING = 255
SET_BYTES = 32

# Rows walk through a tree together, in blocks that stay in the second-level cache.
_BLOCK_CELLS = 160_000
_EVERY_TREE = np.empty((0, 0), np.bool_)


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
        code = np.where(inner, np.cumsum(inner) - 1, -np.cumsum(~inner)).astype(np.int32)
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
        block = int(np.clip(_BLOCK_CELLS // X.shape[1], 128, 2048))
        for rows, run in dense_rows(X):
            wanted = _EVERY_TREE if voters is None else np.ascontiguousarray(voters[:, rows])
            _walk(
                run, block, wanted, self.roots, words, words.view(np.float32),
                self.rules, self.sets, self.leaves, out[rows],
            )  # fmt: skip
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


@kernel
def _walk(
    X: np.ndarray,
    block: int,
    voters: np.ndarray,
    roots: np.ndarray,
    words: np.ndarray,
    floats: np.ndarray,
    rules: np.ndarray,
    sets: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each tree's leaf to `out`. `words` and `floats` are two views of the splits.

    All the rows of a block take one step before any takes the next. Their steps do not depend on
    each other and need no branch, so the processor overlaps their cache misses.
    """
    u = np.uint64  # unsigned indices spare the check for negative ones
    width = u(leaves.shape[1])
    members = np.empty(block, np.uint32)
    walking = np.empty(block, np.uint32)
    at = np.empty(block, np.int32)
    for start in range(0, len(X), block):
        rows = X[start : start + block]
        for tree in range(len(roots)):
            n_members = u(0)
            for i in range(len(rows)):
                members[n_members] = walking[n_members] = i
                at[i] = roots[tree]
                n_members += u(len(voters) == 0 or voters[tree, start + i])
            n_walking = n_members if roots[tree] >= 0 else u(0)
            while n_walking:
                kept = u(0)
                for k in range(n_walking):
                    row = walking[u(k)]
                    split = u(np.uint32(at[row])) << u(2)
                    value = rows[row, np.uint32(words[split + u(1)])]
                    threshold = floats[split]
                    side = u(value > threshold)
                    if np.isnan(value) | np.isnan(threshold):
                        side = u(rules[split >> u(2)])
                        if np.isnan(threshold):
                            level = u(value) if 0 <= value < MISSING else u(MISSING)
                            side = u(sets[side, level >> u(3)]) >> (level & u(7)) & u(1)
                    child = words[split + u(2) + side]
                    at[row] = child
                    walking[kept] = row
                    kept += u(child >= 0)
                n_walking = kept
            for k in range(n_members):
                row = members[u(k)]
                leaf, target = np.uint32(~at[row]), u(start) + row
                if width == 2:
                    out[target, 0] += leaves[leaf, 0]
                    out[target, 1] += leaves[leaf, 1]
                else:
                    for c in range(width):
                        out[target, u(c)] += leaves[leaf, u(c)]
