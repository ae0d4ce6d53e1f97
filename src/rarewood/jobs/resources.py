"""What this process is really granted, which on a shared node is less than the machine has."""

import ctypes
import functools
import os
import platform
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from threadpoolctl import ThreadpoolController

from rarewood.errors import RarewoodError

# The interpreter, the libraries and the compiled kernels, before any data is read.
PROGRAM_BYTES = 350_000_000

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_bytes(size: int | str) -> int:
    """Read "4GB", "500m" or "2 GiB"; a bare number counts bytes."""
    found = re.fullmatch(r"(\d+\.?\d*) *([kmgt]?)(i?)b?", str(size).strip().lower())
    if not found:
        raise RarewoodError(f"cannot read the size {size!r}; write it like 4GB or 500MB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** _UNITS[found[2]])


def format_bytes(size: float) -> str:
    """The size, rounded up, in a form that `parse_bytes` reads."""
    return f"{-(-size // 1e8) / 10:g}GB" if size >= 1e9 else f"{-(-size // 1e6):g}MB"


@functools.cache
def granted_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        -(-int(quota) // int(period))
        for quota, period in _cgroup_limits("cpu", "cpu.max", "cpu.cfs_quota_us cpu.cfs_period_us")
    ]
    return min([cpus or 1, *quotas])


def granted_memory() -> int:
    """The bytes that this process could still take without swapping or being killed."""
    free = psutil.virtual_memory().available
    if limit := _memory_limit():
        free = min(free, limit - resident_bytes())
    return int(max(free, 0))


@functools.cache
def _memory_limit() -> int | None:
    limits = _cgroup_limits("memory", "memory.max", "memory.limit_in_bytes")
    return min((int(limit) for (limit,) in limits), default=None)


def _cgroup_limits(
    controller: str, v2_files: str, v1_files: str, root: Path = Path("/")
) -> Iterator[list[str]]:
    """The limits set on this process's control group and on each group above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / (controller if controllers else "")
        names = (v1_files if controllers else v2_files).split()
        for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            if os.access(mount / folder / names[0], os.R_OK):
                words = " ".join((mount / folder / name).read_text() for name in names).split()
                if words[0].isdigit():
                    yield words


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def release_memory() -> None:
    """Hand back what the allocators keep for reuse: the next stage may want other sizes."""
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def require_disk(folder: Path, needed: float, done: float = 0) -> None:
    """Refuse a job whose files, less the `done` bytes already written, would not fit."""
    free = shutil.disk_usage(folder).free
    if needed - done > free:
        raise RarewoodError(
            f"this job needs about {format_bytes(needed - done)} of disk in {folder}, which has "
            f"{format_bytes(free)} free; make room or choose another folder with --work-dir"
        )


@functools.lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Looking for libraries is slow, and only an import can bring a new one."""
    return ThreadpoolController().select(user_api="blas")


_blas_lock, _blas_limit = threading.Lock(), ExitStack()
_blas_users: set[object] = set()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Tasks supply the parallelism. The limit is process-wide, so its last user lifts it."""
    user = object()
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_thread_pools(len(sys.modules)).limit(limits=1))
        _blas_users.add(user)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.remove(user)
            if not _blas_users:
                _blas_limit.close()
