"""Fisher's z test of a partial correlation, on complete continuous data."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..data._measurements import LEAST_VARIANCE
from ..stats._statistics import Statistics
from ..stats.gaussian._cholesky import against, regress
from ._chi_squared import log_p_value
from ._test import FREEDOM, LOG_P, STATISTIC, Test, run_tests

_ROUNDER = 1.5 * 2.0**27  # of log p, to 3e-8, so that rounding errors break no tie between two copies


@by_reference
class _State(NamedTuple):
    covariance: Array
    n_rows: float
    members: Array
    factor: Array


@inlined
def record(result: Array, statistic: float, chi_squared: float, freedom: int) -> None:
    result[LOG_P], result[STATISTIC], result[FREEDOM] = (
        log_p_value(chi_squared, freedom) + _ROUNDER - _ROUNDER,
        statistic,
        freedom,
    )


@inlined
def fisher_z(left: float, before: float, n_rows: float, n_given: int) -> float:
    """Return the size of z, from a residual variance with and without the other variable."""
    unexplained = min(left / before, 1.0) if left >= LEAST_VARIANCE else LEAST_VARIANCE
    return math.atanh(math.sqrt(1 - unexplained)) * math.sqrt(n_rows - n_given - 3)


@run_tests.register(_State)
def _run_tests(state: _State, target: int, given: Array, others: Array, results: Array) -> int:
    k = len(given)
    for i in range(k):
        state.members[i] = given[i]
    state.members[k] = target
    residual, is_possible = regress(state.covariance, state.members, k, state.factor), state.n_rows > k + 3
    for i in range(len(others)):
        results[i, LOG_P] = -np.inf
        if is_possible:
            variance, shared = against(state.covariance, state.members, k, state.factor, others[i])
            is_free = min(variance, residual) >= LEAST_VARIANCE
            left = residual - shared * shared / variance
            z = math.copysign(fisher_z(left, residual, state.n_rows, k), shared) if is_free else 0.0
            record(results[i], z, z * z, np.int64(is_free))
    return len(others) * is_possible


class FisherZ(Test):
    def __init__(self, statistics: Statistics) -> None:
        self.n_states, self._n_rows = statistics.dataset.n_states, float(statistics.dataset.n_samples)
        self._covariance = statistics.measurements.standard_moments[1]

    def make_state(self) -> _State:
        size = len(self.n_states) + 2
        return _State(self._covariance, self._n_rows, np.empty(size, np.int64), np.empty((size, size)))
