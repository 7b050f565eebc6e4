"""Telling a time series, or rows that belong to units, from a table of independent rows, however that is sorted."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._dataset import Dataset
from ..data._unit_column import less_unit_means

UNITS_REMARK = "These columns of numbers seem to tell units apart"

_LEAST_ROWS, _MOST_ROWS, _SEVERAL = 100, 2000, 3
_LEAST_CORRELATION = 0.75  # with the previous row
_LEAST_GROWTH = 1.6  # of the variance of a change, from one row to several
_LEAST_UNITS, _MOST_COLUMNS = 20, 50
_LEAST_SHARE = 0.1  # of a column's variance, for the levels of units to matter
# The median of a squared normal variable, and the relative error of its estimate from one of some overlapping bends.
_MEDIAN_OF_SQUARE, _ERROR_OF_MEDIAN, _STANDARD_ERRORS = 0.455, 2.8, 4


def _follows_previous_row(values: Array) -> Array:
    """In a series, rows differ more the further apart they are.

    In a sorted table a column is a trend plus independent errors. Then the changes' variance stays level, or, where
    the errors are tiny, grows ever faster.
    """
    values = rankdata(np.nan_to_num(values), axis=1)  # the gaps between sorted values are themselves a random walk
    apart = min(values.shape[1] // 25, 10)
    near, far, further = (np.var(values[:, k:] - values[:, :-k], axis=1) for k in (1, apart, 2 * apart))
    changes = np.diff(values)
    is_lively = np.minimum((changes > 0).mean(axis=1), (changes < 0).mean(axis=1)) > 0.25
    is_close = near < 2 * (1 - _LEAST_CORRELATION) * values.var(axis=1)
    return is_lively & is_close & (far > _LEAST_GROWTH * near) & (further - far < 2 * (far - near))


def _warn_of_time_series(dataset: Dataset, labels: Sequence[Label]) -> None:
    if dataset.measurements is None or dataset.n_rows < _LEAST_ROWS:
        return
    values = dataset.measurements.standardised[:, : min(dataset.n_rows, _MOST_ROWS)]
    if dataset.units is not None:  # a unit's level is no memory
        values = less_unit_means(values, dataset.units.codes[: values.shape[1]])
        values[dataset.units.is_constant[list(dataset.continuous)]] = 0
    if len(found := np.flatnonzero(_follows_previous_row(values))) >= max(min(_SEVERAL, len(values)), 2):
        warn(
            f"This table looks like a time series: {listing(labels[dataset.continuous[j]] for j in found)} follow "
            "their previous rows closely. The search takes rows to be independent, and finds many false edges where "
            "they are not. Use TimeSeriesLearner."
        )


def _has_levels(scores: Array, groups: Array) -> Array:
    """Tell which columns differ between neighbouring groups far more than a curve in the groups' numbers would.

    Each group's mean is compared with that of the two beside it, which takes out any smooth trend.
    """
    sizes = np.bincount(groups)
    means = np.array([np.bincount(groups, own) for own in scores]) / sizes
    within = ((scores - means[:, groups]) ** 2).sum(axis=1) / (len(groups) - len(sizes))
    bends, by_chance = np.diff(means, 2) ** 2, np.convolve(1 / sizes, [1, 4, 1], "valid")
    between = np.median(bends / by_chance, axis=1) / _MEDIAN_OF_SQUARE  # a few steps must not count
    is_clear = between > within * (1 + _STANDARD_ERRORS * _ERROR_OF_MEDIAN / np.sqrt(len(by_chance)))
    return np.asarray(is_clear & ((between - within) * np.median(by_chance) / 6 > _LEAST_SHARE * scores.var(axis=1)))


def _warn_of_unit_numbers(dataset: Dataset, labels: Sequence[Label]) -> None:
    """A column of labels needs no warning, since its children take offsets."""
    if dataset.measurements is None or not dataset.n_rows >= _LEAST_ROWS:
        return
    found, scores = [], None
    for variable, own in zip(dataset.continuous, dataset.measurements.values):
        if (own[:_LEAST_ROWS] % 1 > 0).any() or (own % 1 != 0).any():
            continue
        distinct, groups = np.unique(own, return_inverse=True)
        sizes = np.bincount(groups)
        if len(distinct) < _LEAST_UNITS or np.median(sizes) < 2 or sizes.max() > len(own) / 4:
            continue
        if scores is None:
            values = np.nan_to_num(dataset.as_floats()[:_MOST_COLUMNS])
            scores = rankdata(values, axis=1) / dataset.n_rows
        if np.count_nonzero(_has_levels(scores, groups) & (np.arange(len(scores)) != variable)) >= _SEVERAL:
            found.append((-len(distinct), labels[variable]))
    if found:
        warn(
            f"{UNITS_REMARK}, such as patients or schools: "
            f"{listing(label for _, label in sorted(found, key=lambda pair: pair[0]))}. Rows with the same number "
            "are alike in several other columns. The search takes rows to be independent, and finds false edges "
            "where they are not. Name the column in unit, or make it a column of labels."
        )


def warn_of_dependent_rows(dataset: Dataset, labels: Sequence[Label]) -> None:
    _warn_of_time_series(dataset, labels)
    if dataset.units is None:
        _warn_of_unit_numbers(dataset, labels)
