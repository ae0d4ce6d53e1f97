"""Options that several commands share, each declared once.

A command takes a group of them as one argument, annotated with the group's class, and is
decorated with `@grouped`.
"""

import dataclasses
import functools
import inspect
import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from rarewood.errors import RarewoodError

DataPaths = Annotated[list[str], Argument(metavar="DATA...", help="Files, globs or folders.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file from `train`.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="OUT", help="CSV, TSV, Parquet or ARFF; else printed."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any parameter of the Python class."),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report page.")]


def _column(meaning: str) -> Any:
    return Option(metavar="COL", help=meaning)


@dataclass(frozen=True)
class Encoding:
    encoders: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="For FASTA: auto (default), or any of length, kmer:K, gapped:G, ends:N, ctd, "
            "triads, autocov:LAGS, pseaac:LAGS, patches, pssm, stems, structure, network, "
            "homology.",
        ),
    ] = None
    alphabet: Annotated[
        Literal["dna", "rna", "protein"] | None,
        Option(case_sensitive=False, help="For FASTA; by default judged by the letters."),
    ] = None
    identity: Annotated[
        float | None,
        Option(metavar="0.8", help="For FASTA: sequences more alike than this share a fold."),
    ] = None


@dataclass(frozen=True)
class Reading:
    label: Annotated[
        list[str] | None,
        _column("The label; by default the last column. Several: 'a,b' or 'go_*'."),
    ] = None
    group: Annotated[
        list[str] | None, _column("Rows that are held out together, such as a protein.")
    ] = None
    id: Annotated[list[str] | None, _column("Row identifiers, copied to predictions.")] = None
    weight: Annotated[list[str] | None, _column("Row weights.")] = None
    ignore: Annotated[list[str] | None, _column("Leave a column out.")] = None
    nominal: Annotated[list[str] | None, _column("Read numbers as categories.")] = None
    header: Annotated[
        str | None,
        Option(metavar="FILE", help="A KEEL or ARFF header, Mahout descriptor or Mulan XML."),
    ] = None
    has_header: Annotated[
        bool | None,
        Option("--has-header/--no-header", help="Whether the first row names the columns."),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook.")] = None
    labels: Annotated[
        str | None,
        Option(metavar="FILE", help="For FASTA: a table of ids and labels, 'headers' or 'files'."),
    ] = None
    pairs: Annotated[
        str | None, Option(metavar="FILE", help="For FASTA: a table of two ids and a label.")
    ] = None
    pssm: Annotated[
        str | None, Option(metavar="DIR", help="For FASTA: a folder with each protein's profile.")
    ] = None
    part: Annotated[
        Literal["training", "testing", "all"] | None,
        Option(help="For iLearn's FASTA: which sequences to read; by default those for the job."),
    ] = None

    def data(self, paths: list[str], encoding: Encoding | None = None) -> Any:
        from rarewood.bio.sequences.options import SequenceOptions
        from rarewood.tables.options import ReadOptions
        from rarewood.workflows.inputs import Data

        chosen = vars(self) | vars(encoding or Encoding())
        given = {name: value for name, value in chosen.items() if value is not None}
        # Were the last one to win, the other column would silently become a feature.
        for name in given.keys() & {"group", "id", "weight"}:
            given[name], *others = dict.fromkeys(given[name])
            if others:
                raise RarewoodError(f"--{name} takes one column, and was given more")
        own = {name: given.pop(name) for name in vars(SequenceOptions()).keys() & given}
        return Data(paths, ReadOptions(**given), SequenceOptions(**own))


@dataclass(frozen=True)
class Running:
    jobs: Annotated[
        int | None, Option(metavar="N", help="Threads; by default all that are granted.")
    ] = None
    memory: Annotated[
        str | None,
        Option(metavar="4GB", help="A bound for the whole job; by default from what is granted."),
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")
    ] = None
    work_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Where to spill; by default beside the output.")
    ] = None
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False

    def job(self, progress: Any) -> Any:
        from rarewood.workflows.job import Job

        if self.scheduler:
            logging.disable()  # Dask logs tracebacks for failures that the command reports itself
        return Job(self.jobs, self.memory, self.scheduler, self.work_dir, progress)


@dataclass(frozen=True)
class Learning:
    method: Annotated[
        Literal["pths", "rosefw", "forest"],
        Option(help="A selective ensemble, ROSEFW-RF, or its forest alone."),
    ] = "pths"
    paper: Annotated[bool, Option("--paper", help="Follow the published recipe.")] = False
    metric: Annotated[
        str | None,
        Option(
            metavar="M",
            help="tpr_tnr (default), accuracy, balanced_accuracy, mcc, f1, auc or "
            "average_precision.",
        ),
    ] = None
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The positive class; by default the rarest.")
    ] = None
    time: Annotated[str | None, Option(metavar="10m", help="A time limit, for pths.")] = None
    seed: Seed = 0
    trees: Annotated[int | None, Option(metavar="N", help="For rosefw and forest.")] = None
    partitions: Annotated[int | None, Option(metavar="N", help="For rosefw and forest.")] = None
    members: Annotated[
        str | None,
        Option(metavar="LIST", help="For pths: try only these, such as 'logistic,forest'."),
    ] = None
    bag_size: Annotated[
        str | None, Option(metavar="SIZE", help="For pths: the memory that one member trains in.")
    ] = None
    settings: Settings = None

    def estimator(self) -> Any:
        from rarewood.workflows.learning import make_estimator

        ensemble_only = {"time": self.time, "members": self.members, "bag-size": self.bag_size}
        forest_only = {"trees": self.trees, "partitions": self.partitions}
        for option, value in (forest_only if self.method == "pths" else ensemble_only).items():
            if value is not None:
                raise RarewoodError(f"--{option} does not apply to --method {self.method}")
        named = {
            "metric": self.metric,
            "pos_label": self.positive,
            "time_limit": self.time and _seconds(self.time),
            "random_state": self.seed,
            "n_estimators": self.trees,
            "n_partitions": self.partitions,
            "members": self.members and [name.strip() for name in self.members.split(",")],
            "bag_size": self.bag_size,
        }
        return make_estimator(self.method, self.paper, parameters(named, self.settings))


def parameters(named: dict[str, Any], settings: list[str] | None) -> dict[str, Any]:
    """The named options that were given, and over them those of `--set`."""
    given = {name: value for name, value in named.items() if value is not None}
    return given | dict(map(_parse_setting, settings or ()))


def _seconds(duration: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) *(s|m|min|h)?", duration.strip().lower())
    if not found or not float(found[1]):
        raise RarewoodError(f"cannot read the time {duration!r}; write it like 90s, 10m or 2h")
    return float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1)


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise RarewoodError(f"--set takes NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(
            {"None": "null", "True": "true", "False": "false"}.get(value, value)
        )
    except ValueError:
        return name, value


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's option groups, and hand the command the groups."""
    declared: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            declared += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            declared.append(parameter)

    @functools.wraps(command)
    def call(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
        command(**given)

    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in declared]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in keywords}
    return call
