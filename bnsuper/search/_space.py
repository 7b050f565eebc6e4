"""The shape of every search."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .._runtime._budget import Budget
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..scores._score import Score


class Space(NamedTuple):
    """The DAGs that a search may return."""

    allowed: Array  # [parent, child]; holds the required edges, and no loops
    required: Dag
    max_parents: int


class Result(NamedTuple):
    dag: Dag
    gap: float = math.inf  # no DAG in the space scores more than this much higher
    is_optimal: bool = False
    stopped_by: str | None = (
        None  # "time", "work", "memory", "steps", or "size" if it saw early that it could not finish
    )
    advice: str = ""  # on what would make a proof possible


Search = Callable[[Score, Space, Dag | None, Budget, Rng], Result]
