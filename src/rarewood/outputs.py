"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds, and is removed if not."""
    target = Path(path)
    if target.exists() and not target.is_file():
        yield target  # a pipe or device is written to, never replaced
        return
    target = target.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
