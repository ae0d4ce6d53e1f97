"""Features of a protein from the labelled proteins that it aligns to, as a BLAST search would give.

Shared words propose candidates, gapless extension ranks them, and the best are aligned with gaps.
The model keeps the training sequences. A training row never sees its own group, so it is encoded
as a protein of a new family would be.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarewood.bio.identity import cluster
from rarewood.bio.sequences.alignment import (
    SEED_CLASSES,
    Scoring,
    align_in_band,
    extend,
    protein_scoring,
    scoring_of,
)
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.letters import Sequences
from rarewood.bio.sequences.words import amino_classes
from rarewood.errors import RarewoodError
from rarewood.jit import kernel
from rarewood.plain import Plain, require, require_array

MAX_CLASSES = 1000
MAX_LETTERS = 100_000_000  # of the training proteins
# The places that a word reads. With holes between them, it survives more substitutions.
_PATTERN = (0, 1, 3, 5, 6, 9, 10, 12)
_CHANCE_MATCHES = 32  # of a word, at most; words grow with the training set to keep to that
_DEPTH = 256  # occurrences followed of a very common word
_CANDIDATES, _BAND = 32, 16
_SEVERAL = 5  # hits in the mean
_BY_CHANCE = 1e-3  # hits in the whole search that are as strong as a relative's, at most
_DECAY, _LOG_K = 0.267, -3.2  # Karlin and Altschul's constants for gapped BLOSUM62


@dataclass(frozen=True)
class Homology(Plain, kind="homology"):
    """The labelled training proteins, in the order of their digests."""

    codes: np.ndarray  # uint8, as in `Sequences`, without unknown letters
    starts: np.ndarray  # int64 (n + 1,)
    classes: np.ndarray  # int64 (n,)
    groups: np.ndarray  # uint64 (n,)
    n_classes: int
    scores: np.ndarray  # int32 (20, 20): BLOSUM62, so that predicting needs no Biotite

    @classmethod
    def of(cls, items: Items) -> "Homology":
        if not cls.suits(items):
            raise RarewoodError(
                f"the 'homology' encoder needs single proteins with one label of 2 to "
                f"{MAX_CLASSES:,} classes, and at most {MAX_LETTERS:,} residues in all"
            )
        y = items.classes()
        rows = np.lexsort((y, items.keys()))
        rows = rows[y[rows] >= 0]
        kept = items.sequences.take(items.members[rows, 0]).known()
        scores = scoring_of("protein").letters
        return cls(kept.codes, kept.starts, y[rows], _groups(items)[rows], int(y.max()) + 1, scores)

    @staticmethod
    def suits(items: Items) -> bool:
        sequences = items.sequences
        if items.paired or not sequences.is_protein or len(items.targets) != 1:
            return False
        return bool(
            1 <= items.classes().max() < MAX_CLASSES and len(sequences.codes) <= MAX_LETTERS
        )

    def check(self) -> None:
        require_array(self.codes, "training letters", np.uint8, None)
        require_array(self.classes, "training classes", np.int64, None)
        require_array(self.groups, "training groups", np.uint64, len(self.classes))
        require_array(self.starts, "training sequences", np.int64, len(self.classes) + 1)
        require_array(self.scores, "letter scores", np.int32, 20, 20)
        whole = self.starts[0] == 0 and self.starts[-1] == len(self.codes) <= MAX_LETTERS
        ordered = (self.starts[1:] >= self.starts[:-1]).all()
        require(whole and ordered and (self.codes < 20).all(), "bad training sequences")
        require(type(self.n_classes) is int and 2 <= self.n_classes <= MAX_CLASSES, "bad classes")
        require(((self.classes >= 0) & (self.classes < self.n_classes)).all(), "bad classes")

    def names(self) -> list[str]:
        kinds = ("best", "mean", "best_lead", "mean_lead")
        return [f"homology_{kind}{c}" for kind in kinds for c in range(self.n_classes)]

    def encode(self, items: Items, training: bool) -> np.ndarray:
        """float32 (n_rows, len(names)). `training` rows do not see their own groups."""
        strength, hits = self._search(items, training)
        summaries = np.zeros((len(items), 2, self.n_classes))
        for c in np.unique(self.classes[hits]):
            own = np.sort(strength * (self.classes[hits] == c), axis=1)
            summaries[:, :, c] = np.column_stack([own[:, -1], own[:, -_SEVERAL:].mean(axis=1)])
        second, first = np.split(np.sort(summaries)[:, :, -2:], 2, axis=2)
        leads = summaries - np.where(summaries == first, second, first)  # over any other class
        return np.hstack([summaries, leads], dtype=np.float32).reshape(len(items), -1)

    def has_relative(self, items: Items) -> np.ndarray:
        """Whether each training row aligns, beyond chance, to a protein of another group."""
        strength, _ = self._search(items, training=True)
        return strength.max(axis=1) > np.log1p(np.log(len(self.classes) / _BY_CHANCE))

    def resembles(self, items: Items, identity: float) -> np.ndarray:
        """Whether each row would share an identity cluster with a training protein."""
        own, n = items.sequences, len(self.classes)
        starts = np.append(self.starts, self.starts[-1] + own.starts[1:])
        both = Sequences(np.append(self.codes, own.codes), starts, "protein")
        return (cluster(both, identity)[n:] < n)[items.members[:, 0]]

    def _search(self, items: Items, training: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each row's hits, (n_rows, _CANDIDATES): log(1 - log E) or 0, and the proteins hit."""
        queries = items.sequences.take(items.members[:, 0]).known()
        words, entries = self._index
        asked = _words(queries, len(self.codes))
        first = np.searchsorted(words, asked)
        last = np.minimum(np.searchsorted(words, asked, "right"), first + _DEPTH)
        surprise = np.zeros((len(items), _CANDIDATES))
        hits = np.zeros((len(items), _CANDIDATES), np.int64)
        _best_hits(
            queries.codes, queries.starts, _groups(items), training, first, last, entries,
            self.codes, self.starts, self.groups, protein_scoring(self.scores),
            surprise, hits,
        )  # fmt: skip
        return np.log1p(np.maximum(surprise, 0)), hits

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """The training proteins' words, sorted, and the protein and position of each."""
        words = _words(Sequences(self.codes, self.starts, "protein"), len(self.codes))
        at = np.flatnonzero(words >= 0)
        at = np.sort(words[at].astype(np.int64) << 32 | at) & 0xFFFFFFFF
        protein = np.repeat(np.arange(len(self.classes), dtype=np.int32), np.diff(self.starts))[at]
        return words[at], np.stack([protein, at - self.starts[protein]], axis=1, dtype=np.int32)


def _groups(items: Items) -> np.ndarray:
    return items.keys() if items.groups is None else items.groups


def _words(sequences: Sequences, n_searched: int) -> np.ndarray:
    """The word that starts at each letter, as int32; -1 where the sequence ends too soon."""
    size = math.ceil(math.log(max(n_searched / _CHANCE_MATCHES, 1), 7.5))
    pattern, n = _PATTERN[: max(size, 3)], len(sequences.codes)
    classes = np.pad(
        amino_classes(SEED_CLASSES).astype(np.int32)[sequences.codes], (0, pattern[-1])
    )
    words = np.zeros(n, np.int32)
    for place in pattern:
        words = words * len(SEED_CLASSES) + classes[place : place + n]
    for back in range(1, pattern[-1] + 1):
        words[sequences.starts[1:][sequences.lengths >= back] - back] = -1
    return words


@kernel
def _best_hits(
    queries: np.ndarray, query_starts: np.ndarray, query_groups: np.ndarray, training: bool,
    first: np.ndarray, last: np.ndarray, entries: np.ndarray, codes: np.ndarray,
    starts: np.ndarray, groups: np.ndarray, scoring: Scoring, surprise: np.ndarray,
    hits: np.ndarray,
) -> None:  # fmt: skip
    """Fill in each query's candidates, and minus the log of their alignments' E-values.

    The word at each query letter occurs at `entries[first:last]`.
    """
    scores, drop = scoring.letters, scoring.drop
    gapless, diagonal = np.zeros(len(groups), np.int64), np.zeros(len(groups), np.int64)
    met, rank = np.empty(len(groups), np.int64), np.empty(len(groups))
    for query in range(len(query_groups)):
        a, n_met = queries[query_starts[query] : query_starts[query + 1]], 0
        for i in range(len(a)):
            for entry in range(first[query_starts[query] + i], last[query_starts[query] + i]):
                other, j = entries[entry, 0], entries[entry, 1]
                if training and groups[other] == query_groups[query]:
                    continue
                score = extend(a, i, codes[starts[other] : starts[other + 1]], j, scores, drop)
                if score > gapless[other]:
                    if gapless[other] == 0:
                        met[n_met] = other
                        n_met += 1
                    gapless[other], diagonal[other] = score, j - i
        for k in range(n_met):
            length = starts[met[k] + 1] - starts[met[k]]
            rank[k], gapless[met[k]] = scoring.decay * gapless[met[k]] - np.log(length), 0
        for k in range(min(n_met, _CANDIDATES)):
            best = np.argmax(rank[:n_met])
            other, rank[best] = met[best], -np.inf
            b = codes[starts[other] : starts[other + 1]]
            score = align_in_band(a, b, diagonal[other], _BAND, scoring)[0]
            surprise[query, k] = _DECAY * score - _LOG_K - np.log(len(a) * len(b))
            hits[query, k] = other
