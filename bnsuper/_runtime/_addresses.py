"""Calling a large kernel from another by its address, so that it is compiled once, and apart from its callers."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ._records import kind_of
from ._signatures import Job, name_of

_N_INTEGERS = 3


def job_of(kernel: Any, state: Any) -> Job:
    """The kernel takes a record and three integers, and returns a float."""
    return Job(name_of(kernel), (kind_of(state), *[types.int64] * _N_INTEGERS))


def address_of(kernel: Any, state: Any) -> int:
    if (arguments := job_of(kernel, state).arguments) not in kernel.overloads:
        kernel.compile(arguments)
    compiled = kernel.overloads[arguments]
    assert compiled.signature.return_type == types.float64
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@intrinsic
def call_at(typing_context: Any, address: Any, state: Any, a: Any, b: Any, c: Any) -> Any:
    kinds = (state, *[types.int64] * _N_INTEGERS)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = builder.inttoptr(
            arguments[0], context.call_conv.get_function_type(types.float64, kinds).as_pointer()
        )
        status, result = context.call_conv.call_function(builder, function, types.float64, kinds, arguments[1:])
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return types.float64(types.int64, *kinds), emit
