"""The score of any kind of local model: fit it, add up its log-densities, and charge for its parameters."""

import math
from functools import lru_cache, partial

import numpy as np

from .._runtime._budget import Budget
from .._utils._typing import Array
from ..data._dataset import Dataset
from ..models._local import LocalModel
from ..stats._statistics import Statistics
from ._score import NO_STATISTICS, Batches, Score

_MOST_REMEMBERED = 2**17  # families


def _column(dataset: Dataset, variable: int, by_value: bool = False) -> Array:
    if dataset.measurements is not None and dataset.is_continuous[variable]:
        return dataset.measurements.values[dataset.column_of[variable]]
    return dataset.levels[variable][dataset.codes[variable]] if by_value else dataset.codes[variable].astype(float)


def _score_family(
    kind: type[LocalModel], statistics: Statistics, penalty: float, child: int, parents: tuple[int, ...]
) -> float:
    model, dataset = kind.fit(statistics, child, parents, penalty), statistics.dataset
    if model is None:
        return -math.inf
    weights = dataset.own_weights(child)
    is_own, inputs = weights > 0, np.empty((len(parents), len(weights)))
    for place, parent in enumerate(parents):
        inputs[place] = _column(dataset, parent, place in model.by_value)
    likelihood = weights[is_own] @ model.log_density(_column(dataset, child)[is_own], inputs[:, is_own])
    if dataset.is_continuous[child]:  # into standardised units
        likelihood += weights.sum() * math.log(statistics.measurements.scales.deviation[dataset.column_of[child]])
    return float(likelihood) - penalty * model.n_parameters


class GenericScore(Score):
    """It has no bounds, and runs in one thread."""

    families_per_call = 200

    def __init__(self, kind: type[LocalModel], statistics: Statistics, penalty: float) -> None:
        dataset = statistics.dataset
        self.n_states, self.n_rows, self.most_parents = dataset.n_states, dataset.codes.shape[1], len(dataset.n_states)
        self.tolerance = 1e-8 * (1 + dataset.n_samples)
        self._score_family = lru_cache(_MOST_REMEMBERED)(partial(_score_family, kind, statistics, penalty))

    def score(self, batches: Batches, scores: Array, statistics: Array = NO_STATISTICS) -> None:
        self.score_in_time(batches, scores, statistics, None)

    def score_in_time(self, batches: Batches, scores: Array, statistics: Array, budget: Budget | None) -> bool:
        statistics[:] = 0
        for i, (child, parents) in enumerate(zip(*(part.tolist() for part in batches.families()))):
            if i and budget is not None and budget.out_of_time():
                return False
            scores[i] = self._score_family(child, tuple(parent for parent in parents if parent >= 0))
        return True

    def is_legal(self, children: Array, parents: Array) -> Array:
        return np.ones(len(children), np.bool_)

    def fitting_work(self, children: Array, n_parents: int) -> Array:
        return np.full(len(children), self.work(n_parents))

    def work(self, n_parents: int) -> float:
        return 100 + 0.02 * self.n_rows * (1 + n_parents)
