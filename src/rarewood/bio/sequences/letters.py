"""Sequences as arrays of letter codes, and the policy for letters outside the alphabet.

Case is ignored, and T and U are the same base. A final `*` is dropped. Every other symbol (X, N,
ambiguity codes, gaps, an inner `*`) keeps its position and gets the code `len(alphabet)`, which
no encoder counts and no word spans.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.tables.header import some

# Amino acids stand in the order of PSI-BLAST and AAindex.
ALPHABETS = {"dna": "ACGT", "rna": "ACGU", "protein": "ARNDCQEGHILKMFPSTWYV"}
_NO_BASE = re.compile("[EFILPQ]", re.I)  # amino acids that are not also codes for bases


@dataclass(frozen=True)
class Sequences:
    """Sequences end to end: number i is `codes[starts[i] : starts[i + 1]]`."""

    codes: np.ndarray  # uint8
    starts: np.ndarray  # int64 (n + 1,)
    alphabet: str

    @classmethod
    def of(cls, texts: Sequence[str], alphabet: str = "auto") -> "Sequences":
        alphabet = guess_alphabet(texts) if alphabet == "auto" else alphabet
        if alphabet not in ALPHABETS:
            raise RarewoodError(f"unknown alphabet {alphabet!r}; use dna, rna, protein or auto")
        texts = [text.removesuffix("*") for text in texts]
        codes = np.frombuffer(bytearray(_joined(texts).translate(_coding(alphabet))), np.uint8)
        return cls(codes, _starts(np.fromiter(map(len, texts), np.int64, len(texts))), alphabet)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.codes[start:stop] for start, stop in pairwise(self.starts.tolist()))

    @property
    def letters(self) -> str:
        return ALPHABETS[self.alphabet]

    @property
    def is_protein(self) -> bool:
        return self.alphabet == "protein"

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def take(self, rows: np.ndarray) -> "Sequences":
        """The sequences at these positions, as a copy."""
        spans = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        codes = np.concatenate([self.codes[:0], *(self.codes[start:stop] for start, stop in spans)])
        return Sequences(codes, _starts(self.starts[rows + 1] - self.starts[rows]), self.alphabet)

    def known(self) -> "Sequences":
        """The same sequences, closed up over every symbol outside the alphabet."""
        unknown = self.codes == len(self.letters)
        before = np.searchsorted(np.flatnonzero(unknown), self.starts)
        return Sequences(self.codes[~unknown], self.starts - before, self.alphabet)

    def digests(self) -> np.ndarray:
        """A uint64 for each sequence, the same wherever the same letters are read."""
        raw = b"".join(hashlib.blake2b(codes.data, digest_size=8).digest() for codes in self)
        return np.frombuffer(raw, "<u8").astype(np.uint64)

    def notes(self, names: np.ndarray) -> list[str]:
        """For the user: how the letters were read, and what among them looks wrong."""
        lengths, known = self.lengths, self.known()
        kind = self.alphabet if self.is_protein else self.alphabet.upper()
        span = " to ".join(f"{n:,}" for n in sorted({lengths.min(), lengths.max()}))
        notes = [f"Read {len(self):,} {kind} sequences of {span} letters."]
        if n_unknown := len(self.codes) - len(known.codes):
            notes.append(
                f"{n_unknown:,} symbols outside the alphabet, in "
                f"{np.count_nonzero(lengths > known.lengths):,} sequences, are not counted."
            )
        if self.is_protein:
            bases = bytes(map(self.letters.index, "ACGTN"))
            odd = np.array(
                [len(codes) >= 20 and not codes.tobytes().strip(bases) for codes in known]
            )
            like = "nucleotides"
        else:
            odd, like = 2 * known.lengths < lengths, "proteins, or are mostly gaps"
        if odd.any():
            notes.append(f"These look like {like}: {some(names[odd].tolist(), 3)}.")
        return notes


def alphabet_of(sources: Mapping[str, Sequence[str]], given: str = "auto") -> str:
    """The alphabet of all the sequences of these named sources: `given`, or a guess.

    A source that is plainly of the other kind, proteins or nucleotides, is refused.
    """
    alphabet = given.lower()
    if alphabet == "auto":
        alphabet = guess_alphabet([text for texts in sources.values() for text in texts])
    for name, texts in sources.items():
        found = guess_alphabet(texts)
        if found == "protein":  # unless it is rich in ambiguity codes, and was declared to be bases
            plain = given.lower() == "auto" or any(map(_NO_BASE.search, texts))
        else:  # a few short peptides may be spelt with A, C, G and T alone, but not 100 residues
            plain = sum(len(text.strip("Xx-")) for text in texts) >= 100
        if plain and alphabet in ALPHABETS and (found == "protein") != (alphabet == "protein"):
            raise RarewoodError(
                f"{name} holds {found} sequences where {alphabet} ones are expected; all the "
                "files, and the model, must be of one kind"
            )
    return alphabet


def guess_alphabet(texts: Sequence[str]) -> str:
    """Nucleotides if nine letters in ten are A, C, G, T, U or N; RNA if U outnumbers T."""
    # A spread of sequences is enough, and the answer is always shown to the user.
    sample = _joined([text[:2000] for text in texts[:: max(1, len(texts) // 2000)]]).upper()
    counts = np.bincount(np.frombuffer(sample, np.uint8), minlength=128)

    def total(letters: bytes) -> int:
        return int(counts[list(letters)].sum())

    if total(b"ACGTUN") < 0.9 * total(b"ABCDEFGHIJKLMNOPQRSTUVWYZ"):
        return "protein"
    return "rna" if total(b"U") > total(b"T") else "dna"


def _joined(texts: Sequence[str]) -> bytes:
    return "".join(texts).encode("ascii", errors="replace")


@cache
def _coding(alphabet: str) -> bytes:
    letters = ALPHABETS[alphabet]
    codes = {letter: code for code, letter in enumerate(letters)}
    if alphabet != "protein":
        codes |= {"T": 3, "U": 3}
    return bytes(codes.get(chr(byte).upper(), len(letters)) for byte in range(256))


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
