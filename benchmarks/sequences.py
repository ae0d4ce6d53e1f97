"""Accuracy on the public sequence sets: by the published protocol, and without its leak.

Everything runs through the command line, with `--metric accuracy`.
"""

import json
import tempfile
from pathlib import Path

from common import parser, print_header, print_row, rarewood, run

from rarewood.bio.sequences.fasta import read_fasta

SETS = ("trna", "trna-cut", "hpylori", "hpylori-plain", "yeast", "pdb186", "pdb186-forest")


def figures(*arguments):
    return json.loads(run(rarewood(*arguments, "--json", "--quiet"))[2])


def shown(found):
    low, high = found["intervals"]["accuracy"]
    return f"{found['accuracy']:.1%} ({100 * low:.1f} to {100 * high:.1f})", f"{found['auc']:.3f}"


def write(path, records, cut=0):
    path.write_text("".join(f">{r.header}\n{r.letters[: len(r.letters) - cut]}\n" for r in records))
    return path


def trna(data, folder, options, cut):
    files = [
        write(folder / f"{kind}.fa", read_fasta(data / f"trna_{kind}.fasta.gz"), cut)
        for kind in ("positive", "negative")
    ]
    usual = figures("cv", *files, *options, "--split", "random")
    return usual, ("folds by 80% cluster", figures("cv", *files, *options))


def pairs(data, name, options):
    files = (data / f"ppi_{name}.fasta.gz", "--pairs", data / f"ppi_{name}_pairs.tsv.gz")
    usual = figures("cv", *files, *options, "--split", "random")
    return usual, ("two unseen proteins", usual["unseen"])


def pdb186(data, folder, options):
    training, test = data / "dbp_pdb1075.fasta.gz", data / "dbp_pdb186.fasta.gz"
    tested = {record.letters for record in read_fasta(test)}
    apart = write(folder / "apart.fa", (r for r in read_fasta(training) if r.letters not in tested))
    found = []
    for source in (training, apart):
        figures("train", source, "-o", folder / "model.rw", *options)
        found.append(figures("evaluate", folder / "model.rw", test))
    return (
        found[0],
        ("overlap taken out of training", found[1]),
        ("and near-duplicates out of the test", found[1]["unseen"]),
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments.add_argument("--folds", type=int, default=5)
    arguments.add_argument("--jobs", type=int, default=2)
    arguments = arguments.parse_args()
    data = arguments.data / "sequences"
    options = ("--metric", "accuracy", "--jobs", arguments.jobs)
    folded = (*options, "--folds", arguments.folds)
    print_header("Set", "Usual accuracy", "AUC", "Without the leak", "Accuracy", "AUC")
    for name in arguments.sets:
        kind, _, variant = name.partition("-")
        with tempfile.TemporaryDirectory() as folder:
            if kind == "trna":
                usual, *stricter = trna(data, Path(folder), folded, 3 if variant else 0)
            elif kind == "pdb186":
                method = ("--method", variant or "pths")
                usual, *stricter = pdb186(data, Path(folder), (*options, *method))
            else:  # "plain" leaves out the network of known pairs
                encoders = "length,ctd" if variant else "auto"
                usual, *stricter = pairs(data, kind, (*folded, "--encoders", encoders))
        for how, strict in stricter:
            print_row(name, *shown(usual), how, *shown(strict))


if __name__ == "__main__":
    main()
