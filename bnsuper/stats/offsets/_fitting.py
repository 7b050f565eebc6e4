"""Fitting regressions with shrunken offsets to the rows.

Those of measurements are linear mixed models. Those of states are fitted by penalised quasi-likelihood (Breslow and
Clayton, 1993), each of whose steps is such a model.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import expit, logit, softmax

from ..._utils._typing import Array
from ._columns import truncated_moments
from ._products import group_sums

_MOST_STEPS, _SETTLED = 25, 2e-3
_RIDGE = 0.1  # on the slopes of logits, which would otherwise be infinite where the states are separated
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-4, 36.0  # of the offsets of logits
_LONGEST_STEP = 3.0  # of a row's logit


class Design(NamedTuple):
    terms: Array  # (term, row); the first is the constant
    weights: Array
    groups: Array
    n_groups: int

    def solve(self, target: Array, weights: Array, precision: float, ridge: float = 1e-9) -> tuple[Array, Array, Array]:
        """Return the slopes, the offsets and their variances, where an error's variance is one over its weight."""
        columns = np.vstack([self.terms, target])
        sums = group_sums(columns, weights, self.groups, self.n_groups)
        variances = 1 / (sums[:, 0] + precision)
        products = (columns * weights) @ columns.T - (sums.T * variances) @ sums
        ridges = np.diag(np.append(1e-12, np.full(len(self.terms) - 1, ridge)))
        slopes = np.linalg.lstsq(products[:-1, :-1] + ridges, products[:-1, -1], rcond=1e-14)[0]
        return slopes, (sums[:, -1] - sums[:, :-1] @ slopes) * variances, variances


class Fit(NamedTuple):
    slopes: Array  # (term, ...): a softmax has a last axis of states, here and in the offsets
    offsets: Array  # (group, ...)
    spread: float  # the deviation of the distribution of offsets
    deviation: float = 1.0  # of a measurement about its group's true offset
    doubt: float = 0.0  # the deviation of that offset about the estimate, on average over the rows
    cuts: Array | None = None  # of an ordered logit


def fit_measurement(design: Design, low: Array, high: Array, ratio: float, least_variance: float) -> Fit:
    """Each value lies between two ends. If none has any width, the best ``ratio`` makes one step enough."""
    weights, (values, unseen) = design.weights, (low, np.zeros(len(low)))
    if has_widths := bool((high > low).any()):
        values, unseen = truncated_moments(low, high)
    for step in range(_MOST_STEPS):
        slopes, offsets, variances = design.solve(values, weights, 1 / ratio)
        centres = slopes @ design.terms + offsets[design.groups]
        squares = weights @ ((values - centres) ** 2 + unseen) + offsets @ offsets / ratio
        deviation = math.sqrt(max(squares / weights.sum(), least_variance))
        if not has_widths or step == _MOST_STEPS - 1:
            break
        errors, unseen = truncated_moments((low - centres) / deviation, (high - centres) / deviation)
        before, values, unseen = values, centres + deviation * errors, unseen * deviation**2
        if np.abs(values - before).max() < _SETTLED:
            break
        ratio = float(np.mean((offsets / deviation) ** 2 + variances))
    doubt = deviation * math.sqrt(np.average(variances[design.groups], weights=weights))
    return Fit(slopes, offsets, deviation * math.sqrt(ratio), deviation, doubt)


def _newton_step(design: Design, logits: Array, rises: Array, bends: Array, variance: float) -> tuple[Array, ...]:
    """``rises`` and ``bends`` are the first derivative of each row's log-probability, and minus the second."""
    bends = np.maximum(bends, np.abs(rises) / _LONGEST_STEP + 1e-9)
    return design.solve(logits + rises / bends, design.weights * bends, 1 / variance, _RIDGE)


def _next_variance(offsets: Array, variances: Array, variance: float) -> float:
    """MacKay's step, which divides by the number of offsets that the rows, and not the prior, have set."""
    n_set = max(float((1 - variances / variance).sum()), 1e-9)
    return float(np.clip((offsets**2).sum() / n_set, _LEAST_VARIANCE, _MOST_VARIANCE))


def fit_states(design: Design, codes: Array, n_states: int) -> Fit:
    """Fit a softmax, a state at a time. Of two states only the second has a logit."""
    counts, variance = np.bincount(codes, design.weights, n_states) + 0.1, 1.0
    slopes, (offsets, variances) = np.zeros((len(design.terms), n_states)), np.zeros((2, design.n_groups, n_states))
    slopes[0], free = np.log(counts / counts[0]), list(range(n_states == 2, n_states))
    logits = slopes.T @ design.terms
    for _ in range(_MOST_STEPS):
        before = softmax(logits, axis=0)
        odds = np.exp(logits - (top := logits.max(axis=0)))
        total = odds.sum(axis=0)
        for state in free:
            shares = (odds[state] / total).clip(0, 1)
            step = _newton_step(design, logits[state], (codes == state) - shares, shares * (1 - shares), variance)
            slopes[:, state], offsets[:, state], variances[:, state] = step
            logits[state] = slopes[:, state] @ design.terms + offsets[design.groups, state]
            total = np.maximum(total - odds[state], 0) + np.exp((logits[state] - top).clip(-300, 300))
        if n_states > 2:  # only differences between the states' offsets show in the rows
            offsets -= offsets.mean(axis=1, keepdims=True)
            logits = slopes.T @ design.terms + offsets[design.groups].T
        scaled = offsets[:, free] * math.sqrt(len(free) / (n_states - 1))
        variance = _next_variance(scaled, variances[:, free], variance)
        if np.abs(softmax(logits, axis=0) - before).max() < _SETTLED:
            break
    return Fit(slopes, offsets, math.sqrt(variance))


def _ends(cuts: Array, ranks: Array, logits: Array) -> tuple[Array, Array]:
    """Return the probability of a lower rank than each row's, and of one no higher."""
    padded = np.concatenate([[-np.inf], cuts, [np.inf]])
    return expit(padded[ranks] - logits), expit(padded[ranks + 1] - logits)


def _better_cuts(cuts: Array, ranks: Array, logits: Array, weights: Array) -> Array:
    """Take a step of Newton's method, but no further than half way to a neighbour."""
    (low, high), n = _ends(cuts, ranks, logits), len(cuts) + 1
    mass = np.maximum(high - low, 1e-12)
    at_low, at_high = low * (1 - low) / mass, high * (1 - high) / mass

    def by_cut(of_high: Array, of_low: Array) -> Array:
        return np.bincount(ranks, weights * of_high, n)[:-1] + np.bincount(ranks, weights * of_low, n)[1:]

    beside = -np.bincount(ranks, weights * at_low * at_high, n)[1:-1]
    middle = by_cut(at_high * (at_high - 1 + 2 * high), at_low * (at_low + 1 - 2 * low)) + 1e-3
    step = solve_banded((1, 1), [np.append(0, beside), middle, np.append(beside, 0)], by_cut(at_high, -at_low))
    room = np.diff(cuts, prepend=-np.inf, append=np.inf).clip(max=2 * _LONGEST_STEP) / 2
    return cuts + step * min(1, *(0.99 * np.where(step < 0, room[:-1], room[1:]) / (np.abs(step) + 1e-300)))


def fit_ranks(design: Design, ranks: Array, n_states: int) -> Fit:
    """Fit an ordered logit."""
    counts, variance, logits = np.bincount(ranks, design.weights, n_states) + 0.1, 1.0, np.zeros(len(ranks))
    cuts = logit(counts.cumsum()[:-1] / counts.sum())
    for _ in range(_MOST_STEPS):
        low, high = _ends(cuts, ranks, logits)
        slopes, offsets, variances = _newton_step(
            design, logits, low + high - 1, low * (1 - low) + high * (1 - high), variance
        )
        before, logits = logits, slopes @ design.terms + offsets[design.groups]
        cuts, variance = _better_cuts(cuts, ranks, logits, design.weights), _next_variance(offsets, variances, variance)
        if np.abs(logits - before).max() < 4 * _SETTLED:
            break
    return Fit(slopes, offsets, math.sqrt(variance), cuts=cuts)


def variance_ratio(values: Array, groups: Array) -> float:
    """Return the variance of the groups' levels over that of the values about them, by the method of moments."""
    sizes = np.bincount(groups)
    means, n_groups = np.bincount(groups, values) / sizes.clip(1), np.count_nonzero(sizes)
    within = ((values - means[groups]) ** 2).sum() / max(len(values) - n_groups, 1)
    if n_groups < 2 or not within > 0:
        return 0.0
    between = sizes @ (means - values.mean()) ** 2 / (n_groups - 1)
    return max(between / within - 1, 0.0) * (n_groups - 1) / (len(values) - sizes @ sizes / len(values))
