"""The G² test of conditional independence."""

from typing import NamedTuple

import numpy as np

from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.counting._counting import likelihood_terms, set_prefix, tally, tally_counts
from ..stats.counting._index import Indexed, Workspace, make_workspace
from ..stats.counting._lanes import Lanes, count_lanes, do_lanes_pay, make_lanes, read_lanes
from ._chi_squared import log_p_value
from ._test import FREEDOM, LOG_P, STATISTIC, Test, run_tests

DEGREES_OF_FREEDOM = ("adjusted", "effective")


@by_reference
class G2State(NamedTuple):
    data: Indexed
    work: Workspace
    lanes: Lanes
    testable: Array
    min_samples_per_cell: float
    counts_filled_cells: bool


@run_tests.register(G2State)
def _run_tests(state: G2State, target: int, given: Array, others: Array, results: Array) -> int:
    data, work = state.data, state.work
    n_cells = float(data.n_states[target])
    for i in range(len(given)):
        work.prefix[i] = given[i]
        n_cells *= data.n_states[given[i]]
    work.prefix[len(given)] = target
    n_testable = n_run = n_in_lanes = 0
    for other in others:
        state.testable[n_testable] = other
        n_testable += state.min_samples_per_cell * n_cells * data.n_states[other] <= data.total
    if n_testable:
        set_prefix(work, len(given) + 1)
        if do_lanes_pay(data, work, state.lanes, target, state.testable[:n_testable]):
            n_in_lanes = count_lanes(data, work, state.lanes, state.testable[:n_testable])
    for i in range(len(others)):
        results[i, LOG_P] = -np.inf
        needed = state.min_samples_per_cell * n_cells * data.n_states[others[i]]
        if needed > data.total:
            continue
        if n_in_lanes and read_lanes(data, work, state.lanes, n_in_lanes, others[i]):
            sums = tally_counts(data, work, data.n_states[others[i]], likelihood_terms(data))
        else:
            sums = tally(data, work, others[i], likelihood_terms(data))
        if needed > sums.n_rows * data.unit:
            continue
        statistic = max(2 * (sums.xyz - sums.yz - sums.xz + sums.z), 0.0)
        freedom = sums.degrees_of_freedom
        if state.counts_filled_cells and freedom:  # the difference is negative where one variable fixes the other
            freedom = max(sums.n_filled - sums.n_margins, 1)
        results[i, LOG_P] = log_p_value(statistic, freedom)
        results[i, STATISTIC], results[i, FREEDOM] = statistic, freedom
        n_run += 1
    return n_run


class G2(Test):
    def __init__(self, statistics: Statistics, min_samples_per_cell: float, degrees_of_freedom: str) -> None:
        self._data, self._rule = statistics.indexed, (float(min_samples_per_cell), degrees_of_freedom == "effective")
        self.n_states, self.n_rows = statistics.dataset.n_states, self._data.codes.shape[1]
        self.n_rows *= 1 if statistics.dataset.weights is None else 8  # weights cannot be counted as bits
        self.most_cells = statistics.dataset.n_samples / min_samples_per_cell if min_samples_per_cell else np.inf

    def make_state(self) -> G2State:
        return G2State(
            self._data,
            make_workspace(self._data),
            make_lanes(self._data),
            np.empty(len(self.n_states), np.int32),
            *self._rule,
        )
