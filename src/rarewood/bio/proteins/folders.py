"""Finding the files of each protein in a folder, and reading them as a chain.

Files belong together by name: `1abc.pdb` with `1abc.pssm`, or with `1abcA.pssm` and `1abc_B.pssm`
for two of its chains, and `T0866-D1.pdb` with `T0866.pssm`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from rarewood.bio import profiles
from rarewood.bio.profiles import ALIGNMENT_SUFFIXES, MATRIX_SUFFIXES, Profile, split_name
from rarewood.bio.proteins.chain import Chain, require_length
from rarewood.bio.proteins.formats import read_ss2
from rarewood.bio.proteins.structures import STRUCTURE_SUFFIXES, read_structure
from rarewood.bio.sequences.fasta import read_fasta
from rarewood.errors import RarewoodError

FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".seq")
# Where a protein has several, the first of these gives its profile.
PROFILE_SUFFIXES = (*MATRIX_SUFFIXES, *ALIGNMENT_SUFFIXES, *FASTA_SUFFIXES)


@dataclass(frozen=True)
class ProteinFiles:
    """The files of one chain. `profile` is a matrix, an alignment, or a bare sequence."""

    name: str
    profile: Path
    sequence: Path | None = None  # says which row of an alignment is the protein
    ss2: Path | None = None
    structure: Path | None = None
    chain: str = ""  # the chain of the structure that the profile's name points to

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.profile, self.sequence, self.ss2, self.structure) if path]

    @property
    def bare(self) -> bool:
        """Whether there is only a sequence, and nothing about the protein's relatives."""
        return split_name(self.profile)[1] in FASTA_SUFFIXES

    def read(self) -> Chain:
        profile = self._profile()
        chain = Chain(self.name, profile.sequence, profile.scores)
        if self.structure:
            chain = read_structure(self.structure).chain(self.name, profile, self.chain)
        return replace(chain, psipred=read_ss2(self.ss2, chain.sequence)) if self.ss2 else chain

    def _profile(self) -> Profile:
        if self.bare:
            return profiles.profile_of_sequence(self._sequence(self.profile))
        query = self._sequence(self.sequence) if self.sequence else None
        profile = profiles.read_profile(self.profile, query)
        if query not in (None, profile.sequence):
            raise RarewoodError(
                f"{self.profile} is not a profile of the sequence in {self.sequence}"
            )
        return profile

    def _sequence(self, path: Path) -> str:
        first, *others = islice(read_fasta(path), 2)
        if others:
            raise RarewoodError(
                f"{path} holds several sequences; give each protein its own file, or name the "
                "file .afa or .a3m if it is an alignment"
            )
        sequence = re.sub("[^A-Z]", "", first.letters.upper())
        require_length(self.name, len(sequence))
        return sequence


class _Shelf:
    """Files of some kinds by stem, whatever its case; of those with one stem, the best kind."""

    def __init__(self, files: Iterable[Path], suffixes: tuple[str, ...]) -> None:
        self.by_stem: dict[str, dict[Path, Path]] = defaultdict(dict)  # then by folder
        self.by_folder: dict[Path, list[Path]] = defaultdict(list)
        wanted = (file for file in files if split_name(file)[1] in suffixes)
        for file in sorted(wanted, key=lambda file: suffixes.index(split_name(file)[1])):
            if self.by_stem[_stem(file)].setdefault(file.parent, file) is file:
                self.by_folder[file.parent].append(file)
        self.files = sorted(file for each in self.by_folder.values() for file in each)

    def named(self, stem: str, near: Path) -> Path | None:
        """The file of this stem in the folder of `near`, or else the only one anywhere."""
        found = self.by_stem.get(stem, {})
        return found.get(near.parent) or (next(iter(found.values())) if len(found) == 1 else None)


def find_proteins(folder: Path, deep: bool = True) -> tuple[list[ProteinFiles], list[Path]]:
    """The proteins in a folder (and below, if `deep`), and the structures without a profile."""
    files = [
        file for file in sorted(folder.glob("**/[!.]*" if deep else "[!.]*")) if file.is_file()
    ]
    sources, structures = _Shelf(files, PROFILE_SUFFIXES), _Shelf(files, STRUCTURE_SUFFIXES)
    sequences, predictions = _Shelf(files, FASTA_SUFFIXES), _Shelf(files, (".ss2",))

    links = _links(sources, structures)
    linked = {source for source, _, _ in links}
    links += [(source, None, "") for source in sources.files if source not in linked]
    # A matrix makes an alignment of the same protein unnecessary, and either a bare sequence.
    best: dict[Path | str, int] = {}
    for source, structure, _ in links:
        owner = structure or _stem(source)
        best[owner] = min(best.get(owner, 2), _rank(source))
    proteins = [
        ProteinFiles(
            _name(source, structure),
            source,
            sequences.named(_stem(source), source) if _rank(source) == 1 else None,
            predictions.named(_stem(source), source),
            structure,
            chain,
        )
        for source, structure, chain in links
        if _rank(source) == best[structure or _stem(source)]
    ]
    used = {protein.structure for protein in proteins}
    return _distinctly_named(proteins, folder), [s for s in structures.files if s not in used]


def _links(sources: _Shelf, structures: _Shelf) -> list[tuple[Path, Path | None, str]]:
    """Each profile with a structure that it belongs to, and the chain that its name points to."""
    links: list[tuple[Path, Path | None, str]] = []
    for source in sources.files:
        stem = split_name(source)[0]
        guesses = [(stem, ""), *re.findall(r"^(.+)[-_.](\w{1,4})$", stem)]
        guesses += re.findall(r"^(\d\w{3})([A-Za-z])$", stem)
        found = [(structures.named(name.lower(), source), chain) for name, chain in guesses]
        links += [(source, structure, chain) for structure, chain in found if structure][:1]
    taken = {structure for _, structure, _ in links}
    for structure in structures.files:
        if structure in taken:
            continue
        owner = sources.named(re.sub(r"[-_.][^-_.]*$", "", _stem(structure)), structure)
        beside = sources.by_folder[structure.parent]
        # A folder that holds one protein needs no matching names.
        if not owner and len(beside) == len(structures.by_folder[structure.parent]) == 1:
            owner = beside[0]
        if owner:
            links.append((owner, structure, ""))
    return links


def _stem(file: Path) -> str:
    return split_name(file)[0].lower()


def _rank(source: Path) -> int:
    suffix = split_name(source)[1]
    return (suffix not in MATRIX_SUFFIXES) + (suffix in FASTA_SUFFIXES)


def _name(source: Path, structure: Path | None) -> str:
    """The profile's stem, or the structure's where that names a domain of it."""
    if structure and re.match(re.escape(_stem(source)) + "[-_.]", _stem(structure)):
        return split_name(structure)[0]
    return split_name(source)[0]


def _distinctly_named(proteins: list[ProteinFiles], folder: Path) -> list[ProteinFiles]:
    """Where files in several folders have one name, put the folder in front of it."""
    uses = Counter(protein.name for protein in proteins)
    named = []
    for protein in sorted(proteins, key=lambda protein: protein.paths):
        inside = (protein.structure or protein.profile).parent.relative_to(folder).parts
        name = "_".join((*inside, protein.name)) if uses[protein.name] > 1 else protein.name
        named.append(replace(protein, name=name))
    return named
