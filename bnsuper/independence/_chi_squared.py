"""The tail of the chi-squared distribution."""

import math

from .._runtime._jit import subkernel


@subkernel
def log_p_value(statistic: float, freedom: int) -> float:
    """Return the log of the chi-squared tail. Logs keep strong dependences apart, where p underflows."""
    a, x = freedom / 2, statistic / 2
    if freedom == 0 or x <= 0:
        return 0.0
    if freedom == 1 and x < 40:
        return math.log(math.erfc(math.sqrt(x)))
    log_density = (a - 1) * math.log(x) - x - math.lgamma(a)
    total = term = 1.0
    if x < a:  # the series of the lower tail
        k = a
        while term > 1e-16 * total:
            k += 1
            term *= x / k
            total += term
        return math.log1p(-math.exp(log_density) * total * x / a)
    # Q(a) = density + Q(a - 1), down to Q(0) = 0 or Q(1/2) = erfc. For large x the recurrence may
    # run on below 1/2, where it is the asymptotic series of erfc.
    k, floor = a - 1, 0.75 if x < 40 else -x
    while k > floor and abs(term) > 1e-16 * total:
        term *= k / x
        total += term
        k -= 1
    if k == 0.5 and x < 40:
        total += math.erfc(math.sqrt(x)) * math.exp(-log_density)
    return log_density + math.log(total)
