"""The G² test of conditional independence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._runtime._jit import expanded, kernel, subkernel
from .._utils._typing import Array
from ..stats._counting import NLogN, set_prefix, tally
from ..stats._index import Indexed, Workspace, make_workspace

# Columns of the results of `run_tests`.
LOG_P, STATISTIC, FREEDOM = range(3)

DEGREES_OF_FREEDOM = ("adjusted", "effective")


class G2Rule(NamedTuple):
    min_samples_per_cell: float
    counts_filled_cells: bool


def make_g2_rule(min_samples_per_cell: float, degrees_of_freedom: str) -> G2Rule:
    return G2Rule(float(min_samples_per_cell), degrees_of_freedom == "effective")


@subkernel
def _log_p_value(statistic: float, freedom: int) -> float:
    """Return the log of the chi-squared tail. Logs keep strong dependences apart, where p underflows."""
    a, x = freedom / 2, statistic / 2
    if freedom == 0 or x <= 0:
        return 0.0
    if freedom == 1 and x < 40:
        return math.log(math.erfc(math.sqrt(x)))
    log_density = (a - 1) * math.log(x) - x - math.lgamma(a)
    total = term = 1.0
    if x < a:  # the series of the lower tail
        k = a
        while term > 1e-16 * total:
            k += 1
            term *= x / k
            total += term
        return math.log1p(-math.exp(log_density) * total * x / a)
    # Q(a) = density + Q(a - 1), down to Q(0) = 0 or Q(1/2) = erfc. For large x the recurrence may
    # run on below 1/2, where it is the asymptotic series of erfc.
    k, floor = a - 1, 0.75 if x < 40 else -x
    while k > floor and abs(term) > 1e-16 * total:
        term *= k / x
        total += term
        k -= 1
    if k == 0.5 and x < 40:
        total += math.erfc(math.sqrt(x)) * math.exp(-log_density)
    return log_density + math.log(total)


@expanded
def run_tests(
    data: Indexed,
    work: Workspace,
    target: int,
    given: Array,
    others: Array,
    rule: G2Rule,
    results: Array,
) -> int:
    """Test ``target`` against each of ``others`` and return the number of tests run.

    A test with too few known rows per cell is not run, and gets log p = -inf.
    """
    n_cells = float(data.n_states[target])
    for i in range(len(given)):
        work.prefix[i] = given[i]
        n_cells *= data.n_states[given[i]]
    work.prefix[len(given)] = target
    has_prefix, n_run = False, 0
    for i in range(len(others)):
        results[i, LOG_P] = -np.inf
        needed = rule.min_samples_per_cell * n_cells * data.n_states[others[i]]
        if needed > data.codes.shape[1]:
            continue
        if not has_prefix:
            set_prefix(data, work, len(given) + 1)
            has_prefix = True
        sums = tally(data, work, others[i], NLogN(data.n_log_n))
        if needed > sums.n_rows:
            continue
        statistic = max(2 * (sums.xyz - sums.yz - sums.xz + sums.z), 0.0)
        freedom = sums.degrees_of_freedom
        if rule.counts_filled_cells and freedom:  # the difference is negative where one variable fixes the other
            freedom = max(sums.n_filled - sums.n_margins, 1)
        results[i, LOG_P] = _log_p_value(statistic, freedom)
        results[i, STATISTIC], results[i, FREEDOM] = statistic, freedom
        n_run += 1
    return n_run


@kernel
def _run(data: Indexed, work: Workspace, target: int, given: Array, others: Array, rule: G2Rule, out: Array) -> None:
    run_tests(data, work, target, given, others, rule, out)


def run_test(data: Indexed, x: int, y: int, given: Sequence[int], degrees_of_freedom: str) -> tuple[float, int, float]:
    """Return G², its degrees of freedom and log p for one test, however sparse its table."""
    results, rule = np.empty((1, 3)), make_g2_rule(0, degrees_of_freedom)
    _run(data, make_workspace(data), x, np.array(given, np.int64), np.array([y]), rule, results)
    return float(results[0, STATISTIC]), int(results[0, FREEDOM]), float(results[0, LOG_P])
