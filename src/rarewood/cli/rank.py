"""`rarewood rank`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from rarewood.cli.options import (
    AsJson,
    DataPaths,
    Encoding,
    Reading,
    Report,
    Running,
    Seed,
    Settings,
    grouped,
    parameters,
)
from rarewood.cli.showing import check_report, note, show, show_json, started
from rarewood.errors import RarewoodError, printable
from rarewood.outputs import STANDARD_OUTPUT

_MOST_SHOWN = 30


@grouped
def rank(
    data: DataPaths,
    reading: Reading,
    encoding: Encoding,
    running: Running,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="The whole ranking: CSV, Parquet or ARFF."),
    ] = None,
    reduced: Annotated[
        Path | None, Option(metavar="OUT", help="The table with only the kept features.")
    ] = None,
    method: Annotated[
        Literal["defw", "msrd"],
        Option(help="Evolved weights, which see interactions, or relevance plus distance."),
    ] = "defw",
    features: Annotated[
        int | None,
        Option(metavar="N", min=1, help="How many to keep; by default chosen by validation."),
    ] = None,
    min_weight: Annotated[
        float | None, Option(metavar="W", help="Keep only features with a higher weight.")
    ] = None,
    distance: Annotated[
        Literal["euclidean", "cosine", "tanimoto", "mean"] | None, Option(help="For msrd.")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Use the method's literal form.")] = False,
    settings: Settings = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Rank the features, and choose those worth keeping."""
    from rarewood.workflows.rank import make_selector, rank

    piped = str(output) in STANDARD_OUTPUT
    if piped and as_json:
        raise RarewoodError(f"--json and '-o {output}' would both print the ranking; choose one")
    check_report(report, *data, *filter(None, (output, reduced)))
    named = {"n_features": features, "min_weight": min_weight, "distance": distance}
    selector = make_selector(method, paper, parameters(named | {"random_state": seed}, settings))
    with started(running) as job:
        ranking = rank(reading.data(data, encoding), selector, job, output, reduced)
    if report:
        from rarewood.report.page import ranking_page

        names, weights = ranking.schema.names, ranking.selection.weights
        title = f"Features ranked by {method.upper()}"
        ranking_page(title, names, weights, ranking.chosen, ranking.facts).save(report)
    if as_json:
        show_json(ranking.as_json())
    elif piped:
        for fact in ranking.facts:
            note(fact)
    else:
        show(_lines(ranking))
    for path in filter(None, (None if piped else output, reduced)):
        note(f"Saved {path}")
    if reduced:
        note("These rows chose the features: validating on the reduced table will flatter.")


def _lines(ranking: Any) -> list[str]:
    from rarewood.report.text import columns

    best = zip(*(values[:_MOST_SHOWN] for values in ranking.columns().values()), strict=True)
    rows = [
        (place, printable(name), f"{weight:.3f}", "yes" if kept else "no")
        for place, name, weight, kept in best
    ]
    table = columns([("Rank", "Feature", "Weight", "Kept"), *rows])
    lines = [*map(printable, ranking.facts), "", *table]
    rest = len(ranking.schema.names) - len(rows)
    return [*lines, f"and {rest:,} more; -o writes them all"] if rest else lines
