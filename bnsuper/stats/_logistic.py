"""Fitting a discrete child to lines, curves and offsets of its parents, by a softmax or an ordered logit.

A fit starts from nothing and takes its parents in rising order, so that it is a fixed function of the family. Its steps
are Newton's within each logit, which for two states is all there is, with L-BFGS for what the logits share.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, kernel, subkernel
from .._runtime._records import by_reference
from .._runtime._vector import inner
from .._utils._typing import Array
from ..data._dataset import Dataset
from ._bases import CURVE_SHARE, MOST_LABELS, RAW, Terms
from ._cholesky import dot, project
from ._likelihoods import Rows, ordered, softmax
from ._patterns import Patterns, expand, find_patterns, make_patterns

MOST_PARAMETERS, MOST_FEATURES = 256, 160  # a fit costs about their product for each row
RIDGE = 0.1  # on standardised terms; it keeps separable data finite
MOST_TERMS = 7  # of a curve
_HISTORY, _MOST_STEPS, _PRECISION = 12, 200, 1e-4
_FEW_TERMS = 3  # a curve that shows nothing in so many further terms is not tried with more
SOFTMAX, ORDERED = range(2)
N_FEATURES, N_STATES, REFERENCE, IS_ORDERED, CHILD, N_PATTERNS = range(6)
FOR_ESTIMATES = -1  # in place of a number of parents


@by_reference
class Fitter(NamedTuple):
    """One thread's tools. Coefficients lie feature by feature, after the cuts of an ordered logit."""

    terms: Terms
    rows: Rows
    counts: Array  # (variable, state), by the child's own weights
    n_states: Array
    is_continuous: Array
    penalty: float
    status: Array
    family: Array  # the caller lists the parents here
    widths: Array  # how many terms each has
    used: Array  # (feature, 2): the place of its parent, and its term
    factors: Array  # (logit, feature, feature), of the curvature
    vectors: Array  # the coefficients, their gradient, a step, the last gradient, then the history of steps and changes
    by_cut: Array
    scratch: Array
    patterns: Patterns


def logistic_children(dataset: Dataset) -> Array:
    """Mark the discrete variables of which some family can be logistic."""
    has_numbers = (dataset.n_states[[*dataset.continuous, *dataset.levels]] > 1).any()
    return ~dataset.is_continuous & (dataset.n_states > 1) & (dataset.n_states <= MOST_LABELS) & has_numbers


def make_fitter(dataset: Dataset, terms: Terms, penalty: float, children: list[int]) -> Fitter:
    (n_variables, n_rows), most_states = terms.cells.shape, int(dataset.n_states[children].max())
    counts = np.zeros((n_variables, most_states))
    for v in children:
        counts[v] = np.bincount(terms.cells[v], terms.weights[terms.regime_of[v]], most_states)
    most = min(int(terms.lengths.clip(0).sum()) + 1, MOST_FEATURES) + 1
    by_state = np.empty((2, most_states, n_rows))
    rows = Rows(np.empty((most, n_rows)), by_state[0], by_state[1], np.empty((3, n_rows)))
    rows.features[0] = 1
    return Fitter(
        terms,
        rows,
        counts,
        dataset.n_states,
        dataset.is_continuous,
        penalty,
        np.zeros(6, np.int64),
        np.zeros(n_variables + 1, np.int64),
        np.zeros(n_variables + 1, np.int64),
        np.zeros((most, 2), np.int64),
        np.empty((most_states, most, most)),
        np.zeros((4 + 2 * _HISTORY, MOST_PARAMETERS + MOST_LABELS + most)),
        np.zeros((3, most_states + 2)),
        np.zeros((most_states + 1, max(most, 2 * _HISTORY))),
        make_patterns(n_rows),
    )


@kernel
def links_for(fitter: Fitter, child: int, n_parents: int) -> int:
    """Return a mask of the links to try. Where a table serves as well, as among unordered labels, there are none."""
    has_measurement = has_number = False
    for parent in fitter.family[:n_parents]:
        has_measurement |= fitter.is_continuous[parent]
        has_number |= not fitter.terms.is_label[parent]
    if fitter.terms.is_label[child]:
        return has_number << SOFTMAX
    return has_measurement << SOFTMAX | (n_parents > 0) << ORDERED


@inlined
def shape_of(status: Array) -> tuple[int, int, int]:
    """Return the numbers of cuts, of logits with coefficients, and of those with a curvature."""
    n = status[N_STATES]
    return (n - 1, 1, 1) if status[IS_ORDERED] else (0, n - 1, n if n > 2 else 1)


@inlined
def _has_room(status: Array, most: int, n_features: int) -> bool:
    return n_features < most and n_features * shape_of(status)[1] <= MOST_PARAMETERS


@subkernel
def _evaluate(fitter: Fitter) -> tuple[float, float]:
    """Return the log-likelihood at the coefficients, without and with the ridge, and find the gradient."""
    status, rows, n = fitter.status, fitter.rows, fitter.status[N_PATTERNS]
    (n_cuts, n_logits, _), beta, gradient, child = shape_of(status), fitter.vectors[0], fitter.vectors[1], status[CHILD]
    for logit in range(n_logits):
        out = rows.slopes[logit, :n]
        for i in range(len(out)):
            out[i] = beta[n_cuts + logit]
        for j in range(1, status[N_FEATURES]):
            coefficient, feature = beta[n_cuts + j * n_logits + logit], rows.features[j]
            for i in range(len(out)):
                out[i] += coefficient * feature[i]
    states, weights, ridge = fitter.patterns.states[:n], fitter.patterns.weights[:n], 0.0
    if n_cuts:
        value, ridge = ordered(rows, states, weights, fitter.counts[child, : n_cuts + 1], beta, fitter.by_cut)
    else:
        value = softmax(rows, states, weights, status[N_STATES], status[REFERENCE])
    for k in range(n_cuts + status[N_FEATURES] * n_logits):
        j, logit = (k - n_cuts) // n_logits, (k - n_cuts) % n_logits
        slope = fitter.by_cut[0, k] if k < n_cuts else inner(rows.features[j, :n], rows.slopes[logit, :n])
        strength = RIDGE / 10 if k < n_cuts else RIDGE
        gradient[k], ridge = slope - strength * beta[k], ridge + strength * beta[k] ** 2 / 2
    return value, value - ridge


@subkernel
def _extend_factor(rows: Rows, n: int, factor: Array, logit: int, j: int) -> None:
    weighted, feature, curvatures, row = rows.spare[0, :n], rows.features[j], rows.curvatures[logit], factor[j]
    for i in range(len(weighted)):
        weighted[i] = feature[i] * curvatures[i]
    for other in range(j + 1):
        row[other] = inner(weighted, rows.features[other, :n])
    row[j] = 1 / math.sqrt(max(row[j] - project(factor, j, row), 0.0) + RIDGE)


@subkernel
def _factorise(fitter: Fitter, n_logits: int) -> None:
    for logit in range(n_logits):
        for j in range(fitter.status[N_FEATURES]):
            _extend_factor(fitter.rows, fitter.status[N_PATTERNS], fitter.factors[logit], logit, j)


@subkernel
def _find_step(fitter: Fitter, first: int, last: int) -> float:
    """Apply the inverse curvature, as the history from ``first`` to ``last`` corrects it. Return the slope ahead."""
    (n_cuts, n_logits, _), d, vectors = shape_of(fitter.status), fitter.status[N_FEATURES], fitter.vectors
    n, step, shares, row = n_cuts + d * n_logits, vectors[2], fitter.scratch[0], fitter.scratch[1]
    for k in range(n):
        step[k] = vectors[1, k]
    for h in range(last - 1, first - 1, -1):
        moved, changed = vectors[4 + 2 * (h % _HISTORY)], vectors[5 + 2 * (h % _HISTORY)]
        shares[h % _HISTORY] = share = dot(moved, step, n) / dot(moved, changed, n)
        for k in range(n):
            step[k] -= share * changed[k]
    for k in range(n_cuts):
        step[k] /= fitter.by_cut[1, k]
    for logit in range(n_logits):
        factor = fitter.factors[logit]
        for j in range(d):
            row[j] = step[n_cuts + j * n_logits + logit]
        project(factor, d, row)
        for j in range(d - 1, -1, -1):
            step[n_cuts + j * n_logits + logit] = row[j] = row[j] * factor[j, j]
            for other in range(j):
                row[other] -= factor[j, other] * row[j]
    for h in range(first, last):
        moved, changed = vectors[4 + 2 * (h % _HISTORY)], vectors[5 + 2 * (h % _HISTORY)]
        share = shares[h % _HISTORY] - dot(changed, step, n) / dot(moved, changed, n)
        for k in range(n):
            step[k] += share * moved[k]
    return dot(step, vectors[1], n)


@subkernel
def _maximise(fitter: Fitter) -> float:
    """Climb from the present coefficients, and return the log-likelihood at the top, with the factors up to date."""
    (n_cuts, n_logits, n_curved), vectors = shape_of(fitter.status), fitter.vectors
    n, beta, gradient, step = n_cuts + fitter.status[N_FEATURES] * n_logits, vectors[0], vectors[1], vectors[2]
    value, objective, n_kept, n_steps, length, slope = 0.0, -np.inf, np.int64(0), 0, 0.0, 0.0
    is_newton = n == fitter.status[N_FEATURES] and n < 24  # where a fresh factor costs little more than a gradient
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
            n_kept = n_kept + 1 if dot(moved, changed, n) > 1e-14 else 0
        if is_newton or not n_steps & (n_steps - 1):
            _factorise(fitter, n_logits)
        objective, slope, n_steps = reached, _find_step(fitter, max(n_kept - _HISTORY, 0), n_kept), n_steps + 1
        if slope < _PRECISION * max(n * n / 100, 1.0):  # a large fit ends slowly, and its charge dwarfs the rest
            break
        length = 1.0
        for k in range(n):
            beta[k], vectors[3, k] = beta[k] + step[k], gradient[k]
    if not is_newton:
        _factorise(fitter, n_curved)
    return value


@subkernel
def try_terms(fitter: Fitter, parent: int, first: int) -> tuple[int, float, float]:
    """Estimate by a score test what a parent's terms from ``first`` on would gain.

    Return the best number of terms, their gain and their charge. The number is ``first`` if there is no room.
    """
    status, rows, terms, n = fitter.status, fitter.rows, fitter.terms, fitter.status[N_PATTERNS]
    (_, n_logits, n_curved), d, is_label = shape_of(status), status[N_FEATURES], terms.is_label[parent]
    last = terms.lengths[parent] if is_label else min(terms.lengths[parent], MOST_TERMS)
    best, best_gain, best_charge, gain, charge = first, 0.0, np.inf, 0.0, 0.0
    for place in range(first, last):
        j = d + place - first
        is_flat = not is_label and place - first >= _FEW_TERMS + (not first) and gain < charge / 2
        if is_flat or not _has_room(status, len(rows.features), j + 1):
            break
        expand(terms, parent, np.int64(terms.sequences[parent, RAW, place]), fitter.patterns.rows[:n], rows.features[j])
        for logit in range(n_curved):
            factor, tests = fitter.factors[logit], fitter.scratch[logit + 1]
            _extend_factor(rows, n, factor, logit, j)
            slope = inner(rows.features[j, :n], rows.slopes[logit, :n])
            for other in range(j):
                if other < d and place == first:  # the present terms have nothing left to gain
                    tests[other] = 0.0
                slope -= factor[j, other] * tests[other]
            tests[j] = slope * factor[j, j]
            gain += tests[j] ** 2 / 2 * n_logits / n_curved
        charge += fitter.penalty * n_logits * (CURVE_SHARE if place and not is_label else 1.0)
        if place == last - 1 if is_label else gain - charge > best_gain - best_charge:
            best, best_gain, best_charge = place + 1, gain, charge
    return best, best_gain, best_charge


@subkernel
def _expand_feature(fitter: Fitter, j: int) -> None:
    rows = fitter.patterns.rows[: fitter.status[N_PATTERNS]]
    expand(fitter.terms, fitter.family[fitter.used[j, 0]], fitter.used[j, 1], rows, fitter.rows.features[j])


@subkernel
def _add_terms(fitter: Fitter, slot: int, width: int) -> bool:
    """Give a parent so many terms, with new coefficients of 0, and say whether there was room."""
    status, terms, parent = fitter.status, fitter.terms, fitter.family[slot]
    n_cuts, n_logits, _ = shape_of(status)
    if width < 0 or not _has_room(status, len(fitter.used), status[N_FEATURES] + width - fitter.widths[slot]):
        return False
    for place in range(fitter.widths[slot], width):
        j, term = status[N_FEATURES], terms.sequences[parent, RAW, place]
        fitter.used[j, 0], fitter.used[j, 1], status[N_FEATURES] = slot, term, j + 1
        _expand_feature(fitter, j)
        for logit in range(n_logits):
            fitter.vectors[0, n_cuts + j * n_logits + logit] = 0.0
    fitter.widths[slot] = width
    return True


@inlined
def _start(fitter: Fitter, child: int, is_ordered: int) -> None:
    """Begin at the child's own frequencies."""
    status, beta, n = fitter.status, fitter.vectors[0], fitter.n_states[child]
    counts, reference, total, below = fitter.counts[child], 0, 0.0, 0.0
    for state in range(n):
        reference, total = state if counts[state] > counts[reference] else reference, total + counts[state] + 0.5
    status[N_FEATURES], status[N_STATES], status[REFERENCE], status[IS_ORDERED] = 1, n, reference, is_ordered
    status[CHILD], beta[n - 1] = child, 0.0
    for place in range(n - 1):
        below += counts[place] + 0.5
        odds = (counts[n - 1 if place == reference else place] + 0.5) / (counts[reference] + 0.5)
        beta[place] = math.log(below / (total - below) if is_ordered else odds)


@kernel
def fit_logistic(fitter: Fitter, child: int, n_parents: int, is_ordered: int) -> float:
    """Fit ``family[:n_parents]`` by lines, and bend them one by one while that promises to pay.

    Return the log-likelihood less the charge for parameters, or -inf if there are too many. With `FOR_ESTIMATES`,
    spread the last fit from its patterns to all rows, as `try_terms` needs for a variable outside the family.
    """
    status, terms, n_grouped = fitter.status, fitter.terms, max(n_parents, 0)
    for slot in range(n_parents):
        n_grouped *= not fitter.is_continuous[fitter.family[slot]]
    status[N_PATTERNS] = find_patterns(fitter.patterns, terms, child, fitter.family[:n_grouped])
    if n_parents == FOR_ESTIMATES:
        for j in range(1, status[N_FEATURES]):
            _expand_feature(fitter, j)
        _evaluate(fitter)
        _factorise(fitter, shape_of(status)[2])
        return 0.0
    _start(fitter, child, is_ordered)
    n_logits = shape_of(status)[1]
    for slot in range(n_parents):
        parent, fitter.widths[slot] = fitter.family[slot], 0
        width = terms.lengths[parent] if terms.is_label[parent] else min(terms.lengths[parent], 1)
        if not _add_terms(fitter, slot, width):
            return -np.inf
    charge = fitter.penalty * (fitter.n_states[child] - 1 + (fitter.status[N_FEATURES] - 1) * n_logits)
    while True:
        value, best_slot, best_width, best_lead, extra = _maximise(fitter), -1, 0, 0.0, 0.0
        for slot in range(n_parents):
            width, gain, cost = try_terms(fitter, fitter.family[slot], fitter.widths[slot])
            if gain - cost > best_lead:
                best_slot, best_width, best_lead, extra = slot, width, gain - cost, cost
        if best_slot < 0:
            return value - charge
        _add_terms(fitter, np.int64(best_slot), np.int64(best_width))
        charge += extra
