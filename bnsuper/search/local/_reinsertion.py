"""The kernel of the search over orders: move one variable past its neighbours, repairing two families at each step.

Only a variable's place among its neighbours matters, so positions are real numbers.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._jit import expanded, inlined, kernel, subkernel
from ..._runtime._random import mix, next_uniform
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._families import (
    N_MET,
    PARENTS,
    REQUIRED,
    REQUIRES,
    SIZE,
    WORK,
    Memo,
    Neighbours,
    find_row,
    has_parent,
    repair,
    score_of,
    score_toggled,
    toggled,
)

LARGEST_REGION = 12
_WAKING_TIES = 0.5  # the share of moves without a gain after which the neighbours are looked at again
_HEAD, _N_QUEUED, _N_CHANGED = range(3)


@by_reference
class Walk(NamedTuple):
    position: Array
    family: Array  # each variable's row of the memo
    by_position: Array  # each variable's slots, kept nearly sorted
    options: Array  # by place: the mover's row there, and the row of the neighbour passed to get there
    totals: Array
    region: Array  # the variables to kick
    queue: Array  # a ring of the variables to reconsider
    is_queued: Array
    changed: Array  # the variables that the present trial has touched; the next two undo that
    old_family: Array  # 0 if untouched
    old_position: Array
    status: Array
    stream: Array


@by_reference
class Task(NamedTuple):
    seeds: Array  # the variables at which kicks start, a trial for each
    is_fresh: bool  # climb from every variable first
    most_work: float
    temperature: float  # the usual loss that a trial may keep


@inlined
def _enqueue(walk: Walk, variable: int) -> None:
    if not walk.is_queued[variable]:
        walk.is_queued[variable] = True
        walk.queue[(walk.status[_HEAD] + walk.status[_N_QUEUED]) % len(walk.queue)] = variable
        walk.status[_N_QUEUED] += 1


@subkernel
def _set_family(walk: Walk, memo: Memo, variable: int, row: int, wakes_others: bool) -> None:
    if not walk.old_family[variable]:
        walk.old_family[variable], walk.old_position[variable] = walk.family[variable], walk.position[variable]
        walk.changed[walk.status[_N_CHANGED]] = variable
        walk.status[_N_CHANGED] += 1
    if wakes_others and row != walk.family[variable]:
        _enqueue(walk, variable)
        for which in (row, walk.family[variable]):
            for parent in memo.parents[memo.rows[which, PARENTS] : memo.rows[which, PARENTS] + memo.rows[which, SIZE]]:
                _enqueue(walk, np.int64(parent))
    walk.family[variable] = row


@inlined
def _place_between(walk: Walk, graph: Neighbours, slots: Array, place: int, share: float) -> float:
    low = walk.position[graph.others[slots[place - 1]]] if place else walk.position[graph.others[slots[0]]] - 2
    high = walk.position[graph.others[slots[place]]] if place < len(slots) else low + 2
    return low + (high - low) * share if high - low > 1e-9 else np.nan


@expanded
def _sweep(
    walk: Walk,
    memo: Memo,
    graph: Neighbours,
    mover: int,
    slots: Array,
    home: int,
    step: int,
    goal: int,
    most_loss: float,
) -> int:
    """Fill ``options`` and ``totals`` from ``home`` towards ``goal``. Return the last place, or -1 if memory ends."""
    position, place, row, others_gain = walk.position, home, walk.family[mover], 0.0
    while step * place < step * goal and walk.totals[place] > -most_loss:
        slot = slots[place - (step < 0)]
        other = np.int64(graph.others[slot])
        if graph.flags[slot] & (REQUIRED | REQUIRES):
            break
        position[mover] = position[other] + step * 1e-11
        rows = row, walk.family[other]
        for is_other in range(2):
            child, parent, own_slot = (other, mover, graph.opposite[slot]) if is_other else (mover, other, slot)
            own = rows[is_other]
            newcomer = own_slot if (step > 0) != is_other else -1
            is_losing = newcomer < 0 and has_parent(memo, own, parent)
            if is_losing:
                score_toggled(memo, graph, child, own, own_slot, position)
                own = toggled(memo, graph, child, own, own_slot)
            if own and (is_losing or newcomer >= 0):
                own = repair(memo, graph, child, own, position, newcomer)
            if not own:
                return -1
            walk.options[place + step, is_other] = own
        place, row = place + step, walk.options[place + step, 0]
        others_gain += score_of(memo, walk.options[place, 1]) - score_of(memo, walk.family[other])
        walk.totals[place] = others_gain + (score_of(memo, row) - score_of(memo, walk.family[mover]))
        memo.counters[WORK] += 100
    return place


@expanded
def _reinsert(walk: Walk, memo: Memo, graph: Neighbours, mover: int, is_kick: bool, aim: float) -> float:
    """Move a variable to its best place, or kick it to a share ``aim`` of its range. Return the gain, or NaN."""
    position, slots, home = walk.position, walk.by_position[graph.starts[mover] : graph.starts[mover + 1]], 0
    for i in range(len(slots)):
        slot, j = slots[i], i
        while j and position[graph.others[slots[j - 1]]] > position[graph.others[slot]]:
            slots[j], j = slots[j - 1], j - 1
        slots[j], home = slot, home + (position[graph.others[slot]] < position[mover])
    origin, first, last = position[mover], home, home
    walk.options[home, 0], walk.totals[home] = walk.family[mover], 0.0
    drawn = int((aim if is_kick and aim < 1 else next_uniform(walk.stream)) * (len(slots) + 1))
    for step in range(-1, 2, 2):
        goal, most_loss = (drawn, np.inf) if is_kick else (len(slots) * (step > 0), graph.most_loss)
        first, last = last, _sweep(walk, memo, graph, mover, slots, home, step, goal, most_loss)
    position[mover] = origin
    if min(first, last) < 0:
        return np.nan
    best = min(max(drawn, first), last)
    for place in range(first, first if is_kick else last + 1):
        # Ties are drawn too: drifting among equivalent DAGs and orders opens up new moves.
        lead = walk.totals[place] - walk.totals[best]
        if lead > graph.tolerance or (lead > -graph.tolerance and abs(place - drawn) < abs(best - drawn)):
            best = place
    target = _place_between(walk, graph, slots, best, 0.25 + next_uniform(walk.stream) / 2) if len(slots) else np.nan
    if not target < np.inf:
        return 0.0
    wakes_others = is_kick or walk.totals[best] > 2 * graph.tolerance or next_uniform(walk.stream) < _WAKING_TIES
    _set_family(walk, memo, mover, walk.options[best, 0], wakes_others)
    position[mover] = target
    for place in range(min(best, home), max(best, home)):
        _set_family(
            walk, memo, np.int64(graph.others[slots[place]]), walk.options[place + (best > home), 1], wakes_others
        )
    return walk.totals[best]


@inlined
def _end_trial(walk: Walk, is_kept: bool) -> None:
    for variable in walk.changed[: walk.status[_N_CHANGED]]:
        if not is_kept:
            walk.family[variable], walk.position[variable] = walk.old_family[variable], walk.old_position[variable]
        walk.old_family[variable] = 0
    walk.status[_N_CHANGED] = 0


@subkernel
def _grow_region(walk: Walk, memo: Memo, graph: Neighbours, seed: int, size: int) -> int:
    """List in ``region`` a variable and some that the DAG connects to it, nearest first. Return how many."""
    walk.region[0], n_listed, i = seed, 1, 0
    while i < n_listed:
        variable, first, i = walk.region[i], n_listed, i + 1
        for other in graph.others[graph.starts[variable] : graph.starts[variable + 1]]:
            is_new = n_listed < len(walk.region)
            is_new &= has_parent(memo, walk.family[variable], other) or has_parent(memo, walk.family[other], variable)
            for member in walk.region[: n_listed * is_new]:
                is_new &= member != other
            if is_new:
                place = first + int(next_uniform(walk.stream) * (n_listed + 1 - first))
                walk.region[n_listed], walk.region[place], n_listed = walk.region[place], other, n_listed + 1
        if n_listed >= size:
            break
    return min(n_listed, size)


@kernel
def search(walk: Walk, memo: Memo, graph: Neighbours, task: Task, parents: Array, sizes: Array) -> int:
    """Walk on from a DAG that agrees with the positions. Return the number of trials made, or -1 if it cannot start.

    A trial kicks a connected region's variables to the front, the back or anywhere, and
    climbs again, and is undone if it loses.
    """
    n, status, start = len(sizes), walk.status, 0
    for variable in range(n):
        family, key = parents[start : start + sizes[variable]], mix(-1 - variable)
        for parent in family:
            key ^= mix(np.int64(parent))
        row, start = find_row(memo, graph, variable, key, family, np.int64(-1), np.nan), start + sizes[variable]
        walk.family[variable] = repair(memo, graph, variable, row, walk.position, np.int64(-1)) if row else 0
        if not walk.family[variable]:
            return -1
        walk.is_queued[variable], walk.queue[variable] = task.is_fresh, variable
    status[_HEAD], status[_N_QUEUED] = 0, n * task.is_fresh
    memo.counters[WORK] = trial = n_kicks = mover = 0
    gain, aim, n_region = np.inf, -1.0, 0
    while True:
        is_over = graph.stop[0] or memo.counters[WORK] > task.most_work or 3 * memo.counters[N_MET] > len(memo.cells)
        if is_over or not (n_kicks or status[_N_QUEUED]) or np.isnan(gain):
            allowance = task.temperature * (1 - trial / (len(task.seeds) + 1)) * np.log(1 - next_uniform(walk.stream))
            _end_trial(walk, gain >= allowance - graph.tolerance)
            if is_over or trial == len(task.seeds) or np.isnan(gain):
                return trial
            size = int((LARGEST_REGION + 1) ** next_uniform(walk.stream))
            n_region = n_kicks = _grow_region(walk, memo, graph, task.seeds[trial], size)
            aim = int(3 * next_uniform(walk.stream)) * 0.9999  # past 1, each kick draws its own
            trial, gain = trial + 1, 0.0
        mover = walk.region[max(n_region - n_kicks, 0) * (n_kicks > 0)]
        if not n_kicks:
            mover = walk.queue[status[_HEAD]]
            walk.is_queued[mover], status[_HEAD], status[_N_QUEUED] = (
                False,
                (status[_HEAD] + 1) % n,
                status[_N_QUEUED] - 1,
            )
        moved = _reinsert(walk, memo, graph, mover, n_kicks > 0, aim)
        gain += 0.0 if graph.stop[0] and np.isnan(moved) else moved
        n_kicks -= n_kicks > 0


@kernel
def read_families(walk: Walk, memo: Memo, parents: Array, scores: Array) -> None:
    start = 0
    for variable in range(len(scores)):
        row = walk.family[variable]
        scores[variable] = score_of(memo, row)
        for i in range(memo.rows[row, SIZE]):
            parents[start], start = memo.parents[memo.rows[row, PARENTS] + i], start + 1
