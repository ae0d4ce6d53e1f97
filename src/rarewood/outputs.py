"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")


def is_stream(path: Path) -> bool:
    """Whether the path is standard output, a pipe or a device: written to, and never replaced."""
    return str(path) in STANDARD_OUTPUT or (path.exists() and not (path.is_file() or path.is_dir()))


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
