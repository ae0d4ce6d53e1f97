"""How kernels are compiled."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

# Kernels are serial and release the interpreter; the runner's threads supply the parallelism.
_compiled: Any = functools.partial(numba.njit, nogil=True, error_model="numpy")


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on first use, and keep the code on disk if any folder is writable."""
    try:
        return _compiled(function, cache=True, no_cfunc_wrapper=True, **options)
    except RuntimeError:
        return _compiled(function, no_cfunc_wrapper=True, **options)


def bare_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    Counting is atomic: threads that hand one array to small helpers would queue up on it.
    """
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a small helper that only kernels call."""
    return _compiled(
        function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


def bare_inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper of bare kernels."""
    return inlined(function, _nrt=False)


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
