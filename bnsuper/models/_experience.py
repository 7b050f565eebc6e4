"""What a plain family remembers of the rows behind it. With its parameters, these are its sufficient statistics."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils._typing import Array
from ._local import read_array


class Experience(NamedTuple):
    """Each array has an entry for each row of the family's parameters."""

    weights: Array  # the rows of data behind it, with those that the prior stands for
    # Of a regression: the means of its continuous parents, and then the rows of their covariance matrix.
    moments: Array | None = None
    # What a state that no row has shown yet would start from. It is fixed at the first update, so that it does not
    # matter in which batch the state comes. A table has a count for each row, and a regression one more stratum.
    reserve: Array | None = None

    def scaled(self, factor: float) -> "Experience":
        is_count = self.moments is None and self.reserve is not None
        reserve = np.asarray(self.reserve) * min(factor, 1) if is_count else self.reserve
        return Experience(self.weights * factor, self.moments, reserve)

    def write(self) -> dict[str, Any]:
        return {key: array.tolist() for key, array in self._asdict().items() if array is not None}

    @classmethod
    def read(cls, stored: Mapping[str, Any], shape: tuple[int, ...], is_regression: bool) -> Self:
        """``shape`` is that of the family's parameters."""
        (n_rows, width), weights = shape, read_array(stored, "weights", shape[0])
        n_moments = (width - 1) * (width - 2)
        moments = read_array(stored, "moments", n_rows, n_moments) if is_regression else None
        size = width + n_moments if is_regression else n_rows
        reserve = read_array(stored, "reserve", size) if "reserve" in stored else None
        if (weights < 0).any() or (reserve is not None and not is_regression and (reserve < 0).any()):
            raise ValueError("its experience cannot be negative.")
        return cls(weights, moments, reserve)
