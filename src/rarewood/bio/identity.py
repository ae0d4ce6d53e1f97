"""Clustering and filtering sequences by identity, without aligning all pairs.

The identity of two sequences is the number of identical letters in their best local alignment,
over the length of the shorter. Symbols outside the alphabet are left out first, and only the
given strand is compared. Pairs are found through shared words, so one near the threshold may be
missed; a pair below it is never joined directly.
"""

import math
from collections.abc import Sequence

import numpy as np

from rarewood.bio.sequences.letters import ALPHABETS, Sequences
from rarewood.bio.sequences.search import hash_words, link_similar
from rarewood.errors import RarewoodError

# Below these, unrelated sequences reach the threshold by chance.
LOWEST_PROTEIN, LOWEST_NUCLEOTIDE = 0.25, 0.7
# Words of amino acids are spelled in classes, so that they survive mild substitutions.
_CLASSES = ("LVIM", "C", "A", "G", "ST", "P", "FYW", "EDNQ", "KR", "H")
_LETTERS_A_CALL = 200_000  # kernels cannot be interrupted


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
    lowest = LOWEST_PROTEIN if sequences.alphabet == "protein" else LOWEST_NUCLEOTIDE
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
    codes, starts = sequences.codes, sequences.starts
    classes = np.arange(4)
    if sequences.alphabet == "protein":
        class_of = {letter: k for k, members in enumerate(_CLASSES) for letter in members}
        classes = np.array([class_of[letter] for letter in sequences.letters])
    size, depth = _word_size(sequences, threshold)
    # About a bucket for each letter, or two for each possible word if those are fewer.
    bits = min(len(codes).bit_length() + 1, int((classes.max() + 1) ** size).bit_length() + 1, 28)
    words = np.full(len(codes), -1, np.int32)
    hash_words(codes, starts, classes, size, bits, words)
    counts = np.bincount(words[words >= 0], minlength=1 << bits)
    bucket_start = np.cumsum(counts) - counts
    index = (bucket_start, bucket_start.copy(), np.empty((len(codes), 2), np.int32), depth)
    scoring = _scoring(sequences.alphabet, threshold)
    memo = np.full((len(sequences), 3), -1, np.int32)
    first = 0
    while first < len(sequences):
        last = min(len(sequences), int(np.searchsorted(starts, starts[first] + _LETTERS_A_CALL)))
        link_similar(
            codes, starts[: last + 1], words, first, last, index, scoring, float(threshold),
            greedy, memo, parent,
        )  # fmt: skip
        first = last


def _word_size(sequences: Sequences, threshold: float) -> tuple[int, int]:
    """The shortest word whose chance matches are affordable, and how many of each to follow."""
    n_letters = max(1, len(sequences.codes))
    variety = 7.5 if sequences.alphabet == "protein" else 4.0  # 1 / P(two letters agree)
    matches_a_letter = max(8e6 / n_letters, 8) * (10 if threshold < 0.6 else 1)
    affordable = math.ceil(math.log(max(1, n_letters / 2 / matches_a_letter), variety))
    # Two sequences this alike share a run of about 1 / (1 - threshold) letters.
    certain = min(int(threshold / (1 - threshold) + 1e-9), int(sequences.lengths.min()) // 2, 8)
    size = min(max(affordable, certain, 3), 15)
    return size, int(64 + 8 * n_letters / variety**size)


def _scoring(alphabet: str, threshold: float) -> tuple:
    """Letter scores, gap costs, the drop that ends an extension, and two scales for its score."""
    if alphabet != "protein":
        scores = np.where(np.eye(4, dtype=bool), 5, -4).astype(np.int32)
        return scores, 12, 4, 20, 1 / 0.192, 1.5 * threshold
    from biotite.sequence.align import SubstitutionMatrix

    blosum = SubstitutionMatrix.dict_from_db("BLOSUM62")
    letters = ALPHABETS[alphabet]
    scores = np.array([[blosum[a, b] for b in letters] for a in letters], np.int32)
    # 0.318, like 0.192 above, is the rate at which chance scores thin out (Karlin's lambda).
    return scores, 12, 1, 14, 1 / 0.318, 2.0 * threshold
