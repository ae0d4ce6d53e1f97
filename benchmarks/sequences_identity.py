"""What the identity search finds of all-against-all alignment, and how its time grows."""

import numpy as np
from common import parser, print_header, print_row, timed

from rarewood.bio.identity import cluster
from rarewood.bio.sequences.alignment import LANES, align_to_lanes, lay_in_lanes, scoring_of
from rarewood.bio.sequences.fasta import read_fasta
from rarewood.bio.sequences.letters import Sequences
from rarewood.bio.sequences.search import SHORTEST_FRAGMENT


def all_identities(sequences):
    """The identity of each sequence with each earlier one, by alignment without a band."""
    n, lengths, scoring = len(sequences), sequences.lengths, scoring_of(sequences.alphabet)
    gains, blocks = lay_in_lanes(sequences, scoring)
    identical = np.zeros((n, n))
    for k, codes in enumerate(sequences):
        identical[k, :k] = align_to_lanes(codes, gains, blocks[: k // LANES + 2], scoring)[:k]
    shorter, longer = np.minimum.outer(lengths, lengths), np.maximum.outer(lengths, lengths)
    return identical / np.maximum(shorter, np.minimum(longer, SHORTEST_FRAGMENT))


def main():
    data = parser(__doc__).parse_args().data / "sequences"
    trna = [
        r.letters
        for kind in ("positive", "negative")
        for r in read_fasta(data / f"trna_{kind}.fasta.gz")
    ]
    proteins = [r.letters for r in read_fasta(data / "dbp_pdb1075.fasta.gz")]
    cluster(proteins[:9], 0.3), all_identities(Sequences.of(trna[:9]).known())  # compiles
    print_header("Set", "Identity", "Similar pairs", "In one cluster", "All pairs, s", "Ours, s")
    sets = [("tRNAs", trna, [0.8]), ("PDB1075 chains", proteins, [0.4, 0.3, 0.25])]
    for name, texts, thresholds in sets:
        sequences = Sequences.of(sorted(texts, key=len)).known()
        slow, identity = timed(lambda s=sequences: all_identities(s))
        for threshold in thresholds:
            fast, found = timed(lambda s=sequences, t=threshold: cluster(s, t))
            i, j = np.nonzero(identity > threshold + 1e-9)
            joined = f"{np.mean(found[i] == found[j]):.1%}"
            print_row(f"{len(texts)} {name}", threshold, len(i), joined, slow, fast)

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
