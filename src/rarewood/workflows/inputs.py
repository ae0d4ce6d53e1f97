"""Open what the user named on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rarewood.predictors.model import Model
from rarewood.tables.batch import Table
from rarewood.tables.opening import ReadOptions, open_table


@dataclass(frozen=True)
class Data:
    """Files, globs or folders, and what the user said about them."""

    paths: Sequence[str]
    options: ReadOptions = ReadOptions()  # noqa: RUF009


def open_training(data: Data) -> tuple[Table, Any]:
    """The labelled table, and the encoder that made its rows, if any did."""
    return open_table(list(data.paths), options=data.options), None


def open_for_model(data: Data, model: Model, *, labelled: bool) -> Table:
    """The table with the model's features."""
    options = replace(data.options, labelled=labelled)
    return open_table(list(data.paths), options=options, schema=model.schema)
