"""How kernels are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

# Kernels are serial and release the interpreter; the runner's threads supply the parallelism.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on first use, and keep the code on disk if any folder is writable."""
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:
        return numba.njit(function, **_OPTIONS, **options)


def bare_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    Counting is atomic: threads that hand one array to small helpers would queue up on it.
    """
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper that only kernels call."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def bare_inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper of bare kernels."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)


@contextmanager
def on_first_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if a kernel has to be compiled rather than read from the cache."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _event: Any) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
