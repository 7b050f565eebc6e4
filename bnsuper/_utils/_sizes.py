"""The checks of a network's size. Whatever builds or reads a network calls them before it allocates."""

import math
from collections.abc import Collection, Iterable, Sequence

from ._limits import MAX_NETWORK_CELLS, MAX_STATES, MAX_TABLE_CELLS, MAX_VARIABLES
from ._typing import Dag, Label
from ._warnings import listing


def check_n_variables(n_variables: int) -> None:
    if n_variables > MAX_VARIABLES:
        raise ValueError(f"The network has at least {n_variables:,} variables, and the limit is {MAX_VARIABLES:,}.")


def check_n_states(label: Label, n_states: int) -> None:
    if n_states > MAX_STATES:
        raise ValueError(f"Variable {label!r} has {n_states:,} states, and the limit is {MAX_STATES:,}.")


def check_n_edges(n_edges: int, n_variables: int, n_continuous: int) -> None:
    """Refuse more edges than any DAG within the limits has, if no continuous variable has a discrete child."""
    if n_edges > int(math.log2(MAX_TABLE_CELLS)) * n_variables + math.comb(n_continuous, 2):
        raise ValueError(f"With {n_edges:,} edges some table has too many cells: the limit is {MAX_TABLE_CELLS:,}.")


def check_table_cells(label: Label, parents: Iterable[Label], n_cells: int) -> None:
    if n_cells > MAX_TABLE_CELLS:
        count = f"{n_cells:,}" if n_cells < 10**30 else "over 1e30"
        raise ValueError(
            f"The table of {label!r} given {listing(parents) or 'no parent'} would have {count} cells, and the limit "
            f"is {MAX_TABLE_CELLS:,}. Give it fewer parents, or merge states."
        )


def check_network_cells(n_cells: int) -> None:
    if n_cells > MAX_NETWORK_CELLS:
        raise ValueError(
            f"The network's tables would have at least {n_cells:,} cells in all, and the limit is "
            f"{MAX_NETWORK_CELLS:,}. Use fewer parents (in a search, max_parents), or merge states."
        )


def table_shapes(
    dag: Dag, n_states: Sequence[int], labels: Sequence[Label], continuous: Collection[int] = ()
) -> list[tuple[int, int]]:
    """Return the rows and columns of each variable's table or regressions, or refuse those past the limits."""
    shapes = []
    for child, parents in enumerate(dag):
        axes = [parent for parent in parents if parent not in continuous] if child in continuous else parents
        width = 2 + len(parents) - len(axes) if child in continuous else n_states[child]
        shapes.append((math.prod([n_states[parent] for parent in axes]), width))
    sizes = [n_rows * width for n_rows, width in shapes]
    largest = sizes.index(max(sizes))
    check_table_cells(labels[largest], (labels[parent] for parent in dag[largest]), sizes[largest])
    check_network_cells(sum(sizes))
    return shapes
