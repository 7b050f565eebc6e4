"""Fitting a discrete child to an additive predictor of its parents, by a softmax or an ordered logit.

A fit starts from nothing and takes its parents in rising order, so that it is a fixed function of the family. Its steps
are Newton's within each logit, which for two states is all there is, with L-BFGS for what the logits share.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import inlined, kernel, subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import add_cross_products, combine, inner, whiten
from ..._utils._typing import Array
from ...data._dataset import Dataset
from ._bases import MOST_LABELS, RAW, Detail, Terms
from ._features import (
    MOST_FEATURES,
    N_CURVED,
    N_FEATURES,
    N_LOGITS,
    N_PATTERNS,
    SEQUENCE,
    Features,
    add_curves,
    add_products,
    add_terms,
    begin,
    count_tile_rows,
    factorise,
    make_features,
    substitute,
)
from ._likelihoods import ordered, softmax
from ._patterns import list_distinct, merge_patterns

MOST_PARAMETERS = 256  # of all the logits together
RIDGE = 0.1  # on standardised terms; it keeps separable data finite
_HISTORY, _MOST_STEPS, _PRECISION = 12, 200, 1e-4
# The tasks of `fit_logistic`. A GATE is a softmax of two states that takes only the parents that pay.
SOFTMAX, ORDERED, GATE = range(3)
N_STATES, REFERENCE, IS_ORDERED, CHILD = range(4)


@by_reference
class Fitter(NamedTuple):
    """One thread's tools. Coefficients lie feature by feature, after the cuts of an ordered logit."""

    features: Features
    counts: Array  # (variable, state), by the child's own weights
    n_states: Array
    is_continuous: Array
    status: Array
    vectors: Array  # the coefficients, their gradient, a step, the last gradient, then the history of steps and changes
    by_cut: Array
    by_logit: Array  # (logit, feature)
    scratch: Array
    charge: Array  # one number: that of the last fit


def logistic_children(dataset: Dataset) -> Array:
    """Mark the discrete variables of which some family can be logistic."""
    has_numbers = (dataset.n_states[[*dataset.continuous, *dataset.levels]] > 1).any()
    return ~dataset.is_continuous & (dataset.n_states > 1) & (dataset.n_states <= MOST_LABELS) & has_numbers


def make_fitter(
    terms: Terms, n_states: Array, is_continuous: Array, penalty: float, children: list[int], detail: Detail
) -> Fitter:
    most_states = int(n_states[children].max(initial=2))
    counts = np.zeros((len(n_states), most_states))
    for v in children:
        counts[v] = np.bincount(terms.cells[v], terms.weights[terms.regime_of[v]], most_states)
    return Fitter(
        make_features(terms, penalty, RIDGE, most_states, detail),
        counts,
        n_states,
        is_continuous,
        np.zeros(4, np.int64),
        np.zeros((4 + 2 * _HISTORY, MOST_PARAMETERS + MOST_LABELS)),
        np.zeros((3, most_states + 2)),
        np.zeros((most_states, MOST_FEATURES)),
        np.zeros((3, MOST_FEATURES)),
        np.zeros(1),
    )


@kernel
def links_for(fitter: Fitter, child: int, n_parents: int) -> int:
    """Return a mask of the links to try. Where a table serves as well, as among unordered labels, there are none."""
    has_measurement = has_number = False
    is_label = fitter.features.terms.is_label
    for parent in fitter.features.family[:n_parents]:
        has_measurement |= fitter.is_continuous[parent]
        has_number |= not is_label[parent]
    if is_label[child]:
        return has_number << SOFTMAX
    return has_measurement << SOFTMAX | (n_parents > 0) << ORDERED


@inlined
def _sizes(fitter: Fitter) -> tuple[int, int, int]:
    """Return the numbers of cuts, of logits and of features."""
    status = fitter.features.status
    return (fitter.status[N_STATES] - 1) * fitter.status[IS_ORDERED], status[N_LOGITS], status[N_FEATURES]


@subkernel
def _evaluate(fitter: Fitter) -> tuple[float, float]:
    """Return the log-likelihood at the coefficients, without and with the ridge, and find the gradient."""
    status, features, (n_cuts, n_logits, n_features) = fitter.status, fitter.features, _sizes(fitter)
    rows, n, beta, gradient = features.rows, features.status[N_PATTERNS], fitter.vectors[0], fitter.vectors[1]
    states, weights, by_logit, value, ridge = (
        features.patterns.states,
        features.patterns.weights,
        fitter.by_logit,
        0.0,
        0.0,
    )
    for logit in range(n_logits):
        for j in range(n_features):
            by_logit[logit, j] = 0.0
    tile = max(n, 1) if n_cuts else count_tile_rows(n_features)
    for start in range(0, n, tile):
        end = min(start + tile, n)
        for logit in range(n_logits):
            combine(beta[n_cuts + logit :], n_logits, rows.features, start, n_features, rows.slopes[logit, start:end])
        if n_cuts:
            counts = fitter.counts[status[CHILD], : n_cuts + 1]
            value, ridge = ordered(rows, states[:n], weights[:n], counts, beta, fitter.by_cut)
        else:
            value += softmax(rows, start, states[start:end], weights[start:end], status[N_STATES], status[REFERENCE])
        add_cross_products(rows.slopes, n_logits, rows.features, n_features, start, end, by_logit)
    for k in range(n_cuts):
        gradient[k], ridge = fitter.by_cut[0, k] - RIDGE / 10 * beta[k], ridge + RIDGE / 10 * beta[k] ** 2 / 2
    for logit in range(n_logits):
        for j in range(n_features):
            k = n_cuts + j * n_logits + logit
            gradient[k], ridge = by_logit[logit, j] - RIDGE * beta[k], ridge + RIDGE * beta[k] ** 2 / 2
    return value, value - ridge


@subkernel
def _apply_factors(fitter: Fitter, step: Array) -> None:
    """Divide a gradient, in place, by the curvature within each logit.

    To raise all the logits of a softmax together is to lower the reference state's, so its curvature counts too.
    """
    (n_cuts, n_logits, d), features = _sizes(fitter), fitter.features
    row, shared = fitter.scratch[1], fitter.scratch[2]
    for k in range(n_cuts):
        step[k] /= fitter.by_cut[1, k]
    for j in range(d):
        shared[j] = 0.0
    if features.status[N_CURVED] > n_logits:
        for k in range(d * n_logits):
            shared[k // n_logits] += step[k]
        whiten(features.factors[n_logits], d, shared)
        substitute(features.factors[n_logits], d, shared)
    for logit in range(n_logits):
        for j in range(d):
            row[j] = step[n_cuts + j * n_logits + logit]
        whiten(features.factors[logit], d, row)
        substitute(features.factors[logit], d, row)
        for j in range(d):
            step[n_cuts + j * n_logits + logit] = row[j] + shared[j]


@subkernel
def _find_step(fitter: Fitter, first: int, last: int) -> float:
    """Apply the inverse curvature, as the history from ``first`` to ``last`` corrects it. Return the slope ahead."""
    (n_cuts, n_logits, d), vectors = _sizes(fitter), fitter.vectors
    n, step, shares = n_cuts + d * n_logits, vectors[2], fitter.scratch[0]
    for k in range(n):
        step[k] = vectors[1, k]
    for h in range(last - 1, first - 1, -1):
        moved, changed = vectors[4 + 2 * (h % _HISTORY)], vectors[5 + 2 * (h % _HISTORY)]
        shares[h % _HISTORY] = share = inner(moved[:n], step) / inner(moved[:n], changed)
        for k in range(n):
            step[k] -= share * changed[k]
    _apply_factors(fitter, step)
    for h in range(first, last):
        moved, changed = vectors[4 + 2 * (h % _HISTORY)], vectors[5 + 2 * (h % _HISTORY)]
        share = shares[h % _HISTORY] - inner(changed[:n], step) / inner(moved[:n], changed)
        for k in range(n):
            step[k] += share * moved[k]
    return inner(step[:n], vectors[1])


@subkernel
def _maximise(fitter: Fitter) -> float:
    """Climb from the present coefficients, and return the log-likelihood at the top, with the factors up to date."""
    (n_cuts, n_logits, n_features), vectors, features = _sizes(fitter), fitter.vectors, fitter.features
    n, beta, gradient, step = n_cuts + n_features * n_logits, vectors[0], vectors[1], vectors[2]
    value, objective, n_kept, n_steps, length, slope = 0.0, -np.inf, np.int64(0), 0, 0.0, 0.0
    is_newton = n == n_features and n < 24  # where a fresh factor costs little more than a gradient
    for _ in range(_MOST_STEPS):
        value, reached = _evaluate(fitter)
        if not reached >= objective + 1e-4 * length * slope and length > 1e-9:
            length /= 2
            for k in range(n):
                beta[k] -= length * step[k]
            continue
        if n_steps and not is_newton:
            moved, changed = vectors[4 + 2 * (n_kept % _HISTORY)], vectors[5 + 2 * (n_kept % _HISTORY)]
            for k in range(n):
                moved[k], changed[k] = length * step[k], vectors[3, k] - gradient[k]
            n_kept = n_kept + 1 if inner(moved[:n], changed) > 1e-14 else 0
        if is_newton or not n_steps & (n_steps - 1):
            factorise(features, features.status[N_CURVED])
        objective, slope, n_steps = reached, _find_step(fitter, max(n_kept - _HISTORY, 0), n_kept), n_steps + 1
        if slope < _PRECISION * max(n * n / 100, 1.0):  # a large fit ends slowly, and its charge dwarfs the rest
            break
        length = 1.0
        for k in range(n):
            beta[k], vectors[3, k] = beta[k] + step[k], gradient[k]
    else:
        value = _evaluate(fitter)[0]
    if not is_newton:
        factorise(features, features.status[N_CURVED])
    return value


@subkernel
def _start(fitter: Fitter, child: int, is_ordered: bool) -> None:
    """Begin at the child's own frequencies."""
    status, beta, n, shared = fitter.status, fitter.vectors[0], fitter.n_states[child], fitter.features.status
    counts, reference, total, below = fitter.counts[child], 0, 0.0, 0.0
    for state in range(n):
        reference, total = state if counts[state] > counts[reference] else reference, total + counts[state] + 0.5
    status[N_STATES], status[REFERENCE], status[IS_ORDERED], status[CHILD] = n, reference, is_ordered, child
    shared[N_LOGITS], shared[N_CURVED] = (1, 1) if is_ordered or n == 2 else (n - 1, n)
    shared[SEQUENCE] = RAW
    for k in range(len(beta)):
        beta[k] = 0.0
    for place in range(n - 1):
        below += counts[place] + 0.5
        odds = (counts[n - 1 if place == reference else place] + 0.5) / (counts[reference] + 0.5)
        beta[place] = math.log(below / (total - below) if is_ordered else odds)


@kernel
def fit_logistic(fitter: Fitter, variable: int, n_parents: int, task: int) -> float:
    """Fit a variable to ``family[:n_parents]`` by lines, then add curves and products while they promise to pay.

    Return the log-likelihood less the charge for parameters, or -inf if there are too many.
    """
    features = fitter.features
    status, terms, family, patterns = features.status, features.terms, features.family, features.patterns
    n_listed = list_distinct(patterns, terms, terms.weights[terms.regime_of[variable]], variable, family[:n_parents])
    for i in range(n_listed):
        patterns.states[i] = terms.cells[variable, patterns.rows[i]]
    status[N_PATTERNS] = merge_patterns(patterns, terms, family[:n_parents], n_listed)
    _start(fitter, variable, task == ORDERED)
    if not begin(features, np.int64(0), MOST_PARAMETERS // status[N_LOGITS], n_parents):
        return -np.inf
    for slot in range(n_parents):
        length = terms.lengths[family[slot]]
        width = min(length, 0 if task == GATE else length if terms.is_label[family[slot]] else 1)
        if not add_terms(features, slot, width):
            return -np.inf
    charge = features.penalty * (fitter.n_states[variable] - 1 + (status[N_FEATURES] - 1) * status[N_LOGITS])
    while True:
        value, n_features = _maximise(fitter), status[N_FEATURES]
        charge += add_curves(features, n_parents)
        if status[N_FEATURES] == n_features:
            charge += add_products(features, n_parents)
        if status[N_FEATURES] == n_features:
            fitter.charge[0] = charge
            return value - charge
