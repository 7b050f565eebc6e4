"""The rows on which an estimate rests: those with no gap that matters, weighted to stand for all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ._regression import chance_of
from ._table import Column, Table

_MOST_PREDICTORS_OF_GAPS, _LEAST_SIGN_OF_GAPS, _LEAST_CHANCE_OF_NO_GAP = 6, 2.0, 0.02
_ROWS_PER_GROUP = 20  # on average, for the means of groups to be about normal


class Sample(NamedTuple):
    table: Table
    rows: Array
    factors: Array  # by which each stands for the rows with gaps too; their mean is 1

    @property
    def weights(self) -> Array:
        return self.table.weights[self.rows] * self.factors

    @property
    def sizes(self) -> Array:
        """The weight of one observation. A row with a whole weight holds several."""
        return self.table.sizes[self.rows] * self.factors

    @property
    def n_effective(self) -> float:
        """Kish's effective number of rows."""
        total = float(self.weights.sum())
        return min(total, total**2 / float(self.weights @ self.sizes))

    def spread_out(self, values: Array) -> Array:
        """Return an entry for each row of the table, which is 0 or False for those that are left out."""
        whole = np.zeros(len(self.table.weights), values.dtype)
        whole[self.rows] = values
        return whole


def _dependence(column: Column, deviations: Array, weights: Array) -> float:
    """Return about how many standard errors the deviations' means, by state or by quarter, lie from chance."""
    values = column.values
    is_by_state = column.states or (column.is_coded and len(np.unique(values)) <= weights.sum() / _ROWS_PER_GROUP)
    if not is_by_state:
        order = np.argsort(values)
        cuts = values[order[np.cumsum(weights[order]).searchsorted(weights.sum() * np.array([0.25, 0.5, 0.75]))]]
        values = cuts.searchsorted(values)
    groups = np.unique(values, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, weights * deviations), np.bincount(groups, weights)
    if not 1 < len(sizes) <= weights.sum() / _ROWS_PER_GROUP:
        return 0.0
    statistic = (sums**2 / sizes).sum() / np.average(deviations**2, weights=weights)
    return float((statistic - len(sizes) + 1) / np.sqrt(2 * (len(sizes) - 1)))


def _chances(table: Table, is_complete: Array) -> Array:
    """Predict which rows are complete from the columns without gaps."""
    weights, signs = table.weights, []
    share = np.average(is_complete, weights=weights)
    for variable in range(len(table.labels)):
        column = table.column(variable).as_regressor()
        if not np.isnan(column.values).any():
            signs.append((_dependence(column, is_complete - share, weights), variable, column))
    best = [column for sign, _, column in sorted(signs, reverse=True) if sign > _LEAST_SIGN_OF_GAPS]
    chances = chance_of(is_complete, best[:_MOST_PREDICTORS_OF_GAPS], weights, table.sizes)
    return np.maximum(chances, _LEAST_CHANCE_OF_NO_GAP * share)


def complete_rows(table: Table, columns: Sequence[Array], is_natural: Array) -> Sample:
    """``is_natural`` is false where an experiment set a value that matters."""
    is_complete = is_natural & ~np.isnan(columns).any(axis=0)
    rows = np.flatnonzero(is_complete)
    if len(rows) in (0, len(is_complete)):
        return Sample(table, rows, np.ones(len(rows)))
    factors = 1 / _chances(table, is_complete)[rows]
    return Sample(table, rows, factors / np.average(factors, weights=table.weights[rows]))
