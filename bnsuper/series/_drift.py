"""Telling a series that does not keep to one level, and keeping its forecasts from turning back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ..inference._guarding import family_in
from ..models._flexible import Flexible
from ..models._linear import Linear
from ..models._network import Network

_LEAST_STEPS = 30
# Points of the t statistic of Dickey and Fuller, for a random walk: the 5% one, and the 1% one beside a trend.
_DICKEY_FULLER, _BESIDE_TREND = -2.86, -3.96
_LEAST_PERSISTENCE, _MOST_TREND = 0.9, 0.7  # correlations with the step before, and with time
_LEAST_GROWTH = 1.3  # of the squared change, from one step to two: 2 for a random walk, and 1 for noise about a level


class Drift(NamedTuple):
    walking: list[int]  # the series that keep each change for good
    trending: list[int]  # those that return to a line in time

    @property
    def drifting(self) -> list[int]:
        return sorted(self.walking + self.trending)


def _pull(change: Array, before: Array, time: Array) -> tuple[float, float]:
    """Regress the changes on the values before them, beside a constant and ``time``. Return the slope and its error."""
    others = np.column_stack([np.ones(len(time)), time])
    change, before = (x - others @ np.linalg.lstsq(others, x)[0] for x in (change, before))
    if (squares := float(before @ before)) < 1e-20:
        return -1.0, 0.0
    return (pull := float(before @ change) / squares), float(np.std(change - pull * before)) / squares**0.5


def _drift_of(values: Array, depth: Array, units: Array) -> str | None:
    is_known = ~np.isnan(values)
    rows = np.flatnonzero((depth > 0) & is_known & np.roll(is_known, 1))
    if len(rows) < _LEAST_STEPS or np.ptp(values[rows - 1]) == 0 or (values[rows] == values[rows - 1]).all():
        return None
    values = values / np.abs(values[is_known]).max()
    before, change, owners = (
        values[rows - 1],
        values[rows] - values[rows - 1],
        np.unique(units[rows], return_inverse=True)[1],
    )
    time, level, own = (
        x - (np.bincount(owners, x) / np.bincount(owners))[owners] for x in (rows, values[rows], before)
    )
    is_long = len(rows) > 5 * (owners.max() + 1)
    if is_long and (time @ level) ** 2 > _MOST_TREND**2 * (time @ time) * (level @ level):
        pull, error = _pull(change, own, time)
        return "trending" if pull < _BESIDE_TREND * error and pull < -10 * (owners.max() + 1) / len(rows) else "walking"
    pull, error = _pull(change, before, np.zeros(len(rows)))
    if 1 + pull <= _LEAST_PERSISTENCE or pull < _DICKEY_FULLER * error:
        return None
    if owners.max() and len(pairs := np.flatnonzero(np.diff(rows) == 1)):  # levels far apart look persistent too
        return (
            "walking"
            if np.mean((change[pairs] + change[pairs + 1]) ** 2) > _LEAST_GROWTH * np.mean(change**2)
            else None
        )
    return "walking"


def find_drift(values: Array, measured: Sequence[int], depth: Array, units: Array, has_time: bool) -> Drift:
    """Take the series as (variable, row). Without times no line can be followed, and a trend counts as a walk."""
    kinds = {variable: kind for variable in measured if (kind := _drift_of(values[variable], depth, units))}
    trending = [variable for variable, kind in kinds.items() if kind == "trending" and has_time]
    return Drift([variable for variable in kinds if variable not in trending], trending)


def bent_trends(model: Network, drift: Drift, trend: int) -> list[int]:
    """Return the series whose line in time, which is the variable ``trend``, turns out to bend. No such curve lasts."""
    bent = []
    for variable in drift.trending:
        if isinstance(local := model.chosen.get(variable), Flexible) and trend in model.dag[variable]:
            predictor, place = local.body.predictor, model.dag[variable].index(trend)
            if len(predictor.curves[place].knots) > 2 or any(place in product[:2] for product in predictor.products):
                bent.append(variable)
    return bent


def without_floors(model: Network, drifting: Sequence[int]) -> Network:
    """Draws are held back below the least value seen, at every step anew. A series that drifts may fall to 0."""
    guards = dict(model.guards)
    for variable in set(drifting).intersection(guards):
        margin = guards[variable].margin
        least = min(margin.least, margin.least % margin.step if margin.step else 0.0)
        guards[variable] = replace(guards[variable], margin=margin._replace(least=least))
    return replace(model, guards=guards)


def with_unit_roots(model: Network, drift: Drift, lags: Array, n_variables: int) -> Network:
    """Make the slopes on a walking series' own past sum to 1, so that its model is one of its changes.

    Their estimate falls short of that, which would draw a forecast back to the mean and stop its interval widening.
    A series that follows another which drifts is left as it is, since the two may keep together.
    """
    for variable in drift.walking:
        parents = model.dag[variable]
        sources = {parent % n_variables for parent in parents}
        if variable not in sources or not sources.isdisjoint(set(drift.drifting) - {variable}):
            continue
        straight = model.with_plain([variable] if variable in model.chosen else [])
        own, inputs = family_in(straight, variable, lags, np.flatnonzero(~np.isnan(lags[[variable, *parents]]).any(0)))
        is_own = np.array([parent % n_variables == variable for parent in parents if model.is_continuous[parent]])
        table, places = straight.parameters[variable].copy(), 1 + np.flatnonzero(is_own)
        if len(own) < _LEAST_STEPS or table[:, places].sum(axis=1).min() >= 1:
            continue
        table[:, places[0]] += 1 - table[:, places].sum(axis=1)
        line = Linear(table, straight.signature(variable).parent_states)
        errors, strata = own - line.moments(inputs)[0], line.strata(inputs)
        counts = np.bincount(strata, minlength=len(table))
        means = np.where(counts, np.bincount(strata, errors, len(table)) / counts.clip(1), errors.mean())
        table[:, 0], table[:, -1] = table[:, 0] + means, np.maximum(table[:, -1], np.std(errors - means[strata]))
        model = replace(straight, parameters=[table if v == variable else t for v, t in enumerate(straight.parameters)])
    return model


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
