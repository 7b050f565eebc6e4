"""Scores where every variable is continuous. They read the covariances, and never the rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._runtime._jit import dispatched
from .._utils._typing import Array
from ..data._measurements import LEAST_VARIANCE
from ..stats._cholesky import against, dot, project, regress
from ..stats._regression import highest_log_density, log_density
from ..stats._statistics import Statistics
from ._boxes import score_batch
from ._compiled import CompiledScore
from ._score import Families

ROWS_PER_PARENT = 5  # with fewer, chance alone gives a nearly perfect fit
CEILING_SLACK = 1e-4  # a row; covers the parents that a regression drops as nearly determined by the others
_NOMINAL_ROWS = 300  # that counting could read in the time of one family


class ContinuousScore(CompiledScore):
    """Works in standardised units, and rounds to a grid, so that rescaling a column changes no comparison."""

    is_continuous: Array

    def __init__(self, statistics: Statistics, n_rows_read: int, n_threads: int) -> None:
        super().__init__(statistics.dataset.n_states, n_rows_read, n_threads)
        self.statistics, self.n_samples = statistics, statistics.dataset.n_samples
        self.is_continuous = statistics.dataset.is_continuous
        self.tolerance, self.most_parents = 1e-8 * (1 + self.n_samples), int(self.n_samples // ROWS_PER_PARENT)
        self.rounder = 1.5 * 2.0 ** math.ceil(math.log2(2**12 * max(self.n_samples, 1)))
        dataset, n_own = statistics.dataset, np.full(len(statistics.dataset.continuous), float(self.n_samples))
        if dataset.is_set is not None:
            n_own = np.array([dataset.own_weights(variable).sum() for variable in dataset.continuous])
        self.offset = -float(n_own @ np.log(statistics.measurements.scales.deviation))


class GaussianScore(ContinuousScore):
    most_to_swap = 0

    def __init__(self, statistics: Statistics, n_threads: int) -> None:
        super().__init__(statistics, _NOMINAL_ROWS, n_threads)

    def is_legal(self, children: Array, parents: Array) -> Array:
        return np.count_nonzero(parents >= 0, axis=1) <= self.most_parents

    def work(self, n_parents: int) -> float:
        return 0.04 + 0.01 * n_parents + 0.001 * n_parents**2


class Sweep(NamedTuple):
    covariances: Array  # for each regime
    regime_of: Array
    members: Array
    factor: Array
    most_parents: int
    rounder: float


def make_sweep(score: ContinuousScore, covariances: Array) -> Sweep:
    size, regime_of = len(score.n_states) + 2, score.statistics.dataset.regime_of
    return Sweep(
        covariances, regime_of, np.empty(size, np.int64), np.empty((size, size)), score.most_parents, score.rounder
    )


@dispatched
def score_regression(state: Any, child: int, n_parents: int, residual: float, log: float, scale: float) -> Any:
    """Return a family's score and statistic. Its parents' covariances have the determinant exp(log) * scale."""


def score_gaussian(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """The `score_batch` of a state with a `score_regression` and a ``sweep``."""
    covariances, regime_of, members, factor, most_parents, rounder = state.sweep
    covariance = covariances[regime_of[child]]
    k, has_factor, is_regular, residual, log_determinant = np.int64(0), False, True, 0.0, 0.0
    while k < len(parents) and parents[k] >= 0:
        k += 1
    for i in range(len(toggles)):
        toggle, place = np.int64(toggles[i]), -1
        for j in range(k):
            place = j if parents[j] == toggle else place
        if not has_factor:
            for j in range(k):
                members[j] = parents[j]
            members[k], has_factor, log_determinant = child, True, 0.0
            residual = regress(covariance, members, k, factor)
            for j in range(k):
                is_regular &= factor[j, j] > 0
                log_determinant -= 2 * math.log(factor[j, j]) if state.needs_determinant else 0.0
        size, left, scale = k, residual, 1.0
        if place >= 0 and is_regular:
            row = factor[k + 1]
            for j in range(k):
                row[j] = j == place
            scale = project(factor, k, row)
            size, left = k - 1, residual + dot(row, factor[k], k) ** 2 / scale
        elif place >= 0:  # a parent that was dropped as redundant may take its place
            for j in range(place, k):
                members[j] = members[j + 1]
            size, left, has_factor = k - 1, regress(covariance, members, k - 1, factor), False
        elif toggle != child:
            scale, shared = against(covariance, members, k, factor, toggle)
            size, left = k + 1, residual - shared * shared / scale if scale >= LEAST_VARIANCE else residual
        score, statistic = score_regression(state, child, size, left, log_determinant, scale)
        scores[i] = score + rounder - rounder if size <= max(k, most_parents) else -np.inf
        if len(statistics):
            statistics[i] = statistic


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


class GaussianLikelihood(GaussianScore):
    """BIC or AIC. A family's statistic is its number of parameters."""

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        super().__init__(statistics, n_threads)
        self.penalty, self._floor = penalty, statistics.measurements.scales.floor

    def make_state(self) -> _State:
        sweep = make_sweep(self, self.statistics.measurements.standard_moments[1][None])
        return _State(sweep, self._floor, float(self.n_samples), self.penalty)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        at_floor = self.n_samples * highest_log_density(self._floor[children])
        if parents is None:
            return at_floor
        scores, n_parameters = self.score_families(children, parents)
        likelihoods = (
            scores
            + self.penalty * n_parameters
            + self.edge_penalty * (n_parameters - 2)
            + CEILING_SLACK * self.n_samples
        )
        # Above the floor the likelihood is a maximum, which no subset can pass.
        return np.where(likelihoods < at_floor - self.n_samples / 2, likelihoods, at_floor)

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        return ceilings - self.penalty * (families.statistics + 1)
