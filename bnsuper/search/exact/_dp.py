"""The dynamic program over connected subsets: Algorithm 2 of Perrier, Imoto and Miyano (2008).

M(A), the best score of a DAG on A, is the maximum over sinks X of F(X, A - X) + M(A - X). It is kept,
in a hash table, for connected subsets alone: for any other it is the sum over the components.
"""

from typing import NamedTuple

import numpy as np

from ..._graphs._subsets import STACK_SIZE, neighbour_masks
from ..._runtime._budget import Budget
from ..._runtime._intrinsics import lowest_bit
from ..._runtime._jit import inlined, kernel
from ..._runtime._records import by_reference
from ..._utils._limits import MAX_DP_BYTES
from ..._utils._typing import Array
from ..candidates._candidates import Candidates

_SLOT = np.dtype([("subset", np.int64), ("score", np.float64)])
_SLOTS_PER_SUBSET = 2
MAX_SUBSETS = MAX_DP_BYTES // (_SLOT.itemsize * _SLOTS_PER_SUBSET)
_WORK_PER_CALL = 50_000
# The table grows, since scattered writes to fresh memory cost far more than the program itself.
_GROWTH, _LEAST_SLOTS, _SLOTS_PER_CALL = 8, 2**18, 2**19


@by_reference
class _Program(NamedTuple):
    neighbours: Array
    starts: Array  # of each variable's candidates, best first
    parent_masks: Array
    scores: Array
    slots: Array


@inlined
def _find_slot(slots: Array, subset: int) -> int:
    """Return the subset's slot, or the empty one where it belongs."""
    mixed = np.uint64(subset) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64((mixed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[slot].subset != subset and slots[slot].subset != 0:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot  # type: ignore[return-value]


@inlined
def _best_sink(program: _Program, subset: int) -> tuple[float, int]:
    """Return M(subset), and the candidate that its best sink takes."""
    best, best_candidate, sinks = -np.inf, -1, subset
    while sinks:
        sink = lowest_bit(sinks)
        sinks &= sinks - 1
        rest = subset & ~(1 << sink)
        candidate, end = program.starts[sink], program.starts[sink + 1]
        while candidate < end and program.parent_masks[candidate] & ~rest:
            candidate += 1
        if candidate == end:  # a required parent is absent
            continue
        score = program.scores[candidate]
        # These are losses, at most 0, so a sum that has fallen behind stays behind.
        while rest and score > best:
            component = frontier = rest & -rest
            while frontier and component != rest:
                reached = program.neighbours[lowest_bit(frontier)] & rest & ~component
                frontier = (frontier & (frontier - 1)) | reached
                component |= reached
            score += program.slots[_find_slot(program.slots, component)].score
            rest &= ~component
        if score > best:
            best, best_candidate = score, candidate
    return best, best_candidate


@kernel
def _visit(program: _Program, stack: Array, depth: int, n_subsets: int, choice: Array) -> int:
    """Visit up to ``n_subsets`` subsets and return the new depth. At depth 0, fill ``choice``.

    An entry of the stack is a subset, its frontier, and all that it has taken, forbidden or put on
    its frontier. Leaving a variable out comes before taking it, so subsets precede their supersets.
    """
    while depth and n_subsets:
        depth, n_subsets = depth - 1, n_subsets - 1
        subset, frontier, seen = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        score = _best_sink(program, subset)[0]
        slot = program.slots[_find_slot(program.slots, subset)]
        slot.subset, slot.score = subset, score
        while frontier:
            variable = lowest_bit(frontier)
            frontier &= frontier - 1
            reached = program.neighbours[variable] & ~seen
            stack[depth, 0], stack[depth, 1] = subset | 1 << variable, frontier | reached
            stack[depth, 2] = seen | reached
            depth += 1
    if not depth:
        subset = np.int64(np.uint64(-1) >> np.uint64(64 - len(choice)))
        while subset:
            candidate, sink = _best_sink(program, subset)[1], 0
            while program.starts[sink + 1] <= candidate:
                sink += 1
            choice[sink] = candidate
            subset &= ~(1 << sink)
    return depth


@kernel
def _rehash(old: Array, slots: Array) -> None:
    for i in range(len(old)):
        if old[i].subset:
            slot = slots[_find_slot(slots, old[i].subset)]
            slot.subset, slot.score = old[i].subset, old[i].score


def work_per_subset(candidates: Candidates) -> float:
    return 0.02 * candidates.n_variables + 0.0001 * len(candidates.scores)


def solve_by_dp(candidates: Candidates, skeleton: Array, n_subsets: int, budget: Budget) -> Array | None:
    """Return each variable's candidate in an optimal DAG, or None if the budget runs out."""
    neighbours = neighbour_masks(skeleton)
    bits = np.where(candidates.parents >= 0, np.int64(1) << candidates.parents.clip(0), 0)
    sizes = [_SLOTS_PER_SUBSET * n_subsets]
    while sizes[-1] > _GROWTH * _LEAST_SLOTS:
        sizes.append(sizes[-1] // _GROWTH)
    slots, n_visited = np.zeros(sizes.pop(), _SLOT), 0
    program = _Program(neighbours, candidates.starts, np.bitwise_or.reduce(bits, axis=1), candidates.losses, slots)

    depth = candidates.n_variables
    roots = np.int64(1) << np.arange(depth)
    seen = np.bitwise_or.accumulate(roots)
    stack = np.empty((STACK_SIZE, 3), np.int64)
    stack[:depth] = np.column_stack([roots, neighbours & ~seen, neighbours | seen])
    choice = np.empty(depth, np.int64)
    step = min(max(int(_WORK_PER_CALL / work_per_subset(candidates)), 1), n_subsets)
    while depth:
        if budget.exhausted():
            return None
        n_visited += step
        while sizes and _SLOTS_PER_SUBSET * n_visited > len(program.slots):
            smaller, program = program.slots, program._replace(slots=np.zeros(sizes.pop(), _SLOT))
            for start in range(0, len(smaller), _SLOTS_PER_CALL):
                if budget.out_of_time():
                    return None
                _rehash(smaller[start : start + _SLOTS_PER_CALL], program.slots)
            del smaller
        depth = _visit(program, stack, depth, step, choice)
        budget.spend(step * work_per_subset(candidates))
    return choice
