"""The bookkeeping of hill climbing: a DAG, and the gain of every move from it.

Each variable owns a *row* with a *slot* for itself and for each variable that it may touch. A slot
holds the score of the variable's family with that parent toggled, and stands for one move: deleting
the edge if the other variable is a parent, reversing it if it is a child, and otherwise adding it.
Rows cache their best gain, so a step costs O(p) plus a graph walk for each row that it looks at.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._jit import kernel, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array

ADD, DELETE, REVERSE = range(3)

# Flags of a slot. An edge runs from the slot's variable to the row's.
ALLOWED, REQUIRED, PRESENT, OPPOSED, FROZEN = 1, 2, 4, 8, 16
_SPARE, _LAST_LINK = -2, -1  # entries of Moves.first_link
_STRETCH = 128  # slots


@by_reference
class Moves(NamedTuple):
    starts: Array  # of each row
    others: Array  # per slot, rising within a row
    scores: Array  # per slot
    flags: Array  # per slot
    own: Array  # the slot that holds each variable's present score
    parents: Array  # (variable, slot), rising and padded with -1
    # Each variable's children are a linked list, so that a walk stays in the cache. Entry 0 ends a list.
    first_link: Array  # per variable; then that of the spare links, and the last link ever used
    links: Array  # pairs of a child and the place of the next pair
    best: Array  # per row, no less than its best acyclic gain; inf once stale
    best_if_cyclic: Array  # the same with cycles allowed, to fall back on when an edge goes
    mark: Array  # all False between calls
    stack: Array
    gains: Array  # of the row last evaluated
    max_parents: int


@subkernel
def _slot(moves: Moves, row: int, other: int) -> int:
    low, high = moves.starts[row], moves.starts[row + 1] - 1
    while low < high:
        middle = (low + high) // 2
        if moves.others[middle] < other:
            low = middle + 1
        else:
            high = middle
    return low


@subkernel
def _evaluate_row(moves: Moves, row: int, margin: float) -> None:
    """Update a row's bests, and fill ``gains``. Moves that are illegal or trail by ``margin`` may get -inf."""
    # An edge into this row closes a cycle if its source is two or more steps downstream.
    n_marked, n_walked, own_link = 0, 0, np.int64(moves.first_link[row])
    while own_link or n_walked < n_marked:
        if own_link:
            variable, own_link = np.int64(moves.links[own_link]), np.int64(moves.links[own_link + 1])
        else:
            variable, n_walked = moves.stack[n_walked], n_walked + 1
        link = np.uint32(moves.first_link[np.uint64(variable)])
        while link:
            child, link = np.uint32(moves.links[link]), np.uint32(moves.links[link + 1])
            if not moves.mark[child]:
                moves.mark[child], moves.stack[n_marked] = True, child
                n_marked += 1
    has_room = moves.max_parents > 0 and moves.parents[row, moves.max_parents - 1] < 0
    present, first, last = moves.scores[moves.own[row]], moves.starts[row], moves.starts[row + 1]
    best = best_if_cyclic = -np.inf
    for start in range(first, last, _STRETCH):
        # In a long row nearly every stretch trails, which a loop without branches finds out far sooner.
        end, n_wanted = start + _STRETCH if start + _STRETCH < last else last, 0
        for slot in range(start, end):
            moves.gains[np.uint64(slot - first)] = -np.inf
            trails = moves.scores[np.uint64(slot)] - present + margin < best
            n_wanted += (not trails) | (moves.flags[np.uint64(slot)] & OPPOSED)
        for slot in range(start, end if n_wanted else start):
            flags, other = moves.flags[np.uint64(slot)], np.int64(moves.others[np.uint64(slot)])
            gain = moves.scores[np.uint64(slot)] - present
            if gain + margin < best and not flags & OPPOSED:
                continue
            if flags & (FROZEN | REQUIRED) or not (flags & PRESENT or (has_room and flags & ALLOWED)):
                gain = -np.inf
            elif flags & OPPOSED:
                gain += moves.scores[_slot(moves, other, row)] - moves.scores[moves.own[other]]
            best_if_cyclic = max(best_if_cyclic, gain)
            if moves.mark[np.uint64(other)]:
                gain = -np.inf
            best = max(best, gain)
            moves.gains[np.uint64(slot - first)] = gain
    moves.best[row], moves.best_if_cyclic[row] = best, best_if_cyclic
    for i in range(n_marked):
        moves.mark[moves.stack[i]] = False


@kernel
def find_best(moves: Moves, floor: float, tolerance: float, found: Array) -> int:
    """List the legal moves that tie for the best gain above ``floor``, as (kind, source, target)."""
    top = np.int64(0)
    while True:
        gain = -np.inf
        for row in range(len(moves.best)):
            if moves.best[row] == np.inf:
                _evaluate_row(moves, row, tolerance)
            if moves.best[row] > gain:
                top, gain = row, moves.best[row]
        if gain <= floor:
            return 0
        _evaluate_row(moves, top, tolerance)
        if moves.best[top] == gain:
            break
    n_found, enough = 0, gain - tolerance
    for row in range(len(moves.best)):
        if moves.best[row] >= enough and n_found < len(found):
            if row != top:
                _evaluate_row(moves, row, tolerance)
                top = -1
            gains, first = moves.gains, moves.starts[row]
            for i in range(moves.starts[row + 1] - first):
                if gains[i] >= enough and gains[i] > floor and n_found < len(found):
                    flags = moves.flags[first + i]
                    found[n_found, 0] = DELETE if flags & PRESENT else REVERSE if flags & OPPOSED else ADD
                    found[n_found, 1], found[n_found, 2] = moves.others[first + i], row
                    n_found += 1
    return n_found


@kernel
def gain_of(moves: Moves, source: int, target: int) -> float:
    """Return the gain of the move in one slot, or -inf if it is illegal."""
    _evaluate_row(moves, target, np.inf)
    return moves.gains[_slot(moves, target, source) - moves.starts[target]]


@kernel
def toggle_edge(moves: Moves, source: int, target: int) -> None:
    """Add or delete an edge. The caller must then rescore the target's row."""
    slot, family = _slot(moves, target, source), moves.parents[target]
    moves.flags[slot] ^= PRESENT
    moves.flags[_slot(moves, source, target)] ^= OPPOSED
    moves.best[source] = moves.best[target] = np.inf
    size = 0
    while family[size] >= 0:
        moves.best[family[size]] = np.inf  # their reversals read this row
        size += 1
    heads, links = moves.first_link, moves.links
    if moves.flags[slot] & PRESENT:
        while size and family[size - 1] > source:
            family[size] = family[size - 1]
            size -= 1
        family[size], link = source, heads[_SPARE]
        if link:
            heads[_SPARE] = links[link + 1]
        else:
            heads[_LAST_LINK] += 2
            link = heads[_LAST_LINK]
        links[link], links[link + 1], heads[source] = target, heads[source], link
        return
    for i in range(size):
        if family[i] >= source:
            family[i] = family[i + 1]
    link = head = heads[source]
    while links[link] != target:
        link = links[link + 1]
    links[link], heads[source] = links[head], links[head + 1]
    links[head + 1], heads[_SPARE] = heads[_SPARE], head
    # Only the source's ancestors lose descendants, so only their moves can become acyclic.
    moves.stack[0], n_marked, i = source, 1, 0
    while i < n_marked:
        for parent in moves.parents[moves.stack[i]]:
            if parent < 0:
                break
            if not moves.mark[parent]:
                moves.mark[parent], moves.stack[n_marked] = True, parent
                moves.best[parent] = max(moves.best[parent], moves.best_if_cyclic[parent])
                n_marked += 1
        i += 1
    for i in range(n_marked):
        moves.mark[moves.stack[i]] = False


@kernel
def set_flag(moves: Moves, source: int, target: int, flag: int, on: bool) -> None:
    slot = _slot(moves, target, source)
    moves.flags[slot] = moves.flags[slot] | flag if on else moves.flags[slot] & ~flag
    moves.best[target] = np.inf
