"""The penalised likelihood of a discrete child under a softmax or an ordered logit."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._utils._typing import Array
from ..stats._logistic import MOST_FEATURES, Fitter, fit_logistic, links_for, logistic_children, make_fitter, try_terms
from ..stats._statistics import Statistics
from ._boxes import score_batch
from ._compiled import CompiledScore
from ._score import Families
from ._screening import Memo, count_variants, estimate_addition, fit_variant, make_memo, score_screened


class _State(NamedTuple):
    fitter: Fitter
    memo: Memo


score_batch.register(_State)(score_screened)
count_variants.register(_State)(lambda state, child, n_parents: links_for(state.fitter, child, n_parents))
fit_variant.register(_State)(
    lambda state, child, n_parents, variant: fit_logistic(state.fitter, child, n_parents, variant)
)
estimate_addition.register(_State)(lambda state, parent: try_terms(state.fitter, parent, np.int64(0))[1:])


class LogisticScore(CompiledScore):
    """A family's statistic is its size. One that a table serves as well gets -inf, unlike its supersets."""

    most_parents = MOST_FEATURES - 1

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        dataset = statistics.dataset
        super().__init__(dataset.n_states, dataset.codes.shape[1], n_threads)
        self.statistics, self.penalty, self.tolerance = statistics, penalty, 1e-8 * (1 + dataset.n_samples)
        self.rounder = 1.5 * 2.0 ** math.ceil(math.log2(2**12 * max(dataset.n_samples, 1)))
        self.families_per_call = max(self.families_per_call // 100, 1)
        self._children = np.flatnonzero(logistic_children(dataset)).tolist()

    def make_state(self) -> Any:
        fitter = make_fitter(self.statistics.dataset, self.statistics.bases.terms, self.penalty, self._children)
        return _State(fitter, make_memo(fitter.family, self.rounder))

    def is_legal(self, children: Array, parents: Array) -> Array:
        return self.score_families(children, parents)[0] > -np.inf

    def work(self, n_parents: int) -> float:
        return 2 + self.n_rows * 2e-3 * float(self.n_states[self._children].mean()) * (1 + n_parents)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        return np.zeros(len(children))

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        return ceilings - self.penalty * (self.n_states[families.children] - 1)
