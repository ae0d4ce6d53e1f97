"""Keep parsed rows until the bin edges are known, so that a file is parsed only once.

Edges must come from the whole file, since it may be sorted. Meanwhile columns of small whole
numbers, the bulk of most large tables, wait in one byte a cell; nothing is rounded.
"""

import pickle
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rarewood.jit import kernel
from rarewood.outputs import atomic
from rarewood.tables.batch import Batch, Part
from rarewood.tables.schema import Tally

_NO_VALUE = -128
_TILE = 128
_WORD = 8  # narrow cells that are moved together


class Allowance:
    """Bytes of memory that the threads of one process may take, first come first served.

    `make_folder` gives a place for the rest. It is not called unless the bytes run out.
    """

    def __init__(self, n_bytes: int, make_folder: Callable[[], Path]) -> None:
        self.left, self._make_folder = n_bytes, make_folder
        self._lock = threading.Lock()

    def take(self, n_bytes: int) -> bool:
        with self._lock:
            granted = n_bytes <= self.left
            self.left -= n_bytes * granted
            return granted

    def folder(self) -> Path:
        with self._lock:
            return self._make_folder()


@dataclass(frozen=True)
class Staged:
    """One batch, in memory or at `offset` in a file. It reads like a `Slab`."""

    n_rows: int
    ends: tuple[int, int, int]  # of the bytes of the header, the narrow cells and the wide cells
    home: Path | np.ndarray
    offset: int = 0

    def __len__(self) -> int:
        return self.n_rows

    def read(self, rows: np.ndarray | None = None) -> Batch:
        """All rows with their labels, or the features of some."""
        data = self.home
        if isinstance(data, Path):
            # Mapped, so that a few sampled rows cost a few pages; unmapped as soon as it is read.
            data = np.asarray(np.memmap(data, np.uint8, "c", self.offset, self.ends[-1]))
        header, narrow, wide = np.split(data, self.ends[:2])
        batch, is_narrow = pickle.loads(header.data)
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


def stage(part: Part, name: str, home: Path | Allowance) -> tuple[list[Staged], Tally]:
    """Read a part once. What no allowance holds goes to the file `name` in the folder."""
    staged, tally = [], Tally()
    with ExitStack() as stack:
        file = None
        for batch in filter(len, part.batches()):
            tally = Tally.total([tally, Tally.of(batch)])
            n_rows, (ends, data) = len(batch), _packed(batch)
            del batch  # before the next one is read
            if isinstance(home, Allowance) and home.take(len(data)):
                staged.append(Staged(n_rows, ends, data))
                continue
            if file is None:
                path = (home.folder() if isinstance(home, Allowance) else home) / name
                file = stack.enter_context(stack.enter_context(atomic(path)).open("wb"))
            staged.append(Staged(n_rows, ends, path, file.tell()))
            file.write(data.data)
    return staged, tally


def _packed(batch: Batch) -> tuple[tuple[int, int, int], np.ndarray]:
    """`Staged.ends` and the bytes: one array, since the system gives large ones out faster."""
    kept = Batch(batch.X, batch.levels, batch.targets, batch.groups, batch.weights)
    if not isinstance(batch.X, np.ndarray):
        data = np.frombuffer(_header(kept, None), np.uint8)
        return (len(data),) * 3, data
    columns = np.require(batch.X.T, np.float32, ["C", "W"])
    is_narrow = _narrow_columns(columns)
    narrow_at, wide_at = np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)
    narrow_at = np.resize(narrow_at, -(-len(narrow_at) // _WORD) * _WORD)
    header = _header(replace(kept, X=None), is_narrow)
    middle = len(header) + len(batch) * len(narrow_at)
    data = np.empty(middle + 4 * len(batch) * len(wide_at), np.uint8)
    data[: len(header)] = np.frombuffer(header, np.uint8)
    narrow = data[len(header) : middle].view(np.uint64).reshape(len(batch), -1)
    wide = data[middle:].view(np.float32).reshape(len(batch), -1)
    _pack(columns, narrow_at, wide_at, narrow, wide)
    return (len(header), middle, len(data)), data


def _header(batch: Batch, is_narrow: np.ndarray | None) -> bytes:
    header = pickle.dumps((batch, is_narrow), protocol=5)
    return header + bytes(-len(header) % _WORD)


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
def _pack(
    columns: np.ndarray,
    narrow_at: np.ndarray,
    wide_at: np.ndarray,
    narrow: np.ndarray,
    wide: np.ndarray,
) -> None:
    """Turn columns into rows. `narrow` has a little-endian word for every few of `narrow_at`."""
    u = np.uint64
    words = np.empty(_TILE, u)
    for top in range(0, columns.shape[1], _TILE):
        n = min(_TILE, columns.shape[1] - top)
        for word in range(narrow.shape[1]):
            for j in narrow_at[_WORD * word : _WORD * (word + 1)]:
                for i in range(n):
                    value = columns[j, u(top + i)]
                    code = np.int32(value if value == value else np.float32(_NO_VALUE))
                    words[i] = words[i] >> u(8) | u(code) << u(56)
            for i in range(n):
                narrow[u(top + i), word] = words[i]
        for k, j in enumerate(wide_at):
            for i in range(n):
                wide[u(top + i), u(k)] = columns[j, u(top + i)]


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
