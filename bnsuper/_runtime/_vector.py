"""Arithmetic for loops over rows, written so that the compiler can use vector registers for it."""

import math

import numpy as np

from .._utils._typing import Array
from ._jit import inlined, summing

_LN_2, _ROUNDER = math.log(2), 1.5 * 2.0**52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@summing
def inner(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def exp(x: float) -> float:
    """Good to 1e-12, and level beyond 300 either way, so that products of two stay finite."""
    x = -300.0 if x < -300.0 else 300.0 if x > 300.0 else x
    shifted = x * (1 / _LN_2) + _ROUNDER
    r = x - (shifted - _ROUNDER) * _LN_2
    q = r * r
    even = 1 + q * (1 / 2 + q * (1 / 24 + q * (1 / 720 + q * (1 / 40320 + q * (1 / 3628800)))))
    odd = r * (1 + q * (1 / 6 + q * (1 / 120 + q * (1 / 5040 + q * (1 / 362880)))))
    return (even + odd) * np.int64(((np.float64(shifted).view(np.int64) + 1023) & 2047) << 52).view(np.float64)


@inlined
def log(x: float) -> float:
    """Good to 1e-12, for a positive, finite number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13))))))
    return np.int32(exponent) * _LN_2 + s * series
