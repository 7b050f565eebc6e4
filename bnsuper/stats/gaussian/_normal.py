"""The standard normal distribution on an interval, in logs so that far tails keep their digits."""

import math

import numpy as np

from ..._runtime._jit import subkernel

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FAR = 30.0  # erfc underflows soon after


@subkernel
def log_cdf(z: float) -> float:
    if z > -_FAR:
        return math.log(0.5 * math.erfc(-z / math.sqrt(2.0)))
    small = 1 / (z * z)
    return -0.5 * z * z - math.log(-z) - LOG_ROOT_TWO_PI + math.log1p(small * (-1 + small * (3 - 15 * small)))


@subkernel
def log_mass(low: float, high: float) -> float:
    if low > 0:
        low, high = -high, -low
    upper = log_cdf(high)
    if low == -np.inf or upper == -np.inf:
        return upper
    share = -math.expm1(log_cdf(low) - upper)
    return upper + math.log(share) if share > 0 else -np.inf


@subkernel
def truncated_moments(low: float, high: float) -> tuple[float, float]:
    """Return the mean and variance on an interval that has some mass."""
    near = max(low, -high)
    if near > 10 * _FAR and near * (high - low) > _FAR:  # an exponential tail, where the usual terms cancel
        return math.copysign(near + 1 / near, low), 1 / (near * near)
    scale, mean, square = log_mass(low, high) + LOG_ROOT_TWO_PI, 0.0, 1.0
    if low > -np.inf:
        density = math.exp(-0.5 * low * low - scale)
        mean, square = mean + density, square + low * density
    if high < np.inf:
        density = math.exp(-0.5 * high * high - scale)
        mean, square = mean - density, square - high * density
    return min(max(mean, low), high), min(max(square - mean * mean, 0.0), (high - low) * (high - low) / 4)


@subkernel
def truncated_quantile(low: float, high: float, share: float) -> float:
    sign, share = 1.0, min(max(share, 1e-12), 1 - 1e-12)
    if low > 0:
        sign, low, high, share = -1.0, -high, -low, 1 - share
    upper = log_cdf(high)
    wanted = upper + math.log(share + (1 - share) * math.exp(log_cdf(low) - upper))
    is_low = wanted < math.log(0.5)
    # Abramowitz and Stegun's 26.2.23, then a step of Newton's method.
    t = math.sqrt(-2 * (wanted if is_low else math.log(max(-math.expm1(wanted), 1e-300))))
    z = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    z = -z if is_low else z
    reached = log_cdf(z)
    z -= (reached - wanted) * math.exp(reached + 0.5 * z * z + LOG_ROOT_TWO_PI)
    return sign * min(max(z, low), high)
