"""The numba options of every kernel.

Kernels run without numba's reference counting, which costs time at each call and makes threads
contend. They therefore cannot allocate: the caller passes in every array.
"""

import inspect
import re
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.extending import overload

from ._linking import SubkernelCompiler

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": SubkernelCompiler}
_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]+) import", re.MULTILINE)


@cache
def _fingerprint(path: Path) -> int:
    """Checksum a module with all of ours that it imports, whose kernels and constants its kernels may hold."""
    source = path.read_bytes()
    imported = (
        path.parents[len(dots) - 1].joinpath(*name.decode().split(".")).with_suffix(".py")
        for dots, name in _RELATIVE_IMPORT.findall(source)
    )
    context = [_fingerprint(other) for other in imported if other.is_file()], numba.config.BOUNDSCHECK
    return zlib.crc32(source + repr(context).encode())


def kernel(function: Callable[..., Any], state_class: type | None = None) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    # numba names the cache after the function, and notices no edit to another file.
    for owner in (function, state_class) if state_class else (function,):
        function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(owner))):08x}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def generic_kernel(function: Any) -> Callable[..., Any]:
    """Make a `kernel` for each class of the first argument, whose module then counts among its sources."""

    @cache
    def specialise(state_class: Any) -> Any:
        return kernel(FunctionType(function.__code__, function.__globals__), state_class)

    return wraps(function)(lambda state, *arguments: specialise(state.__class__)(state, *arguments))


def dispatched(stub: Any) -> Any:
    """Let kernels call one function, whose body ``@stub.register(C)`` gives for a first argument of NamedTuple C."""
    bodies: dict[type, Any] = {}
    options = _INNER | {"forceinline": True}
    overload(stub, options, strict=False)(wraps(stub)(lambda state, *_: bodies[state.instance_class]))
    stub.register = lambda state_class: lambda body: bodies.setdefault(state_class, body)
    return stub


def subkernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It has no Python entry point, which compiles faster."""
    return numba.njit(**_INNER)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a subkernel on a hot path, where passing its arguments would cost more than its work."""
    return numba.njit(forceinline=True, **_INNER)(function)


def summing(function: Callable[..., Any]) -> Any:
    """Compile a subkernel whose sums may be taken in whatever order is quickest, which is the same in every call."""
    return numba.njit(fastmath={"reassoc", "contract"}, **_INNER)(function)


def expanded(function: Callable[..., Any]) -> Any:
    """Paste a function into its callers. Compiled apart, it would compile all its callees once more."""
    return numba.njit(inline="always", **_OPTIONS)(function)
