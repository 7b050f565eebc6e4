"""The best network that we know how to find: a search over orders, then proofs in a super-structure around it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import comb

from .._graphs._dag import to_adjacency, to_skeleton
from .._runtime._ahead import expect
from .._runtime._budget import Budget
from .._runtime._progress import Progress, progress_bar
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..scores._score import Score
from ..search._space import Result, Space
from ..search.exact._guard import REFUTED
from ..search.exact._solver import EXACT_KERNELS, solve
from ..search.local._hill_climbing import hill_climb, plain_climb
from ..search.local._neighbourhood import best_extras, join_families
from ..search.local._order_search import ORDER_KERNELS
from ._orders import search_orders
from ._outcome import Outcome, note_gap
from ._plan import Proof, make_plan
from ._problem import Problem
from ._settings import Settings, draw_seed
from ._size import within_size

_N_NEAR_MISSES = 1


def learn(
    problem: Problem,
    settings: Settings,
    start: Dag | None,
    given: Array | None,
    budget: Budget,
    announce: Callable[[str], None],
) -> Outcome:
    """``given`` is part of the super-structure. The proof is of the last completion of any gaps."""
    expect(*ORDER_KERNELS, *EXACT_KERNELS)
    announce("searching over orders")
    plan = make_plan(problem, settings, proves=True)
    outcome = search_orders(plan, problem, settings, None, None, budget)
    budget.deadline -= outcome.reserve
    if outcome.subsample is not None or budget.out_of_time():
        budget.note_cut("The proof")
        return _unproven(problem, outcome, given)
    scorer, space, dag = outcome.scorer, problem.space(None, settings.max_parents), outcome.result.dag
    rng = Rng(draw_seed(settings.random_state))
    climb = within_size(partial(hill_climb, must_finish=False), outcome.completed)
    kept = problem.add_required(np.zeros_like(space.allowed) if given is None else given.copy())
    if start is not None:
        start = plain_climb(scorer, space, problem.admissible(start), budget)
        dag, kept = max(dag, start, key=scorer.score_dag), kept | to_skeleton(to_adjacency(start))
    proof = plan.proof
    if proof is None or (scorer.fits_families and _least_work(scorer, space, dag) > proof.work):
        return _unproven(problem, outcome._replace(result=Result(dag)), kept)
    announce("proving")
    proofs = budget.share(work=proof.work)
    with progress_bar(settings.verbose, "Exact search", "families") as progress:
        prove = within_size(partial(_prove, progress=progress), outcome.completed)
        for rounds_left in range(proof.most_rounds - 1, -1, -1):
            skeleton = _around(scorer, space, dag, kept, proof, budget)
            result = prove(scorer, space._replace(allowed=space.allowed & skeleton), dag, proofs.share(), rng)
            if scorer.score_dag(result.dag) <= scorer.score_dag(dag) + scorer.tolerance:
                break
            dag = result.dag
            if not rounds_left or proofs.work_left < proofs.spent / 2:
                break
            dag = climb(scorer, space, dag, budget, rng).dag
    if result.stopped_by == REFUTED:
        note_gap(outcome._replace(result=result), budget)
    elif budget.out_of_time() and not result.is_optimal:
        budget.note_cut("The proof")
    return outcome._replace(result=result._replace(dag=dag), skeleton=skeleton)


def _least_work(scorer: Score, space: Space, dag: Dag) -> float:
    """Estimate the work of fitting every parent set on the DAG's own edges, since bounds rule out few such fits."""
    n_options = np.count_nonzero(to_skeleton(to_adjacency(dag)) & space.allowed & ~to_adjacency(space.required), axis=0)
    children, sizes = np.arange(len(dag)), range(min(n_options.max(), space.max_parents) + 1)
    return sum(float(comb(n_options, size) @ scorer.fitting_work(children, size)) for size in sizes)


def _unproven(problem: Problem, outcome: Outcome, given: Array | None) -> Outcome:
    skeleton = problem.add_required(to_skeleton(to_adjacency(outcome.result.dag)))
    return outcome._replace(skeleton=skeleton if given is None else skeleton | given)


def _prove(scorer: Score, space: Space, dag: Dag | None, budget: Budget, rng: Rng, progress: Progress) -> Result:
    return solve(scorer, space, dag, budget, rng, solver="auto", progress=progress, is_start_good=dag is not None)


def _around(scorer: Score, space: Space, dag: Dag, kept: Array, proof: Proof, budget: Budget) -> Array:
    """Join to the DAG's edges, while both ends have room: the parents of one child, and near misses."""
    skeleton, families = kept | to_skeleton(to_adjacency(dag)), np.zeros_like(kept)
    join_families(families, dag)
    joinable = to_skeleton(space.allowed)
    if proof.most_neighbours >= len(dag) - 1:
        return skeleton | joinable
    variants = [(child, parents) for child, parents in enumerate(dag) if len(parents) < space.max_parents]
    variants += [
        (v, tuple(w for w in parents if w != u))
        for v, parents in enumerate(dag)
        for u in parents
        if u not in space.required[v]
    ]
    degree = skeleton.sum(axis=0).tolist()
    variants = [(child, parents) for child, parents in variants if degree[child] < proof.most_neighbours]
    is_open = np.ascontiguousarray((space.allowed & ~skeleton).T)
    misses = [np.column_stack(ends) for ends in best_extras(scorer, variants, is_open, _N_NEAR_MISSES, budget)]
    for u, v in np.vstack([np.argwhere(families), *misses]).tolist():
        if joinable[u, v] and not skeleton[u, v] and max(degree[u], degree[v]) < proof.most_neighbours:
            skeleton[u, v] = skeleton[v, u] = True
            degree[u], degree[v] = degree[u] + 1, degree[v] + 1
    return skeleton
