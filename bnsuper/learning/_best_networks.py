"""The runners-up of an exact search."""

from .._runtime._budget import Budget
from .._runtime._progress import progress_bar
from .._utils._limits import MAX_NETWORK_CELLS
from ..search._space import Result
from ..search.exact._best_classes import list_best_classes
from ..search.exact._guard import REFUTED, without_claim
from ._outcome import Outcome, note_gap
from ._problem import Problem
from ._settings import Settings, draw_seed
from ._size import fits_in_cells


def best_outcomes(problem: Problem, settings: Settings, best: Outcome, n_best: int, budget: Budget) -> list[Outcome]:
    """Return an outcome for each of the best classes, in order. The first is optimal only if the whole list is."""
    if n_best == 1:
        return [best]
    scorer, space = best.scorer, problem.space(best.skeleton, settings.max_parents)
    with progress_bar(settings.verbose, "Best networks", "steps") as progress:
        seed, regimes = draw_seed(settings.random_state), problem.data.dataset.regime_of.tolist()
        dags, is_optimal, cause = list_best_classes(scorer, space, best.result, n_best, budget, seed, progress, regimes)
    if cause == REFUTED:
        best = best._replace(result=without_claim(dags[0]))
        note_gap(best, budget)
    elif cause == "time":
        budget.note_cut("Listing the best networks")
    elif cause:
        budget.remarks.append("Listing the best networks was stopped early, since it has too much to search.")
    if cause and best.result.is_optimal:
        budget.remarks.append(
            "The first network is proven best, but the rest of the list is not. Lower n_best or max_parents, "
            f"{'raise max_time, ' * (cause == 'time')}or use a sparser super-structure."
        )
    fitting = [dag for dag in dags if fits_in_cells(dag, best.completed, scorer)] or [best.result.dag]
    if fitting != dags:
        budget.remarks.append(f"The list leaves out networks that pass the limit of {MAX_NETWORK_CELLS:,} cells.")
    gap = max(best.result.gap + (scorer.score_dag(best.result.dag) - scorer.score_dag(fitting[0])), 0.0)
    first = Result(fitting[0], gap, is_optimal and fitting == dags)
    return [best._replace(result=result) for result in (first, *map(Result, fitting[1:]))]
