"""What the criteria of a discrete child share: counting each family of a batch."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._runtime._jit import dispatched, expanded
from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.counting._counting import NO_EXTRA, set_prefix
from ..stats.counting._index import Indexed, Workspace
from ._compiled import CompiledScore


class CountedScore(CompiledScore):
    most_parents = int(math.log2(MAX_TABLE_CELLS))

    def __init__(self, statistics: Statistics, n_threads: int) -> None:
        self.statistics, self.row_weight = statistics, 1 / statistics.dataset.n_copies
        super().__init__(statistics.dataset.n_states, statistics.dataset.codes.shape[1], n_threads)
        self.rounder = statistics.indexed.rounder
        self.tolerance = 1e-9 + 1e-11 * statistics.dataset.n_samples

    def work(self, n_parents: int) -> float:
        return super().work(n_parents) if self.statistics.dataset.weights is None else 0.3 + self.n_rows * 1e-3

    @cached_property
    def lightest(self) -> float:
        """The least that a filled cell counts, or 1 if that is more."""
        data = self.statistics.indexed
        return min(self.row_weight * (data.unit * float(data.weights.min()) if len(data.weights) else 1), 1)


@dispatched
def score_extra(state: Any, extra: int, n_configurations: float, n_states: int) -> Any:
    """Return the score and the statistic of the prefix with one more parent, or NO_EXTRA."""


@expanded
def load_prefix(data: Indexed, work: Workspace, parents: Array, child: int, without: int) -> float:
    """Make a family the prefix, and return the number of its parents' configurations."""
    length, n_configurations = np.int64(0), 1.0
    for parent in parents:
        if parent >= 0 and parent != without:
            work.prefix[length] = parent
            n_configurations *= data.n_states[parent]
            length += 1
    work.prefix[length] = data.own[child]
    set_prefix(work, length + 1)
    return n_configurations


def score_counted(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """The `score_batch` of a state with a `score_extra`, and the first five fields of a `LikelihoodState`."""
    data = state.data
    n_states, n_configurations = data.n_states[child], 1.0
    loaded = -1  # the parent that the prefix lacks, or the child if it lacks none
    most_gain = state.row_weight * data.total * math.log(n_states)
    # Removals come second, because each needs a prefix of its own.
    for removing in range(2):
        n_removals = 0
        for i in range(len(toggles)):
            toggle, is_parent = np.int64(toggles[i]), False
            for parent in parents:
                if parent < 0:
                    break
                is_parent |= parent == toggle
            n_removals += is_parent
            if is_parent != removing:
                continue
            without = toggle if removing else child
            if loaded != without:
                n_configurations, loaded = load_prefix(data, state.work, parents, child, without), without
            extra = NO_EXTRA if removing or toggle == child else toggle
            size = n_configurations if extra == NO_EXTRA else n_configurations * data.n_states[extra]
            score, statistic = -np.inf, 0.0
            added_penalty = state.penalty * (size - n_configurations) * (n_states - 1)
            if extra == NO_EXTRA or (size * n_states <= state.most_cells and added_penalty <= most_gain):
                score, statistic = score_extra(state, extra, size, n_states)
            scores[i] = score
            if len(statistics):
                statistics[i] = statistic
        if not n_removals:
            break
