"""A linear regression with normal errors for each stratum, or configuration of the discrete parents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.gaussian._least_squares import Regressions
from ._local import LocalModel, Plain, count_parent_states


@dataclass(frozen=True, eq=False)
class Linear(LocalModel):
    parameters: Array  # a row for each stratum: the intercept, a slope for each continuous parent, and the deviation
    parent_states: tuple[int, ...]  # 0 for a continuous parent
    shares_deviation: bool = False  # among the strata, so that it counts as one parameter

    kind = "linear"
    is_plain = True

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        return statistics.dataset.is_continuous

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Self | None:
        dataset = statistics.dataset
        states = count_parent_states(dataset, parents)
        if math.prod(filter(None, states)) * (states.count(0) + 2) > MAX_TABLE_CELLS:
            return None
        parameters = Regressions(dataset, statistics.measurements, in_user_units=True).fit({child: parents})[child]
        return cls(parameters, states, bool(statistics.measurements.scales.shares_variance[dataset.column_of[child]]))

    @property
    def n_parameters(self) -> int:  # type: ignore[override]
        return self.parameters.size - self.shares_deviation * (len(self.parameters) - 1)

    @property
    def intercepts(self) -> Array:
        return self.parameters[:, 0]

    @property
    def slopes(self) -> Array:
        return self.parameters[:, 1:-1]

    @property
    def deviations(self) -> Array:
        return self.parameters[:, -1]

    def strata(self, inputs: Array) -> Array:
        strata = np.zeros(inputs.shape[1], np.int64)
        for values, size in zip(inputs, self.parent_states):
            if size > 1:
                strata = strata * size + values.astype(np.int64)
        return strata

    def moments(self, inputs: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation for each column of ``inputs``."""
        strata = self.strata(inputs)
        regressors = (values for values, size in zip(inputs, self.parent_states) if not size)
        terms = (slopes[strata] * values for slopes, values in zip(self.slopes.T, regressors))
        return self.intercepts[strata] + sum(terms), self.deviations[strata]

    def log_density(self, values: Array, inputs: Array) -> Array:
        return self.weigh(values, inputs)[0]

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        mean, std = self.moments(inputs)
        with np.errstate(over="ignore"):
            errors = (values - mean) / std
            return -(errors**2 + math.log(math.tau)) / 2 - np.log(std), errors

    def quantile(self, levels: Array, inputs: Array) -> Array:
        return self.at_scores(np.asarray(ndtri(levels)), inputs)

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        mean, std = self.moments(inputs)
        return mean + std * scores

    def draw(self, inputs: Array, rng: np.random.RandomState) -> Array:
        return self.at_scores(rng.standard_normal(inputs.shape[1:]), inputs)

    def residuals(self, values: Array, inputs: Array) -> Array:
        mean, std = self.moments(inputs)
        return (values - mean) / std

    def nearest_plain(self) -> Plain:
        return Plain(self.parameters, (np.empty(0),) * len(self.parent_states))
