"""The marginal likelihood of a discrete child, averaged over the weight of its Dirichlet prior."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from scipy.special import gammaln

from .._runtime._jit import inlined, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.counting._counting import cell_term, margin_term, tally
from ..stats.counting._index import Indexed, Workspace, make_workspace
from ..stats.counting._priors import CONCENTRATIONS
from ._boxes import score_batch
from ._counted import CountedScore, score_counted, score_extra
from ._likelihood import best_likelihoods
from ._score import Families

_N = len(CONCENTRATIONS)
_MOST_MEMO_CELLS = 2**23
_CELLS, _MARGINS = range(2)
_FILLED, _IS_KNOWN, _WIDTH = _N, _N + 1, _N + 3  # a row of the memo, padded to whole vectors
# Parents that give each row a configuration to itself cost ln r a row, as no parents do, and then gain ln r from each
# repeat. So each filled row of the table after the first is charged this share of ln r.
_ROW_CHARGE = 1 / 3
_COST_WITHOUT_MEMO = 30  # times that with it


@by_reference
class _Terms(NamedTuple):
    """The tally only lists the counts. Their terms are then added to ``sums``, one for each concentration."""

    memo: Array  # (kind, count, entry), 0 until needed; kind 0 is for margins, the others for cells
    priors: Array  # (kind, concentration)
    log_gammas: Array  # of the priors
    listed: Array  # the counts of the filled cells, and of the filled margins
    sums: Array
    scratch: Array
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


@intrinsic
def _add_rows(typing_context: Any, table: Any, rows: Any, sums: Any) -> Any:
    """Add some rows of a table to ``sums``, which stay in registers meanwhile. Row 0 stands for any past the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, rows, sums = (
            context.make_array(kind)(context, builder, array) for kind, array in zip(signature.args, arguments)
        )
        word, vector = rows.nitems.type, ir.VectorType(ir.DoubleType(), _WIDTH).as_pointer()
        total = cgutils.alloca_once_value(builder, builder.load(builder.bitcast(sums.data, vector), align=8))
        with cgutils.for_range(builder, rows.nitems) as loop:
            number = builder.zext(builder.load(builder.gep(rows.data, [loop.index])), word)
            first = builder.mul(number, word(_WIDTH))
            first = builder.select(builder.icmp_unsigned("<", first, table.nitems), first, word(0))
            row = builder.load(builder.bitcast(builder.gep(table.data, [first]), vector), align=8)
            builder.store(builder.fadd(builder.load(total), row), total)
        builder.store(builder.load(total), builder.bitcast(sums.data, vector), align=8)

    return types.void(table, rows, sums), emit


@inlined
def _note(terms: _Terms, side: int, n: int, place: int) -> float:
    """Empty cells come at random, so they are passed over without a branch."""
    terms.listed[side, np.uint64(place)] = n
    return np.float64(n > 0)


@subkernel
def _add_missing(terms: _Terms, counts: Array, kind: int) -> None:
    """Add the terms that the memo lacked, and only then remember them, since a count may come twice."""
    memo = terms.memo[kind]
    for n in counts:
        is_kept = n < len(memo)
        if not is_kept or not memo[n, _IS_KNOWN]:
            row, weight = memo[n] if is_kept else terms.scratch, n * terms.row_weight
            for i in range(_N if not is_kept or not row[_N - 1] else 0):
                term = math.lgamma(terms.priors[kind, i] + weight) - terms.log_gammas[kind, i]
                row[i] = (1.0 if kind else -1.0) * (term + terms.rounder - terms.rounder)
            row[_FILLED] = (weight if weight < 1 else 1.0) + terms.rounder - terms.rounder
            for i in range(_IS_KNOWN):
                terms.sums[i] += row[i]
    for n in counts:
        if n < len(memo):
            memo[n, _IS_KNOWN] = 1.0


@inlined
def _add_terms(terms: _Terms, side: int, n_listed: float, kind: int) -> float:
    """Add the terms of the listed counts to ``sums``. Return their number, with the weight of any that is under 1."""
    counts = terms.listed[side, : np.int64(n_listed)]
    terms.sums[_FILLED] = terms.sums[_IS_KNOWN] = 0.0
    _add_rows(terms.memo[kind], counts, terms.sums)
    if terms.sums[_IS_KNOWN] < n_listed:
        _add_missing(terms, counts, kind)
    return terms.sums[_FILLED]


cell_term.register(_Terms)(lambda terms, n, place: _note(terms, np.int64(_CELLS), n, place))
margin_term.register(_Terms)(lambda terms, n, place: _note(terms, np.int64(_MARGINS), n, place))
score_batch.register(_State)(score_counted)


@score_extra.register(_State)
def _score_extra(state: _State, extra: int, n_configurations: float, n_states: int) -> tuple[float, float]:
    terms, sums, peak, total = state.terms, state.terms.sums, -np.inf, 0.0
    for i in range(_N):
        sums[i] = 0.0
    filled = tally(state.data, state.work, extra, terms)
    n_cells = _add_terms(terms, np.int64(_CELLS), filled.xyz, state.kind_of_states[n_states])
    n_margins = _add_terms(terms, np.int64(_MARGINS), filled.yz, np.int64(0))
    for i in range(_N):
        peak = max(peak, sums[i])
    for i in range(_N):
        total += math.exp(sums[i] - peak) if sums[i] > peak - 36 else 0.0
    charge = _ROW_CHARGE * (n_margins - 1) if n_margins > 1 else 0.0
    score = peak + math.log(total / _N) - charge * math.log(n_states)
    return score + terms.rounder - terms.rounder, n_cells + charge


class AveragedDirichlet(CountedScore):
    """A family's statistic is its filled cells plus its charge, which is the least that it costs in units of ln r."""

    def __init__(self, statistics: Statistics, n_threads: int) -> None:
        super().__init__(statistics, n_threads)
        if statistics.indexed.unit != 1:  # fractional counts hardly ever recur
            self.families_per_call = max(self.families_per_call // _COST_WITHOUT_MEMO, 1)

    def make_state(self) -> _State:
        data, kinds = self.statistics.indexed, np.append(1, np.unique(self.n_states))
        memo = np.zeros((len(kinds), min(len(data.n_log_n), _MOST_MEMO_CELLS // (_WIDTH * len(kinds))), _WIDTH))
        priors, weight = np.array(CONCENTRATIONS) / kinds[:, None], self.row_weight * data.unit
        listed = np.empty((2, self.n_rows + 1), np.int32)
        terms = _Terms(memo, priors, gammaln(priors), listed, np.zeros(_WIDTH), np.zeros(_WIDTH), weight, data.rounder)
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
