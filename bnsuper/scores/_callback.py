"""A box that calls back into Python, so that kernels can use a score that is not compiled."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._runtime._records import by_reference
from .._utils._typing import Array
from ._boxes import box_state, holding, score_batch

_FUNCTION, _CHILD, _N_PARENTS, _N_TOGGLES, _HAS_FAILED = range(5)


@by_reference
class _Request(NamedTuple):
    fields: Array
    parents: Array
    toggles: Array
    scores: Array


@intrinsic
def _call(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.call(builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), []).as_pointer()), [])

    return types.void(types.int64), emit


@score_batch.register(_Request)
def _score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    fields, n_parents = state.fields, 0
    for parent in parents:
        if parent < 0:
            break
        state.parents[n_parents], n_parents = parent, n_parents + 1
    for i in range(len(toggles)):
        state.toggles[i] = toggles[i]
    fields[_CHILD], fields[_N_PARENTS], fields[_N_TOGGLES] = child, n_parents, len(toggles)
    if not fields[_HAS_FAILED]:
        _call(fields[_FUNCTION])
    for i in range(len(toggles)):
        scores[i] = -np.inf if fields[_HAS_FAILED] else state.scores[i]


def _serve(request: _Request, score: Callable[..., None], failures: list[BaseException]) -> Iterator[None]:
    """A generator resumes inside its ``try``. A function would meet a waiting Ctrl-C before it, and lose that."""
    fields, parents, toggles, scores = request
    try:
        while True:
            yield
            n_toggles = fields[_N_TOGGLES]
            score(fields[_CHILD], parents[: fields[_N_PARENTS]], toggles[:n_toggles], scores[:n_toggles])
    except GeneratorExit:
        return
    except BaseException as failure:
        failures.append(failure)
        fields[_HAS_FAILED] = True
    yield


def box_function(score: Callable[..., None], n_variables: int, failures: list[BaseException]) -> Array:
    """Box ``score(child, parents, toggles, scores)``, for calls that toggle no variable twice.

    No exception can pass through a kernel. One is put into ``failures``, and from then on every score is -inf.
    """
    parents, toggles = np.empty((2, n_variables), np.int32)
    request = _Request(np.zeros(5, np.int64), parents, toggles, np.empty(n_variables))
    server = _serve(request, score, failures)
    next(server)
    function = ctypes.CFUNCTYPE(None)(server.__next__)
    request.fields[_FUNCTION] = ctypes.cast(function, ctypes.c_void_p).value
    box = box_state(request, 0.0)
    return holding(box, (box, function))
