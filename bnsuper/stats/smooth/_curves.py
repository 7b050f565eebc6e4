"""Choosing a target's warp and each parent's curve from covariances, without reading a row.

Every parent enters as a line, and then each in turn, the most promising first, takes as many further terms as pay.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import inlined, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..gaussian._cholesky import dot, project
from ._bases import CURVE_SHARE, MOST_LABELS, RAW, Bases
from ._covariances import Covariances, find_block, make_covariances, reserve
from ._targets import MOST_WARPS, Summaries, Targets

MOST_TERMS = 128  # of all the parents
FINEST_VARIANCE = 1e-4  # of a warped child; a smaller residual is mostly the error of the broken lines
ROWS_PER_TERM = 5
_REDUNDANT = 1e-7  # the variance of a term that the earlier ones determine
_FEW_TERMS = 6  # a curve that shows nothing in so many is not tried with more
_N_SWEEPS = 8
TARGET, START, N_TERMS = range(3)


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
    coordinates: Array  # (line, term); those of line 0 are the present warp's
    warp: Array  # the weight of each of the target's lines
    moments: Array
    residual: Array  # one number


def make_grower(bases: Bases, targets: Targets, penalty: float, family: Array) -> Grower:
    terms, p, size = bases.terms, len(bases.knots), MOST_TERMS + MOST_LABELS
    return Grower(
        make_covariances(targets.lines, min(p, MOST_TERMS) + 2),
        targets.summaries,
        terms.sequences,
        terms.lengths,
        terms.is_label,
        penalty,
        np.zeros(3, np.int64),
        family,
        np.zeros(p + 1, np.bool_),
        np.zeros(p + 1, np.int64),
        np.zeros((p + 1, 2)),
        np.zeros((size, 2), np.int64),
        np.zeros((size, 2), np.int64),
        np.empty((size, size)),
        np.zeros((MOST_WARPS, size)),
        np.zeros(MOST_WARPS),
        np.zeros((MOST_WARPS, MOST_WARPS)),
        np.zeros(1),
    )


@inlined
def charge_for_cell(penalty: float) -> float:
    """Each slope of a warp costs a quarter of a parameter, but never under what AIC charges."""
    return max(penalty / 4, 1.0)


@subkernel
def offer(grower: Grower, parent: int, first: int, last: int) -> tuple[int, float, float]:
    """Append a parent's terms from ``first`` to ``last`` to the factor, without counting them in.

    Return the best number of terms, their gain and their charge. The number is ``first`` if there is no room.
    """
    if first >= last:  # as for a variable with too many labels to be a parent, which no scratch array has room for
        return first, 0.0, np.inf
    memory, status, used, places, factor = grower.memory, grower.status, grower.used, grower.places, grower.factor
    target, n, starts, blocks = status[TARGET], status[N_TERMS], memory.lines.starts, memory.blocks
    regime, n_rows = grower.summaries.regime_of[target], grower.summaries.n_rows[target]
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
    before = left = grower.residual[0]
    best, best_gain, best_charge, gain, charge, is_label = first, 0.0, np.inf, 0.0, 0.0, grower.is_label[parent]
    for place in range(first, last):
        j = n + place - first
        if j >= min(MOST_TERMS, n_rows // ROWS_PER_TERM) or (
            not is_label and place >= _FEW_TERMS and 4 * gain < charge
        ):
            break
        used[j, 0], used[j, 1] = parent, grower.sequences[parent, status[START], place]
        line, row, shared = used[j, 1] - starts[parent], factor[j], 0.0
        places[j, 0], places[j, 1] = own + line * width, 1
        for other in range(j + 1):
            row[other] = blocks[np.uint64(places[other, 0] + line * places[other, 1])]
        pivot = row[j] - project(factor, j, row)
        row[j] = 1 / math.sqrt(pivot) if pivot > _REDUNDANT else 0.0
        for warp in range(n_warps):
            shared += grower.warp[warp] * blocks[with_child + line * n_warps + warp]
        grower.coordinates[0, j] = (shared - dot(row, grower.coordinates[0], j)) * row[j]
        left -= grower.coordinates[0, j] ** 2
        gain = n_rows / 2 * math.log(max(before, FINEST_VARIANCE) / max(left, FINEST_VARIANCE))
        charge += grower.penalty * (CURVE_SHARE if place and not is_label else 1.0)
        if place == last - 1 if is_label else gain - charge > best_gain - best_charge:
            best, best_gain, best_charge = place + 1, gain, charge
    return best, best_gain, best_charge


@subkernel
def _accept(grower: Grower, slot: int, width: int) -> None:
    first = grower.status[N_TERMS]
    grower.status[N_TERMS], grower.widths[slot] = first + width - grower.widths[slot], width
    for j in range(first, grower.status[N_TERMS]):
        grower.residual[0] -= grower.coordinates[0, j] ** 2


@subkernel
def grow_curves(grower: Grower, target: int, n_parents: int, start: int) -> float:
    """Fit ``family[:n_parents]`` to a target's value or score. Return their charge, which is infinite without room."""
    status, offers, moments, warp = grower.status, grower.offers, grower.summaries.moments[target], grower.warp
    status[TARGET], status[START], status[N_TERMS], grower.residual[0], total = target, start, 0, 0.0, 0.0
    for a in range(MOST_WARPS):
        warp[a] = (a == 0) == (start == RAW)
    for a in range(MOST_WARPS):
        grower.residual[0] += warp[a] * dot(moments[a], warp, MOST_WARPS)
    for slot in range(n_parents):
        parent, grower.widths[slot] = grower.family[slot], 0
        wanted = grower.lengths[parent] if grower.is_label[parent] else min(grower.lengths[parent], 1)
        wanted *= not grower.is_optional[slot]
        width, _, charge = offer(grower, parent, np.int64(0), wanted) if wanted > 0 else (0, 0.0, 0.0)
        if width != wanted:
            return np.inf
        _accept(grower, slot, width)
        total += charge
    as_lines, latest, width = max(grower.residual[0], FINEST_VARIANCE), -1, 0
    for turn in range(2 * n_parents):
        slot, lead = turn if turn < n_parents else -1, 0.0
        # As the residual shrinks, the same curve gains more.
        growth = as_lines / max(grower.residual[0], FINEST_VARIANCE)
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
                _accept(grower, slot, width)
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
