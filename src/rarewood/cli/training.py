"""`rarewood train` and `rarewood cv`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from rarewood.cli.options import (
    AsJson,
    DataPaths,
    Encoding,
    Learning,
    Reading,
    Report,
    Running,
    grouped,
)
from rarewood.cli.showing import check_report, note, show_result, started
from rarewood.errors import RarewoodError


@grouped
def train(
    data: DataPaths,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file.")],
    learning: Learning,
    reading: Reading,
    encoding: Encoding,
    running: Running,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Train a model, with a held-out estimate of how good it is."""
    from rarewood.report.results import Result
    from rarewood.workflows.train import train

    if str(output) == "-":
        raise RarewoodError("a model cannot be printed; give -o a file name")
    check_report(report, output, *data)
    with started(running) as job:
        model = train(reading.data(data, encoding), output, learning.estimator(), job)
    show_result(Result.of_model(model), as_json, report)
    note(f"Saved {output}")


@grouped
def cv(
    data: DataPaths,
    learning: Learning,
    reading: Reading,
    encoding: Encoding,
    running: Running,
    folds: Annotated[int, Option(metavar="N", min=2, help="The number of folds.")] = 5,
    split: Annotated[
        Literal["group", "random"],
        Option(help="Keep groups and repeats in one fold, or split rows at random as papers do."),
    ] = "group",
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate, with the whole of training inside each fold."""
    from rarewood.workflows.cv import cross_validate

    check_report(report, *data)
    with started(running) as job:
        result = cross_validate(
            reading.data(data, encoding), learning.estimator(), job, folds, split
        )
    show_result(result, as_json, report)
