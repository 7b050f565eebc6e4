"""The score of a family with offsets, from cross-products alone: the best ratio of variances, and the best curves.

For a measurement it is the likelihood with the offsets integrated out. The states of a label are regressed as marks,
and what those gain is turned into a gain in log-probability as a sketch does it.

One slope serves within the groups and between them, unless the two plainly differ (Hausman, 1978). Then the groups'
levels are related, as when a city is dear in rents and in prices. That is no edge, so a parent that changes within the
groups gets credit only for what it explains there.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import kernel, subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import inner, whiten
from ..._utils._typing import Array
from ..smooth._bases import CURVE_SHARE, MOST_LABELS
from ._columns import MOST_CURVE_TERMS
from ._products import MOST_CLASSES, Products

MOST_TERMS = 100  # of a family
CHILD, GROUPING, WAY, N_USED, PART, ARE_LEVELS_RELATED = range(6)  # in ``status``
# The variation that a regression reads. The last leaves out the terms that are constant within groups.
_ALL, _WITHIN, _BETWEEN, _BETWEEN_BY_VARYING = range(4)
LOG_RATIO, LOG_DETERMINANT, WORTH = range(3)  # in ``found``; the last is what the offsets gain, less their charge
_LOWEST, _HIGHEST = -12.0, 16.0  # of the log of the ratio
_GOLDEN, _N_SECTIONS, _PROBE = (math.sqrt(5) - 1) / 2, 11, 0.02
_REDUNDANT = 1e-9  # the share of its sum of squares that a term keeps, if the earlier ones determine it


@by_reference
class Profiler(NamedTuple):
    """One thread's tools."""

    products: Products
    is_label: Array
    penalty: float
    penalties: Array  # by variable, for each of its terms
    family: Array  # the parents, without the one that groups the rows
    status: Array
    found: Array
    used: Array  # the columns of the present regression
    factor: Array  # of their cross-products, with the inverse of each pivot
    coordinates: Array  # (response, term)
    left: Array  # (number of terms, response): the sums of squares that so many leave
    shrinkages: Array  # by class
    by_part: Array  # (part, response): the sums of squares that all the used terms leave
    gains: Array  # by response


def make_profiler(products: Products, is_label: Array, penalty: float, penalties: Array) -> Profiler:
    room = MOST_TERMS + MOST_CURVE_TERMS
    marks = np.zeros(len(is_label), np.int64), np.zeros(6, np.int64), np.zeros(3), np.zeros(room, np.int64)
    scratch = np.zeros((room, room)), np.zeros((MOST_LABELS, room)), np.zeros((room + 1, MOST_LABELS))
    return Profiler(
        products,
        is_label,
        penalty,
        penalties,
        *marks,
        *scratch,
        np.zeros(MOST_CLASSES),
        np.zeros((4, MOST_LABELS)),
        np.zeros(MOST_LABELS),
    )


@subkernel
def _sheet(profiler: Profiler) -> tuple[int, int]:
    """Return the first class of the present grouping, and their end."""
    sheet = profiler.products.classes[profiler.status[GROUPING], profiler.products.regime_of[profiler.status[CHILD]]]
    return sheet[0], sheet[1]


@subkernel
def _total(profiler: Profiler, a: int, b: int) -> float:
    return profiler.products.totals[profiler.products.regime_of[profiler.status[CHILD]], a, b]


@subkernel
def _n_rows(profiler: Profiler) -> float:
    return _total(profiler, np.int64(0), np.int64(0))


@subkernel
def _product(profiler: Profiler, a: int, b: int) -> float:
    sheet, value = _sheet(profiler), _total(profiler, a, b) if profiler.status[PART] < _BETWEEN else 0.0
    for number in range(sheet[0], sheet[1]):
        value -= profiler.shrinkages[number - sheet[0]] * profiler.products.between[number, a, b]
    return value


@subkernel
def _varies_within(profiler: Profiler, column: int) -> bool:
    sheet, between = _sheet(profiler), 0.0
    for number in range(sheet[0], sheet[1]):
        between += profiler.products.between[number, column, column]
    return between < (1 - _REDUNDANT) * _total(profiler, column, column)


@subkernel
def _append(profiler: Profiler, j: int) -> None:
    """Extend the regression by ``used[j]``."""
    row, column, part = profiler.factor[j], profiler.used[j], profiler.status[PART]
    responses = profiler.products.responses[profiler.status[CHILD], profiler.status[WAY]]
    for other in range(j + 1):
        row[other] = _product(profiler, column, profiler.used[other])
    pivot = row[j] - whiten(profiler.factor, j, row)
    needs_variation = part == _WITHIN or (part == _BETWEEN_BY_VARYING and j > 0)
    is_useful = pivot > _REDUNDANT * row[j] > 0 and (not needs_variation or _varies_within(profiler, column))
    row[j] = 1 / math.sqrt(pivot) if is_useful else 0.0
    for response in range(responses[1]):
        coordinates = profiler.coordinates[response]
        coordinates[j] = (_product(profiler, column, responses[0] + response) - inner(row[:j], coordinates)) * row[j]
        profiler.left[j + 1, response] = profiler.left[j, response] - coordinates[j] ** 2


@subkernel
def _unseen(profiler: Profiler) -> float:
    return profiler.products.unseen[profiler.status[CHILD], profiler.status[WAY]] + 1e-12 * _n_rows(profiler)


@subkernel
def _total_gain(profiler: Profiler) -> float:
    """Turn what the responses gain into what the child does."""
    products, n_rows, total = profiler.products, _n_rows(profiler), 0.0
    responses = products.responses[profiler.status[CHILD], profiler.status[WAY]]
    for response in range(responses[1]):
        gain, share = profiler.gains[response], products.shares[responses[0] + response]
        if not share or gain < 0:
            total += (1 - share) * gain
        else:
            explained = 1 - math.exp(-2 * gain / n_rows)
            total += n_rows * share * math.log(1 + (1 - share) / share * explained * (1 + explained) / 2)
    return total


@subkernel
def _gain(profiler: Profiler, n_terms: int) -> float:
    """Return the log-likelihood of the first so many terms, less that of the child alone."""
    n_rows, responses = _n_rows(profiler), profiler.products.responses[profiler.status[CHILD], profiler.status[WAY]]
    for response in range(responses[1]):
        column = responses[0] + response
        before = (
            _total(profiler, column, column) - _total(profiler, np.int64(0), column) ** 2 / n_rows + _unseen(profiler)
        )
        after = max(profiler.left[n_terms, response], 0.0) + _unseen(profiler)
        profiler.gains[response] = (n_rows * math.log(before / after) - profiler.found[LOG_DETERMINANT]) / 2
    return _total_gain(profiler)


@subkernel
def _regress_part(profiler: Profiler, log_ratio: float, part: int) -> None:
    products, status, sheet, ratio = profiler.products, profiler.status, _sheet(profiler), math.exp(log_ratio)
    status[PART], profiler.found[LOG_RATIO], profiler.found[LOG_DETERMINANT] = part, log_ratio, 0.0
    for number in range(sheet[0], sheet[1]):
        kept = 0.0 if part == _WITHIN else 1 / (1 + products.sizes[number] * ratio)
        profiler.shrinkages[number - sheet[0]] = (part < _BETWEEN) - kept
        profiler.found[LOG_DETERMINANT] += products.n_groups[number] * math.log(1 + products.sizes[number] * ratio)
    responses = products.responses[status[CHILD], status[WAY]]
    for response in range(responses[1]):
        profiler.left[0, response] = _product(profiler, responses[0] + response, responses[0] + response)
    for j in range(status[N_USED]):
        _append(profiler, j)
    for response in range(responses[1]):
        profiler.by_part[part, response] = max(profiler.left[status[N_USED], response], 0.0)


@subkernel
def _regress(profiler: Profiler, log_ratio: float) -> float:
    """Fit the used terms at one ratio, and return their gain."""
    _regress_part(profiler, log_ratio, np.int64(_ALL))
    return _gain(profiler, profiler.status[N_USED])


@subkernel
def _best_ratio(profiler: Profiler) -> float:
    """Search by golden sections, and end with two steps of Newton's method. Return the gain."""
    low, high, best = _LOWEST, _HIGHEST, _HIGHEST - _GOLDEN * (_HIGHEST - _LOWEST)
    at_best = _regress(profiler, best)
    for _ in range(_N_SECTIONS):
        other = low + high - best
        at_other = _regress(profiler, other)
        loser = best if at_other > at_best else other
        if at_other > at_best:
            best, at_best = other, at_other
        low, high = (loser, high) if loser < best else (low, loser)
    for _ in range(2):
        below, above = _regress(profiler, best - _PROBE), _regress(profiler, best + _PROBE)
        bend = max(2 * at_best - below - above, 1e-9)
        best = min(max(best + _PROBE * (above - below) / (2 * bend), low), high)
        at_best = _regress(profiler, best)
    return at_best


@subkernel
def _add_bends(profiler: Profiler, parent: int, per_term: float) -> float:
    """Keep as many of a parent's further terms as pay at the present ratio. Return their charge."""
    terms, n_used = profiler.products.terms[parent], profiler.status[N_USED]
    best, best_width = _gain(profiler, n_used), np.int64(0)
    for width in range(1, min(terms[1], MOST_TERMS - n_used)):
        profiler.used[n_used + width - 1] = terms[0] + width
        _append(profiler, n_used + width - 1)
        net = _gain(profiler, n_used + width) - width * per_term
        if net > best:
            best, best_width = net, np.int64(width)
    profiler.status[N_USED] += best_width
    return best_width * per_term


@subkernel
def _do_slopes_differ(profiler: Profiler, log_ratio: float) -> bool:
    """Test whether slopes of their own within and between the groups would pay. Leave every part's sums."""
    for part in range(4):
        _regress_part(profiler, log_ratio, part)
    responses, left = profiler.products.responses[profiler.status[CHILD], profiler.status[WAY]], profiler.by_part
    for response in range(responses[1]):
        apart = left[_WITHIN, response] + left[_BETWEEN, response] + _unseen(profiler)
        profiler.gains[response] = _n_rows(profiler) / 2 * math.log((left[_ALL, response] + _unseen(profiler)) / apart)
    n_slopes = 0
    for column in profiler.used[: profiler.status[N_USED]]:
        n_slopes += max(responses[1] - 1, 1) * _varies_within(profiler, column)
    return _total_gain(profiler) > profiler.penalty + n_slopes / 2


@subkernel
def _gain_apart(profiler: Profiler) -> float:
    """Add up what offsets alone gain, what the terms do within groups, and what the constant ones add between them."""
    products, status, sheet, left = profiler.products, profiler.status, _sheet(profiler), profiler.by_part
    n_used, n_rows, n_groups = status[N_USED], _n_rows(profiler), 0.0
    for number in range(sheet[0], sheet[1]):
        n_groups += products.n_groups[number]
    status[N_USED] = 1
    _best_ratio(profiler)
    unseen, n_within = _unseen(profiler) / n_rows, max(n_rows - n_groups, 0.0)
    for response in range(products.responses[status[CHILD], status[WAY], 1]):
        column = products.responses[status[CHILD], status[WAY], 0] + response
        before = _total(profiler, column, column)
        for number in range(sheet[0], sheet[1]):
            before -= products.between[number, column, column]
        within = (max(before, 0.0) + unseen * n_rows) / (left[_WITHIN, response] + unseen * n_rows)
        between = (left[_BETWEEN_BY_VARYING, response] + unseen * n_groups) / (
            left[_BETWEEN, response] + unseen * n_groups
        )
        profiler.gains[response] += (n_within * math.log(within) + n_groups * math.log(between)) / 2
    status[N_USED] = n_used
    return _total_gain(profiler)


@subkernel
def _score_way(profiler: Profiler, n_parents: int, way: int) -> float:
    products, status, child = profiler.products, profiler.status, profiler.status[CHILD]
    status[WAY], status[N_USED], profiler.used[0] = way, 1, 0
    n_logits, for_lines, for_bends = max(products.responses[child, way, 1] - 1, 1), 0.0, 0.0
    for parent in profiler.family[:n_parents]:
        n_terms = products.terms[parent, 1] if profiler.is_label[parent] else min(products.terms[parent, 1], 1)
        if not n_terms or status[N_USED] + n_terms > MOST_TERMS:
            return -np.inf
        for term in range(n_terms):
            profiler.used[status[N_USED] + term] = products.terms[parent, 0] + term
        status[N_USED] += n_terms
        for_lines += n_terms * n_logits * profiler.penalties[parent]
    gain = _best_ratio(profiler)
    for parent in profiler.family[:n_parents]:
        if not profiler.is_label[parent]:
            for_bends += _add_bends(profiler, parent, CURVE_SHARE * n_logits * profiler.penalties[parent])
    if for_bends:
        gain = _best_ratio(profiler)
    log_ratio = profiler.found[LOG_RATIO]
    profiler.found[WORTH] = gain - _regress(profiler, -np.inf) - profiler.penalty
    status[ARE_LEVELS_RELATED] = n_parents > 0 and _do_slopes_differ(profiler, log_ratio)
    if status[ARE_LEVELS_RELATED]:
        gain = _gain_apart(profiler)
    profiler.found[LOG_RATIO] = log_ratio
    return products.alone[child, way] + gain - for_lines - for_bends - profiler.penalty


@kernel
def profile_family(profiler: Profiler, child: int, n_parents: int, grouping: int) -> float:
    """Score ``family[:n_parents]``, or return -inf if it cannot be held. The best regression stays in the profiler."""
    profiler.status[CHILD], profiler.status[GROUPING] = child, grouping
    best, best_way = -np.inf, np.int64(-1)
    for way in range(2):
        score = _score_way(profiler, n_parents, way) if profiler.products.responses[child, way, 1] else -np.inf
        if score > best:
            best, best_way = score, np.int64(way)
    if best_way >= 0 and best_way != profiler.status[WAY]:
        _score_way(profiler, n_parents, best_way)
    return best
