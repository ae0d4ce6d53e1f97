"""Rarewood's encoders beside iFeatureOmega's: the largest difference, and the time.

Both sides start from the FASTA file and end with a matrix, on one thread. iFeatureOmega cannot be
installed with its dependencies, so put it in a folder of its own:

    uv pip install --no-deps --target PEER iFeatureOmegaCLI biopython rdkit
    python benchmarks/sequences_encoders.py --peer PEER
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import parser, print_header, print_row, timed
from threadpoolctl import threadpool_limits

from rarewood import SequenceEncoder
from rarewood.bio.sequences.fasta import read_fasta
from rarewood.bio.sequences.letters import ALPHABETS

LAGS = 10
SCALES = {
    "hydropathy": "KYTJ820101", "hydrophilicity": "HOPT810101", "volume": "KRIW790103",
    "polarity": "GRAR740102", "charge": "KLEP840101", "helix": "CHOP780201", "strand": "CHOP780202",
}  # fmt: skip
DIVISIONS = {
    "hydrophobicity": "hydrophobicity_PRAM900101", "volume": "normwaalsvolume",
    "polarity": "polarity", "polarizability": "polarizability", "charge": "charge",
    "secondary": "secondarystruct", "accessibility": "solventaccess",
}  # fmt: skip
TRIADS = {"AGV": "g1", "ILFP": "g2", "YMTS": "g3", "HNQW": "g4", "RK": "g5", "DE": "g6", "C": "g7"}
PARAMETERS = {
    "AC": {"aaindex": ";".join(SCALES.values()), "nlag": LAGS},
    "PAAC": {"weight": 0.05, "lambdaValue": LAGS},
    "Kmer type 1": {"kmer": 4},
    "CKSAAP type 1": {"kspace": 3},
    "CKSNAP type 1": {"kspace": 3},
}
# For each alphabet: our encoders, and the peer's descriptors that make the same features.
CASES = {
    "protein": [
        ("kmer:1", ["AAC"]),
        ("kmer:2,gapped:3", ["CKSAAP type 1"]),
        ("ctd", ["CTDC", "CTDT", "CTDD"]),
        ("triads", ["CTriad"]),
        (f"autocov:{LAGS}", ["AC"]),
        (f"pseaac:{LAGS}", ["PAAC"]),
    ],
    "dna": [("kmer:4", ["Kmer type 1"]), ("kmer:2,gapped:3", ["CKSNAP type 1"])],
}


def peer_name(name, alphabet):
    """The peer's name for one of our features, if it has that feature."""
    family, *rest = name.split("_")
    pairs = "CKSAAP" if alphabet == "protein" else "CKSNAP"
    if family == "kmer":
        return {1: "AAC_{}", 2: pairs + "_{}.gap0", 4: "Kmer_{}"}[len(rest[0])].format(rest[0])
    if family.startswith("gap"):
        return f"{pairs}_{rest[0]}.{family}"
    if family == "triad":
        return "CTriad_" + ".".join(TRIADS[group] for group in rest)
    if family == "autocov":
        return f"AC_{SCALES[rest[0]]}.lag{rest[1]}"
    if family == "pseaac":
        return f"PAAC_Xc2.lambda{rest[0]}" if rest[0].isdigit() else f"PAAC_Xc1.{rest[0]}"
    if rest[0] not in DIVISIONS:
        return None
    division, kind, groups = DIVISIONS[rest[0]], rest[1][0], rest[1][1:]
    return {
        "c": f"CTDC_{division}.G{groups}",
        "t": f"CTDT_{division}.Tr{groups}{groups[::-1]}",
        "d": f"CTDD_{division}.{groups}.residue{rest[-1]}",
    }[kind]


def compare(peer, path, alphabet, encoders, descriptors, settings):
    """Seconds of the peer and of Rarewood, the features compared, and their largest difference."""

    def theirs():
        reader = (peer.iProtein if alphabet == "protein" else peer.iDNA)(str(path))
        reader.import_parameters(str(settings))
        columns = {}
        for descriptor in descriptors:
            reader.get_descriptor(descriptor)
            columns |= dict(zip(reader.encodings, reader.encodings.to_numpy().T, strict=True))
        return columns

    encoder = SequenceEncoder(encoders).fit(path)
    encoder.transform(path)  # compiles
    our_seconds, X = timed(lambda: encoder.transform(path))
    their_seconds, columns = timed(theirs, at_least=0.1)
    if encoders == "ctd":  # the peer has 13 divisions to our 8
        their_seconds *= 8 / 13
    lengths = np.array([len(record.letters) for record in read_fasta(path)])
    gaps = []
    for name, ours in zip(encoder.get_feature_names_out(), X.T, strict=True):
        if other := peer_name(name, alphabet):
            # Where Chou has the share of each amino acid, the peer has its count.
            expected = columns[other] / (lengths if other.startswith("PAAC_Xc1") else 1)
            gaps.append(np.max(np.abs(ours - expected) / np.maximum(np.abs(expected), 1)))
    return their_seconds, our_seconds, len(gaps), float(max(gaps))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--peer", required=True, help="the folder that holds iFeatureOmega")
    arguments.add_argument("--most", type=int, help="use only this many sequences of a set")
    arguments = arguments.parse_args()
    sys.path.append(arguments.peer)
    import iFeatureOmegaCLI as peer

    sources = {"protein": "ppi_hpylori.fasta.gz", "dna": "trna_negative.fasta.gz"}
    rows = []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        settings = Path(folder) / "parameters.json"
        settings.write_text(json.dumps(PARAMETERS))
        for alphabet, cases in CASES.items():
            # The peer closes a sequence up over unknown letters, so only clean ones compare.
            records = read_fasta(arguments.data / "sequences" / sources[alphabet])
            clean = [r.letters for r in records if set(r.letters) <= set(ALPHABETS[alphabet])]
            path = Path(folder) / f"{alphabet}.fasta"
            path.write_text("".join(f">s{k}\n{s}\n" for k, s in enumerate(clean[: arguments.most])))
            rows += [
                (alphabet, case[0], *compare(peer, path, alphabet, *case, settings))
                for case in cases
            ]
    totals = np.sum([row[2:5] for row in rows], axis=0).tolist()
    rows.append(("all", "all", *totals[:2], int(totals[2]), max(row[5] for row in rows)))
    print_header("Alphabet", "Encoders", "Features", "Difference", "Peer, s", "Ours, s", "Ratio")
    for alphabet, encoders, theirs, ours, n_features, gap in rows:
        print_row(alphabet, encoders, n_features, gap, theirs, ours, round(theirs / ours))


if __name__ == "__main__":
    main()
