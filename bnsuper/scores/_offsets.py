"""The score of the families in which a parent with many labels acts by shrunken offsets."""

from typing import Any, NamedTuple

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.offsets._profile import WORTH, Profiler, profile_family
from ._boxes import job_of_box, score_batch
from ._compiled import CompiledScore, rounder_for
from ._toggles import list_toggled


@by_reference
class _State(NamedTuple):
    profiler: Profiler
    profile: int  # the address of `profile_family`
    number_of: Array
    rounder: float


@score_batch.register(_State)
def _score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    family = state.profiler.family
    for i, toggle in enumerate(toggles):
        size, _ = list_toggled(family, child, parents, np.int64(toggle))
        n_others, grouping, scores[i] = np.int64(0), np.int64(-1), -np.inf
        for slot in range(size):
            if state.number_of[family[slot]] >= 0:
                grouping = state.number_of[family[slot]]
            else:
                family[n_others] = family[slot]
                n_others += 1
        if n_others == size - 1:
            score = call_at(state.profile, state.profiler, child, n_others, grouping)
            if score > -np.inf and state.profiler.found[WORTH] > 0:
                scores[i] = score + state.rounder - state.rounder


def profiling_work(n_parents: int) -> float:
    return 8.0 + 4 * n_parents + n_parents**2


class OffsetsScore(CompiledScore):
    """A family gets -inf unless it has just one such parent, whose offsets pay."""

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        dataset = statistics.dataset
        super().__init__(dataset.n_states, dataset.codes.shape[1], n_threads)
        self.statistics, self.penalty, self.tolerance = statistics, penalty, 1e-8 * (1 + dataset.n_samples)
        self.rounder, self.most_parents = rounder_for(dataset.n_samples), len(dataset.n_states)
        groupings = statistics.groupings(penalty)
        assert groupings is not None
        self._number_of = groupings.number_of

    def _new_state(self) -> _State:
        return _State(self.statistics.new_profiler(self.penalty), 0, self._number_of, self.rounder)

    def make_state(self) -> _State:
        state = self._new_state()
        return state._replace(profile=address_of(profile_family, state.profiler))

    def jobs(self) -> list[Job]:
        state = self._new_state()
        return [job_of(profile_family, state.profiler), job_of_box(state)]

    def is_legal(self, children: Array, parents: Array) -> Array:
        return self.score_families(children, parents)[0] > -np.inf

    def work(self, n_parents: int) -> float:
        """Only the families with such a parent cost anything."""
        return min((1 + n_parents) * float(np.mean(self._number_of >= 0)), 1) * profiling_work(n_parents)
