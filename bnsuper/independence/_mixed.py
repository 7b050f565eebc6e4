"""Tests on mixed data, and on continuous data with gaps.

Two discrete variables get G², with continuous conditions binned, and continuous ones alone get Fisher's z.
Otherwise a continuous variable is the child in a ratio of likelihoods, with and without the other.
"""

from typing import NamedTuple

import numpy as np

from .._runtime._jit import expanded
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..data._measurements import LEAST_VARIANCE
from ..stats._statistics import Statistics
from ..stats.gaussian._regression import Regressor, fit_family, make_regressor
from ._fisher_z import fisher_z, record
from ._g2 import G2, G2State
from ._test import LOG_P, Test, run_tests


@by_reference
class _State(NamedTuple):
    g2: G2State
    tools: Regressor


@expanded
def _test_child(state: _State, child: int, other: int, given: Array, result: Array) -> bool:
    tools, data, n_given = state.tools, state.g2.data, len(given)
    n_needed, n_strata, k = np.int64(0), 1.0, 0
    for i in range(n_given + 2):
        tools.family[i] = tools.needed[n_needed] = variable = (
            given[i] if i < n_given else other if i == n_given else child
        )
        n_needed += data.has_missing[variable]
        k += tools.column_of[variable] >= 0
        n_strata *= data.n_states[variable] if tools.column_of[variable] < 0 else 1
    is_gaussian = k == n_given + 2
    least_rows = n_given + 4 if is_gaussian else state.g2.min_samples_per_cell * n_strata * (k + 1)
    if least_rows > data.total:
        return False
    without = fit_family(tools, data, state.g2.work, child, n_given, n_needed)
    if least_rows > without.n_rows:
        return False
    within = fit_family(tools, data, state.g2.work, child, n_given + 1, n_needed)
    if is_gaussian:
        z = (
            fisher_z(within.residual, without.residual, without.n_rows, n_given)
            if without.residual >= LEAST_VARIANCE
            else 0.0
        )
        record(result, z, z * z, np.int64(1))
    else:
        ratio = max(2 * (within.log_likelihood - without.log_likelihood), 0.0)
        record(result, ratio, ratio, max(within.n_free - without.n_free, 1))
    return True


@run_tests.register(_State)
def _run_tests(state: _State, target: int, given: Array, others: Array, results: Array) -> int:
    column_of, n_run = state.tools.column_of, 0
    for i in range(len(others)):
        results[i, LOG_P] = -np.inf
        if column_of[target] < 0 and column_of[others[i]] < 0:
            n_run += run_tests(state.g2, target, given, others[i : i + 1], results[i : i + 1])
        else:
            child, other = (target, others[i]) if column_of[target] >= 0 else (others[i], target)
            n_run += _test_child(state, child, other, given, results[i])
    return n_run


class MixedTest(Test):
    def __init__(self, statistics: Statistics, g2: G2) -> None:
        self.n_states, self._statistics, self._g2 = g2.n_states, statistics, g2
        self.n_rows = 20 * g2.n_rows  # sums of products take that much longer than counting bits

    def make_state(self) -> _State:
        return _State(self._g2.make_state(), make_regressor(self._statistics.dataset))
