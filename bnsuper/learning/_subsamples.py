"""Searching a long table on ever more of its rows, each time from the DAG that fewer rows gave.

Most of a search is spent far from its end, where a few thousand rows point the way as well as all do. Each size also
shows what the next will cost, so that none is begun that would overrun the clock.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._runtime._budget import Budget
from .._utils._typing import Array, Dag
from ..parameters._choosing import fit_network
from ._outcome import Outcome
from ._plan import Plan
from ._problem import Problem
from ._settings import Settings

# Takes the problem, a start, the budget, and whether that start was found on fewer rows.
Stage = Callable[[Problem, Dag | None, Budget, bool], Outcome]

_LEAST_GROWTH = 2.5  # of the rows, without which a further pass is not worth its time
# In fits of one network: the least that a stage costs, and what is kept back for the steps that cannot be cut.
_LEAST_COST, _LEAST_COST_IF_GAPPY, _RESERVE = 3.0, 5.0, 1.5


def on_rows(problem: Problem, rows: Array) -> Problem:
    part = problem.data.dataset.of_varied_rows(np.sort(rows))
    return Problem(replace(problem.data, dataset=part), problem.constraints)


def _seconds_to_fit(outcome: Outcome, problem: Problem, settings: Settings, budget: Budget) -> float:
    if budget.deadline == math.inf:
        return 0.0
    before = budget.seconds_left
    fit_network(outcome.result.dag, replace(outcome.completed, units=None), problem.data.labels, settings.criterion)
    return before - budget.seconds_left


def on_growing_rows(
    stage: Stage, plan: Plan, problem: Problem, settings: Settings, start: Dag | None, budget: Budget, seed: int
) -> Outcome:
    """If the time does not reach to all the rows, the outcome is that of a subsample, and a remark says so."""
    (first, *later), dataset = plan.rows, problem.data.dataset
    if not later:
        return stage(problem, start, budget, False)
    rng = np.random.default_rng(seed)
    order = rng.permutation(dataset.n_rows) if dataset.units is None else dataset.units.shuffled(rng)
    least_cost = _LEAST_COST_IF_GAPPY if problem.statistics.dataset.has_missing.any() else _LEAST_COST
    part = on_rows(problem, order[:first])
    outcome = stage(part, start, budget, False)
    for wanted in later:
        if budget.out_of_time():
            break
        n_rows = part.data.dataset.n_rows
        per_row = _seconds_to_fit(outcome, part, settings, budget) / n_rows
        affordable = budget.seconds_left / (least_cost * per_row) if per_row else math.inf
        size = int(min(wanted, affordable))
        if budget.out_of_time() or size < min(wanted, _LEAST_GROWTH * n_rows):
            break
        part = problem if size == dataset.n_rows else on_rows(problem, order[:size])
        outcome = stage(part, outcome.result.dag, budget.share(1 - _RESERVE / least_cost * size / affordable), True)
        outcome = outcome._replace(reserve=_RESERVE * per_row * size)
    if part is problem:
        return outcome
    budget.note_cut("The search")
    budget.remarks.append(
        f"The result rests on {part.data.dataset.n_rows:,} of the {dataset.n_rows:,} rows, drawn at random, and its "
        "score is scaled up from theirs."
    )
    return outcome._replace(subsample=part, scale=dataset.n_samples / part.data.dataset.n_samples)
