"""Refuse a memory budget that training would refuse, before a long ingest rather than after it.

What training needs depends on the class counts, which only reading tells exactly. They are judged
from a few batches, and every doubt is resolved in the budget's favour: training checks again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rarewood.jobs.runner import Runner
from rarewood.tables.batch import Part, Table, settled
from rarewood.tables.formats.textfile import TextFile
from rarewood.tables.spelling import MISSING_NUMBER

_LONG_INGEST_CELLS = 50_000_000
_PROBES = 6
# The number of rows is an estimate, and a few more rows may bring another, smaller, partition.
_ROW_FACTORS = np.geomspace(0.8, 1.25, 7)
# Compressed text is taken to unpack fourfold, but random digits do so only twofold.
_LEAST_UNPACKED = 0.5
_BEYOND_THE_BAG = 50_000_000  # added to the budget that is advised


def require_training_memory(
    bag_bytes: Callable[[np.ndarray, int], int],
    remedy: str,
    table: Table,
    runner: Runner,
    share: float,
) -> None:
    """`share` of the table's rows will be trained on at once, which takes at least
    `bag_bytes(counts, n_features)`."""
    if table.n_cells < _LONG_INGEST_CELLS:
        return
    n_features = len(table.layout.features)
    n_rows = share * table.n_cells / n_features

    def sizes(shares: np.ndarray) -> list[int]:
        counts = np.ceil(n_rows * np.outer(_ROW_FACTORS, shares)).astype(np.int64)
        return [bag_bytes(each, n_features) for each in counts]

    # A budget that suits classes of equal size needs no look at the rows.
    if runner.fits(max(sizes(np.full(2, 0.5)))):
        return
    runner.require_files(table.files)
    shares = settled(table, lambda each: _least_shares(each, runner))
    likely, packed = sizes(shares), any(TextFile(file).compression for file in table.files)
    if not runner.fits(min(likely + sizes(shares * _LEAST_UNPACKED) * packed)):
        raise runner.refusal("Training", max(likely) + _BEYOND_THE_BAG, remedy)


def _least_shares(table: Table, runner: Runner) -> np.ndarray:
    """Each class's smallest share in batches from all over the table; the commonest has the rest
    of the smallest share that is labelled at all.

    A file that is sorted by class, or that can only be read from its start, thus counts as having
    next to no rare rows.
    """
    places = np.unique(np.linspace(0, len(table.parts) - 1, _PROBES).astype(int))
    tasks = [(table.parts[k],) for k in places]
    found = runner.map("Sampling labels", _first_shares, tasks, table.part_bytes, keep=False)
    seen = [min(each.get(label, 0.0) for each in found) for label in found[0]]
    everywhere = sorted(filter(None, seen)) if len(places) == _PROBES else []
    least = np.array([0.0] * (2 - len(everywhere)) + everywhere)
    least[-1] = min(sum(each.values()) for each in found) - least[:-1].sum()
    return np.maximum(least, 1e-12)


def _first_shares(part: Part) -> dict[Any, float]:
    """The share of a part's first rows that would be trained on under each label."""
    for batch in filter(len, part.batches()):
        target = batch.targets[0]
        used = None if batch.weights is None else batch.weights > 0
        counts = np.bincount(target.codes + 1, used, len(target.levels) + 1)[1:]
        shares = zip(target.levels, counts / len(batch), strict=True)
        return {label: share for label, share in shares if label not in MISSING_NUMBER}
    return {}
