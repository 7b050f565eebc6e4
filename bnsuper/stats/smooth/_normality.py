"""Telling, without a graph, which measurements a linear Gaussian network may fail to describe."""

import math

import numpy as np

from ..._utils._typing import Array
from ...data._dataset import Dataset

_LEAST_ROWS = 15
_MOST_ROWS, _MOST_PAIRED = 50_000, 1000  # that are looked at, and columns whose pairs are
_DOUBT = 6.0  # by which a test's log-likelihood ratio must pass the log of the number of tests
_CONTAGIOUS = 0.25  # a share of the columns, from which the tests have probably missed some more


def standardised(values: Array, shares: Array) -> Array:
    values = values - (values @ shares)[:, None]
    return values / np.sqrt(np.maximum(values**2 @ shares, 1e-12))[:, None]


def _is_misshapen(values: Array, shares: Array, n: float) -> Array:
    """Jarque and Bera's test, of standardised rows."""
    squares = values * values
    ratio = n * (((squares * values) @ shares) ** 2 / 12 + ((squares * squares) @ shares - 3) ** 2 / 48)
    return ratio > math.log(len(values)) + 2 * _DOUBT


def departs_from_normal(dataset: Dataset) -> Array:
    """Mark the measurements whose values, or residuals given all others, are not normal, bend or change their spread.

    Beside labels or experiments the rows are a mixture, and all are marked.
    """
    varies = dataset.is_continuous & (dataset.n_states > 1) & (dataset.n_samples >= _LEAST_ROWS)
    if not varies.any() or (dataset.n_states[~dataset.is_continuous] > 1).any() or dataset.is_set is not None:
        return varies
    assert dataset.measurements is not None
    n_rows = dataset.n_rows  # of the first copy
    rows = slice(0, n_rows, -(-n_rows // _MOST_ROWS))
    weights = np.ones(n_rows)[rows] if dataset.weights is None else dataset.weights[rows]
    shares, n = weights / weights.sum(), float(weights.sum())
    values = standardised(np.nan_to_num(dataset.measurements.standardised[dataset.column_of[varies], rows]), shares)
    p, is_off = len(values), _is_misshapen(values, shares, n)
    if 1 < p <= _MOST_PAIRED and is_off.mean() < _CONTAGIOUS:
        sides = [values]
        if 3 * p < n:
            sides.append(standardised(np.linalg.solve((values * shares) @ values.T + 1e-6 * np.eye(p), values), shares))
            is_off |= _is_misshapen(sides[1], shares, n)
        bends = [standardised(bend, shares) for bend in (np.abs(values), np.sin(2 * values) - 0.2707 * values)]
        pairs = [(side, bend) for side in sides for bend in bends] + [(standardised(np.abs(sides[-1]), shares), values)]
        for side, bend in pairs:
            is_related = n * ((side * shares) @ bend.T) ** 2 / 2 > math.log(len(pairs) * p * p) + _DOUBT / 2
            is_off |= (is_related | is_related.T).any(axis=0)
    is_spiked = dataset.measurements.is_spiked[dataset.column_of[varies]]
    varies[varies] = is_off | is_spiked | (is_off.mean() >= _CONTAGIOUS)
    return varies
