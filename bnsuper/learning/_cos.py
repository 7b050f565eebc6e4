"""COS and COS+ (Perrier, Imoto and Miyano, 2008)."""

from .._graphs._dag import to_adjacency, to_skeleton
from .._runtime._budget import Budget
from .._runtime._random import Rng
from .._utils._typing import Dag
from ..scores._score import Score
from ..search._space import Result, Space
from ..search.exact._guard import refutes, without_claim
from ..search.local._hill_climbing import plain_climb
from ..search.local._order_search import improve
from ..search.skeleton._mmpc import Superstructure
from ._outcome import Outcome, note_gap
from ._problem import Problem
from ._settings import MMPCOptions, Settings, draw_seed
from ._size import within_size
from ._stages import climb, find_superstructure, search_exactly
from ._widening import widen

_PATIENCE_IF_CROWDED = 0.03
_WORK_IF_FITTED = 4e6  # kinds that are not plain cost a fit for each family, and their bounds rule out few


def superstructure_around(
    problem: Problem, settings: Settings, options: MMPCOptions, start: Dag | None, budget: Budget
) -> tuple[Superstructure, Outcome | None]:
    """Return what `find_superstructure` does, with the edges of ``start`` added."""
    found, greedy = find_superstructure(problem, settings, options, budget)
    if start is not None:
        found.skeleton[:] |= to_skeleton(to_adjacency(start))
    return found, greedy


def cos_plus(
    problem: Problem,
    settings: Settings,
    options: MMPCOptions,
    start: Dag | None,
    budget: Budget,
    *,
    solver: str,
    tabu_size: int,
    max_rounds: int,
) -> tuple[Outcome, Outcome, int]:
    """Return the last exact stage, the climb from it, and the number of rounds."""
    found, greedy = superstructure_around(problem, settings, options, start, budget)
    # Where even MMPC could not finish its tests, a proof seldom follows from a long enumeration.
    patience = _PATIENCE_IF_CROWDED if found.is_crowded else 1.0
    proving = budget.share(work=_WORK_IF_FITTED) if settings.criterion.further_kinds(problem.statistics) else budget
    exact = search_exactly(problem, settings, found.skeleton, start, proving, solver, gives_up=True, patience=patience)
    if greedy is None:
        climbed = climb(problem, settings, None, exact.result.dag, budget, tabu_size=tabu_size, must_finish=False)
    else:
        climbed = max(greedy, exact, key=lambda outcome: greedy.scorer.score_dag(outcome.result.dag))
    if greedy is None and (exact.result.stopped_by or budget.out_of_time()):
        climbed = _without_proof(problem, settings, climbed, budget)
    n_rounds = 1
    if max_rounds > 1:
        exact, climbed, n_rounds = widen(problem, settings, exact, climbed, budget, solver, tabu_size, max_rounds)
    bound = exact.scorer.score_dag(exact.result.dag) + exact.result.gap
    if refutes(exact.scorer, climbed.result.dag, bound, problem.space(exact.skeleton, None).allowed):
        exact = exact._replace(result=without_claim(exact.result.dag))
        note_gap(exact, budget)
    return exact, climbed, n_rounds


def proof_after_climb(exact: Outcome, climbed: Outcome) -> tuple[float, bool]:
    """Return by how much a DAG inside the super-structure may beat the climb, and whether it is proven that none does.

    Under gaps the stages complete the table differently, so both DAGs are scored as the exact stage saw it.
    """
    scorer, result = exact.scorer, exact.result
    gap = result.gap - (scorer.score_dag(climbed.result.dag) - scorer.score_dag(result.dag))
    is_optimal = bool(gap <= scorer.tolerance if result.is_optimal else gap < -scorer.tolerance)
    return 0.0 if is_optimal else max(gap, 0.0), is_optimal


def _without_proof(problem: Problem, settings: Settings, climbed: Outcome, budget: Budget) -> Outcome:
    """With plain models, do at least as well as hill climbing. Spend any time left on a free search over orders."""

    def search(scorer: Score, space: Space, _: Dag | None, budget: Budget, rng: Rng) -> Result:
        dag = climbed.result.dag
        if not scorer.fits_families:  # there, a climb from nothing costs more than all the rest
            dag = max(dag, plain_climb(scorer, space), key=scorer.score_dag)
        return Result(improve(scorer, space, dag, budget, rng))

    space, rng = problem.space(None, settings.max_parents), Rng(draw_seed(settings.random_state))
    return climbed._replace(result=within_size(search, climbed.completed)(climbed.scorer, space, None, budget, rng))
