"""Branch-and-cut for problems with hundreds of variables in doubt."""

import numpy as np

from ..._runtime._budget import Budget
from ..._utils._typing import Array
from ._branch_and_cut import BranchAndCut, Stall
from ._cuts import Cluster
from ._separation import Support, find_clusters, find_cycles

_SMALL_CLUSTER, _MEDIUM_CLUSTER = 6, 40
_MEDIUM_SEEDS, _NODE_CLUSTER_SEEDS, _NODE_CYCLE_SEEDS = 20, 150, 60
_MOST_PRESSURE = 1.0  # from one cut, in units of the score
_MOST_LARGE_CLUSTERS = 8  # per round: each fills a long row of the LP


def separate_everywhere(support: Support, rng: np.random.Generator, budget: Budget) -> list[Cluster]:
    """Look for small violated clusters at every variable, and for larger ones at a few."""
    n = len(support.region)
    budget.spend(10 * n)
    small = find_clusters(support, rng, 1, budget, n, _SMALL_CLUSTER)
    return small + find_cycles(support, rng) + find_clusters(support, rng, 1, budget, _MEDIUM_SEEDS)


def without_weak_giants(charges: dict[Cluster, float]) -> list[Cluster]:
    giants = sorted((cluster for cluster in charges if len(cluster[1]) > _MEDIUM_CLUSTER), key=charges.__getitem__)
    return [cluster for cluster in charges if len(cluster[1]) <= _MEDIUM_CLUSTER] + giants[-_MOST_LARGE_CLUSTERS:]


class PlungingTree(BranchAndCut):
    """Follows the LP from each node down to a leaf.

    That finds DAGs that the ordering search misses, since it cannot turn a long path around. And an LP
    starts best from the basis of its parent.
    """

    _root_stall = Stall(3, 0.1)
    _heuristic_share = 0.03
    _plunges, _uses_gomory = True, False  # their long rows slow each LP by more than they gain

    def _separate(self, support: Support, is_thorough: bool, budget: Budget) -> list[Cluster]:
        if is_thorough:
            return separate_everywhere(support, self._rng, budget)
        budget.spend(4 * len(support.region))
        small = find_clusters(support, self._rng, 1, budget, _NODE_CLUSTER_SEEDS, _SMALL_CLUSTER, largest_k=2)
        return small + find_cycles(support, self._rng, _NODE_CYCLE_SEEDS)

    def _worth_adding(self, charges: dict[Cluster, float]) -> list[Cluster]:
        return without_weak_giants(charges)

    def _fractional_edges(self) -> list[tuple[int, float]]:
        """Most such edges could point either way for nothing, so prefer those between contested variables."""
        pressure = self._pressure().tolist()

        def promise(pair: tuple[int, float]) -> float:
            source, target = divmod(pair[0], len(pressure))
            return float(self._costs.promise(*pair) * pressure[source] * pressure[target])

        return sorted(super()._fractional_edges(), key=promise, reverse=True)

    def _pressure(self) -> Array:
        """Sum for each variable the multipliers of its cuts that have three or more undecided members."""
        relaxation = self._relaxation
        n, children = relaxation.candidates.n_variables, relaxation.candidates.children
        binds = relaxation.multipliers > 1e-9
        cuts, multipliers = relaxation.cuts.select(binds), np.minimum(relaxation.multipliers[binds], _MOST_PRESSURE)
        rows = np.repeat(np.arange(len(multipliers)), np.diff(cuts.starts))
        codes = rows * n + np.concatenate([children, np.arange(n)])[cuts.columns]
        rows, members = np.divmod(codes[np.diff(codes, prepend=-1) != 0], n)
        is_undecided = np.bincount(children[relaxation.solution()[0]], minlength=n) > 1
        counts = np.bincount(rows, is_undecided[members], len(multipliers)) > 2
        return np.bincount(members, (multipliers * counts)[rows], n) + 1e-6
