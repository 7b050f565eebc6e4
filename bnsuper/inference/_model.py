"""A network of tables as flat arrays, for the kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._utils._sizes import table_shapes
from .._utils._typing import Array, Dag, Label
from ..models._network import Network


class Model(NamedTuple):
    n_states: Array
    family_starts: Array
    families: Array  # each variable's parents, then itself: the axes of its table
    child_starts: Array
    children: Array
    order: Array  # parents first
    table_starts: Array
    tables: Array

    def all_tables(self) -> list[Array]:
        """Return views with a row per configuration of the parents, the last of which varies fastest."""
        starts, widths = self.table_starts.tolist(), self.n_states.tolist()
        return [self.tables[start:end].reshape(-1, width) for start, end, width in zip(starts, starts[1:], widths)]


def flatten_lists(lists: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    """Return where each list starts, and all their items."""
    return np.cumsum([0, *map(len, lists)]), np.array([item for items in lists for item in items], np.int64)


def empty_model(dag: Dag, n_states: Array, labels: Sequence[Label]) -> Model:
    """Lay out a model whose tables are all zero. Parents keep the order that they have in ``dag``."""
    table_starts = np.cumsum([0, *(n_rows * width for n_rows, width in table_shapes(dag, n_states.tolist(), labels))])
    families = flatten_lists([(*parents, child) for child, parents in enumerate(dag)])
    order = np.array(topological_order(dag), np.int64)
    return Model(n_states, *families, *flatten_lists(children_of(dag)), order, table_starts, np.zeros(table_starts[-1]))


def flat_tables(network: Network) -> Model:
    """Lay out a network of tables alone."""
    model = empty_model(network.dag, np.array(network.n_states), range(len(network.dag)))
    np.concatenate([table.ravel() for table in network.parameters], out=model.tables)
    return model
