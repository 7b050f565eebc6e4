"""Iterated local search over orders, with no enumerated candidates (after Wienöbst, Henckel and Weichwald, 2025)."""

import math
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import nearest_order, to_adjacency, to_skeleton, topological_order
from ..._runtime._budget import Budget
from ..._runtime._parallel import alarm
from ..._runtime._progress import Progress
from ..._runtime._random import Rng
from ..._utils._typing import Dag
from ...scores._score import Score, pad_parents
from .._space import Result, Space
from .._ties import settle_ties
from ._hill_climbing import hill_climb, plain_climb
from ._neighbourhood import best_extras, join_families
from ._reinsertion import Task
from ._walker import Found, Walker, make_neighbours

ORDER_KERNELS = ("search.local._reinsertion", "search.local._moves")
AUTO_WORK = 2.4e6
_N_MARGINAL, _N_EXTRA = 8, 4  # the best parents alone, and beside the present ones, that join a variable's neighbours
_TEMPERATURES = (20.0, 0.0, 200.0)  # in units of the score; no one suits all data
_TASK_WORK = 2e5  # so that Ctrl-C is seen
_SURVEYS_PER_BUDGET = 3
_WORTH_A_NEW_MEMO = 1.05  # times the pairs


class Effort(NamedTuple):
    """How long a search goes on. A *restart* kicks at each variable once."""

    work: float
    patience: int = 0  # restarts in a row that may gain nothing
    n_restarts: int | None = None  # to make, whatever they gain

    @classmethod
    def usual(cls, n_variables: int, fits_families: bool) -> "Effort":
        """Where families are fitted to the rows, a restart costs far more, and few DAGs tie, so a walk ends sooner."""
        return cls(AUTO_WORK, 1 + n_variables // 24 if fits_families else 3 + n_variables // 12)

    def __str__(self) -> str:
        if self.n_restarts is not None:
            return f"over orders with {self.n_restarts} restart(s)"
        return f"over orders for up to {self.work / 1e6:.1f} units of work"


def _cross(best: Found, other: Found, tolerance: float) -> Found:
    """Take from ``other`` each separate region in which it is better, as far as that makes no cycle."""
    if other.scores.sum() >= best.scores.sum() - tolerance:
        best, other = other, best
    gains = other.scores - best.scores
    if gains.max() <= tolerance:
        return best
    regions = {v: [v] for v, (ours, theirs) in enumerate(zip(best.dag, other.dag)) if ours != theirs}
    for v in regions:
        for u in set(best.dag[v]) ^ set(other.dag[v]):
            if u in regions and regions[u] is not regions[v]:
                smaller, larger = sorted((regions[u], regions[v]), key=len)
                larger += smaller
                regions.update(dict.fromkeys(smaller, larger))
    for region in (region for v, region in regions.items() if region[0] == v and gains[region].sum() > tolerance):
        dag, scores = list(best.dag), best.scores.copy()
        for variable in region:
            dag[variable], scores[variable] = other.dag[variable], other.scores[variable]
        if len(topological_order(dag)) == len(dag):
            best = Found(dag, scores, np.array(nearest_order(dag, best.order.tolist())))
    return best


class _Exploration:
    """The best DAG so far, and the neighbourhood in which the walkers look for a better one."""

    def __init__(self, scorer: Score, space: Space, dag: Dag, budget: Budget, seed: int) -> None:
        self.scorer, self.space, self.budget, self._rng = scorer, space, budget, np.random.default_rng(seed)
        self.best = self._found(dag, range(len(dag)))
        self._is_open, self._pairs = np.ascontiguousarray(space.allowed.T), np.zeros_like(space.allowed)
        self._n_tasks, self._temperatures = min(max(len(dag) // 25, 2), 4), cycle(_TEMPERATURES)
        self._n_pairs, self._searched = 0, self._pairs
        self._add_extras(space.required, _N_MARGINAL)

    def _found(self, dag: Dag, order: range | list[int]) -> Found:
        scores = self.scorer.score_families(np.arange(len(dag)), pad_parents(dag))[0]
        return Found(dag, scores, np.array(nearest_order(dag, order)))

    def _add_extras(self, dag: Dag, n_best: int) -> None:
        for parents, children in best_extras(self.scorer, list(enumerate(dag)), self._is_open, n_best, self.budget):
            self._pairs[parents, children] = True

    def climb_freely(self) -> None:
        dag = hill_climb(self.scorer, self.space, self.best.dag, self.budget.share(), Rng(), must_finish=False).dag
        self.best = self._found(dag, self.best.order.tolist())

    def survey(self) -> None:
        """Widen the neighbourhood around the best DAG, and climb in it from every variable."""
        self._add_extras(self.best.dag, _N_EXTRA)
        if self.budget.out_of_time():
            return
        join_families(self._pairs, self.best.dag)
        n_pairs = int(np.count_nonzero(self._pairs | self._pairs.T))
        if n_pairs < _WORTH_A_NEW_MEMO * self._n_pairs and not (to_adjacency(self.best.dag) & ~self._searched).any():
            return
        self._n_pairs, self._searched = n_pairs, to_skeleton((self._pairs | self._pairs.T) & self.space.allowed)
        graph = make_neighbours(self.scorer, self.space, self._searched)
        self._walkers = [Walker(box, graph) for box in self.scorer.boxes[: self._n_tasks]]
        self._run([Task(np.empty(0, np.int64), True, 1000 * min(2 * _TASK_WORK, self.budget.work_left), 0.0)])

    def perturb(self, budget: Budget) -> None:
        """Kick at each variable once. The tasks do not depend on the number of threads, so neither does the result."""
        pending, temperature = (
            np.array_split(self._rng.permutation(len(self._pairs)), self._n_tasks),
            next(self._temperatures),
        )
        while pending and not budget.exhausted():
            before, work = self.budget.spent, min(_TASK_WORK, self.budget.work_left / len(pending))
            n_made = self._run([Task(seeds, False, 1000 * work, temperature) for seeds in pending])
            pending = [seeds[max(n, 1) :] for seeds, n in zip(pending, n_made) if max(n, 1) < len(seeds)]
            budget.work_left -= self.budget.spent - before

    def _run(self, tasks: list[Task]) -> list[int]:
        seeds, results = self._rng.integers(2**62, size=len(tasks)).tolist(), {}

        def run(member: int, i: int) -> None:
            results[i] = self._walkers[member].run(self.best, tasks[i], seeds[i])

        with alarm(self._walkers[0].graph.stop, self.budget):
            self.scorer.team.run(run, range(len(tasks)))
        self.scorer.raise_failure()
        for found, _, work in map(results.get, range(len(tasks))):  # type: ignore[misc]
            self.best = _cross(self.best, found, self.scorer.tolerance)
            self.budget.spend(work)
        return [results[i][1] for i in range(len(tasks))]


def improve(
    scorer: Score,
    space: Space,
    dag: Dag,
    budget: Budget,
    rng: Rng,
    effort: Effort | None = None,
    progress: Progress | None = None,
) -> Dag:
    """Search on from a DAG."""
    if budget.exhausted() or not space.allowed.any():
        return dag
    space = space._replace(allowed=space.allowed | to_adjacency(dag))
    work, patience, n_restarts = effort or Effort.usual(len(dag), scorer.fits_families)
    budget = budget.share(work=work)
    search, survey_work = (
        _Exploration(scorer, space, dag, budget, rng.seed),
        min(budget.work_left, AUTO_WORK) / _SURVEYS_PER_BUDGET,
    )
    n_done, last_gain, next_survey, surveyed, surveyed_at = 0, 0, 0, -math.inf, -math.inf
    while not budget.exhausted() and not 0 < n_done == n_restarts:
        score = search.best.scores.sum()
        # A survey empties the memos, so they come ever more rarely.
        if (n_done >= next_survey or budget.spent > surveyed_at + survey_work) and score > surveyed + scorer.tolerance:
            if n_done:
                search.climb_freely()
            search.survey()
            next_survey, surveyed, surveyed_at = 3 * n_done + 1, score, budget.spent
        if n_done >= (last_gain + patience if n_restarts is None else n_restarts):
            break
        search.perturb(
            Budget(budget.seconds_left, min(budget.work_left, survey_work if n_restarts is None else math.inf))
        )
        n_done += 1
        last_gain = n_done if search.best.scores.sum() > score + 10 * scorer.tolerance else last_gain
        (progress or Progress()).advance(score=search.best.scores.sum() + scorer.offset)
    search.climb_freely()
    return settle_ties(
        scorer, space, search.best.dag if search.best.scores.sum() >= scorer.score_dag(dag) - scorer.tolerance else dag
    )


def order_search(scorer: Score, space: Space, start: Dag | None, budget: Budget, rng: Rng) -> Result:
    dag = improve(scorer, space, plain_climb(scorer, space, start, budget), budget, rng)
    return Result(dag, stopped_by="time" if budget.out_of_time() else None)
