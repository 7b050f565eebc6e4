"""Marking the families that bear on a row. The others are barren, since nothing below them is known or asked for."""

from typing import NamedTuple

import numpy as np

from .._graphs._dag import topological_order
from .._runtime._jit import kernel
from .._utils._typing import Array, Dag
from ._model import flatten_lists


@kernel
def _mark_ancestors(order: Array, parent_starts: Array, parents: Array, counts: Array, active: Array) -> None:
    for step in range(len(order) - 1, -1, -1):
        variable = order[step]
        own, is_counted = active[variable], counts[variable]
        for i in range(len(own)):
            own[i] &= is_counted[i]
        for parent in parents[parent_starts[variable] : parent_starts[variable + 1]]:
            above = active[parent]
            for i in range(len(own)):
                above[i] |= own[i]


class Ancestry(NamedTuple):
    order: Array  # parents first
    parent_starts: Array
    parents: Array

    @classmethod
    def of(cls, dag: Dag) -> "Ancestry":
        return cls(np.array(topological_order(dag), np.int64), *flatten_lists(dag))

    def mark(self, marked: Array, forced: Array | None = None) -> Array:
        """Extend marks of shape (variable, row) upwards. A ``forced`` family loses its mark, and passes none on."""
        active, counts = np.array(marked, order="C"), np.ones(marked.shape, np.bool_)
        if forced is not None:
            counts &= ~(forced if forced.ndim == 2 else forced[:, None])
        _mark_ancestors(*self, counts, active)
        return active
