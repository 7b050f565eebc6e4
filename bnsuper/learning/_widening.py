"""Widening a super-structure around a DAG, to recover the edges that MMPC missed."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._graphs._dag import nonzero_pairs, to_adjacency, to_skeleton
from .._runtime._budget import Budget
from .._runtime._progress import progress_bar
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from .._utils._warnings import warn
from ..scores._score import Batches, Score, pad_parents
from ..search._space import Space
from ..search.exact._solver import solve
from ..search.local._hill_climbing import hill_climb, plain_climb
from ._problem import Problem
from ._size import within_size
from ._stages import Outcome, Settings, draw_seed, warn_of_gap

_N_BEST = 2
_MOST_FAMILIES = 1_000_000  # scored at once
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
    greedy, has_gained, n_rounds = plain_climb(scorer, space), True, 1
    work, solver = _ROUND_WORK + _ROUND_WORK_PER_FIRST * budget.spent, "auto" if solver == "dp" else solver
    with progress_bar(settings.verbose, "Widening", "families") as progress:
        prove = within_size(partial(solve, solver=solver, progress=progress), best.completed)
        climb = within_size(partial(hill_climb, tabu_size=tabu_size), best.completed)
        while has_gained and n_rounds < max_rounds and not budget.out_of_time():
            dag = best.result.dag
            skeleton = _wider(scorer, space, exact.skeleton, dag, greedy)
            inside, start = space._replace(allowed=space.allowed & skeleton), max(dag, greedy, key=scorer.score_dag)
            result = prove(scorer, inside, start, budget.share(work=work), rng)
            exact, n_rounds = best._replace(result=result, skeleton=skeleton), n_rounds + 1
            best = best._replace(result=climb(scorer, space, result.dag, Budget(), rng))
            has_gained = scorer.score_dag(best.result.dag) > scorer.score_dag(dag) + scorer.tolerance
    if n_rounds > 1:
        warn_of_gap(exact, budget)
    if n_rounds < max_rounds and has_gained:
        warn(f"Widening reached max_time={budget.seconds:g} s after {n_rounds} round(s). Raise it.", ConvergenceWarning)
    return exact, best, n_rounds


def _wider(scorer: Score, space: Space, skeleton: Any, dag: Dag, other: Dag) -> Array:
    """Add the edges of two DAGs and, around the first, the new edges most likely to help.

    Those join parents of one child, which lets their edges turn round, and give each variable its
    best extra parents and the best stand-ins for each present one.
    """
    wider = skeleton | to_adjacency(dag) | to_adjacency(other)
    families = []
    for child, parents in enumerate(dag):
        wider[np.ix_(parents, parents)] |= space.allowed[np.ix_(parents, parents)]
        families += [(child, parents)] * (len(parents) < space.max_parents)
        optional = [parent for parent in parents if parent not in space.required[child]]
        families += [(child, tuple(kept for kept in parents if kept != parent)) for parent in optional]
    is_new = np.ascontiguousarray((space.allowed & ~to_skeleton(wider)).T)
    step = max(_MOST_FAMILIES // len(dag), 1)
    for first in range(0, len(families), step):
        owners, parent_sets = zip(*families[first : first + step])
        children, each = np.array(owners), np.arange(len(owners))
        rows, extras = nonzero_pairs(is_new[children])
        starts, scores = rows.searchsorted(np.arange(len(children) + 1)), np.empty(len(rows))
        scorer.score(Batches(children, pad_parents(parent_sets), starts, extras.astype(np.int32)), scores)
        table = np.full((len(children), len(dag)), -np.inf)
        table[rows, extras] = scores
        for _ in range(_N_BEST):
            best = table.argmax(axis=1)
            exists = table[each, best] > -np.inf
            wider[best[exists], children[exists]], table[each, best] = True, -np.inf
    return to_skeleton(wider)
