"""Conjugate updating of a table or of linear regressions: the new rows' sums are added to those behind it."""

import math
from collections.abc import Sequence

import numpy as np

from .._utils._typing import Array
from ..models._experience import Experience
from ..models._linear import Linear
from ..models._table import Table

NEW_CELL = 0.1  # the count with which a new state starts, in a row that is worth one observation or more
_NEGLIGIBLE = 1e-20  # a smaller count comes from what stands in for a zero


def with_reserve(parameters: Array, experience: Experience) -> Experience:
    if experience.reserve is not None:
        return experience
    if experience.moments is None:
        return experience._replace(reserve=NEW_CELL * np.minimum(experience.weights, 1))
    typical = np.average(np.hstack([parameters, experience.moments]), 0, experience.weights + 1e-300)
    return experience._replace(reserve=typical)


def widened(
    parameters: Array, experience: Experience, places: Sequence[Array], sizes: Sequence[int]
) -> tuple[Array, Experience]:
    """Make room for new states. ``places`` has the new position of each old state, for each axis of the family.

    The axes are the discrete parents, and for a table then the child. ``sizes`` are their new lengths.
    """
    weights, moments, reserve = experience
    assert reserve is not None
    n_axes = len(sizes) - (moments is None)
    n_rows = math.prod(sizes[:n_axes])
    rows = np.arange(n_rows).reshape(sizes[:n_axes])[np.ix_(*places[:n_axes])].ravel()
    if moments is not None:
        strata, wider = np.tile(reserve, (n_rows, 1)), np.zeros(n_rows)
        strata[rows], wider[rows] = np.hstack([parameters, moments]), weights
        parameters, moments = np.hsplit(strata, [parameters.shape[1]])
        return parameters, Experience(wider, moments, reserve)
    allowances, table = np.full(n_rows, NEW_CELL), np.zeros((n_rows, sizes[-1]))
    allowances[rows], table[np.ix_(rows, places[-1])] = reserve, parameters
    counts = np.repeat(allowances[:, None], sizes[-1], axis=1)
    counts[np.ix_(rows, places[-1])] = parameters * weights[:, None]
    return _with_counts(table, counts, allowances)


def _with_counts(table: Array, counts: Array, reserve: Array | None) -> tuple[Array, Experience]:
    """A row without any count stays as it is."""
    totals = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, totals, out=table.copy(), where=totals > 0), Experience(totals[:, 0], None, reserve)


def count_cells(local: Table, values: Array, inputs: Array, weights: Array) -> Array:
    cells = local.rows_of(inputs) * local.parameters.shape[1] + values.astype(np.int64)
    counts = np.bincount(cells, weights, local.parameters.size).reshape(local.parameters.shape)
    return counts * (counts > _NEGLIGIBLE)


def sum_strata(local: Linear, values: Array, inputs: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return each stratum's weight, means and centred cross-products, of the continuous parents and the error."""
    strata, n_strata = local.strata(inputs), len(local.parameters)
    columns = np.vstack([inputs[np.equal(local.parent_states, 0)], values - local.moments(inputs)[0]])
    sizes = np.bincount(strata, weights, n_strata)
    means = np.array([np.bincount(strata, weights * own, n_strata) for own in columns]) / np.maximum(sizes, 1e-300)
    centred = columns - means[:, strata]
    products = np.array([[np.bincount(strata, weights * a * b, n_strata) for a in centred] for b in centred])
    return sizes, means.T, products.transpose(2, 0, 1)


def _updated_regressions(
    local: Linear, experience: Experience, sums: tuple[Array, Array, Array]
) -> tuple[Array, Experience]:
    """The errors of the old fit are regressed on the parents, so a slope that no row bears on stays as it is.

    Spreads count for at least one row, or a stratum that the prior hardly covers would fit its first rows exactly.
    """
    assert experience.moments is not None
    (sizes, means, products), before, k = sums, experience.weights, local.slopes.shape[1]
    old_means, old_products = np.pad(experience.moments[:, :k], ((0, 0), (0, 1))), np.zeros_like(products)
    old_products[:, :k, :k], old_products[:, k, k] = (
        experience.moments[:, k:].reshape(len(sizes), k, k),
        local.deviations**2,
    )
    totals, apart = before + sizes, means - old_means
    shares = np.divide(sizes, totals, out=np.zeros_like(totals), where=totals > 0)[:, None]
    between = (before[:, None] * shares * apart)[:, :, None] * apart[:, None]
    means = old_means + shares * apart
    covariances = old_products * np.maximum(before, 1)[:, None, None] + products + between
    covariances /= np.maximum(totals, 1)[:, None, None]
    among, with_error = covariances[:, :k, :k], covariances[:, :k, k]
    scales = np.sqrt(among.diagonal(axis1=1, axis2=2)).clip(1e-150)
    inverse = np.linalg.pinv(among / scales[:, None] / scales[:, :, None], 1e-12, hermitian=True)
    changes = (inverse @ (with_error / scales)[:, :, None])[:, :, 0] / scales
    intercepts = local.intercepts + means[:, k] - (changes * means[:, :k]).sum(axis=1)
    least = local.deviations**2 * np.maximum(before, 1) / np.maximum(totals, 1)  # what rounding must not undercut
    variances = np.maximum(covariances[:, k, k] - (changes * with_error).sum(axis=1), least)
    parameters = np.column_stack([intercepts, local.slopes + changes, np.sqrt(variances)])
    return parameters, Experience(totals, np.hstack([means[:, :k], among.reshape(len(sizes), -1)]), experience.reserve)


def updated(
    local: Table | Linear, experience: Experience, values: Array, inputs: Array, weights: Array
) -> tuple[Array, Experience]:
    """Return a family's parameters and experience after some weighted rows that know it."""
    if isinstance(local, Linear):
        return _updated_regressions(local, experience, sum_strata(local, values, inputs, weights))
    counts = local.parameters * experience.weights[:, None] + count_cells(local, values, inputs, weights)
    return _with_counts(local.parameters, counts, experience.reserve)
