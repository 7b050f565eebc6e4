"""Widening a super-structure around a DAG, to recover the edges that MMPC missed."""

from functools import partial

from .._graphs._dag import to_adjacency
from .._runtime._budget import Budget
from .._runtime._progress import progress_bar
from .._runtime._random import Rng
from ..search._space import Result
from ..search.exact._solver import solve
from ..search.local._hill_climbing import hill_climb
from ..search.local._neighbourhood import near_misses
from ..search.local._order_search import order_search
from ._outcome import Outcome, note_gap
from ._problem import Problem
from ._settings import Settings, draw_seed
from ._size import within_size

_N_BEST = 2
# A round may do this much work, about two seconds' worth, plus a multiple of the first exact search's.
_ROUND_WORK = 2e6
_ROUND_WORK_PER_FIRST = 2


def widen(
    problem: Problem,
    settings: Settings,
    exact: Outcome,
    best: Outcome,
    budget: Budget,
    solver: str,
    tabu_size: int,
    max_rounds: int,
) -> tuple[Outcome, Outcome, int]:
    """Widen, solve and climb, until a round gains nothing. Return what `cos_plus` does.

    The rounds keep one scorer, and so one completion of any missing values.
    """
    scorer, space, rng = best.scorer, problem.space(None, settings.max_parents), Rng(draw_seed(settings.random_state))
    work, solver = _ROUND_WORK + _ROUND_WORK_PER_FIRST * budget.spent, "auto" if solver == "dp" else solver
    greedy, has_gained, n_rounds = best.result.dag, True, 1
    if not budget.out_of_time():
        greedy = within_size(order_search, best.completed)(scorer, space, None, budget, rng).dag
        best = max(best, best._replace(result=Result(greedy)), key=lambda outcome: outcome.score)
    with progress_bar(settings.verbose, "Widening", "families") as progress:
        prove = within_size(partial(solve, solver=solver, progress=progress), best.completed)
        climb = within_size(partial(hill_climb, tabu_size=tabu_size, must_finish=False), best.completed)
        while has_gained and n_rounds < max_rounds and not budget.out_of_time():
            dag = best.result.dag
            skeleton = near_misses(scorer, space, exact.skeleton | to_adjacency(greedy), dag, _N_BEST, budget)
            result = prove(scorer, space._replace(allowed=space.allowed & skeleton), dag, budget.share(work=work), rng)
            exact, n_rounds = best._replace(result=result, skeleton=skeleton), n_rounds + 1
            best = best._replace(result=climb(scorer, space, result.dag, budget, rng))
            has_gained = scorer.score_dag(best.result.dag) > scorer.score_dag(dag) + scorer.tolerance
    if n_rounds > 1:
        note_gap(exact, budget)
    if n_rounds < max_rounds and has_gained:
        budget.note_cut(f"Widening, at round {n_rounds},")
    return exact, best, n_rounds
