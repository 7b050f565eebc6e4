"""All that readers and writers know of a network."""

from typing import Any, NamedTuple

from .._utils._typing import Array, Dag, Label


class Description(NamedTuple):
    """Each field has an entry for each variable."""

    names: list[Label]
    states: list[tuple[Any, ...]]
    parents: Dag  # in the order of the table's axes
    parameters: list[Array]  # a row per configuration of the parents, the last of which varies fastest
