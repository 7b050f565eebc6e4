"""Inputs that the clock gives in advance: waves of the year or of any period, the weekday, the hour, and a trend."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._checks import is_auto, require
from .._utils._typing import Array
from ._calendar import Calendar

_DAYS = {"year": 365.25, "week": 7.0, "day": 1.0}
_LEAST_CYCLES = 1.5  # with fewer, a single event could pass for a season
_MOST_HARMONICS = 6
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Season(NamedTuple):
    """One column."""

    shape: str  # "sin", "cos", "weekday", "hour" or "trend"
    period: str | float = "year"  # of a wave: the year, or so many steps
    harmonic: int = 1

    @property
    def name(self) -> str:
        if self.shape not in ("sin", "cos"):
            return self.shape
        period = self.period if isinstance(self.period, str) else f"{self.period:g} steps"
        return f"{self.shape}({period}{f' / {self.harmonic}' * (self.harmonic > 1)})"

    @property
    def states(self) -> tuple[str, ...]:
        return {"weekday": _WEEKDAYS, "hour": tuple(f"{hour:02}h" for hour in range(24))}.get(self.shape, ())

    def at(self, times: pd.Index, steps: Array) -> Array:
        """Return numbers, or the codes of states. ``steps`` count from the first time of the fit."""
        if self.shape == "trend":
            return steps
        if isinstance(self.period, str):
            dates = _as_dates(times)
            if self.states:
                return np.asarray(dates.day_of_week if self.shape == "weekday" else dates.hour, float)
            # By the month, so that a monthly series has the same twelve values each year.
            phases = np.asarray(dates.month - 1 + (dates.day - 1) / dates.days_in_month) / 12
        else:
            phases = steps / self.period
        return np.asarray((np.sin if self.shape == "sin" else np.cos)(math.tau * self.harmonic * phases).round(9))

    def terms(self, times: pd.Index, steps: Array) -> Array:
        """Return (term, row): the column itself, or a mark for each state."""
        values = self.at(times, steps)
        return values == np.arange(len(self.states))[:, None] if self.states else values[None]


TREND = Season("trend")


def _as_dates(times: pd.Index) -> Any:
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times


def steps_since(first: Any, times: pd.Index, calendar: Calendar) -> Array:
    if isinstance(times, pd.DatetimeIndex) and isinstance(first, pd.Timestamp) and first.tz != times.tz:
        first = first.tz_localize(times.tz) if first.tz is None else first.tz_convert(times.tz)
    steps = calendar.steps_of(pd.Index([first]).append(times), None)
    return np.asarray(steps[1:] - steps[0])


def check_seasons(seasons: Any, has_time: bool) -> None:
    if is_auto(seasons):
        return
    is_valid = isinstance(seasons, list | tuple) and all(
        own in _DAYS if isinstance(own, str) else isinstance(own, Real) and 2 <= float(own) < math.inf
        for own in seasons
    )
    require(is_valid, "seasons", "'auto', or a list of 'year', 'week', 'day' and periods of 2 or more steps", seasons)
    if seasons and not has_time:
        raise ValueError("seasons are read from the column of times, so name that in time.")


def _waves(period: str | float, n_steps: float) -> Iterator[list[Season]]:
    for harmonic in range(1, min(int(n_steps / 2 + 0.1), _MOST_HARMONICS) + 1):
        yield [Season("sin", period, harmonic), Season("cos", period, harmonic)]


def _candidates(seasons: Any, times: pd.Index, steps: Array) -> Iterator[list[Season]]:
    has_dates, are_chosen = isinstance(dates := _as_dates(times), pd.DatetimeIndex), isinstance(seasons, str)
    span = (dates.max() - dates.min()) / pd.Timedelta(days=1) if has_dates else 0.0
    step = span / max(float(np.ptp(steps)), 1)
    for season in [name for name, days in _DAYS.items() if span >= _LEAST_CYCLES * days] if are_chosen else seasons:
        if not isinstance(season, str):
            yield from _waves(float(season), float(season))
        elif not has_dates or not 0 < step < 0.52 * _DAYS[season]:
            if not are_chosen:
                raise ValueError(f"The season {season!r} needs dates, with two or more steps in a {season}.")
        elif season == "year":
            yield from _waves(season, _DAYS[season] / step)
        else:
            yield [Season("weekday" if season == "week" else "hour")]


def _best_gain(series: Array, terms: Array) -> float:
    """Return the most log-likelihood that the terms add, beside its previous step, to any of some centred series."""
    basis = np.linalg.qr((terms - terms.mean(axis=1, keepdims=True)).T)[0]
    pairs = np.array([series, np.roll(series, 1, axis=1)])

    def left(own: Array, before: Array) -> Array:
        return (own**2).sum(axis=1) - (own * before).sum(axis=1) ** 2 / ((before**2).sum(axis=1) + 1e-12) + 1e-9

    return float(
        (np.count_nonzero(series, axis=1) * np.log(left(*pairs) / left(*(pairs - pairs @ basis @ basis.T)))).max() / 2
    )


def find_seasons(seasons: Any, times: pd.Index, steps: Array, series: Array) -> list[Season]:
    """Return those that some of the centred ``series`` show. The search then decides for each series.

    One of a season's waves must pay BIC's charge and one more. Its others need half, as links may bring them out.
    """
    series, charge = np.nan_to_num(series), math.log(len(steps)) / 2
    series = series / np.abs(series).max(axis=1, keepdims=True).clip(1e-300)
    likely, clear = [], set()
    for group in _candidates(seasons, times, steps):
        if not (columns := {season: own for season in group if np.ptp(own := season.at(times, steps)) > 1e-6}):
            continue
        terms = np.vstack([own == np.unique(own)[1:, None] if s.states else own for s, own in columns.items()])
        share = _best_gain(series, terms) / (charge * (len(terms) + 1))
        likely += list(columns) * (share > 0.5)
        clear |= {(season.states, season.period) for season in columns if share > 1}
    return [season for season in dict.fromkeys(likely) if (season.states, season.period) in clear]
