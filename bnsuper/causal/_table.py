"""The table and the question, as numbers."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._checks import require
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import column_labels, plain
from ..data._dates import Dates, is_date
from ..data._design import Design, are_survey_weights
from ..data._encoding import encode_rows
from ..data._kinds import as_float, is_quantity
from ..network._labelled import Labelled

_MOST_STATES_APART = 6  # an ordered column with more has a line too, which makes far fewer products than its states


def select_columns(table: Any, design: Design, wanted: Sequence[Label]) -> tuple[Any, Design]:
    labels = column_labels(table)
    if absent := [label for label in wanted if label not in labels]:
        raise ValueError(f"X lacks these variables of the model: {listing(absent)}.")
    if tuple(wanted) == labels:
        return table, design
    places = [labels.index(label) for label in wanted]
    design = design._replace(is_set=None if design.is_set is None else design.is_set[places])
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, places], design
    return table[:, places] if isinstance(table, np.ndarray) else table.select(list(wanted)), design


class Column(NamedTuple):
    values: Array  # measurements, or the codes of states; NaN is unknown
    states: tuple[Any, ...] = ()  # empty for measurements
    levels: Array | None = None  # the value or rank of each state, if they have an order
    dates: Dates | None = None  # their form, if the measurements are dates
    is_coded: bool = False  # the values are numbers that stand for states, so no curve need pass through them

    def as_numbers(self) -> "Column":
        assert self.levels is not None
        return Column(np.append(self.levels, np.nan)[np.nan_to_num(self.values, nan=-1).astype(int)], is_coded=True)

    def as_regressor(self) -> "Column":
        return self.as_numbers() if self.levels is not None and len(self.states) > _MOST_STATES_APART else self

    def shown(self, value: float) -> str:
        """Write a measurement as the table has it."""
        return f"{value:.6g}" if self.dates is None else str(self.dates.decode(np.array([value]))[0])

    def of_rows(self, rows: Array) -> "Column":
        return self._replace(values=self.values[rows])


class Table:
    """The model's variables. No row has a weight of 0."""

    def __init__(self, table: Any, design: Design, labels: Sequence[Label], network: Labelled | None) -> None:
        table, design = select_columns(table, design, labels)
        continuous = "auto" if network is None else network.is_continuous
        self.labels, self._data = labels, encode_rows(table, "auto", continuous, design)
        self.weights = np.ones(table.shape[0]) if design.weights is None else design.weights
        self.is_survey, self.is_set = are_survey_weights(self.weights), design.is_set
        for remark in design.remarks() if network is None else ():
            warn(remark)

    def column(self, variable: int) -> Column:
        dataset = self._data.dataset
        if dataset.measurements is not None and dataset.is_continuous[variable]:
            return Column(
                dataset.measurements.values[dataset.column_of[variable]], dates=self._data.dtypes.get(variable)
            )
        codes = dataset.codes[variable]
        if not self._data.states[variable]:
            return Column(np.full(len(codes), np.nan))
        return Column(np.where(codes < 0, np.nan, codes), self._data.states[variable], dataset.levels.get(variable))


class Change(NamedTuple):
    """Either ``ends`` or ``shift`` is None."""

    treatment: Column
    ends: tuple[float, float] | None  # measurements or codes
    shift: float | None

    def settings(self, own: Array) -> tuple[Array, Array]:
        """Return the treatment of some rows before and after the change."""
        if self.ends is None:
            return own, own + self.shift
        return np.full(len(own), self.ends[0]), np.full(len(own), self.ends[1])

    def is_among(self, own: Array) -> bool:
        """Tell whether it compares two values that some of these rows have."""
        return self.ends is not None and bool(np.isin(self.ends, own).all())


def _is_number(value: Any) -> bool:
    return is_quantity(value) and bool(np.isfinite(as_float(value)))


def _code_of(state: Any, column: Column, label: Label, name: str) -> int:
    if np.ndim(state) or state is pd.NA or state not in column.states:
        raise ValueError(f"{name} must name a state that {label!r} has in X: {listing(column.states)}. Got {state!r}.")
    return column.states.index(state)


def read_change(column: Column, label: Label, values: Any, shift: Any) -> Change:
    if (values is None) == (shift is None):
        raise ValueError(
            f"Give either values=(before, after), to compare two values of {label!r}, or shift=, to add an amount to "
            "each row's own value."
        )
    if len(np.unique(column.values[~np.isnan(column.values)])) < 2:
        raise ValueError(f"{label!r} does not vary in X, so the table cannot show what changing it does.")
    is_count = column.levels is not None and len(column.states) > 2 and all(map(is_quantity, column.states))
    if is_count:
        column = column._replace(levels=np.array(list(map(as_float, column.states))))
    if values is None:
        require(_is_number(shift) and shift != 0, "shift", "a finite number other than 0", shift)
        if column.dates is not None:  # a bare number would count as seconds, where days are likely to be meant
            require(isinstance(shift, timedelta), "shift", f"a Timedelta, since {label!r} holds dates", shift)
        if column.states and not is_count:
            raise ValueError(
                f"shift needs a treatment that is a quantity, but {label!r} has the states {listing(column.states)}. "
                "Compare two of them with values=(before, after)."
            )
        return Change(column.as_numbers() if is_count else column, None, as_float(shift))
    is_listed = isinstance(values, list | tuple | pd.Series | pd.Index) or getattr(values, "ndim", 0) == 1
    require(is_listed and len(values) == 2, "values", "a pair (before, after)", values)
    before, after = values
    if column.states and not (is_count and len(column.states) > _MOST_STATES_APART):
        ends = float(_code_of(before, column, label, "values")), float(_code_of(after, column, label, "values"))
    elif column.dates is not None:
        require(all(is_date(plain(end)) for end in values), "values", f"two dates for {label!r}", values)
        ends = column.dates.read(before), column.dates.read(after)
    else:
        require(_is_number(before) and _is_number(after), "values", f"two finite numbers for {label!r}", values)
        column, ends = column.as_numbers() if is_count else column, (as_float(before), as_float(after))
    require(ends[0] != ends[1], "values", "two different values", values)
    return Change(column, ends, None)


def read_outcome(column: Column, label: Label, state: Any) -> Array:
    """Return the measurements, or 1 for the state and 0 for the others."""
    if not column.states:
        if state is not None:
            raise ValueError(f"state is for a discrete outcome, but {label!r} is continuous. Leave it out.")
        return column.values
    if state is None:
        raise ValueError(
            f"{label!r} is discrete, so say with state= whose probability is wanted: {listing(column.states)}. If it "
            "is a measurement, list it in the model's continuous parameter."
        )
    return np.where(np.isnan(column.values), np.nan, column.values == _code_of(state, column, label, "state"))
