"""Setting gross errors aside for a search: slips of the pen, and codes such as 999.

Every family would have to pay for such a cell, and a root least, so a search would turn edges to avoid it. A column's
far values count as errors only if they lie well beyond any tail, and the rest of their rows shows no trace of them.
They are then replaced by what the other columns make plausible.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._measurements import Measurements, to_bins

_MOST_COLUMNS, _ROWS_PER_COLUMN = 1000, 3
_WELL_BEYOND = 9.0  # deviations of the other values: the median of a column's errors
_TRACE = 2.5  # deviations; the mean of a prediction over truly far values is about this much of its R squared
_NEARER = 4.0  # deviations from its prediction, at which a nearer value in such a column is an error too
_GOLDEN = (math.sqrt(5) - 1) / 2


def _standardise(values: Array, is_far: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return each column's mean and deviation without its far values, and its values in those units."""
    shares = ~is_far * weights
    shares /= shares.sum(axis=1, keepdims=True)
    means = (values * shares).sum(axis=1, keepdims=True)
    deviations = np.sqrt((np.where(is_far, 0, values - means) ** 2 * shares).sum(axis=1, keepdims=True))
    return means, deviations, (values - means) / np.where(deviations > 0, deviations, np.inf)


def _predict(scores: Array, shares: Array, n: float) -> tuple[Array, Array]:
    """Return each cell's regression on the rest of its row, and the deviation of each column's errors."""
    precision = np.linalg.inv((scores * shares) @ scores.T + len(scores) / n * np.identity(len(scores)))
    errors = precision @ scores / precision.diagonal()[:, None]
    return scores - errors, np.sqrt(np.maximum(errors**2 @ shares, 1e-12))


def _find_gross(scores: Array, is_far: Array, weights: Array, n: float) -> tuple[Array, Array, Array]:
    """Mark the errors, and give `_predict` without them."""
    shares, is_gross = weights / weights.sum(), np.zeros_like(is_far)
    predicted, spreads = _predict(np.where(is_far, 0, scores), shares, n)
    for j in np.flatnonzero(is_far.any(axis=1)):
        far, own = scores[j, is_far[j]], weights[is_far[j]]
        trace = np.average(np.sign(far) * predicted[j, is_far[j]], weights=own)
        is_beyond = np.average(np.abs(far) > _WELL_BEYOND, weights=own) >= 0.5
        is_gross[j] = is_far[j] & (is_beyond and trace < _TRACE / 2 * max(1 - spreads[j] ** 2, 0.3))
    if not is_gross.any():
        return is_gross, predicted, spreads
    for _ in range(2):
        predicted, spreads = _predict(np.where(is_gross, predicted, np.where(is_far, 0, scores)), shares, n)
    surprise = np.where(is_far, 0, np.abs(scores - predicted) / spreads[:, None])
    is_worst = (surprise > _NEARER) & (surprise == surprise.max(axis=0)) & is_gross.any(axis=1, keepdims=True)
    # More of them than of the far ones are a tail, or a curve.
    is_gross |= is_worst & (is_worst @ weights <= is_gross @ weights)[:, None]
    return is_gross, predicted, spreads


def without_gross_errors(dataset: Dataset) -> Dataset:
    """The dataset must be complete. The result does not depend on the order of the rows, or on any units."""
    measurements, n = dataset.measurements, dataset.n_samples
    if measurements is None or not 1 < len(measurements.values) <= min(_MOST_COLUMNS, n / _ROWS_PER_COLUMN):
        return dataset
    values, fences = measurements.values, np.array([margin.fences for margin in measurements.margins])
    is_far = (values < fences[:, :1]) | (values > fences[:, 1:])
    if dataset.is_set is not None:
        is_far &= ~dataset.is_set[list(dataset.continuous)]
    if not is_far.any():
        return dataset
    weights = np.ones(values.shape[1]) if dataset.weights is None else dataset.weights
    means, deviations, scores = _standardise(values, is_far, weights)
    is_gross, predicted, spreads = _find_gross(scores, is_far, weights, n)
    if not is_gross.any():
        return dataset
    values, codes = values.copy(), dataset.codes if dataset.is_continuous.all() else dataset.codes.copy()
    for j in np.flatnonzero(is_gross.any(axis=1)):
        rows, kept = is_gross[j], np.unique(values[j, ~is_gross[j]])
        ranks = np.unique(predicted[j, rows].round(9), return_inverse=True)[1]
        drawn = means[j] + deviations[j] * (predicted[j, rows] + spreads[j] * ndtri((ranks + 0.5) * _GOLDEN % 1))
        values[j, rows] = kept[np.minimum(kept.searchsorted(drawn), len(kept) - 1)]  # so that any rounding stays
        if codes is not dataset.codes:
            codes[dataset.continuous[j], rows] = to_bins(values[j, rows], dataset.cuts[j])
    observed = measurements.observed
    if observed is not None:
        is_unknown = np.isnan(observed.values) | is_gross[:, : observed.values.shape[1]]
        observed = replace(observed, values=np.where(is_unknown, np.nan, observed.values))
    return replace(dataset, codes=codes, measurements=Measurements(values, observed, measurements.weights))
