"""Compiling a subkernel no further than its callers need.

numba optimises every function and turns it into machine code, and then does both again inside each caller, so a
function five calls deep is compiled six times. Ours are only ever run inside a kernel, which does that once for all of
them. A numba that lacks the methods overridden here merely compiles as it always does.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The kernel that links it does."""

    def _finalize_final_module(self) -> None:
        """Give the engine only the variable in which numba notes the function's environment."""
        whole: Any = self._final_module  # type: ignore[has-type]
        self._final_module = llvm.parse_assembly(
            "\n".join(str(variable) for variable in whole.global_variables if "NumbaEnv" in variable.name)
        )
        super()._finalize_final_module()
        self._final_module = whole


class SubkernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
