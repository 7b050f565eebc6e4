"""The distribution of a continuous variable, as a weighted sum of pieces.

A piece is ``centre + slope * z + noise * e``, where e is standard normal, and so is z but for being held between two
bounds. Its columns are those of ``Cases.pieces``.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, owens_t, softmax
from scipy.stats import truncnorm

from .._utils._typing import Array

_MOST_SAMPLED_PIECES = 2**12
_LEAST_MASS = 1e-7  # below it, a difference of bivariate probabilities has too few digits
_N_NODES = 256
_NO_NOISE = 1e-50  # in place of 0, which would be divided by


def _bivariate_cdf(h: Array, k: Array, correlation: Array, rest: Array) -> Array:
    """Owen's (1956) formula. ``rest`` is the root of 1 - correlation², which the caller has to more digits."""
    h, k = (np.where(x == 0, 1e-100, x.clip(-40, 40)) for x in (h, k))
    tails = owens_t(h, (k / h - correlation) / rest) + owens_t(k, (h / k - correlation) / rest)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - tails


def quantiles(pieces: Array, levels: Sequence[float], mean: float, std: float, is_sampled: bool) -> list[float]:
    weights = softmax(pieces[:, 1])
    if is_sampled and len(pieces) > _MOST_SAMPLED_PIECES:
        order = np.lexsort((pieces[:, 2], np.isinf(pieces[:, 5]), np.isinf(pieces[:, 6])))
        marks = (np.arange(_MOST_SAMPLED_PIECES) + 0.5) / _MOST_SAMPLED_PIECES
        pieces, weights = pieces[order[weights[order].cumsum().searchsorted(marks)]], np.ones(len(marks)) / len(marks)
    weights, (centre, slope, noise, low, high) = weights[weights > 1e-15], pieces[weights > 1e-15, 2:].T
    centre, slope, noise = (centre - mean) / std, slope / std, np.maximum(noise / std, _NO_NOISE)
    is_upper = low > 0  # mirrored into the lower tail, where probabilities keep their digits
    slope, low, high = np.where(is_upper, [-slope, -high, -low], [slope, low, high])
    mass, scale = ndtr(high) - ndtr(low), np.hypot(slope, noise)
    is_far = mass < _LEAST_MASS
    is_sharp = is_far & (noise == _NO_NOISE) & (slope != 0)
    near, far, sharp = map(np.flatnonzero, (~is_far, is_far & ~is_sharp, is_sharp))
    sharp_bounds = np.sort([low[sharp], high[sharp]] * np.sign(slope[sharp]), axis=0)
    nodes = truncnorm.ppf((np.arange(_N_NODES)[:, None] + 0.5) / _N_NODES, low[far], high[far])
    correlation, rest = (slope / scale)[near], (noise / scale)[near]

    def excess(x: float, level: float) -> float:
        h = ((x - centre) / scale)[near]
        inside = _bivariate_cdf(h, high[near], correlation, rest) - _bivariate_cdf(h, low[near], correlation, rest)
        below = ndtr((x - centre[far] - slope[far] * nodes) / noise[far]).mean(axis=0)
        passed = truncnorm.cdf((x - centre[sharp]) / scale[sharp], *sharp_bounds) if len(sharp) else np.empty(0)
        return weights[near] @ (inside / mass[near]) + weights[far] @ below + weights[sharp] @ passed - level

    # By Cantelli's inequality, a quantile with a tail of t is within 1 / sqrt(t) deviations of the mean.
    reach = max(40, min(*levels, 1 - max(levels)) ** -0.5)
    return [mean + std * brentq(excess, -reach, reach, (level,), xtol=1e-13, maxiter=500) for level in levels]
