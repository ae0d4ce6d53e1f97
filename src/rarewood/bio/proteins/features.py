"""The 631 features of a residue pair, with the names and order of the ECBDL'14 competition."""

from dataclasses import dataclass

import numpy as np

from rarewood.bio.profiles import AMINO_ACIDS, UNKNOWN
from rarewood.bio.proteins.states import ASPECTS, STATES
from rarewood.jit import inlined, kernel

WING = 4  # a window reaches this far to either side of each residue of the pair
MIDDLE_WING = 2  # and this far around the residue halfway between them
OUTSIDE = "X"  # the state beyond a chain's ends, coded after the aspect's own states

_SS, _CN, _RCH, _SA = range(len(ASPECTS))
_N_SHARES = sum(map(len, STATES))  # state frequencies of a stretch of the chain


@dataclass(frozen=True)
class StateColumn:
    """A nominal feature: one aspect, `offset` residues from r1, r2 or the central residue."""

    aspect: int
    anchor: str
    offset: int

    @property
    def name(self) -> str:
        stem = f"Pred{ASPECTS[self.aspect]}_{self.anchor}"
        return f"{stem}_{self.offset}" if self.offset else stem

    @property
    def levels(self) -> tuple[str, ...]:
        inside = self.anchor == "central" or self.offset == 0
        return STATES[self.aspect] if inside else (*STATES[self.aspect], OUTSIDE)


def _columns() -> list[str | StateColumn]:
    ends, middle = range(-WING, WING + 1), range(-MIDDLE_WING, MIDDLE_WING + 1)

    def windows(*aspects: int) -> list[StateColumn]:
        return [StateColumn(a, anchor, k) for a in aspects for anchor in ("r1", "r2") for k in ends]

    def state_shares(stretch: str) -> list[str]:
        states = zip(ASPECTS, ("HEC", *STATES[1:]), strict=True)
        return [f"Pred{name}_freq_{stretch}_{state}" for name, each in states for state in each]

    def profile(anchor: str, offsets: range) -> list[str]:
        return [f"PSSM_{anchor}_{k}_{letter}" for k in offsets for letter in AMINO_ACIDS]

    return [
        *("separation", "propensity", "length"),
        *windows(_SS),
        *state_shares("central"),
        *windows(_RCH, _CN, _SA),
        *state_shares("global"),
        *(f"AA_freq_central_{letter}" for letter in AMINO_ACIDS),
        *(StateColumn(a, "central", k) for a in range(len(ASPECTS)) for k in middle),
        *(f"AA_freq_global_{letter}" for letter in AMINO_ACIDS),
        *profile("r1", ends),
        *profile("r2", ends),
        *profile("central", middle),
    ]


NAMES = tuple(column if isinstance(column, str) else column.name for column in _columns())
NOMINAL = {k: column for k, column in enumerate(_columns()) if isinstance(column, StateColumn)}
LEVELS = {k: column.levels for k, column in NOMINAL.items()}


@dataclass(frozen=True)
class Residues:
    """All that the features of a chain's pairs depend on."""

    codes: np.ndarray  # uint8 (L,), amino acids
    profile: np.ndarray  # float32 (L, 20)
    states: np.ndarray  # uint8 (4, L), positions in STATES
    propensity: np.ndarray  # float32 (21, 21), by amino-acid codes

    def __len__(self) -> int:
        return len(self.codes)

    def features(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The features of the pairs (i[k], j[k]), float32 (n_pairs, 631)."""
        profile = np.zeros((len(self) + 2 * WING, len(AMINO_ACIDS)), np.float32)
        profile[WING:-WING] = self.profile
        out = np.empty((len(i), len(NAMES)), np.float32)
        states = self._padded_states().astype(np.float32)
        _fill(
            i, j, self.codes, self.propensity, states.ravel(), profile.ravel(), self._counts(), out
        )
        return out

    def level_counts(self, i: np.ndarray, j: np.ndarray) -> list[list[int]]:
        """How often each code would occur in each `NOMINAL` column, without making the rows."""
        anchors = {"r1": i, "r2": j, "central": (i + j) // 2}
        uses = {name: np.bincount(at, minlength=len(self)) for name, at in anchors.items()}
        states = self._padded_states()
        return [
            np.bincount(states[c.aspect, WING + c.offset :][: len(self)], uses[c.anchor])
            .astype(int)
            .tolist()
            for c in NOMINAL.values()
        ]

    def _padded_states(self) -> np.ndarray:
        padded = np.empty((len(ASPECTS), len(self) + 2 * WING), np.intp)
        padded[:] = [[len(states)] for states in STATES]
        padded[:, WING:-WING] = self.states
        return padded

    def _counts(self) -> np.ndarray:
        """Row k: how many of the first k residues are in each state, then of each amino acid."""
        states = self.states.astype(np.intp)
        states[_SS] = 2 - states[_SS]  # frequencies go H, E, C, and codes go C, E, H
        first = np.cumsum([0, *map(len, STATES)])
        marks = np.zeros((len(self) + 1, _N_SHARES + UNKNOWN + 1), np.float32)
        marks[np.arange(1, len(self) + 1), np.vstack([states, self.codes]) + first[:, None]] = 1
        return marks.cumsum(axis=0)


@inlined
def _copy(source: np.ndarray, start: int, n: int, row: np.ndarray, at: int) -> int:
    # Unsigned indices spare Numba its check for negative ones, so the loop becomes vector moves.
    for k in range(n):
        row[np.uint64(at + k)] = source[np.uint64(start + k)]
    return at + n


@inlined
def _shares(
    counts: np.ndarray, start: int, stop: int, first: int, n: int, row: np.ndarray, at: int
) -> int:
    """Columns `first` to `first + n` of `counts`, as shares of residues `start` to `stop`."""
    before, after, size = counts[start], counts[stop], np.float32(stop - start)
    for k in range(n):
        column = np.uint64(first + k)
        row[np.uint64(at + k)] = (after[column] - before[column]) / size
    return at + n


@kernel
def _fill(
    first: np.ndarray,
    second: np.ndarray,
    codes: np.ndarray,
    propensity: np.ndarray,
    states: np.ndarray,
    profile: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each pair's row in the order of `_columns`.

    `states` and `profile` are flat and padded by WING, so the window of residue i starts at i.
    """
    length = len(codes)
    padded, wide, narrow = length + 2 * WING, 2 * WING + 1, 2 * MIDDLE_WING + 1
    for pair in range(len(first)):
        i, j, row = first[pair], second[pair], out[pair]
        middle = (i + j) // 2 + WING - MIDDLE_WING
        row[0], row[1], row[2] = j - i, propensity[codes[i], codes[j]], length
        at = _copy(states, _SS * padded + i, wide, row, 3)
        at = _copy(states, _SS * padded + j, wide, row, at)
        at = _shares(counts, i + 1, j, 0, _N_SHARES, row, at)
        for aspect in (_RCH, _CN, _SA):
            at = _copy(states, aspect * padded + i, wide, row, at)
            at = _copy(states, aspect * padded + j, wide, row, at)
        at = _shares(counts, 0, length, 0, _N_SHARES, row, at)
        at = _shares(counts, i + 1, j, _N_SHARES, UNKNOWN, row, at)
        for aspect in (_SS, _CN, _RCH, _SA):
            at = _copy(states, aspect * padded + middle, narrow, row, at)
        at = _shares(counts, 0, length, _N_SHARES, UNKNOWN, row, at)
        at = _copy(profile, i * UNKNOWN, wide * UNKNOWN, row, at)
        at = _copy(profile, j * UNKNOWN, wide * UNKNOWN, row, at)
        _copy(profile, middle * UNKNOWN, narrow * UNKNOWN, row, at)
