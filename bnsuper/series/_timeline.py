"""Putting the rows of a table in the order of their units and times."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import as_table, column_labels, to_pandas
from ._calendar import Calendar, read_times

_SLACK = 1e-3  # of a step
_LEAST_SINGLE_STEPS = 0.25  # among the distances; with fewer, the commonest is no real step


class Timeline(NamedTuple):
    """All but ``table`` are by row, in order. A *run* is a stretch of one unit with no missing step."""

    table: pd.DataFrame  # of the variables alone, in order
    depth: Array  # the number of earlier rows in the same run
    units: Array  # numbered from 0
    unit_labels: pd.Index | None  # by that number
    times: pd.Index | None
    calendar: Calendar | None

    @property
    def first_time(self) -> Any:
        return None if self.times is None else self.times.min()

    @property
    def last_rows(self) -> Array:
        return np.flatnonzero(np.diff(self.units, append=-1))


def as_frame(X: Any) -> pd.DataFrame:
    table = as_table(X)
    column_labels(table)  # refuses repeats
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table)
    return table if isinstance(table, pd.DataFrame) else to_pandas(table)


def has_key(frame: pd.DataFrame, label: Label) -> bool:
    return label is not None and (label in frame.columns or label in frame.index.names)


def key_column(frame: pd.DataFrame, label: Label, parameter: str) -> pd.Series:
    """Return a column, or a level of the index."""
    if not has_key(frame, label):
        raise ValueError(
            f"{parameter}={label!r} is no column of the table, which has {listing(frame.columns.tolist())}."
        )
    return frame[label] if label in frame.columns else frame.index.to_frame(index=False)[label]


def number_steps(steps: Array) -> Array:
    """Number the distinct steps, taking as one those that differ only by rounding, such as 0.1 + 0.2 and 0.3."""
    ordered = np.sort(steps)
    return ordered[np.diff(ordered, prepend=-np.inf) > _SLACK].searchsorted(steps, "right")


def _check_gaps(gaps: Array, is_inside: Array, names: Any, calendar: Calendar, has_units: bool) -> None:
    """``gaps`` are in steps, and ``names`` gives the times of some of their later rows."""
    if (is_repeat := is_inside & (gaps < _SLACK)).any():
        remedy = "Drop the repeats or average them."
        remedy += (
            "" if has_units else " If the rows are of several patients, shops or the like, name that column in unit."
        )
        raise ValueError(f"These times occur more than once: {names(is_repeat)}. {remedy}")
    is_off = is_inside & (np.abs(gaps - gaps.round()) > _SLACK)
    if not is_off.any() and (gaps[is_inside].round() == 1).sum() < _LEAST_SINGLE_STEPS * is_inside.sum():
        is_off = is_inside & (gaps.round() > 1)
    if is_off.any():
        raise ValueError(
            f"The times are irregular. The usual step is {calendar}, but these follow the time before them by another: "
            f"{names(is_off)}. Put the table on a regular grid first, with DataFrame.resample or by rounding the times."
        )


def read_timeline(frame: pd.DataFrame, time: Label, unit: Label, calendar: Calendar | None = None) -> Timeline:
    """Without a ``calendar``, the step is found from the times."""
    if not len(frame):
        raise ValueError(f"The table has no rows: found 0 sample(s) (shape={frame.shape}).")
    units, unit_labels, times = np.zeros(len(frame), np.int64), None, None
    if unit is not None:
        column = key_column(frame, unit, "unit")
        units, unit_labels = pd.factorize(column, sort=True)
        if (units < 0).any():
            raise ValueError(f"The unit column {unit!r} has a missing value in row {units.argmin()}. Fill or drop it.")
    steps = np.arange(len(frame))
    if time is not None:
        times, scale = read_times(key_column(frame, time, "time"), time, calendar.scale if calendar else None)
        calendar = calendar or Calendar.of(times, scale, units)
        steps = calendar.steps_of(times, time)
    order = np.lexsort((steps, units))
    units = units[order]
    follows = np.diff(units, prepend=-1) == 0
    if times is not None and calendar is not None:
        times, gaps = times[order], np.diff(steps[order], prepend=0)

        def names(rows: Array) -> str:
            found = times[rows].astype(str).tolist()
            if unit_labels is not None:
                found = [f"{moment} of {owner}" for moment, owner in zip(found, unit_labels[units[rows]])]
            return listing(dict.fromkeys(found), 5)

        _check_gaps(gaps, follows, names, calendar, unit is not None)
        follows &= gaps.round() == 1
    rows = np.arange(len(frame))
    depth = rows - np.maximum.accumulate(np.where(follows, 0, rows))
    kept = [j for j, label in enumerate(frame.columns) if label is None or label not in (time, unit)]
    return Timeline(frame.iloc[order, kept], depth, units, unit_labels, times, calendar)
