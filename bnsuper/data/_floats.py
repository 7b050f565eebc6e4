"""The way back from `Dataset.as_floats`: a dataset with other values, or with variables that no row knows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .._utils._typing import Array
from ._dataset import Dataset
from ._measurements import Measurements, quantile_cuts, to_bins

QUARTILES = ndtri([0.25, 0.5, 0.75])


def with_floats(like: Dataset, values: Array, observed: Measurements | None = None) -> Dataset:
    """Return ``like`` with the values of (variable, row), which hold one or more copies of its rows.

    The measurements keep the scales of ``observed``, if that is given.
    """
    n_copies = values.shape[1] // like.n_rows
    weights = None if like.weights is None else np.tile(like.weights[: like.n_rows], n_copies)
    is_set = None if like.is_set is None else np.tile(like.is_set[:, : like.n_rows], n_copies)
    codes = np.broadcast_to(np.int16(0), values.shape)
    if not like.is_continuous.all():
        codes = np.empty(values.shape, like.codes.dtype)
        for variable, column in enumerate(like.column_of.tolist()):
            own = values[variable]
            codes[variable] = np.fmax(own, -1) if column < 0 else to_bins(own, like.cuts[column])
    measurements = like.measurements and Measurements(values[list(like.continuous)], observed, weights)
    return replace(like, codes=codes, n_copies=n_copies, measurements=measurements, weights=weights, is_set=is_set)


def normal_sample(n_rows: int) -> Array:
    """Return values in a shuffled order whose mean is 0, whose deviation is 1, and whose margin is normal."""
    scores = np.random.default_rng(0).permutation(ndtri((np.arange(n_rows) + 0.5) / n_rows))
    return scores / (scores.std() or 1)


def with_unknown(dataset: Dataset, n_states: Sequence[int]) -> Dataset:
    """Add variables that no row knows. One with 0 states is a measurement, with the margin of a standard normal."""
    n_old, n_rows, is_measured = len(dataset.n_states), dataset.n_rows, np.equal(n_states, 0)
    continuous = (*dataset.continuous, *(n_old + np.flatnonzero(is_measured)).tolist())
    values = np.vstack([dataset.as_floats(), np.full((len(n_states), n_rows), np.nan)])
    sizes, cuts = np.append(dataset.n_states, n_states).astype(np.int64), [*dataset.cuts]
    measurements, weights = dataset.measurements, dataset.weights
    if continuous:
        stand_in = values[list(continuous)]
        stand_in[len(cuts) :] = normal_sample(n_rows)
        measurements = Measurements(stand_in, None, weights)
    has_bins = len(continuous) < len(sizes)
    cuts += [QUARTILES if has_bins else np.empty(0)] * int(is_measured.sum())
    sizes[n_old:][is_measured] = len(QUARTILES) + 1 if has_bins else 2
    if has_bins and dataset.is_continuous.all():  # a hidden label is the first that could need bins
        for column in range(n_old):
            cuts[column] = quantile_cuts(values[column], len(QUARTILES) + 1, weights)
            sizes[column] = len(cuts[column]) + 1
    is_set = None if dataset.is_set is None else np.pad(dataset.is_set, ((0, len(n_states)), (0, 0)))
    wider = replace(dataset, n_states=sizes, continuous=continuous, cuts=tuple(cuts), measurements=measurements)
    return with_floats(replace(wider, is_set=is_set), values, measurements)
