"""Clustering and filtering sequences by identity, without aligning all pairs.

The identity of two sequences is the number of identical letters in their best local alignment,
over the length of the shorter. Symbols outside the alphabet are left out first, and only the
given strand is compared. Most pairs are found through shared words, so one near the threshold
may be missed; a pair below it is never joined directly.
"""

import math
from collections.abc import Sequence

import numpy as np

from rarewood.bio.sequences.alignment import SEED_CLASSES, lay_in_lanes, scoring_of
from rarewood.bio.sequences.letters import Sequences
from rarewood.bio.sequences.search import hash_words, link_similar
from rarewood.bio.sequences.words import amino_classes
from rarewood.errors import RarewoodError

# Below these, unrelated sequences reach the threshold by chance.
LOWEST_PROTEIN, LOWEST_NUCLEOTIDE = 0.25, 0.7
# Below this identity, a sequence of up to `_SHORT` letters may share no telling word with its like.
_REMOTE, _SHORT = 0.6, 160
_CELLS = 3e10  # the most that aligning the short sequences to all others may cost: about 10 s
_LETTERS_A_CALL = 20_000  # kernels cannot be interrupted


def cluster(sequences: Sequences | Sequence[str], threshold: float = 0.8) -> np.ndarray:
    """For each sequence, the position of the first member of its cluster.

    Any two sequences over `threshold` identical share a cluster, so clusters can serve as the
    groups of a validation. At 1, only copies do.

    >>> cluster(["ACGTTGCAAGGCTTAGCATG", "TTTTTTTTTTGGGGGGGGGG", "ACGTTGCAAGGATTAGCATG"]).tolist()
    [0, 1, 0]
    """
    return _link(sequences, threshold, greedy=False)


def representatives(sequences: Sequences | Sequence[str], threshold: float = 0.3) -> np.ndarray:
    """For each sequence, the position of the kept one that stands for it; its own if it is kept.

    Sequences are taken in order, so put the best first. One is kept unless it is over `threshold`
    identical to one already kept.
    """
    return _link(sequences, threshold, greedy=True)


def _link(sequences: Sequences | Sequence[str], threshold: float, greedy: bool) -> np.ndarray:
    if not isinstance(sequences, Sequences):
        sequences = Sequences.of(sequences)
    lowest = LOWEST_PROTEIN if sequences.is_protein else LOWEST_NUCLEOTIDE
    if len(sequences) and not lowest <= threshold <= 1:
        raise RarewoodError(
            f"identity must lie between {lowest} and 1 for {sequences.alphabet} sequences, "
            f"not {threshold}; write 80% as 0.8"
        )
    known = sequences.known()
    _, first, copy_of = np.unique(known.digests(), return_index=True, return_inverse=True)
    distinct = np.sort(first)
    parent = np.arange(len(distinct))
    if threshold < 1 and len(distinct) > 1:
        _search(known.take(distinct), threshold, greedy, parent)
    while not np.array_equal(parent, parent[parent]):
        parent = parent[parent]
    return distinct[parent][np.searchsorted(distinct, first[copy_of])]


def _search(sequences: Sequences, threshold: float, greedy: bool, parent: np.ndarray) -> None:
    codes, starts, lengths = sequences.codes, sequences.starts, sequences.lengths
    scoring, shortest = scoring_of(sequences.alphabet), _shortest(lengths, threshold)
    short = (shortest, *lay_in_lanes(sequences.take(shortest), scoring))
    classes = amino_classes(SEED_CLASSES) if sequences.is_protein else np.arange(4)
    size, depth = _word_size(sequences, threshold)
    # About a bucket for each letter, or two for each possible word if those are fewer.
    bits = min(len(codes).bit_length() + 1, int((classes.max() + 1) ** size).bit_length() + 1, 28)
    words = np.full(len(codes), -1, np.int32)
    hash_words(codes, starts, classes, size, bits, words)
    for k in shortest:
        words[starts[k] : starts[k + 1]] = -1
    counts = np.bincount(words[words >= 0], minlength=1 << bits)
    bucket_start, entries = np.cumsum(counts) - counts, np.empty((len(codes), 2), np.int32)
    index = (bucket_start, bucket_start.copy(), entries, depth, np.log(np.maximum(lengths, 1)))
    memo = np.full((len(sequences), 3), -1, np.int32)
    first = 0
    while first < len(sequences):
        last = min(len(sequences), int(np.searchsorted(starts, starts[first] + _LETTERS_A_CALL)))
        link_similar(
            codes, starts, words, first, last, index, short, scoring, float(threshold), greedy,
            memo, parent,
        )  # fmt: skip
        first = last


def _shortest(lengths: np.ndarray, threshold: float) -> np.ndarray:
    """The sequences to align to all others, in order of length: as many as can be afforded."""
    order = np.argsort(lengths, kind="stable")
    affordable = np.cumsum(lengths[order]) * float(lengths.sum()) <= _CELLS
    return order[affordable & (lengths[order] <= _SHORT) & (threshold < _REMOTE)]


def _word_size(sequences: Sequences, threshold: float) -> tuple[int, int]:
    """The shortest word whose chance matches are affordable, and how many of each to follow."""
    n_letters = max(1, len(sequences.codes))
    variety = 7.5 if sequences.is_protein else 4.0  # 1 / P(two letters agree)
    matches_a_letter = max(8e6 / n_letters, 80 if threshold < _REMOTE else 8)
    affordable = math.ceil(math.log(max(1, n_letters / 2 / matches_a_letter), variety))
    # Two sequences this alike share a run of about 1 / (1 - threshold) letters.
    certain = min(int(threshold / (1 - threshold) + 1e-9), int(sequences.lengths.min()) // 2, 8)
    size = min(max(affordable, certain, 3), 15)
    return size, int(64 + 8 * n_letters / variety**size)
