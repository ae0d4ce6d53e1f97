"""Keep parsed rows until the bin edges are known, so that a file is parsed only once.

Edges must come from the whole file, since it may be sorted. Meanwhile columns of small whole
numbers, the bulk of most large tables, wait in one byte a cell; nothing is rounded.
"""

import pickle
import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rarewood.jit import kernel
from rarewood.outputs import atomic
from rarewood.tables.batch import Batch, Part
from rarewood.tables.schema import Tally

_NO_VALUE = -128
_TILE = 256


class Allowance:
    """Bytes of memory that the threads of one process may take, first come first served."""

    def __init__(self, n_bytes: int) -> None:
        self.left = n_bytes
        self._lock = threading.Lock()

    def take(self, n_bytes: int) -> bool:
        with self._lock:
            granted = n_bytes <= self.left
            self.left -= n_bytes * granted
            return granted


@dataclass(frozen=True)
class Staged:
    """One batch, in memory or at `offset` in a file. It reads like a `Slab`."""

    n_rows: int
    sizes: tuple[int, int, int]  # bytes of the header, the narrow cells and the wide cells
    home: Path | tuple[bytes, np.ndarray, np.ndarray]
    offset: int = 0

    def __len__(self) -> int:
        return self.n_rows

    def read(self, rows: np.ndarray | None = None) -> Batch:
        """All rows with their labels, or the features of some."""
        header, narrow, wide = self._pieces()
        batch, is_narrow = pickle.loads(header)
        if is_narrow is None:
            return batch if rows is None else Batch(batch.X[rows], batch.levels)
        narrow = narrow.view(np.int8).reshape(self.n_rows, -1)
        wide = wide.view(np.float32).reshape(self.n_rows, -1)
        if rows is not None:
            batch, narrow, wide = Batch(None, batch.levels), narrow[rows], wide[rows]
        X = np.empty((len(narrow), len(is_narrow)), np.float32)
        _unpack(narrow, wide, np.flatnonzero(np.diff(is_narrow, append=~is_narrow[-1])) + 1,
                is_narrow[0], X)  # fmt: skip
        return replace(batch, X=X)

    def _pieces(self) -> Any:
        if not isinstance(self.home, Path):
            return self.home
        # Mapped, so that a few sampled rows cost a few pages; unmapped as soon as it is read.
        mapped = np.asarray(np.memmap(self.home, np.uint8, "c", self.offset, sum(self.sizes)))
        return np.split(mapped, np.cumsum(self.sizes[:2]))


def stage(part: Part, path: Path, allowance: Allowance | None) -> tuple[list[Staged], Tally]:
    """Read a part once. Its batches stay in memory while the allowance lasts, then go to `path`."""
    staged, tally = [], Tally()
    with ExitStack() as stack:
        file = None
        for batch in filter(len, part.batches()):
            tally = Tally.total([tally, Tally.of(batch)])
            header, narrow, wide = _packed(batch)
            sizes = (len(header), narrow.nbytes, wide.nbytes)
            if allowance and allowance.take(sum(sizes)):
                staged.append(Staged(len(batch), sizes, (header, narrow, wide)))
                continue
            file = file or stack.enter_context(stack.enter_context(atomic(path)).open("wb"))
            staged.append(Staged(len(batch), sizes, path, file.tell()))
            file.writelines((header, narrow.data, wide.data))
    return staged, tally


def _packed(batch: Batch) -> tuple[bytes, np.ndarray, np.ndarray]:
    kept = Batch(batch.X, batch.levels, batch.targets, batch.groups, batch.weights)
    is_narrow, narrow, wide = None, np.empty(0, np.int8), np.empty(0, np.float32)
    if isinstance(batch.X, np.ndarray):
        columns = np.require(batch.X.T, np.float32, ["C", "W"])
        is_narrow = _narrow_columns(columns)
        # Whole words a row keep the wide cells aligned.
        narrow = np.zeros((len(batch), -(-is_narrow.sum() // 4) * 4), np.int8)
        wide = np.empty((len(batch), (~is_narrow).sum()), np.float32)
        _pack(columns, is_narrow, narrow, wide)
        kept = replace(kept, X=None)
    header = pickle.dumps((kept, is_narrow), protocol=5)
    return header + bytes(-len(header) % 4), narrow.ravel(), wide.ravel()


@kernel
def _narrow_columns(columns: np.ndarray) -> np.ndarray:
    is_narrow = np.empty(len(columns), np.bool_)
    for j in range(len(columns)):
        misfits = np.uint32(0)
        for i in range(columns.shape[1]):
            value = columns[j, i]
            fits = (np.floor(value) == value) & (abs(value) < np.float32(-_NO_VALUE))
            misfits |= np.uint32((value == value) & ~fits)
        is_narrow[j] = misfits == 0
    return is_narrow


@kernel
def _pack(columns: np.ndarray, is_narrow: np.ndarray, narrow: np.ndarray, wide: np.ndarray) -> None:
    u = np.uint64
    codes = np.empty(_TILE, np.int8)
    for top in range(0, columns.shape[1], _TILE):
        n = min(_TILE, columns.shape[1] - top)
        a = b = u(0)
        for j in range(len(columns)):
            if is_narrow[j]:
                for i in range(n):
                    value = columns[j, u(top + i)]
                    codes[i] = np.int32(value if value == value else np.float32(_NO_VALUE))
                for i in range(n):
                    narrow[u(top + i), a] = codes[i]
                a += u(1)
            else:
                for i in range(n):
                    wide[u(top + i), b] = columns[j, u(top + i)]
                b += u(1)


@kernel
def _unpack(
    narrow: np.ndarray, wide: np.ndarray, run_ends: np.ndarray, first_narrow: bool, out: np.ndarray
) -> None:
    """Runs of narrow and of wide columns alternate; `run_ends` says where each stops."""
    u = np.uint64
    for i in range(len(out)):
        a = b = start = u(0)
        is_narrow = first_narrow
        for end in run_ends:
            n = u(end) - start
            if is_narrow:
                for k in range(n):
                    code = narrow[i, a + u(k)]
                    out[i, start + u(k)] = (
                        np.float32(np.nan) if code == _NO_VALUE else np.float32(code)
                    )
                a += n
            else:
                for k in range(n):
                    out[i, start + u(k)] = wide[i, b + u(k)]
                b += n
            start, is_narrow = u(end), not is_narrow
