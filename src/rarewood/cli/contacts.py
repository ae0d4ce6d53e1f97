"""`rarewood contacts`: protein contact maps from sequence profiles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from rarewood.cli.options import AsJson, Learning, ModelPath, Report, Running, Seed, grouped
from rarewood.cli.showing import check_report, note, show, show_result, started

app = Typer(
    help="Protein contact maps from sequence profiles.", no_args_is_help=True, rich_markup_mode=None
)

ChainsPath = Annotated[
    Path,
    Argument(
        metavar="CHAINS", help="A Parquet file of chains, or a folder of structures and profiles."
    ),
]
Sample = Annotated[float, Option(metavar="SHARE", help="Use this random share of the pairs.")]
States = Annotated[
    Path | None,
    Option(
        metavar="MODEL|CHAINS",
        help="Take the state predictors from a contact model, or fit them on these chains.",
    ),
]


def _file(meaning: str) -> Any:
    return Option(metavar="FILE", help=meaning)


@dataclass(frozen=True)
class Choosing:
    split: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A split, or all. By default train; test for evaluate; all for predict.",
        ),
    ] = None
    chain: Annotated[list[str] | None, Option(metavar="ID", help="Only this chain.")] = None

    def proteins(self, path: Path, *beside: Path | None) -> Any:
        from rarewood.workflows.contacts_inputs import Proteins

        return Proteins(path, self.split, tuple(self.chain or ()), *beside)


@app.command()
@grouped
def select(
    chains: ChainsPath,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT.parquet", help="The chosen chains.")
    ],
    running: Running,
    resolution: Annotated[
        float, Option(metavar="A", help="Keep structures sharper than this; inf keeps any.")
    ] = 2.0,
    identity: Annotated[
        float, Option(metavar="SHARE", help="The most that two chains share.")
    ] = 0.3,
    long_share: Annotated[
        float,
        Option(metavar="SHARE", help="Keep this share of the chains of 250 residues or more."),
    ] = 0.2,
    test_share: Annotated[float, Option(metavar="SHARE", help="Mark this share as test.")] = 0.1,
    seed: Seed = 0,
) -> None:
    """Choose proteins by the paper's rules, and split them."""
    from rarewood.bio.proteins.opening import listing
    from rarewood.bio.proteins.selection import Rules
    from rarewood.errors import printable
    from rarewood.workflows.contacts import select_chains

    rules = Rules(resolution, identity, long_share=long_share, test_share=test_share)
    with started(running) as job:
        chosen, notes = select_chains(Choosing().proteins(chains), output, rules, job, seed)
    _notes(notes)
    n_test = sum(chain.split == "test" for chain in chosen.kept)
    lines = [f"Dropped {len(ids):,}, {why}: {listing(ids)}" for why, ids in chosen.dropped.items()]
    kept = f"Kept {len(chosen.kept) - n_test:,} for training and {n_test:,} for testing in {output}"
    show(map(printable, [*lines, kept]))


@app.command()
@grouped
def table(
    chains: ChainsPath,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="Parquet, CSV or ARFF.")],
    choosing: Choosing,
    running: Running,
    states: States = None,
    sample: Sample = 1.0,
    seed: Seed = 0,
    names: Annotated[bool, Option(help="Start each row with its pair and chain.")] = True,
) -> None:
    """Write residue pairs with the 631 features of ECBDL'14."""
    from rarewood.workflows.contacts import write_pairs

    proteins = choosing.proteins(chains)
    with started(running) as job:
        n_rows, notes = write_pairs(proteins, output, job, states, sample, seed, names)
    _notes(notes)
    note(f"Wrote {n_rows:,} pairs to {output}")


@app.command()
@grouped
def train(
    chains: ChainsPath,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file.")],
    choosing: Choosing,
    learning: Learning,
    running: Running,
    sample: Sample = 1.0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Train a contact model on chains with structures."""
    from rarewood.report.results import Result
    from rarewood.workflows.contacts import train_contacts

    check_report(report, output, chains)
    with started(running) as job:
        model = train_contacts(choosing.proteins(chains), output, learning.estimator(), job, sample)
    show_result(Result.of_model(model), as_json, report)
    note(f"Saved {output}")


@app.command()
@grouped
def predict(
    model_path: ModelPath,
    profile: Annotated[
        Path,
        Argument(metavar="PROFILE", help="A PSSM, an alignment or a FASTA file; or many chains."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT.rr", help="CASP RR; a folder for many chains.")
    ],
    choosing: Choosing,
    running: Running,
    picture: Annotated[Path | None, _file("PNG, SVG or PDF; by default OUT.png.")] = None,
    no_picture: Annotated[bool, Option("--no-picture", help="Write only the RR file.")] = False,
    top: Annotated[int | None, Option(metavar="N", min=1, help="Only the N best pairs.")] = None,
    sequence: Annotated[Path | None, _file("FASTA: which row of the alignment is meant.")] = None,
    ss2: Annotated[Path | None, _file("PSIPRED's prediction, in place of the model's.")] = None,
    structure: Annotated[Path | None, _file("PDB or mmCIF: draw the true contacts too.")] = None,
    states: States = None,
) -> None:
    """Turn a profile into CASP RR and a picture of the contact map."""
    from rarewood.bio.proteins.opening import listing
    from rarewood.workflows.contacts_maps import MapFiles, predict_maps

    proteins = choosing.proteins(profile, sequence, ss2, structure)
    files = MapFiles(output, picture, not no_picture, top)
    with started(running) as job:
        written, notes = predict_maps(model_path, proteins, files, job, states)
    _notes(notes)
    note(f"Wrote {listing([str(path) for path in written], 4)}")


@app.command()
@grouped
def evaluate(
    model_path: ModelPath,
    chains: ChainsPath,
    choosing: Choosing,
    running: Running,
    states: States = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Judge a contact model on chains with structures."""
    from rarewood.workflows.contacts_maps import evaluate_contacts

    check_report(report, model_path, chains)
    with started(running) as job:
        result = evaluate_contacts(model_path, choosing.proteins(chains), job, states)
    show_result(replace(result, tables=_precision_table(result.as_json())), as_json, report)


def _precision_table(figures: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    from rarewood.bio.proteins.precision import DIVISORS, RANGES
    from rarewood.report.text import number

    titles = dict(zip(DIVISORS, ("Top L", "Top L/2", "Top L/5"), strict=True))
    rows = [
        {"Range": span.capitalize(), "Separation": f"{low}+" if span == "long" else f"{low}-{high}"}
        | {title: number(figures[f"{span}_{top}"]) for top, title in titles.items()}
        for span, (low, high) in RANGES.items()
    ]
    n_chains = figures["n_chains"]
    return {f"Precision of each chain's likeliest pairs, mean of {n_chains:,} chain(s)": rows}


def _notes(notes: Iterable[str]) -> None:
    for text in notes:
        note(f"Note: {text}")
