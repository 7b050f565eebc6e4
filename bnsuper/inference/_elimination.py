"""Variable elimination, one row at a time, in logs so that no product underflows.

A *factor* is a table with the row's known values fixed, or a message. It waits in the *bucket* of
whichever of its variables is eliminated first.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, kernel, subkernel
from .._runtime._random import uniform_at
from .._runtime._records import by_reference
from .._utils._typing import Array
from ._model import Model
from ._planning import Plan, gather_component, mark_relevant, order_component

LOG_PROBABILITY, POSTERIOR, DRAW, MOST_PROBABLE = range(4)
# A message that passes the limit on cells has fewer variables than this, as each has two states or more.
MAX_SCOPE = 32


@by_reference
class Factors(NamedTuple):
    offset: Array  # in the log tables, or for a message in the arena
    is_message: Array
    scope_starts: Array
    scope: Array  # variables
    strides: Array
    first_in_bucket: Array  # per step; -1 if empty
    next_in_bucket: Array
    state: Array  # per variable: the value under consideration
    weights: Array  # per state of the variable being eliminated
    log_tables: Array
    arena: Array


@by_reference
class Question(NamedTuple):
    kind: int
    target: int  # for POSTERIOR, else -1
    forced: Array  # per variable: its value was set by intervention, so its table is ignored
    seed: int
    most_cells: float


def make_factors(model: Model, log_tables: Array, arena_size: int) -> Factors:
    n = len(model.n_states)
    offset, scope_starts, first, following, state = np.empty((5, 2 * n + 1), np.int64)
    scope, strides = np.empty((2, len(model.families) + MAX_SCOPE * n), np.int64)
    weights, is_message, arena = np.empty(model.n_states.max()), np.empty(2 * n, np.bool_), np.empty(arena_size)
    return Factors(
        offset, is_message, scope_starts, scope, strides, first, following, state, weights, log_tables, arena
    )


@inlined
def _file_factor(plan: Plan, factors: Factors, factor: int) -> None:
    step = len(plan.place)
    for k in range(factors.scope_starts[factor], factors.scope_starts[factor + 1]):
        step = min(step, plan.step_of[plan.place[factors.scope[k]]])
    factors.next_in_bucket[factor], factors.first_in_bucket[step] = factors.first_in_bucket[step], factor


@inlined
def _weigh_states(factors: Factors, step: int, variable: int, n_states: int) -> int:
    """Multiply a bucket's factors for each state of its variable, and return the heaviest state."""
    for state in range(n_states):
        factors.weights[state] = 0.0
    factor = factors.first_in_bucket[step]
    while factor >= 0:
        cell, stride = factors.offset[factor], 0
        for k in range(factors.scope_starts[factor], factors.scope_starts[factor + 1]):
            if factors.scope[k] == variable:
                stride = factors.strides[k]
            else:
                cell += factors.strides[k] * factors.state[factors.scope[k]]
        values = factors.arena if factors.is_message[factor] else factors.log_tables
        for state in range(n_states):
            factors.weights[state] += values[cell + stride * state]
        factor = factors.next_in_bucket[factor]
    heaviest = 0
    for state in range(n_states):
        if factors.weights[state] > factors.weights[heaviest]:
            heaviest = state
    return heaviest


@inlined
def _exponentiate(weights: Array, n_states: int, peak: float) -> float:
    total = 0.0
    for state in range(n_states):
        weights[state] = math.exp(weights[state] - peak)
        total += weights[state]
    return total


@subkernel
def eliminate(
    model: Model, plan: Plan, factors: Factors, row: Array, n_members: int, n_tables: int, maximise: bool
) -> float:
    """Return the log of the component's sum or maximum. ``weights`` is left with the seed's own."""
    end = factors.scope_starts[0] = 0
    for step in range(n_members):
        factors.first_in_bucket[step] = -1
    for factor in range(n_tables):
        owner = plan.tables[factor]
        cell, stride = model.table_starts[owner], 1
        for k in range(model.family_starts[owner + 1] - 1, model.family_starts[owner] - 1, -1):
            variable = model.families[k]
            if row[variable] >= 0:
                cell += stride * row[variable]
            else:
                factors.scope[end], factors.strides[end] = variable, stride
                end += 1
            stride *= model.n_states[variable]
        factors.offset[factor], factors.is_message[factor], factors.scope_starts[factor + 1] = cell, False, end
        _file_factor(plan, factors, factor)
    n_used = 0
    for step in range(n_members):
        member, message, start, n_cells = plan.member_at[step], n_tables + step, end, 1
        variable = plan.members[member]
        for other in range(n_members):
            if plan.linked[member, other] and plan.step_of[other] > step:
                factors.scope[end], factors.strides[end] = plan.members[other], n_cells
                factors.state[plan.members[other]] = 0
                n_cells *= model.n_states[plan.members[other]]
                end += 1
        for cell in range(n_used, n_used + n_cells):
            value = factors.weights[_weigh_states(factors, step, variable, model.n_states[variable])]
            if not maximise and value > -np.inf:
                value += math.log(_exponentiate(factors.weights, model.n_states[variable], value))
            factors.arena[cell] = value
            for other in factors.scope[start:end]:
                factors.state[other] += 1
                if factors.state[other] < model.n_states[other]:
                    break
                factors.state[other] = 0
        factors.offset[message], factors.is_message[message], factors.scope_starts[message + 1] = n_used, True, end
        n_used += n_cells
        if end > start:
            _file_factor(plan, factors, message)
    return factors.arena[n_used - 1]


@inlined
def _pick(weights: Array, total: float, uniform: float) -> int:
    """Invert a distribution at ``uniform`` modulo 1, never landing on a state of weight 0."""
    left, picked = (uniform - math.floor(uniform)) * total, 0
    for state in range(len(weights)):
        if weights[state] > 0:
            picked = state
            left -= weights[state]
            if left < 0:
                break
    return picked


@subkernel
def fill_component(
    model: Model, plan: Plan, factors: Factors, question: Question, i: int, n_members: int, filled: Array
) -> None:
    """Go back through the buckets, settling each variable given the later ones."""
    for copy in range(len(filled)):
        for step in range(n_members - 1, -1, -1):
            variable = plan.members[plan.member_at[step]]
            n_states = model.n_states[variable]
            state = _weigh_states(factors, step, variable, n_states)
            if question.kind == DRAW:
                total = _exponentiate(factors.weights, n_states, factors.weights[state])
                # Evenly spaced across the copies: each is a fair draw, and together they vary less.
                uniform = uniform_at(question.seed, i * len(plan.place) + variable) + copy / len(filled)
                state = _pick(factors.weights[:n_states], total, uniform)
            filled[copy, i, variable] = factors.state[variable] = state


@inlined
def _cell_of(model: Model, variable: int, row: Array, own_state: int) -> int:
    cell = 0
    for k in range(model.family_starts[variable], model.family_starts[variable + 1] - 1):
        cell = cell * model.n_states[model.families[k]] + row[model.families[k]]
    return model.table_starts[variable] + cell * model.n_states[variable] + own_state


@kernel
def answer_rows(
    model: Model,
    plan: Plan,
    factors: Factors,
    question: Question,
    rows: Array,
    first: int,
    results: Array,
    filled: Array,
    needed: Array,
) -> int:
    """Answer for some rows from ``first`` on, and return the next row.

    ``results[i]`` gets the log-probability and then any posterior; ``filled[:, i]`` the unknowns.
    A row whose component has more cells than the arena stops the call, with ``needed[i]`` set.
    """
    kind, n_variables, work = question.kind, rows.shape[1], 0.0
    for i in range(first, len(rows)):
        if work > 5e6:
            return i
        row, log_probability = rows[i], 0.0
        work += n_variables * (1 + len(filled))
        mark_relevant(model, plan, row, question.forced, question.target, kind == MOST_PROBABLE)
        seeds = range(question.target, question.target + 1) if kind == POSTERIOR else range(n_variables)
        for seed in seeds:
            if row[seed] >= 0 or plan.place[seed] >= 0 or not plan.relevant[seed]:
                continue
            n_members, n_tables = gather_component(model, plan, row, seed)
            cells = order_component(model, plan, n_members, n_tables, question.most_cells)
            if cells > len(factors.arena):
                needed[i] = cells
                return i
            work += cells + n_members**2
            log_probability += eliminate(model, plan, factors, row, n_members, n_tables, kind == MOST_PROBABLE)
            if kind == POSTERIOR:
                for state in range(model.n_states[seed]):
                    results[i, 1 + state] = factors.weights[state]
            elif kind != LOG_PROBABILITY and log_probability > -np.inf:
                fill_component(model, plan, factors, question, i, n_members, filled)
        for variable in model.order[: 0 if kind == POSTERIOR else n_variables]:
            if plan.relevant[variable] and not plan.covered[variable]:
                log_probability += factors.log_tables[_cell_of(model, variable, row, row[variable])]
            elif kind == DRAW and not plan.relevant[variable] and log_probability > -np.inf:
                uniform = uniform_at(question.seed, i * n_variables + variable)
                for copy in range(len(filled)):
                    start = _cell_of(model, variable, filled[copy, i], np.int64(0))
                    weights = model.tables[start : start + model.n_states[variable]]
                    filled[copy, i, variable] = _pick(weights, 1.0, uniform + copy / len(filled))
        results[i, 0] = log_probability
    return len(rows)
