"""One row of a Markov chain under a mixed network, and the densities of its families."""

import math
from typing import NamedTuple

from .._runtime._jit import inlined, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array


@by_reference
class ChainNetwork(NamedTuple):
    order: Array
    is_continuous: Array
    is_binned: Array  # continuous, with a discrete child
    n_states: Array
    widths: Array  # of a row of parameters
    parent_starts: Array
    parents: Array
    child_starts: Array
    children: Array
    cut_starts: Array
    cuts: Array
    parameter_starts: Array
    parameters: Array


@by_reference
class Row(NamedTuple):
    values: Array
    codes: Array
    stream: Array
    slots: Array  # each variable's place in `Gaps.drawn`, or -1 if it is known
    place: Array  # in the block that is being moved, or -1
    block: Array
    touched: Array  # the families that the move changes
    is_touched: Array
    saved: Array
    weights: Array
    term_places: Array
    precision: Array
    shift: Array


@inlined
def parameters_at(net: ChainNetwork, row: Row, variable: int) -> int:
    index = 0
    for k in range(net.parent_starts[variable], net.parent_starts[variable + 1]):
        parent = net.parents[k]
        if not (net.is_continuous[variable] and net.is_continuous[parent]):
            index = index * net.n_states[parent] + row.codes[parent]
    return net.parameter_starts[variable] + index * net.widths[variable]


@inlined
def mean_of(net: ChainNetwork, row: Row, variable: int, at: int) -> float:
    mean = net.parameters[at]
    for k in range(net.parent_starts[variable], net.parent_starts[variable + 1]):
        if net.is_continuous[net.parents[k]]:
            at += 1
            mean += net.parameters[at] * row.values[net.parents[k]]
    return mean


@subkernel
def log_density(net: ChainNetwork, row: Row, variable: int) -> float:
    at = parameters_at(net, row, variable)
    if not net.is_continuous[variable]:
        return math.log(net.parameters[at + row.codes[variable]])
    deviation = net.parameters[at + net.widths[variable] - 1]
    z = (row.values[variable] - mean_of(net, row, variable, at)) / deviation
    return -0.5 * z * z - math.log(deviation)


@inlined
def set_cell(net: ChainNetwork, row: Row, variable: int, value: float) -> None:
    code = 0 if net.is_continuous[variable] else int(value)
    for k in range(net.cut_starts[variable], net.cut_starts[variable + 1]):
        code += net.cuts[k] < value
    row.values[variable], row.codes[variable] = value, code
