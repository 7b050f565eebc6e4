"""The search over orders, as a plan lays it out: on sketches, and then on the criterion, on ever more rows."""

import sys
from functools import partial

from .._runtime._ahead import expect
from .._runtime._budget import Budget
from .._runtime._progress import Progress, progress_bar
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..scores._best_kind import BestKind
from ..scores._score import Score
from ..scores._units import UnitScore
from ..search._space import Result, Space
from ..search.local._hill_climbing import plain_climb
from ..search.local._order_search import ORDER_KERNELS, Effort, improve
from ._interactions import with_interactions
from ._likely_pairs import likely_pairs
from ._outcome import Outcome
from ._plan import Plan
from ._problem import Problem
from ._settings import Settings, draw_seed
from ._stages import optimise
from ._subsamples import on_growing_rows


def _search_sketches(scorer: BestKind | UnitScore, space: Space, effort: Effort, budget: Budget, rng: Rng) -> Dag:
    """The climb among the likely pairs leaves a useful DAG, should the time run out before all have been seen."""
    sketch, likely = scorer.sketch(), likely_pairs(scorer.statistics.dataset, space.allowed)
    dag = plain_climb(sketch, space._replace(allowed=likely), None, budget)
    clock = Budget(budget.seconds_left)  # the work of a budget is for the criterion itself
    return improve(sketch, space, plain_climb(sketch, space, dag, budget), clock, rng, effort)


def _search(
    scorer: Score, space: Space, start: Dag | None, budget: Budget, rng: Rng, plan: Plan, progress: Progress
) -> Result:
    if start is None and plan.sketch is not None and isinstance(scorer, BestKind | UnitScore):
        start = _search_sketches(scorer, space, plan.sketch, budget, rng)
    dag = improve(scorer, space, plain_climb(scorer, space, start, budget), budget, rng, plan.search, progress)
    if plan.seeks_interactions:
        dag = with_interactions(scorer, space, dag, budget)
    return Result(dag, stopped_by="time" if budget.out_of_time() else None)


def search_orders(
    plan: Plan, problem: Problem, settings: Settings, skeleton: Array | None, start: Dag | None, budget: Budget
) -> Outcome:
    expect(*ORDER_KERNELS)
    if settings.verbose:
        print(plan, file=sys.stderr)
    with progress_bar(settings.verbose, "Order search", "restarts") as progress:
        search, rng = partial(_search, plan=plan, progress=progress), Rng(draw_seed(settings.random_state))

        def run_pass(part: Problem, start: Dag | None, budget: Budget, is_near: bool) -> Outcome:
            return optimise(part, settings, search, skeleton, start, budget, rng, plan.search.work, is_near)

        outcome = on_growing_rows(run_pass, plan, problem, settings, start, budget, rng.seed)
    if outcome.result.stopped_by:
        budget.note_cut("The search over orders")
    return outcome
