"""Hill climbing over DAGs, with tabu steps and restarts."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from ..._runtime._budget import Budget
from ..._runtime._progress import Progress
from ..._runtime._random import Rng
from ..._utils._typing import Array, Dag
from ...scores._score import NO_STATISTICS, Batches, Score, pad_parents
from .._space import Result, Space
from . import _moves
from ._moves import ADD, DELETE, REVERSE, Moves

_MAX_TIES = 256
_MOVES_TO_CONFIRM = 8  # at a time, whatever the number of threads, so that the result is the same
_GRACE = 0.5  # seconds past the deadline, in which a first climb ends on any small table

Move = list[int]  # kind, source, target: the edge that is added, deleted, or left by the reversal
TieBreak = Callable[[list[Move]], Move]


def first_move(moves: list[Move]) -> Move:
    return min(moves)


def at_random(rng: np.random.RandomState) -> TieBreak:
    return lambda moves: moves[rng.randint(len(moves))]


def siding_with(adjacency: Array) -> TieBreak:
    def disagreement(move: Move) -> tuple[int, Move]:
        kind, source, target = move
        against = int(adjacency[target, source]) - int(adjacency[source, target])
        return {ADD: against, DELETE: -against, REVERSE: 2 * against}[kind], move

    return lambda moves: min(moves, key=disagreement)


class Climber:
    """A DAG that changes by one move at a time, with every move's gain kept up to date."""

    def __init__(self, scorer: Score, space: Space, start: Dag, budget: Budget | None = None) -> None:
        self.scorer, self.space = scorer, space
        n_variables = len(start)
        may_enter = np.ascontiguousarray(space.allowed.T)
        touching = space.allowed | may_enter
        for child, parents in enumerate(start):
            for parent in parents:
                touching[child, parent] = touching[parent, child] = True
        np.fill_diagonal(touching, True)
        starts = np.concatenate([[0], np.cumsum(np.count_nonzero(touching, axis=1))])
        others = np.broadcast_to(np.arange(n_variables, dtype=np.int32), touching.shape)[touching]
        most_parents = max(map(len, start)) + min(scorer.most_parents, n_variables)
        self.moves = moves = Moves(
            starts=starts,
            others=others,
            scores=np.full(len(others), -np.inf),
            flags=may_enter[touching].view(np.uint8) * np.uint8(_moves.ALLOWED),
            own=np.flatnonzero(np.identity(n_variables, np.bool_)[touching]),
            parents=np.full((n_variables, most_parents + 1), -1, np.int32),
            first_link=np.zeros(n_variables + 2, np.int32),
            links=np.empty(2 * n_variables * (most_parents + 1) + 2, np.int64),
            best=np.full(n_variables, np.inf),
            best_if_cyclic=np.full(n_variables, np.inf),
            mark=np.zeros(n_variables, np.bool_),
            stack=np.empty(n_variables + 1, np.int64),
            gains=np.empty(n_variables),
            max_parents=min(space.max_parents, most_parents),
        )
        batches = Batches(np.arange(n_variables), moves.parents, starts, others)
        self._found = np.empty((_MAX_TIES, 3), np.int64)
        self._score_batch = scorer.batch_scorer(batches, moves.scores)
        for child, parents in enumerate(start):
            for parent in parents:
                _moves.toggle_edge(moves, parent, child)
            for parent in space.required[child]:
                _moves.set_flag(moves, parent, child, _moves.REQUIRED, True)
                _moves.set_flag(moves, child, parent, _moves.ALLOWED, False)
        self._is_exact = np.full(len(others), not scorer.has_estimates)
        self.is_ready = scorer.score_in_time(batches, moves.scores, NO_STATISTICS, budget)

    @property
    def dag(self) -> Dag:
        sizes = np.count_nonzero(self.moves.parents >= 0, axis=1).tolist()
        return [tuple(row[:size]) for row, size in zip(self.moves.parents[:, : max(sizes)].tolist(), sizes)]

    @property
    def score(self) -> float:
        return float(self.moves.scores[self.moves.own].sum())

    def _rescore(self, child: int) -> None:
        self._score_batch(child)
        if self.scorer.has_estimates:
            self._is_exact[self.moves.starts[child] : self.moves.starts[child + 1]] = False

    def _find_best(self, floor: float) -> list[Move]:
        n_found = _moves.find_best(self.moves, floor, self.scorer.tolerance, self._found)
        return self._found[:n_found].tolist()

    def _slot(self, parent: int, child: int) -> int:
        first, end = self.moves.starts[child : child + 2]
        return int(first + self.moves.others[first:end].searchsorted(parent))

    def _doubts(self, move: Move) -> list[tuple[int, int]]:
        """Return the toggles of a move, as parent and child, that are still estimates."""
        kind, source, target = move
        toggles = [(target, source), (source, target)] if kind == REVERSE else [(source, target)]
        return [toggle for toggle in toggles if not self._is_exact[self._slot(*toggle)]]

    def _next_doubts(self, floor: float) -> list[tuple[int, int]]:
        """Take an estimate from each of the best moves, down to the first that has none. Threads can share them."""
        doubts: dict[int, tuple[int, int]] = {}
        passed: list[Move] = []
        while len(passed) < _MOVES_TO_CONFIRM and (moves := self._find_best(floor)):
            if not (own := [doubt for move in moves for doubt in self._doubts(move)]):
                break
            doubts.setdefault(own[0][1], own[0])
            passed.append(moves[0])
            _moves.set_flag(self.moves, *moves[0][1:], _moves.FROZEN, True)
        for _, source, target in passed:
            _moves.set_flag(self.moves, source, target, _moves.FROZEN, False)
        return list(doubts.values())

    def _confirm(self, toggles: list[tuple[int, int]]) -> None:
        """Put exact scores in the place of some estimates."""
        slots, children = [self._slot(*toggle) for toggle in toggles], np.array([child for _, child in toggles])
        families = [sorted({*self.moves.parents[child].tolist()} - {-1} ^ {parent}) for parent, child in toggles]
        scores = np.empty(len(slots))
        self.scorer.score(Batches.of_families(children, pad_parents(families)), scores)
        self.moves.scores[slots], self._is_exact[slots] = scores, True
        self.moves.best[np.ravel(toggles)] = np.inf

    def best_moves(self, floor: float, budget: Budget | None = None) -> list[Move]:
        """Their gains are exact, unless the time of ``budget`` has run out."""
        while self.scorer.has_estimates and (doubts := self._next_doubts(floor)):
            if budget is not None and budget.out_of_time():
                break
            self._confirm(doubts)
        return self._find_best(floor)

    def apply(self, kind: int, source: int, target: int) -> None:
        if kind == REVERSE:
            _moves.toggle_edge(self.moves, target, source)
            self._rescore(source)
        _moves.toggle_edge(self.moves, source, target)
        self._rescore(target)

    def freeze(self, pair: list[int], frozen: bool) -> None:
        a, b = pair
        _moves.set_flag(self.moves, a, b, _moves.FROZEN, frozen)
        _moves.set_flag(self.moves, b, a, _moves.FROZEN, frozen)

    def go_to(self, dag: Dag) -> None:
        changed = [(child, set(old), set(new)) for child, (old, new) in enumerate(zip(self.dag, dag)) if old != new]
        removals = [(parent, child) for child, old, new in changed for parent in sorted(old - new)]
        additions = [(parent, child) for child, old, new in changed for parent in sorted(new - old)]
        for parent, child in removals + additions:
            _moves.toggle_edge(self.moves, parent, child)
        for child, _, _ in changed:
            self._rescore(child)

    def trim(self) -> None:
        """Delete the least valuable parents of each variable that has too many."""
        for child, parents in enumerate(self.dag):
            optional = [parent for parent in parents if parent not in self.space.required[child]]
            for _ in range(len(parents) - self.space.max_parents):
                weakest = max(optional, key=lambda parent: _moves.gain_of(self.moves, parent, child))
                optional.remove(weakest)
                self.apply(DELETE, weakest, child)

    def shake(self, rng: np.random.RandomState) -> None:
        """Turn round the edges at a few variables, or delete those that cannot be turned."""
        n_variables = len(self.moves.own)
        centres = set(rng.choice(n_variables, min(n_variables, 2 + n_variables // 10), replace=False).tolist())
        edges = [(u, v) for v, parents in enumerate(self.dag) for u in parents if u in centres or v in centres]
        for i in rng.permutation(len(edges)):
            parent, child = edges[i]
            if _moves.gain_of(self.moves, child, parent) > -np.inf:
                self.apply(REVERSE, child, parent)
            elif parent not in self.space.required[child]:
                self.apply(DELETE, parent, child)


class _Climb:
    def __init__(
        self, climber: Climber, tie_break: TieBreak, budget: Budget, max_iter: float, progress: Progress
    ) -> None:
        self.climber, self.tie_break, self.max_iter, self.progress = climber, tie_break, max_iter, progress
        self.budget, self.watches_clock = budget, False
        self.stopped_by: str | None = None

    def step(self, floor: float) -> Move | None:
        """Make the best move that gains more than ``floor``, if there is one."""
        moves = self.climber.best_moves(floor, self.budget if self.watches_clock else None)
        if self.budget.n_steps >= self.max_iter or (self.watches_clock and self.budget.out_of_time()):
            if moves:
                self.stopped_by = "steps" if self.budget.n_steps >= self.max_iter else "time"
            return None
        self.budget.n_steps += 1
        if not moves:
            return None
        move = self.tie_break(moves)
        self.climber.apply(*move)
        self.progress.advance()
        return move

    def climb(self) -> None:
        climber, misleading = self.climber, []
        score = climber.score
        while move := self.step(climber.scorer.tolerance):
            # Near-copies among continuous columns can make a gain of rounding errors, both ways round.
            if climber.scorer.is_continuous is not None and score >= (score := climber.score):
                climber.freeze(move[1:], True)
                misleading.append(move[1:])
        for pair in misleading:
            climber.freeze(pair, False)

    def wander(self, tabu_size: int) -> None:
        """Leave a local optimum without undoing recent moves, until ``tabu_size`` steps bring nothing."""
        climber = self.climber
        best, best_score = climber.dag, climber.score
        tabu: deque[Move] = deque()
        n_fruitless = 0
        while n_fruitless < tabu_size and (move := self.step(-np.inf)):
            tabu.append(move[1:])
            climber.freeze(move[1:], True)
            if len(tabu) > tabu_size:
                climber.freeze(tabu.popleft(), False)
            n_fruitless += 1
            if climber.score > best_score + climber.scorer.tolerance:
                best, best_score, n_fruitless = climber.dag, climber.score, 0
        for pair in tabu:
            climber.freeze(pair, False)
        climber.go_to(best)
        self.climb()  # a frozen move may still improve the best DAG


def _cut_to_size(dag: Dag, space: Space) -> Dag:
    """Keep to the most parents, with no time to ask which are best."""
    ranked = (sorted(parents, key=lambda u: u not in own) for parents, own in zip(dag, space.required))
    return [tuple(sorted(parents[: space.max_parents])) for parents in ranked]


def hill_climb(
    scorer: Score,
    space: Space,
    start: Dag | None,
    budget: Budget,
    rng: Rng,
    *,
    tabu_size: int = 0,
    n_restarts: int = 0,
    max_iter: int | None = None,
    tie_break: TieBreak = first_move,
    must_finish: bool = True,
    progress: Progress | None = None,
) -> Result:
    """Climb from ``start``, which must hold the required edges and may hold edges outside the space.

    The first climb ignores the clock, unless ``must_finish`` is false or families are fitted to the rows.
    """
    must_finish, start = must_finish and not scorer.fits_families, start or space.required
    is_late = not must_finish and budget.out_of_time()
    if is_late or not (climber := Climber(scorer, space, start, None if must_finish else budget)).is_ready:
        return Result(_cut_to_size(start, space), stopped_by="time")
    climber.trim()
    search = _Climb(climber, tie_break, budget, math.inf if max_iter is None else max_iter, progress or Progress())
    best, best_score = climber.dag, -math.inf
    for attempt in range(n_restarts + 1):
        if attempt:
            climber.go_to(best)
            climber.shake(rng.stream)
        search.watches_clock = bool(attempt) or not must_finish
        search.climb()
        search.watches_clock = True
        if tabu_size:
            search.wander(tabu_size)
        if climber.score > best_score + scorer.tolerance:
            best, best_score = climber.dag, climber.score
        if attempt < n_restarts and budget.out_of_time():
            search.stopped_by = search.stopped_by or "time"
        if search.stopped_by:
            break
    return Result(best, stopped_by=search.stopped_by)


def plain_climb(
    scorer: Score, space: Space, start: Dag | None = None, budget: Budget | None = None, must_finish: bool = False
) -> Dag:
    """Climb once. Of ``budget``, only the clock counts."""
    clock = Budget()
    clock.deadline = (budget or clock).deadline + _GRACE
    return hill_climb(scorer, space, start, clock, Rng(), must_finish=must_finish).dag
