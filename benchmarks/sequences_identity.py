"""What the identity search finds of all-against-all alignment, and how its time grows."""

import numpy as np
from common import parser, print_header, print_row, timed

from rarewood.bio.identity import _scoring, cluster
from rarewood.bio.sequences.fasta import read_fasta
from rarewood.bio.sequences.letters import Sequences
from rarewood.bio.sequences.search import SHORTEST_FRAGMENT, identical_letters


def similar_pairs(sequences, threshold):
    """Every pair over the threshold, by aligning all of them."""
    codes, scoring = list(sequences.known()), _scoring(sequences.alphabet, threshold)[:3]
    found = []
    for j, b in enumerate(codes):
        for i, a in enumerate(codes[:j]):
            shorter, longer = sorted((len(a), len(b)))
            span = max(shorter, min(longer, SHORTEST_FRAGMENT))
            if identical_letters(a, b, 0, *scoring) > threshold * span + 1e-9:
                found.append((i, j))
    return np.array(found)


def main():
    data = parser(__doc__).parse_args().data / "sequences"
    trna = [
        r.letters
        for kind in ("positive", "negative")
        for r in read_fasta(data / f"trna_{kind}.fasta.gz")
    ]
    proteins = [
        r.letters for r in read_fasta(data / "dbp_pdb1075.fasta.gz") if len(r.letters) < 150
    ]
    cluster(proteins[:9], 0.3)  # compiles
    print_header("Set", "Identity", "Similar pairs", "In one cluster", "All pairs, s", "Ours, s")
    chains = [("PDB1075 chains", proteins, threshold) for threshold in (0.4, 0.3)]
    for name, texts, threshold in [("tRNAs", trna[::2], 0.8), *chains]:
        sequences = Sequences.of(texts)
        slow, pairs = timed(lambda s=sequences, t=threshold: similar_pairs(s, t))
        fast, found = timed(lambda s=sequences, t=threshold: cluster(s, t))
        joined = f"{np.mean(found[pairs[:, 0]] == found[pairs[:, 1]]):.1%}"
        print_row(f"{len(texts)} {name}", threshold, len(pairs), joined, slow, fast)

    print_header("Random sequences of 100 bases", "Planted copies found", "Seconds")
    rng = np.random.default_rng(0)
    for n in (20_000, 200_000):
        codes = rng.integers(0, 4, (n, 100), np.uint8)
        changes = rng.permuted(np.tile(np.arange(100) < 15, (1000, 1)), axis=1)  # 85% identical
        codes[-1000:] = (codes[:1000] + changes) % 4
        sequences = Sequences(codes.ravel(), np.arange(n + 1) * 100, "dna")
        seconds, found = timed(lambda s=sequences: cluster(s))
        print_row(f"{n:,}", f"{np.mean(found[-1000:] == found[:1000]):.1%}", seconds)


if __name__ == "__main__":
    main()
