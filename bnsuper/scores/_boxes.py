"""Calling any compiled score from a kernel that was compiled without knowing it.

A *box* is an array of words: the address of a score's compiled `score_batch`, a copy of its state, and its charge for
an edge. Each score and each search is then compiled once, and not once for each pair of them.
"""

import inspect
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._runtime._jit import _OPTIONS, _fingerprint, dispatched
from .._utils._typing import Array

_MOST_WORDS = 1024
_INTEGERS, _FLOATS, _INT = types.int32[::1], types.float64[::1], types.int64
_SIGNATURE = types.void(_INT, _INT, _INTEGERS, _INTEGERS, _FLOATS, _FLOATS)
_unbox: Any = None  # set for each class of state


@dispatched
def score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """Score one family with each toggle, as `Score.score` does. ``statistics`` may be empty."""


def _entry(address: int, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    state, edge_penalty = _unbox(address)
    score_batch(state, child, parents, toggles, scores, statistics)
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
        assert context.get_abi_sizeof(arguments[0].type) < 8 * _MOST_WORDS
        builder.store(arguments[0], builder.inttoptr(arguments[1], arguments[0].type.as_pointer()), align=8)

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


def _sources(kind: Any) -> Iterator[int]:
    if isinstance(kind, types.BaseNamedTuple):
        yield _fingerprint(Path(inspect.getfile(kind.instance_class)))
    if isinstance(kind, types.BaseTuple):
        for field in kind.types:
            yield from _sources(field)


@cache
def _compile(kind: Any) -> tuple[Any, Any]:
    @intrinsic
    def unbox(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(builder.inttoptr(arguments[0], context.get_value_type(kind).as_pointer()), align=8)

        return kind(_INT), emit

    key = zlib.crc32(repr((str(kind), _fingerprint(Path(__file__)), *_sources(kind))).encode())
    entry, fill = (FunctionType(function.__code__, globals() | {"_unbox": unbox}) for function in (_entry, _fill))
    entry.__qualname__, fill.__qualname__ = f"_entry_{key:08x}", f"_fill_{key:08x}"

    def build(is_cached: bool) -> tuple[Any, Any]:
        fill_kernel = numba.njit(cache=is_cached, **_OPTIONS)(fill)
        return numba.cfunc(_SIGNATURE, cache=is_cached, _nrt=False, error_model="numpy")(entry), fill_kernel

    try:
        return build(True)
    except RuntimeError:  # no cache folder is writable
        return build(False)


class Box(np.ndarray):
    """Holds the state, whose arrays its words point into."""

    state: Any


def box_state(state: Any, edge_penalty: float) -> Array:
    state = state, float(edge_penalty)
    entry, fill = _compile(numba.typeof(state))
    box = Box(1 + _MOST_WORDS, np.int64)
    box.state, box[0] = state, entry.address
    fill(state, box.ctypes.data + 8)
    return np.asarray(box)


def holding(words: Array, owners: Any) -> Array:
    """Return the words of some boxes, with what they point into kept alive."""
    held = Box(words.shape, np.int64)
    held[:], held.state = words, owners
    return np.asarray(held)
