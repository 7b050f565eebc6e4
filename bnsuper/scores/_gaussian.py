"""Scores where every variable is continuous. They read the covariances, and never the rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._runtime._jit import dispatched, kernel, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.gaussian._cholesky import (
    against,
    dot,
    find_slopes,
    floor_of_family,
    least_residual,
    project,
    regress,
)
from ..stats.gaussian._regression import highest_log_density, log_density
from ._boxes import score_batch
from ._compiled import CompiledScore, rounder_for
from ._score import Families
from ._toggles import list_toggled

ROWS_PER_PARENT = 5  # with fewer, chance alone gives a nearly perfect fit
CEILING_SLACK = 1e-4  # a row; covers the rounding of scores
_DELICATE = 1e-5  # a variance so small that the order of the parents, or rounding, may change the score
_NOMINAL_ROWS = 300  # that counting could read in the time of one family


class ContinuousScore(CompiledScore):
    """Works in standardised units, and rounds to a grid, so that rescaling a column changes no comparison.

    A family with more continuous parents than its child's cap pays for them all, and fits no better than with none.
    So it loses to a subset, and a search that never adds a parent past the cap misses nothing.
    """

    is_continuous: Array

    def __init__(self, statistics: Statistics, n_rows_read: int, n_threads: int, is_capped: bool) -> None:
        super().__init__(statistics.dataset.n_states, n_rows_read, n_threads)
        self.statistics, self.n_samples = statistics, statistics.dataset.n_samples
        self.is_continuous = statistics.dataset.is_continuous
        self.tolerance = 1e-8 * (1 + self.n_samples)
        self.rounder = rounder_for(self.n_samples)
        dataset, n_own = statistics.dataset, np.full(len(statistics.dataset.continuous), float(self.n_samples))
        if dataset.is_set is not None:
            n_own = np.array([dataset.own_weights(variable).sum() for variable in dataset.continuous])
        self.offset = -float(n_own @ np.log(statistics.measurements.scales.deviation))
        self.caps = np.full(len(self.n_states), len(self.n_states))
        if is_capped:
            self.caps[list(dataset.continuous)] = np.minimum(n_own * (1 + 1e-9) // ROWS_PER_PARENT, len(self.caps))
        self.most_parents = int(self.caps[self.is_continuous].max())

    def passes_cap(self, children: Array, parents: Array) -> Array:
        return np.count_nonzero((parents >= 0) & self.is_continuous[parents], axis=1) > self.caps[children]


def needs_cap(statistics: Statistics, penalty: float) -> bool:
    """A bare likelihood only measures, and chooses no parents. BIC's penalty vanishes too, on a single row."""
    return penalty > 0 or statistics.dataset.n_samples <= 1


class GaussianScore(ContinuousScore):
    most_to_swap = 0

    def __init__(self, statistics: Statistics, n_threads: int, is_capped: bool) -> None:
        super().__init__(statistics, _NOMINAL_ROWS, n_threads, is_capped)

    def is_legal(self, children: Array, parents: Array) -> Array:
        return ~self.passes_cap(children, parents)

    def work(self, n_parents: int) -> float:
        return 0.04 + 0.01 * n_parents + 0.001 * n_parents**2


@by_reference
class Sweep(NamedTuple):
    covariances: Array  # for each regime
    regime_of: Array
    members: Array
    factor: Array
    slopes: Array
    floors: Array
    caps: Array
    rounder: float


def make_sweep(score: ContinuousScore, covariances: Array) -> Sweep:
    size, regime_of = len(score.n_states) + 2, score.statistics.dataset.regime_of
    scratch = np.empty(size, np.int64), np.empty((size, size)), np.empty(size)
    return Sweep(
        covariances, regime_of, *scratch, score.statistics.measurements.scales.floor, score.caps, score.rounder
    )


@dispatched
def score_regression(state: Any, child: int, n_parents: int, residual: float, log: float, scale: float) -> Any:
    """Return a family's score and statistic. Its parents' covariances have the determinant exp(log) * scale."""


@subkernel
def _refit(sweep: Sweep, child: int, parents: Array, toggle: int) -> float:
    """Return a toggled family's residual as its definition has it, with no shortcut. This spoils the factor."""
    members = sweep.members
    k, _ = list_toggled(members, child, parents, toggle)
    members[k] = child
    residual = regress(sweep.covariances[sweep.regime_of[child]], members, k, sweep.factor)
    find_slopes(sweep.factor, k, sweep.slopes)
    return max(residual, floor_of_family(residual, sweep.slopes, members, k, sweep.floors))


def score_gaussian(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """The `score_batch` of a state with a `score_regression` and a ``sweep``."""
    sweep = state.sweep
    covariances, regime_of, members, factor = sweep.covariances, sweep.regime_of, sweep.members, sweep.factor
    caps, rounder = sweep.caps, sweep.rounder
    covariance = covariances[regime_of[child]]
    k, has_factor, is_regular, residual, log_determinant = np.int64(0), False, True, 0.0, 0.0
    while k < len(parents) and parents[k] >= 0:
        k += 1
    for i in range(len(toggles)):
        toggle, place = np.int64(toggles[i]), -1
        for j in range(k):
            place = j if parents[j] == toggle else place
        if is_regular and not has_factor:
            for j in range(k):
                members[j] = parents[j]
            members[k], has_factor, log_determinant = child, True, 0.0
            residual = regress(covariance, members, k, factor)
            for j in range(k):
                is_regular &= 0 < factor[j, j] ** 2 * _DELICATE < 1
                log_determinant -= 2 * math.log(factor[j, j]) if state.needs_determinant else 0.0
        size, left, scale = k - 1 if place >= 0 else k + (toggle != child), residual, 1.0
        if place >= 0 and is_regular:
            row = factor[k + 1]
            for j in range(k):
                row[j] = j == place
            scale = project(factor, k, row)
            left = residual + dot(row, factor[k], k) ** 2 / scale
        elif toggle != child and is_regular:
            scale, shared = against(covariance, members, k, factor, toggle)
            left = residual - shared * shared / scale if scale >= _DELICATE else 0.0
        if size > caps[child]:
            left = covariance[child, child]
        elif left < _DELICATE or not is_regular:  # never under BGe, whose prior keeps every variance large
            left, has_factor = _refit(state.sweep, child, parents[:k], toggle), False
        score, statistic = score_regression(state, child, size, left, log_determinant, scale)
        scores[i] = score + rounder - rounder if size <= max(k, caps[child]) else -np.inf
        if len(statistics):
            statistics[i] = statistic


@by_reference
class _State(NamedTuple):
    sweep: Sweep
    floor: Array
    n_rows: float
    penalty: float
    needs_determinant: bool = False


score_batch.register(_State)(score_gaussian)


@score_regression.register(_State)
def _score(state: _State, child: int, n_parents: int, residual: float, log: float, scale: float) -> Any:
    return state.n_rows * log_density(residual, state.floor[child]) - state.penalty * (n_parents + 2), n_parents + 2.0


@kernel
def _least_residual(covariance: Array, members: Array, factor: Array, slopes: Array) -> float:
    """Bound the residual of the last member, on any subset of the others."""
    n = len(members) - 1
    for i in range(n + 1):
        for j in range(i):
            factor[j, i] = covariance[members[i], members[j]]
    return least_residual(factor, n, regress(covariance, members, n, factor), slopes)


class GaussianLikelihood(GaussianScore):
    """BIC or AIC. A family's statistic is its number of parameters."""

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        super().__init__(statistics, n_threads, needs_cap(statistics, penalty))
        self.penalty, self._floor = penalty, statistics.measurements.scales.floor

    def make_state(self) -> _State:
        sweep = make_sweep(self, self.statistics.measurements.standard_moments[1][None])
        return _State(sweep, self._floor, float(self.n_samples), self.penalty)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        at_floor = self.n_samples * highest_log_density(self._floor[children])
        if parents is None:
            return at_floor
        covariance, size = self.statistics.measurements.standard_moments[1], parents.shape[1] + 1
        scratch = np.empty((size, size)), np.empty(size)
        families = (np.append(row[row >= 0], child).astype(np.int64) for child, row in zip(children, parents))
        least = np.array([_least_residual(covariance, members, *scratch) for members in families])
        densities = highest_log_density(np.maximum(least, self._floor[children])) - 0.5
        likelihoods = self.n_samples * (densities + CEILING_SLACK)
        # Above the floor the likelihood is a maximum, which no subset can pass.
        return np.where(likelihoods < at_floor - self.n_samples / 2, likelihoods, at_floor)

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        return ceilings - self.penalty * (families.statistics + 1)
