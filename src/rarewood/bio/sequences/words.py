"""Encoders that count words or read letters: k-mers, gapped pairs, triads and the two ends."""

from itertools import product

import numpy as np

from rarewood.bio.sequences.letters import ALPHABETS, Sequences
from rarewood.jit import kernel

# Shen's seven classes of side chain, by dipole and volume.
TRIAD_CLASSES = ("AGV", "ILFP", "YMTS", "HNQW", "RK", "DE", "C")


@kernel
def _count_words(
    codes: np.ndarray, starts: np.ndarray, classes: np.ndarray, n_classes: int, size: int,
    step: int, out: np.ndarray,
) -> None:  # fmt: skip
    unknown = len(classes)
    reach = (size - 1) * step
    for s in range(len(starts) - 1):
        run = 0  # known letters up to here
        for at in range(starts[s], starts[s + 1]):
            # Unsigned indices spare Numba's test for negative ones.
            run = 0 if codes[np.uint64(at)] == unknown else run + 1
            if run > reach:
                word = 0
                for k in range(size):
                    word = word * n_classes + classes[codes[np.uint64(at - reach + k * step)]]
                out[s, np.uint64(word)] += 1


def count_words(
    sequences: Sequences, size: int, step: int = 1, classes: np.ndarray | None = None
) -> np.ndarray:
    """How often each word of `size` letters, `step` apart, occurs: int32 (n, n_classes ** size).

    `classes` maps letters to a smaller alphabet. No word spans an unknown symbol.
    """
    if classes is None:
        classes = np.arange(len(sequences.letters))
    n_classes = int(classes.max()) + 1
    counts = np.zeros((len(sequences), n_classes**size), np.int32)
    _count_words(sequences.codes, sequences.starts, classes, n_classes, size, step, counts)
    return counts


def shares(counts: np.ndarray) -> np.ndarray:
    """Each row over its total, as float32. A sequence too short for any word gets zeros."""
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.divide(counts, totals.astype(np.float32), dtype=np.float32)


def amino_classes(groups: tuple[str, ...]) -> np.ndarray:
    """For each amino acid, the number of the group that holds it."""
    number = {letter: k for k, group in enumerate(groups) for letter in group}
    return np.array([number[letter] for letter in ALPHABETS["protein"]], np.int64)


def kmers(sequences: Sequences, size: int) -> np.ndarray:
    """The share of each word of `size` letters."""
    return shares(count_words(sequences, size))


def kmer_names(letters: str, size: int) -> list[str]:
    return ["kmer_" + "".join(word) for word in product(letters, repeat=size)]


def gapped_pairs(sequences: Sequences, widest: int) -> np.ndarray:
    """The share of each pair of letters with 1 to `widest` letters between them."""
    return np.hstack([shares(count_words(sequences, 2, gap + 1)) for gap in range(1, widest + 1)])


def gapped_names(letters: str, widest: int) -> list[str]:
    return [f"gap{gap}_{a}{b}" for gap in range(1, widest + 1) for a in letters for b in letters]


def triads(sequences: Sequences, _size: int) -> np.ndarray:
    """Conjoint triads: counts of three classes in a row, less the lowest, over the highest."""
    counts = count_words(sequences, 3, classes=amino_classes(TRIAD_CLASSES)).astype(np.float32)
    highest = np.maximum(counts.max(axis=1, keepdims=True), 1)
    return (counts - counts.min(axis=1, keepdims=True)) / highest


def triad_names(_letters: str, _size: int) -> list[str]:
    return ["triad_" + "_".join(word) for word in product(TRIAD_CLASSES, repeat=3)]


def ends(sequences: Sequences, count: int) -> np.ndarray:
    """The first and the last `count` letters, as one indicator for each position and letter."""
    steps = np.arange(count)
    at = np.hstack([sequences.starts[:-1, None] + steps, sequences.starts[1:, None] - 1 - steps])
    inside = np.tile(steps, 2) < sequences.lengths[:, None]
    codes = np.full(at.shape, len(sequences.letters), np.uint8)
    codes[inside] = sequences.codes[at[inside]]
    found = codes[:, :, None] == np.arange(len(sequences.letters), dtype=np.uint8)
    return found.reshape(len(sequences), 2 * count * len(sequences.letters))


def end_names(letters: str, count: int) -> list[str]:
    places = product(("start", "end"), range(1, count + 1), letters)
    return [f"{side}{position}_{letter}" for side, position, letter in places]


def length(sequences: Sequences, _size: int) -> np.ndarray:
    """The logarithm, base 2, of the number of letters of the alphabet."""
    return np.log2(np.maximum(sequences.known().lengths, 1))[:, None]
