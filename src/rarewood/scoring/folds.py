"""Folds that keep each group whole and share out the rare classes evenly."""

from dataclasses import dataclass

import numpy as np

from rarewood.hashing import mixed, salt_for
from rarewood.jit import kernel
from rarewood.store.view import View

# A class with more rows than this is dealt from a sample; hashing evens out the rest.
_DEALT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold of each listed group; any other group's follows from its hash."""

    n_folds: int
    salt: np.uint64
    groups: np.ndarray  # uint64, sorted
    folds: np.ndarray

    @classmethod
    def of(cls, view: View, n_folds: int, repeat: int = 0) -> "Folds":
        """A fold may lack a class that has fewer groups than there are folds."""
        rows = view.sample(_DEALT_ROWS, bins=False)
        salt = salt_for(view.seed, "folds", repeat, len(view.filters))
        return cls.deal(rows.group, rows.y, n_folds, salt)

    @classmethod
    def deal(cls, group: np.ndarray, y: np.ndarray, n_folds: int, salt: np.uint64) -> "Folds":
        """Give each group, by its rarest class, to the fold that has least of that class so far."""
        luck = mixed(group, salt)
        order = np.argsort(luck)
        group, y = group[order], y[order].astype(np.int64)
        firsts = np.flatnonzero(np.append(True, group[1:] != group[:-1])[: len(group)])
        counts = np.bincount(y, minlength=1)
        rarity = np.argsort(np.argsort(counts, kind="stable"))
        rarest = np.minimum.reduceat(rarity[y], firsts)
        sizes = np.diff(firsts, append=len(y))
        # Large groups go first, so that small ones can even things out; similar sizes stay mixed.
        turns = np.argsort(
            (rarest * 32 - np.log2(sizes).astype(int)).astype(np.int16), kind="stable"
        )
        folds = _deal(rarity[y], firsts, sizes, rarest, turns, np.zeros((n_folds, len(counts) + 1)))
        by_name = np.argsort(group[firsts])
        return cls(n_folds, salt, group[firsts][by_name], folds[by_name])

    def assign(self, group: np.ndarray) -> np.ndarray:
        """The fold of each row, from its group."""
        folds = mixed(group, self.salt)
        return _look_up(np.array(group), self.groups, self.folds, self.n_folds, folds)


@kernel
def _deal(
    y: np.ndarray,
    firsts: np.ndarray,
    sizes: np.ndarray,
    rarest: np.ndarray,
    turns: np.ndarray,
    held: np.ndarray,
) -> np.ndarray:
    """`held` counts each fold's rows of each class and, in its last column, in all."""
    folds = np.empty(len(firsts), np.int64)
    for group in turns:
        label, best = rarest[group], 0
        for fold in range(1, len(held)):
            lead = held[fold, label] - held[best, label]
            if lead < 0 or (lead == 0 and held[fold, -1] < held[best, -1]):
                best = fold
        folds[group] = best
        for i in range(firsts[group], firsts[group] + sizes[group]):
            held[best, y[i]] += 1
            held[best, -1] += 1
    return folds


@kernel
def _look_up(
    group: np.ndarray, listed: np.ndarray, folds: np.ndarray, n_folds: int, luck: np.ndarray
) -> np.ndarray:
    out = np.empty(len(group), np.int64)
    for i in range(len(group)):
        at, span = 0, len(listed)
        while span > 1:
            at += span // 2 * (listed[np.uint64(at + span // 2)] <= group[i])
            span -= span // 2
        known = span and listed[at] == group[i]
        out[i] = folds[at] if known else np.int64(luck[i] >> np.uint64(32)) * n_folds >> 32
    return out
