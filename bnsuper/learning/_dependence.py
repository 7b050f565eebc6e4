"""Telling a time series from a table of independent rows, however that is sorted."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._dataset import Dataset

_LEAST_ROWS, _MOST_ROWS, _SEVERAL = 100, 2000, 3
_LEAST_CORRELATION = 0.75  # with the previous row
_LEAST_GROWTH = 1.6  # of the variance of a change, from one row to several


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


def warn_of_time_series(dataset: Dataset, labels: Sequence[Label]) -> None:
    if dataset.measurements is None or dataset.n_rows < _LEAST_ROWS:
        return
    values = dataset.measurements.standardised[:, : min(dataset.n_rows, _MOST_ROWS)]
    if len(found := np.flatnonzero(_follows_previous_row(values))) >= max(min(_SEVERAL, len(values)), 2):
        warn(
            f"This table looks like a time series: {listing(labels[dataset.continuous[j]] for j in found)} follow "
            "their previous rows closely. The search takes rows to be independent, and finds many false edges where "
            "they are not. Use TimeSeriesLearner."
        )
