"""`rarewood encode`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rarewood.cli.options import Encoding, Reading, Running, TableOutput, grouped
from rarewood.cli.showing import note, started


@grouped
def encode(
    data: Annotated[list[str], Argument(metavar="FASTA...", help="Files, globs or folders.")],
    encoding: Encoding,
    reading: Reading,
    running: Running,
    output: TableOutput = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Encode as this model does.")
    ] = None,
) -> None:
    """Write the features of sequences or pairs as a table; --identity adds their clusters."""
    from rarewood.predictors.file import read_model
    from rarewood.workflows.encode import encode
    from rarewood.workflows.job import check_outputs

    check_outputs([output], [model] if model else [])
    fitted = read_model(model) if model else None
    with started(running) as job:
        clusters = encoding.identity is not None
        n_rows, notes = encode(reading.data(data, encoding), output, job, fitted, clusters)
    for text in notes:
        note(f"Note: {text}")
    if output and not running.quiet:
        note(f"Wrote {n_rows:,} rows to {output}")
