"""Apply a contact model to chains: write their maps, or judge them against structures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from rarewood.bio.proteins.chain import Chain
from rarewood.bio.proteins.formats import write_rr
from rarewood.bio.proteins.opening import listing
from rarewood.bio.proteins.pairs import PairSlab, pair_table, slabs_of
from rarewood.bio.proteins.picture import draw_map, picture_format
from rarewood.bio.proteins.precision import summarise_precisions, top_precisions
from rarewood.errors import RarewoodError
from rarewood.jobs.runner import Runner
from rarewood.predictors.applying import Scored, apply_model
from rarewood.predictors.model import Model
from rarewood.report.results import Result
from rarewood.workflows.contacts_inputs import Proteins, open_model
from rarewood.workflows.evaluate import evaluate_scored
from rarewood.workflows.job import Job, check_outputs


@dataclass(frozen=True)
class ScoredChain:
    """The pairs (i[k], j[k]) of one chain, and what a model made of them."""

    slabs: list[PairSlab]
    batches: list[Scored]
    i: np.ndarray
    j: np.ndarray
    probability: np.ndarray

    def precisions(self) -> np.ndarray:
        first = self.slabs[0]
        contact = first.labels(self.i, self.j)
        return top_precisions(self.j - self.i, self.probability, contact, len(first.positions))

    def contact_map(self) -> np.ndarray:
        """float32 (L, L), NaN except at the pairs."""
        square = np.full((len(self.slabs[0].residues),) * 2, np.nan, np.float32)
        square[self.i, self.j] = self.probability
        return square


def score_chains(model: Model, slabs: Sequence[PairSlab], runner: Runner) -> Iterator[ScoredChain]:
    """Each chain in turn, as soon as all its pairs are scored."""
    scored = apply_model(model, pair_table(slabs), runner)
    for _, group in groupby(slabs, lambda slab: slab.name):
        own, batches = list(group), []
        left = sum(map(len, own))
        while left:
            batches.append(next(scored))
            left -= len(batches[-1])
        i, j = np.concatenate([slab.pairs() for slab in own], axis=1)
        probability = np.concatenate([batch.probabilities[0][:, 1] for batch in batches])
        yield ScoredChain(own, batches, i, j, probability)
    next(scored, None)  # lets the runner finish its stage


def evaluate_contacts(
    model_path: Path, proteins: Proteins, job: Job, states: Path | None = None
) -> Result:
    """The usual figures over all labelled pairs, and top-L precisions as means over chains."""
    model, encoder, notes = open_model(model_path, states, job)
    found = proteins.choose(proteins.read(job), "test").labelled()
    seen = [chain for chain in found.chains if encoder.fold(chain) is not None]
    if seen:
        notes.append(f"In the training data, so their scores flatter: {listing(seen)}.")
    slabs = slabs_of(found.chains, encoder)
    table = pair_table(slabs, [*found.notes, *notes])
    precisions = []

    def batches(runner: Runner) -> Iterator[Scored]:
        for chain in score_chains(model, slabs, runner):
            precisions.append(chain.precisions())
            yield from chain.batches

    with job.reader(table, None, "contacts evaluate", model_path, proteins) as runner:
        result = evaluate_scored(model, batches(runner), table.layout)
    means, intervals = summarise_precisions(np.array(precisions))
    (label,) = result.labels
    figures = label.figures | means | {"intervals": label.figures["intervals"] | intervals}
    counts = {"n_chains": len(found.chains), "chains_seen_in_training": len(seen)}
    return replace(result, labels=(replace(label, figures=figures),), extra=counts)


@dataclass(frozen=True)
class MapFiles:
    """Where maps go: one chain's to the file `output`, or each chain's into that folder."""

    output: Path
    picture: Path | None = None  # by default beside the RR file, as PNG
    draw: bool = True
    top: int | None = None

    def paths(self, chains: Sequence[Chain]) -> list[tuple[Path, Path | None]]:
        """Each chain's RR file and picture."""
        if len(chains) == 1 and not self.output.is_dir():
            names = [self.output]
        elif self.picture or self.output.suffix.lower() == ".rr" or self.output.is_file():
            if len(chains) > 1:
                raise RarewoodError(
                    f"there are {len(chains):,} chains ({listing(chains, 3)}); choose one with "
                    "--chain, or give a folder to -o and no --picture"
                )
            names = [self._in_folder(chains[0])]
        else:
            names = [self._in_folder(chain) for chain in chains]
        if self.picture:
            picture_format(self.picture)
        return [
            (rr, (self.picture or rr.with_suffix(".png")) if self.draw else None) for rr in names
        ]

    def _in_folder(self, chain: Chain) -> Path:
        return self.output / (re.sub(r"[^\w.+-]|^[.-]", "_", chain.id)[:200] + ".rr")


def predict_maps(
    model_path: Path, proteins: Proteins, files: MapFiles, job: Job, states: Path | None = None
) -> tuple[list[Path], list[str]]:
    """Write each chain's map as CASP RR and as a picture. Returns the files and notes."""
    model, encoder, notes = open_model(model_path, states, job)
    found = proteins.choose(proteins.read(job), "all")
    paths = files.paths(found.chains)
    written = [path for pair in paths for path in pair if path]
    if paths[0][0] != files.output:
        files.output.mkdir(exist_ok=True)
    check_outputs(written, [model_path, *found.files, *filter(None, [states])])
    slabs = slabs_of(found.chains, encoder, labelled=False)
    with job.reader(pair_table(slabs), None, "contacts predict", model_path, proteins) as runner:
        scored = score_chains(model, slabs, runner)
        for each, chain, (rr, picture) in zip(scored, found.chains, paths, strict=True):
            probability = each.contact_map()
            write_rr(rr, chain, probability, model.method, files.top)
            if picture:
                draw_map(picture, chain, probability, each.slabs[0].residues.states[0])
    return written, [*found.notes, *notes]
