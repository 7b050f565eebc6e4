"""Regression from covariances, by a Cholesky factor that grows a row at a time.

Row i of a factor holds variable i's coordinates on the earlier ones, and then the inverse of its own.
That is 0 for a variable that the earlier ones determine, which thereby drops out. Which one drops out depends on
their order, so a family's score is defined with its parents in rising order.
"""

import math

from ..._runtime._jit import inlined, subkernel
from ..._utils._typing import Array
from ...data._measurements import LEAST_VARIANCE

_ROUNDING = 2e-15  # the error of a residual, for each unit of squared slope
_STEEPEST = 10 / math.sqrt(LEAST_VARIANCE)  # slope of a parent that does not drop out, with room to spare


@inlined
def project(factor: Array, n: int, row: Array) -> float:
    """Turn covariances with the first n variables into coordinates, in place. Return the variance explained."""
    explained = 0.0
    for i in range(n):
        value = row[i]
        for j in range(i):
            value -= factor[i, j] * row[j]
        row[i] = value * factor[i, i]
        explained += row[i] * row[i]
    return explained


@inlined
def dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@subkernel
def factorise(factor: Array, n: int) -> float:
    """Factorise the covariances of n parents and then a child, given as a lower triangle. Return its residual."""
    for i in range(n):
        residual = factor[i, i] - project(factor, i, factor[i])
        factor[i, i] = 1 / math.sqrt(residual) if residual >= LEAST_VARIANCE else 0.0
    return max(factor[n, n] - project(factor, n, factor[n]), 0.0)


@subkernel
def regress(covariance: Array, members: Array, n: int, factor: Array) -> float:
    """Regress ``members[n]`` on the members before it."""
    for i in range(n + 1):
        for j in range(i + 1):
            factor[i, j] = covariance[members[i], members[j]]
    return factorise(factor, n)


@inlined
def against(covariance: Array, members: Array, n: int, factor: Array, extra: int) -> tuple[float, float]:
    """After `regress`, return another variable's variance, and its covariance with the child, given the parents."""
    row = factor[n + 1]
    for i in range(n):
        row[i] = covariance[members[i], extra]
    variance = covariance[extra, extra] - project(factor, n, row)
    return variance, covariance[members[n], extra] - dot(row, factor[n], n)


@inlined
def insert_in_order(members: Array, n: int, member: int) -> None:
    """Add a member to the first n, which are rising."""
    while n and members[n - 1] > member:
        members[n], n = members[n - 1], n - 1
    members[n] = member


@subkernel
def find_slopes(factor: Array, n: int, slopes: Array) -> None:
    """After `factorise`, give each variable's weight in the residual: the parents' slopes, negated, and then 1."""
    slopes[n] = 1.0
    for i in range(n - 1, -1, -1):
        total = 0.0
        for j in range(i + 1, n + 1):
            total -= factor[j, i] * slopes[j]
        slopes[i] = total * factor[i, i]


@subkernel
def floor_of_family(residual: float, slopes: Array, members: Array, n: int, floors: Array) -> float:
    """Return the least variance that ``members[n]`` may claim.

    An exact relation is as precise as its coarsest term, whichever member it is solved for. With the child's own
    floor, a part would score more as the child of a total than the total does as the child of its parts.
    """
    coarsest = steepest = 0.0
    for i in range(n + 1):
        coarsest, steepest = max(coarsest, slopes[i] ** 2 * floors[members[i]]), max(steepest, slopes[i] ** 2)
    return coarsest if residual < max(LEAST_VARIANCE, _ROUNDING * steepest) else floors[members[n]]


@inlined
def keep_covariances(factor: Array, n: int) -> None:
    """Copy them above the diagonal, where `factorise` leaves them for `least_residual`."""
    for i in range(n + 1):
        for j in range(i):
            factor[j, i] = factor[i, j]


@subkernel
def least_residual(factor: Array, n: int, residual: float, slopes: Array) -> float:
    """Bound from below the residual of every subset of the parents just factorised.

    A subset may keep a parent that dropped out here. It gains at most twice that parent's slope times its covariance
    with the residual, which is nothing for an exact copy or sum. And where parents are nearly collinear, a subset may
    have far steeper slopes than they all have, and so more rounding.
    """
    find_slopes(factor, n, slopes)
    size = steepness = 1.0
    for i in range(n):
        size, steepness = size + abs(slopes[i]), max(steepness, factor[i, i] ** 2 or 1 / LEAST_VARIANCE)
        if factor[i, i] == 0:
            shared = 0.0
            for j in range(n + 1):
                shared += slopes[j] * factor[min(i, j), max(i, j)]
            residual -= 2 * _STEEPEST * abs(shared)
    return max(residual - _ROUNDING * max(size * size, steepness), 0.0)
