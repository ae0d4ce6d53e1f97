"""Train a model on a table and save it."""

from pathlib import Path
from typing import Any

from rarewood.estimators.base import RarewoodClassifier
from rarewood.jobs.runner import Runner
from rarewood.predictors.file import write_model
from rarewood.predictors.model import Model
from rarewood.tables.batch import Table
from rarewood.workflows.inputs import Data, open_training
from rarewood.workflows.job import Job, check_outputs


def train(data: Data, output: Path, estimator: RarewoodClassifier, job: Job) -> Model:
    """After any interruption, the same call goes on from the tasks that had finished."""
    if data.is_fasta():
        from rarewood.workflows.sequences import train_sequences

        return train_sequences(data, output, estimator, job)
    table = open_training(data)
    check_outputs([output], table.files)
    with job.runner(table.files, output) as runner:
        return train_table(table, output, estimator, runner)


def train_table(
    table: Table, output: Path, estimator: RarewoodClassifier, runner: Runner, encoder: Any = None
) -> Model:
    """`encoder` is a `Plain` object that the model keeps, to make the same rows of new input."""
    view = estimator.ingest(table, runner, estimator.seed())
    model = estimator.train(view, runner, table.layout.notes, encoder)
    write_model(model, output)
    return model
