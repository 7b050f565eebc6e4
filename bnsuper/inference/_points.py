"""Choosing how to weigh a group's unknowns: by a sum, on a grid, or by sampling."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ._grid import grid_points
from ._groups import Columns, Group, Points
from ._importance import annealed_points, sampled_points
from ._solving import pool

_MOST_SUMMED = 2**12  # configurations of a group that is all discrete
_MOST_CASES = 32  # the same, where each needs an integral
_CHUNK_CELLS = 2**20
_ENOUGH = 1 / 16  # the effective share of the points, short of which a row is annealed


class Effort(NamedTuple):
    tolerance: float  # of a grid
    most_share: float
    n_points: int  # of a sample; a power of 2


FOR_MEANS, FOR_QUANTILES, CAREFUL = Effort(5e-4, 1.0, 2**10), Effort(1e-4, 2e-3, 2**12), Effort(1e-7, 1e-4, 2**15)


def _count_cases(group: Group) -> int:
    network = group.network
    return math.prod(int(network.n_states[v]) for v in group.unknown if not network.is_continuous[v])


def can_enumerate(group: Group) -> bool:
    """Whether every configuration of the discrete unknowns is tried."""
    is_mixed = group.network.is_continuous[list(group.unknown)].any()
    return len(group.unknown) == 1 or _count_cases(group) <= (_MOST_CASES if is_mixed else _MOST_SUMMED)


def is_sum(group: Group) -> bool:
    return can_enumerate(group) and not group.network.is_continuous[list(group.unknown)].any()


def _integrate(group: Group, given: Columns, n_rows: int, n_cases: int, effort: Effort) -> Points:
    """Each of the caller's rows has become ``n_cases`` of these."""
    if not group.unknown:
        return Points(np.arange(n_rows), {}, group.log_likelihood(given, n_rows), np.full(n_rows, np.inf))
    if len(group.unknown) == 1 and group.network.is_continuous[group.unknown[0]]:
        return grid_points(group, given, n_rows, effort.tolerance, effort.most_share)
    points = sampled_points(group, given, n_rows, effort.n_points)
    totals = pool(points.log_weights, np.ones(len(points.row)), points.starts)[0]
    shares = pool(totals, points.n_effective, np.arange(0, n_rows + 1, n_cases))[2]
    for row in np.flatnonzero(shares**2 * _ENOUGH * effort.n_points > points.n_effective).tolist():
        better = annealed_points(group, given, row, effort.n_points)
        if better.n_effective[0] > points.n_effective[row] and better.log_weights[0] > -np.inf:
            own = slice(row * effort.n_points, (row + 1) * effort.n_points)
            points.log_weights[own], points.n_effective[row] = better.log_weights, better.n_effective[0]
            for variable, column in better.values.items():
                points.values[variable][own] = column
    return points


class Posterior(NamedTuple):
    """Weighted values of a group's unknowns in some rows."""

    rows: Array
    log_totals: Array
    n_effective: Array
    owner: Array  # of each point: its position in ``rows``
    shares: Array  # they sum to 1 in each row that is possible
    values: dict[int, Array]

    def total(self, terms: Array) -> Array:
        return np.bincount(self.owner, np.where(self.shares > 0, self.shares * terms, 0), len(self.rows))

    def moments(self, variable: int) -> tuple[Array, Array]:
        mean = self.total(self.values[variable])
        return mean, np.sqrt(self.total((self.values[variable] - mean[self.owner]) ** 2))

    def probabilities(self, cells: Array, n_cells: int) -> Array:
        """Return (row, cell), given the cell of each point."""
        places = self.owner * n_cells + cells.astype(np.int64)
        return np.bincount(places, self.shares, len(self.rows) * n_cells).reshape(-1, n_cells)

    def quantiles(self, variable: int, levels: Array) -> Array:
        """Return (row, level). Each is the value at some point, so that whole numbers stay whole."""
        ends, answers = self.owner.searchsorted(np.arange(1, len(self.rows))), []
        for values, shares in zip(np.split(self.values[variable], ends), np.split(self.shares, ends)):
            order = values.argsort(kind="stable")
            answers.append(values[order[shares[order].cumsum().searchsorted(levels).clip(max=len(order) - 1)]])
        return np.array(answers)


def weigh_group(group: Group, values: Array, rows: Array, effort: Effort, target: int = -1) -> Iterator[Posterior]:
    """Answer for a few rows at a time. A discrete ``target`` is always summed over, never sampled."""
    network, is_small = group.network, can_enumerate(group)
    summed = [v for v in group.unknown if not network.is_continuous[v] and (is_small or v == target)]
    rest = Group(network, tuple(v for v in group.unknown if v not in summed), (*summed, *group.known))
    shape = network.n_states[summed].tolist()
    n_cases = math.prod(shape)
    # Constants may outnumber the axes that numpy allows an array.
    cases = np.array(list(itertools.product(*map(range, shape))), float).T
    n_points = effort.n_points // (1 if len(rest.unknown) > 1 else 2) if rest.unknown else 1
    step = max(_CHUNK_CELLS // (n_cases * n_points * (len(group.families) + 4)), 1)
    for chunk in (rows[start : start + step] for start in range(0, len(rows), step)):
        given = group.given(values, chunk.repeat(n_cases)) | dict(zip(summed, np.tile(cases, len(chunk))))
        with np.errstate(all="ignore"):  # far points overflow, and impossible ones have no logarithm
            points = _integrate(rest, given, len(chunk) * n_cases, n_cases, effort)
            totals, _, within = pool(points.log_weights, np.ones(len(points.row)), points.starts)
            log_totals, n_effective, shares = pool(totals, points.n_effective, np.arange(len(chunk) + 1) * n_cases)
        columns = points.values | {variable: given[variable][points.row] for variable in summed}
        yield Posterior(chunk, log_totals, n_effective, points.row // n_cases, within * shares[points.row], columns)
