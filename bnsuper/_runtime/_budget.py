"""Limits on a search: the user's clock, and a count of work that repeats from run to run."""

import math
import time


class Budget:
    """Work is in nominal microseconds, estimated from counts of operations and never from a clock."""

    def __init__(self, seconds: float | None = None, work: float = math.inf) -> None:
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds
        self.seconds, self.work_left, self.spent = seconds, work, 0.0
        self.n_steps = 0  # of hill climbing
        self._whole: Budget | None = None

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def exhausted(self) -> bool:
        return self.work_left <= 0 or self.out_of_time()

    def cause_of_end(self) -> str | None:
        return "work" if self.work_left <= 0 else "time" if self.out_of_time() else None

    def spend(self, work: float) -> None:
        self.work_left -= work
        self.spent += work
        if self._whole is not None:
            self._whole.spend(work)

    def share(self, fraction: float = 1.0, work: float = math.inf) -> "Budget":
        """Return a part of what is left. What the part spends, the whole spends."""
        part = Budget(self.seconds_left * fraction, min(self.work_left * fraction, work))
        part._whole = self
        return part
