"""A network as flat arrays, without labels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._utils._limits import MAX_NETWORK_CELLS, MAX_TABLE_CELLS
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing


class Model(NamedTuple):
    n_states: Array
    family_starts: Array
    families: Array  # each variable's parents, then itself: the axes of its table
    child_starts: Array
    children: Array
    order: Array  # parents first
    table_starts: Array
    tables: Array

    def table(self, variable: int) -> Array:
        """Return a view with a row per configuration of the parents, the last of which varies fastest."""
        cells = self.tables[self.table_starts[variable] : self.table_starts[variable + 1]]
        return cells.reshape(-1, self.n_states[variable])


def _flatten(lists: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    return np.cumsum([0, *map(len, lists)]), np.array([item for items in lists for item in items], np.int64)


def table_sizes(dag: Dag, n_states: Sequence[int], labels: Sequence[Label]) -> list[int]:
    """Return the cells of each variable's table, or refuse tables past the limits."""
    sizes = [n * math.prod([n_states[parent] for parent in parents]) for n, parents in zip(n_states, dag)]
    largest = sizes.index(max(sizes))
    if sizes[largest] > MAX_TABLE_CELLS:
        raise ValueError(
            f"The table of {labels[largest]!r} given {listing(labels[parent] for parent in dag[largest])} would have "
            f"{sizes[largest]:,} cells, and the limit is {MAX_TABLE_CELLS:,}. Give it fewer parents, or merge states."
        )
    if sum(sizes) > MAX_NETWORK_CELLS:
        raise ValueError(
            f"The network's tables would have {sum(sizes):,} cells in all, and the limit is {MAX_NETWORK_CELLS:,}. "
            "Allow fewer parents (max_parents), or merge states."
        )
    return sizes


def empty_model(dag: Dag, n_states: Array, labels: Sequence[Label]) -> Model:
    """Lay out a model whose tables are all zero. Parents keep the order that they have in ``dag``."""
    table_starts = np.cumsum([0, *table_sizes(dag, n_states.tolist(), labels)])
    families = _flatten([(*parents, child) for child, parents in enumerate(dag)])
    order = np.array(topological_order(dag), np.int64)
    return Model(n_states, *families, *_flatten(children_of(dag)), order, table_starts, np.zeros(table_starts[-1]))
