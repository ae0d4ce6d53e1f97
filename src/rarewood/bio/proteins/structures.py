"""PDB and mmCIF files, and the placing of their residues along a profile's sequence."""

import io
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarewood.bio.profiles import AMINO_ACIDS, AnyPath, Profile, read_text, split_name
from rarewood.bio.proteins.chain import BACKBONE, Chain, complete_cb, peptide_bonds, require_length
from rarewood.bio.proteins.states import accessible_area, secondary_structure
from rarewood.errors import RarewoodError

STRUCTURE_SUFFIXES = (".pdb", ".ent", ".cif", ".mmcif")

_ATOMS = (*BACKBONE, "CB")
_STANDARD = frozenset((
    "ALA", "ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "GLY", "HIS", "ILE", "LEU", "LYS", "MET",
    "PHE", "PRO", "SER", "THR", "TRP", "TYR", "VAL",
))  # fmt: skip
# A structure is the profile's protein if the residues that they share are this alike, which lets
# engineered mutants pass, and cover this much of the shorter of the two.
_MIN_IDENTITY, _MIN_COVER = 0.9, 0.5


@dataclass(frozen=True)
class Peptide:
    """The observed residues of one protein chain of a structure."""

    name: str
    sequence: str  # a modified residue has its parent's letter
    atoms: Any  # Biotite's array of its heavy atoms
    points: np.ndarray  # (n_residues, 5, 3): N, CA, C, O and CB, or NaN
    modified: bool


@dataclass(frozen=True)
class Structure:
    """The first model of a file. Of alternate locations, the most occupied is kept."""

    path: str
    peptides: tuple[Peptide, ...]
    resolution: float | None

    def chain(self, name: str, profile: Profile, prefer: str = "") -> Chain:
        """The profile with the coordinates of the peptide that matches it best.

        Of peptides that match alike, it takes the one named `prefer`, or else the first.
        """
        require_length(name, len(profile.sequence))
        placings = [(peptide, *_place(peptide, profile.sequence)) for peptide in self.peptides]
        fitting = [placing for placing in placings if _fits(*placing, profile.sequence)]
        if not fitting:
            raise RarewoodError(
                f"no chain of {self.path} has the sequence of {name}'s profile "
                f"({profile.sequence[:20]}...); are they the same protein?"
            )
        peptide, source, target, _ = max(fitting, key=lambda p: (p[0].name == prefer, p[3]))

        def along(values: np.ndarray, missing: Any) -> np.ndarray:
            placed = np.full((len(profile.sequence), *values.shape[1:]), missing, values.dtype)
            placed[target] = values[source]
            return placed

        backbone = peptide.points[:, :-1].astype(np.float32)
        return Chain(
            name,
            profile.sequence,
            profile.scores,
            along(complete_cb(peptide.points, peptide.sequence), np.nan),
            along(backbone, np.nan),
            ss3="".join(along(np.array(list(secondary_structure(backbone))), "-")),
            asa=along(accessible_area(peptide.atoms), np.nan),
            computed=("ss3", "asa"),
            resolution=self.resolution,
            modified=peptide.modified,
        )


def read_structure(path: AnyPath) -> Structure:
    """Read the protein chains of a PDB or mmCIF file."""
    from biotite import DeserializationError, InvalidFileError
    from biotite.structure import BadStructureError, filter_amino_acids

    text = read_text(path)
    parse = _parse_cif if split_name(path)[1].endswith("cif") else _parse_pdb
    try:
        with warnings.catch_warnings(action="ignore"):  # about guessed elements and the like
            atoms, resolution = parse(text)
    except (
        BadStructureError, DeserializationError, InvalidFileError, LookupError, ValueError
    ) as error:  # fmt: skip
        raise RarewoodError(f"cannot read {path} as a structure: {error}") from error
    atoms = atoms[filter_amino_acids(atoms) & ~np.isin(atoms.element, ("H", "D"))]
    names = dict.fromkeys(atoms.chain_id.tolist())
    peptides = [_peptide(name, atoms[atoms.chain_id == name]) for name in names]
    found = tuple(peptide for peptide in peptides if peptide is not None)
    if not found:
        raise RarewoodError(f"{path} holds no protein chain with backbone atoms")
    return Structure(str(path), found, resolution)


def _parse_pdb(text: str) -> tuple[Any, float | None]:
    from biotite.structure.io.pdb import PDBFile

    atoms = PDBFile.read(io.StringIO(text)).get_structure(model=1, altloc="occupancy")
    stated = re.search(r"^REMARK   2 RESOLUTION\. +(\d+\.?\d*)", text, re.MULTILINE)
    return atoms, float(stated[1]) if stated else None


def _parse_cif(text: str) -> tuple[Any, float | None]:
    from biotite.structure.io.pdbx import CIFFile, get_structure

    block = CIFFile.read(io.StringIO(text)).block
    atoms = get_structure(block, model=1, altloc="occupancy")
    for category, item in (("refine", "ls_d_res_high"), ("em_3d_reconstruction", "resolution")):
        if category in block and item in block[category]:
            stated = block[category][item].as_array(str)[0]
            if stated not in ("?", "."):
                return atoms, float(stated)
    return atoms, None


def _peptide(name: str, atoms: Any) -> Peptide | None:
    """The chain that these atoms form, or None if they are only a bound amino acid or two."""
    from biotite.structure import get_residue_starts
    from biotite.structure.info import one_letter_code

    # Where several residue types share a position, the first stands for it.
    number = np.char.add(atoms.res_id.astype(str), atoms.ins_code)
    starts = np.r_[True, number[1:] != number[:-1]]
    atoms = atoms[atoms.res_name == atoms.res_name[starts][np.cumsum(starts) - 1]]

    starts = get_residue_starts(atoms, add_exclusive_stop=True)
    residue = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    points = np.full((len(starts) - 1, len(_ATOMS), 3), np.nan)
    for k, atom in enumerate(_ATOMS):
        found = atoms.atom_name == atom
        points[residue[found], k] = atoms.coord[found]

    # A hetero residue that is bonded to neither neighbour is a ligand.
    bonded = peptide_bonds(points)
    kept = ~atoms.hetero[starts[:-1]] | np.r_[False, bonded] | np.r_[bonded, False]
    if np.isfinite(complete_cb(points, "A" * len(points))[kept, 0]).sum() < 3:
        return None
    kinds = atoms.res_name[starts[:-1]][kept].tolist()
    letters = [one_letter_code(kind) or "X" for kind in kinds]
    sequence = "".join(letter if letter in set(AMINO_ACIDS) else "X" for letter in letters)
    modified = not set(kinds) <= _STANDARD
    return Peptide(name, sequence, atoms[kept[residue]], points[kept], modified)


def _place(peptide: Peptide, sequence: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Matching positions in the peptide and in `sequence`, and how many hold the same letter."""
    from biotite.sequence import GeneralSequence, LetterAlphabet
    from biotite.sequence.align import SubstitutionMatrix, align_optimal

    alphabet = LetterAlphabet(sorted(set(peptide.sequence + sequence)))
    # A long gap costs little more than a short one: a disordered loop may have any length.
    matrix = SubstitutionMatrix(alphabet, alphabet, np.where(np.eye(len(alphabet)), 20, -20))
    ours, theirs = (GeneralSequence(alphabet, list(s)) for s in (peptide.sequence, sequence))
    equals = align_optimal(ours, theirs, matrix, (-30, -1), terminal_penalty=False, max_number=200)
    traces = [one.trace[(one.trace >= 0).all(axis=1)] for one in equals]
    # Next to a gap, a letter may fit on either side of it. The bonds tell which is right.
    bonded = peptide_bonds(peptide.points)
    source, target = min(traces, key=lambda t: (np.diff(t[:, 1])[bonded[t[:-1, 0]]] > 1).sum()).T
    return source, target, int((ours.code[source] == theirs.code[target]).sum())


def _fits(peptide: Peptide, source: np.ndarray, _: np.ndarray, n_same: int, sequence: str) -> bool:
    shorter = min(len(peptide.sequence), len(sequence))
    return n_same >= max(_MIN_IDENTITY * len(source), _MIN_COVER * shorter)
