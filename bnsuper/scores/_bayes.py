"""The marginal likelihood of a discrete child, averaged over the weight of its Dirichlet prior."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from .._runtime._jit import inlined, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._counting import cell_term, margin_term, tally
from ..stats._index import Indexed, Workspace, make_workspace
from ..stats._priors import CONCENTRATIONS
from ..stats._statistics import Statistics
from ._boxes import score_batch
from ._counted import CountedScore, score_counted, score_extra
from ._likelihood import best_likelihoods
from ._score import Families

_N = len(CONCENTRATIONS)
_MOST_MEMO_CELLS = 2**23
# Parents that give each row a configuration to itself cost ln r a row, as no parents do, and then gain ln r from each
# repeat. So each filled row of the table after the first is charged this share of ln r.
_ROW_CHARGE = 1 / 3
_COST_WITHOUT_MEMO = 30  # times that with it


@by_reference
class _Terms(NamedTuple):
    """The terms are added to ``sums``, one for each concentration.

    The tally gets the number of filled cells and rows, in which one that weighs under 1 counts as its weight.
    """

    memo: Array  # (kind, count, concentration), 0 until needed; kind 0 is for margins, the others for cells
    priors: Array  # (kind, concentration)
    log_gammas: Array  # of the priors
    kind: Array  # of the present child
    sums: Array
    row_weight: float
    rounder: float


@by_reference
class _State(NamedTuple):
    data: Indexed
    work: Workspace
    most_cells: int
    row_weight: float
    penalty: float
    terms: _Terms
    kind_of_states: Array


@subkernel
def _compute(row: Array, weight: float, priors: Array, log_gammas: Array, sign: float, rounder: float) -> None:
    for i in range(_N):
        row[i] = sign * (math.lgamma(priors[i] + weight) - log_gammas[i] + rounder - rounder)


@inlined
def _add(terms: _Terms, kind: int, n: int) -> float:
    weight = n * terms.row_weight
    if n:
        # Row 0 is scratch for the counts that are too large to remember.
        row = terms.memo[np.uint32(kind), np.uint32(n if n < terms.memo.shape[1] else 0)]
        if row[_N - 1] == 0 or n >= terms.memo.shape[1]:
            _compute(row, weight, terms.priors[kind], terms.log_gammas[kind], 1.0 if kind else -1.0, terms.rounder)
        for i in range(_N):
            terms.sums[i] += row[i]
    return (weight if weight < 1 else 1.0) + terms.rounder - terms.rounder


cell_term.register(_Terms)(lambda terms, n: _add(terms, terms.kind[0], n))
margin_term.register(_Terms)(lambda terms, n: _add(terms, np.int64(0), n))
score_batch.register(_State)(score_counted)


@score_extra.register(_State)
def _score_extra(state: _State, extra: int, n_configurations: float, n_states: int) -> tuple[float, float]:
    terms, sums = state.terms, state.terms.sums
    terms.kind[0] = state.kind_of_states[n_states]
    for i in range(_N):
        sums[i] = 0.0
    filled, peak, total = tally(state.data, state.work, extra, terms), -np.inf, 0.0
    for i in range(_N):
        peak = max(peak, sums[i])
    for i in range(_N):
        total += math.exp(sums[i] - peak) if sums[i] > peak - 36 else 0.0
    charge = _ROW_CHARGE * (filled.yz - 1) if filled.yz > 1 else 0.0
    score = peak + math.log(total / _N) - charge * math.log(n_states)
    return score + terms.rounder - terms.rounder, filled.xyz + charge


class AveragedDirichlet(CountedScore):
    """A family's statistic is its filled cells plus its charge, which is the least that it costs in units of ln r."""

    def __init__(self, statistics: Statistics, n_threads: int) -> None:
        super().__init__(statistics, n_threads)
        if statistics.indexed.unit != 1:  # fractional counts hardly ever recur
            self.families_per_call = max(self.families_per_call // _COST_WITHOUT_MEMO, 1)

    def make_state(self) -> _State:
        data, kinds = self.statistics.indexed, np.append(1, np.unique(self.n_states))
        memo = np.zeros((len(kinds), min(len(data.n_log_n), _MOST_MEMO_CELLS // (_N * len(kinds))), _N))
        priors, weight = np.array(CONCENTRATIONS) / kinds[:, None], self.row_weight * data.unit
        terms = _Terms(memo, priors, gammaln(priors), np.zeros(1, np.int64), np.empty(_N), weight, data.rounder)
        kind_of_states = 1 + kinds[1:].searchsorted(np.arange(kinds[-1] + 1))
        return _State(data, make_workspace(data), self.most_cells, self.row_weight, 0.0, terms, kind_of_states)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        return best_likelihoods(self, children, parents)

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        # A cell's first row is predicted with probability 1/r at most, and a share w of one with r^-w by Jensen's
        # inequality. More parents merge neither cells nor rows.
        return np.minimum(ceilings, -families.statistics * np.log(self.n_states[families.children]))

    def work(self, n_parents: int) -> float:
        return 0.1 + 1.5 * super().work(n_parents)
