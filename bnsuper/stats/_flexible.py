"""The likelihood of a warped child on curves of its parents, with products, spread and shaped errors where they pay.

A fit *starts* from the child's value with its parents' values as lines, or from the normal scores of both.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import kernel, subkernel
from .._runtime._records import by_reference
from .._runtime._vector import inner
from .._utils._typing import Array
from ._bases import RAW, SCORED, Bases
from ._curves import CHILD, FINEST_VARIANCE, N_TERMS, START, Grower, bend_warp, grow_curves, make_grower
from ._errors import MOST_PRODUCTS, N_PRODUCTS, SCALE, Errors, add_product, fit_shape, fit_spread, make_errors
from ._targets import Lines, Targets

_LOG_2_PI_E = math.log(2 * math.pi * math.e)
_TIE = 0.1  # lost to the linear regression that a fit without extras is
_MOST_BY_SHAPE = 0.5  # a row; a fit to the value that trails that to the score by more is not finished
_MOST_BLUR = 0.1  # of the residual variance; with more, the errors' shape would be that of the rounding
_LEAST_ROWS_FOR_EXTRAS = 50
# In charges for a parameter, but never under what fitting so many numbers to noise would gain.
_PER_CELL, _FOR_SHAPE, _FOR_SPREAD, _FOR_PRODUCT = 0.25, 4.0, 2.0, 2.0
_LEAST_FOR_SHAPE = 12.0
# Warps and curves are always slightly off, and the sharp edges of shaped errors show it. A false parent mends a little
# of that in every row, which on a long table would outgrow BIC's charge. So there each parent also pays by the row.
_FOR_MISFIT, _ROWS_TO_SEE_MISFIT = 0.004, 1000
DEVIATION, MEAN, RIVAL = range(3)
WITHOUT_ROWS = 2


@by_reference
class Shaper(NamedTuple):
    grower: Grower
    tools: Errors
    curves: Array  # (parent, knot): what each adds to the residual; the child comes after the parents
    found: Array


def make_shaper(bases: Bases, targets: Targets, penalty: float) -> Shaper:
    (p, n_rows), n_knots = bases.terms.cells.shape, targets.lines.heights.shape[1]
    return Shaper(make_grower(bases, targets, penalty), make_errors(p, n_rows), np.empty((p + 1, n_knots)), np.zeros(3))


@subkernel
def _add_line(lines: Lines, source: int, heights: Array, out: Array) -> None:
    cells, fractions = lines.cells[lines.row_of[source]], lines.fractions[lines.row_of[source]]
    for i in range(len(out)):
        low, high = heights[np.uint32(cells[i])], heights[np.uint32(cells[i] + 1)]
        out[i] += low + fractions[i] * (high - low)


@subkernel
def _find_errors(shaper: Shaper, n_parents: int, weights: Array, n_rows: float) -> None:
    grower, curves, errors = shaper.grower, shaper.curves, shaper.tools.errors
    lines, n, source = grower.memory.lines, grower.status[N_TERMS], len(grower.lengths) + grower.status[CHILD]
    slopes = grower.coordinates[1]
    for j in range(n):
        slopes[j] = grower.coordinates[0, j]
    for j in range(n - 1, -1, -1):
        slopes[j] *= grower.factor[j, j]
        for other in range(j):
            slopes[other] -= grower.factor[j, other] * slopes[j]
    for i in range(len(errors)):
        errors[i] = 0.0
    for slot in range(n_parents + 1):
        own, is_parent, curve = grower.family[slot] if slot < n_parents else source, slot < n_parents, curves[slot]
        for k in range(len(curve)):
            curve[k] = 0.0
        for j in range(n if is_parent else lines.starts[source + 1] - lines.starts[source]):
            if not is_parent or grower.used[j, 0] == own:
                line = lines.heights[grower.used[j, 1] if is_parent else lines.starts[source] + j]
                weight = -slopes[j] if is_parent else grower.warp[j]
                for k in range(lines.n_knots[own]):
                    curve[k] += weight * line[k]
        if not is_parent or grower.widths[slot]:
            _add_line(lines, own, curve, errors)
    shaper.found[MEAN] = mean = inner(errors, weights) / n_rows
    for i in range(len(errors)):
        errors[i] -= mean


@subkernel
def _fit_rows(shaper: Shaper, n_parents: int) -> float:
    """Return what products, spread and shape gain beyond their charges."""
    grower, tools = shaper.grower, shaper.tools
    child, family, children, penalty = grower.status[CHILD], grower.family[:n_parents], grower.children, grower.penalty
    weights, n = grower.memory.lines.weights[grower.regime_of[child]], children.n_rows[child]
    _find_errors(shaper, n_parents, weights, n)
    before = variance = max(grower.residual[0], FINEST_VARIANCE)
    tools.found[N_PRODUCTS] = tools.found[SCALE] = cost = 0.0
    for slot in range(n_parents):
        tools.spreads[slot, 0] = tools.spreads[slot, 1] = 0.0
    for _ in range(MOST_PRODUCTS if n_parents > 1 and n >= _LEAST_ROWS_FOR_EXTRAS else 0):
        explained = add_product(tools, children, family, weights, n, 2 * _FOR_PRODUCT * penalty / n * variance)
        if not explained:
            break
        variance, cost = max(variance - explained, FINEST_VARIANCE), cost + _FOR_PRODUCT * penalty
    blur, by_shape = children.blurs[child, grower.status[START]], 0.0
    if n >= _LEAST_ROWS_FOR_EXTRAS and max(blur, FINEST_VARIANCE) < _MOST_BLUR * variance:
        spent, square, size = fit_spread(tools, children, family, weights, n, _FOR_SPREAD * max(penalty, 2.0))
        variance, cost = square * variance / (variance - blur) if spent else variance, cost + spent
        by_shape = fit_shape(tools, weights, n, size) + n / 2 * (_LOG_2_PI_E + math.log(square))
        by_shape = max(by_shape - max(_FOR_SHAPE * penalty, _LEAST_FOR_SHAPE), 0.0)
        tools.found[SCALE] = size if by_shape else 0.0
    shaper.found[DEVIATION] = math.sqrt(variance)
    gain = n / 2 * math.log(before / variance) + by_shape - cost
    if gain > 0 and (grower.status[START] == SCORED or grower.status[N_TERMS] > n_parents):
        gain = max(gain - _FOR_MISFIT * max(n - _ROWS_TO_SEE_MISFIT, 0.0) * n_parents, 0.0)
    return gain


@kernel
def fit_flexible(shaper: Shaper, child: int, n_parents: int, way: int) -> float:
    """Score ``family[:n_parents]``, or return -inf. Where the child has both starts, SCORED must come first.

    ``way`` is the start, plus WITHOUT_ROWS if only the curves are wanted.
    """
    grower, start, reads_rows = shaper.grower, way % WITHOUT_ROWS, way < WITHOUT_ROWS
    children, penalty, n = grower.children, grower.penalty, grower.children.n_rows[child]
    charge = grow_curves(grower, child, n_parents, start) + 2 * penalty + _TIE
    if start == SCORED:
        charge += penalty + max(_PER_CELL * penalty, 1.0) * children.n_cells[child]
        charge += bend_warp(grower) if charge < np.inf else 0.0
    log_variance = math.log(max(grower.residual[0], FINEST_VARIANCE))
    score = n * (children.log_slopes[child, start] - (_LOG_2_PI_E + log_variance) / 2) - charge
    is_outrun = start == RAW and children.starts[child] >> SCORED and score + _MOST_BY_SHAPE * n < shaper.found[RIVAL]
    shaper.found[RIVAL] = score
    if is_outrun or not score > -np.inf:
        return -np.inf
    return score + _fit_rows(shaper, n_parents) if reads_rows else score
