"""Choosing a target's warp and each parent's curve from covariances, without reading a row.

Every parent enters as a line, and then each in turn, the most promising first, takes as many further terms as pay.
The *responses* of this regression are a measurement's warp, the rank of an ordered child, or a mark for each state.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import inlined, subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import inner, whiten
from ..._utils._typing import Array
from ..gaussian._cholesky import dot
from ..gaussian._normal import LOG_ROOT_TWO_PI
from ._bases import CURVE_SHARE, MOST_LABELS, RAW, Bases
from ._covariances import Covariances, find_block, make_covariances, reserve
from ._features import MOST_CURVE_TERMS
from ._logistic import MOST_PARAMETERS, ORDERED, SOFTMAX
from ._targets import MOST_WARPS, REGRESSION, Summaries, Targets

MOST_TERMS = 128  # of all the parents
FINEST_VARIANCE = 1e-4  # of a warped child; a smaller residual is mostly the error of the broken lines
ROWS_PER_TERM = 5
_REDUNDANT = 1e-7  # the variance of a term that the earlier ones determine
_FEW_TERMS = 6  # a curve that shows nothing in so many is not tried with more
_N_SWEEPS = 8
TARGET, START, N_TERMS, N_RESPONSES, N_LOGITS, ROOM = range(6)


@by_reference
class Grower(NamedTuple):
    """One thread's tools."""

    memory: Covariances
    summaries: Summaries
    sequences: Array
    lengths: Array
    is_label: Array
    penalty: float
    status: Array
    family: Array  # the caller lists the parents here
    is_optional: Array  # and marks those that take no term unless it pays
    widths: Array
    offers: Array  # (parent, 2): what its curve gained at first, and its charge
    used: Array  # (term, 2): its variable, and its row of heights
    places: Array  # (term, 2): where its covariances with the offered parent's terms start, and their stride
    factor: Array
    coordinates: Array  # (response, term); `bend_warp` keeps those of the ramps after the warp's
    warp: Array  # the weight of each of the target's lines
    moments: Array
    residual: Array  # the variance that is left in each response
    trial: Array  # the same, with the terms that are being offered
    charges: Array  # by parent
    bend_charge: Array  # one number


def make_memory(targets: Targets) -> Covariances:
    return make_covariances(targets.lines, min(len(targets.of_child), MOST_TERMS) + 2)


def make_grower(bases: Bases, targets: Targets, memory: Covariances, penalty: float, family: Array) -> Grower:
    terms, p, size = bases.terms, len(bases.knots), MOST_TERMS + MOST_LABELS
    return Grower(
        memory,
        targets.summaries,
        terms.sequences,
        terms.lengths,
        terms.is_label,
        penalty,
        np.zeros(6, np.int64),
        family,
        np.zeros(p + 1, np.bool_),
        np.zeros(p + 1, np.int64),
        np.zeros((p + 1, 2)),
        np.zeros((size, 2), np.int64),
        np.zeros((size, 2), np.int64),
        np.empty((size, size)),
        np.zeros((MOST_LABELS, size)),
        np.zeros(MOST_WARPS),
        np.zeros((MOST_WARPS, MOST_WARPS)),
        np.zeros(MOST_LABELS),
        np.zeros(MOST_LABELS),
        np.zeros(p + 1),
        np.zeros(1),
    )


@inlined
def charge_for_cell(penalty: float) -> float:
    """Each slope of a warp costs a quarter of a parameter, but never under what AIC charges."""
    return max(penalty / 4, 1.0)


@subkernel
def sketched_likelihood(grower: Grower, residual: Array) -> float:
    """Estimate the log-likelihood of the present target from the variance that is left in its responses.

    The formulas for a discrete child are right at both ends. They equal the score test where the parents explain
    little, and give each row a probability of 1 where they explain all.
    """
    summaries, target = grower.summaries, grower.status[TARGET]
    n_rows = summaries.n_rows[target]
    if summaries.links[target] == REGRESSION:
        return -n_rows * (LOG_ROOT_TWO_PI + (1 + math.log(max(residual[0], FINEST_VARIANCE))) / 2)
    if summaries.links[target] == ORDERED:
        alone, left = summaries.rough_constants[target, RAW], min(max(residual[0], 0.0), 1.0)
        finest = math.exp(2 * alone / n_rows)  # the variance at which a regression would have gained the entropy
        return alone + n_rows / 2 * ((1 - left) * left * finest - math.log(left + (1 - left) * finest))
    total = 0.0
    for state in range(grower.status[N_RESPONSES]):
        share = summaries.state_shares[target, state]
        explained = min(1 - residual[state] / max(share * (1 - share), 1e-12), 1.0)
        total += share * math.log(max(share + (1 - share) * explained * (1 + explained) / 2, 1e-300))
    return n_rows * total


@subkernel
def offer(grower: Grower, parent: int, first: int, last: int) -> tuple[int, float, float]:
    """Append a parent's terms from ``first`` to ``last`` to the factor, without counting them in.

    Return the best number of terms, their gain and their charge. The number is ``first`` if there is no room.
    """
    if first >= last:  # as for a variable with too many labels to be a parent, which no scratch array has room for
        return first, 0.0, np.inf
    memory, status, used, places, factor = grower.memory, grower.status, grower.used, grower.places, grower.factor
    target, n, starts, blocks = status[TARGET], status[N_TERMS], memory.lines.starts, memory.blocks
    regime, is_warped = grower.summaries.regime_of[target], grower.summaries.links[target] == REGRESSION
    source = len(grower.lengths) + target
    width, n_warps = starts[parent + 1] - starts[parent], starts[source + 1] - starts[source]
    reserve(memory, min(n, len(grower.lengths)) + 2)
    block = 0
    for j in range(n):
        other = used[j, 0]
        if not j or other != used[j - 1, 0]:
            block = find_block(memory, regime, min(other, parent), max(other, parent))
        line, other_width = used[j, 1] - starts[other], starts[other + 1] - starts[other]
        places[j, 0], places[j, 1] = (block + line * width, 1) if other <= parent else (block + line, other_width)
    own, with_child = find_block(memory, regime, parent, parent), find_block(memory, regime, parent, source)
    before, left = sketched_likelihood(grower, grower.residual), grower.trial
    for response in range(status[N_RESPONSES]):
        left[response] = grower.residual[response]
    best, best_gain, best_charge, gain, charge, is_label = first, 0.0, np.inf, 0.0, 0.0, grower.is_label[parent]
    for place in range(first, last if is_warped or is_label else min(last, MOST_CURVE_TERMS)):
        j = n + place - first
        if j >= status[ROOM] or (not is_label and place >= _FEW_TERMS and 4 * gain < charge):
            break
        used[j, 0], used[j, 1] = parent, grower.sequences[parent, status[START], place]
        line, row = used[j, 1] - starts[parent], factor[j]
        places[j, 0], places[j, 1] = own + line * width, 1
        for other in range(j + 1):
            row[other] = blocks[np.uint64(places[other, 0] + line * places[other, 1])]
        pivot = row[j] - whiten(factor, j, row)
        row[j] = 1 / math.sqrt(pivot) if pivot > _REDUNDANT else 0.0
        with_lines = blocks[with_child + line * n_warps :][:n_warps]
        for response in range(status[N_RESPONSES]):
            shared = inner(with_lines, grower.warp) if is_warped else with_lines[response]
            coordinates = grower.coordinates[response]
            coordinates[j] = (shared - inner(row[:j], coordinates)) * row[j]
            left[response] -= coordinates[j] ** 2
        charge += grower.penalty * status[N_LOGITS] * (CURVE_SHARE if place and not is_label else 1.0)
        if not is_label or place == last - 1:
            gain = sketched_likelihood(grower, left) - before
        if place == last - 1 if is_label else gain - charge > best_gain - best_charge:
            best, best_gain, best_charge = place + 1, gain, charge
    return best, best_gain, best_charge


@subkernel
def _accept(grower: Grower, slot: int, width: int, charge: float) -> None:
    first = grower.status[N_TERMS]
    grower.charges[slot] += charge
    grower.status[N_TERMS], grower.widths[slot] = first + width - grower.widths[slot], width
    for j in range(first, grower.status[N_TERMS]):
        for response in range(grower.status[N_RESPONSES]):
            grower.residual[response] -= grower.coordinates[response, j] ** 2


@subkernel
def _begin(grower: Grower, target: int, start: int) -> None:
    """Set up the regression of a target on no parent."""
    status, summaries, warp, starts = grower.status, grower.summaries, grower.warp, grower.memory.lines.starts
    status[TARGET], status[START], status[N_TERMS], status[N_RESPONSES], status[N_LOGITS] = target, start, 0, 1, 1
    status[ROOM], grower.residual[0] = MOST_TERMS, 1.0
    if summaries.links[target] == SOFTMAX:
        source = len(grower.lengths) + target
        status[N_RESPONSES] = n_states = starts[source + 1] - starts[source]
        status[N_LOGITS], status[ROOM] = n_states - 1, min(MOST_TERMS, MOST_PARAMETERS // (n_states - 1) - 1)
        for state in range(n_states):
            grower.residual[state] = summaries.state_shares[target, state] * (1 - summaries.state_shares[target, state])
    elif summaries.links[target] == REGRESSION:
        status[ROOM], grower.residual[0] = min(MOST_TERMS, np.int64(summaries.n_rows[target] // ROWS_PER_TERM)), 0.0
        for a in range(MOST_WARPS):
            warp[a] = (a == 0) == (start == RAW)
        for a in range(MOST_WARPS):
            grower.residual[0] += warp[a] * inner(summaries.moments[target, a], warp)


@subkernel
def grow_curves(grower: Grower, target: int, n_parents: int, start: int) -> float:
    """Fit ``family[:n_parents]`` to a target's value or score. Return their charge, which is infinite without room."""
    offers, total = grower.offers, 0.0
    _begin(grower, target, start)
    for slot in range(n_parents):
        parent, grower.widths[slot], grower.charges[slot] = grower.family[slot], 0, 0.0
        wanted = grower.lengths[parent] if grower.is_label[parent] else min(grower.lengths[parent], 1)
        wanted *= not grower.is_optional[slot]
        width, _, charge = offer(grower, parent, np.int64(0), wanted) if wanted > 0 else (0, 0.0, 0.0)
        if width != wanted:
            return np.inf
        _accept(grower, slot, width, charge)
        total += charge
    as_lines, latest, width = max(grower.residual[0], FINEST_VARIANCE), -1, 0
    for turn in range(2 * n_parents):
        slot, lead = turn if turn < n_parents else -1, 0.0
        # As the residual shrinks, the same curve gains more.
        growth = as_lines / max(grower.residual[0], FINEST_VARIANCE) if grower.status[N_RESPONSES] == 1 else 1.0
        for other in range(n_parents if slot < 0 else 0):
            if growth * offers[other, 0] - 0.9 * offers[other, 1] > lead:
                slot, lead = other, growth * offers[other, 0] - 0.9 * offers[other, 1]
        if slot < 0:
            break
        parent = grower.family[slot]
        if slot != latest:
            width, offers[slot, 0], offers[slot, 1] = offer(grower, parent, grower.widths[slot], grower.lengths[parent])
        if turn >= n_parents:
            if offers[slot, 0] > offers[slot, 1]:
                _accept(grower, slot, width, offers[slot, 1])
                total += offers[slot, 1]
            offers[slot, 1] = np.inf
        latest = slot
    return total


@subkernel
def bend_warp(grower: Grower) -> float:
    """After a fit to the score, give each ramp a slope of its own if that pays, and return the charge.

    With M the ramps' residual moments and s their shares of the rows, s . log(slopes) - slopes M slopes / 2 is concave.
    The slopes are then scaled so that their logs have a mean of 0, which leaves the Jacobian that of the score.
    """
    memory, summaries, target, n = grower.memory, grower.summaries, grower.status[TARGET], grower.status[N_TERMS]
    source, starts, moments = len(grower.lengths) + target, memory.lines.starts, grower.moments
    n_warps, coordinates, shares = (
        starts[source + 1] - starts[source],
        grower.coordinates,
        summaries.ramp_shares[target],
    )
    reserve(memory, min(n, len(grower.lengths)))
    for j in range(n):
        parent, row = grower.used[j, 0], grower.factor[j]
        first = find_block(memory, summaries.regime_of[target], parent, source)
        first += (grower.used[j, 1] - starts[parent]) * n_warps
        for a in range(1, n_warps):
            coordinates[a, j] = (memory.blocks[first + a] - dot(row, coordinates[a], j)) * row[j]
    slopes, variance, logs = moments[0], 0.0, 0.0
    for a in range(1, n_warps):
        slopes[a] = 1.0
        for b in range(1, n_warps):
            whole = summaries.moments[target, a, b]
            moments[a, b] = whole * (1 + FINEST_VARIANCE) - dot(coordinates[a], coordinates[b], n)
    for sweep in range(_N_SWEEPS + 1):
        for a in range(1, n_warps if sweep else 0):
            others = dot(moments[a, 1:], slopes[1:], n_warps - 1) - moments[a, a] * slopes[a]
            root = math.sqrt(others**2 + 4 * moments[a, a] * max(shares[a], 1e-6) * variance)
            slopes[a] = (root - others) / (2 * moments[a, a])
        variance = 0.0
        for a in range(1, n_warps):
            variance += slopes[a] * dot(moments[a, 1:], slopes[1:], n_warps - 1)
    for a in range(1, n_warps):
        logs += shares[a] * math.log(slopes[a])
    n_rows, charge = summaries.n_rows[target], charge_for_cell(grower.penalty) * (n_warps - 2)
    if not n_rows * (logs + math.log(max(grower.residual[0], FINEST_VARIANCE) / variance) / 2) > charge:
        return 0.0
    scale, grower.residual[0] = math.exp(-logs), variance * math.exp(-2 * logs)
    for j in range(n):
        coordinates[0, j] = 0.0
    for a in range(1, n_warps):
        grower.warp[a] = slopes[a] * scale
        for j in range(n):
            coordinates[0, j] += grower.warp[a] * coordinates[a, j]
    return charge
