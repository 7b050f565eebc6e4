"""What only the rows can show of a regression: products of parents, a changing spread, and the shape of the errors.

The shape is a log-density that is a broken line on fixed knots. It is continuous, so that a parent which merely shifts
some errors across a knot gains nothing by that.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, subkernel
from .._runtime._records import by_reference
from .._runtime._vector import exp, inner
from .._utils._typing import Array
from ._targets import Children

_HALF = np.array([0.5, 1.0, 1.5, 2.125, 3.0, 4.5, 8.0, 24.0])
SHAPE_KNOTS = np.concatenate([-_HALF[::-1], [0.0], _HALF])  # in mean absolute errors
_GAPS, _STEPS = np.diff(SHAPE_KNOTS), 8  # every knot is a whole number of such steps
_CELL_AT = SHAPE_KNOTS.searchsorted(np.arange(-_HALF[-1], _HALF[-1], 1 / _STEPS), "right").astype(np.uint8) - 1
_PRIOR = 0.1 / (1 + SHAPE_KNOTS**2 / 4)  # rows at each knot
_REACH, _N_SCALINGS = float(_HALF[-1]), 4
MOST_PRODUCTS = 4
SCALE, N_PRODUCTS = range(2)


@by_reference
class Errors(NamedTuple):
    """One thread's tools, in which a fit leaves what it found."""

    errors: Array
    spare: Array  # (2, row)
    products: Array  # (product, 4): the places of two parents, the mean of their levers' product, and its coefficient
    spreads: Array  # (parent, 2): the slope of the log-spread on each lever
    shape: Array  # (4, knot): the log-density, then scratch
    found: Array


def make_errors(n_variables: int, n_rows: int) -> Errors:
    scratch = np.zeros((MOST_PRODUCTS, 4)), np.zeros((n_variables + 1, 2)), np.zeros((4, len(SHAPE_KNOTS)))
    return Errors(np.empty(n_rows), np.empty((2, n_rows)), *scratch, np.zeros(2))


@subkernel
def multiply(a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = a[i] * b[i]


@subkernel
def add_product(tools: Errors, children: Children, family: Array, weights: Array, n: float, least: float) -> float:
    """Take from the errors the product of two parents that explains most, if that is ``least``. Return its variance."""
    errors, weighted, product, levers = tools.errors, tools.spare[0], tools.spare[1], children.levers
    first, second, most = -1, -1, 0.0
    multiply(errors, weights, weighted)
    for a in range(1, len(family)):
        if children.n_levers[family[a]]:
            multiply(weighted, levers[family[a], 0], product)
            for b in range(a):
                shared = abs(inner(product, levers[family[b], 0])) if children.n_levers[family[b]] else 0.0
                first, second, most = (b, a, shared) if shared > most else (first, second, most)
    if (most / n) ** 2 < least / 2:
        return 0.0
    multiply(levers[family[first], 0], levers[family[second], 0], product)
    shared, mean = inner(weighted, product) / n, inner(weights, product) / n
    multiply(product, weights, weighted)
    slope = shared / max(inner(weighted, product) / n - mean * mean, 1e-6)
    if slope * shared < least:
        return 0.0
    for i in range(len(errors)):
        errors[i] -= slope * (product[i] - mean)
    row = tools.products[int(tools.found[N_PRODUCTS])]
    row[0], row[1], row[2], row[3] = first, second, mean, slope
    tools.found[N_PRODUCTS] += 1
    return slope * shared


@subkernel
def fit_spread(tools: Errors, children: Children, family: Array, weights: Array, n: float, charge: float) -> tuple:
    """Divide the errors by a spread whose log is linear in the levers of the parents that pay ``charge`` for it.

    Return the sum of that log and the charges, and the errors' mean square and mean size.
    """
    errors, sizes, levers, spreads, cost = tools.errors, tools.spare[0], children.levers, tools.spreads, 0.0
    for turn in range(len(family) + 3):
        for i in range(len(errors)):
            sizes[i] = abs(errors[i])
        mean = max(inner(sizes, weights) / n, 1e-150)
        multiply(sizes, weights, tools.spare[1])
        square = inner(sizes, tools.spare[1]) / n
        for i in range(len(errors)):
            sizes[i] = tools.spare[1, i] / mean - weights[i]
        best, lead, along, across = -1, 0.0, 0.0, 0.0
        for slot in range(len(family) if turn < len(family) + 2 else 0):
            n_levers = children.n_levers[family[slot]]
            a = inner(sizes, levers[family[slot], 0]) / n if n_levers else 0.0
            b = inner(sizes, levers[family[slot], 1]) / n if n_levers > 1 else 0.0
            gain = n * (a * a + b * b) / 2 / max(square / mean**2 - 1, 0.3)
            gain -= 0.5 if spreads[slot, 0] or spreads[slot, 1] else charge
            if gain > lead:
                best, lead, along, across = slot, gain, a, b
        if best < 0:
            break
        cost += 0.0 if spreads[best, 0] or spreads[best, 1] else charge
        for side in range(children.n_levers[family[best]]):
            slope, lever = min(max(across if side else along, -0.5), 0.5), levers[family[best], side]
            spreads[best, side] += slope
            cost += slope * inner(lever, weights)
            for i in range(len(errors)):
                errors[i] *= exp(-slope * lever[i])
    return cost, square, mean


@inlined
def _integrate(logs: Array, heights: Array, masses: Array) -> float:
    """Find the mass that the density gives each knot, shared as rows are, and return the total."""
    total = 0.0
    for k in range(len(logs)):
        heights[k], masses[k] = exp(logs[k]), 0.0
    for k in range(len(logs) - 1):
        rise = logs[k + 1] - logs[k]
        mean = (heights[k + 1] - heights[k]) / rise if abs(rise) > 1e-4 else (heights[k + 1] + heights[k]) / 2
        upper = (heights[k + 1] - mean) / rise if abs(rise) > 1e-4 else mean / 2
        masses[k], masses[k + 1] = masses[k] + _GAPS[k] * (mean - upper), _GAPS[k] * upper
        total += _GAPS[k] * mean
    return total


@subkernel
def fit_shape(tools: Errors, weights: Array, n: float, scale: float) -> float:
    """Fit the shape by iterative scaling, and return the errors' log-likelihood."""
    errors, logs, counts, heights, masses = tools.errors, tools.shape[0], tools.shape[1], tools.shape[2], tools.shape[3]
    for k in range(len(logs)):
        logs[k] = heights[k] = masses[k] = counts[k] = 0.0
    inverse = 1 / scale
    for i in range(len(errors)):
        error = min(max(errors[i] * inverse, -_REACH), _REACH - 1e-9)
        cell = _CELL_AT[np.uint32((error + _REACH) * _STEPS)]
        masses[cell] += weights[i]
        heights[cell] += weights[i] * error
    for k in range(len(logs) - 1):
        upper = min(max((heights[k] - masses[k] * SHAPE_KNOTS[k]) / _GAPS[k], 0.0), masses[k])
        counts[k], counts[k + 1] = counts[k] + masses[k] - upper, upper
    for turn in range(_N_SCALINGS + 1):
        total = _integrate(logs, heights, masses)
        for k in range(len(logs)):
            logs[k] += math.log((counts[k] + _PRIOR[k]) / (n * masses[k])) if turn < _N_SCALINGS else -math.log(total)
    return inner(counts, logs) - n * math.log(scale)
