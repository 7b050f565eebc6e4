"""The units, such as patients or schools, that the rows of a table belong to."""

from typing import NamedTuple

import numpy as np

from .._utils._typing import Array, Label

_MOST_TOGETHER = 10  # rows of one unit, in a run of a shuffle


class Units(NamedTuple):
    column: Label
    labels: Array  # of objects
    codes: Array  # of each row: the place of its label
    is_constant: Array  # by variable: it never changes within a unit

    @property
    def n_units(self) -> int:
        return len(self.labels)

    def of_rows(self, rows: Array) -> "Units":
        kept, codes = np.unique(self.codes[rows], return_inverse=True)
        return self._replace(labels=self.labels[kept], codes=codes)

    def one_row_each(self) -> Array:
        """Draw a row of each unit. The first rows might all be alike, as those before a treatment are."""
        order = np.random.default_rng(0).permutation(len(self.codes))
        return order[np.unique(self.codes[order], return_index=True)[1]]

    def shuffled(self, rng: np.random.Generator) -> Array:
        """Order the rows at random, in runs of one unit, so that the first of them show both levels and errors."""
        order = np.lexsort((rng.random(len(self.codes)), self.codes))
        place_in_unit = np.arange(len(order)) - self.codes[order].searchsorted(self.codes[order])
        runs = np.cumsum(place_in_unit % _MOST_TOGETHER == 0) - 1
        return order[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]


def shared_values(values: Array, codes: Array) -> Array | None:
    """Return each unit's one value, with NaN if it has none, or None if the values change within a unit."""
    is_known, shared = ~np.isnan(values), np.full(codes.max() + 1, np.nan)
    shared[codes[is_known]] = values[is_known]
    return shared if (shared[codes[is_known]] == values[is_known]).all() else None
