"""Deciding, for one row, which variables to eliminate together and in what order."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ._model import Model

# The fill-in of a clique this large (in log cells) is not worth computing.
_HOPELESS = 25.0


@by_reference
class Plan(NamedTuple):
    """The unknown variables of one *component*, which no table ties to the other unknowns."""

    relevant: Array  # per variable: its table bears on the answer
    covered: Array  # per variable: its table belongs to a component already
    place: Array  # per variable: its index in members, or -1
    members: Array
    tables: Array  # the variables whose tables mention a member
    linked: Array  # (member, member): they share a table or a message
    cost: Array  # per member; NaN when stale
    step_of: Array  # per member: when it is eliminated, or -1
    member_at: Array  # per step
    clique: Array


def make_plan(n_variables: int, n_unknown: int) -> Plan:
    relevant, covered = np.empty((2, n_variables), np.bool_)
    place, members, tables, step_of, member_at, clique = np.empty((6, n_variables), np.int64)
    linked, cost = np.empty((n_unknown, n_unknown), np.bool_), np.empty(n_variables)
    return Plan(relevant, covered, place, members, tables, linked, cost, step_of, member_at, clique)


@subkernel
def mark_relevant(model: Model, plan: Plan, row: Array, forced: Array, target: int, keep_all: bool) -> None:
    """Prune the variables with nothing known or asked below them, whose tables sum to 1."""
    for variable in range(len(row)):
        plan.relevant[variable] = keep_all or row[variable] >= 0 or variable == target
        plan.covered[variable], plan.place[variable] = False, -1
    for i in range(len(row) - 1, -1, -1):
        variable = model.order[i]
        if forced[variable]:
            plan.relevant[variable] = False
        elif plan.relevant[variable]:
            for k in range(model.family_starts[variable], model.family_starts[variable + 1] - 1):
                plan.relevant[model.families[k]] = True


@subkernel
def gather_component(model: Model, plan: Plan, row: Array, seed: int) -> tuple[int, int]:
    """Fill ``members``, with the seed first, and ``tables``. Return how many there are of each."""
    plan.members[0], plan.place[seed] = seed, 0
    n_members, n_tables, i = 1, 0, 0
    while i < n_members:
        member = plan.members[i]
        i += 1
        for k in range(model.child_starts[member] - 1, model.child_starts[member + 1]):
            owner = member if k < model.child_starts[member] else model.children[k]
            if plan.covered[owner] or not plan.relevant[owner]:
                continue
            plan.covered[owner], plan.tables[n_tables] = True, owner
            n_tables += 1
            for j in range(model.family_starts[owner], model.family_starts[owner + 1]):
                variable = model.families[j]
                if row[variable] < 0 and plan.place[variable] < 0:
                    plan.place[variable], plan.members[n_members] = n_members, variable
                    n_members += 1
    return n_members, n_tables


@subkernel
def _list_neighbours(plan: Plan, member: int, n_members: int) -> int:
    n_neighbours = 0
    for other in range(n_members):
        if plan.linked[member, other] and plan.step_of[other] < 0 and other != member:
            plan.clique[n_neighbours] = other
            n_neighbours += 1
    return n_neighbours


@subkernel
def _elimination_cost(model: Model, plan: Plan, member: int, n_members: int) -> float:
    """Return the weighted fill-in, with the size of the clique to break ties."""
    n_neighbours = _list_neighbours(plan, member, n_members)
    log_cells = fill = 0.0
    for i in range(n_neighbours):
        log_cells += math.log(model.n_states[plan.members[plan.clique[i]]])
    if log_cells > _HOPELESS:
        return 1e12 + log_cells
    for i in range(n_neighbours):
        for j in range(i):
            a, b = plan.clique[i], plan.clique[j]
            if not plan.linked[a, b]:
                fill += model.n_states[plan.members[a]] * model.n_states[plan.members[b]]
    return fill + log_cells / (2 * _HOPELESS)


@subkernel
def order_component(model: Model, plan: Plan, n_members: int, n_tables: int, most_cells: float) -> float:
    """Choose a greedy elimination order that ends with the seed. Return the cells that it will visit."""
    for a in range(n_members):
        plan.step_of[a], plan.cost[a] = -1, np.nan
        for b in range(n_members):
            plan.linked[a, b] = False
    for owner in plan.tables[: n_tables if n_members > 1 else 0]:
        family = model.families[model.family_starts[owner] : model.family_starts[owner + 1]]
        for u in family:
            for v in family:
                if plan.place[u] >= 0 and plan.place[v] >= 0:
                    plan.linked[plan.place[u], plan.place[v]] = True
    total = 0.0
    for step in range(n_members):
        best = 0
        for member in range(1, n_members):
            if plan.step_of[member] < 0:
                if math.isnan(plan.cost[member]) and n_members - step > 2:
                    plan.cost[member] = _elimination_cost(model, plan, member, n_members)
                if best == 0 or plan.cost[member] < plan.cost[best]:
                    best = member
        plan.step_of[best], plan.member_at[step] = step, best
        clique = plan.clique[: _list_neighbours(plan, np.int64(best), n_members)]
        cells = float(model.n_states[plan.members[best]])
        for a in clique:
            cells *= model.n_states[plan.members[a]]
        total += cells
        if total > most_cells:
            break
        for a in clique:
            plan.cost[a] = np.nan
            for b in clique:
                if a < b and not plan.linked[a, b]:
                    plan.linked[a, b] = plan.linked[b, a] = True
                    for c in range(n_members):
                        if plan.linked[a, c] and plan.linked[b, c]:
                            plan.cost[c] = np.nan
    return total
