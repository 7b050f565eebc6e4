"""BIC and AIC of a discrete child: its log-likelihood, less a penalty for each parameter."""

from typing import NamedTuple, Self

import numpy as np

from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.counting._counting import likelihood_terms, prefix_length, tally
from ..stats.counting._index import Indexed, Workspace, make_workspace
from ..stats.counting._subsets import NO_SUBSETS, SubsetSums, make_subset_sums, place_of
from ._boxes import score_batch
from ._counted import CountedScore, score_counted, score_extra
from ._score import Families


@by_reference
class LikelihoodState(NamedTuple):
    data: Indexed
    work: Workspace
    most_cells: int
    row_weight: float
    penalty: float
    known: SubsetSums


score_batch.register(LikelihoodState)(score_counted)


@score_extra.register(LikelihoodState)
def _score_extra(state: LikelihoodState, extra: int, n_configurations: float, n_states: int) -> tuple[float, float]:
    known, prefix, length = state.known, state.work.prefix, prefix_length(state.work)
    is_kept, of_family, of_parents, xyz, yz = length < known.most_members, 0, 0, 0.0, 0.0
    if is_kept:
        of_family, of_parents = place_of(known, prefix[:length], extra), place_of(known, prefix[: length - 1], extra)
        xyz, yz = known.sums[of_family], known.sums[of_parents]
    if not (xyz and yz):
        sums = tally(state.data, state.work, extra, likelihood_terms(state.data))
        xyz, yz = sums.xyz, sums.yz
        if is_kept:
            known.sums[of_family], known.sums[of_parents] = xyz, yz
    penalty = state.penalty * n_configurations * (n_states - 1)
    return state.row_weight * (xyz - yz) - penalty, state.row_weight * yz


class PenalisedLikelihood(CountedScore):
    """A family's statistic is the sum of n ln n over its parents' configurations."""

    _known = NO_SUBSETS

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        super().__init__(statistics, n_threads)
        self.penalty = penalty + self.rounder - self.rounder

    def make_state(self) -> LikelihoodState:
        return LikelihoodState(
            self.statistics.indexed,
            make_workspace(self.statistics.indexed),
            self.most_cells,
            self.row_weight,
            self.penalty,
            self._known,
        )

    def for_all_subsets(self, max_parents: int) -> Self:
        if self.statistics.indexed.has_missing.any():  # the rows would depend on which member is the child
            return self
        other = self._without_boxes()
        other._known = make_subset_sums(len(self.n_states), max_parents + 1)
        return other

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        return best_likelihoods(self, children, parents)

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        return ceilings - 2 * self._penalties(families)

    def room_to_grow(
        self, families: Families, ceilings: Array, members: Array, statistics_without: Array, margin: float
    ) -> Array:
        penalties = self._penalties(families)
        # A parent adds no more likelihood than its entropy given the others (de Campos et al., 2018).
        entropies = statistics_without - families.statistics[:, None]
        worth = ((entropies + margin) / (1 - 1 / self.n_states[members])).min(axis=1, initial=np.inf)
        room = np.minimum(ceilings - families.best + margin, worth)
        return np.divide(room, penalties, out=np.full(len(room), np.inf), where=penalties > 0)

    def _penalties(self, families: Families) -> Array:
        return self.penalty * families.n_configurations * (self.n_states[families.children] - 1)


def best_likelihoods(score: CountedScore, children: Array, parents: Array | None) -> Array:
    """Return each family's log-likelihood, which no criterion of counts exceeds with any subset of its parents."""
    if parents is None:
        return np.zeros(len(children))
    return PenalisedLikelihood(score.statistics, 0.0, score.team.size).score_families(children, parents)[0]
