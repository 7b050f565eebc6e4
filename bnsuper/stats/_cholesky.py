"""Regression from covariances, by a Cholesky factor that grows a row at a time.

Row i of a factor holds variable i's coordinates on the earlier ones, and then the inverse of its own.
That is 0 for a variable that the earlier ones determine, which thereby drops out.
"""

import math

from .._runtime._jit import inlined, subkernel
from .._utils._typing import Array
from ..data._measurements import LEAST_VARIANCE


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
