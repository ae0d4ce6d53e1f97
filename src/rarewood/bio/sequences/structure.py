"""Encoders of base pairing: stems found by a scan, and the fold that ViennaRNA predicts."""

import re
from collections import Counter
from itertools import product

import numpy as np

from rarewood.bio.sequences.letters import Sequences
from rarewood.errors import RarewoodError
from rarewood.jit import kernel

LONGEST_FOLDED = 2000  # folding takes the cube of the length

# The strength of each pair of A, C, G, T and unknown: hydrogen bonds, with 1 for the G-U wobble.
_BONDS = np.array([
    [0, 0, 0, 2, 0], [0, 0, 3, 0, 0], [0, 3, 0, 1, 0], [2, 0, 1, 0, 0], [0, 0, 0, 0, 0],
], np.int64)  # fmt: skip
_MISMATCH = 4  # what an unpaired step costs a stem
_LOOPS = range(3, 13)
_ZONES = 5
_OVERHANG = 8

_FOLD_NAMES = (
    "energy", "energy_per_base", "energy_per_gc", "ensemble_gap", "diversity_per_base", "paired",
    "pairs_gc", "pairs_au", "pairs_gu", "stems", "longest_stem", "hairpins", "shortest_loop",
    "longest_loop", "depth", "free_start", "free_end",
)  # fmt: skip
_TRIPLETS = [base + "".join(marks) for base in "ACGU" for marks in product("pu", repeat=3)]


@kernel
def _scan_stems(
    codes: np.ndarray, starts: np.ndarray, bonds: np.ndarray, hairpins: np.ndarray,
    closing: np.ndarray,
) -> None:  # fmt: skip
    for s in range(len(starts) - 1):
        bases = codes[starts[s] : starts[s + 1]]
        n = len(bases)
        for k in range(hairpins.shape[2]):
            loop = 3 + k
            for i in range(n - loop - 1):
                total = best = 0
                for step in range(min(i + 1, n - i - loop - 1, 30)):
                    bond = bonds[bases[i - step], bases[i + loop + 1 + step]]
                    total += bond if bond else -_MISMATCH
                    if total <= 0:
                        break
                    best = max(best, total)
                zone = (i + 1 + loop // 2) * _ZONES // n
                hairpins[s, zone, k] = max(hairpins[s, zone, k], best)
        for shift in range(-_OVERHANG, _OVERHANG + 1):
            i, j = max(0, -shift), n - 1 - max(0, shift)
            total = best = 0
            for step in range(min((j - i - 2) // 2, 12)):
                bond = bonds[bases[i + step], bases[j - step]]
                total = max(0, total + (bond if bond else -_MISMATCH))
                best = max(best, total)
            closing[s, shift + _OVERHANG] = best


def stems(sequences: Sequences, _size: int) -> np.ndarray:
    """The strongest hairpin by zone and loop length, and how well the two ends pair up."""
    n = len(sequences)
    hairpins = np.zeros((n, _ZONES, len(_LOOPS)), np.int64)
    closing = np.zeros((n, 2 * _OVERHANG + 1), np.int64)
    _scan_stems(sequences.codes, sequences.starts, _BONDS, hairpins, closing)
    by_zone = hairpins.reshape(n, _ZONES * len(_LOOPS))
    return np.hstack([by_zone, hairpins.max(axis=2), closing, closing.max(axis=1, keepdims=True)])


def stem_names(_letters: str, _size: int) -> list[str]:
    zones = range(1, _ZONES + 1)
    return [
        *(f"hairpin_zone{zone}_loop{loop}" for zone in zones for loop in _LOOPS),
        *(f"hairpin_zone{zone}" for zone in zones),
        *(f"closing_start{-shift}" for shift in range(-_OVERHANG, 0)),
        *(f"closing_end{shift}" for shift in range(_OVERHANG + 1)),
        "closing",
    ]


def folds(sequences: Sequences, _size: int) -> np.ndarray:
    """Summaries of the fold of least free energy and of the ensemble. DNA is folded as RNA."""
    rows = [_fold("".join("ACGUN"[code] for code in codes.tolist())) for codes in sequences]
    return np.array(rows).reshape(len(sequences), len(_FOLD_NAMES) + len(_TRIPLETS))


def fold_names(_letters: str, _size: int) -> list[str]:
    return [f"fold_{name}" for name in (*_FOLD_NAMES, *_TRIPLETS)]


def require_foldable(sequences: Sequences, names: np.ndarray) -> None:
    """Refuse at once what `folds` could not finish."""
    try:
        import RNA  # noqa: F401
    except ImportError:
        raise RarewoodError(
            "the 'structure' encoder needs ViennaRNA; install Rarewood with its 'rna' extra"
        ) from None
    for number in np.flatnonzero(sequences.lengths > LONGEST_FOLDED)[:1]:
        raise RarewoodError(
            f"{names[number]!r} has {sequences.lengths[number]:,} bases, and 'structure' folds "
            f"at most {LONGEST_FOLDED:,}; use 'stems', or cut the sequences"
        )


def _fold(bases: str) -> list[float]:
    import RNA

    if not bases:
        return [0.0] * (len(_FOLD_NAMES) + len(_TRIPLETS))
    compound = RNA.fold_compound(bases)
    brackets, energy = compound.mfe()
    compound.exp_params_rescale(energy)
    ensemble_energy = compound.pf()[1]
    partner = [j - 1 for j in RNA.ptable(brackets)[1:]]
    pairs = {(i, j) for i, j in enumerate(partner) if j > i}
    kinds = Counter("".join(sorted(bases[i] + bases[j])) for i, j in pairs)
    stem_lengths = [
        next(k for k in range(len(bases)) if (i + k, j - k) not in pairs)
        for i, j in pairs
        if (i - 1, j + 1) not in pairs
    ]
    loops = [len(loop) for loop in re.findall(r"\((\.+)\)", brackets)]
    marks = brackets.translate(str.maketrans("().", "ppu"))
    triplets = Counter(bases[i] + marks[i - 1 : i + 2] for i in range(1, len(bases) - 1))
    n, n_pairs = len(bases), max(len(pairs), 1)
    return [
        energy, energy / n, energy / max(bases.count("G") + bases.count("C"), 1),
        energy - ensemble_energy, compound.mean_bp_distance() / n, 2 * len(pairs) / n,
        kinds["CG"] / n_pairs, kinds["AU"] / n_pairs, kinds["GU"] / n_pairs,
        len(stem_lengths), max(stem_lengths, default=0),
        len(loops), min(loops, default=0), max(loops, default=0),
        np.cumsum([(mark == "(") - (mark == ")") for mark in brackets]).max(),
        n - len(brackets.lstrip(".")), n - len(brackets.rstrip(".")),
        *(triplets[triplet] / max(n - 2, 1) for triplet in _TRIPLETS),
    ]  # fmt: skip
