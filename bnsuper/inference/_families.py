"""A mixed network as flat arrays, and the density of one variable given its parents.

A *row* is floats: the value of a continuous variable, the code of a discrete one, and NaN for unknown.
"""

import math
from typing import NamedTuple

import numpy as np

from .._graphs._dag import topological_order
from .._runtime._jit import inlined, kernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..models._network import Network
from ._normal import LOG_ROOT_TWO_PI


@by_reference
class FlatNetwork(NamedTuple):
    n_states: Array
    is_continuous: Array
    order: Array  # parents first
    parent_starts: Array
    parents: Array
    children: Array  # the other end of each edge in ``parents``
    widths: Array  # of a row of parameters
    parameter_starts: Array
    parameters: Array  # probabilities are in logs
    bound_starts: Array
    bounds: Array  # each variable's cuts, between infinities


def flatten(model: Network) -> FlatNetwork:
    with np.errstate(divide="ignore"):
        tables = [table if flag else np.log(table) for table, flag in zip(model.parameters, model.is_continuous)]
    bounds = [[-np.inf, *cuts, np.inf] for cuts in model.cuts]
    n_parents = list(map(len, model.dag))
    return FlatNetwork(
        np.array(model.n_states, np.int64),
        np.array(model.is_continuous, np.bool_),
        np.array(topological_order(model.dag), np.int64),
        np.cumsum([0, *n_parents]),
        np.array([parent for parents in model.dag for parent in parents], np.int64),
        np.repeat(np.arange(len(n_parents)), n_parents),
        np.array([table.shape[1] for table in tables], np.int64),
        np.cumsum([0, *(table.size for table in tables)]),
        np.concatenate([table.ravel() for table in tables], dtype=float),
        np.cumsum([0, *map(len, bounds)]),
        np.concatenate(bounds),
    )


@inlined
def parameters_at(families: FlatNetwork, variable: int, row: Array) -> int:
    """Return where the parameters start that the parents' values select."""
    configuration = 0
    for k in range(families.parent_starts[variable], families.parent_starts[variable + 1]):
        parent = families.parents[k]
        if not families.is_continuous[parent]:
            configuration = configuration * families.n_states[parent] + int(row[parent])
        elif not families.is_continuous[variable]:
            configuration *= families.n_states[parent]
            for cut in range(families.bound_starts[parent] + 1, families.bound_starts[parent + 1] - 1):
                configuration += row[parent] > families.bounds[cut]
    return families.parameter_starts[variable] + configuration * families.widths[variable]


@inlined
def regress(families: FlatNetwork, variable: int, row: Array, at: int) -> tuple[float, float]:
    """Return a continuous variable's mean and standard deviation."""
    mean = families.parameters[at]
    for k in range(families.parent_starts[variable], families.parent_starts[variable + 1]):
        if families.is_continuous[families.parents[k]]:
            at += 1
            mean += families.parameters[at] * row[families.parents[k]]
    return mean, families.parameters[at + 1]


@inlined
def log_table(families: FlatNetwork, variable: int, row: Array) -> float:
    return families.parameters[parameters_at(families, variable, row) + int(row[variable])]


@kernel
def add_known_families(families: FlatNetwork, rows: Array, is_counted: Array, totals: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        for variable in range(len(row)):
            if is_counted[i, variable] and families.is_continuous[variable]:
                mean, std = regress(families, variable, row, parameters_at(families, variable, row))
                z = (row[variable] - mean) / std
                totals[i] -= 0.5 * z * z + math.log(std) + LOG_ROOT_TWO_PI
            elif is_counted[i, variable]:
                totals[i] += log_table(families, variable, row)


@kernel
def mark_ancestors(families: FlatNetwork, forced: Array, active: Array) -> None:
    """Extend ``active`` upwards. The variables left out are barren, or forced, and their densities do not count."""
    for i in range(len(active)):
        for step in range(len(forced) - 1, -1, -1):
            variable = families.order[step]
            if forced[variable]:
                active[i, variable] = False
            elif active[i, variable]:
                for k in range(families.parent_starts[variable], families.parent_starts[variable + 1]):
                    active[i, families.parents[k]] = True
