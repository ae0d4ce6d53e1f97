"""What a user can say about a table beyond where it is."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

# A name, or a position counted from 0. Text that names no column is tried in any letter case,
# then as a pattern (`label_*`), then as a column number counted from 1, as `cut` counts.
Column: TypeAlias = str | int


@dataclass(frozen=True)
class ReadOptions:
    """Which columns play which part. The defaults take the last column of a file as its label."""

    label: Column | Sequence[Column] | None = None  # several columns make the task multi-label
    group: Column | None = None
    id: Column | None = None
    weight: Column | None = None
    ignore: Column | Sequence[Column] = ()
    nominal: Column | Sequence[Column] = ()  # read as categories even if they look like numbers
    labelled: bool | None = None  # None: a file has labels unless it is read for a fitted model
    # For data without a header: a KEEL or ARFF header file, or a Mahout descriptor ("I 9 N L")
    # or a text file that holds one. For a Mulan ARFF file: its XML list of labels.
    header: str | os.PathLike[str] | None = None
    has_header: bool | None = None  # whether delimited text names its columns; None: judge by it
    sheet: str | None = None  # of a workbook; None: the one with the most cells


def listed(columns: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    """None, one column or several, as a tuple."""
    if columns is None:
        return ()
    return (columns,) if isinstance(columns, str | int) else tuple(columns)
