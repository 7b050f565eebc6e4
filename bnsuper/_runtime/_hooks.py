"""Compiling with no more of numba's work than our kernels need.

numba optimises every function and turns it into machine code, and then does both again inside each caller, so a
function five calls deep is compiled six times. A subkernel only runs inside a kernel, which does that once for all.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These passes serve `with`, closures and array expressions, which no kernel has.
_IDLE_PASSES = ("with_lifting", "inline_closure_likes", "nopython_rewrites", "literal_unroll")


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module do this too."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Leave out numba's first round, which serves reference counts, and the passes that buy our loops no speed."""
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        options.loop_vectorization, options.slp_vectorization, options.loop_unrolling = True, False, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _LinkedOnly(_Library):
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


class KernelCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [entry for entry in pipeline.passes if entry[0].name() not in _IDLE_PASSES]
        return pipelines

    def _new_library(self, name: str) -> Any:
        library = _Library(self.state.targetctx.codegen(), name)
        library.enable_object_caching()
        return library

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self._new_library(function.__qualname__)
        return super().compile_extra(function)


class SubkernelCompiler(KernelCompiler):
    def _new_library(self, name: str) -> Any:
        return _LinkedOnly(self.state.targetctx.codegen(), name)
