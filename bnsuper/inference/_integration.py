"""Integrating the unknown continuous variables out of each case of each block.

Each regression is one row of a least-squares problem, which Givens rotations make triangular: R x = d + z, with z
standard normal. No variance is ever subtracted from another, so the columns' scales and nearly exact relations cost
no digits. The binned variables come last in x, and are settled from the end. Each one's bins are weighed exactly, by
their mass and by the tables that it completes. With one such variable that is the answer. With more, all but one
are drawn at fixed quasi-random points, which is sequential importance sampling.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from .._runtime._jit import kernel, subkernel
from .._runtime._random import uniform_at
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats.gaussian._normal import LOG_ROOT_TWO_PI, log_mass, truncated_moments, truncated_quantile
from ._blocks import BINNED, FREE, Blocks
from ._families import FlatNetwork, log_table, parameters_at, regress

MOST_POINTS = 2**12
_ENOUGH = 50.0  # effective points, short of which their number is doubled


@by_reference
class Work(NamedTuple):
    points: Array  # (point, dimension)
    place: Array  # per variable: its position in x, or -1
    last_parent: Array  # per family of the block: the position whose bin completes its table, or -1
    member: Array  # per position: the variable
    centre: Array  # per position: the value that x is measured from
    triangle: Array  # R, then d as a last column
    line: Array  # the equation being rotated in
    x: Array
    z: Array
    mean_z: Array
    loadings: Array  # of the target on z
    bins: Array  # (bin, [weight, low z, high z])


@by_reference
class Cases(NamedTuple):
    starts: Array  # per block
    fewest_points: Array  # per block
    most_points: Array  # per block
    stride: int  # from one row's first point to the next row's
    log_weights: Array
    n_effective: Array  # infinite if exact
    moments: Array  # (row, [mean, variance]) of the target, whose block must have one case
    pieces: Array  # (piece, [row, log weight, centre, slope, noise, low z, high z]) of the target; see _mixture.py
    n_pieces: Array


@cache
def _points() -> Array:
    return (qmc.Sobol(16, scramble=False).random(MOST_POINTS) + np.random.RandomState(0).random_sample(16)) % 1


def make_work(families: FlatNetwork, blocks: Blocks) -> Work:
    n, n_variables = blocks.n_unknown.max(), len(families.n_states)
    points = _points() if blocks.n_binned.max() > 1 else np.empty((0, 0))
    place, last_parent, member = np.full((3, n_variables), -1)
    centre, line, x, z, mean_z, loadings = np.zeros((6, n + 1))
    triangle, bins = np.empty((n, n + 1)), np.empty((families.n_states.max(), 3))
    return Work(points, place, last_parent, member, centre, triangle, line, x, z, mean_z, loadings, bins)


@subkernel
def _place_members(families: FlatNetwork, blocks: Blocks, work: Work, block: int) -> None:
    """Put children before parents, which leaves the equations of the unknowns nearly triangular already."""
    first = blocks.family_starts[block]
    binned_end = blocks.n_unknown[block]
    free_end = binned_end - blocks.n_binned[block]
    for f in range(first, blocks.family_starts[block + 1]):
        variable, last = blocks.family[f], -1
        if blocks.role[f] == FREE:
            free_end -= 1
            work.place[variable], work.member[free_end] = free_end, variable
        elif blocks.role[f] == BINNED:
            binned_end -= 1
            work.place[variable], work.member[binned_end] = binned_end, variable
        elif not families.is_continuous[variable]:
            for k in range(families.parent_starts[variable], families.parent_starts[variable + 1]):
                place = work.place[families.parents[k]]
                if place >= 0 and (last < 0 or place < last):
                    last = place
        work.last_parent[f - first] = last


@subkernel
def _triangulate(families: FlatNetwork, blocks: Blocks, work: Work, block: int, row: Array) -> float:
    """Fill R and d, and return the log of the integral of the block's regressions."""
    n, triangle, line, total = blocks.n_unknown[block], work.triangle, work.line, 0.0
    for j in range(n):
        for k in range(j, n + 1):
            triangle[j, k] = 0.0
    for f in range(blocks.family_starts[block], blocks.family_starts[block + 1]):
        variable = blocks.family[f]
        if not families.is_continuous[variable]:
            continue
        at = parameters_at(families, variable, row)
        mean, std = regress(families, variable, row, at)
        for k in range(n):
            line[k] = 0.0
        if work.place[variable] >= 0:
            row[variable] = work.centre[work.place[variable]] = mean
            line[work.place[variable]] = 1 / std
        line[n] = (mean - row[variable]) / std
        for k in range(families.parent_starts[variable], families.parent_starts[variable + 1]):
            if families.is_continuous[families.parents[k]]:
                at += 1
                if work.place[families.parents[k]] >= 0:
                    line[work.place[families.parents[k]]] = -families.parameters[at] / std
        for j in range(n):
            if line[j] != 0:
                length = math.hypot(triangle[j, j], line[j])
                cos, sin = triangle[j, j] / length, line[j] / length
                for k in range(j, n + 1):
                    triangle[j, k], line[k] = cos * triangle[j, k] + sin * line[k], cos * line[k] - sin * triangle[j, k]
        total -= 0.5 * line[n] * line[n] + math.log(std) + LOG_ROOT_TWO_PI
    for j in range(n):
        total += LOG_ROOT_TWO_PI - math.log(triangle[j, j])
    return total


@subkernel
def _solve_for(work: Work, j: int, n: int, z: float) -> float:
    value = work.triangle[j, n] + z
    for k in range(j + 1, n):
        value -= work.triangle[j, k] * work.x[k]
    return value / work.triangle[j, j]


@subkernel
def _load_target(work: Work, place: int, n: int, n_free: int) -> tuple[float, float]:
    """Write the target as a sum over z. Return its constant, and the variance that the free variables add."""
    constant, variance = work.centre[place], 0.0
    for j in range(n):
        loading = 1.0 if j == place else 0.0
        for k in range(place, j):
            loading -= work.loadings[k] * work.triangle[k, j]
        loading = work.loadings[j] = loading / work.triangle[j, j]
        constant += loading * work.triangle[j, n]
        variance += loading * loading if j < n_free else 0.0
    return constant, variance


@subkernel
def _log_tables(families: FlatNetwork, blocks: Blocks, work: Work, block: int, row: Array, position: int) -> float:
    first, total = blocks.family_starts[block], 0.0
    for f in range(first, blocks.family_starts[block + 1]):
        if work.last_parent[f - first] == position and not families.is_continuous[blocks.family[f]]:
            total += log_table(families, blocks.family[f], row)
    return total


@subkernel
def _weigh_point(families: FlatNetwork, blocks: Blocks, work: Work, block: int, row: Array, point: int) -> float:
    """Draw z for all the binned variables but one, whose bins are left in ``work``. Return the log weight."""
    n, bins, log_weight = blocks.n_unknown[block], work.bins, 0.0
    n_free = n - blocks.n_binned[block]
    for j in range(n - 1, n_free - 1, -1):
        variable, expected, peak, total = work.member[j], _solve_for(work, j, n, 0.0), -np.inf, 0.0
        n_bins, first = families.n_states[variable], families.bound_starts[variable]
        for b in range(n_bins):
            row[variable] = families.bounds[first + b + 1]  # which lies in the bin
            bins[b, 1] = (families.bounds[first + b] - work.centre[j] - expected) * work.triangle[j, j]
            bins[b, 2] = (row[variable] - work.centre[j] - expected) * work.triangle[j, j]
            bins[b, 0] = log_mass(bins[b, 1], bins[b, 2]) + _log_tables(families, blocks, work, block, row, j)
            peak = max(peak, bins[b, 0])
        if peak == -np.inf:
            return peak
        for b in range(n_bins):
            bins[b, 0] = math.exp(bins[b, 0] - peak)
            total += bins[b, 0]
        for b in range(n_bins):
            bins[b, 0] /= total
        log_weight += peak + math.log(total)
        if j > n_free:
            axis, picked, share = n - 1 - j, 0, 0.0
            left = work.points[point, axis] if axis < work.points.shape[1] else uniform_at(axis, point)
            for b in range(n_bins):
                if bins[b, 0] > 0 and left >= 0:
                    picked, share = b, left / bins[b, 0]
                    left -= bins[b, 0]
            row[variable] = families.bounds[first + picked + 1]
            work.z[j] = truncated_quantile(bins[picked, 1], bins[picked, 2], share)
            work.x[j] = expected + work.z[j] / work.triangle[j, j]
    return log_weight


@subkernel
def _add_piece(
    cases: Cases, i: int, log_weight: float, centre: float, slope: float, variance: float, low: float, high: float
) -> None:
    if len(cases.pieces):
        piece = cases.pieces[cases.n_pieces[0]]
        piece[0], piece[1], piece[2], piece[3] = i, log_weight, centre, slope
        piece[4], piece[5], piece[6] = math.sqrt(variance), low, high
        cases.n_pieces[0] += 1


@kernel
def integrate_blocks(
    families: FlatNetwork,
    blocks: Blocks,
    work: Work,
    cases: Cases,
    rows: Array,
    target: int,
    wants_means: bool,
    first: int,
) -> int:
    """Weigh the cases of some blocks from ``first`` on, and return the next block.

    The gaps in ``rows`` are scratch space. With ``wants_means``, a block of one case leaves its means there.
    """
    effort = 0
    for block in range(first, len(blocks.row)):
        if effort > 10**7:
            return block
        i, n = blocks.row[block], blocks.n_unknown[block]
        row, n_free = rows[i], n - blocks.n_binned[block]
        size = blocks.family_starts[block + 1] - blocks.family_starts[block]
        _place_members(families, blocks, work, block)
        is_asked = target >= 0 and work.place[target] >= 0
        for case in range(cases.starts[block], cases.starts[block + 1]):
            rest = case - cases.starts[block]
            for k in range(blocks.scope_starts[block + 1] - 1, blocks.scope_starts[block] - 1, -1):
                row[blocks.scope[k]] = rest % families.n_states[blocks.scope[k]]
                rest //= families.n_states[blocks.scope[k]]
            log_weight = _triangulate(families, blocks, work, block, row)
            log_weight += _log_tables(families, blocks, work, block, row, np.int64(-1))
            constant, variance = _load_target(work, work.place[target], n, n_free) if is_asked else (0.0, 0.0)
            for j in range(n):
                work.mean_z[j] = 0.0
            # Running sums over the points, relative to the heaviest so far.
            peak, total, squares, mean, spread = -np.inf, 0.0, 0.0, 0.0, 0.0
            n_points, planned = np.int64(0), cases.fewest_points[block] if n > n_free else 0
            while n_points < planned:
                weight = _weigh_point(families, blocks, work, block, row, (i * cases.stride + n_points) % MOST_POINTS)
                n_points += 1
                if weight > peak:
                    shrink, peak = math.exp(peak - weight), weight
                    total, squares = total * shrink, squares * shrink * shrink
                if weight > -np.inf:
                    relative = math.exp(weight - peak)
                    total, squares = total + relative, squares + relative * relative
                    drawn, slope, seen = 0.0, work.loadings[n_free], total - relative
                    for j in range(n_free + 1, n):
                        work.mean_z[j] += relative / total * (work.z[j] - work.mean_z[j])
                        drawn += work.loadings[j] * work.z[j]
                    for b in range(families.n_states[work.member[n_free]] if is_asked or wants_means else 0):
                        part, low, high = relative * work.bins[b, 0], work.bins[b, 1], work.bins[b, 2]
                        if part > 0:
                            seen += part
                            z, z_variance = truncated_moments(low, high)
                            work.mean_z[n_free] += part / seen * (z - work.mean_z[n_free])
                            step, share = drawn + slope * z - mean, part / seen
                            mean += share * step
                            spread += share * (slope * slope * z_variance + (1 - share) * step * step - spread)
                            if is_asked:
                                _add_piece(
                                    cases, i, peak + math.log(part), constant + drawn, slope, variance, low, high
                                )
                if n_points == planned and planned < cases.most_points[block] and total * total <= _ENOUGH * squares:
                    planned *= 2
            effort += size * (1 + n * n // 8 + 10 * n_points * (n - n_free))
            if n > n_free:
                log_weight += peak + math.log(total / n_points) if total > 0 else -np.inf
            elif is_asked:
                _add_piece(cases, i, 0.0, constant, 0.0, variance, -np.inf, np.inf)
            cases.log_weights[case] = log_weight
            cases.n_effective[case] = total * total / squares if n_points > 1 and total > 0 else np.inf
            if is_asked:
                cases.moments[i, 0], cases.moments[i, 1] = constant + mean, variance + spread
            for j in range(n - 1 if wants_means else -1, -1, -1):
                work.x[j] = _solve_for(work, j, n, work.mean_z[j])
                row[work.member[j]] = work.centre[j] + work.x[j]
        for j in range(n):
            work.place[work.member[j]] = -1
    return len(blocks.row)
