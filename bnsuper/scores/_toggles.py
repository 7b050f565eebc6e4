"""Reading one toggle of a batch, in a kernel."""

import numpy as np

from .._runtime._jit import subkernel
from .._utils._typing import Array
from ..stats.gaussian._cholesky import insert_in_order


@subkernel
def list_toggled(family: Array, child: int, parents: Array, toggle: int) -> tuple[int, bool]:
    """Write the parents that a toggle leaves into ``family``, rising. Return their number, and whether one is new."""
    size, is_added = np.int64(0), toggle != child
    for parent in parents:
        if parent < 0:
            break
        if parent == toggle:
            is_added = False
        else:
            insert_in_order(family, size, np.int64(parent))
            size += 1
    if is_added:
        insert_in_order(family, size, toggle)
    return size + is_added, is_added
