"""What one step of time is, and how many lie between two times."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from .._utils._typing import Array, Label

SCALES = ("numbers", "seconds", "days", "weekdays", "months", "month ends")
_LEAST_WEEKDAYS = 10  # from which a lack of weekends is no chance


def read_times(column: pd.Series, label: Label) -> pd.Index:
    """Return numbers, dates, durations or periods."""
    if column.isna().any():
        raise ValueError(
            f"The time column {label!r} has a missing value in row {column.isna().argmax()}. Fill or drop it."
        )
    times = (
        pd.Index(column.tolist()) if not isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) else pd.Index(column)
    )
    times = times.infer_objects()
    if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        return times
    if types.is_numeric_dtype(times) and not types.is_bool_dtype(times) and np.isfinite(times).all():
        return times
    try:
        return pd.to_datetime(times.astype(str), format="ISO8601")
    except ValueError:
        raise ValueError(
            f"The time column {label!r} must hold numbers or dates, but has values such as {column.iloc[-1]!r}. "
            "Text is read only as year-month-day, since 03/04 could be either. Use pandas.to_datetime with a format."
        ) from None


def _scale_of(times: pd.Index) -> str:
    if not isinstance(times, pd.DatetimeIndex):
        return "seconds" if isinstance(times, pd.TimedeltaIndex) else "numbers"
    wall = times.tz_localize(None).unique()
    if (wall - wall.normalize()).nunique() > 1:
        return "seconds"
    if wall.is_month_end.all():
        return "month ends"
    if wall.day.nunique() == 1:
        return "months"
    return "weekdays" if len(wall) >= _LEAST_WEEKDAYS and set(wall.day_of_week) == set(range(5)) else "days"


def _ticks(times: pd.Index, scale: str) -> Array:
    """Count in the scale's own unit, from any origin."""
    if isinstance(times, pd.PeriodIndex):
        return times.asi8.astype(float)
    if scale == "numbers":
        return (times - times.min()).to_numpy(float)
    if scale == "seconds":
        return (times - times.min()).total_seconds().to_numpy()
    wall = times.tz_localize(None)
    if scale in ("months", "month ends"):
        return (12 * wall.year + wall.month).to_numpy(float)
    if scale == "days":
        return (wall - wall.min()).total_seconds().to_numpy() / 86_400
    days = wall.to_numpy().astype("datetime64[D]")
    return np.busday_count(days.min(), days) - 0.5 * ~np.is_busday(days)  # a weekend lies between two steps


class Calendar(NamedTuple):
    scale: str
    step: float

    @classmethod
    def of(cls, times: pd.Index, units: Array) -> "Calendar":
        """Take as the step the commonest distance between a unit's successive times."""
        ticks = _ticks(times, scale := _scale_of(times))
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

    def after(self, times: pd.Index, n_steps: int) -> pd.Index:
        distance: Any = self.step * n_steps
        distance = int(distance) if self.step % 1 == 0 else distance
        if self.scale == "numbers":
            return times.astype(np.int64) + distance if times.dtype.kind in "iu" else times + distance
        if self.scale == "seconds":
            return times + pd.Timedelta(seconds=distance)
        if self.scale in ("days", "months"):
            return times + pd.DateOffset(**{self.scale: distance})
        return times + (pd.offsets.BDay if self.scale == "weekdays" else pd.offsets.MonthEnd)(distance)

    def __str__(self) -> str:
        return f"{self.step:g}" + ("" if self.scale == "numbers" else f" {self.scale.replace('month ends', 'months')}")
