"""How a graph travels from one Pipeline step to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils._typing import Array, Dag
from .._utils._warnings import warn
from ..data._design import Design
from ..data._encoding import Encoded
from ..learning._knowledge import Constraints
from ._handover import Selection

_ADVICE = "Put preprocessing before MMPCSuperstructure and the searches, or use transform for the plain table."


@dataclass(frozen=True, eq=False, repr=False)
class Carrier:
    """A table and what one step learned from it. ``fit_transform`` returns this."""

    table: Any
    encoded: Encoded
    constraints: Constraints
    sender: str
    design: Design  # of the table's rows
    skeleton: Array | None = None
    dag: Dag | None = None
    selection: Selection | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @property
    def dtype(self) -> Any:
        return self.table.dtype

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The output of a bnsuper step's fit_transform has no attribute {name!r}. {_ADVICE}")

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        also = "".join(f" So is its {name} argument." for name in self.design.as_arguments(self.table))
        warn(
            f"The graph learned by {self.sender} is lost, because its output was turned into an array.{also} {_ADVICE}"
        )
        return np.array(self.table, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<a table of shape {self.shape} with the graph learned by {self.sender}, for a bnsuper step. {_ADVICE}>"
