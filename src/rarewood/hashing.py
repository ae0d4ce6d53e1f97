"""Random numbers as functions of what they are for, so that no schedule can change them."""

import numpy as np

from rarewood.jit import inlined, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits (the SplitMix64 finaliser)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _mix_all(values: np.ndarray, salt: np.uint64) -> np.ndarray:
    for i in range(len(values)):
        values[i] = mix(values[i] * GOLDEN + salt)
    return values


def mixed(values: np.ndarray, salt: np.uint64) -> np.ndarray:
    """A uniform uint64 for each integer; equal integers get equal numbers under one salt."""
    return _mix_all(np.array(values, np.uint64), salt)


def salt_for(seed: int, purpose: str, *index: int) -> np.uint64:
    """An independent salt for each use of the user's seed."""
    entropy = [seed, int.from_bytes(purpose.encode()), *index]
    return np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0]


@kernel
def _weighted_sums(words: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        row = words[i]
        total = np.uint64(0)
        for j in range(len(factors)):
            word = np.uint64(row[j])
            size = word & np.uint64(0x7FFFFFFF)
            word = word if size else size  # -0.0 is 0.0
            word = np.uint64(0x7FC00000) if size > np.uint64(0x7F800000) else word  # one NaN
            total += (word ^ (word >> np.uint64(16))) * factors[j]
        out[i] = mix(total)


def row_hashes(X: np.ndarray) -> np.ndarray:
    """A uint64 for the contents of each row of a C-ordered float32 array.

    Models keep these to recognise their training rows, so the function is part of the format.
    """
    out = np.empty(len(X), np.uint64)
    _weighted_sums(X.view(np.uint32), mixed(np.arange(X.shape[1]), GOLDEN) | np.uint64(1), out)
    return out
