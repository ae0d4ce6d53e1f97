"""Fixed-length summaries of evolutionary profiles, and finding each protein's profile."""

import os
import re
from pathlib import Path

import numpy as np

from rarewood.bio.profiles import ALIGNMENT_SUFFIXES, MATRIX_SUFFIXES, read_profile, split_name
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.letters import Sequences
from rarewood.errors import RarewoodError
from rarewood.tables.header import some

_SEGMENTS = 3


def find_profiles(folder: str | os.PathLike[str], names: list[str]) -> np.ndarray:
    """The path of each protein's profile: the file that has its name. A matrix is preferred."""
    if not Path(folder).is_dir():
        raise RarewoodError(f"{folder} is not a folder; --pssm names a folder of ID.pssm files")
    files = [(*split_name(path), str(path.absolute())) for path in sorted(Path(folder).iterdir())]
    found = {
        stem: path
        for suffixes in (ALIGNMENT_SUFFIXES, MATRIX_SUFFIXES)
        for stem, suffix, path in files
        if suffix in suffixes
    }
    paths = [next((found[key] for key in spellings(name) if key in found), None) for name in names]
    if absent := [name for name, path in zip(names, paths, strict=True) if path is None]:
        raise RarewoodError(
            f"{folder} has no PSSM for {some(absent)}; it needs a file such as {absent[0]}.pssm "
            f"or {absent[0]}.a3m for each protein"
        )
    return np.array(paths, object)


def spellings(name: str) -> list[str]:
    """An identifier, and how else people write it: safe for a file name, or as its accession."""
    accession = re.findall(r"^(?:sp|tr)\|([^|]+)\|", name)
    return [name, re.sub(r"[|/\\:]", "_", name), *accession]


def summaries(items: Items, lags: int) -> np.ndarray:
    """For each sequence: column means by segment and by residue, and lagged differences."""
    assert items.profiles is not None
    rows = []
    for name, codes, path in zip(items.names, items.sequences, items.profiles, strict=True):
        profile = read_profile(path)
        theirs = Sequences.of([profile.sequence], "protein").codes
        if not np.array_equal(theirs[theirs < 20], codes[codes < 20]):
            raise RarewoodError(
                f"{path} is not the profile of {name!r}: the sequences differ ({len(theirs)} and "
                f"{len(codes)} residues); make the profile from the sequence in the FASTA file"
            )
        rows.append(_summary(theirs, profile.scores[: len(theirs)], lags))
    return np.array(rows)


def _summary(codes: np.ndarray, scores: np.ndarray, lags: int) -> np.ndarray:
    squashed = 0.5 + 0.5 * np.tanh(scores.astype(np.float64) / 2)  # the logistic function
    by_residue = np.zeros((21, 20))
    np.add.at(by_residue, codes, squashed / max(len(codes), 1))
    runs = [squashed, *np.array_split(squashed, _SEGMENTS)]
    runs += [(squashed[lag:] - squashed[:-lag]) ** 2 for lag in range(1, lags + 1)]
    means = [run.sum(axis=0) / max(len(run), 1) for run in runs]
    return np.concatenate([*means, by_residue[:20].ravel()])


def summary_names(letters: str, lags: int) -> list[str]:
    kinds = ["mean", *(f"third{k + 1}" for k in range(_SEGMENTS))]
    kinds += [f"lag{lag}" for lag in range(1, lags + 1)] + [f"at_{letter}" for letter in letters]
    return [f"pssm_{kind}_{letter}" for kind in kinds for letter in letters]
