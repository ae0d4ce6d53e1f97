"""One way in for chains: a Parquet file, a folder of proteins' files, or one profile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from rarewood.bio.profiles import AnyPath, split_name
from rarewood.bio.proteins.archive import read_archive
from rarewood.bio.proteins.chain import Chain
from rarewood.bio.proteins.folders import ProteinFiles, find_proteins
from rarewood.bio.proteins.pairs import count_pairs
from rarewood.bio.proteins.structures import STRUCTURE_SUFFIXES
from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner

_ARCHIVE_SUFFIXES = (".parquet", ".pq")
_PROFILES = "a PSI-BLAST matrix (.pssm), an alignment (.a3m, .aln) or a sequence (.fasta)"


@dataclass(frozen=True)
class Chains:
    """The chains of a source, the files that they came from, and what a user should know."""

    source: str
    chains: list[Chain]
    files: tuple[Path, ...]
    notes: tuple[str, ...] = ()

    def split(self, name: str | None, usual: str = "all") -> "Chains":
        """The chains of one split, or of "all". With no name, `usual` if there are several."""
        splits = Counter(chain.split for chain in self.chains)
        if name is None:
            name = usual if usual in splits and len(splits) > 1 else "all"
            if name != usual and len(splits) > 1:
                raise self._no_split(usual, splits)
        if name == "all":
            return self
        if name not in splits:
            raise self._no_split(name, splits)
        note = f"Took the {splits[name]:,} chains of {len(self.chains):,} whose split is {name!r}."
        return self._keep([chain for chain in self.chains if chain.split == name], note)

    def named(self, names: Sequence[str]) -> "Chains":
        """The chains with these identifiers; all of them if none is given."""
        if unknown := set(names) - {chain.id for chain in self.chains}:
            raise RarewoodError(
                f"{self.source} has no chain {min(unknown)!r}; it has {listing(self.chains)}"
            )
        return self._keep([c for c in self.chains if c.id in names]) if names else self

    def labelled(self) -> "Chains":
        """The chains that have a structure to label pairs with. The others are named."""
        usable = [count_pairs(chain.observed) > 0 for chain in self.chains]
        bare = [chain for chain, fit in zip(self.chains, usable, strict=True) if not fit]
        if not any(usable):
            raise RarewoodError(
                f"{self.source} has no structure for {listing(bare)}; contacts are taken from a "
                "PDB or mmCIF file named like the profile, or from the columns cb_x, cb_y and cb_z"
            )
        notes = [f"Left out for want of a structure: {listing(bare)}."] if bare else []
        return self._keep(list(compress(self.chains, usable)), *notes)

    def _keep(self, chains: list[Chain], *notes: str) -> "Chains":
        return replace(self, chains=chains, notes=(*self.notes, *notes))

    def _no_split(self, name: str, splits: Counter[str | None]) -> RarewoodError:
        choices = ", ".join([*sorted(split for split in splits if split), "all"])
        return RarewoodError(f"{self.source} has no split {name!r}; --split may be {choices}")


def open_chains(source: AnyPath, runner: Runner | None = None) -> Chains:
    """Read every chain of `source`. A structure file takes the profile that lies beside it."""
    path = Path(source)
    if not path.exists():
        raise RarewoodError(f"{path} does not exist")
    stem, suffix = split_name(path)
    if path.is_file() and suffix in _ARCHIVE_SUFFIXES:
        return _checked(Chains(str(path), read_archive(path), (path,)))
    if path.is_file() and suffix not in STRUCTURE_SUFFIXES:
        return read_proteins(str(path), [ProteinFiles(stem, path)], runner)

    proteins, orphans = find_proteins(path) if path.is_dir() else find_proteins(path.parent, False)
    if path.is_file():
        proteins = [
            replace(p, structure=path)
            for p in proteins
            if p.structure
            and p.structure.parent == path.parent
            and split_name(p.structure)[0] == stem
        ]
        orphans = [] if proteins else [path]
    names = listing([orphan.name for orphan in orphans])
    if orphans and not proteins:
        raise RarewoodError(f"no profile for {names}; put beside each, under its name, {_PROFILES}")
    found = read_proteins(str(path), proteins, runner)
    notes = [f"Left out for want of a profile: {names}."] if orphans else []
    return replace(found, notes=(*found.notes, *notes))


def read_proteins(source: str, proteins: Sequence[ProteinFiles], runner: Runner | None) -> Chains:
    """Read these proteins' files."""
    runner = runner or Runner(1)
    files = tuple(dict.fromkeys(path for protein in proteins for path in protein.paths))
    chains = list(runner.stream("Reading proteins", ProteinFiles.read, [(p,) for p in proteins]))
    notes = []
    if bare := [protein.name for protein in proteins if protein.bare]:
        notes.append(
            f"Only a sequence, and no profile, for {listing(bare)}: expect much weaker results."
        )
    if n_given := sum(chain.psipred is not None for chain in chains):
        notes.append(f"Secondary structure is PSIPRED's for {n_given:,} of {len(chains):,} chains.")
    return _checked(Chains(source, chains, files, tuple(notes)))


def listing(things: Sequence[Chain] | Sequence[str], most: int = 10) -> str:
    """The first few names, and how many more there are."""
    names = [thing if isinstance(thing, str) else thing.id for thing in things[:most]]
    return ", ".join(names) + (f" and {len(things) - most:,} more" if len(things) > most else "")


def _checked(found: Chains) -> Chains:
    if not found.chains:
        raise RarewoodError(f"{found.source} holds no proteins; each needs {_PROFILES}")
    name, uses = Counter(chain.id for chain in found.chains).most_common(1)[0]
    if uses > 1:
        raise RarewoodError(f"{found.source} has {uses} chains named {name!r}; rename all but one")
    return found
