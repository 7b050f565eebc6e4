"""What one step of time is, and how many lie between two times.

Seconds are counted between instants. Days and months are counted on the *wall clock*, the local date and time of day,
since a day has 23 or 25 hours when the clocks change.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from .._utils._typing import Array, Label
from ..data._dates import in_zone

# A monthly scale falls on this day, or on the last of a shorter month. The scale "months" keeps any other day.
_DAY_OF_MONTH = {"month ends": 31, "30ths": 30, "29ths": 29}
_BUSINESS_MONTHS = ("business month ends", "business month starts")
_MONTHLY = ("months", *_DAY_OF_MONTH, *_BUSINESS_MONTHS)
SCALES = ("numbers", "seconds", "days", "weekdays", *_MONTHLY)
_LEAST_WEEKDAYS = 10  # from which a lack of weekends is no chance
_LONGEST_HOLIDAY = 3  # in weekdays, as at New Year in Japan
_CHANGE_OF_CLOCKS = pd.Timedelta(hours=1)
_TEXT_WITH_OFFSET = r"^(.+[T ]\d[\d:.]*) ?(Z|[+-][\d:]+)$"


def _restore_skipped(wall: pd.DatetimeIndex, is_skipped: Callable[[pd.DatetimeIndex], Array]) -> pd.DatetimeIndex:
    """Put a time back to the usual time of day, if it is late only because the clocks skipped that."""
    dates = wall.normalize()
    usual = dates + pd.Series(wall - dates).mode()[0]
    return wall.where(~((wall > usual) & (wall <= usual + _CHANGE_OF_CLOCKS) & is_skipped(usual)), usual)


def _wall_clock(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    if times.tz is None:
        return times
    return _restore_skipped(times.tz_localize(None), lambda usual: in_zone(usual, times.tz).tz_localize(None) != usual)


def _read_text(text: pd.Index, scale: str | None) -> tuple[pd.Index, str | None]:
    """Text names no zone, so times with several offsets all get the latest, at the same instant or wall clock."""
    local, offsets = (part for _, part in text.str.extract(_TEXT_WITH_OFFSET).items())
    if offsets.nunique(dropna=False) == 1:
        return pd.to_datetime(text, format="ISO8601"), scale
    if offsets.isna().any():
        raise ValueError("Some times have an offset and others have none.")
    instants, wall = pd.to_datetime(text, format="ISO8601", utc=True), pd.to_datetime(pd.Index(local), format="ISO8601")
    ahead = pd.Series(wall - instants.tz_localize(None), instants)
    is_put_forward = ahead.groupby(level=0).first().diff() > pd.Timedelta(0)
    wall = _restore_skipped(wall, lambda _: is_put_forward[instants].to_numpy())
    scale, zone = scale or _scale_of(wall), pd.Timestamp(text[instants.argmax()]).tz
    return instants.tz_convert(zone) if scale == "seconds" else wall.tz_localize(zone), scale


def read_times(column: pd.Series, label: Label, scale: str | None = None) -> tuple[pd.Index, str]:
    """Return numbers, dates, durations or periods, and their scale, which is found from them unless it is given."""
    if column.isna().any():
        raise ValueError(
            f"The time column {label!r} has a missing value in row {column.isna().argmax()}. Fill or drop it."
        )
    # By way of Python's numbers, a narrow type such as int8 becomes one in which distances do not wrap round.
    is_native_time = isinstance(
        column.array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray | pd.arrays.PeriodArray
    )
    times = pd.Index(column if is_native_time else column.tolist()).infer_objects()
    is_number = types.is_numeric_dtype(times) and not types.is_bool_dtype(times) and np.isfinite(times).all()
    if not is_number and not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        try:
            times, scale = _read_text(times.astype(str), scale)
        except ValueError:
            raise ValueError(
                f"The time column {label!r} must hold numbers or dates, but has values such as {column.iloc[-1]!r}. "
                "Text is read only as year-month-day, since 03/04 could be either, and with an offset on all times or "
                "on none. Use pandas.to_datetime with a format."
            ) from None
    return times, scale or _scale_of(times)


def _dates_in(months: Array, scale: str) -> Array:
    """Return the date on which a scale falls in each month."""
    first, last = months.astype("M8[D]"), (months + 1).astype("M8[D]") - 1
    if scale == "business month ends":
        return np.busday_offset(last, 0, "backward")
    if scale == "business month starts":
        return np.busday_offset(first, 0, "forward")
    return np.minimum(first + _DAY_OF_MONTH[scale] - 1, last)


def _is_business_monthly(dates: Array, scale: str) -> bool:
    """Holidays may move a few of the dates. Those that keep to one day of the week are rather weeks apart."""
    expected = _dates_in(months := dates.astype("M8[M]"), scale)
    if (dates == expected).all():
        return True
    is_near = np.is_busday(dates) & (np.abs(np.busday_count(dates, expected)) <= _LONGEST_HOLIDAY)
    is_weekly = len(np.unique(dates.astype(np.int64) % 7)) == 1
    return bool(is_near.all() and (dates == expected).mean() > 0.5 and np.diff(months).all() and not is_weekly)


def _scale_of(times: pd.Index) -> str:
    if not isinstance(times, pd.DatetimeIndex):
        return "seconds" if isinstance(times, pd.TimedeltaIndex) else "numbers"
    wall = _wall_clock(times).unique().sort_values()
    if (wall - wall.normalize()).nunique() > 1:
        return "seconds"
    dates = wall.to_numpy().astype("M8[D]")
    for scale in _DAY_OF_MONTH:
        if (dates == _dates_in(dates.astype("M8[M]"), scale)).all():
            return scale
    if wall.day.nunique() == 1:
        return "months"
    for scale in _BUSINESS_MONTHS:
        if _is_business_monthly(dates, scale):
            return scale
    return "weekdays" if len(wall) >= _LEAST_WEEKDAYS and set(wall.day_of_week) == set(range(5)) else "days"


def _ticks(times: pd.Index, scale: str) -> Array:
    """Count in the scale's own unit, from any origin. That of periods is their base: a minute for "15min"."""
    if isinstance(times, pd.PeriodIndex):
        return times.asi8.astype(float)
    if scale == "numbers":
        return (times - times.min()).to_numpy(float)
    if scale == "seconds":
        return (times - times.min()).total_seconds().to_numpy()
    wall = _wall_clock(times)
    if scale in _MONTHLY:
        return (12 * wall.year + wall.month).to_numpy(float)
    if scale == "days":
        return (wall - wall.min()).total_seconds().to_numpy() / 86_400
    days = wall.to_numpy().astype("datetime64[D]")
    return np.busday_count(days.min(), days) - 0.5 * ~np.is_busday(days)  # a weekend lies between two steps


def _later_dates(dates: Array, distances: Array, scale: str) -> Array:
    if scale == "days":
        return dates + distances
    if scale == "weekdays":
        return np.busday_offset(dates, distances, "backward")
    months = dates.astype("M8[M]")
    if scale != "months":
        return _dates_in(months + distances, scale)
    return np.minimum((months + distances) + (dates - months), _dates_in(months + distances, "month ends"))


class Calendar(NamedTuple):
    scale: str
    step: float

    @classmethod
    def of(cls, times: pd.Index, scale: str, units: Array) -> "Calendar":
        """Take as the step the commonest distance between a unit's successive times."""
        ticks = _ticks(times, scale)
        order = np.lexsort((ticks, units))
        gaps = np.diff(ticks[order])[np.diff(units[order]) == 0]
        if not len(gaps := gaps[gaps > 0]):
            return cls(scale, 1.0)
        _, kinds, counts = np.unique(np.log(gaps).round(4), return_inverse=True, return_counts=True)
        return cls(scale, float(f"{gaps[kinds == counts.argmax()].mean():.12g}"))

    def steps_of(self, times: pd.Index, label: Label) -> Array:
        """Return the steps from some origin, with fractions for times that lie between two."""
        is_number = types.is_numeric_dtype(times) or isinstance(times, pd.PeriodIndex)
        if is_number != (self.scale == "numbers"):
            raise ValueError(f"The time column {label!r} must hold {'dates' if is_number else 'numbers'}, as in fit.")
        return _ticks(times, self.scale) / self.step

    def after(self, times: pd.Index, rows: Array, steps: range) -> pd.Index:
        """Return the times at some steps after those in ``rows``, row by row. The others show the usual time of day."""
        rows, distances = rows.repeat(len(steps)), self.step * np.tile(steps, len(rows))
        if self.step % 1 == 0:
            distances = distances.astype(np.int64)
        if isinstance(times, pd.PeriodIndex):
            return pd.PeriodIndex.from_ordinals(times.asi8[rows] + distances, freq=times.freq)
        if self.scale == "numbers":
            return times[rows] + distances
        if self.scale == "seconds":
            durations = pd.to_timedelta(distances, unit="s")
            in_own_unit = durations.as_unit(times.unit)
            return times[rows] + (in_own_unit if (in_own_unit == durations).all() else durations)
        wall = _wall_clock(times)[rows]
        dates = wall.to_numpy().astype("M8[D]")
        later = np.where(distances == 0, dates, _later_dates(dates, distances, self.scale))
        return in_zone(pd.DatetimeIndex(wall.to_numpy() + (later - dates)), times.tz)

    def read_after(self, known: pd.Index, column: pd.Series, label: Label) -> pd.Index:
        """Return the times of a forecast, followed by those that are to be matched with them, in one zone."""
        times, _ = read_times(column, label, self.scale)
        if isinstance(times, pd.DatetimeIndex) and isinstance(known, pd.DatetimeIndex) and times.tz != known.tz:
            by_date = in_zone(times.tz_localize(None), known.tz)
            if times.tz is not None and known.tz is not None:
                # The offset of text changes with the clocks, so the same date may then be another instant.
                instants = times.tz_convert(known.tz)
                times = instants.where(instants.isin(known) | (self.scale == "seconds"), by_date)
            elif self.scale != "seconds":
                times = by_date
        if (both := known.append(times)).dtype == object:
            raise ValueError(f"The time column {label!r} holds {times.dtype} in future, but {known.dtype} in X.")
        return both

    def __str__(self) -> str:
        unit = "months" if self.scale in _MONTHLY else self.scale
        return f"{self.step:g}" + ("" if self.scale == "numbers" else f" {unit}")
