"""Search over orderings (Perrier, Imoto and Miyano, 2008, section 6).

Given an ordering, each variable takes its best candidate among its predecessors. A move reinserts one
variable. Only its place among its neighbours matters, so positions are real numbers, and a move
costs nothing for the rest of the graph.
"""

from itertools import cycle
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import nearest_order, topological_order
from ..._runtime._budget import Budget
from ..._runtime._jit import expanded, inlined, kernel
from ..._runtime._random import next_uniform
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..candidates._candidates import Candidates

_MOST_KICKS = 6
_TIE = 1e-9
_TEMPERATURES = (0.0, 3.0, 30.0)  # in units of the score
_LOOKS_PER_CALL = 5_000_000  # at candidates and neighbours
_WORK_PER_LOOK = 0.005


@by_reference
class _Ordering(NamedTuple):
    starts: Array
    parents: Array
    losses: Array
    neighbour_starts: Array
    neighbours: Array  # each list is kept nearly sorted by position
    position: Array
    choice: Array
    saved_position: Array
    saved_choice: Array
    touched: Array  # the variables that may differ from what is saved
    is_touched: Array
    rank: Array  # of a neighbour of the moving variable
    options: Array  # by rank: the mover's candidate there; that neighbour's with and without the mover
    queue: Array  # a ring of the variables to reconsider
    is_queued: Array
    stream: Array


@inlined
def _next_feasible(ordering: _Ordering, child: int, first: int, end: int, mover: int, mover_precedes: bool) -> int:
    """Return the child's first candidate from ``first`` whose parents all precede it, or ``end``."""
    position = ordering.position
    for candidate in range(first, end):
        is_feasible = True
        for parent in ordering.parents[candidate]:
            if parent < 0:
                break
            if not (mover_precedes if parent == mover else position[np.uint32(parent)] < position[child]):
                is_feasible = False
                break
        if is_feasible:
            return candidate
    return end


@expanded
def _reinsert(ordering: _Ordering, mover: int, at_random: bool) -> tuple[float, int]:
    """Move a variable to its best place, or to any feasible one. Return the gain and the looks taken."""
    position, choice, losses, options = ordering.position, ordering.choice, ordering.losses, ordering.options
    neighbours = ordering.neighbours[ordering.neighbour_starts[mover] : ordering.neighbour_starts[mover + 1]]
    n_places = len(neighbours) + 1
    for i in range(len(neighbours)):
        neighbour, j = neighbours[i], i
        while j and position[neighbours[j - 1]] > position[neighbour]:
            neighbours[j] = neighbours[j - 1]
            j -= 1
        neighbours[j] = neighbour
    place, n_looks, last_place = 0, 4 * n_places, n_places - 1
    for i in range(len(neighbours)):
        child = neighbours[i]
        ordering.rank[child] = i
        precedes = position[mover] < position[child]
        place += not precedes
        first, end = choice[child] if precedes else ordering.starts[child], ordering.starts[child + 1]
        other = _next_feasible(ordering, child, first, end, mover, not precedes)
        options[i, 1], options[i, 2] = (choice[child], other) if precedes else (other, choice[child])
        n_looks += other - first
        if other == end and i < last_place:  # the mover is a required parent
            last_place = i
    first_place, candidate = n_places, ordering.starts[mover]
    while first_place and candidate < ordering.starts[mover + 1]:
        earliest = 0
        for parent in ordering.parents[candidate]:
            if parent >= 0 and ordering.rank[np.uint32(parent)] >= earliest:
                earliest = ordering.rank[np.uint32(parent)] + 1
        while first_place > earliest:
            first_place -= 1
            options[first_place, 0] = candidate
        candidate += 1
    n_looks += candidate - ordering.starts[mover]

    drawn = first_place + int(next_uniform(ordering.stream) * (last_place + 1 - first_place))
    best_place, best, present, given_up = place, -np.inf, 0.0, 0.0
    for i in range(last_place + 1):
        if i >= first_place:
            total = losses[options[i, 0]] + given_up
            # Ties are drawn too: drifting among equivalent DAGs and orderings opens up new moves.
            if i == drawn if at_random else total > best + (-_TIE if i <= drawn else _TIE):
                best_place, best = i, total
            if i == place:
                present = total
        if i < last_place:
            given_up += losses[options[i, 2]] - losses[options[i, 1]]
    if not len(neighbours):
        return 0.0, n_looks
    low = position[neighbours[best_place - 1]] if best_place else position[neighbours[0]] - 2
    high = position[neighbours[best_place]] if best_place < len(neighbours) else low + 2
    new_position = low + (high - low) * (0.25 + next_uniform(ordering.stream) / 2)
    if not low < new_position < high:
        return 0.0, n_looks
    position[mover], choice[mover] = new_position, options[best_place, 0]
    for i in range(len(neighbours)):
        choice[neighbours[i]] = options[i, 2] if i < best_place else options[i, 1]
    return best - present if at_random or best > present + 100 * _TIE else 0.0, n_looks


@kernel
def _climb(ordering: _Ordering, n_queued: int, n_trials: int, temperature: float, progress: Array) -> int:
    """Climb from the queued variables, then try kicking a few neighbours and climbing again.

    A trial that loses is undone, unless it is within the random allowance of ``temperature``.
    Fills ``progress`` with the trials made and the looks taken, and returns the length of the queue.
    """
    queue, stream, n = ordering.queue, ordering.stream, len(ordering.choice)
    head = n_kicks = n_looks = trial = mover = 0
    gain, n_touched = np.inf, n
    for variable in range(n):
        ordering.touched[variable], ordering.is_touched[variable] = variable, True
        start, end = ordering.starts[variable], ordering.starts[variable + 1]
        ordering.choice[variable] = _next_feasible(ordering, variable, start, end, variable, np.bool_(False))
    while n_looks < _LOOKS_PER_CALL or trial:
        if not n_kicks and not n_queued:
            is_kept = gain >= temperature * np.log(1 - next_uniform(stream)) - 1e-9
            while n_touched:
                n_touched -= 1
                i = ordering.touched[n_touched]
                ordering.is_touched[i] = False
                if is_kept:
                    ordering.saved_position[i], ordering.saved_choice[i] = ordering.position[i], ordering.choice[i]
                else:
                    ordering.position[i], ordering.choice[i] = ordering.saved_position[i], ordering.saved_choice[i]
            if trial == n_trials or n_looks >= _LOOKS_PER_CALL:
                break
            trial, gain, n_looks = trial + 1, 0.0, n_looks + n // 16
            mover, n_kicks = int(next_uniform(stream) * n), 1 + int(next_uniform(stream) * _MOST_KICKS)
        if not n_kicks:
            mover, head, n_queued = queue[head], (head + 1) % n, n_queued - 1
            ordering.is_queued[mover] = False
        step, looks = _reinsert(ordering, mover, n_kicks > 0)
        gain, n_looks = gain + step, n_looks + looks
        first, end = ordering.neighbour_starts[mover], ordering.neighbour_starts[mover + 1]
        for i in range(first, end + 1):
            variable = ordering.neighbours[i] if i < end else mover
            if not ordering.is_touched[variable]:
                ordering.is_touched[variable], ordering.touched[n_touched] = True, variable
                n_touched += 1
        for i in range(first, end + (n_kicks > 0) if step or n_kicks else first):
            variable = ordering.neighbours[i] if i < end else mover
            if not ordering.is_queued[variable]:
                ordering.is_queued[variable], queue[(head + n_queued) % n] = True, variable
                n_queued += 1
        if n_kicks:
            n_kicks -= 1
            if end > first:
                mover = ordering.neighbours[first + int(next_uniform(stream) * (end - first))]
    progress[0], progress[1] = trial, n_looks
    return n_queued


class Annealer:
    """Iterated local search over orderings, which remembers the best choice that it has met."""

    def __init__(self, candidates: Candidates, choice: Array, seed: int) -> None:
        self.candidates = candidates
        self.best, self.best_score = choice, float(candidates.scores[choice].sum())
        bare = candidates.starts[1:] - 1  # the worst candidates have only the required parents
        self._required = candidates.to_dag(bare) if candidates.parents[bare].max() >= 0 else []
        self._temperatures = cycle(_TEMPERATURES)
        n = candidates.n_variables
        sources, targets = candidates.edges
        owners, neighbours = np.divmod(np.unique([sources * n + targets, targets * n + sources]), n)
        self._ordering = _Ordering(
            candidates.starts,
            candidates.parents,
            candidates.losses,
            owners.searchsorted(np.arange(n + 1)),
            neighbours,
            position=np.empty(n),
            choice=np.empty(n, np.int64),
            saved_position=np.empty(n),
            saved_choice=np.empty(n, np.int64),
            touched=np.empty(n, np.int64),
            is_touched=np.empty(n, np.bool_),
            rank=np.empty(n, np.int64),
            options=np.empty((n + 1, 3), np.int64),
            queue=np.empty(n, np.int64),
            is_queued=np.empty(n, np.bool_),
            stream=np.array([seed, 0]),
        )

    def offer(self, choice: Array) -> None:
        """Consider an acyclic choice."""
        score = float(self.candidates.scores[choice].sum())
        if score > self.best_score + 1e-7:
            self.best, self.best_score = choice.copy(), score

    def offer_order(self, order: Array) -> None:
        """Consider an ordering, whatever is left of any budget."""
        self.improve(Budget(work=1), 0, order)

    def anneal(self, budget: Budget, n_trials: int) -> None:
        """Search on from the best choice. No one temperature suits all data, so successive runs vary it."""
        self.improve(budget, n_trials, temperature=next(self._temperatures))

    def improve(self, budget: Budget, n_trials: int, order: Array | None = None, temperature: float = 0.0) -> Array:
        """Search from ``order``, or from the best choice, cooling from ``temperature`` to 0. Return where it ends."""
        ordering, n = self._ordering, self.candidates.n_variables
        if order is None:
            order = np.array(topological_order(self.candidates.to_dag(self.best)))
        elif self._required:
            order = np.array(nearest_order(self._required, order.tolist()))
        ordering.choice[:] = self.best
        n_done, n_queued, progress = 0, n, np.empty(2, np.int64)
        while (n_queued or n_done < n_trials) and not budget.exhausted():
            ordering.position[order] = np.arange(n)  # spreads out positions that have crowded together
            ordering.queue[:], ordering.is_queued[:] = order, n_queued > 0
            heat = temperature * max(1 - 1.25 * n_done / max(n_trials, 1), 0) ** 2
            n_now = min(n_trials - n_done, n_trials // 20 + 1 if temperature else n_trials)
            n_queued = _climb(ordering, n * (n_queued > 0), n_now, heat, progress)
            n_done += int(progress[0])
            budget.spend(30 + _WORK_PER_LOOK * int(progress[1]))
            self.offer(ordering.choice)
            order = np.argsort(ordering.position, kind="stable")
        return ordering.choice
