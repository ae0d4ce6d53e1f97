"""Run lists of pure tasks, in the same way on threads and on a cluster."""

import operator
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from rarewood.errors import RarewoodError
from rarewood.jobs.cluster import Cluster
from rarewood.jobs.keeping import Shared, WorkFolder, bytes_in, fingerprint, run_once
from rarewood.jobs.resources import (
    PROGRAM_BYTES,
    format_bytes,
    granted_cpus,
    granted_memory,
    one_blas_thread,
    parse_bytes,
    release_memory,
    resident_bytes,
)

T = TypeVar("T")

# Called with a stage's title, its finished tasks and its number of tasks (0 until that is known).
Progress: TypeAlias = Callable[[str, int, int], None]

# A refused job leaves a new work folder behind only if it holds more than this.
_WORTH_KEEPING = 100_000_000
_SAFE_SHARE = 0.96  # of the budget; the allocator's own overhead takes the rest

# The last stage's pool, by its size: starting threads would be a tenth of a small fit.
_idle_pool: dict[int, ThreadPoolExecutor] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pool.clear)


class Runner:
    """Decides where and how many at a time tasks run; never what they return.

    With a `folder`, finished results are kept there until the runner closes without an error, and
    a later runner over the same `inputs` (files) reuses them. `Runner(1)` runs tasks inline.
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
        folder: str | Path | None = None,
        progress: Progress | None = None,
        inputs: Iterable[str | Path] = (),
    ) -> None:
        if n_jobs == 0:
            raise RarewoodError("the number of jobs cannot be 0")
        n_jobs = -1 if n_jobs is None else n_jobs
        self.n_workers = n_jobs if n_jobs > 0 else max(1, granted_cpus() + 1 + n_jobs)
        self.started = time.monotonic()  # time limits count from here
        self.prefix = ""  # of the stages' titles
        self.held = 0  # bytes that stay in this process between stages
        self._limit = None if memory is None else max(parse_bytes(memory), 1)
        # What the caller already holds, such as an array to fit, is not the job's.
        self._callers = max(0, resident_bytes() - PROGRAM_BYTES) if self._limit else 0
        self._progress = progress or (lambda title, done, total: None)
        self._cleanup = ExitStack()
        self._remote = scheduler is not None
        self._cluster: Cluster | None = None
        self._work = None if folder is None else WorkFolder(Path(folder), inputs)
        if self._remote:
            try:
                self._connect(scheduler)
            except BaseException as error:
                self.__exit__(type(error), error, None)
                raise

    def _connect(self, scheduler: Any) -> None:
        self._cluster = Cluster(scheduler, str(self.folder))
        self._cleanup.callback(self._cluster.close)
        self._progress("Waiting for a worker", 0, 1)
        self._cluster.wait_for_worker()
        self._progress("Waiting for a worker", 1, 1)
        self.require_files(())
        self.n_workers = max(1, sum(worker["nthreads"] for worker in self._cluster.workers()))

    def __enter__(self) -> Self:
        self._cleanup.enter_context(one_blas_thread())
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._cleanup.close()
        if self._work:
            refused = isinstance(error, RarewoodError) and self._work.is_new
            refused = refused and bytes_in(self.folder) < _WORTH_KEEPING
            self._work.close(keep=error is not None and not refused)

    @cached_property
    def memory(self) -> int:
        """The budget of the whole process, in bytes."""
        return self._limit or PROGRAM_BYTES + granted_memory() * 3 // 4

    @property
    def room(self) -> int:
        """What the budget leaves for running tasks."""
        return self.memory - PROGRAM_BYTES - self.held

    @property
    def shares_memory(self) -> bool:
        """Whether tasks run in this process, so that they can be handed arrays for nothing."""
        return not self._remote

    @property
    def resumable(self) -> bool:
        return self._work is not None

    @cached_property
    def folder(self) -> Path:
        """Where tasks may put files. Workers are likelier to share the current folder than /tmp."""
        if self._work:
            return self._work.path
        scratch = tempfile.TemporaryDirectory(
            prefix="rarewood-", dir="." if self._remote else None, ignore_cleanup_errors=True
        )
        return Path(self._cleanup.enter_context(scratch)).resolve()

    def require_files(self, files: Sequence[str]) -> None:
        """Refuse at once if some worker cannot read these files."""
        if self._cluster:
            self._cluster.require_files(files)

    def slots(self, title: str, task_bytes: int, result_bytes: int = 0, remedy: str = "") -> int:
        """How many such tasks fit the budget at once. Refuses the job if not even one does."""
        slots = self._slots(task_bytes, result_bytes)
        if slots < 1:
            raise self.refusal(title, task_bytes + result_bytes, remedy)
        return slots

    def fits(self, task_bytes: int) -> bool:
        return self._slots(task_bytes, 0) > 0

    def refusal(self, title: str, needed: int, remedy: str = "") -> RarewoodError:
        """The error that names the budget under which a stage would have `needed` bytes."""
        least = format_bytes(PROGRAM_BYTES + 1.1 * (self.held + needed))
        where = " on a worker" if self._cluster else ""
        return RarewoodError(
            f"{title.lower()} needs {least} of memory{where}, more than is allowed; "
            f"pass --memory {least} or more{remedy}"
        )

    def _slots(self, task_bytes: int, result_bytes: int) -> int:
        if self._cluster:
            return self._cluster.slots(task_bytes, self._limit)
        if task_bytes + result_bytes < 1 << 22 and self._limit is None:
            return self.n_workers
        slots = min(self.n_workers, (self.room - result_bytes) // max(task_bytes, 1))
        if slots > 0 and self._limit and self._spare(result_bytes) < (slots + 1) * task_bytes:
            # Near the limit, go by what the process really holds.
            release_memory()
            slots = max(1, min(slots, self._spare(result_bytes) // max(task_bytes, 1)))
        return slots

    def _spare(self, result_bytes: int) -> int:
        return int(_SAFE_SHARE * self.memory) + self._callers - resident_bytes() - result_bytes

    def map(
        self,
        title: str,
        function: Callable[..., T],
        arguments: Sequence[tuple[Any, ...]],
        task_bytes: int = 0,
        result_bytes: int = 0,
        keep: bool = True,
    ) -> list[T]:
        """The result of `function` on each tuple of arguments, in order.

        `task_bytes` is one task's peak memory and `result_bytes` the size of all the results.
        """
        slots = self.slots(title, task_bytes, result_bytes)
        # A cluster gets every task at once, for workers yet to join.
        ahead = self._ahead(slots, len(arguments))
        return list(self._run(title, function, arguments, slots, ahead, keep))

    def stream(
        self,
        title: str,
        function: Callable[..., T],
        arguments: Iterable[tuple[Any, ...]],
        task_bytes: int = 0,
        keep: bool = False,
    ) -> Iterator[T]:
        """Like `map`, but only a few arguments and results exist at a time."""
        slots = self.slots(title, task_bytes)
        ahead = self._ahead(slots, 2 * slots + 1 if self._remote else slots + 1)
        return self._run(title, function, arguments, slots, ahead, keep)

    def _ahead(self, slots: int, wanted: int) -> int:
        """How many tasks to hand over: a cluster that is short of memory runs all that it has."""
        return slots if self._remote and slots < self._slots(0, 0) else wanted

    def share(self, value: T) -> Shared[T]:
        """Wrap a large argument of many tasks, so that it is hashed once and sent as a path."""
        return Shared(fingerprint(value) if self._work or self._remote else "", value)

    def _run(
        self,
        title: str,
        function: Any,
        arguments: Iterable[Any],
        slots: int,
        ahead: int,
        keep: bool,
    ) -> Iterator[Any]:
        title, total = self.prefix + title, operator.length_hint(arguments)
        calls: Iterable[Any] = ((function, *each) for each in arguments)
        keep = keep and self.resumable
        if self._cluster:
            calls = ((self.folder / fingerprint(call) if keep else None, *call) for call in calls)
        elif keep:
            calls = ((run_once, self.folder / fingerprint(call), *call) for call in calls)
        self._progress(title, 0, total)
        if self._cluster:
            results = _in_order(self._cluster.submit, self._cluster.result, calls, ahead)
        elif slots == 1 or total == 1:
            results = (task(*each) for task, *each in calls)
        else:
            results = _on_threads(calls, slots, ahead)
        done = 0
        for done, result in enumerate(results, 1):
            self._progress(title, done, total)
            yield result
        if not total:
            self._progress(title, done, done)


def _on_threads(calls: Iterable[Any], n_threads: int, ahead: int) -> Iterator[Any]:
    pool = _idle_pool.pop(n_threads, None) or ThreadPoolExecutor(n_threads, "rarewood")
    try:
        yield from _in_order(pool.submit, Future.result, calls, ahead)
    except BaseException as error:
        pool.shutdown(wait=not isinstance(error, KeyboardInterrupt))
        raise
    _idle_pool.clear()
    _idle_pool[n_threads] = pool


def _in_order(
    submit: Callable[..., Any], result: Callable[[Any], Any], calls: Iterable[Any], ahead: int
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for call in calls:
            if len(pending) >= ahead:
                yield result(pending.popleft())
            pending.append(submit(*call))
        while pending:
            yield result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()
