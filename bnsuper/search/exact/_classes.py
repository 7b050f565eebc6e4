"""The best equivalence classes met so far, and a search for them around a DAG."""

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, count

import numpy as np

from ..._graphs._dag import topological_order
from ..._runtime._budget import Budget
from ..._utils._typing import Dag
from ...scores._score import Batches, Score, pad_parents
from .._space import Space

# Each adjacent pair, rising, and each v-structure as its parents, rising, and its child (Verma and Pearl, 1990).
# An edge whose direction interventions show is there again as its parent, its child and ARROW.
Pattern = frozenset[tuple[int, ...]]
ARROW = -1


def pattern_of(dag: Dag, regime_of: Sequence[int]) -> Pattern:
    pairs: set[tuple[int, ...]] = {(min(u, v), max(u, v)) for v, parents in enumerate(dag) for u in parents}
    return frozenset(pairs).union(
        ((*pair, v) for v, parents in enumerate(dag) for pair in combinations(parents, 2) if pair not in pairs),
        ((u, v, ARROW) for v, parents in enumerate(dag) for u in parents if regime_of[u] != regime_of[v]),
    )


class Ranking:
    """The best known member of each of up to ``size`` classes. Of equal scores, the earlier stays."""

    def __init__(self, size: int, tolerance: float, regime_of: Sequence[int]) -> None:
        self.size, self.tolerance, self.regime_of = size, tolerance, regime_of
        self.members: dict[Pattern, tuple[float, Dag]] = {}
        self.floor = -math.inf  # what a DAG must beat to matter

    def offer(self, score: float, dag: Dag) -> bool:
        """Consider a DAG, and say whether it was taken."""
        if score <= self.floor:
            return False
        members, pattern = self.members, pattern_of(dag, self.regime_of)
        if pattern in members and score <= members[pattern][0] + self.tolerance:
            return False
        members[pattern] = score, dag
        if len(members) > self.size:
            del members[min(reversed(members), key=lambda key: members[key][0])]
        if len(members) == self.size:
            self.floor = min(score for score, _ in members.values()) + self.tolerance
        return True


def explore_around(start: Dag, scorer: Score, space: Space, ranking: Ranking, budget: Budget) -> None:
    """Fill the ranking by single changes of edges, best first. The changes to ``start`` need no time."""

    @cache
    def gains(child: int, parents: tuple[int, ...]) -> dict[int, float]:
        others = np.flatnonzero(space.allowed[:, child]).tolist() if len(parents) < space.max_parents else parents
        toggles = [v for v in others if v not in space.required[child]]
        batch = np.array([child]), pad_parents([parents]), np.array([0, len(toggles) + 1])
        scores = np.empty(len(toggles) + 1)
        scorer.score_without_skipping(Batches(*batch, np.array([*toggles, child], np.int32)), scores)
        return dict(zip(toggles, (scores - scores[-1]).tolist()))

    def neighbours(score: float, dag: Dag) -> Iterator[tuple[float, Dag]]:
        moves: list[tuple[float, list[tuple[int, int]]]] = []
        for v, parents in enumerate(dag):
            for u, gain in gains(v, parents).items():
                moves.append((gain, [(u, v)]))
                if u in parents and v in gains(u, dag[u]):
                    moves.append((gain + gains(u, dag[u])[v], [(u, v), (v, u)]))
        for gain, toggled in heapq.nlargest(4 * (ranking.size + len(dag)), moves):
            changed = list(dag)
            for u, v in toggled:
                changed[v] = tuple(sorted({u}.symmetric_difference(dag[v])))
            if len(topological_order(changed)) == len(dag):
                yield score + gain, changed

    def queue_next(source: Iterator[tuple[float, Dag]]) -> None:
        if entry := next(source, None):
            heapq.heappush(waiting, (-entry[0], next(serial), entry[1], source))

    waiting: list[tuple[float, int, Dag, Iterator[tuple[float, Dag]]]] = []
    serial = count()
    ranking.offer(score := scorer.score_dag(start), start)
    queue_next(neighbours(score, start))
    while waiting and -waiting[0][0] > ranking.floor:
        loss, _, dag, source = heapq.heappop(waiting)
        if ranking.offer(-loss, dag) and not budget.exhausted():
            queue_next(neighbours(-loss, dag))
        queue_next(source)
        if budget.exhausted() and next(serial) > 8 * len(start) + 1000:
            return
