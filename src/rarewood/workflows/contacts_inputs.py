"""Open what the user named for a contact command: chains, a model, and state predictors."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rarewood.bio.profiles import split_name
from rarewood.bio.proteins.encoder import ContactEncoder
from rarewood.bio.proteins.features import NAMES
from rarewood.bio.proteins.folders import PROFILE_SUFFIXES, ProteinFiles
from rarewood.bio.proteins.opening import Chains, open_chains, read_proteins
from rarewood.bio.proteins.pairs import CLASSES
from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner
from rarewood.plain import unpack
from rarewood.predictors.file import read_model
from rarewood.predictors.model import Model
from rarewood.tables.spelling import label_key
from rarewood.workflows.contacts_states import fit_encoder
from rarewood.workflows.job import Job

EXAMPLE = Path(__file__).parents[1] / "examples" / "chains.parquet"


@dataclass(frozen=True)
class Proteins:
    """A source of chains, and which of them are wanted."""

    path: Path
    split: str | None = None
    names: Sequence[str] = ()
    # Files that go with `path` when it is one profile.
    sequence: Path | None = None
    ss2: Path | None = None
    structure: Path | None = None

    def read(self, job: Job) -> Chains:
        """All the source's chains."""
        runner = local_runner(job)
        beside = (self.sequence, self.ss2, self.structure)
        if not any(beside):
            return open_chains(self.path, runner)
        stem, suffix = split_name(self.path)
        if self.path.is_dir() or suffix not in (*PROFILE_SUFFIXES, ".txt", ""):
            raise RarewoodError(
                "--sequence, --ss2 and --structure go with one profile; in a folder, such files "
                "are found by their names"
            )
        return read_proteins(str(self.path), [ProteinFiles(stem, self.path, *beside)], runner)

    def choose(self, found: Chains, usual: str) -> Chains:
        """The named chains, or else the named split, or else the `usual` one."""
        return found.split(self.split, "all" if self.names else usual).named(self.names)


def local_runner(job: Job) -> Runner:
    """A runner on this machine's threads that keeps nothing."""
    return Runner(job.n_jobs, job.memory, progress=job.progress)


def open_model(
    path: Path, states: Path | None, job: Job
) -> tuple[Model, ContactEncoder, list[str]]:
    """A model of the pair table, the encoder that makes its rows, and notes for the user.

    A model that `rarewood train` made from a table, such as ECBDL'14's own, holds no encoder.
    """
    model = read_model(path)
    classes = [list(map(label_key, each)) for each in model.schema.classes]
    if model.schema.names != NAMES or classes != [list(map(label_key, CLASSES))]:
        raise RarewoodError(
            f"{path} is not a contact model: it needs the {len(NAMES)} features of ECBDL'14 in "
            "their order, and the classes 0 and 1; make one with `rarewood contacts train`"
        )
    own = _encoder_of(model)
    if own and states:
        raise RarewoodError(f"{path} has its own state predictors; leave out --states")
    if own:
        return model, own, []
    with local_runner(job) as runner:
        return model, *borrow_encoder(states, runner, f"{path} has no state predictors")


def borrow_encoder(
    states: Path | None, runner: Runner, why: str, seed: int = 0
) -> tuple[ContactEncoder, list[str]]:
    """The encoder of a contact model, or one fitted on chains: failing any, the bundled ones."""
    if states and zipfile.is_zipfile(states):
        encoder = _encoder_of(read_model(states))
        if not encoder:
            raise RarewoodError(
                f"{states} has no state predictors; --states takes a model from "
                "`rarewood contacts train`, or chains"
            )
        return encoder, []
    chains = open_chains(states or EXAMPLE, runner).split(None, "train").labelled().chains
    warning = (
        f"{why}, so they were fitted on the {len(chains)} bundled chains and are weak. Pass "
        "--states with a contact model or a large set of chains."
    )
    return fit_encoder(chains, runner, seed), [] if states else [warning]


def _encoder_of(model: Model) -> ContactEncoder | None:
    if model.encoder and model.encoder.get("$kind") == ContactEncoder.kind:
        return unpack(model.encoder)
    return None
