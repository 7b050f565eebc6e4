"""The data as the searches know it: numbers, without labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils._typing import Array
from ._measurements import Measurements


@dataclass(frozen=True, eq=False)
class Dataset:
    """A continuous variable has values, and as its codes the bins through which a discrete child sees it.

    Where no variable is discrete there are no bins: the codes are a read-only 0, and ``n_states`` is 2 for
    each variable that varies.
    """

    codes: Array  # (variable, row), -1 for unknown; int16 unless a column has too many states
    n_states: Array  # 1 for a constant
    n_copies: int = 1  # of each row, which share its weight, as the completions of EM do
    continuous: tuple[int, ...] = ()  # the variable behind each column of the next two
    measurements: Measurements | None = None
    cuts: tuple[Array, ...] = ()

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1] // self.n_copies

    @cached_property
    def column_of(self) -> Array:
        """Each variable's place among the measurements, or -1 if it is discrete."""
        column = np.full(len(self.n_states), -1)
        column[list(self.continuous)] = np.arange(len(self.continuous))
        return column

    @property
    def is_continuous(self) -> Array:
        return self.column_of >= 0

    @cached_property
    def has_missing(self) -> Array:
        if self.measurements is not None and self.is_continuous.all():
            return self.measurements.has_missing
        return self.codes.min(axis=1) < 0
