"""The criteria, by name."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..stats._statistics import Statistics
from ._compiled import CompiledScore
from ._dirichlet import Dirichlet
from ._likelihood import PenalisedLikelihood


class Criterion(NamedTuple):
    name: str = "bic"
    equivalent_sample_size: float = 1.0

    def on(self, statistics: Statistics, n_threads: int = 1) -> CompiledScore:
        return CRITERIA[self.name](statistics, self, n_threads)

    def score_alone(self, dataset: Dataset, columns: Array) -> float:
        """Score some columns without parents, each on the rows that know it."""
        if not columns.any():
            return 0.0
        alone = Statistics(Dataset(dataset.codes[columns], dataset.n_states[columns]))
        return self.on(alone).score_dag([()] * int(np.count_nonzero(columns)))


def bic_penalty(statistics: Statistics) -> float:
    return math.log(statistics.dataset.n_rows) / 2


CRITERIA: dict[str, Callable[[Statistics, Criterion, int], CompiledScore]] = {
    "bic": lambda data, _, n_threads: PenalisedLikelihood(data, bic_penalty(data), n_threads),
    "aic": lambda data, _, n_threads: PenalisedLikelihood(data, 1.0, n_threads),
    "bdeu": lambda data, criterion, n_threads: Dirichlet(data, criterion.equivalent_sample_size, 0, n_threads),
    "k2": lambda data, _, n_threads: Dirichlet(data, 0, 1, n_threads),
}
