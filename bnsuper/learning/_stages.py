"""The stages of learning: a super-structure, an exact search, a climb. Each takes any problem, gaps and all."""

from functools import partial
from typing import Any

import numpy as np

from .._graphs._dag import to_adjacency, to_skeleton
from .._runtime._ahead import expect
from .._runtime._budget import Budget
from .._runtime._parallel import count_threads
from .._runtime._progress import progress_bar
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..independence._choice import choose_test
from ..parameters._completions import complete
from ..parameters._units import with_levels_kept
from ..search._space import Search
from ..search.exact._solver import EXACT_KERNELS, solve
from ..search.local._hill_climbing import at_random, first_move, hill_climb, siding_with
from ..search.skeleton._mmpc import Superstructure, limit_degree, mmpc
from ._em import StructuralEM
from ._outcome import Outcome, note_gap
from ._problem import Problem
from ._settings import MMPCOptions, Settings, draw_seed
from ._size import within_size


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
    work: float | None = None,
    is_near: bool = False,
) -> Outcome:
    """Run a search: once on complete data, or else at each step of structural EM.

    ``work`` is that of a search which is given a fixed amount.
    ``is_near`` says that ``start`` was learned from some of the same rows.
    """
    observed, criterion, n_threads = problem.statistics, settings.criterion, count_threads(settings.n_jobs)
    space, completed = problem.space(skeleton, settings.max_parents), problem.data.dataset
    search, start = within_size(search, completed), None if start is None else problem.admissible(start)
    if observed.dataset.has_missing.any():
        completions = complete(observed.dataset, problem.data.labels, draw_seed(settings.random_state), criterion)
        em = StructuralEM(observed, completions, criterion, n_threads, space, budget)
        if work is not None:
            result, scorer = em.run_costly(
                lambda scorer, dag, part: search(scorer, space, dag, part, rng), start, work, is_near
            )
        else:
            result, scorer = em.run(lambda scorer, dag: search(scorer, space, dag, budget, rng), start)
        completed = with_levels_kept(completions.completed(completed, problem.aside), observed.dataset)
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
    expect(*EXACT_KERNELS)
    with progress_bar(settings.verbose, "Exact search", "families") as progress:
        search = partial(solve, solver=solver, gives_up=gives_up, patience=patience, progress=progress)
        outcome = optimise(problem, settings, search, skeleton, start, budget, Rng(draw_seed(settings.random_state)))
    note_gap(outcome, budget)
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
    expect("search.local._moves")
    with progress_bar(settings.verbose, "Hill climbing", "moves") as progress:
        search = partial(hill_climb, tie_break=choose, progress=progress, **options)
        outcome = optimise(problem, settings, search, skeleton, start, budget, rng)
    if outcome.result.stopped_by == "steps":
        budget.remarks.append(f"Hill climbing stopped early, at max_iter={options['max_iter']}. Raise it or use None.")
    elif outcome.result.stopped_by:
        budget.note_cut("Hill climbing")
    return outcome
