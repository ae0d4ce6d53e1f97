"""How kernels are compiled, and the processor instructions that Numba has no name for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic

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


@intrinsic
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start loading element `index` of a flat array into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(instruction, [address, word(0), word(3), word(1)])

    return types.void(array, index), emit


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero uint64."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.uint64), emit


@intrinsic
def nonzero_bits(_context: Any, array: Any, index: Any) -> Any:
    """A bit for each of the 32 uint32 elements from `index` on, set where it is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        lanes = ir.VectorType(ir.IntType(32), 32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer())
        flags = builder.icmp_unsigned("!=", builder.load(address, align=4), lanes(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(32)), ir.IntType(64))

    return types.uint64(array, index), emit
