"""Rank a table's features, and write the ranking, the reduced table, or both."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.estimators.selectors import DEFWSelector, MSRDSelector, RarewoodSelector
from rarewood.outputs import STANDARD_OUTPUT
from rarewood.selection.choosing import Selection
from rarewood.selection.reducing import reduced_batches, reduced_layout
from rarewood.selection.subset import ranked
from rarewood.store.ingest import ingest
from rarewood.tables.batch import Table, settled
from rarewood.tables.schema import Schema
from rarewood.tables.writing import output_format, record_batch, write_records, write_table
from rarewood.workflows.inputs import Data, open_training
from rarewood.workflows.job import Job, check_outputs
from rarewood.workflows.learning import configured

# Each method's selector, and the parameters that make it the published one.
SELECTORS: dict[str, tuple[type[RarewoodSelector], dict[str, Any]]] = {
    "defw": (DEFWSelector, {"fitness": "literal"}),
    "msrd": (MSRDSelector, {"literal": True}),
}


@dataclass(frozen=True)
class Ranking:
    """What `rank` found."""

    method: str
    schema: Schema
    n_rows: int
    selection: Selection
    notes: tuple[str, ...] = ()

    @property
    def chosen(self) -> np.ndarray:
        """Whether each feature is kept."""
        return np.isin(np.arange(len(self.schema.names)), self.selection.features)

    @property
    def facts(self) -> list[str]:
        """What was read and what was kept, in sentences."""
        names, aucs = self.schema.names, self.selection.aucs
        labels = self.schema.targets
        about = f"label {labels[0]!r}" if len(labels) == 1 else f"{len(labels):,} labels"
        facts = [
            f"Ranked {len(names):,} features by {self.method.upper()}, on {self.n_rows:,} rows "
            f"with {about}.",
            *self.notes,
            f"Kept {len(self.selection.features):,}.",
        ]
        if aucs:
            tried = ", ".join(f"{size:,}: {auc:.3f}" for size, auc in aucs.items())
            facts.append(f"Held-out AUC by number of features: {tried}.")
        return facts

    def columns(self) -> dict[str, Any]:
        """The features from best to worst."""
        order = ranked(self.selection.weights)
        return {
            "rank": np.arange(1, len(order) + 1),
            "feature": [self.schema.names[j] for j in order],
            "weight": self.selection.weights[order].round(6),
            "kept": self.chosen[order].astype(np.int8),
        }

    def as_json(self) -> dict[str, Any]:
        rows = zip(*self.columns().values(), strict=True)
        return {
            "method": self.method,
            "labels": list(self.schema.targets),
            "n_rows": self.n_rows,
            "n_kept": len(self.selection.features),
            "sizes": [{"n_features": k, "auc": auc} for k, auc in self.selection.aucs.items()],
            "features": [
                {"rank": int(place), "feature": name, "weight": float(weight), "kept": bool(kept)}
                for place, name, weight, kept in rows
            ],
        }


def make_selector(method: str, paper: bool, parameters: dict[str, Any]) -> RarewoodSelector:
    """Parameters override the method's defaults, or with `paper` its published form."""
    kind, published = SELECTORS[method]
    return configured(kind(**published) if paper else kind(), method, parameters)


def rank(
    data: Data,
    selector: RarewoodSelector,
    job: Job,
    output: Path | None = None,
    reduced: Path | None = None,
) -> Ranking:
    """Write the ranking to `output` and the kept columns to `reduced`, where those are given."""
    output_format(output), output_format(reduced)
    if str(reduced) in STANDARD_OUTPUT:
        raise RarewoodError("the reduced table needs a file; end its name with .csv, for example")
    table = open_training(data)
    check_outputs([output, reduced], table.files)
    method = next(name for name, (kind, _) in SELECTORS.items() if isinstance(selector, kind))
    with job.runner(table.files, reduced or output, "rank", method) as runner:
        view = ingest(table, runner, selector.seed())
        selection = selector.choose(view, runner)
        ranking = Ranking(method, view.schema, view.n_rows, selection, table.layout.notes)
        if reduced is not None:
            settled(table, lambda each: _write_reduced(each, ranking, reduced))
        if output is not None:
            write_records(output, [record_batch(ranking.columns())])
    return ranking


def _write_reduced(table: Table, ranking: Ranking, path: Path) -> None:
    # By name: until the table has settled, it may hold columns that the ranking does not.
    kept = {ranking.schema.names[j] for j in ranking.selection.features}
    features = np.array([j for j, name in enumerate(table.layout.features) if name in kept], int)
    write_table(path, reduced_layout(table.layout, features), reduced_batches(table, features))
