"""The warps of each measurement as a child: itself, and ramps whose sum is its normal score.

A rounded value, or an atom, stands for an interval. Its row holds each line's mean over that interval, and the child's
moments hold the variance within it too, the *blur*. So no fit is rewarded for predicting more digits than there are.
"""

from typing import NamedTuple

import numpy as np

from .._runtime._records import by_reference
from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._margins import Margin, locate
from ._bases import FIRST_SMOOTH, RAW, SCORED, Bases, Moments, stack

_RAMP_ENDS = np.array([-1.5, -0.7, 0.0, 0.7, 1.5])
MOST_WARPS = len(_RAMP_ENDS) + 2
_ROWS_PER_RAMP_END = 40


@by_reference
class Lines(NamedTuple):
    """Variable v as a parent is *source* v, and as a child source v + p."""

    cells: Array
    fractions: Array
    row_of: Array  # by source, its row in those two
    heights: Array
    starts: Array  # by source, of its rows in ``heights``
    n_knots: Array
    weights: Array


@by_reference
class Children(NamedTuple):
    """Each array has an entry for each variable."""

    n_rows: Array
    moments: Array  # (variable, warp, warp), with the blur
    blurs: Array  # (variable, RAW or SCORED)
    ramp_shares: Array  # (variable, warp), of the rows
    log_slopes: Array  # (variable, RAW or SCORED): the mean over the rows, against the standardised value
    n_cells: Array
    starts: Array  # a mask of RAW and SCORED: the warps from which a fit may start
    levers: Array  # (variable, 2, row): the two uncorrelated, standardised lines that serve for spread and products
    n_levers: Array


class Targets(NamedTuple):
    lines: Lines
    children: Children
    margins: dict[int, Margin]  # of the rows in which the child was not set
    lever_heights: list[Array]


def _ramps(scores: Array, total: float) -> Array:
    """Return lines that each rise with the score over one stretch of cells, and are level elsewhere."""
    choices = _RAMP_ENDS[[2]], _RAMP_ENDS[[1, 3]], _RAMP_ENDS[[1, 2, 3]], _RAMP_ENDS
    wanted = choices[int(min(max(total // _ROWS_PER_RAMP_END, 1), 4)) - 1]
    ends = np.unique([0, *np.abs(scores[:, None] - wanted).argmin(axis=0), len(scores) - 1])
    return scores.clip(scores[ends[:-1], None], scores[ends[1:], None])


def _levers(bases: Bases, variable: int) -> Array:
    terms, first, n_knots = bases.terms, bases.starts[variable], len(bases.knots[variable])
    length = terms.lengths[variable]
    if terms.is_label[variable]:
        chosen = list(range(length if length <= 2 else 0))
    else:
        chosen = [SCORED, FIRST_SMOOTH][: max(length, 0)]
    heights = terms.heights[first + np.array(chosen, int), :n_knots]
    if not chosen:
        return heights
    moments = Moments(terms.cells[variable], terms.fractions[variable], terms.weights[0], n_knots)
    heights = moments.standardised(heights)
    heights[1:] -= moments.covariance(heights[1:], heights[:1]) * heights[0]
    return moments.standardised(heights[np.diag(moments.covariance(heights, heights)) > 1e-3])


def make_targets(dataset: Dataset, bases: Bases) -> Targets:
    terms, measurements, (p, n_rows) = bases.terms, dataset.measurements, dataset.codes.shape
    assert measurements is not None
    pairs, by_warp = np.zeros((2, p, 2)), np.zeros((p, MOST_WARPS))
    n_cells, starts, n_levers = np.zeros((3, p), np.int64)
    children = Children(
        terms.weights.sum(axis=1)[terms.regime_of],
        np.zeros((p, MOST_WARPS, MOST_WARPS)),
        pairs[0],
        by_warp,
        pairs[1],
        n_cells,
        starts,
        np.empty((p, 2, n_rows)),
        n_levers,
    )
    row_of, blocks, margins = np.tile(np.arange(p), 2), [np.empty((0, 1))] * p, {}
    places: list[tuple[Array, Array]] = []
    for column, v in enumerate(dataset.continuous):
        margin, place = measurements.margins[column], (terms.cells[v], terms.fractions[v])
        if dataset.is_set is not None and terms.regime_of[v]:
            margin, row_of[p + v] = measurements.margin_within(column, ~dataset.is_set[v]), p + len(places)
            cells, fractions = locate(margin.knots, measurements.values[column])
            places.append(place := (cells.astype(np.int16), np.where(dataset.is_set[v], 0, fractions)))
        moments = Moments(*place, terms.weights[terms.regime_of[v]], len(margin.knots))
        value = (margin.knots - measurements.scales.mean[column]) / measurements.scales.deviation[column]
        margins[v], blocks[v] = margin, moments.centred(np.vstack([value, _ramps(margin.scores, moments.total)]))
        rises, n = np.diff(blocks[v]), len(blocks[v])
        blur = (rises * moments.masses * (margin.widths / np.diff(margin.knots)) ** 2 / 12) @ rises.T
        children.moments[v, :n, :n] = covariance = moments.covariance(blocks[v], blocks[v]) + blur
        children.blurs[v], children.ramp_shares[v, 1:n] = (
            (blur[0, 0], blur[1:, 1:].sum()),
            (rises[1:] > 0) @ moments.masses,
        )
        children.log_slopes[v, SCORED] = moments.masses @ np.log(
            np.diff(margin.scores) / np.maximum(np.diff(value), 1e-300)
        )
        n_cells[v] = len(margin.atoms)
        differ = covariance[0, 1:].sum() ** 2 < 0.994 * covariance[0, 0] * covariance[1:, 1:].sum()
        starts[v] = (not margin.is_spiked) << RAW | (differ or margin.is_spiked) << SCORED
    lever_heights = [_levers(bases, v) for v in range(p)]
    for v, heights in enumerate(lever_heights):
        n_levers[v], padded = len(heights), np.pad(heights, ((0, 0), (0, 1)))
        for out, line in zip(children.levers[v], padded):
            out[:] = line[terms.cells[v]] + terms.fractions[v] * np.diff(line)[terms.cells[v]]
    cells, fractions = (
        np.vstack([own, *(place[i] for place in places)]) if places else own
        for i, own in enumerate((terms.cells, terms.fractions))
    )
    lines = Lines(
        cells,
        fractions,
        row_of,
        stack([terms.heights[:-1, :-1], *blocks]),
        np.array([*bases.starts, *(bases.starts[-1] + np.cumsum(list(map(len, blocks))))]),
        np.array([*map(len, bases.knots), *(heights.shape[1] for heights in blocks)]),
        terms.weights,
    )
    return Targets(lines, children, margins, lever_heights)
