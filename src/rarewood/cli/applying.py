"""`rarewood predict` and `rarewood evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rarewood.cli.options import AsJson, DataPaths, ModelPath, Reading, Report, Running, grouped
from rarewood.cli.showing import check_report, note, show_result, started


@grouped
def predict(
    model_path: ModelPath,
    data: DataPaths,
    reading: Reading,
    running: Running,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT.csv", help="CSV, TSV or Parquet; else printed."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Predict positive above this probability.")
    ] = None,
    min_recall: Annotated[
        float | None, Option(metavar="R", help="Use a threshold that reached this recall.")
    ] = None,
    min_precision: Annotated[
        float | None, Option(metavar="P", help="Use a threshold that reached this precision.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Name the features that drove each positive.")
    ] = False,
) -> None:
    """Write a prediction and class probabilities for each row."""
    from rarewood.predictors.file import read_model
    from rarewood.predictors.operating import at_operating_point
    from rarewood.workflows.job import check_outputs
    from rarewood.workflows.predict import predict

    check_outputs([output], [model_path])
    model = at_operating_point(read_model(model_path), threshold, min_recall, min_precision)
    with started(running) as job:
        n_rows, notes = predict(model, reading.data(data), output, job, explain)
    for text in notes:
        note(f"Note: {text}")
    if (min_recall, min_precision) != (None, None) and len(model.heads) == 1:
        note(f"Threshold: {model.heads[0].decision.threshold:.4g}")
    if output and not running.quiet:
        note(f"Wrote {n_rows:,} predictions to {output}")


@grouped
def evaluate(
    model_path: ModelPath,
    data: DataPaths,
    reading: Reading,
    running: Running,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Judge a model on labelled rows."""
    from rarewood.workflows.evaluate import evaluate

    check_report(report, model_path, *data)
    with started(running) as job:
        result = evaluate(model_path, reading.data(data), job)
    show_result(result, as_json, report)
