"""Progress on standard error, and results on standard output."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rarewood.cli.options import Running
from rarewood.errors import RarewoodError, printable

# A job shows nothing until it has run this long. Without a terminal, it then logs this often.
_PATIENCE_SECONDS = 1.0
_LOG_SECONDS = 10.0


class _Progress:
    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.bars: Any = None
        self.started = self.logged = time.monotonic()
        self.stage: tuple[str, Any] = ("", None)

    def __call__(self, title: str, done: int, total: int) -> None:
        now = time.monotonic()
        urgent = title.startswith("Waiting") and not done
        if now - self.started < _PATIENCE_SECONDS and not urgent:
            return
        if sys.stderr.isatty():
            self._draw(title, done, total)
        elif title != self.stage[0] or now - self.logged > _LOG_SECONDS:
            count = f"{done} of {total}" if total else done
            print(f"[{now - self.started:.0f} s] {title}: {count}", file=sys.stderr, flush=True)
            self.stage, self.logged = (title, None), now

    def _draw(self, title: str, done: int, total: int) -> None:
        from rich import progress
        from rich.console import Console

        bars = self.bars
        if bars is None:
            self.bars = bars = self.cleanup.enter_context(
                progress.Progress(
                    progress.TextColumn("{task.description}", markup=False),
                    progress.BarColumn(),
                    progress.MofNCompleteColumn(),
                    progress.TimeElapsedColumn(),
                    progress.TimeRemainingColumn(),
                    console=Console(stderr=True),
                    transient=True,
                    redirect_stdout=False,
                )
            )
        if title != self.stage[0] or not done:
            if self.stage[1] is not None:
                bars.remove_task(self.stage[1])
            self.stage = (title, bars.add_task(title, total=total or None))
        bars.update(self.stage[1], completed=done)


@contextmanager
def started(running: Running) -> Iterator[Any]:
    """The `Job` that the options describe, with its progress shown."""
    with ExitStack() as cleanup:
        if not running.quiet:
            from rarewood.jit import on_first_compilation

            message = "Compiling kernels for this machine; later runs skip this."
            cleanup.enter_context(on_first_compilation(lambda: note(message)))
        yield running.job(None if running.quiet else _Progress(cleanup))


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    print("\n".join(lines), flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def check_report(report: Path | None, *other_files: Any) -> None:
    """Refuse a report that cannot be written, before the work that it reports."""
    from rarewood.workflows.job import check_outputs

    check_outputs([report], other_files)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise RarewoodError(f"a report is a web page: end {report} with .html")


def show_result(result: Any, as_json: bool, report: Path | None = None) -> None:
    from rarewood.report.text import result_lines

    if report:
        from rarewood.report.page import result_page

        result_page(result).save(report)
    if as_json:
        show_json(result.as_json())
    else:
        show(result_lines(result))
