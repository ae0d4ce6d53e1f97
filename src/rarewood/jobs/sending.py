"""Tasks as opaque bytes, whose large arguments travel through the work folder.

An argument with a `fingerprint` method, such as a store or a model, is written to a file once and
read by each worker once. The scheduler only passes bytes on, and need not see that folder.
"""

import io
import pickle
import threading
from pathlib import Path
from typing import Any

import cloudpickle

from rarewood.outputs import atomic

_REMEMBERED_BYTES = 16_000_000  # beside the last object, however large that is

_remembered: dict[Path, tuple[int, Any]] = {}  # sizes and objects, least recently used first
_lock = threading.RLock()


class Packer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[str] = set()

    def pack(self, value: Any) -> bytes:
        _Pickler(buffer := io.BytesIO(), self, value).dump(value)
        return buffer.getvalue()

    def path_of(self, value: Any) -> str:
        path = self.folder / f"sent-{value.fingerprint()}"
        if path.name not in self._written:
            with atomic(path) as scratch, scratch.open("wb") as file:
                _Pickler(file, self, value).dump(value)
            self._written.add(path.name)
        return str(path)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: Any, packer: Packer, root: Any) -> None:
        super().__init__(file, protocol=5)
        self.packer, self.root = packer, root

    def reducer_override(self, value: Any) -> Any:
        if value is not self.root and hasattr(type(value), "fingerprint"):
            return _read, (self.packer.path_of(value),)
        return super().reducer_override(value)


def _read(name: str) -> Any:
    path = Path(name)
    with _lock:
        if path not in _remembered:
            room = _REMEMBERED_BYTES
            for older in reversed(list(_remembered)):
                if (room := room - _remembered[older][0]) < 0:
                    del _remembered[older]
            with path.open("rb") as file:
                _remembered[path] = path.stat().st_size, pickle.load(file)
        _remembered[path] = _remembered.pop(path)
        return _remembered[path][1]
