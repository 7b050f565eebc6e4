"""What the regressions of an effect need where the rows belong to units."""

from collections.abc import Sequence

import numpy as np

from .._utils._typing import Array
from ..data._units import shared_values
from ..stats.offsets._products import group_sums
from ._regression import Regression
from ._table import Column

_MOST_STATES = 3  # of a column, whose shares in a unit are taken
_MOST_LEVERAGE = 0.9


def _means(column: Column, units: Array, weights: Array) -> list[Column]:
    if shared_values(column.values, units) is not None:
        return []
    numbers = [column.values]
    if column.states:
        counts = np.bincount(column.values.astype(np.int64), weights)
        numbers = list(column.values == np.argsort(-counts, kind="stable")[1 : 1 + _MOST_STATES, None])
    return [Column((np.bincount(units, weights * own) / np.bincount(units, weights))[units]) for own in numbers]


def unit_means(treatments: Sequence[Column], given: Sequence[Column], units: Array, weights: Array) -> list[Column]:
    """If a treatment changes within units, return the units' means of the columns that do (Mundlak, 1978).

    With those held equal a unit is compared with itself, so its level may act on both the treatment and the outcome.
    """
    if not (means := [own for column in treatments for own in _means(column, units, weights)]):
        return []
    return means + [own for column in given for own in _means(column, units, weights)]


def as_units(weights: Array, units: Array) -> tuple[Array, Array]:
    """Scale the weights to the number of units, and give each row the weight of its unit as that of one observation."""
    weights = weights * (units.max() + 1) / weights.sum()
    return weights, np.bincount(units, weights)[units]


def unit_leverages(fit: Regression, units: Array, weights: Array, is_within: bool) -> Array:
    """Return, for each row, the share that its unit has in the estimate's own errors (Bell and McCaffrey, 2002)."""
    n_units = int(units.max()) + 1
    if is_within:
        return np.full(len(units), min(1 / n_units, _MOST_LEVERAGE))
    sums = group_sums(fit.terms.design.T, weights * fit.slopes, units, n_units)
    own = ((sums @ fit.inverse) * sums).sum(axis=1) / np.bincount(units, weights * fit.slopes).clip(1e-300)
    return np.minimum(own, _MOST_LEVERAGE)[units]
