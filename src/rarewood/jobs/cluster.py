"""Tasks on a Dask cluster whose workers share a file system with this process."""

import os
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rarewood import __version__
from rarewood.errors import RarewoodError
from rarewood.jobs.keeping import run_once
from rarewood.jobs.resources import PROGRAM_BYTES

# The scheduler takes a batch of tasks for little more than it takes one.
_BATCH_TASKS = 64


def _perform(payload: bytes, version: str, folder: str) -> Any:
    """Workers may join at any time, so each task repeats the checks made at the start."""
    if version != __version__:
        raise RarewoodError(f"a worker runs rarewood {__version__}, and this process {version}")
    if not os.access(folder, os.W_OK):
        raise RarewoodError(f"a worker cannot write to {folder}; choose a shared --work-dir")
    kept, function, *arguments = pickle.loads(payload)
    if kept is None:
        return function(*arguments)
    run_once(kept, function, *arguments)
    return None


@dataclass
class Task:
    payload: bytes
    kept: Path | None  # the file in which the result comes back; else it comes through Dask
    future: Any = None  # once it has been sent
    cancelled: bool = False

    def cancel(self) -> None:
        self.cancelled = True
        if self.future is not None:
            # Dask drops a task that nobody waits for. Its `cancel` needs a live scheduler.
            self.future.release()


class Cluster:
    """A connection to a scheduler, given as an address or as a `distributed.Client`."""

    def __init__(self, scheduler: Any, folder: str) -> None:
        try:
            import distributed
        except ImportError:
            raise RarewoodError(
                "a scheduler needs Dask: install Rarewood with its 'cluster' extra"
            ) from None
        from rarewood.jobs.sending import Packer

        self._folder, self._packer = folder, Packer(Path(folder))
        self._unsent: list[Task] = []
        self._name, self._n_sent = f"rarewood-{uuid.uuid4().hex}", 0
        self._owned = isinstance(scheduler, str)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=10, set_as_default=False)
                if self._owned
                else scheduler
            )
        except (OSError, ValueError) as error:
            raise RarewoodError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Without its scheduler, a client fails in another way at each call; say why instead."""
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError

        try:
            yield
        except Exception as error:
            cut_off = isinstance(error, FutureCancelledError | CommClosedError)
            if cut_off or self._client.status != "running":
                raise ConnectionError("the Dask scheduler went away") from None
            raise

    def workers(self) -> list[dict[str, Any]]:
        with self._connected():
            return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    def wait_for_worker(self) -> None:
        with self._connected():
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

        with self._connected():
            answers = self._client.run(probe, on_error="ignore")
        for address, (version, unseen) in answers.items():
            if version != __version__:
                has = f"runs rarewood {version}" if version else "does not have rarewood"
                raise RarewoodError(f"worker {address} {has}; install {__version__} there")
            if unseen:
                raise RarewoodError(
                    f"worker {address} cannot use {unseen[0]}; the data and the work folder "
                    "(--work-dir) must be on a file system that all workers share"
                )

    def submit(self, kept: Path | None, function: Callable[..., Any], *arguments: Any) -> Task:
        """The task is sent with its batch, at the latest when a result is asked for."""
        self._unsent.append(task := Task(self._packer.pack((kept, function, *arguments)), kept))
        if len(self._unsent) >= _BATCH_TASKS:
            self._send()
        return task

    def _send(self) -> None:
        tasks, self._unsent = [task for task in self._unsent if not task.cancelled], []
        # Numbered keys make the tasks one group, which the scheduler hands out as workers fall
        # free. It would otherwise deal them all at once, and some workers would finish early.
        keys = [(self._name, self._n_sent + k) for k in range(len(tasks))]
        self._n_sent += len(tasks)
        payloads = [task.payload for task in tasks]
        with self._connected():
            futures = self._client.map(
                _perform, payloads, key=keys, version=__version__, folder=self._folder
            )
        for task, future in zip(tasks, futures, strict=True):
            task.future = future

    def result(self, task: Task) -> Any:
        from distributed import KilledWorker

        if self._unsent:
            self._send()
        try:
            with self._connected():
                # Asking whether a task failed costs no message, unlike asking for its result.
                if task.kept is None or task.future.exception() or task.future.status != "finished":
                    result = task.future.result()
        except KilledWorker:
            raise ConnectionError(
                "one task took several workers down, most likely for lack of memory"
            ) from None
        return result if task.kept is None else pickle.loads(task.kept.read_bytes())

    def close(self) -> None:
        if self._owned:
            with suppress(TimeoutError):  # a slow farewell must not fail a finished job
                self._client.close(timeout=2)
