"""The one way in: anything that holds rows becomes a `Table`."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from rarewood.errors import RarewoodError
from rarewood.tables.arrays import open_array
from rarewood.tables.batch import Table
from rarewood.tables.options import ReadOptions
from rarewood.tables.schema import Schema

__all__ = ["ReadOptions", "is_path", "open_table"]

_DEFAULTS = ReadOptions()


def is_path(source: Any) -> bool:
    """Whether `source` names files: a path, a glob, a folder, or a list of those."""
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(item, str | os.PathLike) for item in source)
    return isinstance(source, str | os.PathLike)


def open_table(
    source: Any,
    y: Any = None,
    *,
    groups: Any = None,
    weights: Any = None,
    options: ReadOptions = _DEFAULTS,
    schema: Schema | None = None,
) -> Table:
    """Open an array, a sparse matrix, a data frame, files or a `Table`, without reading it all.

    `y`, `groups` and `weights` hold a value for each row, or name columns of a file or frame.
    With a model's `schema`, the features are the schema's, in its order, and label columns are
    read only if `y` or `options.labelled` asks for them.
    """
    if isinstance(source, Table):
        return source
    in_files = is_path(source)
    if not in_files and (isinstance(source, np.ndarray) or not _is_frame(source)):
        for value in (y, groups, weights):
            if isinstance(value, str):
                raise RarewoodError(f"an array has no column {value!r}; give a value for each row")
        return open_array(source, y, groups, weights, options, schema)
    if _names_columns(y, source, in_files):
        options, y = replace(options, label=y, labelled=True), None
    if isinstance(groups, str):
        options, groups = replace(options, group=groups), None
    if isinstance(weights, str):
        options, weights = replace(options, weight=weights), None
    if options.labelled is None and (in_files or schema is not None):
        options = replace(options, labelled=schema is None)
    if not in_files:
        from rarewood.tables.frames import open_frame

        return open_frame(source, y, groups, weights, options, schema)
    if not (y is None and groups is None and weights is None):
        raise RarewoodError("with a file, y, groups and sample_weight are names of its columns")
    from rarewood.tables.files import open_files

    return open_files(source, options, schema)


def _is_frame(source: Any) -> bool:
    return hasattr(type(source), "columns") or hasattr(source, "__narwhals_dataframe__")


def _names_columns(y: Any, source: Any, in_files: bool) -> bool:
    """Whether `y` is a column or a list of columns, as opposed to a label for each row."""
    if isinstance(y, str | int):
        return True
    if not isinstance(y, list | tuple) or not all(isinstance(item, str) for item in y):
        return False
    names = y if in_files else getattr(source, "column_names", None) or source.columns
    return len(set(y)) == len(y) and set(y) <= set(names)
