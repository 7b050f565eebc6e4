"""Integrating one continuous unknown out of many rows, by Simpson's rule on panels that are halved where needed.

The variable of integration is the normal score of the unknown's level in its own family. That makes its prior standard
normal whatever its shape, and turns a spike or a rounded value into a stretch on which the integrand is smooth.
"""

import numpy as np

from .._utils._typing import Array
from ._groups import Columns, Group, Points
from ._normal import LOG_ROOT_TWO_PI
from ._weighting import inputs_of

_TAIL = np.array([5, 6, 8, 12, 24, 100, 1000])
_EDGES = np.concatenate([-_TAIL[::-1], np.linspace(-4.5, 4.5, 19), _TAIL])
_FIRST_SCORES = np.interp(np.arange(2 * len(_EDGES) - 1) / 2, np.arange(len(_EDGES)), _EDGES)
_SIMPSON, _LESS_TRAPEZOID = np.array([[1], [4], [1]]) / 6, np.array([[-1], [2], [-1]]) / 3
_MOST_HALVINGS = 30
_LEAP = 2.0  # of a child's residual from one node to the next, in which its peak could hide
_SCORE, _VALUE, _LOG_DENSITY, _RESIDUALS = 0, 1, 2, slice(3, None)  # what a node holds


def _evaluate(group: Group, given: Columns, rows: Array, scores: Array) -> Array:
    """Return nodes as (field, node, panel), for scores of shape (node, panel)."""
    network, flat = group.network, scores.ravel()
    columns = group.at_scores(given, np.tile(rows, len(scores)), flat[None])
    residuals = [
        network.local(child).residuals(columns[child], inputs_of(network, child, columns, len(flat)))
        for child in group.known
        if network.is_continuous[child]
    ]
    log_density = group.log_likelihood(columns, len(flat)) - flat * flat / 2 - LOG_ROOT_TWO_PI
    return np.array([flat, columns[group.unknown[0]], log_density, *residuals]).reshape(-1, *scores.shape)


def _are_coarse(panels: Array, row: Array, n_rows: int, tolerance: float, most_share: float) -> Array:
    """Mark the panels that could spoil a row's total, mean or quantiles, or that could hide a narrow peak."""
    peak = np.full(n_rows, np.finfo(float).min)
    np.maximum.at(peak, row, panels[_LOG_DENSITY].max(axis=0))
    heights = np.exp(panels[_LOG_DENSITY] - peak[row]) * (panels[_SCORE, 2] - panels[_SCORE, 0])

    def summed(terms: Array) -> Array:
        return np.bincount(row, (_SIMPSON * terms).sum(axis=0), n_rows)[row]

    heights /= summed(heights)
    values = np.where(heights > 0, panels[_VALUE], 0)
    moments = heights * (values - summed(heights * values))
    # The floor keeps the rounding of a certain value from counting as its spread.
    moments /= summed(np.abs(moments) + 1e-9 * heights * np.abs(values))
    error = np.fmax(*(np.abs((_LESS_TRAPEZOID * terms).sum(axis=0)) for terms in (heights, moments)))
    before, after = panels[_RESIDUALS, :-1], panels[_RESIDUALS, 1:]
    leaps = ((before * after <= 0) & (np.abs(after - before) > _LEAP)).any(axis=(0, 1))
    is_in_reach = panels[_SCORE, 1] ** 2 / 2 < 50 + np.abs(peak[row])
    return (error > tolerance) | (heights[1] > most_share) | (leaps & is_in_reach)


def grid_points(group: Group, given: Columns, n_rows: int, tolerance: float, most_share: float) -> Points:
    """No panel is left with an error above ``tolerance``, or a weight above ``most_share``, of its row's total."""
    nodes = _evaluate(group, given, np.arange(n_rows), np.repeat(_FIRST_SCORES[:, None], n_rows, axis=1))
    panels = np.stack([nodes[:, :-1:2], nodes[:, 1::2], nodes[:, 2::2]], axis=1).reshape(len(nodes), 3, -1)
    row, finished = np.tile(np.arange(n_rows), len(_EDGES) - 1), []
    for _ in range(_MOST_HALVINGS):
        is_coarse = _are_coarse(panels, row, n_rows, tolerance, most_share)
        if not is_coarse.any():
            break
        # A fine panel is judged again while its row goes on, since the row's total may yet shrink.
        goes_on = (np.bincount(row[is_coarse], minlength=n_rows) > 0)[row]
        finished.append((row[~goes_on], panels[:3, :, ~goes_on]))
        kept, coarse, own = goes_on & ~is_coarse, panels[:, :, is_coarse], row[is_coarse]
        quarters = _evaluate(group, given, own, (coarse[_SCORE, :-1] + coarse[_SCORE, 1:]) / 2)
        halves = (np.stack([coarse[:, k], quarters[:, k], coarse[:, k + 1]], axis=1) for k in (0, 1))
        panels, row = np.concatenate([panels[:, :, kept], *halves], axis=2), np.concatenate([row[kept], own, own])
    row, panels = (np.concatenate(parts, axis=-1) for parts in zip(*finished, (row, panels[:3])))
    order = row.argsort(kind="stable")
    row, panels = row[order], panels[:, :, order]
    log_weights = panels[_LOG_DENSITY] + np.log(_SIMPSON * (panels[_SCORE, 2] - panels[_SCORE, 0]))
    values = {group.unknown[0]: panels[_VALUE].T.ravel()}
    return Points(row.repeat(3), values, log_weights.T.ravel(), np.full(n_rows, np.inf))
