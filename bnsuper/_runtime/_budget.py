"""Limits on a search: the user's clock, and a count of work that repeats from run to run."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._clock import now

_outer: ContextVar["Budget | None"] = ContextVar("outer budget", default=None)


class Budget:
    """Work is in nominal microseconds, estimated from counts of operations and never from a clock."""

    def __init__(self, seconds: float | None = None, work: float = math.inf) -> None:
        self.deadline = math.inf if seconds is None else now() + seconds
        self.seconds, self.work_left, self.spent = seconds, work, 0.0
        self.start = now()
        self.remarks: list[str] = []  # on what was cut short, for the user
        self.n_steps = 0  # of hill climbing
        self._whole: Budget | None = None

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - now(), 0.0)

    def out_of_time(self) -> bool:
        return now() >= self.deadline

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
        part._whole, part.seconds, part.start, part.remarks = self, self.seconds, self.start, self.remarks
        return part

    def note_cut(self, stage: str) -> None:
        """Record the first stage that the clock stops. Any later one had no time at all."""
        if not any("was cut short" in remark for remark in self.remarks):
            self.remarks.append(
                f"{stage} was cut short after {now() - self.start:.1f} s, by max_time={self.seconds:g}."
            )


@contextmanager
def one_clock(seconds: float | None) -> Iterator[Budget]:
    """Give a fit its budget, which ends no later than that of any fit that it is part of."""
    budget, outer = Budget(seconds), _outer.get()
    if outer is not None and outer.deadline < budget.deadline:
        budget.deadline, budget.seconds, budget.start = outer.deadline, outer.seconds, outer.start
    token = _outer.set(budget)
    try:
        yield budget
    finally:
        _outer.reset(token)
