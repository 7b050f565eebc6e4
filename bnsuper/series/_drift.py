"""Telling a series that does not keep to one level."""

from collections.abc import Sequence

import numpy as np

from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn

_LEAST_STEPS = 30
_DICKEY_FULLER = -2.86  # the 5% point of the t statistic, for a random walk
_LEAST_PERSISTENCE, _MOST_TREND = 0.9, 0.7  # correlations with the step before, and with time


def _drifts(values: Array, depth: Array, units: Array) -> bool:
    is_known = ~np.isnan(values)
    rows = np.flatnonzero((depth > 0) & is_known & np.roll(is_known, 1))
    if len(rows) < _LEAST_STEPS or np.ptp(values[rows - 1]) == 0:
        return False
    values = values / np.abs(values[is_known]).max()
    before, change = values[rows - 1] - values[rows - 1].mean(), values[rows] - values[rows - 1]
    pull = before @ change / (before @ before)
    error = np.std(change - pull * before) / np.sqrt(before @ before)
    if 1 + pull > _LEAST_PERSISTENCE and pull >= _DICKEY_FULLER * error:
        return True
    owners = np.unique(units[rows], return_inverse=True)[1]
    time, level = (x - (np.bincount(owners, x) / np.bincount(owners))[owners] for x in (rows, values[rows]))
    is_long = len(rows) > 5 * (owners.max() + 1)
    return bool(is_long and (time @ level) ** 2 > _MOST_TREND**2 * (time @ time) * (level @ level))


def count_drifting(values: Array, labels: Sequence[Label], depth: Array, units: Array) -> int:
    """Take the measurements as (variable, row), and warn of those that drift."""
    if drifting := [label for label, row in zip(labels, values) if _drifts(row, depth, units)]:
        warn(
            f"These series drift or follow a trend: {listing(drifting)}. Links between such series are often false, "
            "and forecasts beyond the values seen so far are unreliable. Learn from their changes, with "
            "DataFrame.diff within each unit, or subtract the trend first."
        )
    return len(drifting)
