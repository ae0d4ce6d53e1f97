"""The work folder: finished results under names that say exactly what they were made from."""

import hashlib
import io
import os
import pickle
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from rarewood import __version__
from rarewood.errors import RarewoodError
from rarewood.outputs import atomic

T = TypeVar("T")

_MARK = "rarewood.lock"


class _Digest(io.RawIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> int:
        view = data.raw() if isinstance(data, pickle.PickleBuffer) else memoryview(data)
        self.hash.update(view)
        return view.nbytes


class _Fingerprinter(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A large object stands for itself by a short text, so that it is not hashed each time.
        if hasattr(type(value), "fingerprint"):
            return str, (value.fingerprint(),)
        return NotImplemented


def fingerprint(*values: Any) -> str:
    """A name that differs whenever the values, or the program's version, differ."""
    digest = _Digest()
    pickler = _Fingerprinter(digest, protocol=5)
    pickler.fast = True  # no memo: equal values give equal bytes, shared or not
    pickler.dump((__version__, values))
    return digest.hash.hexdigest()[:32]


def stamps(files: Iterable[str | Path]) -> list[tuple[str, int, int, int]]:
    """What changes when a file is edited or replaced."""
    found = [(Path(file).resolve(), Path(file).stat()) for file in files]
    return [(str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in found]


def run_once(path: Path, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result kept at `path`, or work it out and keep it there."""
    try:
        return pickle.loads(path.read_bytes())
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        pass
    result = function(*arguments)
    with atomic(path) as scratch, scratch.open("wb") as file:
        pickle.dump(result, file, protocol=5)
    return result


@dataclass(frozen=True)
class Shared(Generic[T]):
    """A value that many tasks use, under a name that stands for it when they are hashed or sent."""

    name: str
    value: T

    def fingerprint(self) -> str:
        return self.name


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("[!.]*") if file.is_file())


class FolderInUse(RarewoodError):
    """Another run holds the work folder."""


class WorkFolder:
    """A folder that one run at a time owns. Results made from other input are dropped."""

    def __init__(self, root: Path, inputs: Iterable[str | Path]) -> None:
        from filelock import FileLock, Timeout

        self.root = root.resolve()
        self.path = self.root / fingerprint(stamps(inputs))
        if self.root.exists() and any(self.root.iterdir()) and not (self.root / _MARK).exists():
            raise RarewoodError(f"{root} holds other files; move it or choose a --work-dir")
        # Results are pickles, so nobody else may put files here.
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and self.root.stat().st_uid != os.getuid():
            raise RarewoodError(f"{root} belongs to another user; choose another --work-dir")
        self._lock = FileLock(self.root / f".{_MARK}")
        try:
            (self.root / _MARK).touch()
            self._lock.acquire(blocking=False)
        except Timeout:
            raise FolderInUse(
                f"another run is using {root}; wait for it, or choose another output"
            ) from None
        for folder in self.root.iterdir():
            if folder.is_dir() and folder != self.path:
                shutil.rmtree(folder, ignore_errors=True)
        self.is_new = not self.path.exists()
        self.path.mkdir(exist_ok=True)
        for unfinished in self.path.rglob(".*.part"):
            unfinished.unlink(missing_ok=True)

    def close(self, *, keep: bool) -> None:
        if not keep:
            shutil.rmtree(self.root, ignore_errors=True)
        self._lock.release()
