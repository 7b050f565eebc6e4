"""Branch-and-cut over candidate parent sets (after Bartlett and Cussens, 2017)."""

import heapq
import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import topological_order
from ..._runtime._budget import Budget
from ..._utils._typing import Array
from ._ascent import ascend
from ._cuts import Cluster, CutWriter
from ._gomory import gomory_cuts
from ._order import Annealer
from ._relaxation import Relaxation
from ._separation import Support, find_clusters, find_cycles, find_pairs, make_support, round_to_order

_MOST_TREE_BYTES = 2**28  # beyond this the search goes depth first, and the tree stops growing
_NODE_OVERHEAD_BYTES = 400
_MOST_FIRST_PAIRS = 4  # per variable; in a denser graph most pair cuts would be idle
_FEW_CUTS = 10
_ROOT_PATIENCE, _NODE_PATIENCE = 4, 20  # rounds that a cut may stay idle
_SHRINK_BELOW = 0.6  # the share of living candidates at which the LP is rebuilt without the others


class Stall(NamedTuple):
    """Cutting stops once this many rounds have closed less than this share of the gap."""

    rounds: int
    share: float


_AT_ROOT, _AT_NODE = Stall(20, 0.03), Stall(1, 0.2)


class _Node(NamedTuple):
    priority: float
    serial: int
    bound: float
    alive: Array  # packed bits
    origin: tuple[int, int, float] | None  # the edge branched on, the side, and how far its weight had to move


class PseudoCosts:
    """How much the bound has fallen, per unit of weight moved, on forbidding or forcing each edge."""

    def __init__(self) -> None:
        self._seen: dict[tuple[Hashable, int], tuple[float, int]] = {}

    def record(self, edge: Hashable, side: int, fall: float) -> None:
        for key in ((edge, side), (-1, side)):
            total, n = self._seen.get(key, (0.0, 0))
            self._seen[key] = total + fall, n + 1

    def promise(self, edge: Hashable, weight: float) -> float:
        product = 1.0
        for side, distance in enumerate((weight, 1 - weight)):
            total, n = self._seen.get((edge, side)) or self._seen.get((-1, side)) or (1.0, 1)
            product *= max(distance * total / n, 1e-6 * distance)
        return product


class BranchAndCut:
    """Proves the best choice of ``search`` optimal, improving it on the way. `run` may be called again."""

    _root_stall = _AT_ROOT
    _heuristic_share = 0.15  # of the work
    _plunges, _uses_gomory = False, True

    def __init__(self, search: Annealer, tolerance: float, seed: int) -> None:
        self._search, self._tolerance = search, tolerance
        self._rng = np.random.default_rng(seed)
        candidates = search.candidates
        self.bound = float(candidates.scores[candidates.starts[:-1]].sum())
        self._relaxation = Relaxation(candidates, 2 * (self.bound - search.best_score) + 1, search.best)
        self._serial, self._costs = count(), PseudoCosts()
        self._open: list[_Node] = []
        self._push(self.bound, np.ones(len(candidates.scores), np.bool_), None)
        pairs = find_pairs(candidates)
        if len(pairs) <= _MOST_FIRST_PAIRS * candidates.n_variables:
            self._add_cuts(pairs, [])
        self._spent_before, self._heuristic_work, self._n_bursts = 0.0, 0.0, 0

    @property
    def _enough(self) -> float:
        return self._search.best_score + self._tolerance

    @property
    def n_alive(self) -> int:
        return len(self._relaxation.candidates.scores)

    def run(self, budget: Budget, report: Callable[[], None]) -> bool:
        """Search until the tree is closed or the budget is spent, and say whether it is closed."""
        while self._open and not budget.exhausted():
            node = heapq.heappop(self._open)
            if node.bound > self._enough:
                self._explore(node, budget, report)
            if self._open and self._open[0].priority == -self._open[0].bound:
                self.bound = max(self._open[0].bound, self._search.best_score)
                report()
        self.bound = max([self._search.best_score, *(node.bound for node in self._open if node.bound > self._enough)])
        self._spent_before += budget.spent
        return self.bound <= self._enough

    def _push(self, bound: float, alive: Array, origin: tuple[int, int, float] | None, is_next: bool = False) -> None:
        serial, packed = next(self._serial), np.packbits(alive)
        is_crowded = len(self._open) * (len(packed) + _NODE_OVERHEAD_BYTES) > _MOST_TREE_BYTES
        priority = -math.inf if is_next else -serial if is_crowded else -bound
        heapq.heappush(self._open, _Node(priority, -serial, bound, packed, origin))

    def _explore(self, node: _Node, budget: Budget, report: Callable[[], None]) -> None:
        alive = np.unpackbits(node.alive, count=self.n_alive).view(np.bool_)
        is_root = node.origin is None
        stall, bounds = self._root_stall if is_root else _AT_NODE, [node.bound]
        while True:
            relaxation = self._relaxation
            relaxation.allow(alive)
            bound = relaxation.solve(budget, self._enough)
            if node.origin is not None and len(bounds) == 1:
                edge, side, distance = node.origin
                self._costs.record(edge, side, max(node.bound - max(bound, self._enough), 0) / max(distance, 0.01))
            bounds.append(min(bound, bounds[-1]))
            if bound <= self._enough:
                return
            if budget.exhausted():
                self._push(bounds[-1], alive, node.origin, self._plunges)
                return
            support = make_support(relaxation.candidates, *relaxation.solution())
            budget.spend(400 + len(support.weights))
            self._search.improve(budget, 0, round_to_order(support))
            self._search_more(budget)
            if bounds[-1] <= self._enough:
                return
            # Choosing a candidate lowers the bound by its shortfall at least.
            alive = alive & (relaxation.shortfall < bound - self._enough)
            if is_root:
                self.bound = bounds[-1]
                report()
            is_integral = support.weights.min(initial=1) > 1 - 1e-6
            fall = bounds[-1 - stall.rounds] - bounds[-1] if len(bounds) > stall.rounds + 1 else math.inf
            if not is_integral and fall < stall.share * (bounds[-1] - self._enough):
                break
            if not self._cut(support, is_root and not is_integral, budget):
                break
            if is_root and alive.sum() < _SHRINK_BELOW * len(alive):
                self._relaxation, alive = relaxation.shrunk(alive), alive[alive]
        self._branch(bounds[-1], alive)

    def _search_more(self, budget: Budget) -> None:
        """Give the ordering search its share of the work, in bursts that grow."""
        if self._heuristic_work + 1000 < self._heuristic_share * (self._spent_before + budget.spent):
            burst = budget.share(work=1000 + 2 * self._heuristic_work)
            n_trials = self._search.candidates.n_variables * (1 + self._n_bursts)
            self._search.anneal(burst, n_trials)
            self._heuristic_work += burst.spent
            self._n_bursts += 1

    def _add_cuts(self, clusters: list[Cluster], dense: list[tuple[Array, int]]) -> None:
        writer = CutWriter(self._relaxation.candidates)
        writer.write_clusters(clusters)
        for values, limit in dense:
            writer.write_dense(values, limit)
        self._relaxation.add_cuts(writer.cuts())

    def _separate(self, support: Support, is_thorough: bool, budget: Budget) -> list[Cluster]:
        violated = find_clusters(support, self._rng, 1, budget)
        if len(violated) < _FEW_CUTS:
            violated += find_cycles(support)
        if not violated and is_thorough:
            violated = find_clusters(support, self._rng, 5, budget)
        return violated

    def _worth_adding(self, charges: dict[Cluster, float]) -> list[Cluster]:
        return list(charges)

    def _cut(self, support: Support, is_thorough: bool, budget: Budget) -> bool:
        """Add cuts that the solution violates, and say whether there were any."""
        relaxation, violated = self._relaxation, self._separate(support, is_thorough, budget)
        is_rounding = self._uses_gomory and is_thorough and len(violated) < _FEW_CUTS
        rounded = gomory_cuts(relaxation, self._rng, budget) if is_rounding else []
        if not violated and not rounded:
            return False
        expected, order = ascend(relaxation.candidates, relaxation.shortfall, budget)
        if expected and order is not None:
            self._search.improve(budget, 0, order)
        relaxation.drop_idle_cuts(_ROOT_PATIENCE if is_thorough else _NODE_PATIENCE)
        if relaxation.is_full:
            return False
        self._add_cuts(violated + self._worth_adding(expected), rounded)
        return True

    def _branch(self, bound: float, alive: Array) -> None:
        """Split on an edge that some living candidates of its child have and others lack."""
        candidates, n = self._relaxation.candidates, self._relaxation.candidates.n_variables
        n_living = np.add.reduceat(alive, candidates.starts[:-1], dtype=np.int64)
        if not n_living.all():
            return
        if n_living.max() == 1:
            order = topological_order(candidates.to_dag(np.flatnonzero(alive)))
            if len(order) == n:
                self._search.offer_order(np.array(order))
            return

        child = int(n_living.argmax())
        first, second = np.flatnonzero(alive & (candidates.children == child))[:2]
        difference = set(candidates.parents[first].tolist()) ^ set(candidates.parents[second].tolist())
        # If the LP points at nothing, any difference between two living candidates will do.
        fallback = [(parent * n + child, 0.5) for parent in sorted(difference - {-1})[:1]]
        for edge, weight in self._fractional_edges() + fallback:
            source, target = divmod(edge, n)
            with_edge = alive & candidates.having(source, target)
            if 0 < with_edge.sum() < n_living[target]:
                forced = alive & (with_edge | (candidates.children != target)) & ~candidates.having(target, source)
                self._push(bound, alive & ~with_edge, (edge, 0, weight), self._plunges and weight < 0.5)
                self._push(bound, forced, (edge, 1, 1 - weight), self._plunges and weight >= 0.5)
                return
        # The two have the same parents, so the second, being no better, can go.
        alive[second] = False
        self._push(bound, alive, (-1, 0, 1.0))

    def _fractional_edges(self) -> list[tuple[int, float]]:
        """List the edges that the LP has partly chosen, with their weights, the most promising first."""
        candidates = self._relaxation.candidates
        columns, weights = self._relaxation.solution()
        rows, slots = np.nonzero(candidates.parents[columns] >= 0)
        codes = candidates.parents[columns[rows], slots] * candidates.n_variables + candidates.children[columns[rows]]
        edges, which = np.unique(codes, return_inverse=True)
        weighted = zip(edges.tolist(), np.bincount(which, weights[rows]).tolist())
        return sorted((pair for pair in weighted if pair[1] < 1 - 1e-6), key=lambda pair: -self._costs.promise(*pair))
