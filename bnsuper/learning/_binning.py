"""Choosing where to cut continuous columns. A value on a cut is in the bin below."""

import numpy as np
from scipy.special import xlogy

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._measurements import quantile_cuts, to_bins

STRATEGIES = ("quantile", "uniform", "hartemink")
_LEAST_FINE_BINS = 20  # from which Hartemink's method starts
_MOST_FINE_STATES = 8000  # it keeps a count for each pair of them


def uniform_cuts(values: Array, n_bins: int) -> Array:
    known = values[~np.isnan(values)]
    if not len(known):
        return np.empty(0)
    cuts = np.unique(np.linspace(known.min(), known.max(), n_bins + 1)[1:-1])
    return cuts[cuts < known.max()]


def _pair_counts(codes: list[Array], starts: Array, weights: Array | None) -> Array:
    """Count the rows for each two states of different columns, where a column's states begin at its start."""
    counts = np.zeros((starts[-1], starts[-1]), np.int32 if weights is None else float)
    blocks = list(map(slice, starts, starts[1:]))
    for j, column in enumerate(codes):
        for i, other in enumerate(codes[:j]):
            height, width = starts[j + 1] - starts[j] + 1, starts[i + 1] - starts[i] + 1
            table = np.bincount((column + 1) * width + other + 1, weights, height * width).reshape(height, width)
            counts[blocks[j], blocks[i]], counts[blocks[i], blocks[j]] = table[1:, 1:], table[1:, 1:].T
    return counts


def _log_likelihoods(counts: Array, starts: Array) -> Array:
    """For each bin, that of all the other columns in its rows. Merging bins loses as much mutual information."""
    totals = np.add.reduceat(counts, starts[:-1], axis=1)
    return xlogy(counts, counts).sum(axis=1) - xlogy(totals, totals).sum(axis=1)


def hartemink_cuts(values: Array, discrete: list[Array], n_bins: int, weights: Array | None = None) -> list[Array]:
    """Start from fine bins, and let the columns in turn merge the two that say least of the rest (Hartemink, 2001)."""
    cuts = [quantile_cuts(column, max(_LEAST_FINE_BINS, 2 * n_bins), weights) for column in values]
    starts = np.cumsum([0, *(len(own) + 1 for own in cuts), *(int(column.max()) + 1 for column in discrete)])
    if starts[-1] > _MOST_FINE_STATES:
        raise ValueError(
            f"strategy='hartemink' would start from {starts[-1]:,} bins and states in all, and the limit is "
            f"{_MOST_FINE_STATES:,}. Select fewer columns, or use strategy='quantile'."
        )
    codes = [*map(to_bins, values, cuts), *(column.astype(np.int64) for column in discrete)]
    counts, bins = _pair_counts(codes, starts, weights), list(map(np.arange, starts[: len(cuts)], starts[1:]))
    sizes = np.concatenate([np.bincount(column + 1, weights, 2)[1:] for column in codes])
    while too_fine := [j for j, own in enumerate(bins) if len(own) > n_bins]:
        for j in too_fine:
            apart = _log_likelihoods(rows := counts[bins[j]], starts)
            losses = apart[:-1] + apart[1:] - _log_likelihoods(rows[:-1] + rows[1:], starts)
            tied = np.flatnonzero(losses <= losses.min() + 1e-6)
            cut = tied[(sizes[bins[j][tied]] + sizes[bins[j][tied + 1]]).argmin()]
            kept, merged = bins[j][cut : cut + 2]
            for lines in (counts, counts.T, sizes):
                lines[kept] += lines[merged]
                lines[merged] = 0
            cuts[j], bins[j] = np.delete(cuts[j], cut), np.delete(bins[j], cut + 1)
    return cuts


def _tidied(cuts: Array, values: Array) -> Array:
    """Write 2.35 for 2.3499999999999996, unless that changes the bins."""
    tidy = np.array([float(f"{cut:.12g}") for cut in cuts])
    is_same = (np.diff(tidy) > 0).all() and np.array_equal(to_bins(values, tidy), to_bins(values, cuts))
    return tidy if is_same else cuts


def find_cuts(dataset: Dataset, is_identifier: Array, n_bins: int, strategy: str) -> dict[int, Array]:
    """Return the cuts of each continuous variable."""
    if dataset.measurements is None:
        return {}
    values = dataset.measurements.values
    if strategy == "hartemink":
        informative = np.flatnonzero(~dataset.is_continuous & ~is_identifier & (dataset.n_states > 1))
        discrete = [dataset.codes[variable] for variable in informative]
        cuts = hartemink_cuts(values, discrete, n_bins, dataset.weights)
    elif strategy == "quantile":
        cuts = [quantile_cuts(column, n_bins, dataset.weights) for column in values]
    else:
        cuts = [uniform_cuts(column, n_bins) for column in values]
    return dict(zip(dataset.continuous, map(_tidied, cuts, values)))
