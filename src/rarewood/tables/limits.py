"""Sizes past which input is refused, and the precision in which values are kept."""

import numpy as np

MAX_COLUMNS = 2_000_000
MAX_LINE_BYTES = 64 << 20
MAX_QUOTED_BYTES = 1 << 20  # of a quoted value that spans lines
MAX_WORKBOOK_BYTES = 512 << 20  # of a sheet, unpacked
MAX_CLASSES = 1_000
MAX_DISTINCT_LEVELS = 1_000_000  # of one nominal column, before the rarer ones are pooled

LARGEST = float(np.finfo(np.float32).max)


def as_float32(values: np.ndarray) -> np.ndarray:
    """`values` as float32 with no infinity; the array itself if it is that already."""
    if values.dtype != np.float32:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)
    return values.clip(-LARGEST, LARGEST) if np.isinf(values).any() else values
