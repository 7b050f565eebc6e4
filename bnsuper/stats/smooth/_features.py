"""The features of an additive predictor, and choosing more of them by score tests.

    predictor = constant + f1(parent 1) + f2(parent 2) + ... + products of two parents' leading terms

A fit lists its features in each row, and leaves there the first two derivatives of its log-likelihood. Rao's score test
then estimates what a further feature would gain, with no new fit. Softmaxes, ordered logits and regressions share this.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import add_inners, add_inners_of_three, aligned_rows, inner, inners, score_and_variance, whiten
from ..._utils._typing import Array
from ._bases import CURVE_SHARE, N_LEADING, Detail, Terms
from ._likelihoods import Rows
from ._patterns import Patterns, expand, make_patterns

MOST_FEATURES = 160  # a fit costs about their square for each row
MOST_CURVE_TERMS = 7  # that score tests add; they cost a pass over the rows each
FOR_CHOOSING_PRODUCT = 2.0  # about the log of the number of products that two parents offer
_TILE_CELLS = 4096  # of the features, which the fastest cache then holds while all their pairs are multiplied
_FEW_TERMS = 3  # a curve that shows nothing in so many further terms is not tried with more
_WORTH_TESTING = 0.3  # of its charge; the quick test overlooks that a product may resemble the present features
# The slots of ``status``. N_CURVED counts the predictors that have derivatives, which for a softmax is every state.
N_FEATURES, N_PATTERNS, N_LOGITS, N_CURVED, ROOM, SEQUENCE, HAS_LEADING, N_PRODUCTS = range(8)
NO_TERM = -1


@by_reference
class Features(NamedTuple):
    """One thread's tools."""

    terms: Terms
    rows: Rows
    patterns: Patterns
    penalty: float
    most_products: int
    status: Array
    family: Array  # the caller lists the parents here
    widths: Array  # how many terms each has
    used: Array  # (feature, 4): the place of its parent and its term, then the same of any second factor
    ridges: Array  # by feature, what a prior adds to its curvature
    factors: Array  # (logit, feature, feature): Cholesky's, of the curvature
    tests: Array  # (logit, feature): the score left in each, given those before it
    leading: Array  # (parent, place, row)
    leads: Array  # by parent: what its further terms promise beyond their charge
    promises: Array  # (parent, later parent): what their likeliest product may gain
    likeliest: Array  # (parent, other): the parent's term in that product
    gains: Array  # (parent, place)
    scores: Array  # scratch, for one of each feature


def make_features(terms: Terms, penalty: float, ridge: float, n_logits: int, detail: Detail) -> Features:
    n_variables, n_rows = terms.cells.shape
    most_parents, by_logit = min(n_variables, MOST_FEATURES), aligned_rows(2, n_logits, n_rows)
    n_leading = np.minimum(terms.n_leading, np.where(terms.is_label, detail.n_label_terms, detail.n_number_terms))
    return Features(
        terms._replace(n_leading=n_leading),
        Rows(aligned_rows(MOST_FEATURES, n_rows), by_logit[0], by_logit[1], aligned_rows(3, n_rows)),
        make_patterns(n_rows),
        penalty,
        detail.most_products,
        np.zeros(8, np.int64),
        np.zeros(n_variables + 1, np.int64),
        np.zeros(n_variables + 1, np.int64),
        np.zeros((MOST_FEATURES, 4), np.int64),
        np.full(MOST_FEATURES, ridge),
        np.empty((n_logits, MOST_FEATURES, MOST_FEATURES)),
        np.zeros((n_logits, MOST_FEATURES)),
        aligned_rows(most_parents, N_LEADING, n_rows),
        np.zeros(most_parents),
        np.zeros((most_parents, most_parents)),
        np.zeros((most_parents, most_parents), np.int64),
        np.zeros((most_parents, N_LEADING)),
        np.zeros(MOST_FEATURES),
    )


@subkernel
def begin(features: Features, n_own: int, room: int, n_parents: int) -> bool:
    """Start with the caller's ``n_own`` features, and a constant. Say whether there is room for so many parents."""
    status, constant = features.status, features.rows.features[n_own]
    status[N_FEATURES], status[ROOM], status[HAS_LEADING] = n_own + 1, min(room, len(features.used)), False
    status[N_PRODUCTS] = 0
    for i in range(len(constant)):
        constant[i] = 1.0
    for slot in range(n_parents):
        features.widths[slot] = 0
    return n_parents <= len(features.leading)


@subkernel
def expand_feature(features: Features, j: int) -> None:
    rows, used, out = features.patterns.rows[: features.status[N_PATTERNS]], features.used[j], features.rows.features[j]
    expand(features.terms, features.family[used[0]], used[1], rows, out)
    if used[3] != NO_TERM:
        other = features.rows.spare[0]
        expand(features.terms, features.family[used[2]], used[3], rows, other)
        for i in range(len(rows)):
            out[i] *= other[i]


@subkernel
def add_terms(features: Features, slot: int, width: int) -> bool:
    """Give a parent so many terms, and say whether there was room."""
    status, parent = features.status, features.family[slot]
    if width < 0 or status[N_FEATURES] + width - features.widths[slot] > status[ROOM]:
        return False
    for place in range(features.widths[slot], width):
        j = status[N_FEATURES]
        used = features.used[j]
        used[0], used[1], used[3] = slot, features.terms.sequences[parent, status[SEQUENCE], place], NO_TERM
        expand_feature(features, j)
        status[N_FEATURES] = j + 1
    features.widths[slot] = width
    return True


@subkernel
def count_tile_rows(n_features: int) -> int:
    return max(_TILE_CELLS // n_features, 128) // 32 * 32


@subkernel
def _add_tile(features: Features, n_logits: int, first: int, end: int, start: int, length: int) -> None:
    """Add some rows of data to the curvatures that `_extend_factors` needs, which are taken three lines at a time."""
    rows, factors, n_lines = features.rows, features.factors, n_logits * (end - first)
    weighted = rows.spare[0, :length], rows.spare[1, :length], rows.spare[2, :length]
    outs = features.scores, features.scores, features.scores
    for line in range(n_lines):
        j, logit, own = first + line // n_logits, line % n_logits, weighted[line % 3]
        feature, curvatures = rows.features[j, start:], rows.curvatures[logit, start:]
        for i in range(len(own)):
            own[i] = feature[i] * curvatures[i]
        outs = outs[1], outs[2], factors[logit, j]
        if line >= n_lines - n_lines % 3:
            add_inners(own, rows.features, start, j + 1, factors[logit, j])
        elif line % 3 == 2:
            add_inners_of_three(weighted, rows.features, start, j + 1, outs)


@subkernel
def _extend_factors(features: Features, n_logits: int, first: int, end: int) -> None:
    """Add the rows of some listed features."""
    n, tile = features.status[N_PATTERNS], count_tile_rows(end)
    for factor in features.factors[:n_logits]:
        for j in range(first, end):
            for other in range(end):
                factor[j, other] = 0.0
    for start in range(0, n, tile):
        _add_tile(features, n_logits, first, end, start, min(tile, n - start))
    for factor in features.factors[:n_logits]:
        for j in range(first, end):
            factor[j, j] = 1 / math.sqrt(max(factor[j, j] - whiten(factor, j, factor[j]), 0.0) + features.ridges[j])


@subkernel
def factorise(features: Features, n_logits: int) -> None:
    """Tests may follow if the coefficients are at their best, so that the present features have nothing to gain."""
    _extend_factors(features, n_logits, np.int64(0), features.status[N_FEATURES])
    for logit in range(n_logits):
        for j in range(features.status[N_FEATURES]):
            features.tests[logit, j] = 0.0


@subkernel
def substitute(factor: Array, n: int, row: Array) -> None:
    """Turn a gradient that `project` has whitened into Newton's step, in place."""
    for j in range(n - 1, -1, -1):
        row[j] *= factor[j, j]
        for other in range(j):
            row[other] -= factor[j, other] * row[j]


@subkernel
def _test(features: Features, j: int) -> float:
    """Estimate what a listed feature gains beyond those before it."""
    status, rows, n, gain = features.status, features.rows, features.status[N_PATTERNS], 0.0
    _extend_factors(features, status[N_CURVED], j, j + 1)
    for logit in range(status[N_CURVED]):
        factor, tests = features.factors[logit], features.tests[logit]
        slope = inner(rows.features[j, :n], rows.slopes[logit, :n])
        for other in range(j):
            slope -= factor[j, other] * tests[other]
        tests[j] = slope * factor[j, j]
        gain += tests[j] ** 2 / 2
    return gain * status[N_LOGITS] / status[N_CURVED]


@subkernel
def try_terms(features: Features, parent: int, first: int) -> tuple[int, float, float]:
    """Estimate what a parent's terms from ``first`` on would gain.

    Return the best number of terms, their gain and their charge. The number is ``first`` if there is no room.
    """
    status, terms, is_label = features.status, features.terms, features.terms.is_label[parent]
    rows = features.patterns.rows[: status[N_PATTERNS]]
    last = terms.lengths[parent] if is_label else min(terms.lengths[parent], MOST_CURVE_TERMS)
    best, best_gain, best_charge, gain, charge = first, 0.0, np.inf, 0.0, 0.0
    for place in range(first, last):
        j = status[N_FEATURES] + place - first
        is_flat = not is_label and place - first >= _FEW_TERMS + (not first) and gain < charge / 2
        if is_flat or j >= status[ROOM]:
            break
        term = np.int64(terms.sequences[parent, status[SEQUENCE], place])
        expand(terms, parent, term, rows, features.rows.features[j])
        gain += _test(features, j)
        charge += features.penalty * status[N_LOGITS] * (CURVE_SHARE if place and not is_label else 1.0)
        if place == last - 1 if is_label else gain - charge > best_gain - best_charge:
            best, best_gain, best_charge = place + 1, gain, charge
    return best, best_gain, best_charge


@subkernel
def add_curves(features: Features, n_parents: int) -> float:
    """Give more terms to the parents that pay for them, the most promising first. Return their charge."""
    status, leads, total = features.status, features.leads, 0.0
    for slot in range(n_parents):
        _, gain, charge = try_terms(features, features.family[slot], features.widths[slot])
        leads[slot] = gain - charge
    for _ in range(n_parents):
        best = np.int64(0)
        for slot in range(n_parents):
            best = slot if leads[slot] > leads[best] else best
        if not leads[best] > 0:
            break
        parent, leads[best] = features.family[best], 0.0
        width, gain, charge = try_terms(features, parent, features.widths[best])
        if gain > charge:
            # Until its line has been fitted, a test would take the bend of the link for the parent's.
            if not features.widths[best] and not features.terms.is_label[parent]:
                width, charge = np.int64(1), features.penalty * status[N_LOGITS]
            add_terms(features, best, width)
            total += charge
    return total


@subkernel
def list_leading(features: Features, n_parents: int) -> None:
    """Fill ``leading``, once for each fit."""
    if features.status[HAS_LEADING]:
        return
    terms, rows = features.terms, features.patterns.rows[: features.status[N_PATTERNS]]
    for slot in range(n_parents):
        parent = features.family[slot]
        for place in range(terms.n_leading[parent]):
            expand(terms, parent, terms.leading[parent, place], rows, features.leading[slot, place])
    features.status[HAS_LEADING] = True


@subkernel
def _promise_products(features: Features, second: int) -> None:
    """Find the likeliest product of a parent with each that is listed before it, as if the two were independent."""
    status, terms, gains, rows = features.status, features.terms, features.gains, features.rows
    parts, scores, family = rows.spare[1, : status[N_PATTERNS]], features.scores, features.family
    for first in range(second):
        features.promises[first, second] = 0.0
    for j in range(terms.n_leading[family[second]]):
        term = features.leading[second, j]
        for logit in range(status[N_CURVED]):
            slopes = rows.slopes[logit]
            for i in range(len(parts)):
                parts[i] = slopes[i] * term[i]
            variance = score_and_variance(parts, rows.curvatures[logit], term)[1] + 1e-300
            for first in range(second):
                inners(parts, features.leading[first], terms.n_leading[family[first]], scores)
                for i in range(terms.n_leading[family[first]]):
                    gains[first, i] = (gains[first, i] if logit else 0.0) + scores[i] ** 2 / (2 * variance)
        for first in range(second):
            for i in range(terms.n_leading[family[first]]):
                if gains[first, i] > features.promises[first, second]:
                    features.promises[first, second] = gains[first, i]
                    features.likeliest[first, second] = terms.leading[family[first], i]
                    features.likeliest[second, first] = terms.leading[family[second], j]


@subkernel
def _sandwich_ratio(features: Features, j: int) -> float:
    """Return the share of a test's gain to trust. Where the errors are larger than the model says, it is below 1."""
    rows, weights, by_model, by_rows = features.rows, features.patterns.weights, 0.0, 1e-300
    variances = rows.spare[1, : features.status[N_PATTERNS]]
    for logit in range(features.status[N_CURVED]):
        slopes = rows.slopes[logit]
        for i in range(len(variances)):
            variances[i] = slopes[i] * slopes[i] / (weights[i] + 1e-300)
        by_model += score_and_variance(variances, rows.curvatures[logit], rows.features[j])[1]
        by_rows += score_and_variance(variances, variances, rows.features[j])[1]
    return min(by_model / by_rows, 1.0)


@subkernel
def add_products(features: Features, n_parents: int) -> float:
    """Test the likeliest product of each pair of parents, in the order of their promise. Return the charge."""
    status, promises, total = features.status, features.promises, 0.0
    each = features.penalty * status[N_LOGITS] + FOR_CHOOSING_PRODUCT
    if n_parents < 2 or status[N_PRODUCTS] == features.most_products:
        return total
    list_leading(features, n_parents)
    for second in range(1, n_parents):
        _promise_products(features, second)
    while status[N_FEATURES] < status[ROOM] and status[N_PRODUCTS] < features.most_products:
        j, first, second = status[N_FEATURES], 0, 1
        for b in range(n_parents):
            for a in range(b):
                first, second = (a, b) if promises[a, b] > promises[first, second] else (first, second)
        if not promises[first, second] > _WORTH_TESTING * each:
            break
        used, promises[first, second] = features.used[j], 0.0
        used[0], used[1] = first, features.likeliest[first, second]
        used[2], used[3] = second, features.likeliest[second, first]
        expand_feature(features, j)
        gain = _test(features, j)
        if gain > each and gain * _sandwich_ratio(features, j) > each:
            status[N_FEATURES], status[N_PRODUCTS], total = j + 1, status[N_PRODUCTS] + 1, total + each
    return total
