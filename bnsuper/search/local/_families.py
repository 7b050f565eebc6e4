"""A memo of families for the search over orders, and the repair of one by growing and shrinking.

Each variable has a *slot* for each of its neighbours. A *row* of the memo is one family: its parents, its
score, and for each slot the score with that neighbour toggled, which is NaN until it is needed.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import inlined, subkernel
from ..._runtime._random import mix
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...scores._boxes import score_boxed

ALLOWED, REQUIRED, REQUIRES = 1, 2, 4  # flags: the neighbour may be a parent, must be one, or must be a child
KEY, CELLS, PARENTS, SIZE, STAMP = range(5)  # fields of a row
N_ROWS, N_CELLS, N_PARENTS, TASK, WORK, N_MET = range(6)  # counters


@by_reference
class Neighbours(NamedTuple):
    starts: Array
    others: Array  # int32, rising for each variable
    opposite: Array  # the neighbour's slot for this variable
    flags: Array
    max_parents: int
    most_to_swap: int
    most_loss: float  # past which a sweep goes no further
    tolerance: float
    work_by_size: Array  # of scoring one toggle, in nanoseconds
    fitting_work: Array  # (child, size): of a row's own score
    has_estimates: bool  # in the cells of toggles, which keep them, lest results depend on what a thread met before
    stop: Array  # a flag, raised once the time is up


@by_reference
class Memo(NamedTuple):
    box: Array
    table: Array  # a hash table of rows, with 0 for none
    rows: Array
    cells: Array
    parents: Array  # int32
    counters: Array
    slots: Array  # scratch for a batch, as are the next two
    toggles: Array
    scores: Array


@inlined
def score_of(memo: Memo, row: int) -> float:
    return memo.cells[memo.rows[row, CELLS]]


@inlined
def has_parent(memo: Memo, row: int, variable: int) -> bool:
    first, found = memo.rows[row, PARENTS], False
    for i in range(first, first + memo.rows[row, SIZE]):
        found |= memo.parents[np.uint64(i)] == variable
    return found


@subkernel
def _add_row(memo: Memo, graph: Neighbours, child: int, key: int, family: Array, toggle: int, score: float) -> int:
    counters, rows, first = memo.counters, memo.rows, graph.starts[child]
    start, cells, degree = counters[N_PARENTS], counters[N_CELLS], graph.starts[child + 1] - first
    if (
        counters[N_ROWS] + 1 >= len(rows)
        or cells + degree >= len(memo.cells)
        or start + len(family) >= len(memo.parents)
    ):
        return 0
    row = counters[N_ROWS] = counters[N_ROWS] + 1
    end, is_due = start, toggle >= 0
    for parent in family:
        if is_due and parent >= toggle:
            memo.parents[end], end, is_due = toggle, end + (parent != toggle), False
        if parent != toggle:
            memo.parents[end], end = parent, end + 1
    if is_due:
        memo.parents[end], end = toggle, end + 1
    rows[row, KEY], rows[row, CELLS], rows[row, PARENTS], rows[row, SIZE] = key, cells, start, end - start
    counters[N_PARENTS], counters[N_CELLS], memo.cells[cells], rows[row, STAMP] = end, cells + degree + 1, score, 0
    has_room = end - start < graph.max_parents
    for i in range(degree):
        is_free = graph.flags[first + i] == ALLOWED and (has_room or has_parent(memo, row, graph.others[first + i]))
        memo.cells[cells + 1 + i] = np.nan if is_free else -np.inf
    if graph.has_estimates or math.isnan(score):
        memo.toggles[0] = child
        score_boxed(memo.box, child, memo.parents[start:end], memo.toggles[:1], memo.scores[:1], memo.scores[:0])
        memo.cells[cells] = memo.scores[0]
    return row


@inlined
def find_row(memo: Memo, graph: Neighbours, child: int, key: int, family: Array, toggle: int, score: float) -> int:
    """Return the row of ``family`` with a variable toggled, unless that is -1. A new one gets any exact ``score``."""
    counters, rows, place = memo.counters, memo.rows, np.uint64(key & (len(memo.table) - 1))
    while memo.table[place] and rows[np.uint32(memo.table[place]), KEY] != key:
        place = np.uint64((np.int64(place) + 1) & (len(memo.table) - 1))
    if not memo.table[place]:
        memo.table[place] = _add_row(memo, graph, child, key, family, toggle, score)
    row = np.int64(memo.table[place])
    if row and rows[row, STAMP] != counters[TASK]:
        # Work counts what this task met, and not what the memo lacked, which depends on the thread.
        rows[row, STAMP], degree = counters[TASK], graph.starts[child + 1] - graph.starts[child]
        size = min(rows[row, SIZE], len(graph.work_by_size) - 1)
        counters[WORK] += degree * graph.work_by_size[size] + graph.fitting_work[child, size]
        counters[N_MET] += degree + 16
    return row


@inlined
def toggled(memo: Memo, graph: Neighbours, child: int, row: int, slot: int) -> int:
    """Return the row with a slot toggled, whose score must be known, or 0 if the memo is full."""
    first, other = memo.rows[row, PARENTS], np.int64(graph.others[slot])
    score = memo.cells[memo.rows[row, CELLS] + 1 + slot - graph.starts[child]]
    family = memo.parents[first : first + memo.rows[row, SIZE]]
    new = find_row(memo, graph, child, memo.rows[row, KEY] ^ mix(other), family, other, score)
    back = memo.rows[new, CELLS] + 1 + slot - graph.starts[child]
    if new and math.isnan(memo.cells[back]) and not graph.has_estimates:
        memo.cells[back] = score_of(memo, row)
    return new


@subkernel
def fill(memo: Memo, graph: Neighbours, child: int, row: int, position: Array, before: float) -> None:
    """Score the toggles that a row lacks, of the neighbours placed before some position."""
    first, cells, n = graph.starts[child], memo.rows[row, CELLS] + 1, 0
    for i in range(graph.starts[child + 1] - first):
        if math.isnan(memo.cells[cells + i]) and position[graph.others[first + i]] < before:
            memo.slots[n], memo.toggles[n], n = i, graph.others[first + i], n + 1
    family = memo.parents[memo.rows[row, PARENTS] : memo.rows[row, PARENTS] + memo.rows[row, SIZE]]
    score_boxed(memo.box, child, family, memo.toggles[:n], memo.scores[:n], memo.scores[:0])
    for i in range(n):
        memo.cells[cells + memo.slots[i]] = memo.scores[i]


@inlined
def score_toggled(memo: Memo, graph: Neighbours, child: int, row: int, slot: int, position: Array) -> float:
    cell = memo.rows[row, CELLS] + 1 + slot - graph.starts[child]
    if math.isnan(memo.cells[cell]):
        fill(memo, graph, child, row, position, np.inf)
    return memo.cells[cell]


@inlined
def _best_toggle(
    memo: Memo, graph: Neighbours, child: int, row: int, position: Array, floor: float, ceiling: float
) -> tuple[int, float]:
    """Return the slot of a predecessor whose toggle scores most between two limits, or -1, and that score."""
    first, end, here = graph.starts[child], graph.starts[child + 1], position[child]
    shift, best = memo.rows[row, CELLS] + 1 - first, -1
    memo.counters[WORK] += 20 + 2 * (end - first)
    for slot in range(first, end):
        if (
            not memo.cells[np.uint64(shift + slot)] <= floor
            and position[np.uint32(graph.others[np.uint64(slot)])] < here
        ):
            if math.isnan(memo.cells[shift + slot]):
                fill(memo, graph, child, row, position, here)
            if floor < memo.cells[shift + slot] < ceiling:
                best, floor = slot, memo.cells[shift + slot] + graph.tolerance
    return best, floor - graph.tolerance


@inlined
def _best_confirmed(
    memo: Memo, graph: Neighbours, child: int, row: int, position: Array, floor: float, newcomer: int
) -> tuple[int, float]:
    """Do as `_best_toggle` does, or try only the newcomer. Estimates take turns until an exact score bears one out."""
    ceiling = np.inf
    while True:
        if newcomer < 0:
            slot, score = _best_toggle(memo, graph, child, row, position, floor, ceiling)
        else:
            slot, score = newcomer, score_toggled(memo, graph, child, row, newcomer, position)
        if slot < 0 or score <= floor or not graph.has_estimates:
            return slot, score
        confirmed = toggled(memo, graph, child, row, slot)
        if not confirmed or graph.stop[0]:  # the caller then finds that too
            return slot, score
        if newcomer >= 0 or score_of(memo, confirmed) > floor:
            return slot, score_of(memo, confirmed)
        ceiling = score


@inlined
def _slot_of(graph: Neighbours, child: int, other: int) -> int:
    low, high = graph.starts[child], graph.starts[child + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if graph.others[middle] < other else (low, middle)
    return low


@inlined
def repair(memo: Memo, graph: Neighbours, child: int, row: int, position: Array, newcomer: int) -> int:
    """Add, drop and swap parents among the predecessors while that gains. Return 0 if memo or time ends.

    ``newcomer`` is -1, or the slot of the only predecessor that the family has not been tried with.
    """
    for _ in range(1000):  # rounding errors could make it circle
        if graph.stop[0]:
            return 0
        size, floor = memo.rows[row, SIZE], score_of(memo, row) + graph.tolerance
        base, slot = row, -1
        for i in range(-1, size if size <= graph.most_to_swap else 0):
            without = row
            if i >= 0:
                leaving = _slot_of(graph, child, memo.parents[memo.rows[row, PARENTS] + i])
                if score_toggled(memo, graph, child, row, leaving, position) == -np.inf:
                    continue
                without = toggled(memo, graph, child, row, leaving)
                if not without:
                    return 0
            found, score = _best_confirmed(memo, graph, child, without, position, floor, newcomer)
            if found >= 0 and score > floor:
                base, slot, floor = without, found, score + graph.tolerance
                if i < 0:
                    break
        if slot < 0:
            break
        row, newcomer = toggled(memo, graph, child, base, slot), -1
        if not row:
            break
    return row
