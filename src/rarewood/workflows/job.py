"""Where a job runs, and where it keeps its work."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rarewood.errors import RarewoodError
from rarewood.jobs.keeping import FolderInUse, fingerprint
from rarewood.jobs.runner import Progress, Runner
from rarewood.outputs import is_stream, require_writable
from rarewood.tables.batch import Table

# Prediction on fewer cells than this is redone sooner than its results are kept.
_WORTH_RESUMING = 100_000_000


@dataclass(frozen=True)
class Job:
    """None of this changes a result."""

    n_jobs: int | None = None
    memory: int | str | None = None
    scheduler: Any = None
    work_dir: Path | None = None
    progress: Progress | None = None

    def runner(self, inputs: Sequence[str], output: Path | None, *identity: Any) -> Runner:
        """A runner that resumes. It works beside the output, in `work_dir`, or failing both in a
        temporary folder that is named for the inputs and the `identity` of the job."""
        if output is not None and not is_stream(output):
            return self._in((self.work_dir or output.parent) / f"{output.name}.work", inputs)
        home = self.work_dir or (Path() if self.scheduler else Path(tempfile.gettempdir()))
        name = f"rarewood-{fingerprint(Path.home(), inputs, identity)[:12]}"
        copy = 0
        while True:  # jobs with no output may run side by side, each in the first free folder
            with suppress(FolderInUse):
                return self._in(home / f"{name}-{copy}.work", inputs)
            copy += 1

    def _in(self, folder: Path, inputs: Sequence[str]) -> Runner:
        return Runner(self.n_jobs, self.memory, self.scheduler, folder, self.progress, inputs)

    def reader(self, table: Table, output: Path | None, *identity: Any) -> Runner:
        """A runner for one pass over a table, which resumes only if the pass is long."""
        if table.n_cells > _WORTH_RESUMING or self.scheduler or self.work_dir:
            return self.runner(table.files, output, *identity)
        return Runner(self.n_jobs, self.memory, progress=self.progress)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy an input."""
    taken = {Path(name).resolve() for name in inputs}
    for output in outputs:
        if output is None or is_stream(output):
            continue
        if output.resolve() in taken:
            raise RarewoodError(f"{output} is also an input or another output; choose a new name")
        require_writable(output)
        taken.add(output.resolve())
