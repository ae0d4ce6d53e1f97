"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rarewood.errors import RarewoodError

STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")


def is_stream(path: Path) -> bool:
    """Whether the path is standard output, a pipe or a device: written to, and never replaced."""
    return str(path) in STANDARD_OUTPUT or (path.exists() and not (path.is_file() or path.is_dir()))


def require_writable(path: Path) -> None:
    """Refuse a file that could not be written, which is better said before long work than after."""
    if is_stream(path):
        return
    if path.is_dir():
        raise RarewoodError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise RarewoodError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise RarewoodError(f"cannot write {path}: permission denied")


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds, and is removed if not."""
    target = Path(path)
    if target.exists() and is_stream(target):
        yield target
        return
    target = target.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
