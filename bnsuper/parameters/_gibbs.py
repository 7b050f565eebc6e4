"""Markov chains over the unknown cells of rows, under a network with continuous variables.

A sweep makes three kinds of move, each of which keeps the row's posterior:

- a discrete cell is drawn from its full conditional;
- the continuous cells are proposed together from their joint normal, so that close columns do not hold each other
  still, and accepted by the discrete children that see their bins;
- a cell and its unknown descendants are proposed from their parents and accepted by their known children, which lets a
  label change although the unknown measurements below it were drawn for its old value.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, kernel, subkernel
from .._runtime._random import next_uniform
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..inference._families import FlatNetwork, flatten, log_density, parameters_at, regress
from ..models._network import Network

_MOST_JOINT_CELLS = 128
_CELLS_PER_CALL = 2**17  # so that Ctrl-C is soon heard
_NUMBERS_PER_CHAIN = 2**32


@by_reference
class Gaps(NamedTuple):
    """The incomplete rows of a table, and the state of each copy's chain."""

    values: Array  # (row, variable): a standardised value, a code, or NaN for unknown
    starts: Array  # of each row's unknown cells, which follow one another by variable
    drawn: Array  # (unknown cell, copy): a value, or a code as a float


@by_reference
class Row(NamedTuple):
    """The present state of one chain, and scratch space."""

    values: Array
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
def _is_binned(net: FlatNetwork, variable: int) -> bool:
    """Tell whether a measurement has a discrete child."""
    return bool(net.is_continuous[variable] and net.n_states[variable] > 1)


@subkernel
def _normal(stream: Array) -> float:
    return math.sqrt(-2 * math.log(1 - next_uniform(stream))) * math.cos(2 * math.pi * next_uniform(stream))


@inlined
def _pick(weights: Array, n_states: int, mass: float) -> float:
    state = 0
    while state < n_states - 1 and mass >= weights[state]:
        mass -= weights[state]
        state += 1
    return float(state)


@subkernel
def _draw_state(net: FlatNetwork, row: Row, variable: int) -> None:
    n_states, best, total = net.n_states[variable], -math.inf, 0.0
    for state in range(n_states):
        row.values[variable] = state
        row.weights[state] = log_density(net, variable, row.values)
        for k in range(net.child_starts[variable], net.child_starts[variable + 1]):
            row.weights[state] += log_density(net, net.children[k], row.values)
        best = row.weights[state] if row.weights[state] > best else best
    for state in range(n_states):
        row.weights[state] = math.exp(row.weights[state] - best)
        total += row.weights[state]
    row.values[variable] = _pick(row.weights, n_states, total * next_uniform(row.stream))


@subkernel
def _propose_from_parents(net: FlatNetwork, row: Row, size: int) -> None:
    for i in range(size):
        variable = row.block[i]
        at, n_states = parameters_at(net, variable, row.values), net.n_states[variable]
        if net.is_continuous[variable]:
            mean, deviation = regress(net, variable, row.values, at)
            row.values[variable] = mean + deviation * _normal(row.stream)
            continue
        for state in range(n_states):
            row.weights[state] = math.exp(net.parameters[at + state])
        row.values[variable] = _pick(row.weights, n_states, next_uniform(row.stream))


@subkernel
def _add_regression(net: FlatNetwork, row: Row, child: int) -> None:
    """Add a family to the block's precision and shift. The block's values are 0."""
    at = parameters_at(net, child, row.values)
    mean, deviation = regress(net, child, row.values, at)
    residual, n_terms = (row.values[child] - mean) / deviation, 0
    places, terms = row.term_places, row.weights
    if row.place[child] >= 0:
        places[0], terms[0], n_terms = row.place[child], 1 / deviation, 1
    for k in range(net.parent_starts[child], net.parent_starts[child + 1]):
        at += net.is_continuous[net.parents[k]]
        if row.place[net.parents[k]] >= 0:
            places[n_terms], terms[n_terms] = row.place[net.parents[k]], -net.parameters[at] / deviation
            n_terms += 1
    for a in range(n_terms):
        row.shift[places[a]] -= terms[a] * residual
        for b in range(n_terms):
            row.precision[places[a], places[b]] += terms[a] * terms[b]


@subkernel
def _propose_from_normal(net: FlatNetwork, row: Row, size: int, n_touched: int) -> None:
    precision, shift = row.precision, row.shift
    for i in range(size):
        row.values[row.block[i]] = shift[i] = 0.0
        for j in range(size):
            precision[i, j] = 0.0
    for i in range(size + n_touched):
        child = row.block[i] if i < size else row.touched[i - size]
        if net.is_continuous[child]:
            _add_regression(net, row, child)
    for i in range(size):
        row.weights[i] = 1e-14 * precision[i, i]  # a smaller pivot is rounding
    # Children are integrated out before their parents, and then drawn after them.
    for i in range(size - 1, -1, -1):
        precision[i, i] = precision[i, i] if precision[i, i] > row.weights[i] else row.weights[i]
        for j in range(i):
            if precision[i, j] != 0:
                factor = precision[i, j] / precision[i, i]
                shift[j] -= factor * shift[i]
                for k in range(j + 1):
                    precision[j, k] -= factor * precision[i, k]
    for i in range(size):
        for j in range(i):
            shift[i] -= precision[i, j] * shift[j]
        shift[i] = (shift[i] + _normal(row.stream) * math.sqrt(precision[i, i])) / precision[i, i]
        row.values[row.block[i]] = shift[i]


@subkernel
def _move(net: FlatNetwork, row: Row, size: int, is_normal: bool) -> None:
    """Make a Metropolis move of ``row.block[:size]``, which has parents first."""
    n_touched, log_ratio = 0, 0.0
    for i in range(size):
        row.place[row.block[i]], row.saved[i] = i, row.values[row.block[i]]
    for i in range(size):
        for k in range(net.child_starts[row.block[i]], net.child_starts[row.block[i] + 1]):
            child = net.children[k]
            if row.place[child] < 0 and not row.is_touched[child]:
                row.touched[n_touched], row.is_touched[child] = child, True
                n_touched += 1
                if not (is_normal and net.is_continuous[child]):
                    log_ratio -= log_density(net, child, row.values)
    if is_normal:
        _propose_from_normal(net, row, size, n_touched)
    else:
        _propose_from_parents(net, row, size)
    for i in range(n_touched):
        child = row.touched[i]
        row.is_touched[child] = False
        if not (is_normal and net.is_continuous[child]):
            log_ratio += log_density(net, child, row.values)
    is_refused = next_uniform(row.stream) >= math.exp(log_ratio)
    for i in range(size):
        row.place[row.block[i]] = -1
        if is_refused:
            row.values[row.block[i]] = row.saved[i]


@subkernel
def _gather_descendants(net: FlatNetwork, row: Row, cells: Array, first: int) -> int:
    """Make a block of a cell and those that it reaches through unknown cells, and return its size."""
    size = 0
    for i in range(first, len(cells)):
        variable = cells[i]
        if i == first or row.is_touched[variable]:
            row.block[size], row.is_touched[variable] = variable, False
            size += 1
            for k in range(net.child_starts[variable], net.child_starts[variable + 1]):
                row.is_touched[net.children[k]] = row.slots[net.children[k]] >= 0
    return size


@subkernel
def _sweep(net: FlatNetwork, row: Row, cells: Array, is_exact: bool) -> None:
    for i in range(0 if is_exact else len(cells)):
        variable = cells[i]
        has_unknown_child = False
        for k in range(net.child_starts[variable], net.child_starts[variable + 1]):
            has_unknown_child |= row.slots[net.children[k]] >= 0
        if has_unknown_child and (_is_binned(net, variable) or not net.is_continuous[variable]):
            _move(net, row, _gather_descendants(net, row, cells, i), np.bool_(False))
        if _is_binned(net, variable):  # alone too, since a move of many is seldom accepted by all their children
            row.block[0] = variable
            _move(net, row, np.int64(1), np.bool_(True))
    size = np.int64(0)
    for i, variable in enumerate(cells):
        if net.is_continuous[variable]:
            row.block[size] = variable
            size += 1
        else:
            _draw_state(net, row, variable)
        if size == len(row.shift) or (size > 0 and i == len(cells) - 1):
            _move(net, row, size, np.bool_(True))
            size = np.int64(0)


@kernel
def _advance(
    net: FlatNetwork, gaps: Gaps, row: Row, cells: Array, first: int, end: int, seeds: Array, n_sweeps: int
) -> None:
    n_copies = gaps.drawn.shape[1]
    for i in range(first, end):
        n_cells, n_normal = 0, 0
        for variable in range(len(net.order)):
            row.values[variable], is_unknown = gaps.values[i, variable], math.isnan(gaps.values[i, variable])
            row.slots[variable] = gaps.starts[i] + n_cells if is_unknown else -1
            n_cells += is_unknown
        n_cells = 0
        for variable in net.order:
            if row.slots[variable] >= 0:
                cells[n_cells] = variable
                n_cells += 1
                n_normal += net.is_continuous[variable] and not _is_binned(net, variable)
        # An exact draw forgets the last, so it may reuse its random numbers, which lets EM settle. A chain may not.
        is_exact = n_normal == n_cells <= len(row.shift) or (n_cells == 1 and not net.is_continuous[cells[0]])
        for copy in range(n_copies):
            row.stream[0], row.stream[1] = seeds[0 if is_exact else 1], (i * n_copies + copy) * _NUMBERS_PER_CHAIN
            for k in range(n_cells):
                row.values[cells[k]] = gaps.drawn[row.slots[cells[k]], copy]
            for _ in range(1 if is_exact else n_sweeps):
                _sweep(net, row, cells[:n_cells], is_exact)
            for k in range(n_cells):
                gaps.drawn[row.slots[cells[k]], copy] = row.values[cells[k]]


def advance(model: Network, gaps: Gaps, seed: int, fresh_seed: int, n_sweeps: int) -> None:
    """Redraw ``gaps.drawn`` in place. Rows that one sweep draws exactly use ``seed``, and the others ``fresh_seed``."""
    net, n_variables, most = flatten(model), len(model.dag), _MOST_JOINT_CELLS
    row = Row(
        values=np.zeros(n_variables),
        stream=np.zeros(2, np.int64),
        slots=np.zeros(n_variables, np.int64),
        place=np.full(n_variables, -1, np.int64),
        block=np.zeros(n_variables, np.int64),
        touched=np.zeros(n_variables, np.int64),
        is_touched=np.zeros(n_variables, np.bool_),
        saved=np.zeros(n_variables),
        weights=np.zeros(max(most, model.n_states.max())),
        term_places=np.zeros(most, np.int64),
        precision=np.zeros((most, most)),
        shift=np.zeros(most),
    )
    cells, seeds, n_rows = np.zeros(n_variables, np.int64), np.array([seed, fresh_seed], np.int64), len(gaps.values)
    step = max(_CELLS_PER_CALL * n_rows // max(gaps.drawn.size * n_sweeps, 1), 1)
    for first in range(0, n_rows, step):
        _advance(net, gaps, row, cells, first, min(first + step, n_rows), seeds, n_sweeps)
