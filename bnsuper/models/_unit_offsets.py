"""What a network knows of the units that it was fitted to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._utils._typing import Array, Label
from ._local import LocalModel


class UnitOffsets(NamedTuple):
    column: Label
    labels: tuple[Any, ...]  # of the units, in the order of their numbers
    sizes: Array  # their rows
    constant: frozenset[int]  # the variables that never change within a unit
    families: Mapping[int, LocalModel]  # of the variables that have offsets; the last input is the unit's number
