"""What the contact benchmarks share: the chains, their encoder, and a folder of results."""

import json
import pickle
from pathlib import Path

import common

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


def kept(arguments, name, function):
    """The function's result, worked out once for the folder `--work`."""
    path = arguments.work / f"{name}.pickle"
    if not path.exists():
        arguments.work.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(function()))
    return pickle.loads(path.read_bytes())


def save_figures(arguments, name, figures):
    (arguments.work / f"{name}.json").write_text(json.dumps(figures, indent=1))
