"""The *sketch* of a family: its score as covariances estimate it, with no row read.

It sees curves, a warp and a hurdle, but no products, spread or shape of the errors. One sketch also estimates what each
further parent would gain, and what each present one is worth.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import kernel, subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import inner, whiten
from ..._utils._typing import Array
from ._bases import MOST_LABELS, RAW, SCORED
from ._curves import (
    N_RESPONSES,
    N_TERMS,
    START,
    TARGET,
    Grower,
    bend_warp,
    charge_for_cell,
    grow_curves,
    offer,
    sketched_likelihood,
)
from ._logistic import GATE
from ._targets import NO_TARGET, Targets

TIE = 0.1  # lost to the linear regression that a flexible fit without extras is


@by_reference
class Sketcher(NamedTuple):
    """One thread's tools."""

    grower: Grower
    of_child: Array  # this and the next are as in `Targets`
    of_link: Array
    optimism: float  # a gain counts so many times, and a loss so many times less
    is_asked: Array  # by variable: the caller marks the parents to add or to remove
    changes: Array  # by variable: what that does to the score
    is_parent: Array  # scratch, as is the next
    gate_changes: Array


def make_sketcher(grower: Grower, targets: Targets, optimism: float) -> Sketcher:
    (is_asked, is_parent), (changes, gate_changes) = (np.zeros((2, len(grower.lengths)), t) for t in (np.bool_, float))
    return Sketcher(grower, targets.of_child, targets.of_link, optimism, is_asked, changes, is_parent, gate_changes)


@subkernel
def fixed_charge(grower: Grower) -> float:
    """Return a measurement's charge for an intercept, a scale, and the cells of any margins."""
    n_cells = grower.summaries.n_cells[grower.status[TARGET], grower.status[START]]
    for_cells = grower.penalty + n_cells * charge_for_cell(grower.penalty) if n_cells else 0.0
    return 2 * grower.penalty + TIE + for_cells


@subkernel
def sketch_measurement(grower: Grower, target: int, n_parents: int, start: int) -> float:
    """Choose curves and a warp for ``family[:n_parents]``, and estimate the score."""
    if target == NO_TARGET or not grower.summaries.starts[target] >> start & 1:
        return -np.inf
    charge = grow_curves(grower, target, n_parents, start)
    if charge == np.inf:
        return -np.inf
    grower.bend_charge[0] = bend_warp(grower) if start == SCORED else 0.0
    likelihood = grower.summaries.rough_constants[target, start] + sketched_likelihood(grower, grower.residual)
    return likelihood - charge - grower.bend_charge[0] - fixed_charge(grower)


@subkernel
def _sketch_states(grower: Grower, target: int, n_parents: int) -> float:
    charge, n_states = grow_curves(grower, target, n_parents, np.int64(RAW)), grower.memory.lines.n_knots
    charge += grower.penalty * (n_states[len(grower.lengths) + target] - 1)
    return sketched_likelihood(grower, grower.residual) - charge


@subkernel
def _sketch_best_target(grower: Grower, targets: Array, n_parents: int) -> float:
    """Try each target from each start, and leave the best in the grower."""
    best, best_option, last_option = -np.inf, 0, 0
    for option in range(2 * len(targets)):
        score = sketch_measurement(grower, targets[option // 2], n_parents, option % 2)
        if targets[option // 2] != NO_TARGET and grower.summaries.starts[targets[option // 2]] >> option % 2 & 1:
            last_option = option
        if score > best:
            best, best_option = score, option
    if best > -np.inf and best_option != last_option:
        sketch_measurement(grower, targets[best_option // 2], n_parents, best_option % 2)
    return best


@subkernel
def _loss_without(grower: Grower, parent: int) -> float:
    """Return what the last sketch would lose with a parent's terms, by Wald's test.

    The responses lose their coordinates in the directions that only those terms reach.
    """
    n, left, n_directions = grower.status[N_TERMS], grower.trial, 0
    for response in range(grower.status[N_RESPONSES]):
        left[response] = grower.residual[response]
    for j in range(n):
        if grower.used[j, 0] != parent or not grower.factor[j, j] or n_directions == MOST_LABELS:
            continue
        direction = grower.factor[n + n_directions, :n]  # the factor has so many rows to spare
        for i in range(n):
            direction[i] = i == j
        whiten(grower.factor, n, direction)
        for earlier in grower.factor[n : n + n_directions]:
            overlap = inner(direction, earlier)
            for i in range(n):
                direction[i] -= overlap * earlier[i]
        scale, n_directions = 1 / math.sqrt(max(inner(direction, direction), 1e-300)), n_directions + 1
        for i in range(n):
            direction[i] *= scale
        for response in range(grower.status[N_RESPONSES]):
            left[response] += inner(direction, grower.coordinates[response]) ** 2
    return sketched_likelihood(grower, grower.residual) - sketched_likelihood(grower, left)


@subkernel
def _estimate_changes(sketcher: Sketcher, n_parents: int, changes: Array) -> None:
    """Estimate from the last sketch what each toggle that is asked for would do."""
    grower = sketcher.grower
    for slot in range(n_parents):
        parent = grower.family[slot]
        if sketcher.is_asked[parent]:
            changes[parent] = grower.charges[slot] - _loss_without(grower, parent) / sketcher.optimism
    for parent in range(len(changes)):
        if sketcher.is_asked[parent] and not sketcher.is_parent[parent]:
            _, gain, charge = offer(grower, parent, np.int64(0), grower.lengths[parent])
            changes[parent] = gain * sketcher.optimism - charge


@subkernel
def _add_gate_changes(sketcher: Sketcher) -> None:
    """A parent leaves both parts of a hurdle, but enters only those in which it pays, or else the better."""
    for parent in range(len(sketcher.changes)):
        in_rest, in_gate = sketcher.changes[parent], sketcher.gate_changes[parent]
        if sketcher.is_parent[parent] or min(in_rest, in_gate) > 0:
            sketcher.changes[parent] = in_rest + in_gate
        elif sketcher.is_asked[parent]:
            sketcher.changes[parent] = max(in_rest, in_gate)


@kernel
def sketch_family(sketcher: Sketcher, child: int, n_parents: int, form: int) -> float:
    """Estimate the score of ``family[:n_parents]``, or return -inf. Fill the ``changes`` that are asked for.

    The ``form`` of a discrete child is its link. That of a measurement is 1 for a hurdle, and otherwise 0.
    """
    grower, is_measured = sketcher.grower, sketcher.of_child[child, 0, 0] != NO_TARGET
    has_gate, score = is_measured and form == 1, 0.0
    for slot in range(n_parents):
        grower.is_optional[slot], sketcher.is_parent[grower.family[slot]] = has_gate, True
    if has_gate or not is_measured:
        score = _sketch_states(grower, sketcher.of_link[child, GATE if has_gate else form], n_parents)
        if score > -np.inf:
            _estimate_changes(sketcher, n_parents, sketcher.gate_changes if has_gate else sketcher.changes)
    if is_measured and score > -np.inf:
        for slot in range(n_parents):
            grower.is_optional[slot] = has_gate and grower.widths[slot] > 0
        score += _sketch_best_target(grower, sketcher.of_child[child, form], n_parents)
        if score > -np.inf:
            _estimate_changes(sketcher, n_parents, sketcher.changes)
        if has_gate:
            _add_gate_changes(sketcher)
    for parent in grower.family[:n_parents]:
        sketcher.is_parent[parent] = False
    return score
