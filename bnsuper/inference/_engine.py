"""What a network asks of its inference engine, whichever that is.

Rows are floats of shape (variable, row): a measurement, the code of a state, or NaN for unknown. ``forced`` marks the
families that do not count, by variable or as (variable, row).
"""

from collections.abc import Mapping, Sequence

import numpy as np

from .._utils._typing import Array
from ..models._network import Network


class Engine:
    model: Network

    def log_probabilities(self, values: Array, forced: Array | None = None) -> Array:
        """Return that of each row's known values."""
        raise NotImplementedError

    def posteriors(self, values: Array, target: int, forced: Array | None = None, is_careful: bool = False) -> Array:
        """Return the distribution of a discrete ``target``, which must be unknown. Impossible rows get NaN.

        ``is_careful`` spends more on an answer that cannot be exact.
        """
        raise NotImplementedError

    def moments(self, values: Array, target: int, forced: Array | None = None) -> tuple[Array, Array]:
        """Return the mean and standard deviation of a continuous ``target``, as `posteriors` would."""
        raise NotImplementedError

    def quantiles(self, values: Array, target: int, levels: Sequence[float], forced: Array | None = None) -> Array:
        """Return the quantiles of a continuous ``target``, as (row, level)."""
        raise NotImplementedError

    def summary(self, values: Array, target: int, forced: Array | None, levels: Sequence[float]) -> Array:
        """Return the mean, standard deviation and quantiles of a continuous ``target`` in one row."""
        raise NotImplementedError

    def complete(self, values: Array, wanted: Array) -> tuple[Array, Array]:
        """Fill the ``wanted`` gaps, and return log-weights too, which are -inf for the impossible rows.

        Discrete gaps get their jointly most probable states, and continuous ones their means given those. The
        other unknowns are summed out.
        """
        raise NotImplementedError

    def marginals(self, row: Array, forced: Array) -> dict[int, Array] | None:
        """Return those distributions given one row that come cheaper all at once, or None if it is impossible."""
        return {} if self.log_probabilities(row, forced)[0] > -np.inf else None

    def draw_ancestors(
        self, known: Mapping[int, float], forced: Array, n_rows: int, rng: np.random.RandomState
    ) -> dict[int, Array] | None:
        """Draw the unknown ancestors of the evidence, or return None if that is impossible."""
        raise NotImplementedError

    def draw_freely(self, n_rows: int, seed: int) -> dict[int, Array]:
        """Draw, with nothing given, those variables that this engine draws faster than their local models do."""
        return {}

    def as_row(self, known: Mapping[int, float]) -> Array:
        row = np.full((len(self.model.dag), 1), np.nan)
        row[list(known), 0] = list(known.values())
        return row
