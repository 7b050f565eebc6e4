"""A measurement on lines and offsets of many weak parents, shrunk together (Hoerl and Kennard, 1970).

    minimise |child - intercept - features · slopes|² + strength |slopes|²

The strength is that of the greatest marginal likelihood. The result is stored as a linear or a flexible family.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtr

from .._utils._typing import Array
from ..data._margins import Margin, has_clusters, make_margin
from ..data._piles import LEAST_OTHER_ROWS, Pile, split_pile
from ..data._ties import Ties
from ..stats._statistics import Statistics
from ..stats.smooth._bases import RAW, term_values
from ._additive import Additive, fitted_curve
from ._curve import Curve
from ._flexible import Flexible
from ._linear import Linear
from ._local import LocalModel, count_parent_states
from ._mixtures import Hurdle
from ._nearest_line import NearestLine
from ._shape import Normal
from ._transformation import Transformation

_MOST_FEATURES = 2000  # the work grows with their cube
_STRENGTHS = np.geomspace(1e-6, 1e3, 46)  # for each row
_N_GROUPS = 32  # of rows with like predictions, which stand for all of them in a calibration


def _shrunken_slopes(features: Array, values: Array, weights: Array) -> tuple[Array, float, float]:
    """Take centred features and values. Return the slopes, the errors' deviation and the effective parameters."""
    n_rows, weighted = weights.sum(), features * weights
    spectrum, axes = np.linalg.eigh(weighted @ features.T)
    spectrum, along, strengths = spectrum.clip(0), axes.T @ (weighted @ values), n_rows * _STRENGTHS[:, None]
    left = np.maximum(weights @ values**2 - (along**2 / (spectrum + strengths)).sum(axis=1), 1e-12 * n_rows)
    best = np.argmin(n_rows * np.log(left) + np.log1p(spectrum / strengths).sum(axis=1))
    shrunk = 1 / (spectrum + strengths[best])
    return axes @ (along * shrunk), math.sqrt(left[best] / n_rows), float(spectrum @ shrunk)


def _model(margin: Margin, pile: tuple[Pile, float] | None, curves: Sequence[Curve], deviation: float) -> tuple:
    """Return a body whose warp is the value itself, and any hurdle, which gives an inner pile a constant share."""
    warp = Curve(margin.knots[[0, -1]], margin.knots[[0, -1]])
    body = Transformation(margin, warp, Additive(tuple(curves), ()), (None,) * len(curves), deviation, Normal())
    if pile is None:
        return body, None
    level = Additive((Curve(np.arange(2.0), np.zeros(2)),) * len(curves), ())
    return body, Hurdle(body, pile[0], math.log(pile[1] / (1 - pile[1])), level)


def _calibration(ties: Ties, predicted: Array, weights: Array, deviation: float) -> tuple:
    """A floor or a pile bends a regression's mean. Stretch and shift its predictions until that is made good.

    The mean, its slope on the predictions, and the shares of a floor and a cap then agree with the rows.
    """
    mean, split, pile = np.average(ties.levels, weights=ties.counts), split_pile(ties), None
    scale, total = math.sqrt(np.average((ties.levels - mean) ** 2, weights=ties.counts)), ties.counts.sum()
    ends, shares = ties.levels[[0, -1]][ties.is_spike[[0, -1]]], ties.counts[[0, -1]][ties.is_spike[[0, -1]]] / total
    if split is not None and not split[0].side:
        pile, ties = (split[0], 1 - split[1].counts.sum() / total), split[1]
    margin, order = make_margin(ties), predicted.argsort()
    below, sums = (np.append(0, part[order].cumsum()) / weights.sum() for part in (weights, weights * predicted))
    sizes = np.full(_N_GROUPS, 1 / _N_GROUPS)
    points = (np.diff(np.interp(np.linspace(0, 1, _N_GROUPS + 1), below, sums)) / sizes)[None]

    def unpack(x: Array) -> tuple[float, float, float]:  # each is near 1, where relative steps suit it
        return mean + scale * (x[0] - 1), x[1], deviation * x[2]

    def misses(x: Array) -> Array:
        shift, stretch, spread = unpack(x)
        body, hurdle = _model(
            margin, pile, [Curve(np.array([0, scale]), shift + np.array([0, stretch * scale]))], spread
        )
        whole = hurdle or body
        errors = (np.multiply(*whole.nodes(points)).sum(axis=1) - mean - points[0]) / scale
        at_ends = [sizes @ np.diff(ndtr(whole.end_scores(np.full(len(sizes), end), points)), axis=0)[0] for end in ends]
        slope = sizes @ (errors * points[0]) / (math.sqrt(sizes @ points[0] ** 2) + 1e-6 * scale)
        by_share = (at_ends - shares) / np.sqrt(shares * (1 - shares))
        return np.array([sizes @ errors, slope, *(by_share if len(ends) else [x[2] - 1]), 1e-3 * (x[1] - 1)])

    return (
        margin,
        pile,
        *unpack(least_squares(misses, np.ones(3), bounds=([-np.inf, 0, 1e-3], np.inf), diff_step=0.02).x),
    )


def _suits_least_squares(ties: Ties) -> bool:
    """Normal errors cannot describe clusters or far values, and a few rows beside a pile calibrate nothing."""
    beside_pile = ties.counts.sum() - (ties.counts * ties.is_spike).max(initial=0)
    is_few = ties.is_spike.any() and beside_pile < LEAST_OTHER_ROWS
    if len(ties.levels) < 2 or is_few:
        return False
    return not has_clusters(ties) and bool(np.isinf(make_margin(ties).fences).all())


def fit_ridge(statistics: Statistics, child: int, parents: Sequence[int]) -> LocalModel | None:
    """Fit to complete rows. Each parent must have a term, as a constant and a label with very many states have not."""
    dataset, terms, scales = statistics.dataset, statistics.bases.terms, statistics.measurements.scales
    own_terms = [terms.sequences[u, RAW, : terms.lengths[u] if terms.is_label[u] else 1] for u in parents]
    weights, column = dataset.own_weights(child), dataset.column_of[child]
    ties = statistics.measurements.ties(column, weights > 0)
    if not 0 < sum(map(len, own_terms)) <= _MOST_FEATURES or not _suits_least_squares(ties):
        return None
    owners = np.repeat(parents, list(map(len, own_terms)))
    features = term_values(terms, owners, np.concatenate(own_terms))
    centres, values = np.average(features, axis=1, weights=weights), statistics.measurements.values[column]
    features, mean, scale = features - centres[:, None], np.average(values, weights=weights), scales.deviation[column]
    slopes, deviation, n_slopes = _shrunken_slopes(features, (values - mean) / scale, weights)
    slopes, deviation, curves, effects = slopes * scale, deviation * scale, [], []
    intercept = mean - slopes @ centres
    for parent, own in zip(parents, own_terms):
        curve = fitted_curve(statistics, parent, own, slopes[owners == parent])
        curves.append(curve if terms.is_label[parent] else curve.straightened())
        if dataset.is_continuous[parent]:
            effects.append(np.diff(curves[-1].heights) / np.diff(curves[-1].knots))
            intercept += curves[-1].heights[0] - effects[-1][0] * curves[-1].knots[0]
        else:
            points = dataset.levels.get(parent, np.arange(float(dataset.n_states[parent])))
            effects.append(Additive((curves[-1],), ())(points[None])[0])
    nearest = NearestLine(effects, float(intercept), float(deviation))
    states = count_parent_states(dataset, parents)
    if not any(states) and not ties.is_spike.any():
        return Linear(nearest.as_plain(states).parameters, states)
    margin, pile, shift, stretch, deviation = _calibration(ties, slopes @ features, weights, deviation)
    share_of_shift = (shift - stretch * slopes @ centres) / len(curves)
    curves = [Curve(knots, stretch * heights + share_of_shift) for knots, heights, _ in curves]
    body, hurdle = _model(margin, pile, curves, float(deviation))
    is_by_value = tuple(parent in dataset.levels for parent in parents)
    return Flexible(body, None, hurdle, states, is_by_value, nearest, round(n_slopes) + 2 + (hurdle is not None))
