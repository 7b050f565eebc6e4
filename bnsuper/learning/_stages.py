"""The stages of learning: a super-structure, an exact search, a climb. Each takes any problem, gaps and all."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._graphs._dag import to_adjacency, to_skeleton
from .._runtime._budget import Budget
from .._runtime._parallel import count_threads
from .._runtime._progress import progress_bar
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..independence._choice import choose_test
from ..network._labelled import Labelled
from ..parameters._choosing import fit_network
from ..parameters._completions import complete
from ..scores._criteria import Criterion
from ..scores._score import Score
from ..search._space import Result, Search
from ..search.exact._guard import REFUTED
from ..search.exact._solver import solve
from ..search.local._hill_climbing import at_random, first_move, hill_climb, siding_with
from ..search.local._order_search import order_search
from ..search.skeleton._mmpc import Superstructure, limit_degree, mmpc
from ._em import StructuralEM
from ._problem import Problem
from ._size import within_size


class Settings(NamedTuple):
    """What all the stages of one fit share."""

    criterion: Criterion = Criterion()
    max_parents: int | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0


class MMPCOptions(NamedTuple):
    alpha: float = 0.05
    max_conditioning_size: int | None = 3
    min_samples_per_cell: float = 5
    degrees_of_freedom: str = "adjusted"
    symmetry: str = "and"
    max_degree: int | None = None
    max_tests: int | str | None = "auto"


class Outcome(NamedTuple):
    result: Result
    skeleton: Array | None  # that was searched
    scorer: Score
    offset: float  # the score of the identifiers, which the scorer does not see
    completed: Dataset

    @property
    def score(self) -> float:
        return self.scorer.score_dag(self.result.dag) + self.scorer.offset + self.offset

    def network(self, problem: Problem, criterion: Criterion) -> Labelled:
        data, dag = problem.data, self.result.dag
        model = fit_network(dag, self.completed, data.labels, criterion)
        return Labelled(dict(zip(data.labels, data.states)), dag, model, problem.settled_edges(dag), data.dtypes)


def draw_seed(random_state: Any) -> int:
    """Treat None as a seed too, so that equal parameters always give equal graphs."""
    return 0 if random_state is None else int(check_random_state(random_state).randint(2**31 - 1))


def find_superstructure(
    problem: Problem, settings: Settings, options: MMPCOptions, budget: Budget
) -> tuple[Superstructure, Outcome | None]:
    """Run MMPC. If time runs out, a plain climb's edges stand in for those not found, and it is returned too."""
    found = mmpc(
        choose_test(problem.statistics, options.min_samples_per_cell, options.degrees_of_freedom),
        to_skeleton(problem.space(None, None).allowed),
        budget,
        alpha=options.alpha,
        max_conditioning_size=options.max_conditioning_size,
        max_tests=options.max_tests,
        symmetry=options.symmetry,
        n_jobs=settings.n_jobs,
        verbose=settings.verbose,
    )
    greedy = None
    if not found.is_whole:
        budget.note_cut("MMPC")
        greedy = climb(problem, settings, None, None, budget)
        found.skeleton[:] |= to_skeleton(to_adjacency(greedy.result.dag))
    problem.add_required(found.skeleton)
    if options.max_degree is not None:
        limit_degree(
            found.skeleton, found.log_p, options.max_degree, problem.add_required(np.zeros_like(found.skeleton))
        )
    return found, greedy


def optimise(
    problem: Problem,
    settings: Settings,
    search: Search,
    skeleton: Array | None,
    start: Dag | None,
    budget: Budget,
    rng: Rng,
    is_costly: bool = False,
) -> Outcome:
    """Run a search: once on complete data, or else at each step of structural EM."""
    observed, criterion, n_threads = problem.statistics, settings.criterion, count_threads(settings.n_jobs)
    space, completed = problem.space(skeleton, settings.max_parents), problem.data.dataset
    search, start = within_size(search, completed), None if start is None else problem.admissible(start)
    if observed.dataset.has_missing.any():
        completions = complete(observed.dataset, problem.data.labels, draw_seed(settings.random_state))
        em = StructuralEM(observed, completions, criterion, n_threads, space, budget)
        if is_costly:
            result, scorer = em.run_costly(lambda scorer, dag, part: search(scorer, space, dag, part, rng), start)
        else:
            result, scorer = em.run(lambda scorer, dag: search(scorer, space, dag, budget, rng), start)
        completed = completions.completed(completed, problem.aside)
    else:
        scorer = criterion.on(observed, n_threads)
        result = search(scorer, space, start, budget, rng)
    return Outcome(result, skeleton, scorer, criterion.score_alone(problem.data.dataset, problem.aside), completed)


def search_exactly(
    problem: Problem,
    settings: Settings,
    skeleton: Array | None,
    start: Dag | None,
    budget: Budget,
    solver: str,
    gives_up: bool = False,
    patience: float = 1.0,
) -> Outcome:
    with progress_bar(settings.verbose, "Exact search", "families") as progress:
        search = partial(solve, solver=solver, gives_up=gives_up, patience=patience, progress=progress)
        outcome = optimise(problem, settings, search, skeleton, start, budget, Rng(draw_seed(settings.random_state)))
    note_gap(outcome, budget)
    return outcome


def note_gap(outcome: Outcome, budget: Budget) -> None:
    """Say why an exact search ended without a proof, unless its fixed amount of work ran out."""
    (_, gap, _, cause, advice), scorer = outcome.result, outcome.scorer
    if cause in (None, "work"):
        return
    if cause == REFUTED:
        budget.remarks.append(
            "Nothing is proven: a DAG scored above the exact search's bound, so that bound is withdrawn. "
            "Columns that nearly determine each other can cause this; drop one of them."
        )
        return
    if cause == "time":
        budget.note_cut("The exact search")
    else:
        reason = (
            "reached its memory limit"
            if cause == "memory"
            else "was stopped early, since it was not on course to finish"
        )
        budget.remarks.append(f"The exact search {reason}.")
    score, gain = outcome.score, scorer.score_dag(outcome.result.dag) - scorer.score_dag([()] * len(outcome.result.dag))
    bound = (
        f", and none scores above {score + gap:,.2f}: a gap of {gap:,.2f}"
        if gap <= gain
        else ". No useful bound on the best score can be had"
    )
    remedy = "raise max_time, " * (cause == "time")
    budget.remarks.append(
        f"Nothing is proven. The best DAG found scores {score:,.2f}{bound}. For a proof, {remedy}lower max_parents, or "
        f"use a sparser super-structure (a lower alpha or max_degree). {advice}".strip()
    )


def search_orders(
    problem: Problem,
    settings: Settings,
    skeleton: Array | None,
    start: Dag | None,
    budget: Budget,
    n_restarts: int | None = None,
) -> Outcome:
    with progress_bar(settings.verbose, "Order search", "restarts") as progress:
        search = partial(order_search, n_restarts=n_restarts, progress=progress)
        outcome = optimise(
            problem, settings, search, skeleton, start, budget, Rng(draw_seed(settings.random_state)), True
        )
    if outcome.result.stopped_by:
        budget.note_cut("The search over orders")
    return outcome


def climb(
    problem: Problem,
    settings: Settings,
    skeleton: Array | None,
    start: Dag | None,
    budget: Budget,
    tie_break: str | Dag = "first",
    **options: Any,
) -> Outcome:
    """``options`` are those of `hill_climb`."""
    rng = Rng(draw_seed(settings.random_state) if tie_break == "random" or options.get("n_restarts") else 0)
    choose = at_random(rng.stream) if tie_break == "random" else first_move
    choose = choose if isinstance(tie_break, str) else siding_with(to_adjacency(tie_break))
    with progress_bar(settings.verbose, "Hill climbing", "moves") as progress:
        search = partial(hill_climb, tie_break=choose, progress=progress, **options)
        outcome = optimise(problem, settings, search, skeleton, start, budget, rng)
    if outcome.result.stopped_by == "steps":
        budget.remarks.append(f"Hill climbing stopped early, at max_iter={options['max_iter']}. Raise it or use None.")
    elif outcome.result.stopped_by:
        budget.note_cut("Hill climbing")
    return outcome
