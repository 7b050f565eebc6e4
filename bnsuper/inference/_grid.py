"""Integrating one continuous unknown out of many rows, by Simpson's rule on panels that are halved where needed.

The variable of integration is the normal score of the unknown's level in its own family. That makes its prior standard
normal whatever its shape, and turns a spike or a rounded value into a stretch on which the integrand is smooth.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, kernel, subkernel
from .._runtime._vector import exp
from .._utils._typing import Array
from ..stats.gaussian._normal import LOG_ROOT_TWO_PI
from ._groups import Columns, Group, Points
from ._weighting import inputs_of

_TAIL = np.array([5, 6, 8, 12, 24, 100, 1000])
_EDGES = np.concatenate([-_TAIL[::-1], np.linspace(-4.5, 4.5, 19), _TAIL])
_FIRST_SCORES = np.interp(np.arange(2 * len(_EDGES) - 1) / 2, np.arange(len(_EDGES)), _EDGES)
_N_FIRST = len(_FIRST_SCORES)
_MOST_HALVINGS = 30
_LEAP = 2.0  # of a child's residual from one node to the next, in which its peak could hide
_SCORE, _VALUE, _LOG_DENSITY, _HEIGHT, _RESIDUALS = range(5)  # the fields of a node; each child has a residual
_OWNER, _NEXT = range(2)


class _Nodes(NamedTuple):
    """Each row's nodes form a list, which starts among the first nodes and ends in -1. A *panel* is three in a row."""

    fields: Array  # (field, node)
    links: Array  # (_OWNER or _NEXT, node)

    def with_room(self, n_used: int) -> "_Nodes":
        """Halving every panel would nearly double the nodes."""
        if self.links.shape[1] >= 2 * n_used:
            return self
        larger = _Nodes(np.empty((len(self.fields), 6 * n_used)), np.empty((2, 6 * n_used), np.int64))
        larger.fields[:, :n_used], larger.links[:, :n_used] = self.fields[:, :n_used], self.links[:, :n_used]
        return larger


@inlined
def _height(log_ratio: float) -> float:
    return exp(log_ratio) if log_ratio > -200 else 0.0


@subkernel
def _weigh_row(fields: Array, following: Array, head: int) -> tuple[float, float, float, float]:
    """Fill the heights. Return the peak log-density, and the total, mean and mean absolute deviation of the values."""
    scores, values, logs, heights = fields[_SCORE], fields[_VALUE], fields[_LOG_DENSITY], fields[_HEIGHT]
    peak, node = -1e300, head
    while node >= 0:
        peak, node = logs[node] if logs[node] > peak else peak, following[node]
    total = mean = deviation = 0.0
    left, heights[head] = head, _height(logs[head] - peak)
    while following[left] >= 0:
        middle = following[left]
        right = following[middle]
        heights[middle], heights[right] = _height(logs[middle] - peak), _height(logs[right] - peak)
        for node in (left, middle, right):
            share = heights[node] * (scores[right] - scores[left]) * (4 / 6 if node == middle else 1 / 6)
            total, mean = total + share, mean + (share * values[node] if share else 0.0)
        left = right
    mean, left = mean / total, head
    while following[left] >= 0:
        middle = following[left]
        right = following[middle]
        for node in (left, middle, right):
            share = heights[node] * (scores[right] - scores[left]) * (4 / 6 if node == middle else 1 / 6)
            # The floor keeps the rounding of a certain value from counting as its spread.
            deviation += share * (abs(values[node] - mean) + 1e-9 * abs(values[node])) if share else 0.0
        left = right
    return peak, total, mean, deviation / total


@subkernel
def _leaps(fields: Array, left: int, right: int) -> bool:
    """Tell whether a child's residual jumps across 0 between two nodes."""
    found = False
    for residuals in fields[_RESIDUALS:]:
        found |= residuals[left] * residuals[right] <= 0 and abs(residuals[right] - residuals[left]) > _LEAP
    return found


@kernel
def _halve(fields: Array, links: Array, rows: Array, n_used: int, tolerance: float, most_share: float) -> int:
    """Add nodes to the panels that could spoil a row's total, mean or quantiles, or that could hide a narrow peak.

    Return the new number of nodes. A fine panel is judged again while its row goes on, since the total may yet shrink.
    """
    following, scores, values, heights = links[_NEXT], fields[_SCORE], fields[_VALUE], fields[_HEIGHT]
    for row in rows:
        peak, total, mean, deviation = _weigh_row(fields, following, row * _N_FIRST)
        left, reach = row * _N_FIRST, math.sqrt(2 * (50 + abs(peak)))
        while following[left] >= 0:
            middle = following[left]
            right = following[middle]
            scale, error, moment = (scores[right] - scores[left]) / total, 0.0, 0.0
            for node in (left, middle, right):  # Simpson's rule less the trapezoid's
                part = heights[node] * scale * (2 / 3 if node == middle else -1 / 3)
                error, moment = error + part, moment + (part * (values[node] - mean) if heights[node] else 0.0)
            is_coarse = (
                abs(error) > tolerance or abs(moment) > tolerance * deviation or heights[middle] * scale > most_share
            )
            if is_coarse or (
                abs(scores[middle]) < reach and (_leaps(fields, left, middle) or _leaps(fields, middle, right))
            ):
                for node in (left, middle):
                    scores[n_used] = (scores[node] + scores[following[node]]) / 2
                    links[_OWNER, n_used], following[n_used], following[node] = row, following[node], n_used
                    n_used += 1
            left = right
    return n_used


@kernel
def _list_nodes(scores: Array, following: Array, n_rows: int, order: Array, widths: Array) -> None:
    """List the nodes row by row, each with its weight in Simpson's rule."""
    n = 0
    for row in range(n_rows):
        left, before = row * _N_FIRST, 0.0
        while following[left] >= 0:
            middle = following[left]
            width = scores[following[middle]] - scores[left]
            order[n], widths[n], order[n + 1], widths[n + 1] = left, (before + width) / 6, middle, width * 4 / 6
            left, before, n = following[middle], width, n + 2
        order[n], widths[n], n = left, before / 6, n + 1


def _sharp_cuts(group: Group) -> Array:
    """Return the unknown's cuts if a table rules out some of its bins."""
    network = group.network
    tables = (network.parameters[child] for child in group.known if not network.is_continuous[child])
    return network.cuts[group.unknown[0]] if any(not table.all() for table in tables) else np.empty(0)


def _evaluate(group: Group, given: Columns, rows: Array, fields: Array) -> None:
    """Fill the fields of some nodes from their scores."""
    network, scores, residuals = group.network, fields[_SCORE], iter(fields[_RESIDUALS:])
    columns, total = group.at_scores(given, rows, scores[None]), scores * scores / -2 - LOG_ROOT_TWO_PI
    for child in group.known:
        local, family = network.local(child), (columns[child], inputs_of(network, child, columns, len(rows)))
        if network.is_continuous[child]:
            logs, next(residuals)[:] = local.weigh(*family)
        else:
            logs = local.log_density(*family)
        total += logs
    for cut in _sharp_cuts(group):  # these count as leaps, lest a narrow range between two nodes be missed
        next(residuals)[:] = np.where(columns[group.unknown[0]] > cut, _LEAP, -_LEAP)
    fields[_VALUE], fields[_LOG_DENSITY] = columns[group.unknown[0]], np.fmax(total, -np.inf)


def grid_points(group: Group, given: Columns, n_rows: int, tolerance: float, most_share: float) -> Points:
    """No panel is left with an error above ``tolerance``, or a weight above ``most_share``, of its row's total."""
    n_fields = _RESIDUALS + np.count_nonzero(group.network.is_continuous[list(group.known)]) + len(_sharp_cuts(group))
    n_used = n_rows * _N_FIRST
    nodes, rows = _Nodes(np.empty((n_fields, 4 * n_used)), np.empty((2, 4 * n_used), np.int64)), np.arange(n_rows)
    nodes.fields[_SCORE, :n_used] = np.tile(_FIRST_SCORES, n_rows)
    nodes.links[:, :n_used] = rows.repeat(_N_FIRST), np.arange(1, n_used + 1)
    nodes.links[_NEXT, _N_FIRST - 1 : n_used : _N_FIRST] = -1
    _evaluate(group, given, nodes.links[_OWNER, :n_used], nodes.fields[:, :n_used])
    for _ in range(_MOST_HALVINGS):
        nodes = nodes.with_room(n_used)
        new = slice(n_used, n_used := _halve(*nodes, rows, n_used, tolerance, most_share))
        if not len(owners := nodes.links[_OWNER, new]):
            break
        _evaluate(group, given, owners, nodes.fields[:, new])
        rows = np.flatnonzero(np.bincount(owners))
    order, widths = np.empty(n_used, np.int64), np.empty(n_used)
    _list_nodes(nodes.fields[_SCORE], nodes.links[_NEXT], n_rows, order, widths)
    values, log_weights = nodes.fields[_VALUE][order], nodes.fields[_LOG_DENSITY][order] + np.log(widths)
    return Points(nodes.links[_OWNER][order], {group.unknown[0]: values}, log_weights, np.full(n_rows, np.inf))
