"""Errors of any shape: a log-density that is a broken line on fixed knots (a log-spline; Kooperberg and Stone, 1991).

It is continuous, so that a parent which merely shifts some errors across a knot gains nothing by that.
"""

import math

import numpy as np

from ..._runtime._jit import inlined, subkernel
from ..._runtime._vector import exp, inner, log
from ..._utils._typing import Array
from ...data._margins import NARROW
from ..gaussian._normal import LOG_ROOT_TWO_PI
from ._features import N_PATTERNS
from ._intervals import N_WIDE, Intervals

# In mean absolute errors. Beyond the last but one, the log-density is not fitted, and falls with a slope of 1.
_HALF = np.array([0.5, 1.0, 1.5, 2.125, 3.0, 4.5, 8.0, 24.0, 224.0])
SHAPE_KNOTS = np.concatenate([-_HALF[::-1], [0.0], _HALF])
_GAPS, _REACH, _END = np.diff(SHAPE_KNOTS), float(_HALF[-2]), float(_HALF[-1])
_STEPS = 8  # every knot is a whole number of such steps
_CELL_AT = SHAPE_KNOTS.searchsorted(np.arange(-_END, _END, 1 / _STEPS), "right").astype(np.uint8) - 1
_PRIOR = 0.1 / (1 + SHAPE_KNOTS**2 / 4)  # rows at each knot
_N_SCALINGS = 8
_LEVEL = 1e-6  # stands for a smaller slope, which could not be divided by
LOGS, _COUNTS, _SUMS, _MASSES, _SLOPES, _INVERSES, _BELOW, _ABOVE = range(8)


def make_shape() -> Array:
    return np.zeros((8, len(SHAPE_KNOTS)))


@inlined
def _cell_of(error: float) -> int:
    return np.int64(_CELL_AT[np.uint32((min(max(error, -_END), _END - 1e-9) + _END) * _STEPS)])


@subkernel
def _integrate(logs: Array, masses: Array) -> float:
    """Find the mass that the density gives each fitted knot, shared as rows are, and return the whole mass."""
    total, masses[1] = exp(logs[1]) + exp(logs[-2]), 0.0
    for k in range(1, len(logs) - 2):
        rise, low, high = logs[k + 1] - logs[k], exp(logs[k]), exp(logs[k + 1])
        mean = (high - low) / rise if abs(rise) > 1e-4 else (high + low) / 2
        upper = (high - mean) / rise if abs(rise) > 1e-4 else mean / 2
        masses[k], masses[k + 1] = masses[k] + _GAPS[k] * (mean - upper), _GAPS[k] * upper
        total += _GAPS[k] * mean
    return total


@subkernel
def _count(shape: Array, errors: Array, weights: Array, share: float, inverse: float) -> None:
    """Share each error between the two knots around it."""
    counts, sums, masses = shape[_COUNTS], shape[_SUMS], shape[_MASSES]
    for k in range(len(counts)):
        sums[k] = masses[k] = 0.0
    for i in range(len(errors)):
        error = min(max(errors[i] * inverse, -_REACH), _REACH - 1e-9)
        cell = _CELL_AT[np.uint32((error + _END) * _STEPS)]
        masses[cell] += weights[i]
        sums[cell] += weights[i] * error
    for k in range(1, len(counts) - 2):
        upper = min(max((sums[k] - masses[k] * SHAPE_KNOTS[k]) / _GAPS[k], 0.0), masses[k])
        counts[k], counts[k + 1] = counts[k] + share * (masses[k] - upper), counts[k + 1] + share * upper


@subkernel
def fit_shape(tools: Intervals, shape: Array, n_rows: float) -> tuple[float, float]:
    """Fit the shape by iterative scaling. Return its scale, and an estimate of what it gains over normal errors.

    An interval counts as two points, which have the mean and the variance of a normal error within it.
    """
    features, n_wide, logs, counts = tools.features, tools.status[N_WIDE], shape[LOGS], shape[_COUNTS]
    weights, spare = features.patterns.weights[: features.status[N_PATTERNS]], features.rows.spare
    below, above, sizes = spare[0, :n_wide], spare[1, :n_wide], spare[2, : len(weights)]
    for i in range(len(sizes)):
        sizes[i] = abs(tools.means[i])
    for i in range(n_wide):
        below[i] = math.sqrt(max(tools.squares[i] - tools.means[i] * tools.means[i], 0.0))
    for i in range(n_wide):
        sizes[i], below[i], above[i] = max(sizes[i], below[i]), tools.means[i] - below[i], tools.means[i] + below[i]
    scale = inner(sizes, weights) / n_rows + 1e-150
    for k in range(len(logs)):
        logs[k] = counts[k] = 0.0
    _count(shape, below, weights, 0.5, 1 / scale)
    _count(shape, above, weights, 0.5, 1 / scale)
    _count(shape, tools.means[n_wide : len(weights)], weights[n_wide:], 1.0, 1 / scale)
    for _ in range(_N_SCALINGS):
        _integrate(logs, shape[_MASSES])
        for k in range(1, len(logs) - 1):
            logs[k] += math.log((counts[k] + _PRIOR[k]) / (n_rows * shape[_MASSES, k]))
    log_total = math.log(_integrate(logs, shape[_MASSES]))
    for k in range(len(logs)):
        logs[k] -= log_total
    logs[0], logs[-1] = logs[1] - _GAPS[0], logs[-2] - _GAPS[-1]
    as_normal = -inner(weights, tools.squares) / 2 - n_rows * LOG_ROOT_TWO_PI
    return scale, inner(counts, logs) - n_rows * math.log(scale) - as_normal


@subkernel
def skewness(tools: Intervals, n_rows: float) -> float:
    """Return the score test of the normal errors' third moment, in standard errors."""
    errors, widths, means, squares = tools.errors, tools.widths, tools.means, tools.squares
    parts = tools.features.rows.spare[0, : tools.features.status[N_PATTERNS]]
    for i in range(len(parts)):  # the mean of e³ - 3 e over the interval
        parts[i] = (widths[i] * widths[i] / 4 - errors[i] * errors[i] - 1) * means[i] + 2 * errors[i] * (squares[i] - 1)
    return inner(parts, tools.features.patterns.weights) / math.sqrt(6 * n_rows)


@subkernel
def _tails(shape: Array, errors: Array, sides: Array, out: Array) -> None:
    """Replace each error by its tail: the mass below it, or where ``sides`` is positive, minus the mass above it."""
    logs, slopes = shape[LOGS], shape[_SLOPES]
    for i in range(len(errors)):
        errors[i] = min(max(errors[i], -_END), _END)
        cell = _cell_of(errors[i])
        out[i] = logs[cell] + slopes[cell] * (errors[i] - SHAPE_KNOTS[cell])
    for i in range(len(errors)):
        out[i] = exp(out[i])
    for i in range(len(errors)):
        cell = _cell_of(errors[i])
        errors[i] = out[i] * shape[_INVERSES, cell] + shape[_BELOW + (sides[i] > 0), cell]


@subkernel
def _prepare_tails(shape: Array) -> None:
    """Within a cell, a tail is the density over the slope, plus a constant. Each is summed from its own end."""
    logs, slopes, inverses, below, above = shape[LOGS], shape[_SLOPES], shape[_INVERSES], 0.0, 0.0
    for k in range(len(_GAPS)):
        slope = (logs[k + 1] - logs[k]) / _GAPS[k]
        slopes[k] = slope if abs(slope) > _LEVEL else _LEVEL
        inverses[k] = 1 / slopes[k]
    for k in range(len(_GAPS)):
        shape[_BELOW, k] = below - exp(logs[k]) * inverses[k]
        below = shape[_BELOW, k] + exp(logs[k] + slopes[k] * _GAPS[k]) * inverses[k]
    for k in range(len(_GAPS) - 1, -1, -1):
        shape[_ABOVE, k] = above - exp(logs[k] + slopes[k] * _GAPS[k]) * inverses[k]
        above = shape[_ABOVE, k] + exp(logs[k]) * inverses[k]


@subkernel
def shaped_likelihood(tools: Intervals, shape: Array, scale: float) -> float:
    """Sum the logs of the intervals' probabilities over their widths, where an open one has the width 1."""
    rows, weights = tools.features.rows, tools.features.patterns.weights[: tools.features.status[N_PATTERNS]]
    errors, widths, opens, inverse, n = tools.errors, tools.widths, tools.opens, 1 / scale, 0
    _prepare_tails(shape)
    for i in range(len(weights)):
        n = max(n, (i + 1) * ((widths[i] > NARROW) | (opens[i] != 0)))
    lows, highs, own, sides = rows.spare[0, :n], rows.spare[1, :n], rows.spare[2, : len(weights)], rows.slopes[0]
    for i in range(n):
        lows[i] = (errors[i] - max(widths[i], NARROW * (opens[i] == 0)) / 2 + min(opens[i], 0.0)) * inverse
    for i in range(n):
        highs[i] = (errors[i] + max(widths[i], NARROW * (opens[i] == 0)) / 2 + max(opens[i], 0.0)) * inverse
    for i in range(n):
        sides[i] = errors[i] + opens[i]
    _tails(shape, lows, sides, own)
    _tails(shape, highs, sides, own)
    for i in range(n):
        own[i] = log(max(highs[i] - lows[i], 1e-100) / (max(widths[i], NARROW) if opens[i] == 0 else 1.0))
    log_scale = math.log(scale)
    for i in range(n, len(weights)):
        cell = _cell_of(errors[i] * inverse)
        own[i] = shape[LOGS, cell] + shape[_SLOPES, cell] * (errors[i] * inverse - SHAPE_KNOTS[cell]) - log_scale
    return inner(own, weights)
