"""From chains with structures to a chosen set, a table of pairs, or a model."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rarewood.bio.proteins.archive import write_archive
from rarewood.bio.proteins.chain import Chain
from rarewood.bio.proteins.encoder import ContactEncoder
from rarewood.bio.proteins.opening import Chains, listing
from rarewood.bio.proteins.pairs import (
    GROUP,
    ID,
    PairSlab,
    count_pairs,
    pair_table,
    require_share,
    slabs_of,
)
from rarewood.bio.proteins.selection import Rules, Selection, family_keys, select
from rarewood.errors import RarewoodError
from rarewood.predictors.model import Model
from rarewood.tables.writing import output_format, write_table
from rarewood.workflows.contacts_inputs import Proteins, borrow_encoder, local_runner
from rarewood.workflows.contacts_states import N_FOLDS, fit_encoder
from rarewood.workflows.job import Job, check_outputs

if TYPE_CHECKING:
    from rarewood.estimators.base import RarewoodClassifier

_BYTES_A_RESIDUE = 250  # of a chain and its slabs, which stay in memory
_RELATED = 0.6  # proteins more identical than this have nearly the same contacts


def select_chains(
    proteins: Proteins, output: Path, rules: Rules, job: Job, seed: int = 0
) -> tuple[Selection, tuple[str, ...]]:
    """Write the chains that pass the rules, split by protein. Also returns the reader's notes."""
    if output.suffix.lower() not in (".parquet", ".pq"):
        raise RarewoodError(f"chains are written as Parquet: end {output} with .parquet")
    found = proteins.read(job)
    check_outputs([output], found.files)
    selection = select(found.chains, rules, seed)
    if not selection.kept:
        causes = (f"{cause}: {listing(names, 3)}" for cause, names in selection.dropped.items())
        raise RarewoodError(f"no chain passes the rules ({'; '.join(causes)}); see --help")
    write_archive(selection.kept, output)
    return selection, found.notes


def write_pairs(
    proteins: Proteins,
    output: Path,
    job: Job,
    states: Path | None = None,
    sample: float = 1.0,
    seed: int = 0,
    named: bool = True,
) -> tuple[int, tuple[str, ...]]:
    """Write the pair table, labelled unless no chain has a structure. Returns rows and notes.

    Without `states`, the predictors are fitted on the source's training chains whichever split
    is written, so that a training table and a test table agree. Unless `named`, the file has
    exactly the competition's columns.
    """
    output_format(output)
    require_share(sample)
    found = proteins.read(job)
    check_outputs([output], [*found.files, *filter(None, [states])])
    chosen = proteins.choose(found, "train")
    labelled = any(chain.cb is not None for chain in chosen.chains)
    chosen = chosen.labelled() if labelled else chosen
    notes: list[str] = []
    with local_runner(job) as runner:
        teachers = [] if states else _teachers(found)
        if len({chain.key for chain in teachers}) >= N_FOLDS:
            encoder = fit_encoder(teachers, runner, seed)
        else:
            why = "Too few chains have structures to teach the state predictors"
            encoder, notes = borrow_encoder(states, runner, why, seed)
        slabs = slabs_of(
            chosen.chains, encoder, labelled=labelled, sample=sample, seed=seed, named=named
        )
        table = pair_table(slabs)
        tasks = [(slab,) for slab in table.parts]
        batches = runner.stream("Writing pairs", PairSlab.read, tasks, table.part_bytes)
        if not named:
            batches = (replace(batch, groups=None) for batch in batches)
        elif output_format(output) != "parquet":
            notes.append(f"Train on it with --group {GROUP} --id {ID}.")
        return write_table(output, table.layout, batches), (*chosen.notes, *notes)


def _teachers(found: Chains) -> list[Chain]:
    known = [chain for chain in found.chains if count_pairs(chain.observed)]
    return [chain for chain in known if chain.split == "train"] or known


def train_contacts(
    proteins: Proteins, output: Path, estimator: "RarewoodClassifier", job: Job, sample: float = 1.0
) -> Model:
    """Fit the state predictors and then the classifier, and save them as one model."""
    from rarewood.workflows.train import train_table

    require_share(sample)
    check_outputs([output], [proteins.path])
    found = proteins.choose(proteins.read(job), "train").labelled()
    check_outputs([output], found.files)
    seed = estimator.seed()
    with job.runner([str(file) for file in found.files], output) as runner:
        runner.held += _BYTES_A_RESIDUE * sum(map(len, found.chains))
        encoder = fit_encoder(found.chains, runner, seed)
        slabs = slabs_of(found.chains, encoder, sample=sample, seed=seed)
        notes = [*found.notes, *_about(encoder)]
        if relatives := family_keys(found.chains, _RELATED):
            slabs = [replace(slab, group=relatives.get(slab.key, slab.key)) for slab in slabs]
            notes.append(
                f"{len(relatives):,} proteins are over {_RELATED:.0%} identical to another, and "
                "are held out with it."
            )
        if sample < 1:
            notes.append(f"Trained on a random {100 * sample:g}% of the chains' pairs.")
        return train_table(pair_table(slabs, notes), output, estimator, runner, encoder)


def _about(encoder: ContactEncoder) -> list[str]:
    """Where the state predictors' targets came from, and how well they learned them."""
    targets, quality = encoder.notes["targets"], encoder.notes["out_of_fold"]
    origins = (
        f"{name} " + " and ".join(f"{how} for {n:,}" for how, n in counts.items() if n)
        for name, counts in targets.items()
    )
    figures = (f"{name.replace('_', ' ')} {value:.2f}" for name, value in quality.items())
    return [
        f"Observed states, by chains: {', '.join(origins)}.",
        f"Predicted states, out of fold: {', '.join(figures)}.",
    ]
