"""The bundled chains, and writers of the files that users would have for them."""

import functools
from pathlib import Path

import numpy as np
import pytest

import rarewood
from rarewood.bio.profiles import AMINO_ACIDS
from rarewood.bio.proteins.archive import read_archive
from rarewood.jobs.runner import Runner
from rarewood.workflows.contacts_states import fit_encoder

EXAMPLE = Path(rarewood.__file__).parent / "examples" / "chains.parquet"
SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="no ../shared/data")


@functools.cache
def chains():
    return read_archive(EXAMPLE)


@functools.cache
def encoder():
    return fit_encoder(chains()[:40], Runner(1))


def pssm_text(sequence, scores, order=AMINO_ACIDS):
    """A matrix as older PSI-BLAST wrote it: columns three wide, then percentages and a footer."""
    lines = ["", "Last position-specific scoring matrix computed", " " * 11 + "  ".join(order * 2)]
    for k, (letter, row) in enumerate(zip(sequence, scores, strict=True), 1):
        cells = "".join(f"{int(row[AMINO_ACIDS.index(a)]):3}" for a in order)
        lines.append(f"{k:5} {letter}  {cells} {'   5' * 20}  0.76 inf")
    return "\n".join([*lines, "", "        K         Lambda", "PSI Gapped  0.0662  0.2670", ""])


def atoms_of(chain, residues=None, name="A"):
    """A Biotite array of the backbone and C-beta atoms of some residues."""
    from biotite.sequence import ProteinSequence
    from biotite.structure import Atom, array

    atoms = []
    for k in range(len(chain)) if residues is None else residues:
        letter = chain.sequence[k]
        points = zip(("N", "CA", "C", "O", "CB"), [*chain.backbone[k], chain.cb[k]], strict=True)
        atoms += [
            Atom(
                point, chain_id=name, res_id=k + 101, atom_name=atom, element=atom[0],
                res_name=ProteinSequence.convert_letter_1to3(letter),
            )
            for atom, point in points
            if (atom, letter) != ("CB", "G")
        ]  # fmt: skip
    return array(atoms)


def write_protein(folder, chain, residues=None, suffix=".pdb"):
    """Write the chain's structure and matrix under its name."""
    from biotite.structure.io import save_structure

    folder.mkdir(exist_ok=True, parents=True)
    save_structure(str(folder / f"{chain.id}{suffix}"), atoms_of(chain, residues))
    (folder / f"{chain.id}.pssm").write_text(pssm_text(chain.sequence, chain.profile))


def contact_set(chain):
    return set(zip(*(residues.tolist() for residues in chain.contacts()), strict=True))


def naive_pairs(chain):
    """Every labelled pair in order, with its label."""
    return [
        (i, j, bool(np.linalg.norm(chain.cb[i] - chain.cb[j]) < 8))
        for i in chain.observed.tolist()
        for j in chain.observed.tolist()
        if j - i >= 6
    ]
