"""The table of residue pairs. Its rows are made when they are read, and never kept."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarewood.bio.proteins.chain import MIN_SEPARATION, Chain, in_contact
from rarewood.bio.proteins.encoder import ContactEncoder
from rarewood.bio.proteins.features import LEVELS, NAMES, NOMINAL, Residues
from rarewood.errors import RarewoodError
from rarewood.tables.batch import BATCH_CELLS, Batch, Coded, Layout, Table
from rarewood.tables.columns import arrow_text
from rarewood.tables.schema import Tally

SLAB_ROWS = BATCH_CELLS // len(NAMES)
LABEL, GROUP, ID = "class", "chain", "pair"
CLASSES = (0, 1)


def first_partners(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the pairs of sorted `positions` by first residue, then by second.

    Returns the index of each residue's first partner, and the number of its first pair; the
    second array ends with the count of all pairs.
    """
    partner = np.searchsorted(positions, positions + MIN_SEPARATION)
    return partner, np.concatenate([[0], np.cumsum(len(positions) - partner)])


def count_pairs(positions: np.ndarray) -> int:
    """How many pairs of the sorted `positions` are far enough apart to be rows."""
    return int(first_partners(positions)[1][-1])


@dataclass(frozen=True)
class PairSlab:
    """Of the pairs of one chain numbered `start` to `stop`, a seeded choice of `size`.

    With coordinates the rows are labelled, and pairs with an unobserved residue do not count.
    """

    name: str
    key: int
    group: int  # chains of one group are held out together
    residues: Residues
    positions: np.ndarray
    cb: np.ndarray | None
    start: int
    stop: int
    size: int
    seed: int
    named: bool  # whether rows carry the names of their pair and chain

    def __len__(self) -> int:
        return self.size

    def pairs(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The residues i < j of these rows, or of all."""
        numbers = np.arange(self.size)
        if self.size < self.stop - self.start:
            rng = np.random.default_rng([self.seed, self.key, self.start])
            numbers = np.sort(rng.choice(self.stop - self.start, self.size, replace=False))
        numbers = self.start + (numbers if rows is None else numbers[rows])
        partner, offset = first_partners(self.positions)
        first = np.searchsorted(offset, numbers, side="right") - 1
        return self.positions[first], self.positions[partner[first] + numbers - offset[first]]

    def read(self, rows: np.ndarray | None = None) -> Batch:
        i, j = self.pairs(rows)
        batch = Batch(
            self.residues.features(i, j),
            LEVELS,
            () if self.cb is None else (Coded(self.labels(i, j).astype(np.int32), CLASSES),),
            np.full(len(i), self.group, np.uint64),
        )
        if not self.named:
            return batch
        ids = [f"{self.name}:{a + 1}:{b + 1}" for a, b in zip(i.tolist(), j.tolist(), strict=True)]
        return replace(batch, ids=arrow_text(ids), group_names=arrow_text([self.name] * len(i)))

    def batches(self) -> Iterator[Batch]:
        yield self.read()

    def labels(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Whether these pairs are contacts."""
        assert self.cb is not None
        return in_contact(self.cb, i, j)

    def tally(self) -> Tally:
        i, j = self.pairs()
        counts = zip(LEVELS.items(), self.residues.level_counts(i, j), strict=True)
        tally = Tally({column: _counter(levels, n) for (column, levels), n in counts})
        if self.cb is not None:
            tally.labels[0] = _counter(CLASSES, np.bincount(self.labels(i, j)).tolist())
        return tally


def _counter(levels: Sequence[Any], counts: list[int]) -> Counter[Any]:
    return Counter({level: n for level, n in zip(levels, counts, strict=False) if n})


def chain_slabs(
    chain: Chain,
    residues: Residues,
    *,
    labelled: bool = True,
    sample: float = 1.0,
    seed: int = 0,
    named: bool = False,
) -> list[PairSlab]:
    """The chain's pairs in order, or a share `sample` of them that ignores their labels."""
    require_share(sample)
    positions = chain.observed if labelled else np.arange(len(chain))
    cb, key = chain.cb if labelled else None, chain.key
    n_pairs = count_pairs(positions)
    n_slabs = -(-round(n_pairs * sample) // SLAB_ROWS)
    edges = [n_pairs * k // max(n_slabs, 1) for k in range(n_slabs + 1)]
    return [
        PairSlab(
            chain.id, key, key, residues, positions, cb, start, stop,
            max(1, round((stop - start) * sample)), seed, named,
        )
        for start, stop in itertools.pairwise(edges)
    ]  # fmt: skip


def slabs_of(chains: Sequence[Chain], encoder: ContactEncoder, **options: Any) -> list[PairSlab]:
    """The `chain_slabs` of all the chains, with the states that the encoder predicts."""
    both = zip(chains, encoder.residues(chains), strict=True)
    return [slab for chain, residues in both for slab in chain_slabs(chain, residues, **options)]


def require_share(sample: float) -> None:
    if not 0 < sample <= 1:
        raise RarewoodError(f"the sample is a share of the pairs, above 0 and up to 1: {sample}")


def pair_table(slabs: Sequence[PairSlab], notes: Sequence[str] = ()) -> Table:
    """The slabs as a table with ECBDL'14's columns, grouped by chain."""
    if not slabs:
        raise RarewoodError("the chains give no residue pairs; use more chains or a larger sample")
    layout = Layout(
        NAMES,
        tuple(NOMINAL),
        targets=() if slabs[0].cb is None else (LABEL,),
        group=GROUP,
        id=ID if slabs[0].named else None,
        notes=tuple(notes),
    )
    return Table(layout, slabs, sum(map(len, slabs)) * len(NAMES), part_bytes=5 * BATCH_CELLS)
