"""Made-up sequences, and files that hold them."""

import numpy as np

from rarewood.bio.sequences.letters import ALPHABETS

DNA, PROTEIN = ALPHABETS["dna"], ALPHABETS["protein"]


def random_sequences(letters, n, length, seed=0):
    """`length` is a number or a (shortest, longest) range."""
    rng = np.random.default_rng(seed)
    low, high = (length, length) if isinstance(length, int) else length
    return ["".join(rng.choice(list(letters), rng.integers(low, high + 1))) for _ in range(n)]


def mutated(sequence, letters, share, rng):
    """The sequence with exactly this share of its letters replaced by others."""
    changed = list(sequence)
    for at in rng.choice(len(sequence), round(share * len(sequence)), replace=False):
        changed[at] = rng.choice(list(letters.replace(sequence[at], "")))
    return "".join(changed)


def two_classes(n=40, seed=0):
    """DNA that is rich in G and C, and twice as much that is rich in A and T."""
    return (
        random_sequences("GGCCGCAT", n, (50, 70), seed),
        random_sequences("AATTATGC", 2 * n, (50, 70), seed + 1),
    )


def families(n_families, size, seed=0):
    """Proteins about half identical within a family, and a label for each that is its family's."""
    rng = np.random.default_rng(seed)
    roots = random_sequences(PROTEIN, n_families, (70, 100), seed)
    texts = [mutated(root, PROTEIN, 0.3, rng) for root in roots for _ in range(size)]
    return texts, np.repeat(np.arange(n_families) % 2, size)


def write_fasta(path, sequences, headers=None):
    headers = headers or [f"{path.stem}{k}" for k in range(len(sequences))]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f">{h}\n{s}\n" for h, s in zip(headers, sequences, strict=True)))
    return path


def write_pairs(folder, proteins, pairs, labels=None, name="pairs"):
    """A FASTA file of proteins p0, p1, ... and a table of pairs of them."""
    rows = [[f"p{a}", f"p{b}"] for a, b in pairs]
    if labels is not None:
        rows = [[*row, str(int(label))] for row, label in zip(rows, labels, strict=True)]
    (folder / f"{name}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return write_fasta(folder / "p.fa", proteins), folder / f"{name}.tsv"


def random_pairs(n_proteins, n_pairs, seed=0):
    """Distinct pairs of different proteins, (n_pairs, 2)."""
    every = np.column_stack(np.triu_indices(n_proteins, 1))
    return np.random.default_rng(seed).permutation(every)[:n_pairs]
