"""The marginal likelihood of a discrete child, averaged over the weight of its Dirichlet prior."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, subkernel
from .._utils._typing import Array
from ..stats._counting import cell_term, margin_term, tally
from ..stats._index import Indexed, Workspace, make_workspace
from ..stats._priors import CONCENTRATIONS
from ._boxes import score_batch
from ._counted import score_counted, score_extra
from ._dirichlet import MarginalLikelihood

_N = len(CONCENTRATIONS)
_MOST_MEMO_CELLS = 2**23


class _Terms(NamedTuple):
    """The terms are added to ``sums``, one for each concentration, and not to the tally."""

    memo: Array  # (kind, count, concentration), 0 until needed; kind 0 is for margins, the others for cells
    states_of_kind: Array
    kind: Array  # of the present child
    sums: Array
    row_weight: float
    rounder: float


class _State(NamedTuple):
    data: Indexed
    work: Workspace
    most_cells: int
    row_weight: float
    penalty: float
    terms: _Terms
    kind_of_states: Array


@subkernel
def _compute(row: Array, weight: float, n_states: int, sign: float, rounder: float) -> None:
    for i in range(_N):
        prior = CONCENTRATIONS[i] / n_states
        row[i] = sign * (math.lgamma(prior + weight) - math.lgamma(prior) + rounder - rounder)


@inlined
def _add(terms: _Terms, kind: int, n: int) -> float:
    if n:
        # Row 0 is scratch for the counts that are too large to remember.
        row = terms.memo[np.uint32(kind), np.uint32(n if n < terms.memo.shape[1] else 0)]
        if row[_N - 1] == 0 or n >= terms.memo.shape[1]:
            _compute(row, n * terms.row_weight, terms.states_of_kind[kind], 1.0 if kind else -1.0, terms.rounder)
        for i in range(_N):
            terms.sums[i] += row[i]
    return 0.0


cell_term.register(_Terms)(lambda terms, n: _add(terms, terms.kind[0], n))
margin_term.register(_Terms)(lambda terms, n: _add(terms, np.int64(0), n))
score_batch.register(_State)(score_counted)


@score_extra.register(_State)
def _score_extra(state: _State, extra: int, n_configurations: float, n_states: int) -> tuple[float, float]:
    terms, sums = state.terms, state.terms.sums
    terms.kind[0] = state.kind_of_states[n_states]
    for i in range(_N):
        sums[i] = 0.0
    n_filled, peak, total = tally(state.data, state.work, extra, terms).n_filled, -np.inf, 0.0
    for i in range(_N):
        peak = max(peak, sums[i])
    for i in range(_N):
        total += math.exp(sums[i] - peak) if sums[i] > peak - 36 else 0.0
    return peak + math.log(total / _N) + terms.rounder - terms.rounder, float(n_filled)


class AveragedDirichlet(MarginalLikelihood):
    def make_state(self) -> _State:
        data, kinds = self.statistics.indexed, np.append(1, np.unique(self.n_states))
        memo = np.zeros((len(kinds), min(len(data.n_log_n), _MOST_MEMO_CELLS // (_N * len(kinds))), _N))
        terms = _Terms(memo, kinds, np.zeros(1, np.int64), np.empty(_N), self.row_weight * data.unit, data.rounder)
        kind_of_states = 1 + kinds[1:].searchsorted(np.arange(kinds[-1] + 1))
        return _State(data, make_workspace(data), self.most_cells, self.row_weight, 0.0, terms, kind_of_states)

    def work(self, n_parents: int) -> float:
        return 0.1 + 1.5 * super().work(n_parents)
