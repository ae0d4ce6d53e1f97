"""`rarewood describe` and `rarewood resample`."""

from typing import Annotated, Literal

from typer import Argument, Option

from rarewood.cli.options import (
    AsJson,
    DataPaths,
    Reading,
    Report,
    Running,
    Seed,
    TableOutput,
    grouped,
)
from rarewood.cli.showing import check_report, note, show, show_json, show_result, started
from rarewood.errors import RarewoodError


@grouped
def describe(
    data: Annotated[list[str], Argument(metavar="DATA...", help="A table, or a model file.")],
    reading: Reading,
    running: Running,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Say what a table or a model holds."""
    from rarewood.predictors.file import is_model_file, read_model
    from rarewood.report.results import Result
    from rarewood.report.text import table_lines
    from rarewood.workflows.describe import describe_table

    if len(data) == 1 and is_model_file(data[0]):
        check_report(report, *data)
        show_result(Result.of_model(read_model(data[0])), as_json, report)
        return
    if report:
        raise RarewoodError("--report describes a model, not a table")
    with started(running) as job:
        description = describe_table(reading.data(data), job)
    if as_json:
        show_json(description)
    else:
        show(table_lines(description))


@grouped
def resample(
    data: DataPaths,
    reading: Reading,
    running: Running,
    output: TableOutput = None,
    sampling: Annotated[
        Literal["over", "under", "mixed", "none"],
        Option(help="Repeat rare rows, drop common ones, meet in the middle, or only shuffle."),
    ] = "over",
    ratio: Annotated[float, Option(help="Rare rows for each common one; 1.3 is 130%.")] = 1.0,
    seed: Seed = 0,
) -> None:
    """Write a rebalanced, shuffled table for other tools."""
    from rarewood.workflows.resample import resample

    with started(running) as job:
        counts = resample(reading.data(data), output, sampling, ratio, seed, job)
    for label, (before, after) in counts.items():
        note(f"{label}: {before:,} rows became {after:,}")
    if any(after > before for before, after in counts.values()):
        note("Rows are repeated: train on this table, but never validate on a part of it.")
