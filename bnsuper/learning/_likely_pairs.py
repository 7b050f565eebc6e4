"""The pairs to try first. On a wide table, one look at every pair takes many seconds, even by sketches."""

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset

_MOST_ROWS, _N_PARTNERS = 5000, 6


def _summaries(dataset: Dataset) -> Array:
    """Return two standardised columns for each variable: its value and size, or marks of its two commonest states."""
    rows = slice(0, dataset.n_rows, -(-dataset.n_rows // _MOST_ROWS))
    codes = dataset.codes[:, rows]
    weights = np.ones(codes.shape[1]) if dataset.weights is None else dataset.weights[rows]
    shares = (weights / max(weights.sum(), 1e-300)).astype(np.float32)
    columns = np.empty((2, *codes.shape), np.float32)
    for variable in np.flatnonzero(~dataset.is_continuous):
        commonest = np.argsort(-np.bincount(codes[variable], weights, minlength=2), kind="stable")[:2]
        columns[:, variable] = codes[variable] == commonest[:, None]
    if dataset.measurements is not None:
        values = dataset.measurements.standardised[:, rows]
        columns[:, dataset.is_continuous] = values, np.abs(values)
    columns -= (columns @ shares)[:, :, None]
    columns *= np.sqrt(shares)
    return columns / np.maximum(np.linalg.norm(columns, axis=2, keepdims=True), 1e-12)


def likely_pairs(dataset: Dataset, allowed: Array) -> Array:
    """Keep the allowed edges between each variable of a complete table and the few that correlate most with it."""
    columns = _summaries(dataset)
    strengths = np.where(allowed | allowed.T, sum(np.square(a @ b.T) for a in columns for b in columns), -1)
    is_likely = np.zeros_like(allowed)
    np.put_along_axis(
        is_likely, np.argpartition(-strengths, min(_N_PARTNERS, len(allowed) - 1))[:, :_N_PARTNERS], True, axis=1
    )
    return allowed & (is_likely | is_likely.T)
