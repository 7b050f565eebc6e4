"""Intervals of a difference or a ratio, under one graph or under a mixture of them."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from scipy.special import stdtr, stdtrit

from ._influence import Linear


class Spread(Protocol):
    """Where the true value may lie, as a distribution."""

    @property
    def value(self) -> float: ...

    def below(self, x: float) -> float: ...

    def quantile(self, level: float) -> float: ...


class Student(NamedTuple):
    value: float
    error: float = 0.0
    freedom: float = math.inf

    def below(self, x: float) -> float:
        return float(stdtr(self.freedom, (x - self.value) / self.error) if self.error else x >= self.value)

    def quantile(self, level: float) -> float:
        return self.value + self.error * float(stdtrit(self.freedom, level))


class _LogStudent(NamedTuple):
    logs: Student

    @property
    def value(self) -> float:
        return math.exp(self.logs.value)

    def below(self, x: float) -> float:
        return self.logs.below(math.log(x)) if x > 0 else 0.0

    def quantile(self, level: float) -> float:
        return math.exp(min(self.logs.quantile(level), 700))


class Fieller(NamedTuple):
    """The ratios r at which ``after - r * before`` could be 0. They are unbounded if ``before`` could be 0."""

    before: float  # not negative
    after: float
    variances: tuple[float, float, float]  # of before, of both together, and of after
    freedom: float

    @property
    def value(self) -> float:
        return self.after / self.before if self.before else math.nan

    def below(self, x: float) -> float:
        variance = x * x * self.variances[0] - 2 * x * self.variances[1] + self.variances[2]
        return Student(self.after, math.sqrt(max(variance, 0)), self.freedom).below(x * self.before)

    def quantile(self, level: float) -> float:
        t = float(stdtrit(self.freedom, level))
        a, b, c = (self.before**2, self.before * self.after, self.after**2)
        a, b, c = (square - t * t * variance for square, variance in zip((a, b, c), self.variances))
        return (b + math.copysign(math.sqrt(max(b * b - a * c, 0)), t)) / a if a > 0 else math.copysign(math.inf, t)


def difference(before: Linear, after: Linear) -> Student:
    return Student(after.value - before.value, *(after - before).error())


def ratio(before: Linear, after: Linear, is_positive: bool) -> Spread:
    """``is_positive`` says that the outcome is never negative."""
    of_difference, freedom = (after - before).error()
    if not of_difference and after.value == before.value:
        return Student(1.0)
    if is_positive and min(before.value, after.value) > 0:
        logs = after * (1 / after.value) - before * (1 / before.value)
        return _LogStudent(Student(math.log(after.value / before.value), *logs.error()))
    first, second, sign = before.error()[0] ** 2, after.error()[0] ** 2, math.copysign(1, before.value)
    variances = first, (first + second - of_difference**2) / 2, second
    return Fieller(sign * before.value, sign * after.value, variances, freedom)


def quantile(mixture: Mapping[Spread, float], level: float) -> float:
    """Bisect a mixture, some of whose parts may be single points."""
    own = [part.quantile(level) for part in mixture]
    low, high, total = min(own), max(own), sum(mixture.values())
    if not math.isfinite(high - low):
        return low if level < 0.5 else high

    def below(x: float) -> float:
        return sum(share * part.below(x) for part, share in mixture.items()) / total

    for point in (part.value for part in mixture if part == Student(part.value)):
        if below(math.nextafter(point, -math.inf)) <= level <= below(point):
            return point
    for _ in range(40 * int(low < high)):
        middle = (low + high) / 2
        low, high = (middle, high) if below(middle) < level else (low, middle)
    return high
