"""The score of a flexible family: the log-likelihood of the model that `models.Flexible` stores, less its charge.

A fit has a *target*, and a *start*: the child's value with its parents' values as lines, or the normal scores of both.
Covariances estimate the score of each such option, and only the promising ones are then fitted to the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._addresses import address_of, call_at
from ..._runtime._jit import kernel, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._bases import CURVE_SHARE, N_LEADING, RAW, SCORED, Bases, Detail
from ._covariances import Covariances
from ._curves import (
    FINEST_VARIANCE,
    MOST_TERMS,
    ROWS_PER_TERM,
    START,
    TARGET,
    Grower,
    charge_for_cell,
    make_grower,
)
from ._features import (
    N_CURVED,
    N_FEATURES,
    N_LOGITS,
    N_PATTERNS,
    N_PRODUCTS,
    SEQUENCE,
    add_curves,
    add_products,
    add_terms,
    begin,
    make_features,
)
from ._intervals import (
    IS_EXTREME,
    N_RAMPS,
    OPEN,
    PRECISION,
    PROMISE,
    SERIES_WIDTH,
    Intervals,
    climb,
    evaluate_roughly,
    log_slopes,
    make_intervals,
    start_by_least_squares,
)
from ._logistic import GATE, Fitter, fit_logistic, make_fitter
from ._patterns import list_distinct
from ._shape import fit_shape, make_shape, shaped_likelihood, skewness
from ._sketch import fixed_charge, sketch_measurement
from ._spread import fit_spread, log_precisions
from ._targets import ALWAYS_RAW, LEAST_ROWS_FOR_EXTRAS, MOST_WARPS, NO_TARGET, Targets

RIDGE = 0.01  # on coefficients in units of the error; it keeps finite the offset of a group that is all at a floor
FOR_SHAPE, LEAST_FOR_SHAPE = 4.0, 12.0  # in parameters, and what fitting a shape to noise could gain
_MOST_BY_SHAPE = 0.5  # a row, which is more than even exponential errors gain over normal ones
_NEGLIGIBLE = 0.01  # of the residual variance; covariances are a fair guide where ties hold less
_CLEAR_SKEW = 1.5  # standard errors; a bent warp hides much of it
_MOST_SPREAD_ROUNDS = 2
_NEAR_TOP = 2.0  # a promised gain within which score tests are as good as at the top
SCORE, KEEP = range(2)  # the tasks of `fit_flexible`; the second also leaves the best fit in the tools
CHARGE, SCALE, LEANS_LEFT = range(3)


@by_reference
class Shaper(NamedTuple):
    """One thread's tools, in which a fit leaves what it found."""

    grower: Grower
    intervals: Intervals
    gate: Fitter
    fit_gate: int  # the address of `fit_logistic`, if any child has a pile
    targets_of: Array
    ramps: Array  # (ramp, knot): the lines whose sum, with the fitted slopes, is the warp
    is_wide: Array  # by cell
    spreads: Array  # (parent, place)
    shape: Array
    found: Array  # the SCALE is 0 unless the errors are shaped


def make_shaper(
    bases: Bases, targets: Targets, memory: Covariances, is_continuous: Array, penalty: float, detail: Detail
) -> Shaper:
    features, p = make_features(bases.terms, penalty, RIDGE, 1, detail), len(is_continuous)
    gates = (p + np.flatnonzero(targets.of_child[:, 1, 0] != NO_TARGET)).tolist()
    gate = make_fitter(targets.gate_terms, np.full(2 * p, 2), is_continuous, penalty, gates, detail)
    return Shaper(
        make_grower(bases, targets, memory, penalty, features.family),
        make_intervals(features, RIDGE),
        gate._replace(features=gate.features._replace(family=features.family)),
        0,
        targets.of_child,
        np.zeros((MOST_WARPS, targets.lines.heights.shape[1])),
        np.zeros(targets.lines.heights.shape[1], np.bool_),
        np.zeros((p + 1, N_LEADING)),
        make_shape(),
        np.zeros(3),
    )


def has_gates(shaper: Shaper) -> bool:
    return bool((shaper.targets_of[:, 1] != NO_TARGET).any())


def with_gates(shaper: Shaper) -> Shaper:
    """Compile the logistic kernel only where a pile needs it."""
    return shaper._replace(fit_gate=address_of(fit_logistic, shaper.gate)) if has_gates(shaper) else shaper


@subkernel
def _lay_ramps(shaper: Shaper, is_free: bool) -> float:
    """Copy the warp that the covariances chose, as one ramp unless ``is_free``. Return the log-slopes that it holds."""
    grower, tools, ramps = shaper.grower, shaper.intervals, shaper.ramps
    lines, target = grower.memory.lines, grower.status[TARGET]
    source, precision = len(grower.lengths) + target, 1 / math.sqrt(max(grower.residual[0], FINEST_VARIANCE))
    n_lines, held = lines.starts[source + 1] - lines.starts[source], 0.0
    tools.status[N_RAMPS] = n_lines - 1 if is_free else 1
    for ramp in range(tools.status[N_RAMPS]):
        tools.vectors[0, ramp] = precision * (grower.warp[ramp + 1] if is_free else 1.0)
        for k in range(ramps.shape[1]):
            ramps[ramp, k] = 0.0
    for line in range(n_lines):
        weight, heights = grower.warp[line], lines.heights[lines.starts[source] + line]
        if weight:
            ramp = ramps[line - 1 if is_free else 0]
            for k in range(len(ramp)):
                ramp[k] += heights[k] if is_free else weight * heights[k]
            held += 0.0 if is_free else grower.summaries.closed_rows[target, line] * math.log(weight)
    return held


@subkernel
def _list_rows(shaper: Shaper, n_parents: int) -> None:
    """List the rows that the target keeps, with their intervals, and the ramps as their first features."""
    grower, tools, ramps, patterns = shaper.grower, shaper.intervals, shaper.ramps, shaper.intervals.features.patterns
    lines, summaries, target = grower.memory.lines, grower.summaries, grower.status[TARGET]
    source, weights = len(grower.lengths) + target, lines.weights[summaries.regime_of[target]]
    cells, fractions = lines.cells[lines.row_of[source]], lines.fractions[lines.row_of[source]]
    floor = 0 if summaries.open_ends[target, 0] else -1
    cap = lines.n_knots[source] - 2 if summaries.open_ends[target, 1] else -1
    spans, is_wide, slopes = summaries.spans[target], shaper.is_wide, tools.vectors[0]
    for cell in range(lines.n_knots[source] - 1):
        rise = 0.0
        for ramp in range(tools.status[N_RAMPS]):
            rise += slopes[ramp] * (ramps[ramp, cell + 1] - ramps[ramp, cell])
        is_wide[cell] = (cell == floor) | (cell == cap) | (rise * spans[cell] > SERIES_WIDTH / 2)
    rows, listed, n_wide = patterns.rows, patterns.weights, 0
    n = list_distinct(patterns, tools.features.terms, weights, lines.owner_of[source], grower.family[:n_parents])
    for i in range(n):  # the wide rows go first, and only they then need the costly formula
        row, weight = rows[i], listed[i]
        rows[i], listed[i] = rows[n_wide], listed[n_wide]
        rows[n_wide], listed[n_wide] = row, weight
        n_wide += is_wide[np.uint32(cells[row])]
    tools.features.status[N_PATTERNS] = n
    for i in range(n):
        cell = cells[patterns.rows[i]]
        tools.opens[i] = -OPEN if cell == floor else OPEN if cell == cap else 0.0
        tools.precisions[i] = 1.0
    for ramp in range(tools.status[N_RAMPS]):
        heights, out = ramps[ramp], tools.features.rows.features[ramp]
        for i in range(n):
            cell = np.uint32(cells[patterns.rows[i]])
            fraction = 1.0 if cell == floor else 0.0 if cell == cap else fractions[patterns.rows[i]]
            rise = heights[np.uint32(cell + 1)] - heights[cell]
            out[i] = heights[cell] + fraction * rise
            if rise > 0 or not ramp:
                tools.ramps[i], tools.rises[i] = ramp, rise * spans[cell]


@subkernel
def _load(shaper: Shaper, n_parents: int, is_censored: bool) -> float:
    """List the features that the covariances chose, and return their charge.

    Covariances take a floor or a cap for a bend in every curve, so if there is one, only the lines are kept.
    """
    grower, features, charge = shaper.grower, shaper.intervals.features, 0.0
    n_ramps, n_rows = shaper.intervals.status[N_RAMPS], grower.summaries.n_rows[grower.status[TARGET]]
    features.status[N_LOGITS] = features.status[N_CURVED] = 1
    features.status[SEQUENCE] = grower.status[START]
    if not begin(features, n_ramps, n_ramps + 1 + min(MOST_TERMS, np.int64(n_rows // ROWS_PER_TERM)), n_parents):
        return np.inf
    for slot in range(n_parents):
        width, is_label = grower.widths[slot], grower.is_label[grower.family[slot]]
        width = min(width, 1) if is_censored and not is_label else width
        add_terms(features, slot, width)
        charge += grower.penalty * (width if is_label or not width else 1 + CURVE_SHARE * (width - 1))
        for place in range(N_LEADING):
            shaper.spreads[slot, place] = 0.0
    return charge


@subkernel
def _add_features(shaper: Shaper, n_parents: int, is_censored: bool, has_extras: bool) -> tuple[float, float]:
    """Fit, and add the curves and products that pay. Return the log-likelihood, and their charge."""
    tools, features = shaper.intervals, shaper.intervals.features
    value, n_features = climb(tools, _NEAR_TOP, is_censored), features.status[N_FEATURES]
    charge = add_curves(features, n_parents) if is_censored and value > -np.inf else 0.0
    while value > -np.inf:
        n_products = features.status[N_PRODUCTS]
        charge += add_products(features, n_parents) if has_extras else 0.0
        if features.status[N_FEATURES] > n_features:
            value, n_features = climb(tools, _NEAR_TOP, np.bool_(False)), features.status[N_FEATURES]
        if features.status[N_PRODUCTS] == n_products:
            break
    return value, charge


@subkernel
def _fit_rows(shaper: Shaper, n_parents: int, shortfall: float) -> float:
    """Finish the option that was last estimated, and return its score.

    Give up if that estimate had a ``shortfall`` which the shape of the errors does not promise to make good.
    """
    grower, tools, found = shaper.grower, shaper.intervals, shaper.found
    summaries, target, start = grower.summaries, grower.status[TARGET], grower.status[START]
    n_rows, negligible = summaries.n_rows[target], _NEGLIGIBLE * grower.residual[0]
    is_coarse = summaries.tie_variances[target, start] > negligible
    is_censored = summaries.end_variances[target, start] > negligible
    has_extras, for_shape = n_rows >= LEAST_ROWS_FOR_EXTRAS, max(FOR_SHAPE * grower.penalty, LEAST_FOR_SHAPE)
    constant = summaries.constants[target, start] + _lay_ramps(shaper, is_coarse and grower.bend_charge[0] > 0)
    _list_rows(shaper, n_parents)
    charge = _load(shaper, n_parents, is_censored) + grower.bend_charge[0] + fixed_charge(grower)
    if charge == np.inf:
        return -np.inf
    tools.status[IS_EXTREME] = found[LEANS_LEFT] = False
    start_by_least_squares(tools)
    if shortfall > for_shape:
        evaluate_roughly(tools)
        if not has_extras or fit_shape(tools, shaper.shape, n_rows)[1] < shortfall:
            return -np.inf
    value, for_features = _add_features(shaper, n_parents, is_censored, has_extras)
    found[LEANS_LEFT] = is_coarse and has_extras and skewness(tools, n_rows) < -_CLEAR_SKEW
    for turn in range(_MOST_SPREAD_ROUNDS if has_extras and n_parents else 0):
        has_moved, for_spread = fit_spread(tools, n_parents, n_rows, shaper.spreads)
        if not has_moved:
            break
        value, charge = climb(tools, _NEAR_TOP, turn == 0), charge + for_spread
    if tools.found[PROMISE] > PRECISION:
        value = climb(tools, PRECISION, np.bool_(False))
    if value == -np.inf:
        return value
    found[SCALE] = 0.0
    if has_extras:
        scale, promise = fit_shape(tools, shaper.shape, n_rows)
        if promise > for_shape:
            shaped = shaped_likelihood(tools, shaper.shape, scale) + log_slopes(tools)
            if shaped - for_shape > value:
                found[SCALE], value, charge = scale, shaped, charge + for_shape
    found[CHARGE] = charge + for_features
    return constant + value + log_precisions(tools, n_parents, shaper.spreads) - found[CHARGE]


@subkernel
def _fit_hazards(shaper: Shaper, n_parents: int) -> float:
    """Fit the last option anew with extreme-value errors, which makes the hazards proportional (Cox, 1972).

    Counts and times often follow that. Normal errors could only mimic it, by curves, a spread and a shape together.
    """
    grower, tools, found = shaper.grower, shaper.intervals, shaper.found
    _lay_ramps(shaper, np.bool_(True))
    _list_rows(shaper, n_parents)
    charge = _load(shaper, n_parents, np.bool_(True)) + fixed_charge(grower) + grower.penalty
    charge += charge_for_cell(grower.penalty) * (tools.status[N_RAMPS] - 1)
    tools.status[IS_EXTREME], found[SCALE] = True, 0.0
    start_by_least_squares(tools)
    value, for_features = _add_features(shaper, n_parents, np.bool_(True), np.bool_(True))
    if tools.found[PROMISE] > PRECISION:
        value = climb(tools, PRECISION, np.bool_(False))
    found[CHARGE] = charge + for_features
    return grower.summaries.constants[grower.status[TARGET], SCORED] + value - found[CHARGE]


@subkernel
def _better_target(shaper: Shaper, targets: Array, n_parents: int, start: int) -> tuple[int, float]:
    """Choose between a target with the far values and one without. Return it, and its estimate."""
    best, most = targets[0], -np.inf
    for target in targets:
        estimate = sketch_measurement(shaper.grower, target, n_parents, start)
        if estimate > most:
            best, most = target, estimate
    return best, most


@kernel
def fit_flexible(shaper: Shaper, child: int, n_parents: int, way: int) -> float:
    """Score ``family[:n_parents]``, or return -inf. ``way`` is twice the task, plus 1 for a hurdle."""
    grower, task, has_hurdle, by_gate = shaper.grower, way // 2, way % 2, 0.0
    if has_hurdle:
        by_gate = call_at(shaper.fit_gate, shaper.gate, len(grower.lengths) + child, n_parents, np.int64(GATE))
        if by_gate == -np.inf:
            return by_gate
    for slot in range(n_parents):
        grower.is_optional[slot] = has_hurdle and shaper.gate.features.widths[slot] > 0
    targets, raw, scored = shaper.targets_of[child, has_hurdle], np.int64(RAW), np.int64(SCORED)
    raw_target, by_value = _better_target(shaper, targets, n_parents, raw)
    target, by_score = _better_target(shaper, targets, n_parents, scored)
    if max(by_value, by_score) == -np.inf:
        return -np.inf
    # A warp can pass for skewed errors, so a fit to the value may yet win by their shape.
    shortfall, rival = by_score - by_value, -np.inf
    is_due = n_parents > 0 and grower.summaries.starts[raw_target] >> ALWAYS_RAW & 1 == 1 and by_value > -np.inf
    doubt = 0.0 if is_due else shortfall
    if shortfall > 0 and doubt < _MOST_BY_SHAPE * grower.summaries.n_rows[target]:
        sketch_measurement(shaper.grower, raw_target, n_parents, raw)
        rival = _fit_rows(shaper, n_parents, doubt)
    sketch_measurement(grower, target if shortfall > 0 else raw_target, n_parents, scored if shortfall > 0 else raw)
    score, by_hazards = _fit_rows(shaper, n_parents, 0.0), -np.inf
    tries_hazards = shaper.found[LEANS_LEFT] and shortfall > 0 and n_parents > 0
    if tries_hazards:
        by_hazards = _fit_hazards(shaper, n_parents)
    if task == KEEP and rival > max(score, by_hazards):
        sketch_measurement(shaper.grower, raw_target, n_parents, raw)
        _fit_rows(shaper, n_parents, doubt)
    elif task == KEEP and tries_hazards and score > by_hazards:
        _fit_rows(shaper, n_parents, 0.0)
    return max(score, rival, by_hazards) + by_gate
