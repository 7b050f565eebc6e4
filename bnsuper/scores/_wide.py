"""BIC and AIC on a table of many columns, where a batch tries nearly all of them as one more parent."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, subkernel
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.counting._counting import estimate_cells, list_rows
from ..stats.counting._sheets import MOST_SHEET_ROWS, SHEET_WIDTH, Sheets, count_sheets, make_sheets
from ._boxes import box_state, job_of_box, score_batch
from ._counted import load_prefix
from ._likelihood import LikelihoodState, PenalisedLikelihood

_FEWEST_COLUMNS, _FEWEST_TOGGLES, _MOST_CELLS, _MOST_BITS = 200, 64, 255, 2**16
_LISTING_COST, _SHEET_COST, _CELL_COST = 800, 300, 15  # measured, in popcounts


@by_reference
class _State(NamedTuple):
    plain: LikelihoodState
    sheets: Sheets
    counts: Array  # (cell, bit)
    stratum_ends: Array


@subkernel
def _score_plainly(
    plain: LikelihoodState, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array
) -> None:
    score_batch(plain, child, parents, toggles, scores, statistics)


@subkernel
def _count_ahead(state: _State, toggles: Array) -> int:
    """Count the toggles against the prefix, if that pays. Return the number of strata, or else 0."""
    data, work, starts = state.plain.data, state.plain.work, state.sheets.starts
    low = high = toggles[0]
    for toggle in toggles:
        low, high = toggle if toggle < low else low, toggle if toggle > high else high
    first, last = starts[low] // SHEET_WIDTH, starts[high + 1] // SHEET_WIDTH + 1
    n_cells = estimate_cells(data, work)
    one_by_one = len(toggles) * n_cells * starts[-1] // len(starts)
    if one_by_one < _LISTING_COST + (last - first) * (_SHEET_COST + _CELL_COST * n_cells):
        return 0
    n_cells, n_strata = list_rows(data, work), 0
    if not 0 < n_cells < len(state.counts):
        return 0
    count_sheets(state.sheets, first, last, work.sorted_rows[1], work.counts[: n_cells + 1], state.counts)
    for cell in range(n_cells):
        state.stratum_ends[n_strata] = cell + 1
        n_strata += cell + 1 == n_cells or work.cell_stratum[cell + 1] != work.cell_stratum[cell]
    return n_strata


@inlined
def _sums(state: _State, n_strata: int, first: int, end: int) -> tuple[float, float]:
    """Return `Tally.xyz` and `Tally.yz` of the variable that has these bits."""
    n_log_n, sizes, rests = state.plain.data.n_log_n, state.plain.work.cell_size, state.plain.work.cell_of_row
    xyz = yz = 0.0
    start = 0
    for stratum in range(n_strata):
        stop, bit = state.stratum_ends[stratum], first
        while bit < end:
            margin = last_margin = np.int64(0)
            for cell in range(start, stop):
                place = np.uint64(cell)
                n = np.int64(state.counts[place, np.uint64(bit)])
                rest = (sizes[place] if bit == first else rests[place]) - n
                xyz, margin = xyz + n_log_n[np.uint64(n)], margin + n
                if bit + 1 == end:
                    xyz, last_margin = xyz + n_log_n[np.uint64(rest)], last_margin + rest
                else:
                    rests[place] = rest
            yz += n_log_n[np.uint64(margin)] + n_log_n[np.uint64(last_margin)]
            bit += 1
        start = stop
    return xyz, yz


@score_batch.register(_State)
def _score_batch(state: _State, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    plain, data, starts = state.plain, state.plain.data, state.sheets.starts
    n_strata, n_configurations, n_states = 0, 1.0, data.n_states[child]
    if len(toggles) >= _FEWEST_TOGGLES:
        n_configurations = load_prefix(data, plain.work, parents, child, child)
        n_strata = _count_ahead(state, toggles)
    if not n_strata:
        _score_plainly(plain, child, parents, toggles, scores, statistics)
        return
    most_gain = plain.row_weight * data.total * math.log(n_states)
    for i in range(len(toggles)):
        toggle = np.uint32(toggles[i])
        first, end = starts[toggle], starts[toggle + np.uint32(1)]
        is_other = toggle == child or first == end
        for parent in parents:
            if parent < 0:
                break
            is_other |= parent == toggles[i]
        size, score, yz = n_configurations * (end - first + 1), -np.inf, 0.0
        if is_other:
            score = np.nan
        elif (
            size * n_states <= plain.most_cells
            and plain.penalty * (size - n_configurations) * (n_states - 1) <= most_gain
        ):
            xyz, yz = _sums(state, n_strata, first, end)
            score = plain.row_weight * (xyz - yz) - plain.penalty * size * (n_states - 1)
        scores[i] = score
        if len(statistics):
            statistics[i] = plain.row_weight * yz
    for i in range(len(toggles)):
        if math.isnan(scores[i]):  # these come last, since they load other prefixes
            _score_plainly(plain, child, parents, toggles[i : i + 1], scores[i : i + 1], statistics[i : i + 1])


def is_wide(statistics: Statistics) -> bool:
    dataset = statistics.dataset
    n_columns, n_rows = dataset.codes.shape
    is_plain = n_columns >= _FEWEST_COLUMNS and dataset.weights is None and not dataset.continuous
    fits = n_rows <= MOST_SHEET_ROWS and dataset.n_states.sum() <= _MOST_BITS
    return bool(is_plain and fits and not statistics.indexed.has_missing[:n_columns].any())


class WideLikelihood(PenalisedLikelihood):
    """Gives the same scores to the last bit."""

    @cached_property
    def _sheets(self) -> Sheets:
        return make_sheets(self.statistics.indexed, len(self.n_states))

    def _make_wide_state(self) -> _State:
        # The padding keeps the cells of one bit from competing for one place in the cache.
        counts = np.empty((_MOST_CELLS + 1, self._sheets.totals.size + 32), np.uint16)
        return _State(self.make_state(), self._sheets, counts, np.empty(_MOST_CELLS + 1, np.int64))

    def jobs(self) -> list[Job]:
        return [job_of_box(self._make_wide_state())]

    def new_box(self, member: int) -> Array:
        return box_state(self._make_wide_state(), self.edge_penalty)
