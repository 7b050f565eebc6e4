"""Choosing between our quicker compilers and numba's own, which give the same results."""

from typing import Any

import numba

# `_hooks` overrides private methods of numba, which any release may rename. List one only after the tests pass on it.
_TRIED_RELEASES = ("0.62.0", "0.68.1")

KERNEL_COMPILER: dict[str, Any] = {}  # options for numba's decorators
SUBKERNEL_COMPILER: dict[str, Any] = {}
if numba.__version__ in _TRIED_RELEASES:
    from ._hooks import KernelCompiler, SubkernelCompiler

    KERNEL_COMPILER["pipeline_class"], SUBKERNEL_COMPILER["pipeline_class"] = KernelCompiler, SubkernelCompiler
