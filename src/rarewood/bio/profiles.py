"""Evolutionary profiles: read from PSI-BLAST matrices, or computed from alignments."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rarewood.bio.sequences.alignment import scoring_of
from rarewood.bio.sequences.fasta import open_text, parse_fasta
from rarewood.bio.sequences.letters import ALPHABETS
from rarewood.errors import RarewoodError
from rarewood.tables.formats.textfile import COMPRESSION

AMINO_ACIDS = ALPHABETS["protein"]
UNKNOWN = len(AMINO_ACIDS)  # the code of any other letter, and of a gap

MATRIX_SUFFIXES = (".pssm", ".ascii_pssm", ".mat")
ALIGNMENT_SUFFIXES = (".a3m", ".a2m", ".aln", ".afa", ".sto")

# Robinson and Robinson's amino-acid frequencies, the scale of BLOSUM62 in nats, and the weight of
# the pseudocounts: PSI-BLAST's constants, so that both kinds of profile are in the same units.
BACKGROUND = np.array([
    0.07805, 0.05129, 0.04487, 0.05364, 0.01925, 0.04264, 0.06295, 0.07377, 0.02199, 0.05142,
    0.09019, 0.05744, 0.02243, 0.03856, 0.05203, 0.07120, 0.05841, 0.01330, 0.03216, 0.06441,
])  # fmt: skip
NATS_PER_SCORE = 0.3176
_PSEUDOCOUNTS = 10.0

_CODES = np.full(256, UNKNOWN, np.uint8)
_CODES[list(AMINO_ACIDS.encode())] = np.arange(UNKNOWN)
_MATRIX_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z*])(?![A-Za-z])(.*)")
# Older matrices have columns three wide, so that "-9-10" is two numbers.
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?![^\s-])|\S+")
# HH-suite's records of predicted and observed states, which are not sequences.
_ANNOTATION = re.compile(r"^>(?:ss|sa|aa)_(?:pred|conf|dssp)\b.*\n[^>]*", re.MULTILINE)

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Profile:
    """A sequence and its log-odds scores, float32 (length, 20) in the order of `AMINO_ACIDS`."""

    sequence: str
    scores: np.ndarray


def residue_codes(sequence: str) -> np.ndarray:
    """Each upper-case letter's position in `AMINO_ACIDS`, or `UNKNOWN`; uint8."""
    return _CODES[np.frombuffer(sequence.encode("ascii", "replace"), np.uint8)]


def split_name(path: AnyPath) -> tuple[str, str]:
    """A file's stem and lower-case suffix, less any compression: ("1abc", ".pssm")."""
    name = Path(path)
    name = Path(name.stem) if name.suffix.lower() in COMPRESSION else name
    return name.stem, name.suffix.lower()


def read_text(path: AnyPath) -> str:
    """The whole of a text file, compressed or not."""
    with open_text(os.fspath(path)) as text:
        return text.read()


def read_profile(path: AnyPath, query: str | None = None) -> Profile:
    """Read an alignment if the suffix is one of `ALIGNMENT_SUFFIXES`, and else a matrix."""
    if split_name(path)[1] in ALIGNMENT_SUFFIXES:
        return read_alignment(path, query)
    return read_pssm(path)


def read_pssm(path: AnyPath) -> Profile:
    """Read the matrix that `psiblast -out_ascii_pssm` writes. Columns are mapped by its header."""
    header: list[str] = []
    letters: list[str] = []
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not header:
            fields = line.upper().split()
            if set(fields) >= set(AMINO_ACIDS):
                header = [field for field in fields if len(field) == 1 and field != "#"]
        elif match := _MATRIX_ROW.match(line):
            where = f"{path}, line {number}"
            if int(match[1]) != len(rows) + 1:
                raise RarewoodError(
                    f"{where}: found position {match[1]} where {len(rows) + 1} was due; "
                    "a file holds one whole matrix"
                )
            letters.append(match[2].upper())
            rows.append(_matrix_row(match[3], len(header), where))
        elif line.lstrip()[:1].isdigit():
            raise RarewoodError(f"{path}, line {number}: expected a position, a letter and scores")
    if not rows:
        raise RarewoodError(
            f"{path} is not a PSI-BLAST text matrix: it needs a header of the 20 amino acids and "
            "a row for each residue; write one with `psiblast -out_ascii_pssm`"
        )
    columns = [header.index(letter) for letter in AMINO_ACIDS]
    return Profile("".join(letters), np.array(rows, np.float32).take(columns, axis=1))


def _matrix_row(text: str, n_columns: int, where: str) -> list[float]:
    fields = _NUMBER.findall(text)[:n_columns]
    if len(fields) < n_columns:
        raise RarewoodError(
            f"{where}: {len(fields)} values under a header of {n_columns}; is the file cut short?"
        )
    try:
        values = [float(field) for field in fields]
    except ValueError as error:
        raise RarewoodError(f"{where}: {error}") from error
    if not all(abs(value) < 1000 for value in values):
        raise RarewoodError(f"{where}: a score is missing, or too large for a log-odds score")
    return values


def read_alignment(path: AnyPath, query: str | None = None) -> Profile:
    """The profile of one row of an alignment: the row that spells `query`, or else the first.

    Reads A3M, aligned FASTA, Clustal, Stockholm, and PSICOV's bare rows.
    """
    rows, named = _alignment_rows(path)
    if query is not None:
        chosen = next((row for row in rows if row.replace("-", "") == query), None)
        if chosen is None:
            raise RarewoodError(f"no row of {path} spells the protein's sequence, {query[:30]}...")
    elif "-" in rows[0] and not named:
        raise RarewoodError(
            f"the first row of {path} has gaps, so it is not the protein that was searched with; "
            "put that row first, or give its sequence in a FASTA file"
        )
    else:
        chosen = rows[0]
    columns = [k for k, letter in enumerate(chosen) if letter != "-"]
    if not columns:
        raise RarewoodError(f"the first row of {path} holds no residues")
    codes = residue_codes("".join(rows)).reshape(len(rows), -1)[:, columns]
    return Profile(chosen.replace("-", ""), alignment_scores(codes))


def _alignment_rows(path: AnyPath) -> tuple[list[str], bool]:
    """Upper-case rows of one length with "-" for gaps, and whether the file names its rows."""
    # Blanking keeps the line numbers. MMseqs2 ends its alignments with a null byte.
    text = _ANNOTATION.sub(lambda found: "\n" * found[0].count("\n"), read_text(path).rstrip("\0"))
    lines = [
        line for line in text.splitlines() if line.strip() and not line.startswith(("#", "//"))
    ]
    if re.search(r"^[ \t]*>", text, re.MULTILINE):
        rows, named = [record.letters for record in parse_fasta(text.splitlines(), str(path))], True
    elif lines and len(lines[0].split()) > 1:
        rows, named = _interleaved(lines), True
    else:
        rows, named = [line.strip() for line in lines], False
    if not rows:
        raise RarewoodError(f"{path} holds no sequences")
    if len({len(row) for row in rows}) > 1 or split_name(path)[1] == ".a3m":
        rows = [re.sub("[a-z.]", "", row) for row in rows]  # A3M's insertions
    for number, row in enumerate(rows, 1):
        if stray := re.search(r"[^A-Za-z.*-]", row):
            raise RarewoodError(f"{path}: sequence {number} holds {stray[0]!r}, not a residue")
        if len(row) != len(rows[0]):
            raise RarewoodError(
                f"{path}: sequence {number} has {len(row)} columns and the first has "
                f"{len(rows[0])}; the file is cut short, or its sequences are not aligned"
            )
    return [row.upper().replace(".", "-").replace("*", "-") for row in rows], named


def _interleaved(lines: list[str]) -> list[str]:
    """The sequences of Clustal or Stockholm blocks. Indented lines mark conserved columns."""
    pieces: dict[str, list[str]] = {}
    for line in lines:
        if not line[0].isspace() and not line.startswith(("CLUSTAL", "MUSCLE")):
            name, *fields = line.split()
            pieces.setdefault(name, []).extend(field for field in fields if not field.isdigit())
    return ["".join(row) for row in pieces.values()]


def profile_of_sequence(sequence: str) -> Profile:
    """The profile of a protein without known relatives, close to its rows of BLOSUM62."""
    return Profile(sequence, alignment_scores(residue_codes(sequence)[None]))


def alignment_scores(codes: np.ndarray) -> np.ndarray:
    """Rounded log-odds (n_columns, 20) of aligned residue codes (n_sequences, n_columns).

    Sequences get Henikoff's position-based weights, so that a family's crowded branches do not
    outvote the rest. Pseudocounts are PSI-BLAST's.
    """
    columns = np.ascontiguousarray(codes.T)
    weight = np.zeros(len(codes))
    for column in columns:
        counts = np.bincount(column, minlength=UNKNOWN + 1)
        share = 1 / np.maximum(counts * np.count_nonzero(counts[:UNKNOWN]), 1)
        share[UNKNOWN] = 0
        weight += share[column]
    seen = np.array([np.bincount(column, weight, UNKNOWN + 1)[:UNKNOWN] for column in columns])
    evidence = max(np.count_nonzero(seen, axis=1).mean() - 1, 0)
    empty = ~seen.any(axis=1)
    seen[empty] = BACKGROUND
    seen = seen / seen.sum(axis=1, keepdims=True)
    mixed = (evidence * seen + _PSEUDOCOUNTS * seen @ _substitutions()) / (evidence + _PSEUDOCOUNTS)
    return np.rint(np.log(mixed / BACKGROUND) / NATS_PER_SCORE).astype(np.float32)


@functools.cache
def _substitutions() -> np.ndarray:
    """Row a: how often each amino acid stands opposite amino acid a, according to BLOSUM62."""
    odds = BACKGROUND * np.exp(NATS_PER_SCORE * scoring_of("protein").letters)
    return odds / odds.sum(axis=1, keepdims=True)
