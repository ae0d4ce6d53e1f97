"""One protein chain, and which of its residue pairs are contacts."""

import hashlib
from dataclasses import dataclass

import numpy as np

from rarewood.errors import RarewoodError

CONTACT_DISTANCE = 8.0  # angstrom, between C-beta atoms
MIN_SEPARATION = 6  # closer pairs touch because the chain joins them, and are not predicted
MAX_LENGTH = 5_000  # 12.5 million pairs
BACKBONE = ("N", "CA", "C", "O")

_LONGEST_BOND = 2.0  # angstrom, from one residue's C to the next one's N


@dataclass(frozen=True)
class Chain:
    """A sequence of L residues with its profile, and whatever is known of its structure.

    Every array and string runs along `sequence`. An unobserved residue has NaN coordinates, a NaN
    area, and "-" as its secondary structure.
    """

    id: str
    sequence: str
    profile: np.ndarray  # float32 (L, 20)
    cb: np.ndarray | None = None  # float64 (L, 3); C-alpha for glycine
    backbone: np.ndarray | None = None  # float32 (L, 4, 3), the atoms of BACKBONE
    ss3: str | None = None  # observed secondary structure: H, E or C
    asa: np.ndarray | None = None  # float32 (L,), observed accessible area in square angstrom
    computed: tuple[str, ...] = ()  # which of "ss3" and "asa" we derived from the coordinates
    psipred: str | None = None  # secondary structure predicted by another program
    resolution: float | None = None
    modified: bool = False  # whether the structure has a non-standard residue
    split: str | None = None

    def __post_init__(self) -> None:
        require_length(self.id, len(self))
        for name in ("profile", "cb", "backbone", "ss3", "asa", "psipred"):
            values = getattr(self, name)
            if values is not None and len(values) != len(self):
                raise RarewoodError(
                    f"chain {self.id} has {len(self)} residues, but its {name} covers {len(values)}"
                )

    def __len__(self) -> int:
        return len(self.sequence)

    @property
    def key(self) -> int:
        """A 64-bit hash of the sequence: copies of a protein share a group and a fold."""
        return int.from_bytes(hashlib.blake2b(self.sequence.encode(), digest_size=8).digest())

    @property
    def observed(self) -> np.ndarray:
        """The positions of the residues that have coordinates."""
        if self.cb is None:
            return np.empty(0, np.intp)
        return np.flatnonzero(np.isfinite(self.cb).all(axis=1))

    def neighbours(self, radius: float, separation: int) -> tuple[np.ndarray, np.ndarray]:
        """Observed pairs i < j within `radius` angstrom and at least `separation` apart."""
        from scipy.spatial import KDTree

        assert self.cb is not None
        observed = self.observed
        i, j = observed[KDTree(self.cb[observed]).query_pairs(radius, output_type="ndarray")].T
        apart = j - i >= separation
        return i[apart], j[apart]

    def contacts(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs i < j that are labelled as contacts."""
        assert self.cb is not None
        i, j = self.neighbours(CONTACT_DISTANCE, MIN_SEPARATION)
        touching = in_contact(self.cb, i, j)
        return i[touching], j[touching]


def require_length(name: str, length: int) -> None:
    """Refuse a chain whose pairs would be none, or too many."""
    if length <= MIN_SEPARATION:
        raise RarewoodError(
            f"chain {name} has {length} residues; contacts need at least {MIN_SEPARATION + 1}"
        )
    if length > MAX_LENGTH:
        raise RarewoodError(
            f"chain {name} has {length:,} residues and the limit is {MAX_LENGTH:,}; "
            "cut it into domains"
        )


def distances(cb: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """The distance of each pair (i[k], j[k])."""
    step = cb.take(i, axis=0) - cb.take(j, axis=0)
    return np.sqrt(np.einsum("ij,ij->i", step, step))


def in_contact(cb: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Whether each pair of observed residues is a contact."""
    return distances(cb, i, j) < CONTACT_DISTANCE


def complete_cb(atoms: np.ndarray, sequence: str) -> np.ndarray:
    """The point that stands for each residue, from N, CA, C, O and CB coordinates (L, 5, 3).

    It is C-alpha for glycine. A missing C-beta is placed where a regular L-amino acid has it.
    """
    n, ca, c, _, cb = atoms.transpose(1, 0, 2)
    into, onward = ca - n, c - ca
    ideal = ca - 0.5827 * np.cross(into, onward) + 0.5680 * into - 0.5407 * onward
    ideal = np.where(np.array(list(sequence))[:, None] == "G", ca, ideal)
    return np.where(np.isnan(cb), ideal, cb)


def peptide_bonds(backbone: np.ndarray) -> np.ndarray:
    """Whether each residue but the last is bonded to the next."""
    return np.linalg.norm(backbone[:-1, 2] - backbone[1:, 0], axis=1) <= _LONGEST_BOND
