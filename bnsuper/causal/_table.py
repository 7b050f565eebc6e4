"""The table, and a change to one of its columns, as numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import column_labels
from ..data._dates import Dates
from ..data._design import Design, are_survey_weights
from ..data._encoding import encode_rows
from ..data._kinds import as_float, is_quantity
from ..data._units import Units
from ..network._labelled import Labelled

MOST_STATES_APART = 6  # an ordered column with more has a line too, which makes far fewer products than its states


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
    jumps: tuple[float, ...] = ()  # the values past which a regression has seen its target jump

    def as_numbers(self) -> "Column":
        assert self.levels is not None
        return Column(np.append(self.levels, np.nan)[np.nan_to_num(self.values, nan=-1).astype(int)], is_coded=True)

    def numbers(self) -> Array | None:
        """Return the quantity that each state is, if all are."""
        return np.array(list(map(as_float, self.states))) if all(map(is_quantity, self.states)) else None

    def as_regressor(self) -> "Column":
        return self.as_numbers() if self.levels is not None and len(self.states) > MOST_STATES_APART else self

    def shown(self, value: float) -> str:
        """Write a measurement as the table has it."""
        return f"{value:.6g}" if self.dates is None else str(self.dates.decode(np.array([value]))[0])

    def of_rows(self, rows: Array) -> "Column":
        return self._replace(values=self.values[rows])


class Table:
    """The model's variables. No row has a weight of 0."""

    def __init__(
        self, table: Any, design: Design, labels: Sequence[Label], network: Labelled | None, units: Units | None = None
    ) -> None:
        self.units = units
        table, design = select_columns(table, design, labels)
        continuous = "auto" if network is None else network.is_continuous[list(map(network.labels.index, labels))]
        self.labels, self._data = labels, encode_rows(table, "auto", continuous, design)
        self.dataset = self._data.dataset
        self.weights = np.ones(table.shape[0]) if design.weights is None else design.weights
        # The weight of one observation. A row with a whole weight holds several.
        self.sizes = self.weights if are_survey_weights(self.weights) else np.ones(len(self.weights))
        self.is_set = design.is_set
        for remark in design.remarks() if network is None else ():
            warn(remark)

    def covariance(self, influences: Array) -> Array:
        """Return that of some estimates, from each row's influence on them: (estimate, row)."""
        if self.units is not None:
            sums = np.array([np.bincount(self.units.codes, own * self.weights) for own in influences])
            return sums @ sums.T
        by_size, by_count = (influences * (self.weights * sizes) @ influences.T for sizes in (self.sizes, 1))
        return max(by_size, by_count, key=np.trace)  # weights under 1 add no evidence

    def count_behind(self, pull: Array) -> float:
        """Return how many equal observations would tell as much of an estimate's variance as these do."""
        if self.units is not None:
            squares = np.bincount(self.units.codes, self.weights * np.abs(pull) / np.abs(pull).max()) ** 2
            return max(float(squares.sum() ** 2 / (squares @ squares)) - 1, 1.0)
        squares, counts = np.square(self.sizes * pull / np.abs(pull).max()), self.weights / self.sizes
        return float((counts @ squares) ** 2 / (counts @ squares**2))

    def column(self, variable: int) -> Column:
        dataset = self.dataset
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
