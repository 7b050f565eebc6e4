"""Calling any compiled score from a kernel that was compiled without knowing it.

A *box* is an array of words: the address of a score's compiled `score_batch`, a copy of its state, and its charge for
an edge. Each score and each search is then compiled once, and not once for each pair of them.
"""

import inspect
import zlib
from collections.abc import Iterator
from functools import cache, partial
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._runtime._ahead import compile_alone
from .._runtime._cache import stamp
from .._runtime._compilers import KERNEL_COMPILER
from .._runtime._jit import cached, dispatched, plain_kernel
from .._runtime._records import RecordType, by_reference, count_words, kind_of
from .._runtime._signatures import Job
from .._utils._typing import Array

_MOST_WORDS = 2048
_INTEGERS, _FLOATS, _INT = types.int32[::1], types.float64[::1], types.int64
_SIGNATURE = types.void(_INT, _INT, _INTEGERS, _INTEGERS, _FLOATS, _FLOATS)
_unbox: Any = None  # set for each class of state


@by_reference
class _Boxed(NamedTuple):
    state: Any
    edge_penalty: float


@dispatched
def score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """Score one family with each toggle, as `Score.score` does. ``statistics`` may be empty."""


def _entry(address: int, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    boxed = _unbox(address)
    edge_penalty = boxed.edge_penalty
    score_batch(boxed.state, child, parents, toggles, scores, statistics)
    for i in range(len(toggles) if edge_penalty else 0):
        n_edges = np.int64(toggles[i] != child)
        for parent in parents:
            if parent < 0:
                break
            n_edges += -1 if parent == toggles[i] else 1
        scores[i] -= edge_penalty * n_edges


@intrinsic
def _store(typing_context: Any, state: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        assert count_words(state) <= _MOST_WORDS
        target = builder.inttoptr(arguments[1], arguments[0].type)
        cgutils.raw_memcpy(builder, target, arguments[0], arguments[1].type(count_words(state)), 8)

    return types.void(state, _INT), emit


def _fill(state: Any, address: int) -> None:
    _store(state, address)


@intrinsic
def score_boxed(
    typing_context: Any, box: Any, child: Any, parents: Any, toggles: Any, scores: Any, statistics: Any
) -> Any:
    """Call the box's `score_batch`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        words = context.make_array(box)(context, builder, arguments[0]).data
        function = builder.load(words)
        values = [builder.add(builder.ptrtoint(words, function.type), function.type(8)), *arguments[1:]]
        builder.call(
            builder.inttoptr(function, ir.FunctionType(ir.VoidType(), [v.type for v in values]).as_pointer()), values
        )

    return types.void(box, *_SIGNATURE.args[1:]), emit


def _state_modules(kind: Any) -> Iterator[str]:
    """Yield the files of the state and of any inside it, whose modules hold their `score_batch`."""
    if isinstance(kind, RecordType) and (kind.instance_class is _Boxed or kind.instance_class in score_batch.bodies):
        yield inspect.getfile(kind.instance_class)
        for member in kind.members:
            yield from _state_modules(member)


class _Entries:
    """Stands for a kernel that is compiled for each type of state."""

    @staticmethod
    @cache
    def compile(arguments: tuple[Any]) -> tuple[Any, Any]:
        (kind,) = arguments

        @intrinsic
        def unbox(typing_context: Any, address: Any) -> Any:
            def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                return builder.inttoptr(values[0], context.get_value_type(kind))

            return kind(_INT), emit

        entry, fill = (FunctionType(function.__code__, globals() | {"_unbox": unbox}) for function in (_entry, _fill))
        for function in (entry, fill):
            function.__qualname__ += f"_{zlib.crc32(str(kind).encode()):08x}"
            stamp(function, *_state_modules(kind))
        fill_kernel = plain_kernel(fill)

        def build() -> tuple[Any, Any]:
            fill_kernel.compile((kind, _INT))
            options = {"_nrt": False, "error_model": "numpy"} | KERNEL_COMPILER
            return cached(partial(numba.cfunc, _SIGNATURE), entry, **options), fill_kernel

        return compile_alone(_job(kind), entry.__qualname__, fill_kernel.stats.cache_path, build)


entries = _Entries()


def _job(kind: Any) -> Job:
    return Job("scores._boxes.entries", (kind,))


def job_of_box(state: Any) -> Job:
    return _job(kind_of(_Boxed(state, 0.0)))


class Box(np.ndarray):
    """Holds the state, whose arrays its words point into."""

    state: Any


def box_state(state: Any, edge_penalty: float) -> Array:
    state = _Boxed(state, float(edge_penalty))
    entry, fill = entries.compile((kind_of(state),))
    box = Box(1 + _MOST_WORDS, np.int64)
    box.state, box[0] = state, entry.address
    fill(state, box.ctypes.data + 8)
    return np.asarray(box)


def holding(words: Array, owners: Any) -> Array:
    """Return the words of some boxes, with what they point into kept alive."""
    held = Box(words.shape, np.int64)
    held[:], held.state = words, owners
    return np.asarray(held)
