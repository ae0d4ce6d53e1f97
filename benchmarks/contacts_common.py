"""What the contact benchmarks share: the chains, their encoder, and a folder of results."""

import json
import pickle
from pathlib import Path

import common
import numpy as np

from rarewood.bio.proteins.features import NAMES
from rarewood.bio.proteins.opening import open_chains
from rarewood.jobs.runner import Runner
from rarewood.workflows.contacts_states import fit_encoder


def parser(description):
    made = common.parser(description)
    made.add_argument("--work", type=Path, required=True, help="a folder for models and results")
    made.add_argument("--threads", type=int, default=common.THREADS)
    return made


def chains_file(arguments):
    return arguments.data / "proteins" / "chains.parquet"


def load_chains(arguments):
    """The training chains, the test chains, and the encoder that `contacts train` would fit."""
    found = open_chains(chains_file(arguments))
    train, test = found.split("train").chains, found.split("test").chains

    def fit():
        with Runner(arguments.threads) as runner:
            return fit_encoder(train, runner)

    return train, test, kept(arguments, "encoder", fit)


def stratified_rows(slabs, contacts, others):
    """Features and labels of these random shares of the contacts and of the other pairs."""
    rng, drawn = np.random.default_rng(0), []
    for slab in slabs:
        labels = slab.labels(*slab.pairs())
        rows = np.flatnonzero(rng.random(len(slab)) < np.where(labels, contacts, others))
        drawn.append((rows, labels[rows]))
    y = np.concatenate([labels for _, labels in drawn])
    X, at = np.empty((len(y), len(NAMES)), np.float32), 0
    for slab, (rows, _) in zip(slabs, drawn, strict=True):
        X[at : at + len(rows)] = slab.read(rows).X
        at += len(rows)
    return X, y


def kept(arguments, name, function):
    """The function's result, worked out once for the folder `--work`."""
    path = arguments.work / f"{name}.pickle"
    if not path.exists():
        arguments.work.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(function()))
    return pickle.loads(path.read_bytes())


def save_figures(arguments, name, figures):
    (arguments.work / f"{name}.json").write_text(json.dumps(figures, indent=1))
