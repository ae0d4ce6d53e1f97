"""The commands, and what happens when one fails."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from rarewood import __version__
from rarewood.cli import applying, contacts, encode, rank, tables, training
from rarewood.cli.showing import note
from rarewood.errors import RarewoodError

app = typer.Typer(
    help="Find rare classes in large biological tables and sequences.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(training.train)
app.command()(applying.predict)
app.command()(applying.evaluate)
app.command()(training.cv)
app.command()(rank.rank)
app.command()(tables.describe)
app.command()(tables.resample)
app.command()(encode.encode)
app.add_typer(contacts.app, name="contacts")

_RESUME = "The same command goes on from the work that was finished."


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rarewood {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Tasks supply the parallelism, and an idle pool of BLAS threads only slows the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries' objects for garbage, as they load and again at exit, would take a
    # third of a short command's time.
    gc.set_threshold(2000, 10, 200)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except RarewoodError as error:
        _fail(str(error))
    except MemoryError:
        _fail(f"out of memory; set --memory to what is really free. {_RESUME}")
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except OSError as error:
        _fail(f"{error.strerror or error}. {_RESUME}")
    except (SystemExit, SystemError) as error:
        if _was_interrupted(error):
            _fail(f"interrupted. {_RESUME}", 130)
        raise


def _was_interrupted(error: BaseException | None) -> bool:
    """Typer turns an interrupt into an exit; Numba wraps one that comes as a kernel returns."""
    if isinstance(error, SystemExit):
        return error.code == 130
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None


def _fail(message: str, code: int = 1) -> NoReturn:
    note(f"rarewood: {message}")
    if code == 130:
        os._exit(code)  # a kernel cannot be interrupted, and is not waited for
    sys.exit(code)
