"""Branch-and-cut that lists equivalence classes, best first.

A class is *listed* once no open node can beat it, and a cut then removes all its DAGs at once. The tree splits on
*features*: whether some two or three variables are one of them and its parents. Equivalent DAGs have the same
features (Studený, Hemmecke and Lindner, 2010), so no such split divides a class, however many DAGs tie in it.
"""

import heapq
import math
from collections import defaultdict
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import topological_order
from ..._runtime._budget import Budget
from ..._runtime._progress import Progress
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._ascent import ascend
from ._branch_and_cut import PseudoCosts
from ._classes import Pattern, Ranking
from ._cuts import Cluster, CutWriter
from ._gomory import gomory_cuts
from ._listing_relaxation import Feature, ListingRelaxation, having_feature
from ._separation import Support, find_clusters, find_cycles, find_pairs, make_support, round_to_order

_MOST_TREE_BYTES, _NODE_OVERHEAD_BYTES = 2**30, 600
_MOST_FIRST_PAIRS = 4  # per variable
_FEW_CUTS = 10
_AT_ROOT, _AT_NODE = (10, 0.03), (1, 0.2)  # cutting stops once so many rounds close less than this share of the gap
_SHRINK_BELOW = 0.6  # the share of living candidates at which the root's LP is rebuilt without the others
_WHOLE = 1 - 1e-6


class _Node(NamedTuple):
    alive: Array  # packed bits
    present: tuple[Feature, ...] = ()
    is_root: bool = False
    origin: tuple[Feature, int, float] | None = None  # what was split on, the side, and how far its weight had to move


class ClassLister:
    """Completes a ranking, given all the candidates of the DAGs that could enter it."""

    def __init__(self, candidates: Candidates, ranking: Ranking, seed: int) -> None:
        self._ranking, self._rng = ranking, np.random.default_rng(seed)
        bound, worst = (
            float(candidates.scores[at].sum()) for at in (candidates.starts[:-1], candidates.starts[1:] - 1)
        )
        self._below_all = worst - 1
        self._lp = ListingRelaxation(candidates, 10 * (bound - self._floor) + 1, candidates.starts[:-1])
        if len(pairs := find_pairs(candidates)) <= _MOST_FIRST_PAIRS * candidates.n_variables:
            self._add_cuts(pairs, [])
        self._listed: set[Pattern] = set()
        self._open: list[tuple[float, int, _Node]] = []
        self._serial, self._costs = count(), PseudoCosts()
        self._push(bound, _Node(np.packbits(np.ones(len(candidates.scores), np.bool_)), is_root=True))

    @property
    def _floor(self) -> float:
        return max(self._ranking.floor, self._below_all)

    def _next_to_list(self) -> tuple[float, Pattern]:
        """Return the bound at which the best class not yet listed is proven, and that class."""
        members = self._ranking.members
        waiting = (
            (score + self._ranking.tolerance, key) for key, (score, _) in members.items() if key not in self._listed
        )
        return max(waiting, key=lambda pair: pair[0], default=(self._below_all, frozenset()))

    def run(self, budget: Budget, progress: Progress) -> str | None:
        """Search until the ranking is proven, or else return what stopped the search."""
        while self._open and (bound := -self._open[0][0]) > self._floor:
            if budget.exhausted():
                return budget.cause_of_end()
            if len(self._open) * (len(self._open[0][2].alive) + _NODE_OVERHEAD_BYTES) > _MOST_TREE_BYTES:
                return "memory"
            enough, pattern = self._next_to_list()
            if bound <= enough:
                self._listed.add(pattern)
                self._lp.exclude(pattern)
                progress.advance()
            else:
                self._explore(bound, heapq.heappop(self._open)[2], budget)
        return None

    def _push(self, bound: float, node: _Node) -> None:
        heapq.heappush(self._open, (-bound, -next(self._serial), node))

    def _explore(self, inherited: float, node: _Node, budget: Budget) -> None:
        alive = np.unpackbits(node.alive, count=len(self._lp.candidates.scores)).view(np.bool_)
        (n_rounds, share), bounds = _AT_ROOT if node.is_root else _AT_NODE, [inherited]
        while True:
            lp = self._lp
            if not np.logical_or.reduceat(alive, lp.candidates.starts[:-1]).all():
                return
            lp.allow(alive)
            lp.require(node.present)
            bound = lp.solve(budget, self._floor)
            if node.origin is not None:
                feature, side, distance = node.origin
                self._costs.record(feature, side, max(inherited - max(bound, self._floor), 0) / max(distance, 0.01))
            bounds.append(min(bound, bounds[-1]))
            if bounds[-1] <= self._floor:
                return
            # Choosing a candidate lowers the bound by its shortfall at least.
            alive = alive & (lp.shortfall < bound - self._floor)
            node = node._replace(alive=np.packbits(alive), origin=None)
            support = make_support(lp.candidates, *lp.solution())
            self._round(support)
            gap = bounds[-1] - self._next_to_list()[0]
            if gap <= 0 or budget.exhausted():
                self._push(bounds[-1], node)
                return
            is_integral = support.weights.min(initial=1) > _WHOLE
            fall = bounds[-1 - n_rounds] - bounds[-1] if len(bounds) > n_rounds + 1 else math.inf
            if (fall < share * gap and not is_integral) or not self._cut(support, node.is_root, budget):
                break
            if node.is_root and alive.sum() < _SHRINK_BELOW * len(alive):
                self._lp, alive = lp.narrowed(alive), alive[alive]
        self._branch(bounds[-1], alive, node.present)

    def _offer(self, choice: Array) -> None:
        candidates = self._lp.candidates
        if (score := math.fsum(candidates.scores[choice])) > self._floor:
            dag = candidates.to_dag(choice)
            if len(topological_order(dag)) == len(dag):
                self._ranking.offer(score, dag)

    def _round(self, support: Support) -> None:
        """Offer the DAG nearest to the LP's solution."""
        candidates, (columns, weights) = self._lp.candidates, self._lp.solution()
        if np.array_equal(support.children, np.arange(candidates.n_variables)):
            self._offer(columns)
            return
        position = np.append(np.argsort(round_to_order(support)), -1)
        fits = position[candidates.parents].max(axis=1) < position[candidates.children]
        costs = np.where(fits, self._lp.shortfall, np.inf)
        costs[columns] -= weights
        self._offer(np.lexsort((costs, candidates.children))[candidates.starts[:-1]])

    def _add_cuts(self, clusters: list[Cluster], dense: list[tuple[Array, int]]) -> None:
        writer = CutWriter(self._lp.candidates)
        writer.write_clusters(clusters)
        for values, limit in dense:
            writer.write_dense(values, limit)
        self._lp.add_cuts(writer.cuts())

    def _cut(self, support: Support, is_root: bool, budget: Budget) -> bool:
        """Add cuts that the solution violates, and say whether there were any."""
        lp, violated = self._lp, find_clusters(support, self._rng, 1, budget)
        if len(violated) < _FEW_CUTS:
            violated += find_cycles(support)
        # Below the root these would rest on a node's own rows. Once classes are listed they gain little.
        is_rounding = is_root and not self._listed and len(violated) < _FEW_CUTS
        rounded = gomory_cuts(lp, self._rng, budget) if is_rounding else []
        if not violated and not rounded:
            return False
        expected = ascend(lp.candidates, lp.shortfall, budget)[0]
        lp.drop_idle_cuts(4 if is_root else 20)
        if lp.is_full or not lp.is_solved:
            return False
        self._add_cuts(violated + list(expected), rounded)
        return True

    def _feature_weights(self) -> dict[Feature, float]:
        candidates, (columns, weights) = self._lp.candidates, self._lp.solution()
        totals: dict[Feature, float] = defaultdict(float)
        families = zip(candidates.children[columns].tolist(), candidates.to_dag(columns), weights.tolist())
        for child, parents, weight in families:
            for others in (*combinations(parents, 1), *combinations(parents, 2)):
                totals[tuple(sorted((child, *others)))] += weight
        return totals

    def _branch(self, bound: float, alive: Array, present: tuple[Feature, ...]) -> None:
        candidates = self._lp.candidates
        in_doubt = [pair for pair in self._feature_weights().items() if pair[1] < _WHOLE and pair[0] not in present]
        for feature, weight in sorted(in_doubt, key=lambda pair: -self._costs.promise(*pair)):
            if (holders := alive & having_feature(candidates, feature)).any():
                self._push(bound, _Node(np.packbits(alive & ~holders), present, origin=(feature, 0, weight)))
                self._push(bound, _Node(np.packbits(alive), (*present, feature), origin=(feature, 1, 1 - weight)))
                return
        # No feature is in doubt, so split on a candidate: one that the LP has partly chosen, if there is any.
        is_open = alive & (np.add.reduceat(alive, candidates.starts[:-1], dtype=np.int64) > 1)[candidates.children]
        if not is_open.any():
            if alive.sum() == candidates.n_variables:
                self._offer(np.flatnonzero(alive))
            return
        (columns, weights), doubt = self._lp.solution(), np.zeros(len(alive))
        doubt[columns] = np.minimum(weights, 1 - weights)
        chosen = int(np.where(is_open, doubt, -np.inf).argmax())
        is_chosen, is_sibling = np.arange(len(alive)) == chosen, candidates.children == candidates.children[chosen]
        for kept in (~is_chosen, is_chosen | ~is_sibling):
            self._push(bound, _Node(np.packbits(alive & kept), present))
