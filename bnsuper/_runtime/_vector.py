"""Arithmetic for loops over rows, written so that the compiler can use vector registers for it."""

import math

import numpy as np
from scipy.special import erfcx

from .._utils._typing import Array
from ._jit import fused, subkernel, summing

_LN_2, _ROUNDER = math.log(2), 1.5 * 2.0**52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_MILLS_SCALE = 4.0
_LINE = 8  # floats

Triple = tuple[Array, Array, Array]


def aligned_rows(*shape: int) -> Array:
    """Return empty floats, whose last axis is padded so that every row starts on a line of the cache."""
    shape = (*shape[:-1], -(-shape[-1] // _LINE) * _LINE)
    raw = np.empty(math.prod(shape) + _LINE)
    skip = -raw.ctypes.data % (8 * _LINE) // 8
    return raw[skip : skip + math.prod(shape)].reshape(shape)


def _mills_polynomial() -> tuple[float, ...]:
    """Interpolate Mills' ratio over t, where t = 1 / (1 + x / 4), by a polynomial in 2 t - 1."""
    nodes = np.cos(np.pi * (np.arange(16) + 0.5) / 16)  # Chebyshev's, at which the error is even throughout
    t = (nodes + 1) / 2
    ratios = math.sqrt(math.pi / 2) * erfcx(_MILLS_SCALE * (1 / t - 1) / math.sqrt(2))
    return tuple(np.linalg.solve(np.vander(nodes, increasing=True), ratios / t).tolist())


_MILLS = _mills_polynomial()


@summing
def inner(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing
def whiten(factor: Array, n: int, row: Array) -> float:
    """Do as `_cholesky.project` does, which is quicker only on the few members of a linear regression."""
    explained = 0.0
    for i in range(n):
        known, coordinates = 0.0, factor[i]
        for j in range(i):
            known += coordinates[j] * row[j]
        row[i] = (row[i] - known) * coordinates[i]
        explained += row[i] * row[i]
    return explained


@summing
def add_inners(a: Array, rows: Array, start: int, count: int, out: Array) -> None:
    """Add the products of a vector with the first rows of a matrix, from a column on. It is read once for four."""
    for j in range(0, count - count % 4, 4):
        b, c, d, e = rows[j, start:], rows[j + 1, start:], rows[j + 2, start:], rows[j + 3, start:]
        with_b, with_c, with_d, with_e = out[j], out[j + 1], out[j + 2], out[j + 3]
        for i in range(len(a)):
            with_b += a[i] * b[i]
            with_c += a[i] * c[i]
            with_d += a[i] * d[i]
            with_e += a[i] * e[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = with_b, with_c, with_d, with_e
    for j in range(count - count % 4, count):
        out[j] += inner(a, rows[j, start:])


@summing
def add_inners_of_three(vectors: Triple, rows: Array, start: int, count: int, outs: Triple) -> None:
    """Do as `add_inners` does for three vectors, with half the reads for each product."""
    (x, y, z), (of_x, of_y, of_z), last = vectors, outs, count - 1
    for j in range(0, count, 4):
        k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)  # past the end, the last is found again
        a, b, c, d = rows[j, start:], rows[k, start:], rows[m, start:], rows[n, start:]
        xa, xb, xc, xd = of_x[j], of_x[k], of_x[m], of_x[n]
        ya, yb, yc, yd = of_y[j], of_y[k], of_y[m], of_y[n]
        za, zb, zc, zd = of_z[j], of_z[k], of_z[m], of_z[n]
        for i in range(len(x)):
            xa, xb, xc, xd = xa + x[i] * a[i], xb + x[i] * b[i], xc + x[i] * c[i], xd + x[i] * d[i]
            ya, yb, yc, yd = ya + y[i] * a[i], yb + y[i] * b[i], yc + y[i] * c[i], yd + y[i] * d[i]
            za, zb, zc, zd = za + z[i] * a[i], zb + z[i] * b[i], zc + z[i] * c[i], zd + z[i] * d[i]
        of_x[j], of_x[k], of_x[m], of_x[n] = xa, xb, xc, xd
        of_y[j], of_y[k], of_y[m], of_y[n] = ya, yb, yc, yd
        of_z[j], of_z[k], of_z[m], of_z[n] = za, zb, zc, zd


@subkernel
def add_cross_products(a: Array, n_a: int, b: Array, n_b: int, start: int, end: int, out: Array) -> None:
    """Add to ``out[i, j]`` the product of row i of ``a`` with row j of ``b``, over some columns."""
    for i in range(0, n_a - n_a % 3, 3):
        vectors = a[i, start:end], a[i + 1, start:end], a[i + 2, start:end]
        add_inners_of_three(vectors, b, start, n_b, (out[i], out[i + 1], out[i + 2]))
    for i in range(n_a - n_a % 3, n_a):
        add_inners(a[i, start:end], b, start, n_b, out[i])


@subkernel
def inners(a: Array, rows: Array, count: int, out: Array) -> None:
    for j in range(count):
        out[j] = 0.0
    add_inners(a, rows, np.int64(0), count, out)


@summing
def combine(weights: Array, stride: int, rows: Array, start: int, count: int, out: Array) -> None:
    """Sum the first rows of a matrix from a column on, each times a weight. The weights lie ``stride`` apart."""
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(0, count - count % 4, 4):
        a, b, c, d = rows[j, start:], rows[j + 1, start:], rows[j + 2, start:], rows[j + 3, start:]
        of_a, of_b = weights[j * stride], weights[(j + 1) * stride]
        of_c, of_d = weights[(j + 2) * stride], weights[(j + 3) * stride]
        for i in range(len(out)):
            out[i] += of_a * a[i] + of_b * b[i] + of_c * c[i] + of_d * d[i]
    for j in range(count - count % 4, count):
        a, of_a = rows[j, start:], weights[j * stride]
        for i in range(len(out)):
            out[i] += of_a * a[i]


@summing
def score_and_variance(slopes: Array, variances: Array, feature: Array) -> tuple[float, float]:
    """Return the two sums of a score test."""
    score = variance = 0.0
    for i in range(len(slopes)):
        score += slopes[i] * feature[i]
        variance += variances[i] * feature[i] * feature[i]
    return score, variance


@fused
def mills(x: float) -> float:
    """The normal tail beyond x >= 0 over the density at x, good to 1e-10."""
    t = 1 / (1 + x * (1 / _MILLS_SCALE))
    u, c = 2 * t - 1, _MILLS
    q = u * u
    even = c[0] + q * (c[2] + q * (c[4] + q * (c[6] + q * (c[8] + q * (c[10] + q * (c[12] + q * c[14]))))))
    odd = c[1] + q * (c[3] + q * (c[5] + q * (c[7] + q * (c[9] + q * (c[11] + q * (c[13] + q * c[15]))))))
    return t * (even + u * odd)


@fused
def exp(x: float) -> float:
    """Good to 1e-12, and level beyond 300 either way, so that products of two stay finite."""
    x = -300.0 if x < -300.0 else 300.0 if x > 300.0 else x
    shifted = x * (1 / _LN_2) + _ROUNDER
    r = x - (shifted - _ROUNDER) * _LN_2
    q = r * r
    even = 1 + q * (1 / 2 + q * (1 / 24 + q * (1 / 720 + q * (1 / 40320 + q * (1 / 3628800)))))
    odd = r * (1 + q * (1 / 6 + q * (1 / 120 + q * (1 / 5040 + q * (1 / 362880)))))
    return (even + odd) * np.int64(((np.float64(shifted).view(np.int64) + 1023) & 2047) << 52).view(np.float64)


@fused
def log(x: float) -> float:
    """Good to 1e-12, for a positive, finite number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13))))))
    return np.int32(exponent) * _LN_2 + s * series
