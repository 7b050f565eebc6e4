"""The shape of every test of conditional independence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._runtime._jit import dispatched, generic_kernel
from .._utils._typing import Array

# Columns of the results of `run_tests`.
LOG_P, STATISTIC, FREEDOM = range(3)


@dispatched
def run_tests(state: Any, target: int, given: Array, others: Array, results: Array) -> Any:
    """Test ``target`` against each of ``others``, each time on the rows that know all concerned.

    Return the number of tests run. One with too few rows is not run, and gets log p = -inf.
    """


@generic_kernel
def _run(state: Any, target: int, given: Array, others: Array, results: Array) -> None:
    run_tests(state, target, given, others, results)


class Test:
    """A subclass gives `make_state`, and registers a `run_tests` for the class of that state."""

    n_states: Array
    n_rows = 0  # that one test reads
    most_cells = np.inf  # no test is run on variables with more joint states

    def make_state(self) -> Any:
        """Return a NamedTuple of all that kernels need, with scratch space for one thread."""
        raise NotImplementedError

    def run(self, x: int, y: int, given: Sequence[int]) -> tuple[float, int, float]:
        """Return the statistic, its degrees of freedom and log p of one test."""
        results = np.full((1, 3), np.nan)
        _run(self.make_state(), x, np.array(given, np.int64), np.array([y]), results)
        return float(results[0, STATISTIC]), int(np.nan_to_num(results[0, FREEDOM])), float(results[0, LOG_P])
