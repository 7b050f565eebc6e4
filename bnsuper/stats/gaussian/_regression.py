"""The likelihood of a continuous child: a regression on its continuous parents in each stratum of its discrete ones.

A stratum too small for its own borrows the regression on all rows. All is in standardised units.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import inlined, kernel, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...data._dataset import Dataset
from ..counting._index import Indexed, Workspace
from ._cholesky import factorise, find_slopes, floor_of_family, insert_in_order, keep_covariances, least_residual
from ._strata import LEAST_ROWS, Strata, find_grouping, find_sums, make_strata, rows_of, sum_products

_LOG_2_PI = math.log(2 * math.pi)


@by_reference
class Regressor(NamedTuple):
    """One thread's tools."""

    strata: Strata
    column_of: Array
    floor: Array
    shares_variance: Array
    n_copies: int
    family: Array  # the caller lists the parents here
    needed: Array  # and here any variables whose unknown rows are to be left out
    columns: Array  # of the continuous parents, then the child
    places: Array  # [i, j + 1]: where the sums of columns i and j are; [i, 0]: those of column i alone
    factor: Array
    means: Array
    slopes: Array  # of the regression on all rows, negated, and then 1
    spare: Array  # for the slopes of one stratum
    wants_ceiling: bool  # without which that of a `Fit` is loose


class Fit(NamedTuple):
    log_likelihood: float
    ceiling: float  # no subset of the parents has a higher likelihood
    n_free: int  # parameters that the rows determined
    residual: float  # the variance left by the regression on all rows, if there is no discrete parent
    n_rows: float


def make_regressor(dataset: Dataset, wants_ceiling: bool = False) -> Regressor:
    measurements = dataset.measurements
    assert measurements is not None
    size, scales = len(dataset.continuous) + 1, measurements.scales
    family, needed, columns = np.empty((3, len(dataset.n_states) + 2), np.int64)
    return Regressor(
        make_strata(measurements.standardised, dataset.weights, dataset.n_copies),
        dataset.column_of,
        scales.floor,
        scales.shares_variance,
        dataset.n_copies,
        family,
        needed,
        columns,
        np.empty((size, size + 1), np.int64),
        np.empty((size, size)),
        np.empty(size),
        np.empty(size),
        np.empty(size),
        wants_ceiling,
    )


@kernel
def least_rows(n_slopes: int) -> int:
    return LEAST_ROWS + 2 * n_slopes


@inlined
def log_density(variance: float, floor: float) -> float:
    """Return the mean log-density of rows that leave this variance, were it no less than the floor."""
    return -0.5 * (_LOG_2_PI + math.log(max(variance, floor)) + 1)


def highest_log_density(floor: Array) -> Array:
    return -0.5 * (_LOG_2_PI + np.log(floor))


@inlined
def best_log_density(variance: float, floor: float) -> float:
    """Return the most that any model with a variance above the floor gives such rows."""
    return log_density(variance, floor) + 0.5 * max(1 - variance / floor, 0.0)


@subkernel
def _load(tools: Regressor, grouping: int, stratum: int, k: int) -> float:
    """Put a stratum's moments in place, and return its weight. The first call, for stratum -1, only finds the sums."""
    strata, columns, rows = tools.strata, tools.columns, rows_of(tools.strata, grouping, max(stratum, 0))
    size = float(len(rows))
    if len(strata.weights):
        place = find_sums(strata, grouping, np.int64(-1), np.int64(-1))
        size = (
            strata.sums[place + max(stratum, 0)]
            if place >= 0
            else sum_products(strata.values, strata.weights, rows, place, place)
        )
    for i in range(k + 1):
        for j in range(-1, i + 1):
            other = columns[j] if j >= 0 else -1
            if stratum < 0:
                tools.places[i, j + 1] = find_sums(strata, grouping, columns[i], other)
                continue
            place = tools.places[i, j + 1]
            total = (
                strata.sums[place + stratum]
                if place >= 0
                else sum_products(strata.values, strata.weights, rows, columns[i], other)
            )
            if j < 0:
                tools.means[i] = total / size
            else:
                tools.factor[i, j] = total / size - tools.means[i] * tools.means[j]
    return size


@inlined
def _remember_slopes(tools: Regressor, k: int) -> float:
    """Keep the slopes of the regression just factorised, and return its intercept."""
    find_slopes(tools.factor, k, tools.slopes)
    intercept = tools.means[k]
    for i in range(k - 1, -1, -1):
        intercept += tools.slopes[i] * tools.means[i]
    return intercept


@inlined
def _borrowed_error(tools: Regressor, k: int, intercept: float) -> float:
    """Return the loaded stratum's mean squared error under the remembered regression."""
    bias, spread = -intercept, 0.0
    for i in range(k + 1):
        bias += tools.slopes[i] * tools.means[i]
        for j in range(i + 1):
            spread += (1 if i == j else 2) * tools.slopes[i] * tools.slopes[j] * tools.factor[i, j]
    return bias * bias + max(spread, 0.0)


@subkernel
def fit_family(tools: Regressor, data: Indexed, work: Workspace, child: int, n_parents: int, n_needed: int) -> Fit:
    """Fit the child to ``family[:n_parents]``, on the rows that know all of ``needed[:n_needed]``."""
    k = n_discrete = np.int64(0)
    for parent in tools.family[:n_parents]:
        if tools.column_of[parent] < 0:
            work.prefix[n_discrete], n_discrete = parent, n_discrete + 1
        else:
            insert_in_order(tools.columns, k, tools.column_of[parent])
            k += 1
    tools.columns[k] = column = tools.column_of[child]
    floor, enough = tools.floor[column], least_rows(k) * tools.n_copies
    intercept = overall = n_rows = total = ceiling = n_own = pooled = least = 0.0
    n_fitted = 0
    for is_split in range(2):  # first all the rows together, for small strata to borrow from
        grouping = find_grouping(tools.strata, data, work, n_discrete * is_split, tools.needed[:n_needed])
        for stratum in range(-1, tools.strata.integers[grouping]):
            is_filled = stratum < 0 or len(rows_of(tools.strata, grouping, stratum)) > 0
            size = _load(tools, grouping, stratum, k) if is_filled else 0.0
            if not size or stratum < 0:
                continue
            n, error = size / tools.n_copies, _borrowed_error(tools, k, intercept) if is_split else 0.0
            if tools.wants_ceiling:
                keep_covariances(tools.factor, k)
            residual = factorise(tools.factor, k)
            if tools.wants_ceiling:
                least = least_residual(tools.factor, k, residual, tools.spare)
            if not is_split:
                intercept, overall, n_rows = _remember_slopes(tools, k), residual, n
                floor = floor_of_family(residual, tools.slopes, tools.columns, k, tools.floor)
                continue
            ceiling += n * best_log_density(least if stratum else 0.0, tools.floor[column])
            if stratum == 0 or size < enough:
                surprise = error / overall - 1 if overall > floor else max(error / floor - 1, 0.0)
                total += n * (log_density(overall, floor) - surprise / 2)
            elif tools.shares_variance[column]:
                n_own, pooled, n_fitted = n_own + n, pooled + n * residual, n_fitted + 1
            else:
                total, n_fitted = total + n * log_density(residual, floor), n_fitted + 1
        if not n_discrete:
            ceiling = n_rows * best_log_density(least, tools.floor[column])
            return Fit(n_rows * log_density(overall, floor), ceiling, k + 2, overall, n_rows)
    total += n_own * log_density(pooled / n_own, floor) if n_own else 0.0
    return Fit(total, ceiling, n_parameters(tools, child, max(n_fitted, 1), k), overall, n_rows)


@inlined
def n_parameters(tools: Regressor, child: int, n_strata: int, k: int) -> int:
    return n_strata * (k + 1) + (1 if tools.shares_variance[tools.column_of[child]] else n_strata)
