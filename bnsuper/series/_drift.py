"""Telling a series that does not keep to one level."""

from collections.abc import Sequence

import numpy as np

from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..inference._guarding import family_in
from ..models._network import Network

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


def find_drifting(
    values: Array, measured: Sequence[int], labels: Sequence[Label], depth: Array, units: Array
) -> list[int]:
    """Take the series as (variable, row). Return the measurements that drift, and warn of them."""
    if drifting := [variable for variable in measured if _drifts(values[variable], depth, units)]:
        warn(
            f"These series drift or follow a trend: {listing(labels[v] for v in drifting)}. Links between such series "
            "are often false, and forecasts beyond the values seen so far are unreliable. Learn from their changes, "
            "with DataFrame.diff within each unit, or subtract the trend first."
        )
    return drifting


def with_trends_kept(model: Network, drifting: Sequence[int], lags: Array, n_variables: int) -> Network:
    """Replace by its nearest line any curve that would stop a trend or turn it back, where the line does not.

    Every forecast of a trend starts at the very end of its curve, which a few rows have shaped.
    """
    ahead = np.vstack([lags[:n_variables], lags[:-n_variables]])  # each row's next step, if the others stay
    for variable in set(drifting).intersection(model.chosen):
        members = [variable, variable + n_variables]
        (rows,) = np.nonzero(
            ~np.isnan(lags[members]).any(axis=0) & ~np.isnan(ahead[list(model.dag[variable])]).any(axis=0)
        )
        if not len(rows) or not any(parent % n_variables == variable for parent in model.dag[variable]):
            continue
        sign = np.sign(np.mean(lags[members[0], rows] - lags[members[1], rows]))
        furthest, straight = rows[[np.argmax(sign * lags[variable, rows])]], model.with_plain([variable])
        by_curve, by_line = (
            sign
            * (own.local(variable).moments(family_in(own, variable, ahead, furthest)[1])[0] - lags[variable, furthest])
            for own in (model, straight)
        )
        if by_curve < by_line / 2 and by_line > 0:
            model = straight
    return model
