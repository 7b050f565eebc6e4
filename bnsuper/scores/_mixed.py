"""Scores of mixed data. A continuous child is regressed, and a discrete one counted on its parents' bins."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._runtime._jit import expanded, kernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats.counting._index import Indexed, Workspace
from ..stats.gaussian._regression import Regressor, fit_family, highest_log_density, make_regressor, n_parameters
from ._boxes import score_batch
from ._counted import CountedScore
from ._gaussian import CEILING_SLACK, ContinuousScore, needs_cap
from ._score import Families
from ._toggles import list_toggled


@by_reference
class _State(NamedTuple):
    counted: Any  # the state of the discrete children's score
    tools: Regressor
    penalty: float
    caps: Array  # on each child's continuous parents
    rounder: float


@expanded
def _count_parents(tools: Regressor, data: Indexed, length: int) -> tuple[int, float]:
    """Return the number of the listed family's continuous parents, and that of its strata."""
    k, n_strata = 0, 1.0
    for parent in tools.family[:length]:
        k += tools.column_of[parent] >= 0
        n_strata *= data.n_states[parent] if tools.column_of[parent] < 0 else 1
    return k, n_strata


@expanded
def _own_rows(tools: Regressor, data: Indexed, child: int) -> int:
    """Leave out the rows in which the child was set."""
    tools.needed[0] = data.own[child]
    return np.int64(data.own[child] != child)


@score_batch.register(_State)
def _score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    tools, data = state.tools, state.counted.data
    if tools.column_of[child] < 0:
        score_batch(state.counted, child, parents, toggles, scores, statistics)
        return
    most_gain = data.total / tools.n_copies * (1 - math.log(tools.floor[tools.column_of[child]]) / 2)
    for i in range(len(toggles)):
        length, is_added = list_toggled(tools.family, child, parents, np.int64(toggles[i]))
        k, n_strata = _count_parents(tools, data, length)
        size, scores[i] = n_parameters(tools, child, n_strata, k), -np.inf
        is_legal = k <= state.caps[child] and n_strata * (k + 2) <= state.counted.most_cells
        if not is_added or (is_legal and state.penalty * n_strata / 2 <= max(most_gain, 0) + state.penalty):
            n_used = length * (k <= state.caps[child])
            fit = fit_family(tools, data, state.counted.work, child, n_used, _own_rows(tools, data, child))
            scores[i] = fit.log_likelihood - state.penalty * size + state.rounder - state.rounder
        if len(statistics):
            statistics[i] = size


@kernel
def _ceiling(tools: Regressor, data: Indexed, work: Workspace, child: int, n_parents: int) -> float:
    return fit_family(tools, data, work, child, n_parents, _own_rows(tools, data, child)).ceiling


class MixedScore(ContinuousScore):
    """A continuous child's statistic is its number of parameters, each of which costs ``penalty``."""

    def __init__(self, counted: CountedScore, penalty: float) -> None:
        super().__init__(counted.statistics, counted.n_rows, counted.team.size, needs_cap(counted.statistics, penalty))
        self.counted, self.penalty = counted, penalty
        self.most_parents += counted.most_parents
        self.families_per_call = counted.families_per_call

    def make_state(self) -> Any:
        tools, self.counted.most_cells = make_regressor(self.statistics.dataset), self.most_cells
        return _State(self.counted.make_state(), tools, self.penalty, self.caps, self.rounder)

    def is_legal(self, children: Array, parents: Array) -> Array:
        is_measured, is_counted = (
            (parents >= 0) & self.is_continuous[parents],
            (parents >= 0) & ~self.is_continuous[parents],
        )
        k, n_strata = is_measured.sum(axis=1), np.where(is_counted, self.n_states[parents], 1).prod(axis=1, dtype=float)
        can_regress = (k <= self.caps[children]) & (n_strata * (k + 2) <= self.most_cells)
        return np.where(self.is_continuous[children], can_regress, super().is_legal(children, parents))

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        is_discrete, ceilings = ~self.is_continuous[children], np.empty(len(children))
        ceilings[is_discrete] = self.counted.ceilings(
            children[is_discrete], None if parents is None else parents[is_discrete]
        )
        counted, tools = self.counted.make_state(), make_regressor(self.statistics.dataset, wants_ceiling=True)
        for i in np.flatnonzero(~is_discrete):
            if parents is None:
                n_own = self.statistics.dataset.own_weights(children[i]).sum()
                ceilings[i] = n_own * highest_log_density(tools.floor[tools.column_of[children[i]]])
            else:
                tools.family[: parents.shape[1]], length = parents[i], int(np.count_nonzero(parents[i] >= 0))
                ceilings[i] = (
                    _ceiling(tools, counted.data, counted.work, int(children[i]), length)
                    + CEILING_SLACK * self.n_samples
                )
        return ceilings

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        regressed = ceilings - self.penalty * (families.statistics + 1)
        return np.where(
            self.is_continuous[families.children], regressed, self.counted.superset_bounds(families, ceilings)
        )

    def room_to_grow(
        self, families: Families, ceilings: Array, members: Array, statistics_without: Array, margin: float
    ) -> Array:
        arguments = families, ceilings, members, statistics_without, margin
        return np.where(
            self.is_continuous[families.children],
            super().room_to_grow(*arguments),
            self.counted.room_to_grow(*arguments),
        )
