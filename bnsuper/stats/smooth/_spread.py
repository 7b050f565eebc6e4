"""A spread that changes with the parents: its log is linear in their leading terms."""

import math

import numpy as np

from ..._runtime._jit import subkernel
from ..._runtime._vector import exp, inner, score_and_variance
from ..._utils._typing import Array
from ._features import N_FEATURES, N_PATTERNS, list_leading
from ._intervals import OBJECTIVE, Intervals

LEAST_CHARGE = 2.0  # for each slope, which is what choosing it among others could gain from noise
_LEAST_SLOPES = 2  # that a parent pays for, so that plain regressions keep the groups that they fit exactly
_MOST_SQUARE = 9.0  # times the mean; a larger error counts as this, so that heavy tails do not pass for a spread
_WORTH_A_STEP = 0.5  # the gain that a parent which has paid must promise


@subkernel
def _move(tools: Intervals, slot: int, place: int, step: float) -> float:
    """Add to a slope of the log-spread, but at most 1 to any row. Return what was added."""
    features, n = tools.features, tools.features.status[N_PATTERNS]
    term, reach, factors = features.leading[slot, place, :n], 0.0, features.rows.spare[0, :n]
    for height in features.terms.heights[features.terms.leading[features.family[slot], place]]:
        reach = max(reach, abs(height))
    step = min(max(step, -1 / reach), 1 / reach)
    for i in range(len(factors)):
        factors[i] = exp(-step * term[i])
    for i in range(len(factors)):
        tools.precisions[i] *= factors[i]
        tools.squares[i] *= factors[i] * factors[i]
    return step


@subkernel
def fit_spread(tools: Intervals, n_parents: int, n_rows: float, slopes: Array) -> tuple[bool, float]:
    """Take an M-step: fit ``slopes``, as (parent, place), to the expected squares of the errors.

    A parent enters if a score test says that it pays. Return whether anything changed, and the new charges.
    """
    features, n, has_moved, total = tools.features, tools.features.status[N_PATTERNS], False, 0.0
    weights, squares = features.patterns.weights[:n], tools.squares
    excesses, variances = features.rows.spare[1, :n], features.rows.spare[2, :n]
    list_leading(features, n_parents)
    for _ in range(2 * n_parents + 6):
        most = _MOST_SQUARE * inner(weights, squares) / n_rows
        for i in range(len(excesses)):
            excesses[i] = min(squares[i], most)
        scale = n_rows / max(inner(weights, excesses), 1e-150)
        for i in range(len(excesses)):
            excess = excesses[i] * scale - 1
            excesses[i], variances[i] = weights[i] * excess, weights[i] * excess * excess
        best, best_lead, best_charge = -1, 0.0, 0.0
        for slot in range(n_parents):
            gain, n_slopes = 0.0, features.terms.n_leading[features.family[slot]]
            for place in range(n_slopes):
                score, variance = score_and_variance(excesses, variances, features.leading[slot, place])
                gain += score * score / (2 * variance + 1e-300)
            charge = 0.0 if slopes[slot, 0] else max(n_slopes, _LEAST_SLOPES) * max(features.penalty, LEAST_CHARGE)
            if gain - max(charge, _WORTH_A_STEP) > best_lead:
                best, best_lead, best_charge = slot, gain - max(charge, _WORTH_A_STEP), charge
        if best < 0:
            break
        for place in range(features.terms.n_leading[features.family[best]]):
            step = inner(excesses, features.leading[best, place]) / (2 * n_rows)
            slopes[best, place] += _move(tools, best, place, step)
        has_moved, total = True, total + best_charge
    if has_moved:
        rescaling = math.sqrt(n_rows / max(inner(weights, squares), 1e-150))
        for j in range(features.status[N_FEATURES]):
            tools.vectors[0, j] *= min(rescaling, 2.0)
            features.tests[0, j] = 0.0  # the step that they held was for the old spread
        tools.found[OBJECTIVE] = -np.inf
    return has_moved, total


@subkernel
def log_precisions(tools: Intervals, n_parents: int, slopes: Array) -> float:
    """Sum the log of the precision over the rows whose intervals are closed, in whose densities it is a factor."""
    features, total = tools.features, 0.0
    closed = features.rows.spare[0, : features.status[N_PATTERNS]]
    for i in range(len(closed)):
        closed[i] = features.patterns.weights[i] if tools.opens[i] == 0 else 0.0
    for slot in range(n_parents):
        for place in range(slopes.shape[1]):
            if slopes[slot, place]:
                total -= slopes[slot, place] * inner(closed, features.leading[slot, place])
    return total
