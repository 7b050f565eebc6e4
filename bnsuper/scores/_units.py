"""The score of a table whose rows belong to units.

A child that is constant within units is scored on one row of each. Any other takes offsets if they pay, given its
parents. If they do not, its errors are independent, and it gets the ordinary score with all its kinds of model.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from .._runtime._addresses import address_of, call_at
from .._runtime._budget import Budget
from .._runtime._records import by_reference
from .._utils._typing import Array, Dag
from ..stats._statistics import Statistics
from ..stats.offsets._profile import WORTH, Profiler, profile_family
from ._boxes import holding, score_batch, score_boxed
from ._compiled import CompiledScore
from ._offsets import profiling_work
from ._score import NO_STATISTICS, Batches
from ._toggles import list_toggled

_OF_ROWS, _OF_UNITS = range(2)


@by_reference
class _State(NamedTuple):
    boxes: Array  # of the ordinary score on the rows, and on the units; none to leave NaN where those apply
    profiler: Profiler
    profile: int  # the address of `profile_family`
    is_constant: Array
    for_edge: Array  # by parent
    if_unheld: Array  # by child: the score of a family that is too large for offsets, or NaN for the ordinary one
    offered: Array  # scratch, as are the next two
    places: Array
    latest: Array
    rounder: float


@score_batch.register(_State)
def _score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    profiler = state.profiler
    for first in range(0, len(toggles), len(state.latest)):
        n_offered = 0
        for i in range(first, min(first + len(state.latest), len(toggles))):
            scores[i] = np.nan
            if not state.is_constant[child]:
                size, _ = list_toggled(profiler.family, child, parents, np.int64(toggles[i]))
                score = call_at(state.profile, profiler, child, size, np.int64(0))
                if score == -np.inf:
                    score = state.if_unheld[child]
                elif profiler.found[WORTH] <= 0:
                    score = np.nan
                for parent in profiler.family[:size]:
                    score -= state.for_edge[parent]
                scores[i] = score + state.rounder - state.rounder
            if np.isnan(scores[i]):
                state.offered[n_offered], state.places[n_offered] = toggles[i], i
                n_offered += 1
        if n_offered and len(state.boxes):
            box, latest = state.boxes[_OF_UNITS if state.is_constant[child] else _OF_ROWS], state.latest[:n_offered]
            score_boxed(box, child, parents, state.offered[:n_offered], latest, latest[:0])
            for i in range(n_offered):
                scores[state.places[i]] = latest[i]


class UnitScore(CompiledScore):
    """Its parts charge for their own edges. It has no bounds."""

    fits_families = True

    def __init__(self, of_rows: CompiledScore, of_units: CompiledScore, statistics: Statistics, penalty: float) -> None:
        super().__init__(of_rows.n_states, of_rows.n_rows, of_rows.team.size)
        assert statistics.dataset.units is not None
        self._parts, self.statistics, self.penalty = [of_rows, of_units], statistics, penalty
        self._is_constant, self.is_continuous = statistics.dataset.units.is_constant, of_rows.is_continuous
        self.offset, self.rounder, self.tolerance = of_rows.offset, of_rows.rounder, max(of_rows.tolerance, 1e-6)
        self.most_parents, self.most_to_swap = of_rows.most_parents, of_rows.most_to_swap
        self.has_estimates = of_rows.has_estimates or of_units.has_estimates
        self.families_per_call = min(of_rows.families_per_call, 10_000)
        self._for_edge = np.where(self._is_constant, of_units.edge_penalty, of_rows.edge_penalty)
        self._if_unheld = self._scores_if_unheld()
        self._offsets_alone = self._with_parts([])

    def _scores_if_unheld(self) -> Array:
        """A child with levels must not escape its offsets by a family that is too large for them."""
        profiler, scores = self.statistics.new_profiler(self.penalty, by_unit=True), np.full(len(self.n_states), np.nan)
        for child in range(len(scores)):
            if (alone := profile_family(profiler, child, 0, 0)) > -np.inf and profiler.found[WORTH] > 0:
                scores[child] = alone - self.statistics.dataset.n_samples
        return scores

    def _with_parts(self, parts: list[Any]) -> Self:
        other = self._without_boxes()
        other._parts = parts
        return other

    def state_for(self, member: int) -> _State:
        boxes, p = [part.new_box(member) for part in self._parts], len(self.n_states)
        words = holding(np.array(boxes) if boxes else np.empty((0, 0), np.int64), boxes)
        profiler = self.statistics.new_profiler(self.penalty, by_unit=True)
        marks = self._is_constant, self._for_edge, self._if_unheld
        scratch = np.empty(p, np.int32), np.empty(p, np.int64), np.empty(p)
        return _State(words, profiler, address_of(profile_family, profiler), *marks, *scratch, self.rounder)

    def make_state(self) -> _State:
        return self.state_for(0)

    def limit_cells(self, most_cells: int) -> None:
        super().limit_cells(most_cells)
        for part in self._parts:
            part.limit_cells(most_cells)

    def _by_part(self, children: Array) -> list[tuple[CompiledScore, Array]]:
        is_constant = self._is_constant[children]
        return [(part, own) for part, own in zip(self._parts, (~is_constant, is_constant)) if own.any()]

    def score_in_time(self, batches: Batches, scores: Array, statistics: Array, budget: Budget | None) -> bool:
        if not len(statistics):
            return super().score_in_time(batches, scores, statistics, budget)
        if not self._offsets_alone.score_in_time(batches, scores, NO_STATISTICS, budget):
            return False
        (children, parents), is_open, statistics[:] = batches.families(), np.isnan(scores), 0
        for part, is_own in self._by_part(children):
            (places,) = np.nonzero(is_own & is_open)
            some, own = Batches.of_families(children[places], parents[places]), np.zeros(len(places))
            if len(places) and not part.score_in_time(some, own, part.new_statistics(len(places)), budget):
                return False
            scores[places] = own
        return True

    def is_legal(self, children: Array, parents: Array) -> Array:
        """A unit that is new has no offset, so the ordinary models must hold each family too."""
        is_legal = np.zeros(len(children), np.bool_)
        for part, is_own in self._by_part(children):
            is_legal[is_own] = part.is_legal(children[is_own], parents[is_own])
        return is_legal

    def is_dead_end(self, children: Array, scores: Array) -> Array:
        return np.zeros(len(children), np.bool_)

    def plain_families(self, dag: Dag) -> Dag:
        return self._parts[_OF_ROWS].plain_families(dag)

    def sketch(self) -> Self:
        return self._with_parts([part.sketch() for part in self._parts])

    def work(self, n_parents: int) -> float:
        return profiling_work(n_parents) + self._parts[_OF_ROWS].work(n_parents)

    def fitting_work(self, children: Array, n_parents: int) -> Array:
        work = np.zeros(len(children))
        for part, is_own in self._by_part(children):
            work[is_own] = part.fitting_work(children[is_own], n_parents)
        return profiling_work(n_parents) + work * np.isnan(self._if_unheld[children])
