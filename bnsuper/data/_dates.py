"""Dates as measurements: the models see seconds since 1970, and the user gets dates back."""

import math
from collections.abc import Sequence
from datetime import UTC, date, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Array

DAY = 86_400 * 10**6  # in microseconds, the finest unit that a float of seconds since 1970 resolves


def is_date(value: Any) -> bool:
    return isinstance(value, date | pd.Period)


def _start_of(value: Any) -> pd.Timestamp:
    return value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)


def seconds_of(value: Any) -> float:
    """A date without a zone counts as one in UTC, and a period by its start."""
    return _start_of(value).timestamp()


def as_durations(seconds: Array) -> Array:
    return np.rint(seconds * 1e6).astype("m8[us]")


def _moments(seconds: Array, zone: tzinfo | None) -> pd.DatetimeIndex:
    moments = pd.DatetimeIndex(np.datetime64(0, "us") + as_durations(seconds))
    return moments if zone is None else moments.tz_localize(UTC).tz_convert(zone)


def _rounded(moments: pd.DatetimeIndex, step: int, phase: int = 0) -> pd.DatetimeIndex:
    """Round by the local clock."""
    clock, shift = moments.tz_localize(None), np.timedelta64(phase, "us")
    rounded = (clock - shift).round(f"{step}us") + shift
    return in_zone(rounded, moments.tz) if step == DAY else moments + (rounded - clock)


def in_zone(clock: pd.DatetimeIndex, zone: tzinfo | None) -> pd.DatetimeIndex:
    """Where the clocks change, take the first of a repeated time, and the end of a skipped one."""
    return clock.tz_localize(zone, ambiguous=np.ones(len(clock), np.bool_), nonexistent="shift_forward")


def name_of_zone(zone: tzinfo | None) -> str | None:
    """Return the name that zoneinfo or pytz gives it. A bare offset has none."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


class Dates(NamedTuple):
    """The form of a column of dates."""

    kind: str  # "timestamp", "date" or "period"
    unit: str
    step: int  # microseconds; it divides a day
    phase: int = 0  # every time of day in the column is this plus a multiple of the step
    zone: tzinfo | None = None
    frequency: str | None = None  # of periods

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Dates | None":
        """Describe a column by its known values, unless they are no dates."""
        if not values or not all(map(is_date, values)):
            return None
        if all(type(value) is date for value in values):
            return cls("date", "s", DAY)
        starts = list(map(_start_of, values))
        # Text with offsets gives each value a zone of its own.
        zone = starts[0].tz if len({str(start.tz) for start in starts}) == 1 else UTC
        unit = max({start.unit for start in starts}, key=("s", "ms", "us", "ns").index)
        moments = _moments(np.array([start.timestamp() for start in starts]), zone)
        clock = moments.tz_localize(None).asi8
        # A day on which the clocks skip midnight is still whole.
        if (_rounded(moments, DAY) == moments).all():
            step, phase = DAY, 0
        else:
            step = math.gcd(DAY, *(clock - clock[0]).tolist())
            phase = int(clock[0] % step)
        if all(isinstance(value, pd.Period) for value in values):
            return cls("period", unit, step, phase, frequency=values[0].freqstr)
        return cls("timestamp", unit, step, phase, zone)

    def decode(self, seconds: Array) -> Any:
        """Return the nearest dates that the column could hold, as an array."""
        limits = ("1677-09-23", "2262-04-10") if self.unit == "ns" else ("0001-01-01", "9999-12-31")
        first, last = map(seconds_of, limits)
        moments = _rounded(_moments(seconds.clip(first, last), self.zone), self.step, self.phase)
        if self.kind == "date":
            return moments.date
        if self.kind == "timestamp":
            return moments.as_unit(self.unit).array
        periods = moments.to_period(self.frequency)
        return periods.where(moments - periods.start_time <= (periods + 1).start_time - moments, periods + 1).array

    def read(self, value: Any) -> float:
        """Return the seconds of one date, or of its text. One without a zone is in the column's."""
        moment = _start_of(value)
        if moment is pd.NaT or (self.zone is None and moment.tz is not None):
            raise ValueError("It must be a date, with a time zone only if the variable has one.")
        return seconds_of(moment if moment.tz else in_zone(pd.DatetimeIndex([moment]), self.zone)[0])

    def suited_to(self, values: Sequence[Any]) -> "Dates":
        """Return the form in which to write into another column, which holds these dates."""
        own = Dates.of(values)
        if own is None:
            return self
        return own._replace(step=self.step, phase=self.phase, zone=self.zone) if own.kind == "timestamp" else own
