"""The encoders by name, and which of them are the default for a set of sequences."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.bio.sequences import chemistry, pssm, structure, words
from rarewood.bio.sequences.homology import Homology
from rarewood.bio.sequences.items import Items
from rarewood.bio.sequences.letters import ALPHABETS
from rarewood.bio.sequences.network import Network
from rarewood.errors import RarewoodError

_ANY, _PROTEIN, _NUCLEIC = tuple(ALPHABETS), ("protein",), ("dna", "rna")
MAX_FEATURES = 100_000  # of one sequence
# These two learn from the training labels, and so are no `Family`.
NETWORK, HOMOLOGY = LEARNERS = ("network", "homology")
_SEARCHED_LETTERS = 3_000_000  # the most for which `homology` is a default


@dataclass(frozen=True)
class Family:
    """An encoder. Both functions take the size that follows its name, as in `kmer:3`."""

    encode: Callable[..., np.ndarray]
    names: Callable[[str, int], list[str]]
    alphabets: tuple[str, ...]
    usual: int = 0  # its size if none is given; 0 if it takes none
    largest: int = 0


FAMILIES = {
    "length": Family(words.length, lambda _letters, _size: ["log_length"], _ANY),
    "kmer": Family(words.kmers, words.kmer_names, _ANY, 2, 8),
    "gapped": Family(words.gapped_pairs, words.gapped_names, _ANY, 3, 100),
    "ends": Family(words.ends, words.end_names, _ANY, 25, 2000),
    "ctd": Family(chemistry.ctd, chemistry.ctd_names, _PROTEIN),
    "triads": Family(words.triads, words.triad_names, _PROTEIN),
    "autocov": Family(chemistry.autocovariance, chemistry.autocovariance_names, _PROTEIN, 30, 100),
    "pseaac": Family(chemistry.pseudo_composition, chemistry.pseudo_names, _PROTEIN, 10, 100),
    "patches": Family(chemistry.patches, chemistry.patch_names, _PROTEIN),
    "pssm": Family(pssm.summaries, pssm.summary_names, _PROTEIN, 2, 100),
    "stems": Family(structure.stems, structure.stem_names, _NUCLEIC),
    "structure": Family(structure.folds, structure.fold_names, _NUCLEIC),
}


def split_block(block: str) -> tuple[str, int]:
    """The family and size of a checked name: ("kmer", 3)."""
    name, _, size = block.partition(":")
    return name, int(size or 0)


def checked_block(text: str, alphabet: str) -> str:
    """The full name of an encoder, with its size."""
    if text in LEARNERS:
        return text
    match = re.fullmatch(r"([a-z]+)(?::([0-9]{1,6}))?", text)
    if not match or match[1] not in FAMILIES:
        raise RarewoodError(
            f"unknown encoder {text!r}; use {', '.join((*FAMILIES, *LEARNERS))} or auto, with "
            "any size after a colon: kmer:3"
        )
    name, family = match[1], FAMILIES[match[1]]
    if alphabet not in family.alphabets:
        raise RarewoodError(
            f"the {name!r} encoder is for {' or '.join(family.alphabets)} sequences, and these "
            f"were read as {alphabet}; choose another, or set --alphabet"
        )
    if not family.usual:
        if match[2]:
            raise RarewoodError(f"the {name!r} encoder takes no size; write {name!r}, not {text!r}")
        return name
    size = int(match[2] or family.usual)
    largest = 3 if (name, alphabet) == ("kmer", "protein") else family.largest
    if not 1 <= size <= largest:
        raise RarewoodError(f"{text!r}: for {alphabet}, the size must lie between 1 and {largest}")
    return f"{name}:{size}"


def choose_blocks(wanted: str | Sequence[str], items: Items, learning: bool) -> tuple[str, ...]:
    """The encoders that `wanted` names, with `auto` spelt out. Only if `learning` may that
    include an encoder that learns from the labels."""
    texts = wanted.replace(",", " ").split() if isinstance(wanted, str) else list(wanted)
    blocks: list[str] = []
    for text in map(str.lower, map(str, texts)):
        blocks += _defaults(items) + _learners(items) * learning if text == "auto" else [text]
    if not blocks:
        raise RarewoodError("no encoder is named; use auto, or a list such as kmer:3,ends:10")
    # Two sizes of one encoder would repeat features, but for k-mers: the later size stands.
    chosen: dict[str, str] = {}
    for block in (checked_block(text, items.sequences.alphabet) for text in blocks):
        name = split_block(block)[0]
        chosen[block if name == "kmer" else name] = block
    return tuple(chosen.values())


def _learners(items: Items) -> list[str]:
    lengths = items.sequences.lengths
    # Peptides are too short for an alignment to stand out from chance.
    if Homology.suits(items) and np.median(lengths) > 60 and lengths.sum() <= _SEARCHED_LETTERS:
        return [HOMOLOGY]
    return [NETWORK] * Network.suits(items)


def _defaults(items: Items) -> list[str]:
    """They depend on the number and lengths of the sequences, and never on the labels."""
    lengths = items.sequences.lengths
    typical = int(np.median(lengths))
    plenty = len(lengths) >= 2000
    # Sequences of one length are windows around a site, in which each position means something.
    windows = len(lengths) > 1 and np.mean(lengths == typical) > 0.9
    whole = f"ends:{max(1, (typical + 1) // 2)}"
    if items.sequences.is_protein:
        profiles = ["pssm"] * (items.profiles is not None)
        if items.paired:  # a pair has each feature twice
            return ["length", "ctd", *profiles]
        blocks = ["length", "ctd", "patches"] + ["kmer:2"] * (plenty or typical <= 60)
        blocks += ["autocov:4"] * (typical <= 60) + [whole] * bool(windows and typical <= 51)
        return blocks + profiles
    blocks = ["length", "kmer:1", "kmer:2", "kmer:3", "gapped:3"]
    if items.paired:
        return blocks
    blocks += ["kmer:4"] * (plenty or typical > 150) + ["stems"] * (typical <= 300)
    return [*blocks, whole if windows and typical <= 200 else "ends:25"]
