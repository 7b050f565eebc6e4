"""Type aliases shared by all layers."""

from collections.abc import Hashable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = Hashable
# The sorted positions of each variable's parents.
Dag: TypeAlias = list[tuple[int, ...]]
