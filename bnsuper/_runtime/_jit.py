"""The numba options of every kernel.

Kernels run without numba's reference counting, which costs time at each call and makes threads
contend. They therefore cannot allocate: the caller passes in every array.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from types import FunctionType
from typing import Any, NoReturn

import numba
from numba.extending import overload

from ._ahead import compile_alone
from ._cache import stamp
from ._compilers import KERNEL_COMPILER, SUBKERNEL_COMPILER
from ._signatures import Job, name_of

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True} | KERNEL_COMPILER
_INNER = _OPTIONS | {"no_cpython_wrapper": True} | SUBKERNEL_COMPILER


def _refuse(*arguments: Any) -> NoReturn:
    raise RuntimeError(
        "bnsuper cannot run with NUMBA_DISABLE_JIT=1, since its kernels call one another by address and count on "
        "machine integers. Unset that environment variable, and start Python again."
    )


def cached(decorator: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    try:
        return decorator(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return decorator(**options)(function)


def plain_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function whose name is stamped, and whose caller keeps other processes off it."""
    return _refuse() if numba.config.DISABLE_JIT else cached(numba.njit, function, **_OPTIONS)


def kernel(function: Callable[..., Any], state_class: type | None = None) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    if numba.config.DISABLE_JIT:
        return _refuse
    stamp(function, *(inspect.getfile(owner) for owner in (function, state_class) if owner))
    dispatcher = plain_kernel(function)
    load_or_compile, name, folder = dispatcher.compile, function.__qualname__, dispatcher.stats.cache_path

    def compile_once(arguments: tuple[Any, ...]) -> Any:
        return compile_alone(
            Job(name_of(function), tuple(arguments)), name, folder, partial(load_or_compile, arguments)
        )

    dispatcher.compile = compile_once
    return dispatcher


def generic_kernel(function: Any) -> Callable[..., Any]:
    """Make a `kernel` for each class of the first argument, whose module then counts among its sources."""

    @cache
    def specialise(state_class: Any) -> Any:
        return kernel(FunctionType(function.__code__, function.__globals__), state_class)

    call: Any = wraps(function)(lambda state, *arguments: specialise(state.__class__)(state, *arguments))
    call.compile = lambda arguments: specialise(arguments[0].instance_class).compile(arguments)
    return call


def dispatched(stub: Any) -> Any:
    """Let kernels call one function, whose body ``@stub.register(C)`` gives for a first argument of NamedTuple C."""
    bodies: dict[type, Any] = {}
    options = _INNER | {"forceinline": True}
    overload(stub, options, strict=False)(wraps(stub)(lambda state, *_: bodies[state.instance_class]))
    stub.bodies = bodies
    stub.register = lambda state_class: lambda body: bodies.setdefault(state_class, body)
    return stub


def subkernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It has no Python entry point, which compiles faster."""
    return numba.njit(**_INNER)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a subkernel on a hot path, where passing its arguments would cost more than its work."""
    return numba.njit(forceinline=True, **_INNER)(function)


def fused(function: Callable[..., Any]) -> Any:
    """Inline a polynomial, each of whose steps may multiply and add at once."""
    return numba.njit(forceinline=True, fastmath={"contract"}, **_INNER)(function)


def summing(function: Callable[..., Any]) -> Any:
    """Compile a subkernel whose sums may be taken in whatever order is quickest, which is the same in every call."""
    return numba.njit(fastmath={"reassoc", "contract"}, **_INNER)(function)


def expanded(function: Callable[..., Any]) -> Any:
    """Paste a function into its callers. Compiled apart, it would compile all its callees once more."""
    return numba.njit(inline="always", **_OPTIONS)(function)
