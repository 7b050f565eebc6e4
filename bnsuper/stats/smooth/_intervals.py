"""Maximum likelihood for a warped measurement with normal or extreme-value errors, whose rows may be intervals.

    error = (warp(child) - predictor(parents)) / spread(parents)

A row has the probability F(upper error) - F(lower error), as in Tobin's (1958) censored regression. The warp is a sum
of ramps, which are the first features. The log-likelihood is concave in their slopes and the other coefficients.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import aligned_rows, combine, exp, inner, inners, log, mills
from ..._utils._typing import Array
from ...data._margins import NARROW
from ..gaussian._cholesky import dot, project
from ..gaussian._normal import LOG_ROOT_TWO_PI
from ._curves import FINEST_VARIANCE
from ._features import MOST_FEATURES, N_FEATURES, N_PATTERNS, Features, factorise, substitute
from ._targets import MOST_WARPS

OPEN = 1e6  # stands for the width of an interval that has no end
SERIES_WIDTH = 0.1  # up to which two terms of a series give an interval's probability to 1e-7
_MOST_HAZARD, _MOST_LOG_HAZARD = 200.0, 30.0  # past which nothing survives, and `exp` would lose the products
_MOST_STEPS = 40
PRECISION = 0.05  # of the log-likelihood at the top
_GOOD_PROGRESS = 0.2  # of the last step's promise; if the next promises more, the factor is out of date
N_RAMPS, N_WIDE, IS_EXTREME = range(3)
OBJECTIVE, PROMISE, _NOISE = range(3)
_COUNT, _SLOPE, _CURVATURE, _SHARE = range(4)


@by_reference
class Intervals(NamedTuple):
    """One thread's tools. Most arrays have an entry for each row, which `Features` lists with the widest first."""

    features: Features
    ridge: float
    status: Array
    ramps: Array  # the one that rises in the row's interval
    rises: Array  # of that ramp there
    opens: Array  # -OPEN at a floor, OPEN at a cap, and otherwise 0
    precisions: Array  # 1 over the spread
    errors: Array  # at the middle of the interval, or at its only end
    widths: Array  # of the interval of errors; 0 if it is open
    # For normal errors, their mean and mean square given the interval. In general -P'/P and 1 + P''/P, as it shifts.
    means: Array
    squares: Array
    by_ramp: Array  # (4, ramp)
    vectors: Array  # the coefficients, their gradient and a step
    found: Array  # at the present coefficients: the objective, and the gain that a step promises; then a prior


def make_intervals(features: Features, ridge: float) -> Intervals:
    n_rows = len(features.patterns.rows)
    rises, opens, precisions, errors, widths, means, squares = aligned_rows(7, n_rows)
    by_row = np.empty(n_rows, np.uint8), rises, opens, precisions, errors, widths, means, squares
    scratch = np.zeros((4, MOST_WARPS)), np.zeros((3, MOST_FEATURES)), np.zeros(3)
    return Intervals(features, ridge, np.zeros(3, np.int64), *by_row, *scratch)


@subkernel
def _find_errors(tools: Intervals) -> int:
    """Fill ``errors`` and ``widths``. Count the rows up to the last whose interval is too wide for the series."""
    features, n, beta = tools.features, tools.features.status[N_PATTERNS], tools.vectors[0]
    errors, widths, n_wide = tools.errors[:n], tools.widths[:n], 0
    combine(beta, np.int64(1), features.rows.features, np.int64(0), features.status[N_FEATURES], errors)
    for i in range(len(errors)):
        errors[i] *= tools.precisions[i]
    if tools.status[N_RAMPS] == 1:
        for i in range(len(widths)):
            widths[i] = beta[0] * tools.rises[i] * tools.precisions[i]
    else:
        for i in range(len(widths)):
            widths[i] = beta[tools.ramps[i]] * tools.rises[i] * tools.precisions[i]
    for i in range(len(widths)):
        n_wide = max(n_wide, (i + 1) * ((widths[i] > SERIES_WIDTH) | (tools.opens[i] != 0)))
    return n_wide


@subkernel
def _as_points(errors: Array, widths: Array, means: Array, squares: Array, logs: Array) -> None:
    for i in range(len(logs)):
        means[i], squares[i] = errors[i], errors[i] * errors[i]
    for i in range(len(logs)):
        logs[i] = (widths[i] * widths[i] * (squares[i] - 1) / 12 - squares[i]) / 2 - LOG_ROOT_TWO_PI


@subkernel
def _normal_masses(lows: Array, highs: Array, logs: Array) -> None:
    """Find the log of each interval's probability over its width, which counts as 1 if it is open.

    Replace each end by the density there over the probability. All is worked from the end that is nearer to 0.
    """
    for i in range(len(logs)):
        low, high = lows[i], highs[i]
        is_upper, width = low + high > 0, high - low
        near, far = (low, high) if is_upper else (-high, -low)
        at_near, decay = exp(-near * near / 2 - LOG_ROOT_TWO_PI), exp(-width * (near + far) / 2)
        inside, beyond = mills(abs(near)), decay * mills(far)
        is_tail = near > 0  # and then the mass is in units of the density at the near end, which may underflow
        mass = inside - beyond if is_tail else 1 - at_near * (inside + beyond)
        ratio = (1.0 if is_tail else at_near) / mass
        logs[i] = log(mass / (width if width < OPEN / 2 else 1.0)) - (near * near / 2 + LOG_ROOT_TWO_PI) * is_tail
        lows[i], highs[i] = (ratio, ratio * decay) if is_upper else (ratio * decay, ratio)


@subkernel
def _extreme_masses(lows: Array, highs: Array, logs: Array, squares: Array) -> None:
    """Do as `_normal_masses` does for F(e) = 1 - exp(-exp(e)), and fill ``squares`` too."""
    for i in range(len(logs)):
        width, before = highs[i] - lows[i], exp(min(lows[i], _MOST_LOG_HAZARD))
        hazard = min(before * (exp(width) - 1) if lows[i] > -OPEN / 2 else exp(highs[i]), _MOST_HAZARD)
        survives = exp(-hazard)
        share = 1 - survives if hazard > 1e-3 else hazard * (1 - hazard * (1 / 2 - hazard / 6))
        logs[i] = log(share / (width if width < OPEN / 2 else 1.0)) - before
        lows[i], highs[i] = before / share, (before + hazard) * survives / share
        squares[i] = 1 + highs[i] * (1 - before - hazard) - lows[i] * (1 - before)


@subkernel
def _as_intervals(tools: Intervals, logs: Array) -> None:
    errors, widths, opens, weights = tools.errors, tools.widths, tools.opens, tools.features.patterns.weights
    at_low, at_high = tools.features.rows.spare[1], tools.features.rows.spare[2]
    for i in range(len(logs)):
        widths[i] = max(widths[i], NARROW) if opens[i] == 0 else 0.0  # a point is as good as a narrow interval
    for i in range(len(logs)):
        at_low[i] = errors[i] - widths[i] / 2 + min(opens[i], 0.0)
    for i in range(len(logs)):
        at_high[i] = errors[i] + widths[i] / 2 + max(opens[i], 0.0)
    if tools.status[IS_EXTREME]:
        _extreme_masses(at_low, at_high, logs, tools.squares)
    else:
        _normal_masses(at_low, at_high, logs)
    for i in range(len(logs)):
        tools.means[i] = at_low[i] - at_high[i]
    by_width, bends, own = at_low, at_high, tools.features.rows.slopes[0, : len(logs)]
    for i in range(len(logs)):  # the log-probability's derivative by the log of the width
        by_width[i] = widths[i] * (at_low[i] + at_high[i]) / 2
    if not tools.status[IS_EXTREME]:
        for i in range(len(logs)):
            tools.squares[i] = 1 + errors[i] * tools.means[i] - by_width[i]
    # The caller counts 1 for each derivative in every closed row, as holds for a point.
    for i in range(len(logs)):
        bends[i] = by_width[i] * by_width[i] + widths[i] * widths[i] * (1 - tools.squares[i]) / 4 - (opens[i] == 0)
    for i in range(len(logs)):
        by_width[i] -= opens[i] == 0
    for ramp in range(tools.status[N_RAMPS]):
        for i in range(len(own)):
            own[i] = weights[i] if tools.ramps[i] == ramp else 0.0
        tools.by_ramp[_SLOPE, ramp] += inner(own, by_width)
        tools.by_ramp[_CURVATURE, ramp] += inner(own, bends)


@subkernel
def log_slopes(tools: Intervals) -> float:
    """Sum the log of the warp's slope over the rows whose intervals are closed, in whose densities it is a factor."""
    total = 0.0
    for ramp in range(tools.status[N_RAMPS]):
        total += tools.by_ramp[_COUNT, ramp] * math.log(tools.vectors[0, ramp])
    return total


@subkernel
def _evaluate(tools: Intervals, is_rough: bool) -> tuple[float, float]:
    """Return the log-likelihood, less the constants of the warp and the spread, without and with the priors.

    Leave the derivatives. ``is_rough`` takes each interval for a point.
    """
    features, beta, gradient, by_ramp = tools.features, tools.vectors[0], tools.vectors[1], tools.by_ramp
    n, rows, weights = features.status[N_PATTERNS], features.rows, features.patterns.weights
    for ramp in range(tools.status[N_RAMPS]):
        if not beta[ramp] > 0:
            return -np.inf, -np.inf
    logs, slopes = rows.spare[0, :n], rows.slopes[0, :n]
    for ramp in range(tools.status[N_RAMPS]):
        by_ramp[_SLOPE, ramp] = by_ramp[_CURVATURE, ramp] = by_ramp[_SHARE if is_rough else _COUNT, ramp]
    n_wide = _find_errors(tools)
    if is_rough:
        for i in range(n_wide):  # a floor or a cap counts as the middle of its cell
            tools.errors[i] += tools.widths[i] * tools.opens[i] * (0.5 / OPEN)
        n_wide = 0
    elif tools.status[IS_EXTREME]:
        n_wide = n
    tools.status[N_WIDE] = n_wide
    _as_intervals(tools, logs[:n_wide])
    _as_points(
        tools.errors[n_wide:], tools.widths[n_wide:], tools.means[n_wide:], tools.squares[n_wide:], logs[n_wide:]
    )
    for i in range(len(slopes)):
        slopes[i] = -weights[i] * tools.precisions[i] * tools.means[i]
    value, prior = inner(logs, weights) + log_slopes(tools), 0.0
    inners(slopes, rows.features, features.status[N_FEATURES], gradient)
    for j in range(features.status[N_FEATURES]):
        is_ramp = j < tools.status[N_RAMPS]
        # On a ramp the prior acts as so much noise in the child, which keeps an exact relation finite.
        strength = tools.found[_NOISE] * by_ramp[_SHARE, j] if is_ramp else tools.ridge
        gradient[j], features.ridges[j] = gradient[j] - strength * beta[j], strength
        prior += strength * beta[j] ** 2 / 2
        if is_ramp:
            gradient[j] += by_ramp[_SLOPE, j] / beta[j]
            features.ridges[j] += max(by_ramp[_CURVATURE, j], 0.0) / beta[j] ** 2
    for j in range(features.status[N_FEATURES], len(features.ridges)):
        features.ridges[j] = tools.ridge
    return value, value - prior


@subkernel
def _renew_factor(tools: Intervals) -> None:
    """Score tests then use these curvatures too, however far the coefficients have moved since."""
    weights, curvatures = tools.features.patterns.weights, tools.features.rows.curvatures[0]
    for i in range(tools.features.status[N_PATTERNS]):
        information = 1 - (tools.squares[i] - tools.means[i] * tools.means[i])
        curvatures[i] = weights[i] * tools.precisions[i] * tools.precisions[i] * max(information, 1e-9)
    factorise(tools.features, np.int64(1))


@subkernel
def _promise(tools: Intervals) -> float:
    """Whiten the gradient, which score tests then allow for. Return what Newton's step should gain."""
    features, n = tools.features, tools.features.status[N_FEATURES]
    for j in range(n):
        features.tests[0, j] = tools.vectors[1, j]
    tools.found[PROMISE] = project(features.factors[0], n, features.tests[0]) / 2
    return tools.found[PROMISE]


@subkernel
def _take_step(tools: Intervals) -> None:
    features, n, step = tools.features, tools.features.status[N_FEATURES], tools.vectors[2]
    for j in range(n):
        step[j] = features.tests[0, j]
    substitute(features.factors[0], n, step)
    for j in range(n):
        tools.vectors[0, j] += step[j]


@subkernel
def start_by_least_squares(tools: Intervals) -> None:
    """Prepare the first step. The caller has set the slopes of the ramps, and described the rows."""
    features, beta, n_ramps = tools.features, tools.vectors[0], tools.status[N_RAMPS]
    weights = features.patterns.weights[: features.status[N_PATTERNS]]
    marks = features.rows.spare[0, : len(weights)]
    for ramp in range(n_ramps):
        for i in range(len(marks)):
            marks[i] = tools.ramps[i] == ramp
        tools.by_ramp[_SHARE, ramp] = inner(weights, marks) + 1e-3  # lest a ramp without rows run off
        for i in range(len(marks)):
            marks[i] *= tools.opens[i] == 0
        tools.by_ramp[_COUNT, ramp] = inner(weights, marks)
    n_rows = n_closed = 0.0
    for ramp in range(n_ramps):
        n_rows, n_closed = n_rows + tools.by_ramp[_SHARE, ramp], n_closed + tools.by_ramp[_COUNT, ramp]
    # A line can pass through the few rows above a floor, so up to one row's worth of the child's variance is added.
    tools.found[_NOISE] = FINEST_VARIANCE + (1 - n_closed / n_rows) / n_rows
    for j in range(n_ramps, len(beta)):
        beta[j] = 0.0
    _evaluate(tools, np.bool_(True))
    _renew_factor(tools)
    _promise(tools)
    tools.found[OBJECTIVE] = -np.inf


@subkernel
def evaluate_roughly(tools: Intervals) -> None:
    """Take the first step, and leave its errors, with each interval as a point."""
    _take_step(tools)
    _evaluate(tools, np.bool_(True))
    _promise(tools)


@subkernel
def climb(tools: Intervals, precision: float, is_outdated: bool) -> float:
    """Take Newton's steps, from the one in ``tests`` on, until the next promises under ``precision``.

    Return the log-likelihood there. A factor costs several steps, so it is kept while they make good progress.
    """
    n, beta, step = tools.features.status[N_FEATURES], tools.vectors[0], tools.vectors[2]
    value, length, promised = 0.0, 1.0, dot(tools.features.tests[0], tools.features.tests[0], n) / 2
    _take_step(tools)
    for steps_left in range(_MOST_STEPS, -1, -1):
        value, reached = _evaluate(tools, np.bool_(False))
        # The series and the exact formula differ in their last digits, for which the precision leaves room.
        if not reached >= tools.found[OBJECTIVE] - PRECISION or reached == -np.inf:
            value, length, is_outdated = -np.inf, length / 2, True
            for j in range(n):
                beta[j] -= length * step[j]
            continue
        tools.found[OBJECTIVE] = reached
        if is_outdated or _promise(tools) > max(_GOOD_PROGRESS * promised, precision):
            _renew_factor(tools)
        length, promised, is_outdated = 1.0, _promise(tools), False
        if promised < precision or not steps_left:
            break
        _take_step(tools)
    return value
