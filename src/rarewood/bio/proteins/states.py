"""The four structural aspects of a residue, as measured on a known structure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rarewood.bio.profiles import residue_codes
from rarewood.bio.proteins.chain import BACKBONE, Chain, distances
from rarewood.errors import RarewoodError

# Secondary structure, contact number, recursive convex hull and solvent accessibility.
ASPECTS = ("SS", "CN", "RCH", "SA")
# Each aspect's states, sorted as a schema sorts levels, so that batches need no recoding.
STATES = (("C", "E", "H"), *[("0", "1", "2", "3", "4")] * 3)
# Columns of `measure`: an indicator for each SS state, then one number for each other aspect.
N_MEASURES = 6

# The largest area of each amino acid in a Gly-X-Gly peptide; the last serves unknown residues.
_MAX_AREA = np.array([
    129, 274, 195, 193, 167, 225, 223, 104, 224, 197, 201, 236, 224, 240, 159, 155, 172, 285, 263,
    174, 200,
], np.float32)  # fmt: skip
_CUTOFF, _STEEPNESS, _REACH = 10.0, 3.0, 14.0  # past the reach a neighbour counts under 1e-5


def measure(chain: Chain) -> np.ndarray:
    """What the state predictors learn, float32 (L, N_MEASURES); NaN for unobserved residues."""
    ss3 = chain.ss3 if chain.ss3 is not None else secondary_structure(_backbone(chain, "ss3"))
    asa = chain.asa if chain.asa is not None else _backbone_area(chain)
    measures = np.column_stack([
        np.array(list(ss3))[:, None] == STATES[0],
        contact_number(chain),
        hull_layer(chain),
        np.minimum(asa / _MAX_AREA[residue_codes(chain.sequence)], 1),
    ]).astype(np.float32)  # fmt: skip
    measures[~measures[:, :3].any(axis=1) | np.isnan(measures).any(axis=1)] = np.nan
    return measures


def sources(chains: Sequence[Chain]) -> dict[str, dict[str, int]]:
    """For each aspect, how many chains came with its states and how many had them computed."""
    supplied = dict.fromkeys(ASPECTS, 0)
    for chain in chains:
        supplied["SS"] += chain.ss3 is not None and "ss3" not in chain.computed
        supplied["SA"] += chain.asa is not None and "asa" not in chain.computed
    return {name: {"supplied": n, "computed": len(chains) - n} for name, n in supplied.items()}


def contact_number(chain: Chain) -> np.ndarray:
    """A soft count of the residues within 10 angstrom, less the two on either side."""
    assert chain.cb is not None
    i, j = chain.neighbours(_REACH, 3)
    nearness = 1 / (1 + np.exp(_STEEPNESS * (distances(chain.cb, i, j) - _CUTOFF)))
    count = np.bincount(np.r_[i, j], np.r_[nearness, nearness], len(chain))
    return np.where(np.isnan(chain.cb).any(axis=1), np.nan, count)


def hull_layer(chain: Chain) -> np.ndarray:
    """How many convex hulls are peeled from the C-beta atoms before each residue's own."""
    from scipy.spatial import ConvexHull, QhullError

    assert chain.cb is not None
    layer, inside = np.full(len(chain), np.nan), chain.observed
    layer[inside] = 0
    while len(inside) > 4:
        try:
            inside = np.delete(inside, ConvexHull(chain.cb[inside]).vertices)
        except QhullError:  # what is left lies in a plane
            break
        layer[inside] += 1
    return layer


def secondary_structure(backbone: np.ndarray) -> str:
    """H, E or C for each residue by P-SEA, which reads C-alpha geometry; "-" without one."""
    from biotite.structure import annotate_sse

    atoms = _atoms(backbone[:, 1:2], ("CA",))
    letters = np.full(len(backbone), "-")
    # Biotite 1, the last for Python 3.11, gives letters; Biotite 2 gives numbers.
    names = {"a": "H", "b": "E", "c": "C", "": "C", 1: "H", 2: "E", 0: "C", -1: "C"}
    letters[atoms.res_id] = [names[state] for state in annotate_sse(atoms)]
    return "".join(letters)


def accessible_area(atoms: Any) -> np.ndarray:
    """The solvent-accessible area of each residue of a Biotite array of heavy atoms."""
    from biotite.structure import apply_residue_wise, sasa

    areas = sasa(atoms, point_number=100, vdw_radii="Single")
    return apply_residue_wise(atoms, areas, np.nansum).astype(np.float32)


def _backbone_area(chain: Chain) -> np.ndarray:
    """Areas without side chains: larger than the true ones, but in much the same order."""
    assert chain.cb is not None
    glycine = np.array(list(chain.sequence))[:, None] == "G"
    cb = np.where(glycine, np.nan, chain.cb)[:, None]
    atoms = _atoms(np.concatenate([_backbone(chain, "asa"), cb], axis=1), (*BACKBONE, "CB"))
    area = np.full(len(chain), np.nan, np.float32)
    area[np.unique(atoms.res_id)] = accessible_area(atoms)
    return area


def _backbone(chain: Chain, wanted: str) -> np.ndarray:
    if chain.backbone is None or np.isnan(chain.backbone[:, 1]).all():
        raise RarewoodError(
            f"chain {chain.id} has neither {wanted} nor backbone coordinates to compute it from; "
            f"add the column {wanted}, or ca_x, ca_y and ca_z"
        )
    return chain.backbone


def _atoms(coordinates: np.ndarray, names: tuple[str, ...]) -> Any:
    """The atoms of (L, len(names), 3) that have coordinates, numbered by position."""
    from biotite.structure import AtomArray

    residue, kind = np.nonzero(np.isfinite(coordinates).all(axis=2))
    atoms = AtomArray(len(residue))
    atoms.coord, atoms.res_id = coordinates[residue, kind], residue
    atoms.atom_name = np.array(names)[kind]
    atoms.element = atoms.atom_name.astype("U1")
    atoms.res_name[:] = "ALA"
    return atoms
