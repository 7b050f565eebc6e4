"""The data as the searches know it: numbers, without labels."""

from typing import NamedTuple

from .._utils._typing import Array


class Dataset(NamedTuple):
    codes: Array  # (variable, row), -1 for unknown; int16 unless a column has too many states
    n_states: Array  # at least 1
    n_copies: int = 1  # of each row, which share its weight, as the completions of EM do

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1] // self.n_copies
