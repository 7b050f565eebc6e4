"""A mixed network as flat arrays, and the density of one variable given its parents.

A *row* is floats: the value of a continuous variable, the code of a discrete one, and NaN for unknown.
"""

import math
from typing import NamedTuple

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._runtime._jit import inlined, kernel, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..models._network import Network
from ..stats.gaussian._normal import LOG_ROOT_TWO_PI
from ._model import flatten_lists


@by_reference
class FlatNetwork(NamedTuple):
    n_states: Array
    is_continuous: Array
    order: Array  # parents first
    parent_starts: Array
    parents: Array
    owners: Array  # the other end of each edge in ``parents``
    child_starts: Array
    children: Array
    widths: Array  # of a row of parameters
    parameter_starts: Array
    parameters: Array  # probabilities are in logs
    bound_starts: Array
    bounds: Array  # each variable's cuts, between infinities


def flatten(model: Network) -> FlatNetwork:
    with np.errstate(divide="ignore"):
        tables = [table if flag else np.log(table) for table, flag in zip(model.parameters, model.is_continuous)]
    bounds = [[-np.inf, *cuts, np.inf] for cuts in model.cuts]
    return FlatNetwork(
        np.array(model.n_states, np.int64),
        np.array(model.is_continuous, np.bool_),
        np.array(topological_order(model.dag), np.int64),
        *flatten_lists(model.dag),
        np.repeat(np.arange(len(model.dag)), list(map(len, model.dag))),
        *flatten_lists(children_of(model.dag)),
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


@subkernel
def log_density(families: FlatNetwork, variable: int, row: Array) -> float:
    if not families.is_continuous[variable]:
        return log_table(families, variable, row)
    mean, std = regress(families, variable, row, parameters_at(families, variable, row))
    z = (row[variable] - mean) / std
    return -0.5 * z * z - math.log(std) - LOG_ROOT_TWO_PI


@kernel
def add_known_families(families: FlatNetwork, rows: Array, is_counted: Array, totals: Array) -> None:
    for i in range(len(rows)):
        for variable in range(rows.shape[1]):
            if is_counted[i, variable]:
                totals[i] += log_density(families, variable, rows[i])
