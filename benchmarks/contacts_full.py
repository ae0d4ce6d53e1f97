"""Train on all the training chains within 4 GB, and score all the test chains.

`pths` and `rosefw` run the command line as a user would; the store takes 27 GB under --work.
`lightgbm` fits the peer to a sample of the same features. --chains rehearses on fewer chains.
"""

import json
import time

import numpy as np
from common import print_header, print_row, rarewood, run
from contacts_common import chains_file, load_chains, parser, save_figures, stratified_rows

from rarewood.bio.proteins.archive import read_archive, write_archive
from rarewood.bio.proteins.features import NOMINAL
from rarewood.bio.proteins.pairs import slabs_of
from rarewood.bio.proteins.precision import KEYS, summarise_precisions, top_precisions
from rarewood.scoring.metrics import score

# LightGBM holds its input as floats, so it gets these shares of the contacts and of the others.
CONTACTS_KEPT, OTHERS_KEPT = 0.5, 0.01
ROUNDS = 300
LIGHTGBM = {
    "objective": "binary",
    "num_leaves": 127,
    "learning_rate": 0.07,
    "feature_fraction": 0.25,
    "max_bin": 63,
    "min_data_in_leaf": 100,
    "is_unbalance": True,
    "verbose": -1,
}


def ours(arguments):
    chains, model = chains_file(arguments), arguments.work / f"{arguments.method}.rw"
    if arguments.chains < 1:
        some = read_archive(chains)[:: round(1 / arguments.chains)]
        write_archive(some, chains := arguments.work / "some.parquet")
    options = ("--memory", "4GB", "--jobs", arguments.threads, "--json")
    command = rarewood("contacts", "train", chains, "-o", model, "--method", arguments.method)
    seconds, peak, output = run([*command, *map(str, options)])
    test_seconds, _, tested = run(rarewood("contacts", "evaluate", model, chains, *options))
    raw = arguments.data / "proteins" / "raw"
    _, _, outside = run(rarewood("contacts", "evaluate", model, raw, *options))
    return json.loads(tested) | {
        "validation": json.loads(output),
        "deposited": json.loads(outside),
        "train_seconds": seconds,
        "test_seconds": test_seconds,
        "peak_bytes": peak,
        "model_bytes": model.stat().st_size,
    }


def peer(arguments):
    import lightgbm

    train, test, encoder = load_chains(arguments)
    step = round(1 / arguments.chains)
    X, y = stratified_rows(slabs_of(train[::step], encoder), CONTACTS_KEPT, OTHERS_KEPT)
    start = time.process_time()
    settings = LIGHTGBM | {"num_threads": arguments.threads}
    booster = lightgbm.train(
        settings, lightgbm.Dataset(X, y, categorical_feature=list(NOMINAL)), ROUNDS
    )
    figures = {"train_cpu_seconds": time.process_time() - start, "train_rows": len(y)}
    del X

    precisions, scores, truth = [], [], []
    for chain in test[::step]:
        slabs = slabs_of([chain], encoder)
        i, j = np.concatenate([slab.pairs() for slab in slabs], axis=1)
        found = [booster.predict(slab.read().X, num_threads=arguments.threads) for slab in slabs]
        scores.append(np.concatenate(found))
        truth.append(slabs[0].labels(i, j))
        precisions.append(top_precisions(j - i, scores[-1], truth[-1], len(chain)))
    y, p = np.concatenate(truth).astype(int), np.concatenate(scores)
    shares = np.column_stack([1 - p, p])
    for metric in ("tpr", "tnr", "tpr_tnr", "auc", "average_precision"):
        figures[metric] = score(metric, y, shares)
    return figures | summarise_precisions(np.array(precisions))[0]


def main():
    made = parser(__doc__)
    made.add_argument("method", choices=["pths", "rosefw", "lightgbm"])
    made.add_argument("--chains", type=float, default=1.0, help="the share of the chains to use")
    arguments = made.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    figures = peer(arguments) if arguments.method == "lightgbm" else ours(arguments)
    save_figures(arguments, arguments.method, figures)
    print_header("Figure", arguments.method, "95% interval")
    costs = [name for name in figures if name.endswith(("_seconds", "_bytes", "_rows"))]
    for name in ("tpr", "tnr", "tpr_tnr", "auc", "average_precision", *KEYS, *costs):
        limits = figures.get("intervals", {}).get(name, ())
        print_row(name, figures[name], " to ".join(f"{limit:.3f}" for limit in limits))


if __name__ == "__main__":
    main()
