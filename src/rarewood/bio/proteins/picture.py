"""A contact map as a picture."""

from pathlib import Path

import numpy as np

from rarewood.bio.profiles import AnyPath
from rarewood.bio.proteins.chain import Chain, in_contact
from rarewood.bio.proteins.precision import likeliest
from rarewood.bio.proteins.states import STATES
from rarewood.errors import RarewoodError
from rarewood.outputs import atomic

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")

_RIGHT, _WRONG, _TRUE, _UNKNOWN = "#0072b2", "#d55e00", "#c8c8c8", "#333333"
_STRAND, _HELIX = "#009e73", "#cc79a7"
_MOST_CELLS = 1000  # a side; a larger map shows the highest probability of each block


def picture_format(path: AnyPath) -> str:
    """The format that the file's name asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise RarewoodError(f"a picture's name ends in {', '.join(PICTURE_SUFFIXES)}; not {path}")
    return suffix[1:]


def draw_map(path: AnyPath, chain: Chain, probability: np.ndarray, ss: np.ndarray) -> None:
    """Draw probabilities above the diagonal, and the L likeliest pairs below it.

    With a structure, those pairs stand on the true contacts, coloured right or wrong. `ss` holds
    each residue's predicted secondary structure, which is drawn along the diagonal.
    """
    from matplotlib.colors import PowerNorm
    from matplotlib.figure import Figure

    length, kind = len(chain), picture_format(path)
    figure = Figure(figsize=(7.2, 7.0), dpi=150, layout="constrained")
    axes = figure.subplots()
    step = -(-length // _MOST_CELLS)
    edges = np.arange(0, length, step)
    shown = np.fmax.reduceat(np.fmax.reduceat(probability, edges, axis=0), edges, axis=1)
    far = len(edges) * step + 0.5
    image = axes.imshow(
        shown,
        cmap="Blues",
        norm=PowerNorm(0.7, 0, max(float(np.nanmax(shown)), 1e-6)),
        extent=(0.5, far, far, 0.5),
        interpolation="nearest",
    )
    figure.colorbar(image, ax=axes, shrink=0.6, label="Probability of contact (above the diagonal)")

    size = max(380 / length, 1.2) ** 2
    for label, colour, (i, j) in _marks(chain, probability, ss):
        if len(i):
            axes.scatter(i + 1, j + 1, size, colour, marker="s", linewidths=0, label=label)
    axes.set(xlim=(0.5, length + 0.5), ylim=(length + 0.5, 0.5), xlabel="Residue", ylabel="Residue")
    axes.set_title(f"{chain.id}, {length:,} residues", parse_math=False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, markerscale=7 / size**0.5)
    with atomic(path) as scratch:
        figure.savefig(scratch, format=kind)


def _marks(chain: Chain, probability: np.ndarray, ss: np.ndarray) -> list[tuple[str, str, tuple]]:
    i, j = likeliest(probability, len(chain))
    strand, helix = (np.flatnonzero(ss == STATES[0].index(state)) for state in "EH")
    states = [
        ("Predicted helix", _HELIX, (helix, helix)),
        ("Predicted strand", _STRAND, (strand, strand)),
    ]
    if chain.cb is None:
        return [(f"The {len(i):,} likeliest pairs", _UNKNOWN, (i, j)), *states]
    seen = np.isin(i, chain.observed) & np.isin(j, chain.observed)
    right = in_contact(chain.cb, i, j)
    return [
        ("True contact", _TRUE, chain.contacts()),
        (f"Top L, right ({right.sum():,})", _RIGHT, (i[right], j[right])),
        (f"Top L, wrong ({(seen & ~right).sum():,})", _WRONG, (i[seen & ~right], j[seen & ~right])),
        (f"Top L, unobserved ({(~seen).sum():,})", _UNKNOWN, (i[~seen], j[~seen])),
        *states,
    ]
