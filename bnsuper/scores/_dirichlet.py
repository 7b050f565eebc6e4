"""BDeu and K2: the marginal likelihood of a discrete child under a Dirichlet prior."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.counting._counting import cell_term, margin_term, tally
from ..stats.counting._index import Indexed, Workspace, make_workspace
from ._boxes import score_batch
from ._counted import CountedScore, score_counted, score_extra
from ._likelihood import best_likelihoods
from ._score import Families

_MEMO_SIZE = 256


@by_reference
class _Terms(NamedTuple):
    memo: Array  # (2, count), for cells and for their margins; NaN until needed
    priors: Array  # the pseudo-counts that the memo holds for
    row_weight: float
    rounder: float


@by_reference
class _State(NamedTuple):
    data: Indexed
    work: Workspace
    most_cells: int
    row_weight: float
    terms: _Terms
    per_table: float  # pseudo-rows, spread evenly over the cells
    per_cell: float
    penalty: float = 0.0


@subkernel
def _log_gamma_ratio(prior: float, weight: float, rounder: float) -> float:
    return math.lgamma(prior + weight) - math.lgamma(prior) + rounder - rounder


@inlined
def _term(terms: _Terms, kind: int, n: int) -> float:
    if n < _MEMO_SIZE and not math.isnan(terms.memo[kind, np.uint32(n)]):
        return terms.memo[kind, np.uint32(n)]
    term = _log_gamma_ratio(terms.priors[kind], n * terms.row_weight, terms.rounder)
    if n < _MEMO_SIZE:
        terms.memo[kind, n] = term
    return term


cell_term.register(_Terms)(lambda terms, n, place: _term(terms, 0, n))
margin_term.register(_Terms)(lambda terms, n, place: _term(terms, 1, n))
score_batch.register(_State)(score_counted)


@score_extra.register(_State)
def _score_extra(state: _State, extra: int, n_configurations: float, n_states: int) -> tuple[float, float]:
    terms, prior = state.terms, max(state.per_table / (n_configurations * n_states) + state.per_cell, 1e-300)
    if terms.priors[0] != prior or terms.priors[1] != prior * n_states:
        terms.priors[0], terms.priors[1] = prior, prior * n_states
        for n in range(_MEMO_SIZE):
            terms.memo[0, n] = terms.memo[1, n] = np.nan
    sums = tally(state.data, state.work, extra, terms)
    return sums.xyz - sums.yz, float(sums.n_filled)


class Dirichlet(CountedScore):
    """A family's statistic is its number of filled cells."""

    def __init__(self, statistics: Statistics, per_table: float, per_cell: float, n_threads: int = 1) -> None:
        super().__init__(statistics, n_threads)
        self._prior = float(per_table), float(per_cell)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        return best_likelihoods(self, children, parents)

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        # The first row of each cell is predicted with probability 1/r at most, and more parents never merge cells.
        return np.minimum(ceilings, -self.lightest * families.statistics * np.log(self.n_states[families.children]))

    def make_state(self) -> _State:
        data = self.statistics.indexed
        terms = _Terms(np.empty((2, _MEMO_SIZE)), np.zeros(2), self.row_weight * data.unit, data.rounder)
        return _State(data, make_workspace(data), self.most_cells, self.row_weight, terms, *self._prior)
