"""Tasks on a Dask cluster whose workers share a file system with this process."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from rarewood import __version__
from rarewood.errors import RarewoodError
from rarewood.jobs.resources import PROGRAM_BYTES


def _guarded(version: str, folder: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Workers may join at any time, so each task repeats the checks made at the start."""
    if version != __version__:
        raise RarewoodError(f"a worker runs rarewood {__version__}, and this process {version}")
    if not os.access(folder, os.W_OK):
        raise RarewoodError(f"a worker cannot write to {folder}; choose a shared --work-dir")
    return function(*arguments)


class Cluster:
    """A connection to a scheduler, given as an address or as a `distributed.Client`."""

    def __init__(self, scheduler: Any, folder: str) -> None:
        try:
            import distributed
        except ImportError:
            raise RarewoodError(
                "a scheduler needs Dask: install Rarewood with its 'cluster' extra"
            ) from None
        self._folder = folder
        self._owned = isinstance(scheduler, str)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=10, set_as_default=False)
                if self._owned
                else scheduler
            )
        except (OSError, ValueError) as error:
            raise RarewoodError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None

    def workers(self) -> list[dict[str, Any]]:
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    def wait_for_worker(self) -> None:
        self._client.wait_for_workers(1)

    def slots(self, task_bytes: int, memory: int | None) -> int:
        """How many such tasks the workers can hold at once; `memory` bounds each worker."""
        workers = self.workers()
        total = 0 if workers else 1  # a task waits for one that is being restarted
        for worker in workers:
            limit = min(filter(None, (worker["memory_limit"], memory)), default=1 << 62)
            total += min(worker["nthreads"], max(0, limit - PROGRAM_BYTES) // max(task_bytes, 1))
        return total

    def require_files(self, files: Sequence[str]) -> None:
        """Refuse workers that run another version, or cannot see the files or the work folder."""
        folder = self._folder

        # A local function travels by value, so it runs even where Rarewood is not installed.
        def probe() -> tuple[str | None, list[str]]:
            import importlib.util
            import os

            installed = importlib.util.find_spec("rarewood")
            version = importlib.import_module("rarewood").__version__ if installed else None
            unseen = [file for file in files if not os.access(file, os.R_OK)]
            return version, unseen + [folder] * (not os.access(folder, os.W_OK))

        for address, answer in self._client.run(probe, on_error="ignore").items():
            version, unseen = answer
            if version != __version__:
                has = f"runs rarewood {version}" if version else "does not have rarewood"
                raise RarewoodError(f"worker {address} {has}; install {__version__} there")
            if unseen:
                raise RarewoodError(
                    f"worker {address} cannot use {unseen[0]}; the data and the work folder "
                    "(--work-dir) must be on a file system that all workers share"
                )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # One opaque argument: Dask would otherwise search tuples and dicts for keys of its own.
        return self._client.submit(_Call(self._folder, function, arguments), pure=False)

    def result(self, future: Any) -> Any:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        try:
            return future.result()
        except KilledWorker:
            raise ConnectionError(
                "one task took several workers down, most likely for lack of memory"
            ) from None
        except FutureCancelledError:
            raise ConnectionError("the Dask scheduler went away") from None

    def close(self) -> None:
        if self._owned:
            self._client.close(timeout=2)


class _Call:
    def __init__(self, folder: str, function: Callable[..., Any], arguments: Any) -> None:
        self.arguments: Any = (__version__, folder, function, *arguments)
        self.__name__ = "rarewood"

    def __call__(self) -> Any:
        return _guarded(*self.arguments)
