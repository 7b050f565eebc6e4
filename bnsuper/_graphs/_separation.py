"""Which variables bear on others, given some: d-connection."""

from collections.abc import Container, Iterable

from .._utils._typing import Dag
from ._dag import children_of


def connected_to(dag: Dag, sources: Iterable[int], given: Container[int]) -> set[int]:
    """Return the sources and all that are d-connected to one of them, without the ``given``, by Shachter's ball."""
    children, pending = children_of(dag), [(source, True) for source in sources]
    visited = set(pending)
    while pending:
        variable, is_from_child = pending.pop()
        is_given = variable in given
        upwards = [(parent, True) for parent in dag[variable]] if is_from_child != is_given else []
        downwards = [] if is_given else [(child, False) for child in children[variable]]
        pending += (steps := {*upwards, *downwards} - visited)
        visited |= steps
    return {variable for variable, _ in visited if variable not in given}
