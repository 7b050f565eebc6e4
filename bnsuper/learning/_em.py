"""Structural EM: learning a DAG from incomplete data."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._graphs._dag import lightest_forest, to_adjacency, to_skeleton
from .._runtime._budget import Budget
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..independence._choice import choose_test
from ..parameters._completions import Completions, PlainCompletions, best_start
from ..parameters._fitting import with_small_tables
from ..parameters._general_completions import GeneralCompletions
from ..parameters._hidden import hidden_parents
from ..parameters._units import with_levels_kept
from ..scores._best_kind import BestKind
from ..scores._criteria import Criterion, bic_penalty, penalised_likelihood
from ..scores._score import Score, pad_parents
from ..search._space import Result, Space
from ..search.local._hill_climbing import hill_climb
from ..search.skeleton._mmpc import marginal_log_p
from ..stats._statistics import Statistics

_FOREST_ALPHA = 0.05  # for all pairs together
_MOST_WORK = 2e6  # of a search, at the first step
_NOISE = 0.02  # the gain, for each variable and step so far, that counts as none
_LENIENCE, _REDRAWS = 0.3, 2
_WARM_UPS, _MOST_STEPS, _MOST_CONFIRMATIONS = 2, 20, 3  # draws need never settle, so the steps are capped
_SETTLED = 1e-3  # EM stops when the score changes by less than this share
_MOSTLY_KNOWN = 2 / 3  # of the rows; if more know both ends of an edge, draws add too little to its evidence to matter


def _charge_further_kinds(scorer: BestKind, dag: Dag, children: Array, fewer: Dag, charges: Array) -> None:
    """Write what each edge costs whose child is not plain, from the parameters that it adds."""
    for child, kind in scorer.choose_kinds(dag).items():
        if len(places := np.flatnonzero(children == child).tolist()):
            whole, *parts = (
                kind.fit(scorer.statistics, child, parents, scorer.penalty)
                for parents in (dag[child], *(fewer[i] for i in places))
            )
            added = [whole.n_parameters - part.n_parameters if whole and part else 1 for part in parts]
            charges[places] = scorer.edge_penalty + scorer.penalty * np.maximum(added, 1)


class StructuralEM(NamedTuple):
    observed: Statistics
    completions: Completions
    criterion: Criterion
    n_threads: int
    space: Space
    budget: Budget

    def _completed(self) -> Statistics:
        if (observed := self.observed.dataset).units is None:
            return Statistics(self.completions.dataset())
        return Statistics(with_levels_kept(self.completions.completed(observed), observed))

    def _strongest_pairs(self) -> Dag:
        """Return a forest of the clearest dependences, each tested on the rows that know both its ends."""
        log_p = marginal_log_p(choose_test(self.observed), to_skeleton(self.space.allowed), self.budget)
        n_varying = max(int((self.observed.dataset.n_states > 1).sum()), 1)
        is_clear = (log_p > -np.inf) & (log_p < math.log(_FOREST_ALPHA / n_varying**2))
        return lightest_forest(
            np.where(is_clear, log_p, np.inf), np.count_nonzero(self.observed.indexed.codes[: len(log_p)] < 0, axis=1)
        )

    def _start_hidden_parents(self, completions: PlainCompletions) -> bool:
        """Say whether there are any. No test shows their edges, so only the required ones can give them a meaning."""
        dataset, required = self.observed.dataset, self.space.required
        if self.budget.out_of_time() or not (hidden := hidden_parents(required, dataset)):
            return False
        dag = with_small_tables(required, dataset, hidden)
        completions.settle(dag, guesses=best_start(completions, dag, dataset, range(len(dag))))
        return True

    def _warm_up(self, start: Dag | None) -> None:
        """Completions dilute each dependence that their network lacks, by the share of rows that know both its ends.

        A forest, and then greedy DAGs under a penalty diluted as much, give the real search better ones. They use
        plain models, which cost least.
        """
        completions, greedy = self.completions, start
        if isinstance(completions, GeneralCompletions):
            completions = completions.plain
        has_hidden = self._start_hidden_parents(completions)
        if not has_hidden and not self.budget.out_of_time():
            completions.settle(self._strongest_pairs(), most_steps=0)
        for _ in range(_WARM_UPS):
            if self.budget.out_of_time():
                return
            lenient = penalised_likelihood(
                Statistics(completions.dataset()),
                bic_penalty(self.observed) * completions.known_share**2,
                self.n_threads,
            )
            greedy = hill_climb(lenient, self.space, greedy, self.budget.share(), Rng(), must_finish=False).dag
            if self.budget.out_of_time():
                return
            if has_hidden:  # a new start from the known rows would lose them
                completions.redraw(greedy)
            else:
                completions.settle(greedy, most_steps=1)

    def _has_settled(self, gain: float, n_steps: int) -> bool:
        """Each set of draws has noise of its own for a search to fit."""
        return n_steps > 1 and gain <= _NOISE * n_steps * len(self.space.required)

    def _scale(self, score: float) -> float:
        """A sum of log-densities can be near 0 by chance."""
        dataset = self.observed.dataset
        return abs(score) + dataset.n_samples * len(dataset.continuous)

    def _without_echoes(self, dag: Dag, scorer: Score) -> Dag:
        """Drop each variable's weakest parent, if it pays its way only because the draws repeat its evidence.

        Values drawn from a network hold each of its edges as strongly as the known rows do, a chance one too.
        """
        dataset = self.observed.dataset
        is_known, dag = self.observed.indexed.codes[: len(dag)] >= 0, list(dag)
        edges = [(u, v) for v, parents in enumerate(dag) for u in parents if u not in self.space.required[v]]
        shares = {(u, v): np.average(is_known[u] & is_known[v], weights=dataset.weights) for u, v in edges}
        if not (edges := [edge for edge in edges if shares[edge] < _MOSTLY_KNOWN]):
            return dag
        children, fewer = np.array([v for _, v in edges]), [tuple(w for w in dag[v] if w != u) for u, v in edges]
        net, gross = (
            score.score_families(children, pad_parents([dag[v] for v in children]))[0]
            - score.score_families(children, pad_parents(fewer))[0]
            for score in (scorer, penalised_likelihood(Statistics(self.completions.dataset()), 0.0, self.n_threads))
        )
        with np.errstate(invalid="ignore"):  # a family of another kind may have no table
            charges = np.maximum(gross - net, scorer.edge_penalty)
        if isinstance(scorer, BestKind):
            _charge_further_kinds(scorer, dag, children, fewer, charges)
        worth = np.array([shares[edge] for edge in edges]) * (net + charges) - charges
        for i in np.argsort(-worth, kind="stable"):
            if worth[i] < 0:
                dag[children[i]] = fewer[i]
        return dag

    def _redraw(self, dag: Dag, n_times: int = _REDRAWS) -> bool:
        """Say whether there is time left to search the new draws."""
        for _ in range(n_times):
            if not self.budget.out_of_time():
                self.completions.redraw(dag)
        return not self.budget.out_of_time()

    def _confirmed(
        self, search: Callable[[Score, Dag | None], Result], result: Result, scorer: Score
    ) -> tuple[Result, Score]:
        """Let doubtful edges earn their place again, on values that were drawn without them."""
        for _ in range(_MOST_CONFIRMATIONS):
            dag = result.dag if result.stopped_by else self._without_echoes(result.dag, scorer)
            if dag == list(result.dag) or self.budget.out_of_time():
                break
            if not self._redraw(dag):
                self.budget.note_cut("Structural EM")
                break
            scorer = self.criterion.on(self._completed(), self.n_threads)
            result = search(scorer, dag)
        return result, scorer

    def run_costly(
        self, search: Callable[[Score, Dag | None, Budget], Result], start: Dag | None, work: float, is_near: bool
    ) -> tuple[Result, Score]:
        """Do as `run` does, for a search that is given a fixed amount of work, and keep weak edges from being diluted.

        The values are drawn from each DAG with its best further parents added, so that those are judged on
        what the known values say of them.
        """
        if is_near and start is not None and not hidden_parents(self.space.required, self.observed.dataset):
            self.completions.settle(start, most_steps=1)
        else:
            self._warm_up(start)
        dag, work = start, min(work, _MOST_WORK)  # later steps start near their end, and get less
        for n_steps in range(1, _MOST_STEPS + 1):
            statistics = self._completed()
            scorer = self.criterion.on(statistics, self.n_threads)
            before = -math.inf if dag is None else scorer.score_dag(dag)
            result = search(scorer, dag, self.budget.share(work=work / n_steps))
            if result.stopped_by or self._has_settled(scorer.score_dag(result.dag) - before, n_steps + is_near):
                again = partial(self._with_work, search, work / n_steps)
                return self._confirmed(again, result, scorer)
            if self.budget.out_of_time():
                break
            dag, space = (
                result.dag,
                self.space._replace(required=result.dag, allowed=self.space.allowed | to_adjacency(result.dag)),
            )
            lenient = penalised_likelihood(statistics, _LENIENCE * bic_penalty(self.observed), self.n_threads)
            richer = hill_climb(lenient, space, dag, self.budget.share(), Rng(), must_finish=False).dag
            # The first draws came from straight lines, and shaped errors would learn their mistakes as heavy tails.
            is_burning_in = n_steps == 1 and not is_near and isinstance(self.completions, GeneralCompletions)
            if n_steps == _MOST_STEPS or not self._redraw(richer, _REDRAWS * (1 + is_burning_in)):
                break
        self._note_unsettled()
        return result, scorer

    def _with_work(self, search: Callable[..., Result], work: float, scorer: Score, start: Dag | None) -> Result:
        return search(scorer, start, self.budget.share(work=work))

    def _note_unsettled(self) -> None:
        if self.budget.out_of_time():
            self.budget.note_cut("Structural EM")
        else:
            self.budget.remarks.append(
                f"Structural EM had not settled after {_MOST_STEPS} steps, so this is the DAG of its last. Drop the "
                "columns with the most gaps, or set max_parents."
            )

    def run(self, search: Callable[[Score, Dag | None], Result], start: Dag | None) -> tuple[Result, Score]:
        """Alternate ``search`` with new completions. Return the last result, and the score that it was found on."""
        self._warm_up(start)
        dag, score, n_steps = start, -math.inf, 0
        while True:
            scorer = self.criterion.on(self._completed(), self.n_threads)
            before, last_score = -math.inf if dag is None else scorer.score_dag(dag), score
            result = search(scorer, dag)
            dag, score, n_steps = result.dag, scorer.score_dag(result.dag), n_steps + 1
            is_still = score <= before + scorer.tolerance and abs(score - last_score) <= _SETTLED * self._scale(score)
            never_rests = isinstance(self.completions, GeneralCompletions)
            if result.stopped_by or is_still or (never_rests and self._has_settled(score - before, n_steps)):
                return self._confirmed(search, result, scorer)
            if self.budget.out_of_time() or n_steps == _MOST_STEPS:
                self._note_unsettled()
                return result, scorer
            self.completions.redraw(dag)
