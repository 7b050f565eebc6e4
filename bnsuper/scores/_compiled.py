"""The driver of every score that runs in kernels."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from copy import copy
from typing import Any, Self

import numpy as np

from .._runtime._budget import Budget
from .._runtime._pace import Pace
from .._runtime._parallel import Team
from .._runtime._signatures import Job
from .._utils._typing import Array
from ._boxes import box_state, job_of_box
from ._kernels import MAILBOX_SIZE, score_together, score_toggles
from ._score import NO_STATISTICS, Batches, Score

# Rows times families. The first caps a kernel call, however cheap the last one was; the
# others are the least that repay waking a thread, and posting to one that is awake.
_MAX_CALL_WORK = 50_000_000
_MIN_SHARED_WORK = 4_000_000
_MIN_POLLED_WORK = 200_000
_WORST_SECONDS_PER_ROW = 5e-7  # of one family, which sizes a first call


def rounder_for(n_samples: float) -> float:
    """Return the `CompiledScore.rounder` of a score that sums log-densities."""
    return float(1.5 * 2.0 ** math.ceil(math.log2(2**12 * max(n_samples, 1))))


class CompiledScore(Score):
    """A subclass gives `make_state`, and registers a `score_batch` for the class of that state."""

    rounder: float  # adding and subtracting it puts a number on the grid of the scores

    def __init__(self, n_states: Array, n_rows: int, n_threads: int) -> None:
        self.n_states, self.n_rows, self.team, self.n_scored = n_states, n_rows, Team(n_threads), 0
        self.families_per_call = max(_MAX_CALL_WORK // max(n_rows, 1000), 1)

    def make_state(self) -> Any:
        """Return a NamedTuple of all that kernels need, with scratch space for one thread."""
        raise NotImplementedError

    def jobs(self) -> list[Job]:
        """Return what has to be compiled for a box."""
        return [job_of_box(self.make_state())]

    def state_for(self, member: int) -> Any:
        """Return a state that may share its memory with the other states of one thread."""
        return self.make_state()

    def new_box(self, member: int) -> Array:
        return box_state(self.state_for(member), self.edge_penalty)

    def limit_cells(self, most_cells: int) -> None:
        super().limit_cells(most_cells)
        vars(self).pop("boxes", None)

    def _without_boxes(self) -> Self:
        """Return a copy that may be changed, since it builds boxes of its own."""
        other = copy(self)
        vars(other).pop("boxes", None)
        return other

    def _pace(self) -> Pace:
        return Pace(_WORST_SECONDS_PER_ROW * max(self.n_rows, 100))

    def batch_scorer(self, batches: Batches, scores: Array) -> Callable[[int], None]:
        leader, step, starts = self.boxes[0], self.families_per_call, batches.starts.tolist()
        n_members = min(self.team.size, self.team.n_processors)
        mailboxes = np.zeros((n_members, MAILBOX_SIZE), np.int64)
        helpers: dict[int, Future[None]] = {}
        pace = self._pace()

        def score_batch(batch: int) -> None:
            first, last = starts[batch], starts[batch + 1]
            self.n_scored += last - first
            for start, end in pace.stretches(first, last, step):
                if n_members == 1 or (end - start) * self.n_rows < _MIN_POLLED_WORK:
                    score_toggles(leader, batches, batch, start, end, scores, NO_STATISTICS)
                    continue
                for member in range(1, n_members):
                    if member not in helpers or helpers[member].done():
                        job = (self.boxes[member], batches, 0, 0, 0, scores, mailboxes, member)
                        helpers[member] = self.team.start(score_together, *job)
                score_together(leader, batches, batch, start, end, scores, mailboxes, 0)

        return score_batch

    def score(self, batches: Batches, scores: Array, statistics: Array = NO_STATISTICS) -> None:
        self.score_in_time(batches, scores, statistics, None)

    def score_in_time(self, batches: Batches, scores: Array, statistics: Array, budget: Budget | None) -> bool:
        n_families, step = len(batches.toggles), self.families_per_call
        if self.team.size > 1:
            step = min(step, max(n_families // (6 * self.team.size), _MIN_SHARED_WORK // self.n_rows, 1))
        self.n_scored += n_families
        boxes, paces, is_cut = self.boxes, [self._pace() for _ in range(self.team.size)], False

        def score_share(member: int, first: int) -> None:
            nonlocal is_cut
            for start, end in paces[member].stretches(first, min(first + step, n_families), step):
                if is_cut or (start and budget is not None and budget.out_of_time()):
                    is_cut = True
                    return
                batch = int(batches.starts.searchsorted(start, side="right")) - 1
                score_toggles(boxes[member], batches, batch, start, end, scores, statistics)

        try:
            self.team.run(score_share, range(0, n_families, step))
            return not is_cut
        finally:
            is_cut = True  # after Ctrl-C, the other threads stop too
