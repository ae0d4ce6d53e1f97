"""Local alignment: without gaps from a seed, in a band, and against many short sequences at once.

With gaps, a cell holds its score in its high bits and its count of identical letters in its low
bits, so one maximum carries both and no traceback is needed. The `homology` encoder uses `extend`
and `align_in_band`, so their results are part of the model format.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from rarewood.bio.sequences.letters import ALPHABETS, Sequences
from rarewood.jit import inlined, kernel

# Words of amino acids are spelt in these classes, so that they survive mild substitutions.
SEED_CLASSES = ("LVIM", "C", "A", "G", "ST", "P", "FYW", "EDNQ", "KR", "H")
REACH = 48  # letters on either side of a seed, in the gapless extension
LANES = 32  # sequences that are aligned side by side, in vector instructions
_COUNT_BITS = 12  # of a lane's 32


class Scoring(NamedTuple):
    letters: np.ndarray  # int32, square
    gap_open: int  # the cost of a gap's first letter
    gap_extend: int
    drop: int  # how far below its best a gapless extension may fall
    decay: float  # the rate at which chance scores thin out (Karlin's lambda)


@cache
def scoring_of(alphabet: str) -> Scoring:
    """BLAST's defaults: BLOSUM62 for proteins, and +5 and -4 for nucleotides."""
    if alphabet != "protein":
        return Scoring(np.where(np.eye(4, dtype=bool), 5, -4).astype(np.int32), 12, 4, 20, 0.192)
    from biotite.sequence.align import SubstitutionMatrix

    blosum, letters = SubstitutionMatrix.dict_from_db("BLOSUM62"), ALPHABETS[alphabet]
    scores = np.array([[blosum[a, b] for b in letters] for a in letters], np.int32)
    return protein_scoring(scores)


def protein_scoring(blosum62: np.ndarray) -> Scoring:
    """The constants that go with BLOSUM62, for a caller that holds the matrix already."""
    return Scoring(blosum62, 12, 1, 14, 0.318)


@inlined
def extend(a: np.ndarray, i: int, b: np.ndarray, j: int, scores: np.ndarray, drop: int) -> int:
    """The best gapless score through a[i] and b[j], giving up `drop` below the best so far."""
    best = total = 0
    for step in range(min(REACH, len(a) - i, len(b) - j)):
        total += scores[a[np.uint64(i + step)], b[np.uint64(j + step)]]
        best = max(best, total)
        if total < best - drop:
            break
    total = best
    for step in range(1, min(REACH, i, j) + 1):
        total += scores[a[np.uint64(i - step)], b[np.uint64(j - step)]]
        best = max(best, total)
        if total < best - drop:
            break
    return best


@kernel
def align_in_band(
    a: np.ndarray, b: np.ndarray, diagonal: int, band: int, scoring: Scoring
) -> tuple[int, int]:
    """The score and identical letters of the best local alignment near j - i = `diagonal`."""
    opening, extending = scoring.gap_open << 32, scoring.gap_extend << 32
    scores = scoring.letters
    row = np.zeros(2 * band + 2, np.int64)
    gapped = np.zeros(2 * band + 2, np.int64)
    best = 0
    for i in range(max(0, -diagonal - band), min(len(a), len(b) - diagonal + band)):
        first = i + diagonal - band  # the j of the band's first cell
        own, left, across = a[i], 0, 0
        for cell in range(max(0, -first), min(2 * band + 1, len(b) - first)):
            # Unsigned indices spare Numba's test for negative ones.
            k, above, letter = np.uint64(cell), np.uint64(cell + 1), b[np.uint64(first + cell)]
            down = max(row[above] - opening, gapped[above] - extending)
            across = max(left - opening, across - extending)
            paired = row[k] + (np.int64(scores[own, letter]) << 32) + (own == letter)
            left = max(max(paired, down, 0), across)
            row[k], gapped[k] = left, down
            best = max(best, left)
    return best >> 32, best & 0xFFFFFFFF


def lay_in_lanes(sequences: Sequences, scoring: Scoring) -> tuple[np.ndarray, np.ndarray]:
    """Short sequences, in order of length, side by side in blocks of `LANES`.

    Returns what each letter gains at each place, int32 (n_letters, n_places, LANES), and the
    place at which each block starts.
    """
    n_letters, lengths = len(scoring.letters), sequences.lengths
    widths = np.maximum.reduceat(lengths, np.arange(0, len(lengths), LANES))
    blocks = np.append(0, np.cumsum(widths))
    block, lane = np.divmod(np.repeat(np.arange(len(lengths)), lengths), LANES)
    place = blocks[block] + np.arange(len(lane)) - np.repeat(sequences.starts[:-1], lengths)
    gains = np.full((n_letters, blocks[-1], LANES), -1 << _COUNT_BITS, np.int32)
    packed = (scoring.letters << _COUNT_BITS) + np.eye(n_letters, dtype=np.int32)
    gains[:, place, lane] = packed[:, sequences.codes]
    return gains, blocks


@kernel
def align_to_lanes(
    a: np.ndarray, gains: np.ndarray, blocks: np.ndarray, scoring: Scoring
) -> np.ndarray:
    """Identical letters in the best local alignment of `a` with each sequence of the lanes."""
    opening = np.int32(scoring.gap_open << _COUNT_BITS)
    extending = np.int32(scoring.gap_extend << _COUNT_BITS)
    found = np.zeros((len(blocks) - 1) * LANES, np.int32)
    for block in range(len(blocks) - 1):
        width = blocks[block + 1] - blocks[block]
        row, down = np.zeros((width, LANES), np.int32), np.zeros((width, LANES), np.int32)
        best = np.zeros(LANES, np.int32)
        corner, across = np.zeros(LANES, np.int32), np.zeros(LANES, np.int32)
        for letter in a:
            gain = gains[letter, blocks[block] :]
            for w in range(LANES):
                corner[w] = across[w] = 0
            for j in range(width):
                # The casts keep Numba from widening the lanes to 64 bits.
                for w in range(LANES):
                    paired = max(np.int32(corner[w] + gain[j, w]), np.int32(0))
                    cell = max(paired, max(down[j, w], across[w]))
                    corner[w], row[j, w], best[w] = row[j, w], cell, max(best[w], cell)
                    opened = np.int32(cell - opening)
                    down[j, w] = max(np.int32(down[j, w] - extending), opened)
                    across[w] = max(np.int32(across[w] - extending), opened)
        for w in range(LANES):
            found[block * LANES + w] = best[w] & ((1 << _COUNT_BITS) - 1)
    return found
